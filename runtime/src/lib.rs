//! The kit from which a guest language is built.
//!
//! A language parses its source into [`Node`]s in a [`Unit`], and wraps each function in a [`CallTarget`]. Node code is
//! marked [`partial`], so that a compiler can specialize it to one tree; whatever must stay a call is a [`boundary`].
//! Nodes keep locals in the [`Frame`], record what they see in profiles and caches, and leave compiled code through
//! [`transfer_to_interpreter`] when they see something new.
//!
//! This crate knows no language. It knows the compiler only through the [`tiers::Compiler`] trait.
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
//! // SAFETY: it keeps no reference where the collector cannot see it.
//! unsafe impl Language for Guest {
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

// The layers, each of which may use those before it. `tests/layers.rs` holds them apart.
mod system;

pub mod options;

mod heap;

mod core;

mod objects;

#[doc(hidden)]
pub mod tiers;

mod instruments;

pub mod host;

// What joins them.
mod engine;
mod language;
mod thread;

pub use perigord_macros::{Fields, Flat, Node, Part, Trace, boundary, partial, specialize};
#[doc(hidden)]
pub use perigord_method as __method;
pub use perigord_method::{Flat, Reflect, check_all_methods, opaque, raw::stable};

pub use crate::core::assumption::{Assumption, Final};
pub use crate::core::convert::{FromValue, IntoValue};
pub use crate::core::coroutine::{Coroutine, CoroutineStatus, Resumed};
pub use crate::core::directives::{
    assert_constant, explode, in_interpreter, is_constant, is_profiling, transfer_to_interpreter, unexpected,
    with_probability,
};
pub use crate::core::frame::{Frame, HIDDEN_SITE};
pub use crate::core::function::closure::Closure;
pub use crate::core::function::library::{Library, LibraryFunction};
pub use crate::core::function::target::{CallTarget, Inlining, MAX_PARAMETERS, MAX_SLOTS, Native, Signature};
pub use crate::core::function::variable::{Variable, VariableSite};
pub use crate::core::heap_cell::HeapCell;
pub use crate::core::limits::Stop;
pub use crate::core::limits::outside::OutsideBytes;
pub use crate::core::limits::steps::Meter;
#[doc(hidden)]
pub use crate::core::limits::system::has_room_for_engine;
#[doc(hidden)]
pub use crate::core::nodes::cases as __cases;
pub use crate::core::nodes::child::{Child, Slice};
pub use crate::core::nodes::intrinsic::{Arguments, Intrinsic, IntrinsicFactory};
pub use crate::core::nodes::operand::Operand;
pub use crate::core::nodes::part::{Part, Visitor};
pub use crate::core::nodes::switch::Switch;
pub use crate::core::nodes::unit::{Nodes, Unit};
pub use crate::core::nodes::{Expression, Flow, Label, Node, Statement};
pub use crate::core::root::Root;
pub use crate::core::stack::MAX_CALL_DEPTH;
pub use crate::core::statistics::Statistics;
pub use crate::core::truth::Truth;
pub use crate::core::value::{Tag, Value};
pub use crate::core::value_kinds::MAX_VALUE_KINDS;
pub use crate::core::values::{MAX_VALUES, Thrown, Values};
pub use crate::engine::{Detached, Engine};
pub use crate::heap::collect::{Collection, Collector};
pub use crate::heap::header::{HeapType, TypeInfo};
pub use crate::heap::pacing::Tuning;
pub use crate::heap::pointer::{Gc, Weak};
pub use crate::heap::trace::{Trace, Tracer};
#[doc(hidden)]
pub use crate::instruments::notes::Notes;
pub use crate::instruments::{inspect, instrument, observe};
pub use crate::language::Language;
pub use crate::objects::array::{ValueArray, ValueArrayRead};
pub use crate::objects::caches::class::ClassCache;
pub use crate::objects::caches::element_read::ElementRead;
pub use crate::objects::caches::element_write::ElementWrite;
pub use crate::objects::caches::field_read::FieldRead;
pub use crate::objects::caches::field_write::FieldWrite;
pub use crate::objects::caches::object_site::ObjectSite;
pub use crate::objects::map::ValueMap;
pub use crate::objects::object::Object;
pub use crate::objects::object::class::ClassKeys;
pub use crate::objects::object::elements::MAX_ELEMENTS;
pub use crate::objects::object::iterate::{Cursor, Entry};
pub use crate::objects::object::property::Found;
pub use crate::objects::object::rules::{ObjectRules, Weakness};
pub use crate::objects::raw_bytes::RawBytes;
pub use crate::objects::record::Record;
pub use crate::objects::record::layout::{MAX_FLAT_FIELDS, RecordClass};
pub use crate::objects::record::sites::{Member, RecordRead, RecordSite};
pub use crate::objects::scanner::set::{ByteRun, ByteSet};
pub use crate::objects::scanner::{Scan, Scanned, Scanner};
pub use crate::objects::string::{MAX_SHORT_STRING, MAX_STRING_LENGTH, Str};
pub use crate::options::limits::Limits;
pub use crate::profiles::*;
#[doc(hidden)]
pub use crate::system::huge_pages::dedicate_process;
pub use crate::system::requests::Interrupter;
pub use crate::system::source;
#[doc(hidden)]
pub use crate::system::{platform, signals};
pub use crate::thread::Thread;
pub use crate::tiers::activations::Activation;
pub use crate::tiers::bytecode::{Bytecode, BytecodeLoop};
pub use crate::tiers::call_node::CallNode;
pub use crate::tiers::loops::Loop;

/// Profiles: small objects that a node owns, which record what passes through them in the interpreter and turn into a
/// guard, or into nothing, in compiled code. Their state only moves towards generic.
///
/// ```
/// let is_small = perigord_runtime::ConditionProfile::default();
/// assert!(is_small.profile(3 < 10));
/// // Compiled now, the other arm would be a guard that deoptimizes.
/// assert!(is_small.was_true() && !is_small.was_false());
/// ```
pub mod profiles {
    pub use crate::core::profiles::branch::{BranchProfile, Paths, WarmupProfile};
    pub use crate::core::profiles::condition::{ConditionProfile, CountingConditionProfile, LoopConditionProfile};
    pub use crate::core::profiles::constant::{IdentityProfile, PrimitiveProfile};
    pub use crate::objects::class_profile::{ClassProfile, ExactClass};
}
