//! All that the core asks of the layers that stand on it. Each implements its trait for [`Thread`](crate::Thread), so every
//! call is direct.

use std::cell::Cell;
use std::ops::Range;

use crate::core::frame::Frame;
use crate::core::function::counters::Compilable;
use crate::core::function::target::CallTarget;
use crate::core::nodes::unit::Unit;
use crate::core::stack::Stack;
use crate::core::value::Value;
use crate::core::values::{Thrown, Values};
use crate::heap::pointer::Gc;
use crate::heap::trace::Tracer;

pub(crate) trait Texts {
    /// A string, for a message of the runtime's.
    fn text(&self, text: &str) -> Value;
}

pub(crate) trait Tiers {
    /// How many calls or passes the interpreter counts before it says that they are hot. None if nothing is compiled.
    fn first_countdown(&self, counters: &Compilable) -> Option<i64>;
    fn on_hot_function(&self, target: Gc<CallTarget>);
    /// What a call runs that has only a closure of a target with copies.
    fn take_wanted_copy(&self, target: &CallTarget) -> Gc<CallTarget>;
    /// # Safety
    /// `entry` is installed code that takes `function` and `count` arguments. They are at `arguments`, which is followed
    /// by a frame's spare room. The thread's frame has no exit.
    unsafe fn enter_code(&self, entry: usize, function: usize, arguments: *const Value, count: usize) -> Values;
    fn install_finished_code(&self);
    /// With `CompilationFailureAction=Throw`, what the safepoint throws.
    fn take_compiler_failure(&self) -> Option<String>;
    /// Invalidates whatever depends on a watch byte.
    fn notify_dependents(&self, watch: &Cell<u8>, reason: &str);
    /// The number of calls in progress on the running stack, compiled or not.
    fn depth(&self) -> usize;
    /// Traces the compiled frames that an interpreter's frame led to.
    fn trace_compiled_frames(&self, stack: &Stack, frame: &Frame, tracer: &mut Tracer);
    /// Hears that a part of a stack has been copied, by this distance, and is to be walked there.
    fn on_frames_moved(&self, old: &Range<usize>, distance: usize);
}

pub(crate) trait Observed {
    fn on_new_unit(&self, unit: Gc<Unit>);
    fn on_new_body(&self, target: Gc<CallTarget>);
    fn take_sample(&self);
    /// What a built-in notes as the thread's activity. None unless the engine is sampled.
    fn number_of_built_in(&self, source: &str, name: &str) -> Option<u32>;
    /// Gives the tools that have asked for it their turn, in which they may run guest code.
    fn attend_to_tools(&self) -> Result<(), Thrown>;
}

pub(crate) trait Hosted {
    /// A stop is thrown many times over on its way out.
    fn on_stop_thrown(&self);
    fn on_stop_ended(&self);
    /// Whether an awaited call is running that could give its executor a turn from here.
    fn can_give_turn(&self) -> bool;
    fn give_executor_a_turn(&self) -> Result<(), Thrown>;
    /// Whether the host has given the engine a function or an object.
    fn holds_host_code(&self) -> bool;
}
