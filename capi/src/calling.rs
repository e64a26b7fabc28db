//! Calls from Lua into C, and the ways in which they end.

use std::cell::Cell;
use std::ffi::c_int;

use perigord_lang_lua::semantics::{self, close_value, defer_close};
use perigord_lang_lua::state::{ForeignCode, builtin_target};
use perigord_runtime::{
    Arguments, BranchProfile, Closure, Frame, Gc, Intrinsic, Node, Thread, Thrown, Value, Values, Variable, partial,
};

use crate::machine;
use crate::stack::Stack;
use crate::state::State;
use crate::types::{CFunction, Continuation, MEMORY_ERROR, RUNTIME_ERROR, YIELD, status_of};

/// Why C code does not go on after a call of the API.
#[derive(Clone, Copy)]
pub enum Leaving {
    /// An error is in flight.
    Thrown(Thrown),
    /// This error starts once the C frames have gone. A coroutine that it ends then keeps no large stack.
    Raise(Value),
    Yield {
        count: c_int,
        then: Option<(Continuation, isize)>,
    },
    Continue {
        status: c_int,
        then: (Continuation, isize),
    },
}

/// What a call of C code replaces in its state.
pub struct Outer {
    base: usize,
    function: Option<Gc<Closure>>,
}

impl State {
    /// A C function takes its upvalues from the stack. One with none is always the same value.
    pub(crate) fn make_function(&self, function: CFunction, upvalues: usize) -> Gc<Closure> {
        let (thread, known) = (self.thread(), self.world().functions);
        let key = Value::word((function as usize as u64) | (upvalues as u64) << 56);
        let model = known.get(key).as_function().unwrap_or_else(|| {
            let target = builtin_target(thread, "C function", upvalues, call_function);
            target.set_data(ForeignCode(function as usize));
            target.set_intrinsic(|nodes| nodes.add(CallC::default()));
            let model = Closure::new(thread, target);
            known.set(thread, key, Value::function(model));
            model
        });
        if upvalues == 0 {
            return model;
        }
        let closure = Closure::new(thread, model.target());
        (0..upvalues).rev().for_each(|index| closure.initialize(index, Variable::mutable(thread, self.stack.pop())));
        closure
    }

    /// Runs C code on a large stack, as the place to which the API jumps.
    #[inline(always)]
    pub(crate) fn run_c(&self, function: usize, [a, b, c, d]: [usize; 4]) -> Result<usize, Leaving> {
        let (thread, world) = (self.thread(), self.world());
        let outer = world.landing.get();
        // SAFETY: each caller passes the arguments that its function takes.
        let call = || Some(unsafe { machine::call(a, b, c, d, function, world.landing.as_ptr()) });
        let returned = thread.on_guarded_stack(None, call);
        world.landing.set(outer);
        match returned {
            Some(machine::Returned { value, has_jumped: 0 }) => Ok(value),
            Some(_) => Err(world.leaving.take().expect("a jump has a reason")),
            None => Err(Leaving::Thrown(thread.stopped())),
        }
    }

    /// [`State::run_c`] where nothing can yield.
    pub(crate) fn call_back(&self, function: usize, words: [usize; 4]) -> Result<usize, Thrown> {
        self.run_c(function, words).map_err(|leaving| self.throw(leaving))
    }

    pub(crate) fn throw(&self, leaving: Leaving) -> Thrown {
        match leaving {
            Leaving::Thrown(thrown) => thrown,
            Leaving::Raise(error) if status_of(error, RUNTIME_ERROR) == MEMORY_ERROR => {
                semantics::memory_error(self.thread())
            }
            Leaving::Raise(error) => semantics::raise(self.thread(), error),
            Leaving::Yield { .. } | Leaving::Continue { .. } => semantics::refuse_yield(self.thread()),
        }
    }

    #[inline(always)]
    pub(crate) fn word(&self) -> usize {
        std::ptr::from_ref(self).expose_provenance()
    }

    #[inline(always)]
    pub(crate) fn begin_call(&self, function: Option<Gc<Closure>>) -> Outer {
        self.calls.update(|calls| calls + 1);
        Outer { base: self.stack.open(), function: self.function.replace(function) }
    }

    #[inline(always)]
    pub(crate) fn end_call(&self, outer: Outer) {
        self.calls.update(|calls| calls - 1);
        self.stack.close(outer.base);
        self.function.set(outer.function);
    }

    /// Takes a call from how its C code ended to its results, through any yields and continuations.
    #[cold]
    #[inline(never)]
    pub(crate) fn finish_call(&self, ending: Result<usize, Leaving>) -> Result<Values, Thrown> {
        let (thread, stack) = (self.thread(), &self.stack);
        let results = self.follow(ending).and_then(|count| {
            self.world().hooks.apply();
            let start = stack.start_of_last(count);
            while let Some(value) = self.take_closing(stack.base()) {
                close_value(thread, value, Value::NIL)?;
            }
            Ok(stack.take_from(thread, start))
        });
        while let Some(value) = self.take_closing(stack.base()) {
            defer_close(thread, value);
        }
        results
    }

