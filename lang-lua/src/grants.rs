//! The numbers of the libraries that reach nothing outside the engine.

use perigord_runtime::options::Grants;

pub const COROUTINE: Grants = Grants::library(0);
pub const TABLE: Grants = Grants::library(1);
pub const STRING: Grants = Grants::library(2);
pub const UTF8: Grants = Grants::library(3);
pub const MATH: Grants = Grants::library(4);
