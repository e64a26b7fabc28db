//! The fields and `#[partial]` methods of host objects, which scripts reach with no call.

use std::panic::{AssertUnwindSafe, catch_unwind};

use perigord::{AnyUserData, Engine, UserData};

use crate::engines::{eval, failure, with_every_engine};

#[derive(Clone, Debug, Default, PartialEq)]
struct Speed {
    x: f64,
}

#[derive(Clone, Debug, Default, PartialEq, UserData)]
struct Body {
    x: f64,
    mass: f32,
    hits: u32,
    charge: i32,
    id: i64,
    asleep: bool,
    #[userdata(skip)]
    speed: Speed,
}

#[perigord::methods]
impl Body {
    #[partial]
    fn energy(&self) -> f64 {
        self.speed.x * self.speed.x * Self::HALF
    }

    #[partial]
    fn push(&mut self, force: f64) {
        self.speed.x += force;
        self.asleep = self.energy() < 1.0;
    }

    #[partial]
    fn share(&mut self, among: i64) -> i64 {
        assert!(matches!(self.hits, 0..1000));
        self.hits += 1;
        self.id / among
    }

    #[cfg(false)]
    #[partial]
    fn energy(&self) -> f64 {
        0.0
    }

    const HALF: f64 = 0.5;
}

fn with_body(test: impl Fn(&Engine, &AnyUserData)) {
    with_every_engine(|engine| {
        let body = engine.create_userdata(Body::default()).unwrap();
        engine.globals().set("b", &body).unwrap();
        test(engine, &body);
    });
}

#[test]
fn hot_fields_convert_as_cold_ones_do() {
    with_body(|engine, body| {
        let script = "function set(x, mass, hits, charge, id, asleep)
              b.x, b.mass, b.hits, b.charge, b.id, b.asleep = x, mass, hits, charge, id, asleep
              return b.x + b.mass + b.hits + b.charge + b.id + (b.asleep and 1 or 0)
            end
            local sum = 0
            for i = 1, 300 do sum = sum + set(i + 0.5, 0.25, i, -i, i, i % 2 == 0) end
            return sum";
        assert_eq!(eval::<f64>(engine, script), 2.0 * 45_150.0 + 225.0 + 150.0);
        assert_eq!(eval::<f64>(engine, "set(1, 2, 4294967295, -2147483648, 3.0, 'yes')"), 2_147_483_654.0);
        for bad in ["set(0, 0, -1, 0, 0)", "set(0, 0, 0, 1 << 31, 0)", "set(0, 0, 0, 0, 0.5)", "set('1', 0, 0, 0, 0)"] {
            assert!(failure(engine, bad).message().contains("of Body: "), "{bad}");
        }
        let hot = "for i = 1, 300 do set(0, 0, 0, 0, 0) end";
        engine.load(hot).exec().unwrap();
        let guard = body.borrow::<Body>().unwrap();
        assert!(failure(engine, hot).message().ends_with("already borrowed"));
        drop(guard);
        body.take::<Body>().unwrap();
        assert!(failure(engine, hot).message().contains("is gone"));
    });
}

#[test]
fn a_loop_sees_what_the_host_writes() {
    with_body(|engine, body| {
        let body = body.clone();
        let bump = engine.create_function(move |_, ()| body.borrow_mut_scoped(|body: &mut Body| body.id += 1));
        let script =
            "local bump, sum = ..., 0; for _ = 1, 300 do sum = sum - b.id; bump(); sum = sum + b.id end return sum";
        assert_eq!(engine.load(script).call::<i64>(bump.unwrap()).unwrap(), 300);
    });
}

#[test]
fn partial_methods_read_and_write_fields() {
    with_body(|engine, body| {
        let script = "local sum = 0; for _ = 1, 300 do b:push(0.5); sum = sum + b:energy() end return sum, b.asleep";
        let expected = (1..=300).map(|pushes| f64::from(pushes * pushes) / 8.0).sum();
        assert_eq!(eval::<(f64, bool)>(engine, script), (expected, false));
        assert_eq!(body.borrow::<Body>().unwrap().speed, Speed { x: 150.0 });
        assert!(failure(engine, "b:push('x')").message().contains("number expected, got string"));
        assert!(failure(engine, "b.push({}, 1)").message().contains("Body expected, got table"));
        let lent = Body::default();
        let pushed = engine.scope(|scope| engine.load("(...):push(1)").call::<()>(scope.create_userdata_ref(&lent)?));
        assert!(pushed.unwrap_err().message().ends_with("is lent for reading only"));
    });
}

#[test]
fn a_panic_in_a_partial_method_ends_its_borrow() {
    with_body(|engine, body| {
        let script = engine.load("for i = 300, 0, -1 do b:share(i) end");
        assert!(catch_unwind(AssertUnwindSafe(|| script.exec())).is_err());
        assert_eq!(body.borrow_mut::<Body>().unwrap().hits, 301);
    });
}

#[cfg(feature = "lox")]
#[test]
fn an_integer_that_lox_cannot_hold_is_an_error() {
    #[perigord::partial]
    fn successor(n: i64) -> i64 {
        n.wrapping_add(1)
    }
    let engine = Engine::builder().language(perigord::Language::Lox).build().unwrap();
    engine.globals().set("b", Body { id: (1 << 53) + 1, ..Body::default() }).unwrap();
    engine.globals().set("successor", engine.create_partial_function::<successor>().unwrap()).unwrap();
    for script in ["b.share(1);", "b.id;", "successor(9007199254740992);"] {
        assert!(failure(&engine, script).message().contains("no exact form"), "{script}");
    }
}
