//! The less usual forms of calls, members and borrows.

use perigord::{AnyUserData, Engine, Function, Members, Table, UserData, Value};

struct Parcel(i64);

impl UserData for Parcel {
    fn register(members: &mut Members<Self>) {
        members.add_field_function_get("weight", |_, this| Ok(this.borrow::<Parcel>()?.0));
        members.add_field_function_set("weight", |_, this, weight| {
            this.borrow_mut::<Parcel>().map(|mut it| it.0 = weight)
        });
        let mut count = 0;
        members.add_function_mut("count", move |_, ()| {
            count += 1;
            Ok(count)
        });
        members.add_async_method_once("send", |_, this, more: i64| async move { Ok(this.0 + more) });
    }
}

#[tokio::test]
async fn members_can_take_the_object_keep_state_and_consume_it() {
    let engine = Engine::new();
    let parcel: AnyUserData = engine.create_userdata(Parcel(1)).unwrap();
    let script = "local p = ...; p.weight = p.weight + 4; p.count(); return p.weight, p.count()";
    assert_eq!(engine.load(script).call::<(i64, i64)>(&parcel).unwrap(), (5, 2));
    assert!(!parcel.is_gone());
    assert_eq!(parcel.call_async_method::<i64>("send", 10).await.unwrap(), 15);
    assert!(parcel.is_gone() && parcel.call_async_method::<i64>("send", 10).await.is_err());
}

#[tokio::test]
async fn closures_become_values_with_no_engine_at_hand() {
    let (engine, mut total, mut calls) = (Engine::new(), 0, 0);
    let globals = engine.globals();
    let add = move |amount: i64| {
        total += amount;
        perigord::Result::<i64>::Ok(total)
    };
    let count = move || {
        calls += 1;
        calls
    };
    globals.set("add", Function::wrap_mut(add)).unwrap();
    globals.set("count", Function::wrap_raw_mut(count)).unwrap();
    globals.set("double", Function::wrap_async(|n: i64| async move { perigord::Result::<i64>::Ok(2 * n) })).unwrap();
    assert_eq!(engine.load("add(2) count() return add(3), count()").eval::<(i64, i64)>().unwrap(), (5, 2));
    assert_eq!(globals.call_async_function::<i64>("double", 21).await.unwrap(), 42);

    let body: Function = engine.load("return function(n) coroutine.yield() return double(n) end").eval().unwrap();
    assert_eq!(engine.create_coroutine(&body).unwrap().into_async::<i64>(4).await.unwrap(), 8);
}

#[test]
fn a_scope_lends_a_value_of_a_foreign_type() {
    let (engine, mut list, other) = (Engine::new(), vec![1_i64], vec![7_i64, 8]);
    let register = engine.register_userdata_type::<Vec<i64>>(|members| {
        members.add_method("len", |_, this, ()| Ok(this.len()));
        members.add_method_mut("push", |_, this, item| {
            this.push(item);
            Ok(())
        });
    });
    register.unwrap();
    let script = "local a, b = ...; a:push(b:len()); return (pcall(b.push, b, 0))";
    let changed_shared = engine.scope(|scope| {
        engine
            .load(script)
            .call::<bool>((scope.create_any_userdata_ref_mut(&mut list)?, scope.create_any_userdata_ref(&other)?))
    });
    assert_eq!((changed_shared.unwrap(), list), (false, vec![1, 2]));
}

#[test]
fn a_read_only_table_says_so_and_can_be_walked() {
    let (engine, mut seen) = (Engine::new(), Vec::new());
    let table: Table = engine.load("return {true, false, 0}").eval().unwrap();
    assert!(!table.is_readonly().unwrap());
    table.set_readonly(true).unwrap();
    let visit = |value: Value| {
        seen.push(value.as_boolean());
        Ok(())
    };
    table.for_each_value(visit).unwrap();
    assert_eq!((table.is_readonly().unwrap(), seen), (true, vec![Some(true), Some(false), None]));
}
