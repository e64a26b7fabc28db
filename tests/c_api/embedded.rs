//! C modules in an engine of a Rust host's.

use perigord::{Builder, Engine, ErrorKind};

use crate::Workshop;

fn allowing(builder: Builder) -> perigord::Result<Engine> {
    // SAFETY: these tests load only their own modules.
    unsafe { builder.allow_c_modules() }.build()
}

#[test]
fn an_engine_loads_modules_only_if_its_host_allows_that() {
    let shop = Workshop::new();
    shop.module("greeting", "greeting.so", &[]);
    let code = format!("package.cpath = '{}' return require 'greeting.words'", shop.path("?.so").display());
    let refusal = Engine::builder().build().unwrap().load(&code).exec().unwrap_err();
    assert!(refusal.to_string().contains("C modules are not allowed here"), "{refusal}");
    assert!(allowing(Engine::builder()).unwrap().load(&code).eval::<String>().unwrap().starts_with("greeting.words"));
    assert_eq!(allowing(Engine::builder().sandboxed()).err().map(|error| error.kind()), Some(ErrorKind::Setup));
}

#[test]
fn a_limit_stops_lua_that_c_has_called() {
    let shop = Workshop::new();
    let module = shop.module("debugging", "tests.so", &[]);
    let engine = allowing(Engine::builder().step_limit(100)).unwrap();
    let code = format!("pcall(package.loadlib('{}', 'luaopen_tests')().levels_are_described)", module.display());
    assert_eq!(engine.load(&code).exec().unwrap_err().kind(), ErrorKind::StepLimit);
    assert_eq!(engine.load("1 + 1").eval::<i64>().unwrap(), 2);
}
