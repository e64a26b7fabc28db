//! Runs the scripts in `tests/library` in the interpreter. PUC Lua passes them too.

use perigord_runtime::options::Options;
use perigord_runtime::{Engine, Value};

use super::loading::load_script;
use crate::semantics::{self, string};
use crate::state::{Lua, lua};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/library");

fn check(script: &str) {
    Engine::new(Options::default(), None, Lua::new).run(|thread| {
        super::open(thread, true);
        let package = lua(thread).globals.get(string(thread, "package")).as_object().unwrap();
        package.define(thread, "path", string(thread, format!("{SCRIPTS}/?.lua")));
        let function = load_script(thread, Some(format!("{SCRIPTS}/{script}.lua").as_bytes())).unwrap();
        let outcome = semantics::protect(thread, Value::NIL, || thread.call(function, &[])).unwrap();
        assert_eq!(outcome.err().map(|error| error.as_str().unwrap().to_string()), None);
    });
}

#[test]
fn basics() {
    check("basics");
}

#[test]
fn files() {
    check("files");
}

#[test]
fn strings() {
    check("strings");
}

#[test]
fn tables() {
    check("tables");
}
