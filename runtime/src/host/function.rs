//! The host's functions. They are closures of one target, so they are cheap to make and can be collected. A call site
//! passes the arguments straight to the host, with no activation in between.

use std::mem::MaybeUninit;
use std::rc::Rc;

use perigord_macros::{Fields, Node, partial};

use crate::core::directives::explode;
use crate::core::frame::Frame;
use crate::core::function::closure::Closure;
use crate::core::function::target::CallTarget;
use crate::core::function::variable::Variable;
use crate::core::nodes::intrinsic::{Arguments, Intrinsic};
use crate::core::nodes::unit::Nodes;
use crate::core::profiles::branch::Paths;
use crate::core::value::{Tag, Value};
use crate::core::values::{Thrown, Values};
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};
use crate::heap_type;
use crate::objects::string::Str;
use crate::system::panics::Quiet;
use crate::thread::Thread;

/// Rust code that a guest can call. It runs on a large stack, with its arguments held.
pub trait Callback {
    /// It must not unwind, and fails with [`Thread::fail_callback`]. Without a frame it may give [`Values::DECLINED`],
    /// having had no effect, to be called again with one.
    fn call(&self, thread: &Thread, arguments: &[Value], has_frame: bool) -> Values;
}

impl Thread {
    /// What a callback returns, at once, to fail.
    #[doc(hidden)]
    pub fn fail_callback(&self, failure: Failure) -> Values {
        self.host.failure.set(Some(failure));
        Values::THROWN
    }
}

/// Raises a callback's error. Raising can suspend a coroutine for good, so it waits until the host's frames are gone.
pub enum Failure {
    /// An error that nothing catches is in flight already.
    Unwinding,
    Value(Value),
    Message(Gc<Str>),
    Argument(usize, Gc<Str>),
    /// The callback goes on in this function, which takes no arguments.
    Pending(Gc<Closure>),
}

#[derive(Fields)]
struct HostFunction(Quiet<Rc<dyn Callback>>);
heap_type!(HostFunction);

// SAFETY: it shows every reference and every child that it holds.
unsafe impl Trace for HostFunction {
    fn trace(&self, tracer: &mut Tracer) {
        tracer.count(size_of_val(&**self.0));
    }
}

pub fn host_function(thread: &Thread, callback: Rc<dyn Callback>) -> Gc<Closure> {
    thread.charge(size_of_val(&*callback));
    let body = Value::host(thread.alloc_boxed(HostFunction(Quiet::new(callback))));
    let closure = Closure::new(thread, thread.shared_code().host_function);
    closure.initialize(0, Variable::constant(thread, body));
    closure
}

/// Whether it came from the host, and so checks its own arguments.
#[partial]
#[inline(always)]
pub fn is_host_function(function: Gc<Closure>) -> bool {
    function.target().is_native() && function.target().captures() > 0
}

pub(super) fn host_function_target(nodes: Nodes<'_>) -> Gc<CallTarget> {
    let target = nodes.native_target("host function", 1, call_as_host_function);
    target.set_intrinsic(|nodes| nodes.add(HostCall::default()));
    target
}

/// The first capture of the frame's function is a body.
pub(super) fn call_as_host_function(frame: &Frame) -> Result<Values, Thrown> {
    call_host(frame.thread(), frame.function(), frame.slots_from(1), true)
}

pub(super) fn call_host(
    thread: &Thread,
    function: Gc<Closure>,
    arguments: &[Value],
    has_frame: bool,
) -> Result<Values, Thrown> {
    let returned = thread.with_inner_frame(arguments.len() + 1, |frame| {
        frame.push(function.capture(0).get());
        arguments.iter().for_each(|&argument| frame.push(argument));
        run(frame, has_frame)
    });
    if returned.0.tag() == Tag::Thrown { Err(Thrown(())) } else { Ok(returned) }
}

/// [`call_host`] for the first `count` of a few arguments, in the two words in which a call returns.
#[inline(always)]
pub(super) fn call_host_quickly<const N: usize>(
    thread: &Thread,
    body_and_arguments: [Value; N],
    count: usize,
    has_frame: bool,
) -> Values {
    thread.holding(body_and_arguments, |frame| {
        frame.truncate(1 + count);
        run(frame, has_frame)
    })
}

/// The frame holds a body and its arguments. It is the host's, so not even a debugger can take them from the callback.
#[inline(always)]
fn run(frame: &Frame, has_frame: bool) -> Values {
    let thread = frame.thread();
    let returned = match frame.get(0).as_host::<HostFunction>() {
        Some(body) => thread.on_guarded_stack(Values::THROWN, || body.0.call(thread, frame.slots_from(1), has_frame)),
        None => replaced(thread),
    };
    checked(thread, returned)
}

