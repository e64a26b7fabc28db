//! What programs that come from mlua expect of tables, scopes and coroutines.

use std::cell::Cell;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use perigord::{Coroutine, CoroutineEvent, Engine, Error, ErrorKind, Function, IntoValue, Result};
use perigord::{Table, Value};

use crate::engines::{eval, failure};

#[test]
fn a_path_leads_through_tables() {
    let engine = Engine::new();
    let table: Table = eval(&engine, r#"{ a = { [-2] = { ['b "c"'] = 7 }, ['é-x'] = 8 }, n = 1 }"#);
    for (path, expected) in [(r#" .a [ -2 ]["b \"c\""]"#, Some(7)), ("a?.é-x", Some(8)), ("a.no?.b.c", None)] {
        assert_eq!(table.get_path::<Option<i64>>(path).unwrap(), expected, "{path}");
    }
    let message = |path| table.get_path::<Value>(path).unwrap_err().to_string();
    assert_eq!(message("n.x"), "attempt to index a number value with key 'x'");
    for path in ["a..b", "a[", "a['x", "a[x]", "a b", "?", "a.", "no?.["] {
        assert!(message(path).starts_with("a key is expected"), "{path}");
    }
}

#[test]
fn a_table_prints_its_entries_once() {
    let engine = Engine::new();
    let table: Table = eval(&engine, "local t = { 1.0, z = { 'a' }, ['1'] = {}, [true] = 2 } t.me = t return t");
    let me = format!("table: {:#x}", table.to_pointer().addr());
    let expected =
        format!("{{\n  [true] = 2,\n  [1] = 1.0,\n  [\"1\"] = {{}},\n  me = {me},\n  z = {{\n    \"a\",\n  }},\n}}");
    assert_eq!(format!("{table:#?}"), expected);
    let deep: Table = eval(&engine, "local t = {} for _ = 1, 100000 do t = { t, t } end return t");
    assert_eq!(format!("{deep:#?}").matches('{').count(), 128);
}

#[test]
fn a_sequence_is_measured_after_the_value_is_converted() {
    struct Pushing(Table);
    impl IntoValue for Pushing {
        fn into_value(self, _: &Engine) -> Result<Value> {
            self.0.raw_push(1).map(|()| Value::Integer(2))
        }
    }
    let engine = Engine::new();
    let table = engine.create_table_with_capacity(usize::MAX).unwrap();
    table.push(Pushing(table.clone())).and_then(|()| table.raw_push(Pushing(table.clone()))).unwrap();
    assert_eq!(table, [1, 2, 1, 2]);

    let script =
        "local t = ... return setmetatable({}, { __index = t, __newindex = t, __len = function() return n or #t end })";
    let proxy: Table = engine.load(script).call(&table).unwrap();
    [2.0, 9.0, 0.0].into_iter().for_each(|index| proxy.remove(index).unwrap());
    assert_eq!(table, [1, 1, 2]);
    engine.load("n = math.maxinteger").exec().unwrap();
    assert_eq!(proxy.push(1).unwrap_err().message(), "table length overflow");
    assert_eq!(proxy.remove(1).unwrap_err().message(), "too many elements to move");
}

#[test]
fn a_traversal_that_has_lost_its_place_fails() {
    let engine = Engine::new();
    let table = engine.create_table_from([("key", true)]).unwrap();
    let refill =
        |_: Value, _: Value| table.clear().and_then(|()| ["a", "b", "c"].iter().try_for_each(|&key| table.set(key, 1)));
    assert!(table.for_each(refill).unwrap_err().message().starts_with("invalid key"));

    let table: Table =
        eval(&engine, "local t = {} for i = 1, 200 do t[i], t[-i], t[{}], t['k' .. i] = 1, 1, 1, 1 end return t");
    let mut count = 0;
    table.for_each(|key: Value, _: i64| (count += 1, table.set(key, Value::Nil)?, engine.gc_collect()).2).unwrap();
    assert_eq!((count, table.is_empty().unwrap()), (800, true));
}

#[test]
fn numbers_are_text_only_on_request() {
    let script = "return 1, 2.0, 1e100";
    let texts = Engine::builder().numbers_as_text().build().unwrap().load(script).eval::<(String, String, String)>();
    assert_eq!(texts.unwrap(), ("1".into(), "2.0".into(), "1e+100".into()));
    assert_eq!(Engine::new().load(script).eval::<String>().unwrap_err().kind(), ErrorKind::Conversion);
}

#[test]
fn a_scope_can_be_used_by_what_it_lends_until_it_ends() {
    let (engine, sum, was_refused, ran_late) = (Engine::new(), Cell::new(0), Cell::new(false), Cell::new(false));
    let lent = engine.scope(|scope| {
        scope.add_destructor(|| {
            was_refused.set(scope.create_function(|_, ()| Ok(())).is_err());
            scope.add_destructor(|| ran_late.set(true));
        });
        let make = scope.create_function(|_, ()| scope.create_function(|_, n: i64| Ok(sum.replace(sum.get() + n))))?;
        engine.load("add = (...)(); add(3); add(4)").call::<()>(make)
    });
    assert_eq!((lent.is_ok(), sum.get(), was_refused.get(), ran_late.get()), (true, 7, true, true));
    assert!(failure(&engine, "add(1)").message().ends_with("has ended"));
}

#[test]
fn an_object_is_destroyed_once() {
    let engine = Engine::new();
    let mut number = 1;
    let twice = engine.scope(|scope| {
        let object = scope.create_any_userdata_ref_mut(&mut number)?;
        object.destroy().map(|()| object.destroy())
    });
    assert_eq!(twice.unwrap().unwrap_err().kind(), ErrorKind::Unavailable);
}

fn yielding(engine: &Engine) -> Function {
    let function = engine.create_async_function(|engine, first: i64| async move {
        let second: i64 = engine.yield_with(first + 1).await?;
        tokio::task::yield_now().await;
        engine.yield_with::<i64>(second * 2).await
    });
    function.unwrap()
}

#[tokio::test]
async fn an_async_function_yields() {
    let engine = Engine::new();
    let awaited = engine.create_coroutine(&yielding(&engine)).unwrap();
    for (given, expected) in [(1, 2), (10, 20), (7, 7)] {
        assert_eq!(awaited.resume_async::<i64>(given).await.unwrap(), expected);
    }
    let plain = engine.create_coroutine(&yielding(&engine)).unwrap();
    let results = [1, 10, 0, 7].map(|given| plain.resume::<Value>(given).unwrap());
    assert_eq!(results, [Value::Integer(2), Engine::poll_pending(), Value::Integer(20), Value::Integer(7)]);

    let script = engine.load("local f = coroutine.wrap(...) return f(1) + f(10) + f(7)");
    assert_eq!(script.call_async::<i64>(yielding(&engine)).await.unwrap(), 29);
    let error = engine.load("coroutine.wrap(...)(1)").call::<()>(yielding(&engine)).unwrap_err();
    assert!(error.message().contains("needs an awaited call"), "{error}");
    assert!(engine.yield_with::<()>(()).await.is_err());
}

#[tokio::test]
async fn a_listener_hears_of_awaited_resumptions() {
    let (engine, heard) = (Engine::new(), Arc::new(Mutex::new(String::new())));
    let log = heard.clone();
    let listener = move |_: &Engine, event| {
        log.lock().unwrap().push(match event {
            CoroutineEvent::Yield(coroutine) if coroutine.resume::<()>(()).is_err() => 'y',
            CoroutineEvent::Resume(_) => 'r',
            _ => '!',
        });
        Ok(())
    };
    let coroutine = engine.create_coroutine(&yielding(&engine)).unwrap();
    engine.set_coroutine_listener(listener).unwrap();
    assert_eq!(coroutine.resume_async::<i64>(1).await.unwrap(), 2);
    assert_eq!(coroutine.resume_async::<i64>(2).await.unwrap(), 4);
    engine.load("coroutine.yield()").exec_async().await.unwrap();
    assert_eq!(*heard.lock().unwrap(), "ryry");

    engine.set_coroutine_listener(|_, _| Err(Error::runtime("stop"))).unwrap();
    let mut call = coroutine.into_async::<i64>(5);
    assert_eq!((&mut call).await.unwrap_err().message(), "stop");
    engine.remove_coroutine_listener().unwrap();
    assert_eq!(call.await.unwrap(), 5);
}

#[test]
fn a_scripts_coroutine_keeps_its_frames_when_it_fails() {
    let engine = Engine::new();
    let body =
        "function() local _ <close> = setmetatable({}, { __close = function() closed = true end })\nerror('no') end";
    let coroutine: Coroutine = engine.create_script_coroutine(&eval(&engine, body)).unwrap();
    assert_eq!(coroutine.resume::<()>(()).unwrap_err().stack_trace()[0].line, 2);
    assert!(engine.load("return debug.traceback(...)").call::<String>(&coroutine).unwrap().contains("script:2:"));
    assert!(!eval::<bool>(&engine, "closed"));
    assert!(coroutine.close().is_err() && eval::<bool>(&engine, "closed"));
}

#[test]
fn what_a_scoped_object_gives_is_converted_without_a_yield() {
    struct View<'a>(&'a str);
    impl IntoValue for View<'_> {
        fn into_value(self, engine: &Engine) -> Result<Value> {
            engine.load("coroutine.yield()").exec().and_then(|()| self.0.into_value(engine))
        }
    }
    impl perigord::ScopedUserData for View<'_> {
        fn register(members: &mut perigord::Members<Self>) {
            members.add_method("a", |_, this, ()| Ok(View(this.0)));
            members.add_method_mut("b", |_, this, ()| Ok(View(this.0)));
            members.add_field_getter("c", |_, this| Ok(View(this.0)));
        }
    }
    let (engine, text) = (Engine::new(), "lent".to_owned());
    for script in ["(...):a()", "(...):b()", "return (...).c"] {
        let coroutine = engine.create_coroutine(&engine.load(script).into_function().unwrap()).unwrap();
        let error = engine.scope(|scope| coroutine.resume::<()>(scope.create_userdata(View(&text))?)).unwrap_err();
        assert!(error.message().contains("attempt to yield"), "{error}");
    }
}

