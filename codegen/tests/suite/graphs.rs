//! Seeded random graphs of every operation, width and form of address, and the values at the edges of each kind.

use perigord_graph::*;

use super::engine::{self, Thread};

pub const MEMORY_WORDS: usize = 64;
pub const PARAMETERS: usize = 14;
pub const NARROW: [Width; 6] = [Width::U8, Width::I8, Width::U16, Width::I16, Width::U32, Width::I32];
pub fn edge_values(kind: Kind) -> Vec<u64> {
    let words = [0, 1, 2, 3, 5, 7, 9, 10, 63, 64, 127, 128, 255, 0xFFFF, 1_000_003, 0x7FFF_FFFF, 0x8000_0000];
    let large = [0xFFFF_FFFF, 1 << 32, 0x1234_5678_9ABC_DEF1, i64::MAX, i64::MIN];
    let floats =
        [0.0, 0.3, 1.0, 1.5, 2.5, 4503599627370497.0, 9223372036854775808.0, 1e300, 5e-324, f64::INFINITY, f64::NAN];
    match kind {
        Kind::Word => words.into_iter().chain(large).flat_map(|n| [n as u64, n.wrapping_neg() as u64]).collect(),
        Kind::Float => floats.into_iter().flat_map(|x| [x.to_bits(), (-x).to_bits()]).collect(),
    }
}

/// `PERIGORD_SEEDS` asks for a longer or a shorter run.
pub fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("PERIGORD_SEEDS").map_or(300, |count| count.parse().expect("a number of seeds"))
}

/// Builds structured control flow, keeping the values that dominate the current block.
pub struct Generator<'a> {
    thread: &'a Thread,
    /// An address that the graph may use, as is its first parameter after the function.
    memory: u64,
    seed: u64,
    graph: Graph,
    block: Block,
    words: Vec<Value>,
    floats: Vec<Value>,
    base: Value,
    /// How many of the newest values operands are drawn from, which sets the register pressure.
    window: usize,
    /// One instruction in about this many is a call.
    call_rarity: usize,
    /// Whether states may hold virtual objects, as only those that leave the optimizer do.
    virtuals: bool,
}

