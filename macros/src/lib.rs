//! The attribute and derive macros of the Perigord runtime.
