//! Borrows that outlast a call, objects of any type, and what the host keeps beside them.

use std::cell::Cell;
use std::pin::pin;
use std::task::{Context, Waker};

use perigord::{AnyUserData, Engine, ErrorKind, Members, Operator, ScopedUserData, Str, Table, UserData};
use perigord::{UserDataRef, UserDataRefMut, Value};

use crate::engines::{Drops, eval, failure, with_every_engine};

#[derive(UserData)]
struct Account {
    balance: i64,
}

#[perigord::methods]
impl Account {
    async fn report(&self, label: &str) -> String {
        tokio::task::yield_now().await;
        format!("{label}: {}", self.balance)
    }

    async fn take_from(&mut self, other: &mut Account, amount: i64) -> perigord::Result<()> {
        tokio::task::yield_now().await;
        (self.balance, other.balance) = (self.balance + amount, other.balance - amount);
        Ok(())
    }

    async fn open(balance: i64) -> Account {
        Account { balance }
    }
}

#[tokio::test]
async fn async_methods_borrow_until_they_end() {
    let engine = Engine::new();
    engine.globals().set("Account", engine.create_proxy::<Account>().unwrap()).unwrap();
    let script = "a, b = Account.open(1), Account.open(10); a:take_from(b, 4); return a:report('a'), b.balance";
    assert_eq!(engine.load(script).eval_async::<(String, i64)>().await.unwrap(), ("a: 5".into(), 6));
    let error = engine.load("a:take_from(a, 1)").exec_async().await.unwrap_err();
    assert!(error.message().ends_with("this Account is already borrowed"), "{error}");
    {
        let mut waiting = pin!(engine.load("a:report('')").exec_async());
        assert!(waiting.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        assert_eq!(eval::<i64>(&engine, "a.balance"), 5);
        assert!(failure(&engine, "a.balance = 0").message().ends_with("already borrowed"));
    }
    engine.load("a.balance = 0").exec().unwrap();
}

#[test]
fn guards_are_arguments() {
    with_every_engine(|engine| {
        let add = |_: &Engine, (mut to, from): (UserDataRefMut<Account>, UserDataRef<Account>)| {
            to.balance += from.balance;
            Ok(())
        };
        engine.globals().set("add", engine.create_function(add).unwrap()).unwrap();
        ["a", "b"].into_iter().for_each(|name| engine.globals().set(name, Account { balance: 1 }).unwrap());
        assert_eq!(eval::<i64>(engine, "for _ = 1, 200 do add(a, b) end return a.balance"), 201);
        assert!(failure(engine, "add(a, a)").message().ends_with("already borrowed mutably"));
        assert!(failure(engine, "add(a, 1)").message().ends_with("#2 to 'add' (Account expected, got number)"));
        assert_eq!(eval::<UserDataRef<Account>>(engine, "a").balance, 201);
    });
}

#[test]
fn a_guard_keeps_its_value_when_the_object_or_the_engine_goes() {
    let (engine, drops) = (Engine::new(), Drops::default());
    let objects = [(); 2].map(|()| engine.create_any_userdata((7, drops.witness())).unwrap());
    let guards = objects.each_ref().map(|object| object.borrow::<(i32, crate::engines::Witness)>().unwrap());
    objects[0].destroy().unwrap();
    assert_eq!(objects[0].borrow::<(i32, crate::engines::Witness)>().err().unwrap().kind(), ErrorKind::Unavailable);
    drop(engine);
    assert_eq!((guards[0].0, guards[1].0, drops.count()), (7, 7, 0));
    drop(guards);
    assert_eq!(drops.count(), 2);
}

#[test]
fn a_borrowed_string_outlives_its_engine() {
    let (engine, drops) = (Engine::new(), Drops::default());
    engine.set_app_data(drops.witness()).unwrap();
    let text: Str = eval(&engine, "('é'):rep(100000)");
    let borrowed = text.as_str().unwrap();
    assert_eq!(borrowed.as_ptr(), text.as_bytes().unwrap().as_ptr());
    assert!(eval::<Str>(&engine, r"'\xff'").as_str().is_err());
    drop(engine);
    assert_eq!((borrowed.chars().count(), drops.count()), (100_000, 0));
    drop(borrowed);
    assert_eq!((text.as_bytes().unwrap_err().kind(), drops.count()), (ErrorKind::Unavailable, 1));
}

#[test]
fn a_foreign_type_has_the_members_that_were_registered() {
    with_every_engine(|engine| {
        let register = |members: &mut Members<String>| {
            members.add_field("kind", "text");
            members.add_meta_field("__name", "Text");
            members.add_meta_field(Operator::Index, members.engine().create_table_from([("more", 3)]).unwrap());
            members.add_method_mut("push", |_, this, more: String| {
                this.push_str(&more);
                Ok(())
            });
            members.add_method_once("finish", |_, this, ()| Ok(this));
        };
        engine.register_userdata_type(register).unwrap();
        engine.globals().set("t", AnyUserData::wrap("a".to_owned())).unwrap();
        let script = "t:push('b'); return t.kind .. t.more .. tostring(t):sub(1, 4) .. t:finish()";
        assert_eq!(eval::<String>(engine, script), "text3Textab");
        assert!(failure(engine, "t:push('c')").message().contains("is gone"));
        let other = engine.create_any_userdata(5_u8).unwrap();
        assert!(eval::<AnyUserData>(engine, "t").call_function::<()>("push", (other, "c")).is_err());
    });
}

#[test]
fn user_values_live_as_long_as_their_object() {
    with_every_engine(|engine| {
        let drops = Drops::default();
        let object = engine.create_any_userdata(drops.witness()).unwrap();
        object.set_user_value(engine.create_sequence_from([&object]).unwrap()).unwrap();
        object.set_named_user_value("name", "kept").unwrap();
        engine.gc_collect().unwrap();
        assert_eq!(object.user_value::<Table>().unwrap().get::<AnyUserData>(1).unwrap(), object);
        assert_eq!(object.named_user_value::<String>("name").unwrap(), "kept");
        assert!(object.nth_user_value::<Value>(2).unwrap().is_nil() && object.nth_user_value::<Value>(0).is_err());
        drop(object);
        engine.gc_collect().unwrap();
        assert_eq!(drops.count(), 1);
    });
}

#[test]
fn application_data_is_borrowed_like_an_object() {
    let engine = Engine::new();
    assert_eq!(engine.app_data_ref::<u32>().unwrap_err().message(), "the engine has no u32");
    assert_eq!((engine.set_app_data(1_u32).unwrap(), engine.set_app_data(2_u32).unwrap()), (None, Some(1)));
    let reading = engine.app_data_ref::<u32>().unwrap();
    assert!(engine.app_data_mut::<u32>().is_err() && engine.set_app_data(3_u32).is_err());
    drop(reading);
    assert_eq!((engine.remove_app_data().unwrap(), engine.remove_app_data::<u32>().unwrap()), (Some(2_u32), None));
}

#[test]
fn a_scope_owns_values_that_borrow() {
    struct Counter<'a>(&'a Cell<i64>);
    impl ScopedUserData for Counter<'_> {
        fn register(members: &mut Members<Self>) {
            members.add_method("add", |_, this, amount: i64| Ok(this.0.replace(this.0.get() + amount)));
        }
    }
    with_every_engine(|engine| {
        let (count, mut lent) = (Cell::new(0), Account { balance: 0 });
        let used = engine.scope(|scope| {
            scope.add_destructor(|| count.update(|count| 10 * count));
            let [a, b] = [(); 2].map(|()| scope.create_userdata(Counter(&count)).unwrap());
            assert!(scope.create_userdata_ref_mut(&mut lent)?.borrow::<Account>().is_err());
            engine.load("kept, other = ...; kept:add(2); return pcall(kept.add, other, 1)").call::<bool>((a, b))
        });
        assert_eq!((used.unwrap(), count.get()), (false, 20));
        assert!(failure(engine, "kept:add(1)").message().contains("is gone"));
    });
}

