//! Handles, tables, conversions and the engine's own life.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::BufWriter;
use std::path::PathBuf;

use perigord::{CoroutineStatus, Engine, ErrorKind, FromValue, Function, MultiValue, Str, Table, Value, Variadic};

use crate::engines::{Drops, Output, eval, failure, with_every_engine};

#[test]
fn rust_values_come_back_as_they_went() {
    with_every_engine(|engine| {
        let identity: Function = eval(engine, "function(...) return ... end");
        let mixed = (true, i64::MIN, -0.5, "é\0".to_owned(), Some(255_u8), None::<i32>, '∞', PathBuf::from("a/b"));
        assert_eq!(identity.call(mixed.clone()).ok(), Some(mixed));
        let nested = HashMap::from([("a".to_owned(), vec![[1, 2], [3, 4]]), (String::new(), Vec::new())]);
        assert_eq!(identity.call(nested.clone()).ok(), Some(nested));
        let (map, set) = (BTreeMap::from([(-1, 1.5), (7, 2.0)]), BTreeSet::from([1, 2, 9]));
        assert_eq!(identity.call((map.clone(), set.clone())).ok(), Some((map, set)));
        let (first, rest): (i64, Variadic<i64>) = identity.call((1, Variadic((2..300).collect::<Vec<_>>()))).unwrap();
        assert_eq!((first, rest.0), (1, (2..300).collect()));
        assert_eq!(identity.call::<MultiValue>(()).unwrap().len(), 0);
        assert_eq!(eval::<Str>(engine, r#""\xff""#).to_bytes().unwrap(), [0xff]);
    });
}

#[test]
fn a_conversion_never_changes_a_value() {
    let engine = Engine::new();
    let refusal = |result: perigord::Result<Value>| result.map(drop).unwrap_err().to_string();
    assert_eq!(engine.convert::<i32>(3.0).unwrap(), 3);
    assert_eq!(engine.convert::<i32>(3.5).unwrap_err().to_string(), "number has no integer representation");
    assert_eq!(engine.convert::<u8>(256).unwrap_err().to_string(), "256 is out of the range of u8");
    assert_eq!(engine.convert::<i64>(f64::INFINITY).unwrap_err().kind(), ErrorKind::Conversion);
    assert_eq!(engine.convert::<f64>("1").unwrap_err().to_string(), "number expected, got string");
    assert!(refusal(engine.convert(u64::MAX)).contains("out of the range"));
    assert_eq!(engine.load(r#""\xff""#).eval::<String>().unwrap_err().to_string(), "the string is not UTF-8");
    assert_eq!(engine.load("{1, 'x'}").eval::<Vec<i64>>().unwrap_err().to_string(), "[2]: number expected, got string");
    assert_eq!(engine.globals().get::<i64>("width").unwrap_err().to_string(), "width: number expected, got nil");
}

#[test]
fn a_table_follows_its_metatable_unless_asked_not_to() {
    with_every_engine(|engine| {
        let source =
            "setmetatable({}, { __index = function(_, key) return key .. '!' end, __len = function() return 7 end,
            __newindex = function(table, key, value) rawset(table, key, value * 2) end })";
        let table: Table = eval(engine, source);
        table.set("a", 2).unwrap();
        table.raw_set("b", 2).unwrap();
        assert_eq!((table.get("a").ok(), table.get("b").ok()), (Some(4), Some(2)));
        assert_eq!((table.get("c").ok(), table.raw_get("c").ok()), (Some("c!".to_owned()), Some(Value::Nil)));
        assert_eq!((table.len().unwrap(), table.raw_len().unwrap()), (7, 0));
        table.set_metatable(None).unwrap();
        table.push("x").unwrap();
        assert_eq!(table.sequence_values().collect::<Result<Vec<String>, _>>().unwrap(), ["x"]);
        assert_eq!((table.pairs::<Value, Value>().count(), table.metatable().unwrap()), (3, None));
        assert_eq!(table.set(f64::NAN, 1).unwrap_err().kind(), ErrorKind::Conversion);
        let object: Table = eval(engine, "{ base = 40, plus = function(self, n) return self.base + n end }");
        assert_eq!(object.call_method::<i64>("plus", 2).unwrap(), 42);
    });
}

#[test]
fn a_handle_keeps_its_value_for_as_long_as_it_lives() {
    let engine = Engine::new();
    let table: Table = eval(&engine, "weak = setmetatable({ { 42 } }, { __mode = 'v' }); return weak[1]");
    let copy = table.clone();
    drop(table);
    engine.gc_collect().unwrap();
    assert_eq!((copy.get(1).ok(), eval(&engine, "weak[1]")), (Some(42), Value::Table(copy)));
    engine.gc_collect().unwrap();
    assert_eq!(eval::<Value>(&engine, "weak[1]"), Value::Nil);
}

#[test]
fn a_host_that_runs_no_guest_code_still_collects() {
    let engine = Engine::new();
    (0..2000).for_each(|_| drop(engine.create_string([0; 64 * 1024]).unwrap()));
    assert!(engine.used_memory() < 32 << 20, "{}", engine.used_memory());
}

#[test]
fn a_handle_of_another_engine_is_an_error() {
    let (one, other) = (Engine::new(), Engine::new());
    let (table, function) = (one.create_table().unwrap(), eval::<Function>(&other, "print"));
    let foreign = table.clone();
    other.globals().set("leak", other.create_function(move |_, ()| Ok(foreign.clone())).unwrap()).unwrap();
    let errors = [
        other.globals().set("t", &table),
        other.globals().get::<Value>(&table).map(drop),
        function.call(&table),
        other.load("").set_environment(table.clone()).exec(),
        one.create_coroutine(&function).map(drop),
        other.globals().set_metatable(Some(&table)),
        other.load("leak()").exec(),
    ];
    assert_eq!(errors.map(|result| result.unwrap_err().kind()), [ErrorKind::WrongEngine; 7]);
}

#[test]
fn dropping_an_engine_finalizes_and_leaves_its_handles_dead() {
    let (output, drops) = (Output::default(), Drops::default());
    let engine = Engine::builder().stdout(output.clone()).build().unwrap();
    let (globals, witness) = (engine.globals(), drops.witness());
    let captured = globals.clone();
    globals.set("f", engine.create_function(move |_, ()| Ok((&witness, captured.clone()).1)).unwrap()).unwrap();
    engine.load("kept = setmetatable({}, { __gc = function() print(type(f())) end })").exec().unwrap();
    drop(engine.clone());
    assert_eq!(drops.count(), 0);
    drop(engine);
    assert_eq!((drops.count(), &*output.take()), (1, "table\n"));
    assert_eq!(globals.clone().get::<Value>("f").unwrap_err().to_string(), "the engine has been dropped");
}

#[test]
fn young_objects_outlive_the_collections_that_the_last_finalizers_cause() {
    const SCRIPT: &str = "
        local sum = 0
        last = setmetatable({}, { __gc = function() print(sum) end })
        local class = { __gc = function(object)
          for i = 1, GARBAGE do junk = { i, { object } } end
          sum = sum + object.inner[1]
        end }
        for i = 1, 50 do setmetatable({ inner = { i } }, class) end";
    let stressed = Engine::builder().option("engine.StressGC", "500");
    for (builder, garbage) in [(Engine::builder(), 20_000), (stressed, 200)] {
        let output = Output::default();
        let engine = builder.stdout(output.clone()).build().unwrap();
        engine.globals().set("GARBAGE", garbage).unwrap();
        engine.load(SCRIPT).exec().unwrap();
        drop(engine);
        assert_eq!(output.take(), "1275\n");
    }
}

#[test]
fn an_engine_that_is_dropped_in_its_own_callback_finishes_the_call() {
    let (engine, drops) = (Engine::new(), Drops::default());
    let mut owner = Some((engine.clone(), ()));
    let witness = drops.witness();
    let quit = engine.create_function_mut(move |_, ()| Ok((&witness, owner.take().is_some()).1)).unwrap();
    let script: Function = eval(&engine, "function(quit) quit(); return ('x'):rep(3) end");
    drop(engine);
    assert_eq!((script.call::<String>(quit).unwrap(), drops.count()), ("xxx".to_owned(), 1));
}

#[test]
fn the_host_resumes_coroutines() {
    with_every_engine(|engine| {
        let body: Function = eval(engine, "function(a) local b = coroutine.yield(a + 1, 'more'); return a + b end");
        let coroutine = engine.create_coroutine(&body).unwrap();
        assert_eq!(coroutine.resume(1).ok(), Some((2, "more".to_owned())));
        assert_eq!(coroutine.status().unwrap(), CoroutineStatus::Resumable);
        assert_eq!((coroutine.resume(10).ok(), coroutine.status().unwrap()), (Some(11), CoroutineStatus::Finished));
        assert_eq!(coroutine.resume::<()>(()).unwrap_err().to_string(), "cannot resume dead coroutine");
        let failing: perigord::Coroutine = eval(engine, "coroutine.create(function()\n error('no') end)");
        let error = failing.resume::<()>(()).unwrap_err();
        assert_eq!((error.message(), error.position().unwrap().line), ("script:2: no", 2));
    });
}

#[test]
fn output_goes_to_the_hosts_streams_by_the_end_of_each_call() {
    let (output, errors) = (Output::default(), Output::default());
    let engine = Engine::builder().stdout(BufWriter::new(output.clone())).stderr(errors.clone()).build().unwrap();
    failure(&engine, "print(1, 2); io.write('a', 3); warn('@on'); warn('w'); io.stderr:write('e'); error()");
    assert_eq!((&*output.take(), &*errors.take()), ("1\t2\na3", "Lua warning: w\ne"));
}

#[test]
fn a_bad_option_is_refused_by_name() {
    let error = Engine::builder().option("engine.Compilaton", "false").build().unwrap_err();
    assert!(error.kind() == ErrorKind::Setup && error.message().contains("engine.Compilation"), "{error}");
}

#[test]
fn sources_are_read_as_files_are() {
    let engine = Engine::new();
    assert_eq!(engine.load(b"\xef\xbb\xbf#!/usr/bin/lua\r\nreturn 1").eval::<i64>().unwrap(), 1);
    assert_eq!(engine.load("#'length'").eval::<i64>().unwrap(), 6);
    assert_eq!(engine.load("").eval::<Value>().unwrap(), Value::Nil);
    assert_eq!(engine.load(b"\xff\xfe4\x002\0").eval::<i64>().unwrap(), 42);
}

#[test]
fn any_word_is_a_light_userdata() {
    with_every_engine(|engine| {
        let source =
            "function(word) return ({ [word] = word })[word], tostring(word), ('%p'):format(word), not word end";
        let show: Function = eval(engine, source);
        for (word, text, address) in [(0, "userdata: (nil)", "(null)"), (0xff1, "userdata: 0xff1", "0xff1")] {
            let expected = (Value::LightUserData(word), text.to_owned(), address.to_owned(), false);
            assert_eq!(show.call(Value::LightUserData(word)).ok(), Some(expected));
        }
    });
}

#[test]
fn a_recursive_type_refuses_a_cycle() {
    macro_rules! refuses {
        ($parts:ty, $source:expr) => {{
            #[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
            struct Tree($parts);
            impl FromValue for Tree {
                fn from_value(value: Value, engine: &Engine) -> perigord::Result<Tree> {
                    FromValue::from_value(value, engine).map(Tree)
                }
            }
            let engine = Engine::sandboxed();
            engine.globals().set("take", engine.create_function(|_, _: Tree| Ok(())).unwrap()).unwrap();
            let wrap = format!("local function wrap(t, inner) {}; return t end", $source);
            let error = failure(&engine, &format!("{wrap} local t = {{}}; take(wrap(t, t))"));
            assert!(error.message().contains("more than 128 deep, or in a cycle"), "{error}");
            engine
                .load(format!("{wrap} local t = {{}}; for _ = 1, 127 do t = wrap({{}}, t) end; take(t)"))
                .exec()
                .unwrap();
        }};
    }
    refuses!(Vec<Tree>, "t[1] = inner");
    refuses!(BTreeMap<String, Tree>, "t.next = inner");
    refuses!(BTreeMap<Tree, bool>, "t[inner] = true");
    refuses!(BTreeSet<Tree>, "t[inner] = true");
    refuses!(BTreeSet<Tree>, "t[1] = inner");
}

#[test]
fn suspended_conversions_do_not_add_up_to_a_depth() {
    struct Paused;

    impl FromValue for Paused {
        fn from_value(value: Value, engine: &Engine) -> perigord::Result<Paused> {
            Table::from_value(value, engine)?.get::<Function>("pause")?.call(()).map(|()| Paused)
        }
    }

    let engine = Engine::new();
    engine.globals().set("take", engine.create_function(|_, all: Vec<Paused>| Ok(all.len())).unwrap()).unwrap();
    let source = "local waiting, total = {}, 0
        for i = 1, 200 do waiting[i] = coroutine.wrap(take); waiting[i]({ { pause = coroutine.yield } }) end
        for _, resume in ipairs(waiting) do total = total + resume() end
        return total";
    assert_eq!(eval::<i64>(&engine, source), 200);
}
