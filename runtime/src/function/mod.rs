//! Guest functions: their code, their closures, and the variables that closures share.

mod closure;
mod height;
mod splitting;
mod target;
mod variable;

pub use closure::Closure;
pub(crate) use height::Path;
pub(crate) use splitting::Splitter;
pub(crate) use target::NativeBody;
pub use target::{CallTarget, Inlining, MAX_PARAMETERS, Native, Signature};
pub use variable::{Variable, VariableSite};