    /// Gives the number of results.
    fn follow(&self, mut ending: Result<usize, Leaving>) -> Result<c_int, Thrown> {
        loop {
            let (status, (continuation, context)) = match ending {
                Ok(count) => return Ok(count as c_int),
                Err(Leaving::Continue { status, then }) => (status, then),
                Err(Leaving::Yield { count, then }) => match (self.suspend(count)?, then) {
                    (_, Some(then)) => (YIELD, then),
                    (count, None) => return Ok(count),
                },
                Err(error) => return Err(self.throw(error)),
            };
            ending = self.run_c(continuation as usize, [self.word(), status as usize, context as usize, 0]);
        }
    }

    /// Exchanges the last values for those of the next resumption, and gives their number.
    fn suspend(&self, count: c_int) -> Result<c_int, Thrown> {
        let values = self.stack.take_from(self.thread(), self.stack.start_of_last(count));
        self.world().hooks.apply();
        self.is_in_yield.set(true);
        let resumed = self.thread().suspend(values);
        self.is_in_yield.set(false);
        self.stack.push_all(resumed?);
        Ok(resumed?.len() as c_int)
    }

    /// The value of the last slot that is to be closed, if that is at or above this position. It is so no longer.
    pub(crate) fn take_closing(&self, lowest: usize) -> Option<Value> {
        let mut closing = self.closing.borrow_mut();
        let position = closing.pop_if(|&mut position| position >= lowest)?;
        self.end_of_closing.set(closing.last().map_or(0, |last| last + 1));
        Some(if position < self.stack.top() { self.stack.get(position) } else { Value::NIL })
    }
}

/// Runs a C function in an activation that exists already.
#[inline(always)]
fn run_function(
    thread: &Thread,
    function: Gc<Closure>,
    code: usize,
    push_arguments: impl FnOnce(&Stack),
) -> Result<Values, Thrown> {
    let state = State::running(thread);
    let (outer, stack) = (state.begin_call(Some(function)), &state.stack);
    push_arguments(stack);
    let results = match state.run_c(code, [state.word(), 0, 0, 0]) {
        Ok(count) if state.end_of_closing.get() <= stack.base() && !thread.wants_safepoint() => {
            Ok(stack.take_from(thread, stack.start_of_last(count as c_int)))
        }
        ending => state.finish_call(ending),
    };
    state.end_call(outer);
    results
}

fn code_of(function: Gc<Closure>) -> usize {
    function.target().data::<ForeignCode>().expect("a C function has code").0
}

/// The body of every C function.
fn call_function(frame: &Frame) -> Result<Values, Thrown> {
    run_function(frame.thread(), frame.function(), code_of(frame.function()), |stack| {
        (1..frame.top()).for_each(|slot| stack.push(frame.get(slot)));
        frame.truncate(1);
    })
}

/// A site's cache for one C function. It passes the arguments straight to that function's stack.
#[derive(Default, Node)]
struct CallC {
    /// 0 until the first call.
    code: Cell<usize>,
    few: BranchProfile,
    many: BranchProfile,
}

#[partial]
impl Intrinsic for CallC {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let (function, count) = (arguments.function(frame), arguments.len());
        if count > 3 {
            self.many.enter();
            return self.with_list(frame.thread(), function, arguments.take_from(frame, 0));
        }
        self.few.enter();
        let (a, b, c) = (arguments.get(frame, 0), arguments.get(frame, 1), arguments.get(frame, 2));
        frame.truncate(arguments.window());
        self.with_few(frame.thread(), function, count, a, b, c)
    }
}

#[partial]
impl CallC {
    #[boundary]
    #[inline(always)]
    fn with_few(
        &self,
        thread: &Thread,
        function: Gc<Closure>,
        count: usize,
        a: Value,
        b: Value,
        c: Value,
    ) -> Result<Values, Thrown> {
        self.run(thread, function, |stack| stack.push_few([a, b, c], count))
    }

    #[boundary]
    fn with_list(&self, thread: &Thread, function: Gc<Closure>, list: Values) -> Result<Values, Thrown> {
        self.run(thread, function, |stack| stack.push_all(list))
    }
}

impl CallC {
    #[inline(always)]
    fn run(&self, thread: &Thread, function: Gc<Closure>, push: impl FnOnce(&Stack)) -> Result<Values, Thrown> {
        if self.code.get() == 0 {
            self.code.set(code_of(function));
        }
        thread.as_call_of(function, || run_function(thread, function, self.code.get(), push))
    }
}
