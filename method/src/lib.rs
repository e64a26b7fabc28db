//! Method graphs: the form in which Perigord sees an interpreter's Rust code.