#[inline(always)]
fn checked(thread: &Thread, returned: Values) -> Values {
    if returned.0.tag() == Tag::Thrown || thread.is_stopping() { Values::pack(finish(thread)) } else { returned }
}

#[cold]
fn replaced(thread: &Thread) -> Values {
    thread.fail_callback(Failure::Message(Str::new(thread, "the body of this host function was replaced")))
}

#[cold]
#[inline(never)]
fn finish(thread: &Thread) -> Result<Values, Thrown> {
    let text = |text: &Str| String::from_utf8_lossy(text.bytes()).into_owned();
    let language = thread.embedded();
    thread.holding_memory(|| match thread.host.failure.take().filter(|_| !thread.is_stopping()) {
        None => Err(thread.stopped()),
        Some(Failure::Unwinding) => Err(Thrown(())),
        Some(Failure::Value(error)) => Err(language.raise(thread, error)),
        Some(Failure::Message(message)) => Err(language.raise_message(thread, &text(&message))),
        Some(Failure::Argument(number, problem)) => Err(language.bad_argument(thread, number, &text(&problem))),
        Some(Failure::Pending(rest)) => await_rest(thread, rest),
    })
}

/// Polls the rest of an asynchronous callback, which declines for as long as its future is pending. Each wait comes
/// after the host's frames have gone, so the next poll can be on another thread.
fn await_rest(thread: &Thread, rest: Gc<Closure>) -> Result<Values, Thrown> {
    thread.with_inner_frame(1, |frame| {
        frame.push(Value::function(rest));
        loop {
            let waited = thread.embedded().wait(thread);
            // Once it sees a stop, the callback drops its future.
            let values = call_host(thread, rest, &[], false)?;
            waited?;
            if !values.is_declined() {
                return Ok(values);
            }
        }
    })
}

const FEW: u16 = 1;
const MANY: u16 = 2;
const REFERENCES: u16 = 4;

#[derive(Default, Node)]
struct HostCall {
    paths: Paths,
}

#[partial]
impl Intrinsic for HostCall {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let (thread, function, count) = (frame.thread(), arguments.function(frame), arguments.len());
        if count <= 3 {
            self.paths.enter(FEW);
            let (a, b, c) = (arguments.get(frame, 0), arguments.get(frame, 1), arguments.get(frame, 2));
            let body = function.capture(0).get();
            if !self.paths.has(REFERENCES)
                && !(a.is_reference() | b.is_reference() | c.is_reference())
                && let Some(body) = body.as_host::<HostFunction>()
            {
                return Ok(HostCall::with_scalars(thread, body, count, a, b, c));
            }
            self.paths.enter(REFERENCES);
            return Ok(HostCall::with_few(thread, body, count, a, b, c));
        }
        self.paths.enter(MANY);
        HostCall::with_many(thread, function, copy_of_arguments(frame, arguments))
    }
}

/// The arguments stay where they are, in case the call is declined.
#[partial]
#[inline(always)]
pub(super) fn copy_of_arguments(frame: &Frame, arguments: Arguments) -> Values {
    let top = frame.top();
    for slot in explode(arguments.window() + 1..top) {
        frame.push(frame.get(slot));
    }
    Values::pop_with(frame, top, arguments.rest())
}

#[partial]
impl HostCall {
    /// Nothing needs holding but the body, and a count does that.
    #[boundary]
    #[inline(always)]
    fn with_scalars(thread: &Thread, body: Gc<HostFunction>, count: usize, a: Value, b: Value, c: Value) -> Values {
        let mut arguments = MaybeUninit::<[Value; 3]>::uninit();
        // SAFETY: the array is written whole before it is read.
        let arguments = unsafe {
            Value::write_by_words([a, b, c], arguments.as_mut_ptr().cast());
            &arguments.assume_init_ref()[..count]
        };
        let callback = Rc::clone(&body.0);
        let returned = thread.on_guarded_stack(Values::THROWN, || callback.call(thread, arguments, false));
        // The last count runs the host's destructors, which is for a collection to do.
        if Rc::strong_count(&callback) == 1 {
            thread.alloc_boxed(HostFunction(Quiet::new(callback)));
        } else {
            drop(callback);
        }
        checked(thread, returned)
    }

    #[boundary]
    #[inline(always)]
    fn with_few(thread: &Thread, body: Value, count: usize, a: Value, b: Value, c: Value) -> Values {
        call_host_quickly(thread, [body, a, b, c], count, false)
    }

    #[boundary]
    fn with_many(thread: &Thread, function: Gc<Closure>, list: Values) -> Result<Values, Thrown> {
        thread.with_inner_frame(list.len() + 1, |frame| {
            frame.push(list.to_slot());
            list.iter().for_each(|value| frame.push(value));
            call_host(thread, function, frame.slots_from(1), false)
        })
    }
}
