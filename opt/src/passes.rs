//! Passes that edit a graph where it stands. They fold nothing that they expose; the next rewrite does.

pub(crate) mod constants;
pub(crate) mod dead;
pub(crate) mod diamonds;
pub(crate) mod disjunctions;
pub(crate) mod guards;
pub(crate) mod kinds;
pub(crate) mod phis;
pub(crate) mod placement;
