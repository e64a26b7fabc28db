//! Guest functions: their code, their closures, and the variables that closures share.

pub(crate) mod closure;
pub(crate) mod counters;
pub(crate) mod family;
pub(crate) mod height;
pub(crate) mod library;
pub(crate) mod target;
pub(crate) mod total;
pub(crate) mod variable;
