//! A tiny language runs natively and through its evaluated graph, with each guard finished by the resume interpreter.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use perigord_graph::{Op, State, Terminator, Value as Ssa};
use perigord_macros::{Fields, Flat, boundary, intrinsic, partial};
use perigord_method::{MethodCache, info_of, opaque, raw, read_word, resume, write_word};

use super::{Argument, Entry, Error, Graph, Unit, evaluate};

#[derive(Clone, Copy, Debug, Flat, PartialEq)]
struct Number(u64, i64);

#[derive(Flat)]
struct Thrown;

#[derive(Fields)]
struct Frame(RefCell<Vec<Number>>);

#[partial]
impl Frame {
    #[intrinsic(FrameGet)]
    fn get(&self, slot: usize) -> Number {
        self.0.borrow()[slot]
    }

    #[intrinsic(FrameSet)]
    fn set(&self, slot: usize, value: Number) {
        self.0.borrow_mut()[slot] = value;
    }

    #[intrinsic(FramePush)]
    fn push(&self, value: Number) {
        self.0.borrow_mut().push(value);
    }

    #[intrinsic(FrameTop)]
    fn top(&self) -> usize {
        self.0.borrow().len()
    }

    #[intrinsic(FrameTruncate)]
    fn truncate(&self, top: usize) {
        self.0.borrow_mut().truncate(top);
    }
}

#[intrinsic(Transfer)]
fn transfer() {}

fn explode<T>(items: T) -> T {
    items
}

#[partial]
trait Node {
    fn run(&self, frame: &Frame) -> Result<i64, Thrown>;
}

opaque!(dyn Node);

const NO_ADDRESS: i64 = 1 << 60;

type Child = &'static dyn Node;

macro_rules! nodes {
    ($($name:ident($($field:ty),*) |$this:ident, $frame:ident| {$($body:tt)*})*) => {$(
        #[derive(Fields)]
        struct $name($($field),*);

        #[partial]
        impl Node for $name {
            fn run(&self, $frame: &Frame) -> Result<i64, Thrown> {
                let $this = self;
                $($body)*
            }
        }
    )*};
}

nodes! {
    Literal(i64) |this, _frame| { Ok(this.0) }
    Get(usize) |this, frame| { Ok(frame.get(this.0).1) }
    Set(usize, Child) |this, frame| {
        frame.set(this.0, Number(0, this.1.run(frame)?));
        Ok(0)
    }
    Add(Child, Child, Cell<bool>) |this, frame| {
        let top = frame.top();
        frame.push(Number(0, this.0.run(frame)?));
        let right = this.1.run(frame)?;
        let sum = frame.get(top).1 + right;
        frame.truncate(top);
        if sum > 100 && !raw::stable(&this.2) {
            transfer();
            this.2.set(true);
        }
        Ok(sum)
    }
    Checked(Child) |this, frame| { refuse_seven(this.0.run(frame)?) }
    Block(Box<[Child]>) |this, frame| {
        let mut last = 0;
        for child in explode(&this.0) {
            last = child.run(frame)?;
        }
        Ok(last)
    }
    While(Child, Child) |this, frame| {
        while this.0.run(frame)? > 0 {
            this.1.run(frame)?;
        }
        Ok(0)
    }
    // Reads through a payload that a merge or a comparison made constant, under a tag that it never has.
    Unreachable(bool) |this, frame| {
        let n = frame.get(1).1;
        if this.0 {
            if n > 0 { frame.set(2, Number(1, NO_ADDRESS)) } else { frame.set(2, Number(3, NO_ADDRESS)) }
        }
        let Number(tag, payload) = frame.get(2);
        // SAFETY: no test gives a slot this tag.
        Ok(if payload == NO_ADDRESS && tag == 2 { unsafe { raw::load_immutable::<i64>(payload as usize + 8) } } else { n })
    }
    Dynamic(Cell<Child>) |this, frame| { this.0.get().run(frame) }
}

#[boundary(invalidates)]
fn refuse_seven(n: i64) -> Result<i64, Thrown> {
    if n == 7 { Err(Thrown) } else { Ok(n) }
}

#[partial]
fn root(body: &dyn Node, frame: &Frame) -> Number {
    match body.run(frame) {
        Ok(n) => Number(0, n),
        Err(Thrown) => Number(1, 0),
    }
}

