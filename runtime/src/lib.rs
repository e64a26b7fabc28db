//! The kit from which a guest language is built.
//!
//! A language parses its source into [`Node`]s in a [`Unit`], and wraps each function in a [`CallTarget`]. Node code is
//! marked [`partial`], so that a compiler can specialize it to one tree; whatever must stay a call is a [`boundary`].
//! Nodes keep locals in the [`Frame`], record what they see in profiles and caches, and leave compiled code through
//! [`transfer_to_interpreter`] when they see something new.
//!
//! This crate knows no language. It knows the compiler only through the [`compiled::Compiler`] trait.
//!
//! ```
//! use perigord_runtime::*;
//!
//! #[derive(Node)]
//! struct Double {
//!     operand: Operand,
//!     cases: DoubleCases,
//! }
//!
//! #[specialize(cases = DoubleCases, children(operand))]
//! impl Double {
//!     #[case]
//!     fn int(value: i64) -> i64 {
//!         value.wrapping_mul(2)
//!     }
//!
//!     #[fallback]
//!     fn error(&self, frame: &Frame, value: Value) -> Result<Value, Thrown> {
//!         Err(frame.thread().throw(value))
//!     }
//! }
//!
//! #[derive(Node)]
//! struct Return(Operand);
//!
//! #[partial]
//! impl Statement for Return {
//!     fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
//!         Ok(Flow::Return(Values::one(self.0.evaluate(frame)?)))
//!     }
//! }
//!
//! #[derive(Trace)]
//! struct Guest;
//!
//! impl Language for Guest {
//!     fn stack_overflow(&self, thread: &Thread, _nested: bool) -> Thrown {
//!         thread.throw(Value::NIL)
//!     }
//! }
//!
//! // Pass `perigord::compiler()` for `None`, and what is hot is compiled.
//! Engine::new(Default::default(), None, |_| Guest).run(|thread| {
//!     let nodes = Nodes::new(thread, "example");
//!     let double = nodes.operand(Double { operand: Operand::local(1), cases: Default::default() });
//!     let target = nodes.target(Signature { parameters: 1, ..Signature::default() }, nodes.statement(Return(double)));
//!     let results = thread.call(Closure::new(thread, target), &[Value::int(21)]).unwrap();
//!     assert_eq!(results.first().as_int(), Some(42));
//! });
//! ```

extern crate self as perigord_runtime;

mod assumption;
mod caches;
#[doc(hidden)]
pub mod compiled;
mod convert;
mod coroutine;
mod directives;
#[doc(hidden)]
pub mod embedding;
mod engine;
mod frame;
mod function;
mod heap;
pub mod inspect;
mod limits;
mod nodes;
mod object;
pub mod observe;
pub mod options;
mod process;
mod processor;
pub mod profiles;
mod record;
mod safepoint;
#[doc(hidden)]
pub mod signals;
pub mod source;
mod stack;
mod statistics;
mod string;
mod thread;
mod value;
mod values;

pub(crate) use perigord_macros::intrinsic;
pub use perigord_macros::{Fields, Flat, Node, Part, Trace, boundary, partial, specialize};
#[doc(hidden)]
pub use perigord_method as __method;
pub(crate) use perigord_method::raw;
pub use perigord_method::{Flat, Reflect, check_all_methods, opaque, raw::stable};

pub use assumption::{Assumption, Final};
pub use caches::{ClassCache, ElementRead, ElementWrite, FieldRead, FieldWrite, ObjectSite};
pub use convert::{FromValue, IntoValue};
pub use coroutine::{Coroutine, CoroutineStatus, Resumed};
pub use directives::{
    assert_constant, explode, in_interpreter, is_constant, is_profiling, transfer_to_interpreter, unexpected,
    with_probability,
};
pub use engine::{Engine, Language};
pub use frame::Frame;
pub use function::{CallTarget, Closure, Inlining, MAX_PARAMETERS, Native, Signature, Variable, VariableSite};
pub use heap::{Collection, Collector, Gc, HeapType, Root, Trace, Tracer, TypeInfo, Weak};
pub use limits::{Limits, Meter, Stop};
pub use nodes::{
    Arguments, CallNode, Child, Expression, Flow, Intrinsic, IntrinsicFactory, Label, Loop, Node, Nodes, Operand, Part,
    Slice, Statement, Unit, Visitor,
};
pub use object::{ClassKeys, Cursor, Entry, Found, Object};
#[doc(hidden)]
pub use process::pages::dedicate_process;
pub use profiles::*;
pub use record::{MAX_FLAT_FIELDS, Member, Record, RecordClass, RecordRead, RecordSite};
pub use safepoint::Interrupter;
pub use stack::{Activation, MAX_CALL_DEPTH};
pub use statistics::Statistics;
pub use string::{MAX_SHORT_STRING, MAX_STRING_LENGTH, Str};
pub use thread::Thread;
pub use value::{Tag, Value};
pub use values::{MAX_VALUES, Thrown, Values};
