//! The collector frees exactly what nothing can reach, whether the code that let go of it was interpreted or compiled.

use std::cell::Cell;
use std::rc::{Rc, Weak};

use perigord::runtime::{Collection, Expression, Fields, Frame, Loop, Node, Nodes, Object, Operand, Root, Thread};
use perigord::runtime::{Thrown, Trace, Tracer, Value, heap_type, partial};

use crate::tiny::nodes::{Accumulate, CountDown, IsCompiled, list};
use crate::tiny::{EAGER, WARM_CALLS, call, function, int, returning, run};

/// A heap object whose death a test can see.
#[derive(Fields, Trace)]
#[perigord(crate = perigord::runtime)]
pub struct Probe {
    held: Cell<Value>,
    life: Rc<()>,
}
heap_type!(Probe);

impl Probe {
    pub fn holding(thread: &Thread, held: Value) -> (Value, Weak<()>) {
        let probe = thread.alloc_boxed(Probe { held: Cell::new(held), life: Rc::default() });
        (Value::host(probe), Rc::downgrade(&probe.life))
    }
}

pub fn collect(thread: &Thread) {
    thread.collector().collect(Collection::Full);
}

fn is_alive(watcher: &Weak<()>) -> bool {
    watcher.strong_count() > 0
}

#[test]
fn a_cycle_lives_while_it_has_a_root() {
    run("", |thread, _| {
        let object = Object::new(thread);
        let (probe, watcher) = Probe::holding(thread, Value::object(object));
        object.define(thread, "probe", probe);
        let root = Root::new(thread, Value::object(object));
        collect(thread);
        assert!(is_alive(&watcher));
        drop(root);
        collect(thread);
        assert!(!is_alive(&watcher));
    });
}

#[test]
fn a_young_collection_keeps_what_only_an_old_object_holds() {
    run("", |thread, _| {
        let root = Root::new(thread, Probe::holding(thread, Value::NIL).0);
        collect(thread);
        let old = root.get().as_host::<Probe>().unwrap();
        let [(kept, kept_watcher), (_, dropped_watcher)] = [(); 2].map(|()| Probe::holding(thread, Value::NIL));
        old.held.set(kept);
        thread.wrote(old);
        thread.collector().collect(Collection::Minor);
        assert_eq!((is_alive(&kept_watcher), is_alive(&dropped_watcher)), (true, false));
    });
}

/// It hides its cell from the collector, which would otherwise look at it again in each collection.
#[derive(Fields)]
#[perigord(crate = perigord::runtime)]
struct Careless(Cell<Value>);
heap_type!(Careless);

// SAFETY: it is wrong on purpose, and the verifier stops the collection before anything is freed.
unsafe impl Trace for Careless {
    fn trace(&self, tracer: &mut Tracer) {
        self.0.get().trace(tracer);
    }
}

/// Stores a young object in an old one with no barrier.
#[test]
#[should_panic(expected = "a barrier is missing: old Careless")]
fn the_verifier_finds_a_missing_barrier() {
    run("--engine.StressGC=1000", |thread, _| {
        let root = Root::new(thread, Value::host(thread.alloc_boxed(Careless(Cell::new(Value::NIL)))));
        collect(thread);
        root.get().as_host::<Careless>().unwrap().0.set(Value::object(Object::new(thread)));
        thread.collector().collect(Collection::Minor);
    });
}

/// Keeps an object in a local of Rust's across a collection.
#[test]
#[should_panic(expected = "which has been freed")]
fn the_verifier_finds_a_missing_root() {
    run("--engine.StressGC=1000", |thread, _| {
        let (root, unrooted) = (Root::new(thread, Value::NIL), Object::new(thread));
        collect(thread);
        root.set(Value::object(unrooted));
        collect(thread);
    });
}

#[test]
fn marking_a_long_list_needs_no_deep_stack() {
    run("", |thread, _| {
        let (last, watcher) = Probe::holding(thread, Value::NIL);
        let _root = Root::new(thread, (0..500_000).fold(last, |next, _| Probe::holding(thread, next).0));
        collect(thread);
        assert!(is_alive(&watcher));
    });
}

