//! The host's functions: calls both ways, inlining, panics, scopes, and yields across them.

use std::panic::{AssertUnwindSafe, catch_unwind};

use perigord::{Engine, ErrorKind, Function, Value, Variadic};

use crate::engines::{Drops, compiled, eval, failure, with_every_engine};

fn define_apply(engine: &Engine, drops: &Drops) {
    let drops = drops.clone();
    let apply = engine.create_function(move |_, (function, value): (Function, Value)| {
        let _witness = drops.witness();
        function.call::<Value>(value)
    });
    engine.globals().set("apply", apply.unwrap()).unwrap();
}

#[test]
fn a_hot_site_passes_any_arguments_and_results() {
    with_every_engine(|engine| {
        let sum = engine.create_function(|_, numbers: Variadic<i64>| Ok((numbers.iter().sum::<i64>(), numbers.len())));
        let join = engine.create_function(|_, (a, b): (String, Option<String>)| Ok(a + &b.unwrap_or_default()));
        let source = "local sum, join = ...; local total = 0
            for i = 1, 300 do
                local a, count = sum(i, 1, 2, 3, table.unpack({ 4, 5 }))
                total = total + a + count + sum() + sum(i) + #join('x' .. i) + #join('a', 'b' .. i, 'dropped')
            end
            return total";
        assert_eq!(engine.load(source).call::<i64>((sum.unwrap(), join.unwrap())).unwrap(), 99_084);
    });
}

#[test]
fn a_bad_argument_is_worded_as_the_library_words_it() {
    with_every_engine(|engine| {
        engine.globals().set("half", engine.create_function(|_, (_, n): (bool, u8)| Ok(n / 2)).unwrap()).unwrap();
        let error = failure(engine, "for i = 1, 300 do half(true, i < 200 and i or {}) end");
        assert_eq!(error.message(), "script:1: bad argument #2 to 'half' (number expected, got table)");
    });
}

#[test]
fn calls_nest_to_a_limit() {
    with_every_engine(|engine| {
        define_apply(engine, &Drops::default());
        engine.load("function down(n) return n == 0 and 0 or 1 + apply(down, n - 1) end").exec().unwrap();
        assert_eq!(eval::<i64>(engine, "down(150)"), 150);
        assert!(failure(engine, "down(-1)").message().contains("stack overflow"));
        assert_eq!(eval::<i64>(engine, "coroutine.wrap(down)(150)"), 150);
    });
}

#[test]
fn a_closure_that_changes_its_state_is_not_entered_twice() {
    let (engine, mut calls) = (Engine::new(), 0);
    let count = engine.create_function_mut(move |_, inner: Option<Function>| {
        inner.map_or(Ok(()), |inner| inner.call(()))?;
        calls += 1;
        Ok(calls)
    });
    engine.globals().set("count", count.unwrap()).unwrap();
    assert!(failure(&engine, "count(count)").message().ends_with("this host function is already running"));
    assert_eq!(eval::<(i64, i64)>(&engine, "count(), count()"), (1, 2));
}

#[test]
fn a_panic_passes_every_handler_and_resumes_in_the_host() {
    with_every_engine(|engine| {
        define_apply(engine, &Drops::default());
        let check =
            engine.create_function(|_, n: i64| if n == 250 { std::panic::resume_unwind(Box::new(n)) } else { Ok(n) });
        engine.globals().set("check", check.unwrap()).unwrap();
        for source in [
            "for i = 1, 300 do pcall(check, i) end",
            "for i = 1, 300 do xpcall(apply, function() seen = true end, check, i) end",
            "for i = 1, 300 do coroutine.resume(coroutine.create(function() pcall(check, i) end)) end",
            "setmetatable({}, { __gc = function() check(250) end }); collectgarbage(); seen = true",
        ] {
            let panic = catch_unwind(AssertUnwindSafe(|| engine.load(source).exec())).expect_err(source);
            assert_eq!(panic.downcast_ref(), Some(&250_i64));
            assert_eq!(eval::<(bool, bool, i64)>(engine, "seen, pcall(check, 1)"), (false, true, 1));
        }
    });
}

#[perigord::partial]
fn clamp(value: f64, low: f64, high: f64) -> f64 {
    if value < low {
        low
    } else if value > high {
        high
    } else {
        value
    }
}

#[perigord::partial]
fn divide(pair: (i64, i64)) -> i64 {
    pair.0 / pair.1
}

#[perigord::partial]
fn share(total: i64, parts: i64) -> i64 {
    divide((total, parts))
}

fn define_partial_functions(engine: &Engine) {
    engine.globals().set("clamp", engine.create_partial_function::<clamp>().unwrap()).unwrap();
    engine.globals().set("share", engine.create_partial_function::<share>().unwrap()).unwrap();
}

#[test]
fn a_partial_function_gives_the_same_in_every_tier() {
    with_every_engine(|engine| {
        define_partial_functions(engine);
        let source =
            "local sum = 0; for i = 1, 300 do sum = sum + clamp(i, 100, 200.5) + share(i, 7.0) end; return sum";
        assert_eq!(eval::<f64>(engine, source), 51_421.0);
        let error = failure(engine, "for i = 1, 300 do share(1, i < 200 and 1 or 0.5) end");
        assert_eq!(error.message(), "script:1: bad argument #2 to 'share' (integer expected)");
        for first_zero in [1, 290] {
            let source = format!("for i = 1, 300 do last = i; pcall(share, 1, {first_zero} - i) end");
            assert!(catch_unwind(AssertUnwindSafe(|| engine.load(&source).exec())).is_err());
            assert_eq!(eval::<(i64, i64)>(engine, "last, share(9, 3)"), (first_zero, 3));
        }
    });
}