fn node(node: impl Node) -> Child {
    Box::leak(Box::new(node))
}

fn add(left: impl Node, right: impl Node) -> Child {
    node(Add(node(left), node(right), Cell::new(false)))
}

/// Adds slot 1, which counts down, to slot 2.
fn triangle() -> Child {
    let body = [node(Set(2, add(Get(2), Checked(node(Get(1)))))), node(Set(1, add(Get(1), Literal(-2))))];
    node(Block([node(While(node(Get(1)), node(Block(body.into())))), node(Get(2))].into()))
}

fn compile(body: Child, entry: Entry, size_limit: usize) -> Result<(Graph, Unit), Error> {
    let mut unit = Unit::new(0, 0, size_limit);
    let arguments = perigord_method::to_words(&body).into_iter().map(Argument::Constant).chain([Argument::Frame]);
    // SAFETY: the tree is leaked.
    let graph = unsafe {
        evaluate(&mut unit, &mut MethodCache::default(), info_of!(root), &arguments.collect::<Vec<_>>(), entry)
    }?;
    graph.verify().unwrap_or_else(|error| panic!("{error}\n{graph}"));
    Ok((graph, unit))
}

const FUNCTION: Entry = Entry::Function { parameters: 2, function: None, tag: 0 };

/// Runs a graph. It leaves at the state that brings `fuel` to zero, as well as where it must.
struct Machine<'a> {
    graph: &'a Graph,
    unit: &'a Unit,
    values: HashMap<Ssa, u64>,
    fuel: usize,
}

impl Machine<'_> {
    fn get(&self, value: Ssa) -> u64 {
        self.graph.as_constant(value).unwrap_or_else(|| self.values[&value])
    }

    fn is_exhausted(&mut self) -> bool {
        self.fuel = self.fuel.wrapping_sub(1);
        self.fuel == 0
    }

    fn leave(&self, state: State, results: Option<&[u64]>) -> Number {
        let state = &self.graph.states[state];
        let (point, values) = (self.unit.points.get(state.point), state.values.iter().map(|&value| self.get(value)));
        let values: Vec<_> = values.collect();
        let slots =
            point.slots.iter().map(|slot| Number(slot[0].resolve(&values, 0), slot[1].resolve(&values, 0) as i64));
        let frame = Frame(RefCell::new(slots.collect()));
        // SAFETY: the state describes the interpreter at that point.
        let words = unsafe { resume(point.methods(), &values, &raw const frame as u64, results) };
        Number(words[0], words[1] as i64)
    }

    fn run(&mut self, mut arguments: Vec<u64>) -> Number {
        let (mut block, mut results) = (&self.graph.blocks[self.graph.entry()], Vec::new());
        loop {
            self.values.extend(block.params.iter().copied().zip(arguments.drain(..)));
            for &value in &block.body {
                let at =
                    |access: &perigord_graph::Access| self.get(access.base).wrapping_add_signed(access.offset.into());
                let word = match &self.graph.ops[value] {
                    Op::Unary(op, a) => op.apply(self.get(*a)),
                    Op::Binary(op, a, b) => op.apply(self.get(*a), self.get(*b)),
                    // SAFETY: the graph reads only what the test allocated.
                    Op::Load(access) => unsafe { read_word(at(access), access.width) },
                    Op::Store(access, stored) => {
                        // SAFETY: the graph writes only what the test allocated.
                        unsafe { write_word(at(access), access.width, self.get(*stored)) };
                        0
                    }
                    Op::CallHost(call) => {
                        results = vec![self.get(call.arguments[0]), 0];
                        // SAFETY: the language's one boundary takes one word and returns two.
                        unsafe { (info_of!(refuse_seven).shim)(results.as_mut_ptr()) };
                        if self.is_exhausted() {
                            return self.leave(call.state.unwrap(), Some(&results));
                        }
                        0
                    }
                    Op::Result { index, .. } => results[*index as usize],
                    other => panic!("unexpected {other:?}"),
                };
                self.values.insert(value, word);
            }
            let next = match block.terminator {
                Terminator::Jump(target, ref passed) => {
                    arguments = passed.iter().map(|&value| self.get(value)).collect();
                    target
                }
                Terminator::Branch { state, .. } if self.is_exhausted() => return self.leave(state.unwrap(), None),
                Terminator::Branch { condition, then, .. } if self.get(condition) != 0 => then,
                Terminator::Branch { otherwise, .. } => otherwise,
                Terminator::Return { tag, payload } => return Number(self.get(tag), self.get(payload) as i64),
                Terminator::Deoptimize { state, .. } => return self.leave(state, None),
                Terminator::Open => panic!("reached an open block"),
            };
            block = &self.graph.blocks[next];
        }
    }
}

