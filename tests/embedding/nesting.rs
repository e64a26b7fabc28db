//! Engines that call each other.

use perigord::{Engine, Function, Result, UserData};

use crate::engines::{eval, in_every_mode, with_every_engine};

const ENDLESS: &str = "local function f() return 1 + f() end return f";

/// A function of `outer` that calls one of `inner`, which calls `function`.
fn through(outer: &Engine, inner: &Engine, function: Function) -> Function {
    let relay = inner.create_function(move |_, ()| function.call::<()>(())).unwrap();
    outer.create_function(move |_, ()| relay.call::<()>(())).unwrap()
}

#[track_caller]
fn assert_fails(result: Result<()>, message: &str) {
    let error = result.unwrap_err();
    assert!(error.message().contains(message), "{error}");
}

#[test]
fn endless_recursion_within_another_engine_is_an_error() {
    // Which engine runs first decides whose stack has the lower addresses.
    for first in [0, 1] {
        let engines = [Engine::sandboxed(), Engine::sandboxed()];
        [first, 1 - first].iter().for_each(|&index| engines[index].load("return 1").exec().unwrap());
        let [a, b] = &engines;
        let call = through(a, b, eval(a, ENDLESS));
        assert_fails(call.call(()), "stack overflow");
        assert_fails(a.create_coroutine(&call).unwrap().resume(()), "stack overflow");
        engines.iter().for_each(|engine| assert_eq!(eval::<i64>(engine, "1 + 1"), 2));
    }
}

#[test]
fn engines_that_call_each_other_without_end_get_an_error() {
    for step in ["other()", "coroutine.wrap(other)()"] {
        let (a, b) = (Engine::new(), Engine::new());
        for (this, other) in [(&a, &b), (&b, &a)] {
            let other: Function = other.load(step).into_function().unwrap();
            this.globals().set("other", this.create_function(move |_, ()| other.call::<()>(())).unwrap()).unwrap();
        }
        assert_fails(a.load("other()").exec(), "stack overflow");
    }
}

#[test]
fn an_endless_chain_of_new_engines_is_an_error() {
    fn descend(_: &Engine, (): ()) -> Result<()> {
        let engine = Engine::new();
        engine.create_function(descend)?.call(())
    }
    assert_fails(descend(&Engine::new(), ()), "stack overflow (engines have called each other 200 times)");
}

#[test]
fn an_engine_works_as_usual_within_another() {
    with_every_engine(|a| {
        let b = Engine::new();
        let source = "return function()
            local function depth(n) return n == 0 and 0 or 1 + depth(n - 1) end
            for n in coroutine.wrap(function() for i = 1, 100 do coroutine.yield(i) end end) do total = total + n end
            total = total + depth(300) + load('return 7')(); collectgarbage()
        end";
        a.globals().set("total", 0).unwrap();
        a.globals().set("detour", through(a, &b, eval(a, source))).unwrap();
        assert_eq!(eval::<i64>(a, "coroutine.wrap(function() detour() coroutine.yield(total) end)()"), 5357);
    });
}

#[test]
fn a_lent_closure_cannot_be_suspended_by_another_engine() {
    in_every_mode(|builder| {
        let (a, b) = (builder.build().unwrap(), Engine::new());
        let (pause, call_lent): (Function, _) =
            (eval(&a, "coroutine.yield"), b.load("lent()").into_function().unwrap());
        let coroutine = a.create_coroutine(&a.create_function(move |_, ()| call_lent.call::<()>(())).unwrap()).unwrap();
        let resumed = b.scope(|scope| {
            b.globals().set("lent", scope.create_function(|_, ()| pause.call::<()>(()))?)?;
            coroutine.resume(())
        });
        assert_fails(resumed, "attempt to yield");
    });
}

#[test]
fn nor_can_a_borrow_or_a_scope_that_runs_no_script() {
    struct Lent;

    impl UserData for Lent {}

    let (a, b, value) = (Engine::new(), Engine::new(), Lent);
    let pause: Function = eval(&a, "coroutine.yield");
    let resumed = b.scope(|scope| {
        let (lent, pause) = (scope.create_userdata_ref(&value)?, pause.clone());
        a.create_coroutine(&a.create_function(move |_, ()| lent.borrow_scoped(|_: &Lent| pause.call::<()>(()))?)?)?
            .resume(())
    });
    assert_fails(resumed, "attempt to yield");

    let in_scope = a.create_function(move |_, ()| b.scope(|_| pause.call::<()>(()))).unwrap();
    assert_fails(a.create_coroutine(&in_scope).unwrap().resume(()), "attempt to yield");
}
