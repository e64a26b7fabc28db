//! Looking into functions and calls, hooks, resetting coroutines, and scripts that engines share.

use std::sync::{Arc, Mutex};

use perigord::{Coroutine, CoroutineEvent, CoroutineStatus, Engine, Error, Function, HookAction, HookEvent};
use perigord::{HookTriggers, Script, Table, Value};

use crate::engines::{eval, failure, with_every_engine};

#[test]
fn a_callback_sees_its_callers() {
    with_every_engine(|engine| {
        let place = |engine: &Engine, level: usize| Ok(engine.caller(level)?.map(|call| call.line));
        engine.globals().set("place", engine.create_function(place).unwrap()).unwrap();
        let script = "local function f()\nreturn 10 * place(0) + place(1), place(2)\nend\nfor _ = 1, 200 do\na, b = f()\nend return a, b";
        assert_eq!(eval::<(i64, Option<i64>)>(engine, script), (25, None));
        assert!(engine.stack_trace().unwrap().is_empty());
    });
}

#[test]
fn a_function_shows_its_source_environment_and_code() {
    with_every_engine(|engine| {
        let script = "x = 1\nlocal function make() return function(a, ...)\nreturn x end end return make(), make()";
        let (function, sibling): (Function, Function) = eval(engine, script);
        let info = function.info().unwrap();
        assert_eq!(
            (info.source.as_deref(), info.line_defined, info.last_line_defined),
            (Some("script"), Some(2), Some(3))
        );
        assert_eq!((info.num_params, info.is_vararg), (1, true));
        (0..200).for_each(|_| assert_eq!(function.call::<i64>(()).unwrap(), 1));
        assert_eq!(function.environment().unwrap(), Some(engine.globals()));
        assert!(function.set_environment(engine.create_table_from([("x", 2)]).unwrap()).unwrap());
        assert_eq!((function.call::<i64>(()).unwrap(), sibling.call::<i64>(()).unwrap()), (2, 1));
        assert_eq!(engine.load(function.dump(true).unwrap()).call::<i64>(()).unwrap(), 1);
        let print: Function = eval(engine, "print");
        assert!(print.dump(false).is_err() && print.environment().unwrap().is_none());
        assert!(
            function.to_pointer() == function.clone().to_pointer() && function.to_pointer() != sibling.to_pointer()
        );
    });
}

#[tokio::test]
async fn a_bound_function_may_wait() {
    let engine = Engine::new();
    let list = Function::wrap_raw_async(|a: Option<i64>, b: i64, c: i64| async move {
        tokio::task::yield_now().await;
        (a, b, c)
    });
    let bound = engine.convert::<Function>(list).unwrap().bind(Value::Nil).unwrap().bind(2).unwrap();
    assert_eq!(bound.call_async::<(Option<i64>, i64, i64)>(3).await.unwrap(), (None, 2, 3));
}

#[test]
fn a_hook_hears_lines_until_it_is_removed() {
    with_every_engine(|engine| {
        let lines = Arc::new(Mutex::new(Vec::new()));
        let heard = lines.clone();
        let hook = move |engine: &Engine, event| {
            assert_eq!(Some(event), engine.caller(0)?.map(|call| HookEvent::Line(call.line)));
            heard.lock().unwrap().push(event);
            Ok(HookAction::Continue)
        };
        engine.set_hook(HookTriggers::new().every_line(), hook).unwrap();
        engine.load("co = coroutine.wrap(function()\ncoroutine.yield()\nx = 1 end)\nco()").exec().unwrap();
        engine.remove_hook().unwrap();
        engine.load("co()").exec().unwrap();
        assert_eq!(*lines.lock().unwrap(), [1, 3, 1, 3, 4, 2].map(HookEvent::Line));
        engine.set_hook(HookTriggers::new().every_nth_step(100), |_, _| Err(Error::runtime("enough"))).unwrap();
        assert!(failure(engine, "while true do end").message().ends_with("enough"));
    });
}

