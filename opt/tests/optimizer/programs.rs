//! Seeded random graphs in the shape that partial evaluation leaves: every variable is a parameter of every merge,
//! floats travel in words, and fields are found through an offset that is loaded from their object.

use perigord_graph::BinaryOp::{self, *};
use perigord_graph::{
    Access, Alias, Block, Effects, FrameState, Graph, GuestCall, HostCall, Kind, Op, Point, Reason, State, Target,
    Terminator, UnaryOp, Value, Values, Width,
};

use super::machine::{FIELDS, GLOBAL, OBJECT_SIZE, POINTER};

const NUMBERS: usize = 5;
const POINTERS: usize = 3;
const EDGES: [i64; 8] = [i64::MIN, i64::MAX, i64::MAX - 2, -1, -8, 64, 255, 1 << 53];

pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        ((mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB) >> 33) as usize % bound
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    pub fn number(&mut self) -> u64 {
        if self.below(6) == 0 { self.pick(&EDGES) as u64 } else { self.below(6) as u64 }
    }
}

/// An open block, and the variables there.
type Edge = (Block, Vec<Value>);

struct Writer<'a> {
    random: &'a mut Random,
    graph: Graph,
    block: Block,
    /// The numbers, then the pointers, then the counters of the loops around.
    variables: Vec<Value>,
    /// The ways out of the innermost loop, and back to its start.
    jumps: Option<[Vec<Edge>; 2]>,
    callees: usize,
    /// Of a hundred statements that would let a pointer escape, how many are written.
    escapes: usize,
}

/// A function of a number and a pointer, which may call targets below `callees`.
pub fn function(random: &mut Random, statements: usize, callees: usize) -> Graph {
    let mut graph = Graph::default();
    let block = graph.add_block();
    let [_, number, pointer] = [(); 3].map(|()| graph.add_param(block, Kind::Word));
    let escapes = random.pick(&[5, 30, 100]);
    let variables = [vec![number; NUMBERS], vec![pointer; POINTERS]].concat();
    let mut writer = Writer { random, graph, block, variables, jumps: None, callees, escapes };
    let state = writer.state();
    writer.emit(Op::Poll { state, entry: true });
    writer.variables[0] = writer.word(1);
    (0..statements).for_each(|_| writer.statement(3));
    writer.finish();
    writer.graph
}