#[test]
fn a_unit_goes_with_its_last_function_though_it_was_compiled() {
    run(EAGER, |thread, _| {
        let (nodes, (probe, watcher)) = (Nodes::new(thread, "short-lived"), Probe::holding(thread, Value::NIL));
        let function = returning(nodes, 0, list(nodes, [nodes.operand(IsCompiled), Operand::constant(probe)]));
        let root = Root::new(thread, Value::function(function));
        let compiled = (0..WARM_CALLS).map(|_| thread.call(function, &[]).unwrap().first().as_int()).last();
        collect(thread);
        assert_eq!((compiled, is_alive(&watcher)), (Some(Some(1)), true));
        drop(root);
        collect(thread);
        assert!(!is_alive(&watcher));
    });
}

/// Makes two probes, of which only the first is on the frame, and collects. Its bits say which survived.
#[derive(Node)]
#[perigord(crate = perigord::runtime)]
struct Survivors {
    #[untraced]
    watchers: Cell<[Weak<()>; 2]>,
}

#[partial(crate = perigord::runtime)]
impl Survivors {
    #[boundary(writes)]
    fn make(&self, thread: &Thread, index: usize) -> Value {
        let (mut watchers, (probe, watcher)) = (self.watchers.take(), Probe::holding(thread, Value::NIL));
        watchers[index] = watcher;
        self.watchers.set(watchers);
        probe
    }

    #[boundary]
    fn collect(&self, thread: &Thread) -> i64 {
        collect(thread);
        let [first, second] = self.watchers.take().map(|watcher| i64::from(is_alive(&watcher)));
        first | second << 1
    }
}

#[partial(crate = perigord::runtime)]
impl Expression for Survivors {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        frame.push(self.make(frame.thread(), 0));
        frame.push(self.make(frame.thread(), 1));
        frame.pop();
        let survivors = self.collect(frame.thread());
        frame.pop();
        Ok(Value::int(survivors))
    }
}

#[test]
fn a_slot_is_a_root_exactly_while_it_is_on_the_frame_even_if_it_is_never_read() {
    run(EAGER, |thread, nodes| {
        let survivors = nodes.operand(Survivors { watchers: Cell::default() });
        let function = returning(nodes, 0, list(nodes, [survivors, nodes.operand(IsCompiled)]));
        let results: Vec<_> = (0..WARM_CALLS).map(|_| call(thread, function, &[])).collect();
        assert!(results.iter().all(|result| result[0] == 0b01), "{results:?}");
        assert_eq!((results[0][1], results[WARM_CALLS - 1][1]), (0, 1));
    });
}

/// Replaces the object that a probe holds by a new one.
#[derive(Node)]
#[perigord(crate = perigord::runtime)]
struct Churn(Operand);

#[partial(crate = perigord::runtime)]
impl Expression for Churn {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let probe = frame.get(3).as_host::<Probe>().unwrap();
        probe.held.set(Value::object(Object::new(frame.thread())));
        frame.thread().wrote::<Probe>(probe);
        self.0.evaluate(frame)
    }
}

#[test]
fn a_loop_that_makes_garbage_runs_in_bounded_memory() {
    const PASSES: i64 = 4_000_000;
    for options in ["--engine.Compilation=false", EAGER] {
        run(options, |thread, nodes| {
            let pass = CountDown::new(Operand::local(2), nodes.statement(Accumulate(nodes.operand(Churn(int(1))))));
            let churn = function(nodes, 3, nodes.statement(Loop::new(thread, 1, pass)));
            let arguments = [Value::int(PASSES), Value::int(0), Probe::holding(thread, Value::NIL).0];
            assert_eq!(thread.call(churn, &arguments).unwrap().first().as_int(), Some(PASSES));
            assert!(thread.statistics().gc_collections > 1 && thread.collector().bytes() < 64 << 20);
        });
    }
}