#[test]
fn a_yield_wakes_its_future_and_can_be_given_up() {
    #[derive(Default)]
    struct Flag(AtomicBool);
    impl Wake for Flag {
        fn wake(self: Arc<Self>) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let engine = Engine::new();
    let function = engine.create_async_function(|engine, ()| async move {
        let flag = Arc::new(Flag::default());
        let waker = Waker::from(flag.clone());
        assert!(pin!(engine.yield_with::<()>(1)).poll(&mut Context::from_waker(&waker)).is_pending());
        let mut second = pin!(engine.yield_with::<i64>(2));
        let given = std::future::poll_fn(|_| second.as_mut().poll(&mut Context::from_waker(&waker))).await?;
        Ok((given, flag.0.load(Ordering::Relaxed)))
    });
    let coroutine = engine.create_coroutine(&function.unwrap()).unwrap();
    assert_eq!(coroutine.resume::<i64>(()).unwrap(), 2);
    assert_eq!(coroutine.resume::<(i64, bool)>(5).unwrap(), (5, true));
}

#[test]
fn a_stream_ends_with_its_listeners_error() {
    let engine = Engine::new();
    let mut stream = engine.create_coroutine(&eval(&engine, "print")).unwrap().into_async::<()>(());
    engine.set_coroutine_listener(|_, _| Err(Error::runtime("stop"))).unwrap();
    let mut next = || futures_core::Stream::poll_next(Pin::new(&mut stream), &mut Context::from_waker(Waker::noop()));
    assert!(matches!((next(), next()), (Poll::Ready(Some(Err(_))), Poll::Ready(None))));
}