#[test]
fn a_long_chain_of_guards_is_dropped_in_little_stack() {
    struct Link(#[expect(dead_code)] Option<UserDataRef<Link>>, #[expect(dead_code)] crate::engines::Witness);
    let (engine, drops) = (Engine::new(), Drops::default());
    let link = |last| engine.create_any_userdata(Link(last, drops.witness())).unwrap().borrow::<Link>().ok();
    let last = (0..100_000).fold(None, |last, _| link(last));
    drop(engine);
    drop(last);
    assert_eq!(drops.count(), 100_000);
}

#[test]
fn a_bad_argument_after_one_that_was_taken_is_named() {
    let engine = Engine::new();
    let close = |_: &Engine, (account, _): (perigord::UserDataOwned<Account>, i64)| Ok(account.0.balance);
    let arguments = (engine.create_function(close).unwrap(), Account { balance: 1 });
    let error = engine.load("local close, a = ...; close(a, 'x')").call::<()>(arguments).unwrap_err();
    assert_eq!(error.message(), "script:1: bad argument #2: number expected, got string");
}

#[test]
fn methods_take_and_give_text_that_they_borrow() {
    #[derive(UserData)]
    struct Label(String);
    macro_rules! with_result {
        ($type:ty) => {
            #[perigord::methods]
            impl Label {
                fn or(&self, other: Option<&str>) -> std::borrow::Cow<'_, str> {
                    other.map_or((&self.0).into(), |other| other.to_owned().into())
                }

                fn length(&self) -> $type {
                    Ok(self.0.len())
                }
            }
        };
    }
    with_result!(perigord::Result<usize>);
    let (engine, script) = (Engine::new(), "local l = ...; return l['or'](l) .. l['or'](l, 'b') .. l:length()");
    assert_eq!(engine.load(script).call::<String>(Label("a".into())).unwrap(), "ab1");
}

