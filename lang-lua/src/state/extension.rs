//! What Lua asks of the crate that implements its C API. This crate calls no C itself.

use std::any::Any;
use std::cell::{Cell, OnceCell};

use perigord_runtime::{CallTarget, Thread, Thrown, Trace, Value, Values};

use crate::system::stream::Stream;

/// Loads a library and gives its function of this name. With no name it only makes the library's symbols global.
pub type Linker = fn(&Thread, path: &[u8], name: Option<&[u8]>) -> Result<Value, LinkFault>;

pub enum LinkFault {
    Library(Vec<u8>),
    Function(Vec<u8>),
    NotAllowed,
}

/// A `state` is what C knows a coroutine by: see [`attachment`](crate::extending::attachment).
pub trait Extension: Trace + Any {
    /// Whether C has left a function for a finished coroutine to run.
    fn has_body(&self, state: Value) -> bool;
    fn run_body(&self, state: Value, arguments: Values) -> Result<Values, Thrown>;
    /// Empties the state of a coroutine that was closed with this outcome, and gives the final one.
    fn reset(&self, state: Value, outcome: Result<(), Value>) -> Result<(), Value>;
    /// False leaves the piece to the standard warning function.
    fn warn(&self, piece: &[u8], continues: bool) -> Result<bool, Thrown>;
    /// Whether the interrupt was its own, which it has then served.
    fn take_interrupt(&self) -> bool;
    /// Hands a stream over to C's library.
    fn share(&self, stream: &mut Stream);
    /// Closes a file by the function that C gave for that.
    fn close_file(&self, file: Value) -> Result<Values, Thrown>;
}

#[derive(Default, Trace)]
pub(crate) struct Extensions {
    /// Set if C modules may be loaded.
    #[untraced]
    pub(crate) linker: Cell<Option<Linker>>,
    /// Set from the first use of the C API.
    pub(crate) active: OnceCell<Box<dyn Extension>>,
}

/// The data of a C function's target: its address.
#[derive(Clone, Copy)]
pub struct ForeignCode(pub usize);

/// Whether a program may replace the function's upvalues. A built-in relies on what it has captured.
pub fn has_open_upvalues(target: &CallTarget) -> bool {
    !target.is_native() || target.data::<ForeignCode>().is_some()
}