impl Generator<'_> {
    pub fn graph(thread: &Thread, memory: u64, seed: u64, length: usize, virtuals: bool) -> Graph {
        let mut graph = Graph::default();
        let block = graph.add_block();
        let [_, base] = [(); 2].map(|()| graph.add_param(block, Kind::Word));
        let words = (1..PARAMETERS).map(|_| graph.add_param(block, Kind::Word)).collect();
        let (window, call_rarity) = ([3, 8, 30][seed as usize % 3], [1, 20][seed as usize / 3 % 2]);
        let floats = vec![graph.constant(Kind::Float, 1.5f64.to_bits())];
        let mut generator =
            Generator { thread, memory, seed, graph, block, words, floats, base, window, call_rarity, virtuals };
        generator.sequence(length, 0);
        generator.finish();
        generator.graph.add_block();
        generator.graph
    }

    fn next(&mut self) -> u64 {
        self.seed = self.seed.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.seed ^ self.seed >> 31).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        mixed ^ mixed >> 29
    }

    fn below(&mut self, limit: usize) -> usize {
        (self.next() >> 8) as usize % limit
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    fn constant(&mut self, bits: u64) -> Value {
        self.graph.constant(Kind::Word, bits)
    }

    fn add(&mut self, op: Op) -> Value {
        self.graph.append(self.block, op)
    }

    fn with_constant(&mut self, op: BinaryOp, value: Value, bits: u64) -> Value {
        let constant = self.constant(bits);
        self.add(Op::Binary(op, value, constant))
    }

    fn keep(&mut self, value: Value) {
        if self.graph.kind(value) == Kind::Word { &mut self.words } else { &mut self.floats }.push(value);
    }

    fn kind(&mut self) -> Kind {
        self.pick(&[Kind::Word, Kind::Word, Kind::Float])
    }

    fn kept(&mut self, kind: Kind) -> Value {
        let back = self.below(self.window);
        let pool = if kind == Kind::Word { &self.words } else { &self.floats };
        pool[pool.len() - 1 - back % pool.len()]
    }

    fn operand(&mut self, kind: Kind) -> Value {
        match self.below(8) {
            0 | 1 => {
                let bits = self.pick(&edge_values(kind));
                self.graph.constant(kind, bits)
            }
            2 => {
                let access = self.access(kind);
                let loaded = self.add(Op::Load(access));
                if access.width.kind() == kind { loaded } else { self.add(Op::Unary(UnaryOp::BitsToFloat, loaded)) }
            }
            _ => self.kept(kind),
        }
    }

    /// An operand whose bits are defined, which those of a NaN are not.
    fn exact(&mut self, kind: Kind) -> Value {
        let value = self.operand(kind);
        if kind == Kind::Word {
            return value;
        }
        let (ordered, zero) = (self.add(Op::Binary(BinaryOp::FloatEq, value, value)), self.graph.constant(kind, 0));
        self.add(Op::Select(ordered, value, zero))
    }

    fn access(&mut self, kind: Kind) -> Access {
        let width = match (kind, self.below(2)) {
            (_, 0) => Width::Word,
            (Kind::Word, _) => self.pick(&NARROW),
            (Kind::Float, _) => Width::Float,
        };
        let mut base = if self.below(3) == 0 { self.constant(self.memory) } else { self.base };
        if self.below(2) == 0 {
            let (index, more, shift) = (self.kept(Kind::Word), self.below(2) as u64, self.below(5) as u64);
            let index = self.with_constant(BinaryOp::And, index, 15);
            let index = if more == 0 { index } else { self.with_constant(BinaryOp::Add, index, more) };
            let index = self.with_constant(BinaryOp::Shl, index, shift);
            base = self.add(Op::Binary(BinaryOp::Add, base, index));
        }
        if self.below(4) == 0 {
            base = self.with_constant(BinaryOp::Add, base, 16);
        }
        Access { base, offset: 8 * self.below(20) as i32, width, alias: Alias::ANY }
    }

    fn condition(&mut self) -> Value {
        match self.below(8) {
            0 => {
                let (inner, bit) = (self.condition(), self.below(2) as u64);
                let op = self.pick(&[BinaryOp::Xor, BinaryOp::Eq, BinaryOp::Ne]);
                self.with_constant(op, inner, bit)
            }
            1 => {
                let op = Op::Binary(self.pick(&[BinaryOp::And, BinaryOp::Or]), self.condition(), self.condition());
                self.add(op)
            }
            2 => {
                let op = Op::Binary(BinaryOp::And, self.operand(Kind::Word), self.operand(Kind::Word));
                let bits = self.add(op);
                self.with_constant(BinaryOp::Ne, bits, 0)
            }
            _ => {
                let op = self.pick(&BinaryOp::ALL.into_iter().filter(|op| op.is_condition()).collect::<Vec<_>>());
                let op = Op::Binary(op, self.operand(op.operand_kind()), self.operand(op.operand_kind()));
                self.add(op)
            }
        }
    }

    fn any_values(&mut self, most: usize) -> Vec<Value> {
        let kinds: Vec<_> = (0..self.below(most + 1)).map(|_| self.kind()).collect();
        kinds.into_iter().map(|kind| self.operand(kind)).collect()
    }

    fn state(&mut self) -> State {
        let outer = FrameState { parent: None, point: Point(0), values: self.any_values(3), objects: Vec::new() };
        let parent = (self.below(3) == 0).then(|| self.graph.states.push(outer));
        let (mut values, mut objects) = (self.any_values(self.window), Vec::new());
        if self.below(5) == 0 && self.virtuals {
            values.push(self.graph.ops.push(Op::Virtual { object: 7, offset: 8 }));
            objects.push(VirtualObject { object: 7, size: 16, fields: vec![(8, Width::Word, self.kept(Kind::Word))] });
        }
        self.graph.states.push(FrameState { parent, point: Point(1), values, objects })
    }

    fn guard(&mut self, condition: Value, expected: bool, state: State) {
        self.add(Op::Guard { condition, expected, state, reason: Reason(self.graph.ops.len() as u32) });
    }

    fn sequence(&mut self, length: usize, depth: usize) {
        for _ in 0..length {
            match self.below(40) {
                0..=2 if depth < 3 => self.diamond(depth + 1),
                3 if depth < 3 => self.counted_loop(depth + 1),
                4..=7 if self.below(self.call_rarity) == 0 => self.call(),
                8..=17 => self.effect(),
                _ => self.arithmetic(),
            }
        }
    }

    fn arithmetic(&mut self) {
        let op = match self.below(10) {
            0 => {
                let op = UnaryOp::Extend(self.pick(&NARROW));
                Op::Unary(op, self.operand(Kind::Word))
            }
            1 | 2 => {
                let op = self.pick(&UnaryOp::ALL_BUT_EXTEND);
                let kind = op.operand_kind();
                Op::Unary(op, if op == UnaryOp::FloatToBits { self.exact(kind) } else { self.operand(kind) })
            }
            3 => {
                let kind = self.kind();
                Op::Select(self.condition(), self.operand(kind), self.operand(kind))
            }
            _ => {
                let op = if self.below(3) == 0 { self.pick(&BinaryOp::ALL[..3]) } else { self.pick(&BinaryOp::ALL) };
                Op::Binary(op, self.operand(op.operand_kind()), self.operand(op.operand_kind()))
            }
        };
        let value = self.add(op);
        self.keep(value);
    }

    fn effect(&mut self) {
        match self.below(24) {
            0..=4 => {
                let kind = self.kind();
                let (access, value) = (self.access(kind), self.exact(kind));
                let cast = access.width.kind() != kind;
                let value = if cast { self.add(Op::Unary(UnaryOp::FloatToBits, value)) } else { value };
                self.add(Op::Store(access, value));
            }
            5 => {
                let access = self.access(Kind::Word);
                for _ in 0..4 {
                    let (offset, bits) =
                        (access.offset + 8 * self.below(2) as i32, self.pick(&edge_values(Kind::Word)));
                    let value = self.constant(bits);
                    self.add(Op::Store(Access { offset, ..access }, value));
                }
            }
            6 | 7 => {
                let (access, amount) = (self.access(Kind::Word), self.operand(Kind::Word));
                let old = self.add(Op::Load(access));
                let new = self.add(Op::Binary(BinaryOp::Add, old, amount));
                self.add(Op::Store(access, new));
            }
            8..=10 => {
                let access = self.access(Kind::Word);
                let value = self.add(Op::Load(access));
                self.keep(value);
            }
            11..=13 => {
                let state = self.state();
                self.add(Op::Poll { state, entry: false });
            }
            14..=16 => self.allocation(),
            17 => {
                let (condition, expected, state) = (self.condition(), self.below(2) == 0, self.state());
                self.guard(condition, expected, state);
            }
            18..=20 => {
                let (value, state) = (self.operand(Kind::Word), self.state());
                let condition = self.with_constant(BinaryOp::Eq, value, 0x5555);
                self.guard(condition, false, state);
            }
            _ => self.checked(),
        }
    }

    fn allocation(&mut self) {
        let mut fields = Vec::new();
        for _ in 0..=self.below(3) {
            let (words, value) = (1 + self.below(8), self.operand(Kind::Word));
            let base = self.add(Op::Alloc { size: 8 * words as u32 });
            let access = Access { base, offset: 8 * self.below(words) as i32, width: Width::Word, alias: Alias::ANY };
            self.add(Op::Store(access, value));
            fields.push(access);
        }
        for access in fields {
            let value = self.add(Op::Load(access));
            self.keep(value);
        }
    }

    fn checked(&mut self) {
        use BinaryOp::*;
        let (op, test) = self.pick(&[(Add, AddOverflows), (Sub, SubOverflows), (Mul, MulOverflows)]);
        let (a, b) = (self.kept(Kind::Word), self.operand(Kind::Word));
        let state = self.state();
        self.graph.states[state].values.extend([a, b]);
        let early = (self.below(2) == 0).then(|| self.add(Op::Binary(op, a, b)));
        self.graph.states[state].values.extend(early);
        let condition = self.add(Op::Binary(test, a, b));
        self.guard(condition, false, state);
        let result = early.unwrap_or_else(|| self.add(Op::Binary(op, a, b)));
        self.keep(result);
    }

    fn call(&mut self) {
        let (a, b) = (self.operand(Kind::Word), self.operand(Kind::Word));
        let host = |name, shim: perigord_graph::host_function!(fn(&mut [u64; 2])), first, results, effects, state| {
            let arguments = [first, b].into_iter().collect();
            Op::CallHost(Box::new(HostCall { name, shim: shim as usize, arguments, results, effects, state }))
        };
        let (op, results) = match self.below(3) {
            0 => (host("mix", engine::mix, a, 2, self.pick(&[Effects::Pure, Effects::Writes]), None), 2),
            1 => {
                let thread = self.constant(self.thread.address() as u64);
                (host("walk", engine::walk, thread, 1, Effects::Guest, Some(self.state())), 1)
            }
            _ => {
                let arguments = (0..2 * self.below(8)).map(|_| self.operand(Kind::Word)).collect();
                let (state, entry) = (self.state(), self.constant(self.thread.stubs().interpret as u64));
                let entry = match self.below(3) {
                    0 => entry,
                    1 => self.with_constant(BinaryOp::Or, entry, 0),
                    _ => {
                        let offset = 8 * (MEMORY_WORDS as i32 - 1);
                        self.add(Op::Load(Access { base: self.base, offset, width: Width::Word, alias: Alias::ANY }))
                    }
                };
                let call = GuestCall { entry, function: a, arguments, target: None, bonus: 1.0, state };
                (Op::CallGuest(Box::new(call)), 2)
            }
        };
        let call = self.add(op);
        for index in 0..results {
            let result = self.add(Op::Result { call, index, kind: Kind::Word });
            self.keep(result);
        }
    }

    fn branch(&mut self, condition: Value) -> [Block; 2] {
        let (then, otherwise) = (self.graph.add_block(), self.graph.add_block());
        let probability = self.pick(&[0.0, 0.3, 0.9, 1.0]);
        self.graph.blocks[self.block].terminator =
            Terminator::Branch { condition, then, otherwise, probability, state: None };
        [then, otherwise]
    }

    fn jump(&mut self, target: Block, first: Option<Value>) {
        let kinds: Vec<_> = self.graph.blocks[target].params.iter().map(|&param| self.graph.kind(param)).collect();
        let rest = kinds.into_iter().skip(first.iter().len()).map(|kind| self.operand(kind));
        let arguments = first.into_iter().chain(rest).collect();
        self.graph.blocks[self.block].terminator = Terminator::Jump(target, arguments);
    }

    fn add_params(&mut self, block: Block) {
        for _ in 0..self.below(self.window.min(12)) {
            let kind = self.kind();
            self.graph.add_param(block, kind);
        }
    }

    fn enter(&mut self, block: Block) {
        self.block = block;
        self.graph.blocks[block].params.clone().into_iter().for_each(|param| self.keep(param));
    }

    /// Fills a block and those after it, and forgets their values.
    fn arm(&mut self, block: Block, depth: usize, end: impl FnOnce(&mut Self)) {
        let (words, floats, length) = (self.words.len(), self.floats.len(), self.below(10));
        self.block = block;
        self.sequence(length, depth);
        end(self);
        self.words.truncate(words);
        self.floats.truncate(floats);
    }

    fn diamond(&mut self, depth: usize) {
        let (condition, join, leaves) = (self.condition(), self.graph.add_block(), self.below(12) == 0);
        self.add_params(join);
        let [then, otherwise] = self.branch(condition);
        self.arm(then, depth, |this| if leaves { this.finish() } else { this.jump(join, None) });
        self.arm(otherwise, depth, |this| this.jump(join, None));
        self.enter(join);
    }

    fn counted_loop(&mut self, depth: usize) {
        let (header, zero) = (self.graph.add_block(), self.constant(0));
        let counter = self.graph.add_param(header, Kind::Word);
        self.add_params(header);
        self.jump(header, Some(zero));
        self.enter(header);
        let (before_test, trips) = (self.below(4), self.below(4) as u64);
        self.sequence(before_test, depth);
        let condition = self.with_constant(BinaryOp::Lt, counter, trips);
        let [body, exit] = self.branch(condition);
        self.arm(body, depth, |this| {
            let next = this.with_constant(BinaryOp::Add, counter, 1);
            this.jump(header, Some(next));
        });
        self.block = exit;
    }

    fn finish(&mut self) {
        self.graph.blocks[self.block].terminator = if self.below(4) == 0 {
            Terminator::Deoptimize { state: self.state(), reason: Reason(0) }
        } else {
            let mut payload = self.operand(Kind::Word);
            for _ in 0..self.window {
                let op = Op::Binary(BinaryOp::Xor, payload, self.kept(Kind::Word));
                payload = self.add(op);
            }
            Terminator::Return { tag: self.operand(Kind::Word), payload }
        };
    }
}