#[tokio::test]
async fn a_parameter_that_is_a_reference_may_be_optional() {
    #[derive(UserData)]
    struct Teller;
    #[perigord::methods]
    impl Teller {
        fn sum(account: Option<&Account>, more: Option<&[i64]>, named: Option<&Table>) -> perigord::Result<i64> {
            let named = named.map_or(Ok(0), |table| table.get("n"))?;
            Ok(account.map_or(0, |account| account.balance) + more.unwrap_or_default().iter().sum::<i64>() + named)
        }

        fn pay(to: Option<&mut Account>, from: Option<&Account>) -> Option<i64> {
            let to = to?;
            to.balance += from.map_or(1, |from| from.balance);
            Some(to.balance)
        }

        async fn pay_later(to: Option<&mut Account>, from: Option<&Account>) -> Option<i64> {
            tokio::task::yield_now().await;
            Teller::pay(to, from)
        }
    }
    let engine = Engine::new();
    engine.globals().set("t", engine.create_proxy::<Teller>().unwrap()).unwrap();
    ["a", "b"].into_iter().for_each(|name| engine.globals().set(name, Account { balance: 10 }).unwrap());
    assert_eq!(eval::<Vec<i64>>(&engine, "{t.sum(), t.sum(a), t.sum(nil, {1, 2}, {n = 4})}"), [0, 10, 7]);
    assert_eq!(eval::<(Option<i64>, i64, i64)>(&engine, "t.pay(), t.pay(a), t.pay(a, b)"), (None, 11, 21));
    let later = engine.load("t.pay_later(), t.pay_later(a), t.pay_later(a, b)");
    assert_eq!(later.eval_async::<(Option<i64>, i64, i64)>().await.unwrap(), (None, 22, 32));
    assert!(failure(&engine, "t.pay(a, a)").message().contains("already borrowed"));
    assert!(failure(&engine, "t.sum(1)").message().ends_with("(Account expected, got number)"));

    let mut lent = Account { balance: 0 };
    engine.scope(|scope| engine.load("t.pay(...)").call::<()>(scope.create_userdata_ref_mut(&mut lent)?)).unwrap();
    assert_eq!(lent.balance, 1);
    let file = perigord::Definitions::new().proxy::<Teller>("t").to_string();
    assert!(file.contains("---@param account Account?\n---@param more integer[]?\n"), "{file}");
}
