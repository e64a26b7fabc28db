//! The same API, with Lox.

use std::time::Duration;

use perigord::{Engine, Error, ErrorKind, Function, Language, Table, Value};

use crate::engines::{Drops, Output, compiled, eval, failure, in_every_mode, interpreted};
use crate::futures::{define_later, finish};
use crate::objects::Point;

fn with_every_engine(test: impl Fn(&Engine)) {
    in_every_mode(|builder| test(&builder.language(Language::Lox).build().unwrap()));
}

#[test]
fn functions_classes_and_instances_cross_both_ways() {
    with_every_engine(|engine| {
        let source = "class Counter { init(n) { this.n = n; } add(more) { this.n = this.n + more; return this.n; } }
            fun area(box) { return box.width * box.height; }";
        engine.load(source).exec().unwrap();
        let counter: Table = engine.globals().get::<Function>("Counter").unwrap().call(40).unwrap();
        assert_eq!((counter.call_method("add", 2).ok(), counter.get("n").ok()), (Some(42), Some(Value::Number(42.0))));
        let (area, size) =
            (eval::<Function>(engine, "area"), engine.create_table_from([("width", 3), ("height", 4)]).unwrap());
        assert_eq!(area.call::<i64>(&size).unwrap(), 12);
        assert_eq!(area.call::<i64>(()).unwrap_err().message(), "Expected 1 arguments but got 0.");
        assert_eq!(engine.display(&size).unwrap(), "Object instance");
        assert_eq!(engine.convert::<Vec<i64>>(vec![1, 2]).unwrap(), [1, 2]);
        assert_eq!(engine.globals().set("big", i64::MAX).unwrap_err().kind(), ErrorKind::Conversion);
    });
}

#[test]
fn host_functions_and_objects_work_hot_and_cold() {
    with_every_engine(|engine| {
        let globals = engine.globals();
        globals
            .set("add", engine.create_function(|_, (a, b): (i64, Option<i64>)| Ok(a + b.unwrap_or(1))).unwrap())
            .unwrap();
        globals.set("nothing", engine.create_function(|_, ()| Ok(())).unwrap()).unwrap();
        globals.set("point", Point { x: 0.0, y: 1.0 }).unwrap();
        let source = "var none; for (var i = 0; i < 200; i = i + 1) { point.x = add(point.x) + add(i, -i); point.scale(1); none = nothing(); } none == nil";
        assert!(eval::<bool>(engine, source));
        assert_eq!(engine.display(eval::<Value>(engine, "point")).unwrap(), "(200, 1)");
        assert_eq!(failure(engine, "add(\"a\");").message(), "bad argument #1 (number expected, got string)");
        assert_eq!(failure(engine, "point.z = 1;").message(), "Vector has no field 'z'");
    });
}

#[test]
fn errors_have_positions_and_pass_through() {
    with_every_engine(|engine| {
        let error = engine.load("fun f() {\n  return -nil;\n}\nf();").set_name("a.lox").exec().unwrap_err();
        assert_eq!(format!("{error:#}"), "Operand must be a number.\n    a.lox:2: in f\n    a.lox:4: in <script>");
        let error = failure(engine, "\nvar 1;");
        assert_eq!((error.kind(), error.position().unwrap().line), (ErrorKind::Syntax, 2));
        let fail = engine.create_function(|_, ()| Err::<(), _>(Error::external(std::fmt::Error))).unwrap();
        engine.globals().set("fail", fail).unwrap();
        assert!(failure(engine, "fail();").downcast_ref::<std::fmt::Error>().is_some());
    });
}

#[test]
fn scripts_have_their_own_globals_and_the_hosts_output() {
    let output = Output::default();
    let engine = Engine::builder().language(Language::Lox).stdout(output.clone()).build().unwrap();
    engine.load("var shared = 1;").exec().unwrap();
    let own = engine.create_globals().unwrap();
    engine.load("shared = shared + 1; var mine = shared; print mine;").set_environment(own.clone()).exec().unwrap();
    assert_eq!((&*output.take(), own.get("mine").ok(), eval(&engine, "shared")), ("2\n", Some(2), 1));
    assert_eq!(
        own.pairs::<String, Value>().map(|pair| pair.unwrap().0).collect::<Vec<_>>(),
        ["clock", "shared", "mine"]
    );
    assert_eq!(failure(&engine, "print mine;").message(), "Undefined variable 'mine'.");
    let with_loader = Engine::builder().language(Language::Lox).module_loader(|_| Ok(Some(""))).build();
    assert_eq!(with_loader.unwrap_err().kind(), ErrorKind::Setup);
}

#[test]
fn it_awaits() {
    with_every_engine(|engine| {
        define_later(engine, &Drops::default());
        let source = "var sum = 0; for (var i = 1; i <= 100; i = i + 1) sum = sum + later(i); sum";
        assert_eq!(finish(engine.load(source).eval_async()).ok(), Some(5050));
    });
}

#[test]
fn limits_stop_it() {
    for mode in [interpreted, compiled] {
        let lox = || mode().language(Language::Lox);
        for (builder, source, kind) in [
            (lox().time_limit(Duration::from_millis(30)), "while (true) {}", ErrorKind::TimeLimit),
            (lox().step_limit(5000), "fun f(n) { if (n > 0) { f(n - 1); f(n - 1); } } f(99);", ErrorKind::StepLimit),
            (lox().memory_limit(4 << 20), "{ var s = \"x\"; while (true) s = s + s; }", ErrorKind::MemoryLimit),
            (
                lox().memory_limit(4 << 20),
                "class A {} var a; while (true) { var b = A(); b.a = a; a = b; }",
                ErrorKind::MemoryLimit,
            ),
        ] {
            let engine = builder.build().unwrap();
            assert_eq!(failure(&engine, source).kind(), kind, "{source}");
            engine.set_time_limit(None).unwrap();
            assert_eq!(eval::<i64>(&engine, "1 + 1"), 2);
        }
    }
}

#[test]
fn a_removed_field_or_global_is_undefined() {
    with_every_engine(|engine| {
        let source = "class A {} var t = A(); t.a = 1; t.b = nil; var g = 1; fun f() { return t.a + g; }
            for (var i = 0; i < 200; i = i + 1) f();";
        engine.load(source).exec().unwrap();
        let instance: Table = eval(engine, "t");
        ["a", "never"].into_iter().for_each(|key| instance.remove(key).unwrap());
        for source in ["f();", "t.never;"] {
            assert!(failure(engine, source).message().contains("Undefined property"), "{source}");
        }
        instance.clear().unwrap();
        assert!(instance.is_empty().unwrap());
        instance.set("a", 2).and_then(|()| engine.globals().raw_remove("g")).unwrap();
        assert!(failure(engine, "f();").message().contains("Undefined variable"));
    });
}
