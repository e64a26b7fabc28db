//! Inline caches and allocation sites: the parts that a node embeds to work on objects quickly.
//!
//! Each has the meaning of the general operation on [`Object`](crate::Object), and compiles to the cases that it has
//! seen.

mod class;
mod element_read;
mod element_write;
mod field_read;
mod field_write;
mod object_site;
mod quick;
mod shapes;

pub use class::ClassCache;
pub use element_read::ElementRead;
pub use element_write::ElementWrite;
pub use field_read::FieldRead;
pub use field_write::FieldWrite;
pub use object_site::ObjectSite;