fn natively(n: i64) -> Number {
    root(triangle(), &Frame(RefCell::new(vec![Number(0, 0), Number(0, n), Number(0, 0)])))
}

#[test]
fn leaving_at_any_state_is_invisible() {
    let (graph, unit) = compile(triangle(), FUNCTION, 1000).unwrap();
    assert_eq!([0, 6, 11, 30].map(natively), [Number(0, 0), Number(0, 12), Number(1, 0), Number(0, 240)]);
    for n in [0, 6, 11, 30] {
        for fuel in 0..40 {
            let mut machine = Machine { graph: &graph, unit: &unit, values: HashMap::new(), fuel };
            assert_eq!(machine.run(vec![0, 0, n as u64, 0, 0]), natively(n), "{n} with fuel {fuel}\n{graph}");
        }
    }
    assert!(unit.reasons.iter().all(|reason| reason.at.method == "Add::run"));
}

#[test]
fn a_loop_writes_its_slots_back() {
    let (mut slots, mut top) = ([0u64, 0, 0, 6, 0, 0], 0usize);
    let (graph, unit) = compile(triangle(), Entry::Loop { slots: 3, top: &raw mut top as usize }, 1000).unwrap();
    let mut machine = Machine { graph: &graph, unit: &unit, values: HashMap::new(), fuel: 0 };
    assert_eq!(machine.run(vec![slots.as_mut_ptr() as u64]), Number(0, 12));
    assert_eq!((slots, top), ([0, 0, 0, 0, 0, 12], 3));
}

#[test]
fn a_constant_tree_leaves_no_instruction() {
    let body = node(Block([node(Set(1, add(Literal(2), Literal(3)))), add(Get(1), Get(1))].into()));
    let (graph, _) = compile(body, FUNCTION, 1000).unwrap();
    let block = &graph.blocks[graph.entry()];
    assert!(block.body.is_empty());
    assert!(matches!(block.terminator, Terminator::Return { payload, .. } if graph.as_constant(payload) == Some(10)));
}

#[test]
fn nothing_is_read_through_a_payload_whose_tag_is_open() {
    for merges in [false, true] {
        let (graph, unit) = compile(node(Unreachable(merges)), FUNCTION, 1000).unwrap();
        let mut machine = Machine { graph: &graph, unit: &unit, values: HashMap::new(), fuel: 0 };
        assert_eq!(machine.run(vec![0, 0, 5, 0, NO_ADDRESS as u64]), Number(0, 5));
    }
}

#[test]
fn error_paths_merge() {
    let sum = (0..20).fold(node(Get(1)), |left, _| node(Add(left, node(Checked(node(Get(2)))), Cell::new(true))));
    let (graph, _) = compile(sum, FUNCTION, 1000).unwrap();
    assert_eq!(graph.blocks.values().filter(|block| matches!(block.terminator, Terminator::Return { .. })).count(), 2);
}

#[test]
fn a_frame_cannot_reach_a_host_call() {
    let Err(Error::Failure(message)) = compile(node(Dynamic(Cell::new(node(Get(1))))), FUNCTION, 1000) else {
        panic!("the evaluation should fail")
    };
    assert!(message.contains("the frame reaches Node::run") && message.contains("at Dynamic::run"), "{message}");
}

#[test]
fn size_and_depth_are_limited() {
    assert!(matches!(compile(triangle(), FUNCTION, 5), Err(Error::Bailout(_))));
    let nest = || {
        let deep = (0..20_000).fold(node(Literal(1)), |inner, _| node(Checked(inner)));
        assert!(matches!(compile(deep, FUNCTION, 100_000), Err(Error::Bailout(message)) if message.contains("nested")));
    };
    std::thread::Builder::new().stack_size(4 << 20).spawn(nest).unwrap().join().unwrap();
}
