//! Inline caches and allocation sites: the parts that a node embeds to work on objects quickly.
//!
//! Each has the meaning of the general operation on [`Object`](crate::Object), and compiles to the cases that it has
//! seen.

pub(crate) mod class;
pub(crate) mod element_read;
pub(crate) mod element_write;
pub(crate) mod field_read;
pub(crate) mod field_write;
pub(crate) mod object_site;
pub(crate) mod quick;
pub(crate) mod shapes;
