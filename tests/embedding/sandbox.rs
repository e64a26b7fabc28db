//! What a sandbox has, what the host can grant, and globals that keep scripts apart.

use std::collections::BTreeSet;
use std::time::Duration;

use perigord::{Builder, Engine, Error, ErrorKind, Libraries, Table, Value};

use crate::engines::{eval, failure, with_every_engine};

fn names(table: &Table) -> String {
    let names: BTreeSet<String> = table.pairs::<String, Value>().map(|pair| pair.unwrap().0).collect();
    Vec::from_iter(names).join(" ")
}

#[test]
fn a_sandbox_has_these_names_and_no_others() {
    let engine = Engine::sandboxed();
    let expected = "_G _VERSION assert collectgarbage coroutine error getmetatable ipairs load math next os pairs pcall \
        print rawequal rawget rawlen rawset require select setmetatable string table tonumber tostring type utf8 warn xpcall";
    assert_eq!(names(&engine.globals()), expected);
    assert_eq!(names(&eval(&engine, "os")), "clock date difftime time");
    assert_eq!(eval::<Value>(&engine, "string.dump"), Value::Nil);
    for module in ["io", "debug", "lfs", "package", "tests.scripts.runaway.time"] {
        assert!(failure(&engine, &format!("require '{module}'")).message().ends_with("not found"));
    }
}

#[test]
fn a_sandbox_has_limits_unless_told_otherwise() {
    let limits = |builder: Builder| {
        let limits = builder.build().unwrap().limits();
        (limits.time.map(|time| time.as_secs()), limits.memory.map(|bytes| bytes >> 20))
    };
    let (plain, minute) = (Engine::builder, Duration::from_secs(60));
    assert_eq!(limits(plain()), (None, None));
    assert_eq!(limits(plain().sandboxed()), (Some(10), Some(512)));
    assert_eq!(limits(plain().time_limit(minute).sandboxed().memory_limit(8 << 20)), (Some(60), Some(8)));
    assert_eq!(limits(plain().no_time_limit().sandboxed()), (None, Some(512)));
    assert_eq!(limits(plain().sandboxed().no_memory_limit()), (Some(10), None));
    assert_eq!(limits(plain().sandboxed().configure(|options| options.limits.time = None)), (None, Some(512)));

    let engine = Engine::sandboxed();
    assert_eq!(failure(&engine, "pcall(string.rep, 'x', 513 << 20)").kind(), ErrorKind::MemoryLimit);
    assert_eq!(eval::<i64>(&engine, "1 + 1"), 2);
}

#[test]
fn binary_chunks_need_a_grant() {
    let dump = eval::<perigord::Str>(&Engine::new(), "string.dump(function() return 7 end)").to_bytes().unwrap();
    let (refusing, granted) =
        (Engine::sandboxed(), Engine::builder().libraries(Libraries::BINARY_CHUNKS).build().unwrap());
    let by_guest =
        |engine: &Engine| engine.load("return assert(load(..., 'x', 'b'))()").call::<i64>(engine.create_string(&dump)?);
    for refusal in [refusing.load(&dump).eval::<i64>(), by_guest(&refusing)] {
        assert!(refusal.unwrap_err().message().contains("binary chunks are not allowed"));
    }
    assert_eq!((granted.load(&dump).eval().ok(), by_guest(&granted).ok()), (Some(7), Some(7)));
}

#[test]
fn each_grant_gives_its_own_library() {
    for (granted, probe) in [
        (Libraries::IO, "io"),
        (Libraries::OS, "os.execute"),
        (Libraries::DEBUG, "debug"),
        (Libraries::FILE_LOADING, "dofile or loadfile or package"),
        (Libraries::CLOCK, "os.time"),
        (Libraries::STRING, "string or getmetatable('')"),
    ] {
        let has = |libraries| eval::<bool>(&Engine::builder().libraries(libraries).build().unwrap(), probe);
        assert!(has(granted) && !has(Libraries::ALL - granted), "{probe}");
    }
}

#[test]
fn modules_come_from_the_host() {
    for libraries in [Libraries::SANDBOX, Libraries::ALL] {
        let loader = |name: &str| match name {
            "counter" => Ok(Some("loads = (loads or 0) + 1; return { name = ... }")),
            "broken" => Ok(Some("\nx =")),
            "secret" => Err(Error::from(std::io::Error::other("forbidden"))),
            _ => Ok(None),
        };
        let engine = Engine::builder().libraries(libraries).module_loader(loader).build().unwrap();
        let loaded = eval::<(String, bool, i64)>(
            &engine,
            "require('counter').name, require 'math' == math, require 'counter' and loads",
        );
        assert_eq!(loaded, ("counter".to_owned(), true, 1));
        assert!(failure(&engine, "require 'broken'").message().contains("broken:2: unexpected symbol"));
        assert!(failure(&engine, "require 'secret'").downcast_ref::<std::io::Error>().is_some());
        assert!(failure(&engine, "require 'absent'").message().contains("module 'absent' not found"));
    }
}

#[test]
fn scripts_with_globals_of_their_own_cannot_reach_each_other() {
    let engine = Engine::builder().sandboxed().module_loader(|_| Ok(Some("marks = 1; return {}"))).build().unwrap();
    engine.globals().set("shared", 5).unwrap();
    let vandal = "marks = 1; _G.shared = 0; string.upper = nil; load('math.pi = 3; leak = 1')()
        require('m').mark = 1; require('table').insert = nil
        pcall(function() getmetatable('').__index.upper = nil end)";
    engine.load(vandal).set_environment(engine.create_globals().unwrap()).exec().unwrap();
    let witness = "table.insert and not (marks or leak or require('m').mark) and shared .. ('a'):upper() .. math.floor(math.pi * 10)";
    for globals in [engine.create_globals().unwrap(), engine.globals()] {
        assert_eq!(engine.load(witness).set_environment(globals).eval::<String>().unwrap(), "5A31");
    }
}

#[test]
fn a_warm_function_serves_every_script() {
    with_every_engine(|engine| {
        engine
            .load("function sum(n) local total = 0; for i = 1, n do total = total + i end; return total end")
            .exec()
            .unwrap();
        for n in [100, 200, 300] {
            let globals = engine.create_globals().unwrap();
            engine.load(format!("result = sum({n})")).set_environment(globals.clone()).exec().unwrap();
            assert_eq!((globals.get("result").ok(), eval(engine, "result")), (Some(n * (n + 1) / 2), Value::Nil));
        }
    });
}
