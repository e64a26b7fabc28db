//! The API in a seeded, random order: several engines, scopes, coroutines, awaited calls, limits, panics and collections.
//! The heap verifier watches, each object must keep its contents, and each must be dropped exactly once.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use perigord::{
    AnyUserData, AsyncCall, Engine, Function, HookAction, HookTriggers, MultiValue, Result, Table, UserData,
};
use perigord::{UserDataRef, UserDataRefMut, Value};

use crate::engines::{Drops, Witness, compiled};

const SEEDS: u64 = 40;
const STEPS: usize = 250;
const MAX_DEPTH: u32 = 4;

const SCRIPTS: [&str; 10] = [
    "local o = ...; for i = 1, 60 do o.count = o.count + o:twice() % 2 + 1 end",
    "local o, v = ...; o.held = { v, function() return o end }; return o.held",
    "local o = ...; return o:visit()",
    "local o = ...; o:wait(); step(); return o:wait()",
    "local o = ...; return o:pass(), coroutine.wrap(o.pass)(o)",
    "local v = coroutine.yield(step()); return v, step()",
    "local all = {} for i = 1, 40 do all[i] = coroutine.wrap(function(...) coroutine.yield(...) end); all[i](...) end return all",
    "local _ <close> = setmetatable({}, { __close = step }); setmetatable({}, { __gc = step }); error((...))",
    "local t = { 3, 1, 2 }; table.sort(t, function(a, b) pcall(step) return a < b end); return ('x'):rep(99)",
    "while true do local _ = { ... } end",
];

/// The payload of the panics that the test makes itself.
struct Planned;

#[derive(UserData)]
struct Thing {
    count: i64,
    held: Value,
    #[userdata(skip)]
    seal: Box<u64>,
    #[userdata(skip)]
    _life: Witness,
}

const SEAL: u64 = 0x5ea1;

#[perigord::methods]
impl Thing {
    #[partial]
    fn twice(&self) -> i64 {
        self.count.wrapping_mul(2)
    }

    fn visit(&mut self) {
        step();
        assert_eq!(*self.seal, SEAL);
    }

    async fn pass(&self, engine: &Engine) -> Result<Value> {
        let given = engine.yield_with(&self.held).await;
        step();
        assert_eq!(*self.seal, SEAL);
        given
    }

    async fn wait(&self) -> Value {
        let mut turns = 0..1;
        std::future::poll_fn(|_| turns.next().map_or(Poll::Ready(()), |_| Poll::Pending)).await;
        assert_eq!(*self.seal, SEAL);
        self.held.clone()
    }
}

#[derive(Default)]
struct World {
    random: Cell<u64>,
    depth: Cell<u32>,
    made: Cell<usize>,
    successes: Cell<usize>,
    is_ending: Cell<bool>,
    drops: RefCell<Drops>,
    /// Each with a view that does not keep it alive, since a callback may wait in a coroutine while it holds one.
    engines: RefCell<Vec<(Engine, Engine)>>,
    /// Each with the place of its engine.
    values: RefCell<Vec<(usize, Value)>>,
    calls: RefCell<Vec<AsyncCall<MultiValue>>>,
    readers: RefCell<Vec<UserDataRef<Thing>>>,
    writers: RefCell<Vec<UserDataRefMut<Thing>>>,
}

thread_local!(static WORLD: World = World::default());

/// What a callback does: anything.
fn step() {
    WORLD.with(|world| {
        let depth = world.depth.get();
        if depth < MAX_DEPTH && !world.is_ending.get() {
            world.depth.set(depth + 1);
            let outcome = catch_unwind(AssertUnwindSafe(|| world.act()));
            world.depth.set(depth);
            let succeeded = outcome.unwrap_or_else(|payload| resume_unwind(payload)).is_ok();
            world.successes.update(|count| count + usize::from(succeeded));
        }
    });
}

fn new_engine() -> (Engine, Engine) {
    let engine = compiled().option("engine.StressGC", "50").step_limit(3000).memory_limit(8 << 20).build().unwrap();
    engine.globals().set("step", Function::wrap_raw(step)).unwrap();
    let mut view = None;
    let look = |seen: &Engine, ()| Ok(view.replace(seen.clone()).is_none());
    engine.scope(|scope| scope.create_function_mut(look)?.call::<()>(())).unwrap();
    (engine, view.unwrap())
}