#[test]
fn a_partial_function_leaves_no_call_in_compiled_code() {
    let folder = tempfile::tempdir().unwrap();
    let builder = compiled().option("engine.MultiTier", "false").option("engine.OSR", "false");
    let engine = builder.option("compiler.DumpDirectory", folder.path().to_str().unwrap()).build().unwrap();
    define_partial_functions(&engine);
    let function: Function = eval(&engine, "function(x) return clamp(x, 0.25, 0.75) end");
    (0..100).for_each(|n| function.call(f64::from(n % 3) / 2.0).unwrap());
    let mut graphs: Vec<_> = std::fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect();
    graphs.retain(|path| path.to_string_lossy().contains("optimized"));
    let graph = std::fs::read_to_string(graphs.iter().max().unwrap()).unwrap();
    assert!(graph.contains("float_lt") && !graph.contains("call") && !graph.contains("alloc"), "{graph}");
}

#[test]
fn a_guest_yields_across_a_host_call() {
    with_every_engine(|engine| {
        let drops = Drops::default();
        define_apply(engine, &drops);
        let source = "local next = coroutine.wrap(function()
                for i = 1, 200 do assert(apply(function(n) return coroutine.yield(n) + 1 end, i) == 2 * i + 1) end
            end)
            local sum, reply = 0
            for i = 1, 200 do sum = sum + next(reply); reply = 2 * i end
            kept = next
            return sum";
        assert_eq!((eval(engine, source), drops.count()), (20_100, 199));
        engine.load("kept = nil").exec().unwrap();
        engine.gc_collect().unwrap();
        assert_eq!(drops.count(), 200);
    });
}

#[test]
fn the_hosts_suspended_frames_are_unwound_by_closing_and_by_dropping() {
    let (engine, drops) = (Engine::new(), Drops::default());
    define_apply(&engine, &drops);
    let stubborn = engine.create_function(|_, function: Function| {
        let errors = [(); 2].map(|()| function.call::<()>(()).unwrap_err().kind());
        assert_eq!(errors, [ErrorKind::Cancelled; 2]);
        Ok("ignored")
    });
    let source = "local stubborn = ...
        local function start()
            local co = coroutine.create(function()
                local _ <close> = setmetatable({}, { __close = function() closed = true end })
                apply(function() pcall(stubborn, coroutine.yield); went_on = true end)
            end)
            coroutine.resume(co)
            return co
        end
        kept = start()
        return coroutine.close(start()), closed, went_on";
    assert_eq!(engine.load(source).call(stubborn.unwrap()).ok(), Some((true, true, false)));
    assert_eq!(drops.count(), 1);
    drop(engine);
    assert_eq!(drops.count(), 2);
}

#[test]
fn a_scoped_function_borrows_and_then_is_gone() {
    with_every_engine(|engine| {
        let mut seen = Vec::new();
        let scoped = engine.scope(|scope| {
            let note = scope.create_function_mut(|_, (n, then): (i64, Option<Function>)| {
                seen.push(n);
                then.map_or(Ok(()), |then| then.call(()))
            })?;
            engine.globals().set("note", note)?;
            engine.load("for i = 1, 100 do note(i) end; coroutine.wrap(note)(0, coroutine.yield)").exec()
        });
        assert!(scoped.unwrap_err().message().contains("attempt to yield across"));
        assert_eq!(seen.len(), 101);
        assert_eq!(failure(engine, "note(1)").message(), "script:1: the scope of this function has ended");
    });
}

#[test]
fn a_panic_cannot_be_suspended_on_its_way_up() {
    struct CallsWhenDropped(Function);

    impl Drop for CallsWhenDropped {
        fn drop(&mut self) {
            let _ = self.0.call::<()>(());
        }
    }

    let engine = Engine::new();
    let fail = engine.create_function(|_, pause: Function| -> perigord::Result<()> {
        let _guard = CallsWhenDropped(pause);
        std::panic::resume_unwind(Box::new(7))
    });
    let call = || engine.load("coroutine.wrap(...)(coroutine.yield)").call::<()>(fail.unwrap());
    assert_eq!(catch_unwind(AssertUnwindSafe(call)).unwrap_err().downcast_ref(), Some(&7));
    assert!(!std::thread::panicking());
}

#[test]
fn new_strings_and_handles_arrive_whole_whenever_the_collector_runs() {
    let engine = Engine::builder().option("engine.StressGC", "1").build().unwrap();
    let tag = engine.create_function(|_, (text, table): (String, perigord::Table)| Ok((text + "!", table))).unwrap();
    let source =
        "local tag = ...; return function(a, b, t, c) local text, u = tag(a, t); return text .. b .. u[1] .. c end";
    let join: perigord::Function = engine.load(source).call(tag).unwrap();
    let (table, long) = (engine.create_sequence_from(["-"]).unwrap(), "x".repeat(41));
    for index in 0..200 {
        let last = if index % 2 == 0 { "end" } else { &long };
        let joined: String = join.call((format!("a{index}"), format!("b{index}"), &table, last)).unwrap();
        assert_eq!(joined, format!("a{index}!b{index}-{last}"));
    }
    let foreign = Engine::new();
    let refusal = join.call::<String>(("a", "b", foreign.globals(), "c")).unwrap_err();
    assert_eq!(refusal.kind(), perigord::ErrorKind::WrongEngine);
}
