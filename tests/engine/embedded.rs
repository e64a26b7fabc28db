//! A language that writes only what `Embedded` requires gets the embedding API.

use std::io::BufWriter;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use perigord::{Builder, Engine, ErrorKind, Function, Language, Table, Value};

use crate::guide::language::State;

fn pebble() -> Builder {
    Engine::builder().language(Language::of::<State>())
}

#[test]
fn values_and_calls_pass_both_ways() {
    let engine = pebble().option("engine.StressGC", "1").build().unwrap();
    engine
        .globals()
        .set("apply", engine.create_function(|_, (f, x): (Function, i64)| f.call::<i64>(x)).unwrap())
        .unwrap();
    engine.load("fn twice(x) { return x + x } fn wrap(p) { return [n = apply(twice, p.n)] }").exec().unwrap();
    let wrap: Function = engine.globals().get("wrap").unwrap();
    let result: Table = wrap.call(engine.create_table_from([("n", 21)]).unwrap()).unwrap();
    assert_eq!(result.pairs().collect::<Result<Vec<(String, i64)>, _>>().unwrap(), [("n".into(), 42)]);
    assert_eq!(engine.display(2.0).unwrap(), "2.0");

    let buffer: Value = engine.load("let b = buffer(2) put(b, 1, 0.5) b").eval().unwrap();
    assert!(matches!(buffer, Value::UserData(_)));
    assert_eq!(engine.globals().get::<Function>("get").unwrap().call::<f64>((buffer, 1)).unwrap(), 0.5);
}

#[test]
fn compiled_code_sees_the_host_change_a_global() {
    let engine =
        pebble().option("engine.BackgroundCompilation", "false").option("engine.OSRCompilationThreshold", "10");
    let engine = engine.build().unwrap();
    let sum = engine.load("let i = 0 let s = 0 while i < 5000 { set s = s + step set i = i + 1 } s");
    let sum = sum.into_function().unwrap();
    for step in 1..4 {
        engine.globals().set("step", step).unwrap();
        assert_eq!(sum.call::<i64>(()).unwrap(), 5000 * step);
    }
    assert!(engine.statistics().compilations > 0);
}

#[test]
fn globals_are_a_table_that_can_be_copied() {
    let engine = pebble().build().unwrap();
    engine.load("set x = 1 let unset = mentioned").exec().unwrap();
    let own = engine.create_globals().unwrap();
    assert_eq!(engine.load("set x = x + 1 x").set_environment(own.clone()).eval::<i64>().unwrap(), 2);
    assert_eq!((engine.globals().get::<i64>("x").unwrap(), own.get::<i64>("x").unwrap()), (1, 2));
    let names: Vec<_> = engine.globals().pairs::<String, Value>().map(|pair| pair.unwrap().0).collect();
    assert_eq!(names, ["print", "buffer", "get", "put", "x"]);

    assert_eq!(own.set(1, 2).unwrap_err().to_string(), "the name of a global must be a string");
    let refusal = engine.load("1").set_environment(engine.create_table().unwrap()).exec().unwrap_err();
    assert!(refusal.to_string().contains("`create_globals`"), "{refusal}");
}

#[test]
fn errors_have_their_kinds_and_places() {
    let engine = pebble().build().unwrap();
    let syntax = engine.load("\nlet 1").exec().unwrap_err();
    assert_eq!((syntax.kind(), syntax.position().unwrap().line), (ErrorKind::Syntax, 2));
    let failed = engine.load("fn f() {\n return 1 + f }\nf()").exec().unwrap_err();
    let calls: Vec<_> = failed.stack_trace().iter().map(ToString::to_string).collect();
    assert_eq!(failed.kind(), ErrorKind::Runtime);
    assert_eq!(calls, ["script:2: in f", "script:3: in script"]);

    engine.globals().set("half", engine.create_function(|_, x: f64| Ok(x / 2.0)).unwrap()).unwrap();
    let argument = engine.load("half(half)").exec().unwrap_err();
    assert!(argument.to_string().contains("bad argument #1"), "{argument}");
    assert_eq!(pebble().module_loader(|_| Ok(None::<&str>)).build().unwrap_err().kind(), ErrorKind::Setup);
}

#[test]
fn each_limit_stops_a_script_and_leaves_the_engine_usable() {
    let hoard = "let all = 0 let i = 0 while i < 1000 { set all = [next = all, data = buffer(10000)] set i = i + 1 }";
    for (builder, script, kind) in [
        (pebble().step_limit(1000), "while 0 < 1 { }", ErrorKind::StepLimit),
        (pebble().time_limit(Duration::from_millis(20)), "while 0 < 1 { }", ErrorKind::TimeLimit),
        (pebble().memory_limit(16 << 20), hoard, ErrorKind::MemoryLimit),
    ] {
        let engine = builder.build().unwrap();
        assert_eq!(engine.load(script).exec().unwrap_err().kind(), kind);
        engine.set_time_limit(None).unwrap();
        assert_eq!(engine.load("1 + 2").eval::<i64>().unwrap(), 3);
    }
}