impl World {
    fn below(&self, bound: usize) -> usize {
        self.random
            .update(|state| state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407));
        (self.random.get() >> 33) as usize % bound.max(1)
    }

    fn take<T>(&self, list: &RefCell<Vec<T>>) -> Option<T> {
        let length = list.borrow().len();
        (length > 0).then(|| list.borrow_mut().swap_remove(self.below(length)))
    }

    fn thing(&self) -> Thing {
        self.made.update(|made| made + 1);
        Thing { count: 0, held: Value::Nil, seal: Box::new(SEAL), _life: self.drops.borrow().witness() }
    }

    /// Mostly of this engine.
    fn value(&self, place: usize, is_wanted: fn(&Value) -> bool) -> Value {
        let (values, is_stray) = (self.values.borrow(), self.below(20) == 0);
        let fitting: Vec<_> =
            values.iter().filter(|(home, it)| (*home == place || is_stray) && is_wanted(it)).collect();
        fitting.iter().rev().nth(self.below(fitting.len().min(6))).map_or(Value::Nil, |it| it.1.clone())
    }

    fn act(&self) -> Result<()> {
        let place = self.below(3);
        let engine = self.engines.borrow()[place].1.clone();
        let keep = |values: MultiValue| self.values.borrow_mut().extend(values.into_iter().map(|value| (place, value)));
        let object = || engine.convert::<AnyUserData>(self.value(place, |value| value.as_userdata().is_some()));
        let coroutine =
            || engine.convert::<perigord::Coroutine>(self.value(place, |value| value.as_coroutine().is_some()));
        let any = || self.value(place, |_| true);
        let script = || engine.load(SCRIPTS[self.below(SCRIPTS.len())]).into_function();
        match self.below(26) {
            0..=2 => keep(engine.load("return ...").call(self.thing())?),
            3..=6 => keep(script()?.call((object()?, any()))?),
            7 if self.below(2) == 0 => {
                keep(MultiValue::from_iter([Value::Coroutine(engine.create_script_coroutine(&script()?)?)]))
            }
            7 => keep(MultiValue::from_iter([Value::Coroutine(engine.create_coroutine(&script()?)?)])),
            8 | 9 => keep(coroutine()?.resume((object()?, any()))?),
            10 => coroutine()?.reset(&script()?)?,
            11 => {
                let call = script()?.call_async((object()?, any()));
                self.calls.borrow_mut().push(call);
            }
            12..=14 => {
                let Some(mut call) = self.take(&self.calls) else { return Ok(()) };
                if Pin::new(&mut call).poll(&mut Context::from_waker(Waker::noop())).is_pending() && self.below(5) > 0 {
                    self.calls.borrow_mut().push(call);
                }
            }
            15 => {
                let mut lent = self.thing();
                engine.scope(|scope| {
                    let object = Value::UserData(scope.create_userdata_ref_mut(&mut lent)?);
                    keep(MultiValue::from_iter([object.clone()]));
                    step();
                    script()?
                        .call((
                            object,
                            scope.create_function(|_, ()| {
                                step();
                                scope.create_userdata(self.thing())
                            })?,
                        ))
                        .map(keep)
                })?;
            }
            16 => object()?.borrow().map(|guard| self.readers.borrow_mut().push(guard))?,
            17 => object()?.borrow_mut().map(|guard| self.writers.borrow_mut().push(guard))?,
            18 | 19 => {
                self.take(&self.readers).inspect(|guard| assert_eq!(*guard.seal, SEAL));
                self.take(&self.writers).inspect(|guard| assert_eq!(*guard.seal, SEAL));
                self.take(&self.values);
            }
            20 if self.below(2) == 0 => object()?.destroy()?,
            20 => assert_eq!(*object()?.take::<Thing>()?.seal, SEAL),
            21 => object()
                .and_then(|object| object.set_user_value(any()).and(object.user_value::<Value>()))?
                .as_table()
                .map_or(Ok(()), Table::freeze)?,
            22 if self.below(2) == 0 => engine.gc_collect()?,
            22 => drop(engine.gc_step()?),
            23 if self.below(3) == 0 => {
                engine.set_hook(HookTriggers::new().every_nth_step(400), |_, _| Ok((step(), HookAction::Yield).1))?
            }
            23 => engine.remove_hook()?,
            24 => resume_unwind(Box::new(Planned)),
            _ if self.below(4) == 0 => {
                let old = std::mem::replace(&mut self.engines.borrow_mut()[place], new_engine());
                self.values
                    .borrow_mut()
                    .iter_mut()
                    .filter(|(home, _)| *home == place)
                    .for_each(|(home, _)| *home = usize::MAX);
                drop(old);
            }
            _ => engine.interrupt_handle().interrupt(),
        }
        Ok(())
    }
}

#[test]
fn any_order_of_calls_is_safe() {
    for seed in 0..SEEDS {
        WORLD.with(|world| {
            world.random.set(seed);
            world.is_ending.set(false);
            world.engines.replace((0..3).map(|_| new_engine()).collect());
            for _ in 0..STEPS {
                world.depth.set(0);
                catch_unwind(step).unwrap_or_else(|payload| assert!(payload.is::<Planned>(), "seed {seed}"));
            }
            world.is_ending.set(true);
            drop((
                world.calls.take(),
                world.engines.take(),
                world.readers.take(),
                world.writers.take(),
                world.values.take(),
            ));
            assert_eq!(world.drops.take().count(), world.made.take(), "seed {seed}");
            assert!(world.successes.take() > STEPS / 4, "seed {seed}");
        });
    }
}
