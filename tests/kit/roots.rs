//! What safe code holds stays alive: in containers, in cells with no barrier, and in Rust's locals.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hint::black_box;
use std::rc::Rc;

use perigord_runtime::*;

use crate::{churn, compile, engine, function, number_in, options, taking, text};

/// A language whose stacks are not scanned, so that only what a test means to hold is held.
#[derive(Trace)]
struct Precise;

// SAFETY: the tests root what they use again, but for the one that shows what happens otherwise.
#[expect(unsafe_code)]
unsafe impl Language for Precise {
    fn holds_every_local() -> bool {
        true
    }

    fn stack_overflow(&self, thread: &Thread, _nested: bool) -> Thrown {
        thread.throw(Value::NIL)
    }
}

fn precisely(body: impl FnOnce(&Thread)) {
    Engine::new(options("--engine.StressGC=1000000"), None, |_| Precise).run(body);
}

#[derive(Default, Fields, Trace)]
struct Holder {
    map: RefCell<HashMap<i64, Value>>,
    tree: RefCell<BTreeMap<String, VecDeque<Value>>>,
    cell: Cell<Value>,
    shared: Rc<Cell<Value>>,
}
heap_type!(Holder);

#[derive(Fields, Trace)]
struct Guarded {
    near: HeapCell<Value>,
    far: Box<[HeapCell<Value>]>,
}
heap_type!(Guarded);

#[test]
fn an_old_object_keeps_what_is_stored_in_it() {
    precisely(|thread| {
        let holder = thread.alloc_boxed(Holder::default());
        let guarded = thread.alloc_boxed(Guarded { near: HeapCell::default(), far: [HeapCell::default()].into() });
        let _roots = [Value::host(holder), Value::host(guarded)].map(|value| Root::new(thread, value));
        for (round, collection) in
            [Collection::Minor, Collection::Minor, Collection::Full, Collection::Minor].into_iter().enumerate()
        {
            holder.map.borrow_mut().insert(1, text(thread, round));
            holder.tree.borrow_mut().insert("key".into(), [text(thread, round)].into());
            holder.cell.set(text(thread, round));
            holder.shared.set(text(thread, round));
            guarded.far[0].set(thread, guarded, text(thread, round));
            churn(thread, collection);
            guarded.near.set(thread, guarded, text(thread, round));
            churn(thread, collection);
            let held =
                [holder.map.borrow()[&1], holder.tree.borrow()["key"][0], holder.cell.get(), holder.shared.get()];
            assert!(
                held.into_iter().chain([guarded.near.get(), guarded.far[0].get()]).all(|it| number_in(it) == round)
            );
        }
    });
}

/// Gives what it was given before, or at first its constant.
#[derive(Node)]
struct Remember {
    constants: Box<[Operand]>,
    last: Cell<Value>,
}

#[partial]
impl Statement for Remember {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let last = self.last.replace(frame.get(1));
        Ok(Flow::Return(Values::one(if last.is_nil() { self.constants[0].evaluate(frame)? } else { last })))
    }
}

#[test]
fn a_node_keeps_its_lists_and_cells() {
    precisely(|thread| {
        let node = Remember { constants: [Operand::constant(text(thread, 0))].into(), last: Cell::default() };
        let f = function(Nodes::new(thread, "test"), taking(1), node);
        let _root = Root::new(thread, Value::function(f));
        for number in 0..4 {
            churn(thread, Collection::Minor);
            assert_eq!(number_in(thread.call(f, &[text(thread, number + 1)]).unwrap().first()), number);
        }
    });
}

#[test]
#[should_panic = "which has been freed"]
fn stress_finds_a_dead_object_between_live_ones() {
    precisely(|thread| {
        let [before, dead, after] = [1, 2, 3].map(|number| Value::host(thread.alloc_boxed(Small(number))));
        let _roots = [before, after].map(|value| Root::new(thread, value));
        thread.collector().collect(Collection::Minor);
        let _dangling = Root::new(thread, dead);
        thread.collector().collect(Collection::Minor);
    });
}

#[derive(Fields, Trace)]
struct Small(u8);
heap_type!(Small);

#[test]
fn a_local_keeps_objects_of_every_size() {
    engine("--engine.StressGC=1000000").run(|thread| {
        let strings = [50, 500, 50_000].map(|length| Str::new(thread, "x".repeat(length)));
        let pair = Values::two(thread, text(thread, 1), text(thread, 2));
        for collection in [Collection::Minor, Collection::Full, Collection::Full] {
            churn(thread, collection);
            assert!(black_box(strings).iter().all(|string| string.bytes().iter().all(|&byte| byte == b'x')));
            assert_eq!((number_in(pair.get(0)), number_in(pair.get(1))), (1, 2));
        }
    });
}

#[test]
fn a_local_of_a_suspended_coroutine_does_too() {
    engine("--engine.StressGC=1000000").run(|thread| {
        let body = Nodes::new(thread, "test").native("body", |frame| {
            let local = text(frame.thread(), 7);
            frame.thread().suspend(Values::NONE)?;
            Ok(Values::one(local))
        });
        let coroutine = Coroutine::new(thread, body);
        coroutine.resume(thread, Values::NONE);
        [Collection::Minor, Collection::Full].into_iter().for_each(|collection| churn(thread, collection));
        assert!(matches!(coroutine.resume(thread, Values::NONE), Resumed::Returned(it) if number_in(it.first()) == 7));
    });
}

#[boundary(allocates)]
fn fresh(thread: &Thread) -> Value {
    text(thread, 7)
}

#[boundary]
fn collect(thread: &Thread) {
    churn(thread, Collection::Full);
}

#[derive(Node)]
struct Careless;

#[partial]
impl Statement for Careless {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let local = fresh(frame.thread());
        collect(frame.thread());
        collect(frame.thread());
        Ok(Flow::Return(Values::one(local)))
    }
}

#[test]
fn a_local_of_compiled_code_does_too() {
    for arguments in ["", "--engine.StressDeopt=1"] {
        engine(&format!("--engine.StressGC=1000000 {arguments}")).run(|thread| {
            let f = function(Nodes::new(thread, "test"), taking(0), Careless);
            compile(thread);
            (0..20).for_each(|_| assert_eq!(number_in(thread.call(f, &[]).unwrap().first()), 7));
        });
    }
}

#[test]
fn a_root_is_nil_once_its_engine_has_gone() {
    let mut root = None;
    engine("").run(|thread| root = Some(Root::new(thread, text(thread, 1))));
    assert!(root.unwrap().get().is_nil());
}

#[inline(never)]
fn lone_node(thread: &Thread) -> &'static dyn Statement {
    Nodes::new(thread, "lone").add(crate::Return(Operand::constant(text(thread, 7))))
}

/// Overwrites what earlier calls left on the stack.
#[inline(never)]
fn scrub() {
    black_box(&mut [0u8; 100_000]);
}

#[test]
fn a_local_keeps_a_node_and_its_unit() {
    // An `Inspector` would keep every unit.
    let mut options = options::Options::default();
    options.set_words(["--engine.StressGC=1000000"]).unwrap();
    Engine::new(options, None, |_| crate::StackMachine).run(|thread| {
        let node = lone_node(thread);
        for collection in [Collection::Minor, Collection::Full, Collection::Full] {
            scrub();
            churn(thread, collection);
        }
        let flow = thread.with_frame(0, |frame| black_box(node).execute(frame));
        assert!(matches!(flow, Ok(Flow::Return(it)) if number_in(it.first()) == 7));
    });
}