#[test]
fn a_hook_can_have_its_coroutine_yield() {
    with_every_engine(|engine| {
        let counting = engine.create_coroutine(&eval(engine, "function() for i = 1, 1000 do n = i end end")).unwrap();
        counting.set_hook(HookTriggers::new().every_nth_step(500), |_, _| Ok(HookAction::Yield)).unwrap();
        let turns = (0..).take_while(|_| counting.resume::<()>(()).is_ok()).count();
        assert!((3..8).contains(&turns) && eval::<i64>(engine, "n") == 1000, "{turns}");
    });
}

#[test]
fn a_coroutine_is_closed_and_used_again() {
    with_every_engine(|engine| {
        let body = "function(fails)
            local _ <close> = setmetatable({}, { __close = function() closed = (closed or 0) + 1 end })
            assert(not fails, 'failed') coroutine.yield(1) end";
        let body: Function = eval(engine, body);
        let scripted: Coroutine = engine.load("return coroutine.create(...)").call(&body).unwrap();
        for coroutine in [engine.create_coroutine(&body).unwrap(), scripted] {
            engine.globals().set("closed", 0).unwrap();
            assert_eq!(coroutine.resume::<i64>(()).unwrap(), 1);
            coroutine.reset(&body).unwrap();
            assert!(coroutine.resume::<()>(true).is_err() && coroutine.has_failed().unwrap());
            // A script's coroutine gives its error once more.
            coroutine.close().or_else(|_| coroutine.close()).unwrap();
            assert_eq!(
                (coroutine.status().unwrap(), coroutine.has_failed().unwrap()),
                (CoroutineStatus::Finished, false)
            );
            assert_eq!(eval::<i64>(engine, "closed"), 2);
        }
        assert!(engine.current_coroutine().unwrap().close().is_err());
    });
}

#[test]
fn a_listener_hears_the_hosts_use_of_coroutines() {
    let engine = Engine::new();
    engine.set_app_data(String::new()).unwrap();
    let listener = |engine: &Engine, event| {
        engine.app_data_mut::<String>()?.push(match event {
            CoroutineEvent::Create(_) => 'c',
            CoroutineEvent::Resume(_) => 'r',
            _ => 'y',
        });
        Ok(())
    };
    engine.set_coroutine_listener(listener).unwrap();
    let coroutine = engine.create_coroutine(&eval(&engine, "coroutine.yield")).unwrap();
    (0..2).for_each(|_| coroutine.resume::<()>(()).unwrap());
    assert_eq!(*engine.app_data_ref::<String>().unwrap(), "cryr");
}

#[test]
fn engines_on_several_threads_share_a_script() {
    let script =
        Script::new("count.lua", "count = (count or 0) + 1\nreturn count, { 1, 'two' }, ... and error('no')").unwrap();
    let run = || {
        with_every_engine(|engine| {
            let counts = [(); 2].map(|()| engine.load_script(&script).call::<(i64, Table)>(()).unwrap().0);
            assert_eq!(counts, [1, 2]);
            assert_eq!(engine.load_script(&script).call::<()>(1).unwrap_err().message(), "count.lua:2: no");
            let renamed = engine.load_script(&script).set_name("other").call::<()>(1);
            assert_eq!(renamed.unwrap_err().message(), "other:2: no");
        });
    };
    std::thread::scope(|threads| (0..3).for_each(|_| drop(threads.spawn(run))));

    let engine = Engine::new();
    let binary = Script::new("binary", eval::<Function>(&engine, "function() end").dump(false).unwrap()).unwrap();
    engine.load_script(&binary).exec().unwrap();
    assert!(Engine::sandboxed().load_script(&binary).exec().is_err());
}

#[test]
fn a_table_is_a_list() {
    let engine = Engine::new();
    let list = engine.create_sequence_from([1, 2, 3]).unwrap();
    list.raw_insert(2, 9).and(list.raw_remove(1)).and(list.raw_push(4)).unwrap();
    assert!(list == [9, 2, 3, 4] && list.raw_insert(6, 0).is_err());
    assert_eq!((list.pop::<i64>().unwrap(), list.raw_pop::<i64>().unwrap()), (4, 3));
    list.clear().unwrap();
    assert!(list.is_empty().unwrap() && list.pop::<Value>().unwrap().is_nil());
    assert!(engine.equals(1, 1.0).unwrap() && !engine.equals(&list, "x").unwrap());
}