impl Writer<'_> {
    fn emit(&mut self, op: Op) -> Value {
        self.graph.append(self.block, op)
    }

    fn word(&mut self, bits: u64) -> Value {
        self.graph.constant(Kind::Word, bits)
    }

    fn with(&mut self, op: BinaryOp, a: Value, bits: u64) -> Value {
        let b = self.word(bits);
        self.emit(Op::Binary(op, a, b))
    }

    fn close(&mut self, terminator: Terminator) {
        self.graph.blocks[self.block].terminator = terminator;
    }

    fn finish(&mut self) {
        let (tag, pointer) = (self.number(), self.pointer());
        let payload = if self.random.below(100) < self.escapes { pointer } else { self.word(GLOBAL) };
        self.close(Terminator::Return { tag, payload });
    }

    fn state(&mut self) -> State {
        let values = self.variables.iter().copied().filter(|_| self.random.below(3) > 0).collect();
        let point = Point(self.graph.states.len() as u32);
        self.graph.states.push(FrameState { parent: None, point, values, objects: Vec::new() })
    }

    fn number(&mut self) -> Value {
        let counters = &self.variables[NUMBERS + POINTERS..];
        match self.random.below(6) {
            0 | 1 => {
                let bits = self.random.number();
                self.word(bits)
            }
            2 if !counters.is_empty() => self.random.pick(counters),
            _ => self.random.pick(&self.variables[..NUMBERS]),
        }
    }

    fn pointer(&mut self) -> Value {
        self.random.pick(&self.variables[NUMBERS..NUMBERS + POINTERS])
    }

    fn set_number(&mut self, value: Value) {
        self.variables[self.random.below(NUMBERS)] = value;
    }

    fn set_pointer(&mut self, value: Value) {
        self.variables[NUMBERS + self.random.below(POINTERS)] = value;
    }

    /// Never a NaN, whose bits are not defined.
    fn float(&mut self) -> Value {
        let number = self.number();
        let small = self.with(And, number, 0x4037_0000_0000_00FF);
        let op = self.random.pick(&[UnaryOp::BitsToFloat, UnaryOp::IntToFloat]);
        self.emit(Op::Unary(op, small))
    }

    fn condition(&mut self) -> Value {
        let op = match self.random.below(12) {
            0 => Op::Binary(self.random.pick(&[Eq, Ne]), self.pointer(), self.pointer()),
            1 => Op::Binary(self.random.pick(&[FloatEq, FloatLt, FloatLe]), self.float(), self.float()),
            2 => Op::Binary(self.random.pick(&[And, Or, Xor, Eq]), self.condition(), self.condition()),
            3 => Op::Binary(self.random.pick(&[Xor, Ne, Eq]), self.condition(), self.word(1)),
            4 => {
                Op::Binary(self.random.pick(&[AddOverflows, SubOverflows, MulOverflows]), self.number(), self.number())
            }
            _ => Op::Binary(self.random.pick(&[Eq, Ne, Lt, Le, UnsignedLt, UnsignedLe]), self.number(), self.number()),
        };
        self.emit(op)
    }

    fn arithmetic(&mut self) -> Value {
        let op = match self.random.below(12) {
            0 => return self.number(),
            1 => return self.condition(),
            2 => Op::Select(self.condition(), self.number(), self.number()),
            3 => Op::Unary(UnaryOp::Extend(self.random.pick(&Width::ALL[..6])), self.number()),
            4 => {
                let (a, b) = (
                    self.float(),
                    self.graph.constant(Kind::Float, self.random.pick(&[1.0f64, 2.0, 0.25, 3.0]).to_bits()),
                );
                let op = self.random.pick(&[FloatAdd, FloatSub, FloatMul, FloatDiv]);
                Op::Unary(
                    self.random.pick(&[UnaryOp::FloatToBits, UnaryOp::FloatToInt]),
                    self.emit(Op::Binary(op, a, b)),
                )
            }
            5..8 => Op::Binary(self.random.pick(&[Add, Sub]), self.number(), self.number()),
            _ => Op::Binary(self.random.pick(&BinaryOp::ALL[..13]), self.number(), self.number()),
        };
        self.emit(op)
    }

    /// A place that holds a number.
    fn place(&mut self, is_load: bool) -> Access {
        let object = if self.random.below(8) == 0 { self.word(GLOBAL) } else { self.pointer() };
        let (base, offset, width, alias) = match self.random.below(8) {
            0 => (object, 1, self.random.pick(&[Width::U8, Width::I8]), 2),
            1 if is_load => (object, 2, Width::U16, Alias::IMMUTABLE.0),
            2 if self.random.below(100) < self.escapes => {
                let number = self.number();
                let index = self.with(And, number, 1);
                let next = self.with(Add, index, 1);
                let scaled = self.with(Mul, next, 8);
                (self.emit(Op::Binary(Add, object, scaled)), 32, Width::Word, 7)
            }
            3 => (object, self.random.pick(&[40, 48]), Width::Word, 7),
            _ => {
                let fields =
                    self.emit(Op::Load(Access { base: object, offset: 8, width: Width::Word, alias: Alias(3) }));
                let index = self.random.below(2) as u32;
                let alias = if self.random.below(16) == 0 { Alias::ANY.0 } else { 4 };
                (self.emit(Op::Binary(Add, object, fields)), 8 * index as i32, Width::Word, alias)
            }
        };
        Access { base, offset, width, alias: Alias(alias) }
    }

    fn allocate(&mut self) -> Value {
        let extra = self.random.pick(&[0, 0, 0, 8]);
        let base = self.emit(Op::Alloc { size: OBJECT_SIZE + extra });
        let header = self.random.pick(&[0x0011_0000, 0x8022_0000]);
        let pointer = if self.random.below(4) == 0 { base } else { self.pointer() };
        let mut fields =
            vec![(0, Alias::IMMUTABLE.0, self.word(header)), (8, 3, self.word(FIELDS)), (POINTER, 6, pointer)];
        fields.extend([(16, 4), (24, 4), (40, 7), (48, 7)].map(|(offset, alias)| (offset, alias, self.number())));
        if extra > 0 {
            fields.push((OBJECT_SIZE as i32, self.random.pick(&[8, 9]), self.number()));
        }
        for (offset, alias, value) in fields {
            self.emit(Op::Store(Access { base, offset, width: Width::Word, alias: Alias(alias) }, value));
        }
        base
    }

    fn statement(&mut self, depth: u32) {
        let escapes = self.random.below(100) < self.escapes;
        let link = Access { base: self.pointer(), offset: POINTER, width: Width::Word, alias: Alias(6) };
        match self.random.below(24) {
            0..3 => {
                let op = Op::Load(self.place(true));
                let value = self.emit(op);
                self.set_number(value);
            }
            3..6 => {
                let op = Op::Store(self.place(false), self.number());
                self.emit(op);
            }
            6..9 => {
                let object = self.allocate();
                self.set_pointer(object);
            }
            9 => {
                let op = if escapes { Op::Select(self.condition(), link.base, self.pointer()) } else { Op::Load(link) };
                let pointer = self.emit(op);
                self.set_pointer(pointer);
            }
            10 => {
                let (pointer, tag) = (self.pointer(), self.word(perigord_graph::abi::FIRST_REFERENCE_TAG));
                self.emit(Op::Store(link, pointer));
                self.emit(Op::Barrier { object: link.base, tag });
            }
            11 => self.set_pointer(link.base),
            12 => self.guard(),
            13 if escapes => self.call_host(),
            14 if self.callees > 0 => self.call_guest(),
            15..19 if depth > 0 => self.choice(depth - 1),
            19 | 20 if depth > 0 => self.repeat(depth - 1),
            _ => {
                let value = self.arithmetic();
                self.set_number(value);
            }
        }
    }

    /// Most guards hold, so that a run gets somewhere.
    fn guard(&mut self) {
        let (number, bits) = (self.number(), self.random.number());
        let op = self.random.pick(&[Eq, Eq, AddOverflows]);
        let fails = if self.random.below(5) == 0 { self.condition() } else { self.with(op, number, bits) };
        let (state, reason) = (self.state(), Reason(0));
        if self.random.below(2) == 0 {
            self.emit(Op::Guard { condition: fails, expected: false, state, reason });
        } else {
            let (then, otherwise) = self.branch(fails, Some(state));
            self.graph.blocks[then].terminator = Terminator::Deoptimize { state, reason };
            self.block = otherwise;
        }
    }

    fn call_host(&mut self) {
        let effects = self.random.pick(&Effects::ALL);
        let arguments = Values::from_slice(&[self.number(), self.pointer()]);
        let state = effects.needs_state().then(|| self.state());
        let name = ["pure", "reads", "allocates", "writes", "invalidates", "guest"][effects as usize];
        let call = self.emit(Op::CallHost(Box::new(HostCall {
            name,
            shim: effects as usize,
            arguments,
            results: 1,
            effects,
            state,
        })));
        let result = self.emit(Op::Result { call, index: 0, kind: Kind::Word });
        self.set_number(result);
    }

    fn call_guest(&mut self) {
        let index = self.random.below(self.callees);
        let (function, arguments) = (self.word(index as u64), Values::from_slice(&[self.number(), self.pointer()]));
        let (target, state) = ((self.random.below(4) > 0).then_some(Target(index as u32)), self.state());
        let call = self.emit(Op::CallGuest(Box::new(GuestCall {
            entry: function,
            function,
            arguments,
            target,
            bonus: 1.0,
            state,
        })));
        let [number, pointer] = [0, 1].map(|index| self.emit(Op::Result { call, index, kind: Kind::Word }));
        self.set_number(number);
        self.set_pointer(pointer);
    }

    fn branch(&mut self, condition: Value, state: Option<State>) -> (Block, Block) {
        let (then, otherwise) = (self.graph.add_block(), self.graph.add_block());
        let probability = self.random.pick(&[0.02, 0.5, 0.5, 0.98]);
        self.close(Terminator::Branch { condition, then, otherwise, probability, state });
        (then, otherwise)
    }

    /// Goes on in a new block that the edges jump to.
    fn merge(&mut self, edges: Vec<Edge>) {
        self.block = self.graph.add_block();
        self.variables = edges[0].1.iter().map(|_| self.graph.add_param(self.block, Kind::Word)).collect();
        for (from, arguments) in edges {
            self.graph.blocks[from].terminator = Terminator::Jump(self.block, arguments.into());
        }
    }

    fn statements(&mut self, most: usize, depth: u32) {
        (0..self.random.below(most + 1)).for_each(|_| self.statement(depth));
    }

    fn choice(&mut self, depth: u32) {
        let condition = self.condition();
        let (then, otherwise) = self.branch(condition, None);
        let (before, mut edges) = (self.variables.clone(), Vec::new());
        for arm in [then, otherwise] {
            (self.block, self.variables) = (arm, before.clone());
            self.statements(3, depth);
            let edge = (self.block, self.variables.clone());
            match (self.random.below(if arm == then { 24 } else { 1 }), &mut self.jumps) {
                (1, _) => self.finish(),
                (way @ 2..8, Some(jumps)) => jumps[way % 2].push(edge),
                _ => edges.push(edge),
            }
        }
        self.merge(edges);
    }

    fn repeat(&mut self, depth: u32) {
        let (first, last) = (self.number(), self.number());
        let (first, last) = (self.with(And, first, 1), self.with(And, last, 7));
        let goes_up = self.random.below(4) > 0;
        self.variables.push(if goes_up { first } else { last });
        self.merge(vec![(self.block, self.variables.clone())]);
        let (header, counter) = (self.block, self.variables.len() - 1);
        let (low, high) = if goes_up { (self.variables[counter], last) } else { (first, self.variables[counter]) };
        let op = self.random.pick(&[Lt, Le]);
        let condition = self.emit(Op::Binary(op, low, high));
        let (body, exit) = self.branch(condition, None);
        let outer = self.jumps.replace([vec![(exit, self.variables.clone())], Vec::new()]);
        self.block = body;
        let step = self.random.pick(&[1, 1, 2]);
        let next = self.with(if goes_up { Add } else { Sub }, self.variables[counter], step);
        self.statements(5, depth);
        let [mut exits, mut latches] = std::mem::replace(&mut self.jumps, outer).expect("a loop is open");
        latches.push((self.block, self.variables.clone()));
        for latch in latches {
            (self.block, self.variables) = latch;
            self.variables[counter] = next;
            let state = self.state();
            self.emit(Op::Poll { state, entry: false });
            self.close(Terminator::Jump(header, self.variables.clone().into()));
        }
        exits.iter_mut().for_each(|(_, variables)| variables.truncate(counter));
        self.merge(exits);
    }
}
