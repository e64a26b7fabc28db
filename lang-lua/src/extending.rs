//! What the crate of the C API needs of Lua, beyond [`state`](crate::state) and [`semantics`].

use std::cell::RefCell;
use std::rc::Rc;

use perigord_runtime::host::Ended;
use perigord_runtime::{
    CallTarget, Coroutine, CoroutineStatus, Frame, Gc, Native, Nodes, Thread, Thrown, Value, Values,
};

use crate::inspect::Trampoline;
pub use crate::inspect::{Definition, Level, Prototype, hooks, levels, parameter_name, traceback, upvalue_name};
pub use crate::library::basic::collector;
use crate::library::call::Call;
pub use crate::library::debug::info::active_lines;
pub use crate::library::exit::close_state;
use crate::library::io;
pub use crate::library::loading::{load_source, read_file};
pub use crate::library::package::replace;
use crate::nodes::arithmetic::Arithmetic;
use crate::nodes::comparison::{Compare, Equal};
use crate::nodes::operands::Pair;
use crate::nodes::strings::Length;
use crate::numeric::{self, Less, LessEqual};
use crate::semantics::{self, UNPROTECTED};
use crate::state::library::State;
use crate::state::{Context, Extension, Linker, Userdata, lua};
pub use crate::system::shared::{Handle, Handover, SharedFile};
pub use crate::system::stream::{Buffering, Stream};
pub use crate::system::{descriptors, errors, os_string};
pub use crate::text::utf8::encode as encode_utf8;

pub fn allow_c_modules(thread: &Thread, linker: Linker) {
    lua(thread).extensions.linker.set(Some(linker));
}

/// Only the first call has an effect.
pub fn activate<E: Extension>(thread: &Thread, make: impl FnOnce() -> E) {
    let active = &lua(thread).extensions.active;
    if active.get().is_none() {
        State::of(thread).files.share_all(&**active.get_or_init(|| Box::new(make())));
    }
}

/// Has the collector report the mode that a new state of PUC Lua has, until a program chooses one.
pub fn report_incremental_mode(thread: &Thread) {
    State::of(thread).collector.generational.set(false);
}

/// What C knows the coroutine by, or nil.
#[inline]
pub fn attachment(coroutine: Gc<Coroutine>) -> Value {
    Context::of(coroutine).attachment.get()
}

#[inline]
pub fn running_attachment(thread: &Thread) -> Value {
    lua(thread).control.context.get().attachment.get()
}

/// Gives the body of a coroutine that has not started, which from now on is the extension's to keep and to run.
pub fn attach(thread: &Thread, coroutine: Gc<Coroutine>, state: Value) -> Option<Value> {
    let context = Context::of(coroutine);
    context.attachment.set(thread, context, state);
    let body = context.body.get()?;
    context.body.set(thread, context, None);
    coroutine.abandon();
    Some(Value::function(body))
}

/// A coroutine with nothing to run yet. Programs take it for `owner`, if there is one.
pub fn empty_coroutine(thread: &Thread, owner: Option<Gc<Coroutine>>) -> Gc<Coroutine> {
    let (coroutine, _) = semantics::new_coroutine(thread, owner, UNPROTECTED);
    coroutine.abandon();
    coroutine
}

/// The error that ended the coroutine, until it is closed.
pub fn failure(coroutine: Gc<Coroutine>) -> Option<Value> {
    Context::of(coroutine).failure.get()
}

pub fn has_yielded(coroutine: Gc<Coroutine>) -> bool {
    coroutine.status() == CoroutineStatus::Suspended && failure(coroutine).is_none()
}

/// Fails if what a coroutine has just failed with is no error to report, but a stop or an exit.
pub fn check_catchable(thread: &Thread) -> Result<(), Thrown> {
    semantics::check_catchable(thread)
}

/// Runs the outermost call of an engine, and gives the error that ends it. A stop counts as one.
pub fn protect_outermost(thread: &Thread, body: impl FnOnce() -> Result<(), Thrown>) -> Result<(), Value> {
    let mut ended = None;
    semantics::protect_for_host(thread, &mut ended, || body().map(|()| Values::NONE));
    match ended {
        None => Ok(()),
        Some(Ended::Failed(error)) => Err(error),
        Some(_) => Err(thread.catch(thread.stopped())),
    }
}

/// The code of a [`hooks::Hook::External`], with one capture.
pub fn hook_target(thread: &Thread, function: Native) -> Gc<CallTarget> {
    let target = Nodes::of(thread, lua(thread).builtins.placeholder().unit()).native_target("hook", 1, function);
    target.set_data(Trampoline::Hook);
    target
}

type Binary<T> = fn(&Thread, Value, Value) -> Result<T, Thrown>;

/// In the order of `lua_arith`. The last two take their one operand twice.
pub const OPERATORS: [Binary<Value>; 14] = {
    use numeric::*;
    macro_rules! all {
        ($($operator:ident)*) => { [$(Arithmetic::<$operator, Pair>::compute),*] };
    }
    all!(Add Subtract Multiply Modulo Power Divide FloorDivide BitAnd BitOr BitXor ShiftLeft ShiftRight Negate BitNot)
};

/// In the order of `lua_compare`.
pub const COMPARISONS: [Binary<bool>; 3] = [Equal::holds, Compare::<Less>::holds, Compare::<LessEqual>::holds];

pub fn length(thread: &Thread, value: Value) -> Result<Value, Thrown> {
    Length::of(thread, value)
}

/// The stream of a value that is a file.
pub fn stream(value: Value) -> Option<Rc<RefCell<Stream>>> {
    io::file::of(value)
}

#[inline]
pub fn has_metatable_of_files(thread: &Thread, userdata: &Userdata) -> bool {
    userdata.metatable().is_some() && userdata.metatable() == State::of(thread).files.metatable.get()
}

/// Makes a userdata a file.
pub fn attach_stream(userdata: &Userdata, stream: Stream) {
    userdata.attach(Rc::new(RefCell::new(stream)));
}

/// The method `close` of files.
pub fn close_file(frame: &Frame) -> Result<Values, Thrown> {
    Call::with_frame(frame, io::close_argument)
}
