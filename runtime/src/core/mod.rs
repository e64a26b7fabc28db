//! Values, frames, stacks, coroutines, nodes, profiles, calls, safepoints and limits.

pub(crate) mod assumption;
pub(crate) mod calls;
pub(crate) mod convert;
pub(crate) mod coroutine;
pub(crate) mod directives;
pub(crate) mod finalizers;
pub(crate) mod frame;
pub(crate) mod function;
pub(crate) mod heap_cell;
pub(crate) mod hooks;
pub(crate) mod kind;
pub(crate) mod limits;
pub(crate) mod nodes;
pub(crate) mod profiles;
pub(crate) mod root;
pub(crate) mod safepoint;
pub(crate) mod stack;
pub(crate) mod statistics;
pub(crate) mod truth;
pub(crate) mod value;
pub(crate) mod value_kinds;
pub(crate) mod values;