#[test]
fn memory_outside_the_heap_counts_while_it_is_alive() {
    let engine = pebble().memory_limit(16 << 20).build().unwrap();
    engine.load("let i = 0 while i < 100 { buffer(250000) set i = i + 1 }").exec().unwrap();
    let buffer: Function = engine.globals().get("buffer").unwrap();
    let kept: Vec<Value> = (0..8).map(|_| buffer.call(1 << 17).unwrap()).collect();
    let mebibytes = || engine.gc_collect().map(|()| engine.used_memory() >> 20).unwrap();
    assert!(mebibytes() >= 8);
    drop(kept);
    // A stale word on a native stack may keep one or two.
    assert!(mebibytes() < 5);
}

#[test]
fn output_goes_to_the_host_and_is_flushed() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let engine = pebble().stdout(BufWriter::new(file.reopen().unwrap())).build().unwrap();
    engine.load("print(6 * 7)").exec().unwrap();
    assert_eq!(std::fs::read_to_string(file.path()).unwrap(), "42\n");
}

#[test]
fn a_script_waits_for_a_future() {
    let engine = pebble().build().unwrap();
    let later = engine.create_async_function(|_, x: i64| async move {
        tokio::task::yield_now().await;
        Ok(x + 1)
    });
    engine.globals().set("later", later.unwrap()).unwrap();
    let (mut call, mut waits) = (pin!(engine.load("later(later(1))").eval_async::<i64>()), 0);
    let result = loop {
        match call.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(result) => break result,
            Poll::Pending => waits += 1,
        }
    };
    assert!(result.unwrap() == 3 && waits >= 2);
}

/// A language in which zero is false, and whose scripts do nothing.
mod strict {
    use perigord::runtime::host::{Embedded, Script, Streams, Unloaded};
    use perigord::runtime::*;

    #[derive(Fields)]
    struct NonZero;

    #[partial]
    impl Truth for NonZero {
        fn is_true(&self, value: Value) -> bool {
            !value.is_identical(Value::int(0))
        }
    }

    #[derive(Fields, Trace)]
    pub struct Strict {
        globals: Gc<Object>,
        outside: OutsideBytes,
    }

    // SAFETY: it keeps no reference where the collector cannot see it.
    unsafe impl Language for Strict {
        fn stack_overflow(&self, thread: &Thread, _nested: bool) -> Thrown {
            thread.throw(Value::NIL)
        }
    }

    impl Embedded for Strict {
        fn start(thread: &Thread, _: Streams) -> Strict {
            thread.set_truth(&NonZero);
            Strict { globals: Object::new(thread), outside: OutsideBytes::new(thread, 8 << 20) }
        }

        /// It takes a mebibyte outside the heap for each byte of the script.
        fn load(&self, thread: &Thread, script: Script<'_>) -> Result<Gc<Closure>, Unloaded> {
            self.outside.set(thread, script.text.len() << 20);
            Ok(Nodes::new(thread, script.name).native("script", |_| Ok(Values::NONE)))
        }

        fn globals(&self) -> Value {
            Value::object(self.globals)
        }

        fn display(&self, _: &Thread, value: Value) -> Result<Value, Thrown> {
            Ok(value)
        }

        fn flush(&self, _: &Thread) {}
    }
}

#[perigord::partial]
fn inlined(condition: bool) -> bool {
    condition
}

#[test]
fn a_host_takes_for_true_what_the_language_does() {
    let engine = Engine::builder().language(Language::of::<strict::Strict>()).build().unwrap();
    let takes = engine.create_function(|_, condition: bool| Ok(condition)).unwrap();
    let gives = engine.create_function(|_, value: Value| Ok(value)).unwrap();
    let functions = [takes, gives, engine.create_partial_function::<inlined>().unwrap()];
    for (value, truth) in
        [(Value::Integer(0), false), (Value::Integer(2), true), (Value::Nil, true), (Value::Boolean(false), false)]
    {
        assert_eq!(engine.convert::<bool>(value.clone()).unwrap(), truth, "{value:?}");
        for function in &functions {
            assert_eq!(function.call::<bool>(value.clone()).unwrap(), truth, "{value:?}");
        }
    }
    assert_eq!(engine.create_globals().unwrap_err().to_string(), "this language has only one set of globals");
}

#[test]
fn outside_bytes_count_as_they_change() {
    let engine = Engine::builder().language(Language::of::<strict::Strict>()).build().unwrap();
    let mebibytes = || engine.gc_collect().map(|()| engine.used_memory() >> 20).unwrap();
    assert_eq!(mebibytes(), 8);
    for length in [20, 3] {
        engine.load("x".repeat(length)).exec().unwrap();
        assert_eq!(mebibytes(), length);
    }
}
