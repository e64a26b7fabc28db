//! Strings, objects, arrays, hash tables and records, and the caches for them.

pub(crate) mod array;
pub(crate) mod caches;
pub(crate) mod cards;
pub(crate) mod class_profile;
pub(crate) mod globals;
pub(crate) mod map;
pub(crate) mod object;
pub(crate) mod raw_bytes;
pub(crate) mod record;
pub(crate) mod scanner;
pub(crate) mod shared;
pub(crate) mod string;
