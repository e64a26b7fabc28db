//! Makes a graph that is already folded, so that neither partial evaluation nor a pass leaves easy work behind.
//!
//! Every method names the open block that it appends to, so a caller can keep many blocks open and switch between them
//! freely. A block's dominator is fixed when the block is made, and a block is closed before any block that it
//! dominates exists. So whatever was computed or learned in a dominator can be used at once.
//!
//! An operand of the wrong kind is cast, since only its bits count.

mod facts;
mod fold;
mod range;
mod scopes;

use perigord_graph::entity::{EntityRef, PrimaryMap};
use perigord_graph::{
    Access, Alias, BinaryOp, Block, Effects, FrameState, Graph, GuestCall, HostCall, Kind, Op, Reason, State,
    Terminator, UnaryOp, Value, Values, Width, abi,
};
use smallvec::SmallVec;

pub(crate) use range::Range;
pub(crate) use scopes::Dominators;
use scopes::{Chain, Chains, ScopedMap};

/// A pure computation, for value numbering.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Unary(UnaryOp, Value),
    Binary(BinaryOp, Value, Value),
    Select(Value, Value, Value),
    /// A base, an offset and a size.
    Immutable(Value, i32, u8),
}

#[derive(Clone, Copy)]
struct Info {
    /// Holds wherever the value can be used.
    range: Range,
    /// Narrower ranges, each of which holds below some block.
    facts: Chain,
    block: Block,
    kind: Kind,
    form: Form,
}

/// What more there is to know about a value than its own range.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Plain,
    /// It is another value plus a constant.
    Sum,
    Condition,
}

/// A graph under construction.
pub struct Builder {
    graph: Graph,
    dominators: Dominators,
    values: PrimaryMap<Value, Info>,
    ranges: Chains<Range>,
    numbers: ScopedMap<Key, Value>,
    /// For `(x, y)`, a bound on the exact difference `x - y`.
    differences: ScopedMap<(Value, Value), i64>,
    pure_calls: ScopedMap<(usize, Values), Values>,
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

impl Builder {
    /// Starts a graph with an open entry block.
    pub fn new() -> Self {
        Self::with_capacity(256)
    }

    pub fn with_capacity(values: usize) -> Self {
        let mut graph = Graph::default();
        graph.ops.reserve(values);
        graph.blocks.reserve(values / 2);
        graph.states.reserve(values / 16);
        graph.add_block();
        Self {
            graph,
            dominators: Dominators::with_capacity(values / 2),
            values: PrimaryMap::with_capacity(values),
            ranges: Chains::with_capacity(values / 4),
            numbers: ScopedMap::with_capacity(values / 2),
            differences: ScopedMap::with_capacity(0),
            pure_calls: ScopedMap::with_capacity(0),
        }
    }

    #[inline]
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// See [`Graph::record_places`].
    pub fn record_places(&mut self, original: Option<&Graph>) {
        self.graph.record_places(original);
    }

    /// See [`Graph::stamp`].
    #[inline]
    pub fn stamp(&mut self, place: impl FnOnce(&Graph) -> Option<perigord_graph::Place>) {
        self.graph.stamp(place);
    }

    pub fn finish(self) -> Graph {
        self.graph
    }

    pub fn entry(&self) -> Block {
        self.graph.entry()
    }

    pub fn is_open(&self, block: Block) -> bool {
        matches!(self.graph.blocks[block].terminator, Terminator::Open)
    }

    #[inline]
    pub fn kind(&self, value: Value) -> Kind {
        self.values[value].kind
    }

    /// Adds a parameter to the graph.
    pub fn parameter(&mut self, kind: Kind) -> Value {
        self.add_param(self.entry(), kind, Range::ALL)
    }

    #[inline]
    pub fn constant(&mut self, kind: Kind, bits: u64) -> Value {
        let value = self.graph.constant(kind, bits);
        if value.index() == self.values.len() {
            self.describe(self.entry(), kind, Range::exactly(bits as i64));
        }
        value
    }

    #[inline]
    pub fn word(&mut self, bits: u64) -> Value {
        self.constant(Kind::Word, bits)
    }

    pub fn add_state(&mut self, state: FrameState) -> State {
        self.graph.states.push(state)
    }

    /// The same bits in a value of this kind.
    #[inline]
    pub fn cast(&mut self, block: Block, value: Value, kind: Kind) -> Value {
        match (self.kind(value), kind) {
            (Kind::Word, Kind::Float) => self.unary(block, UnaryOp::BitsToFloat, value),
            (Kind::Float, Kind::Word) => self.unary(block, UnaryOp::FloatToBits, value),
            _ => value,
        }
    }

    /// Only loads of [`Alias::IMMUTABLE`] are numbered here; the optimizer deals with the others.
    pub fn load(&mut self, block: Block, access: Access) -> Value {
        let access = self.address(block, access);
        self.load_folded(block, access)
    }

    pub(crate) fn load_folded(&mut self, block: Block, access: Access) -> Value {
        let (kind, range) = (access.width.kind(), Range::of_width(access.width));
        if access.alias != Alias::IMMUTABLE {
            return self.append(block, Op::Load(access), kind, range);
        }
        let key = Key::Immutable(access.base, access.offset, access.width.bytes() as u8);
        if let Some(value) = self.numbers.get(&self.dominators, block, &key) {
            return self.as_loaded(block, value, access.width);
        }
        let value = self.append(block, Op::Load(access), kind, range);
        self.numbers.insert(block, key, value);
        value
    }

    pub fn store(&mut self, block: Block, access: Access, value: Value) -> Value {
        let access = self.address(block, access);
        self.store_folded(block, access, value)
    }

    pub(crate) fn store_folded(&mut self, block: Block, mut access: Access, value: Value) -> Value {
        let mut value = self.refine(block, value);
        if access.alias == Alias::IMMUTABLE {
            self.numbers.insert(block, Key::Immutable(access.base, access.offset, access.width.bytes() as u8), value);
        }
        if access.width.bytes() == 8 {
            value = self.uncast(value);
            if let Some(bits) = self.graph.as_constant(value) {
                value = self.word(bits);
            }
            access.width = if self.kind(value) == Kind::Float { Width::Float } else { Width::Word };
        } else {
            value = self.cast(block, value, Kind::Word);
        }
        self.append(block, Op::Store(access, value), Kind::Word, Range::ALL)
    }

    /// What a load of this width gives after `stored` was stored with a width of the same size.
    pub(crate) fn as_loaded(&mut self, block: Block, stored: Value, width: Width) -> Value {
        match width {
            Width::Word | Width::Float => self.cast(block, stored, width.kind()),
            _ => self.unary(block, UnaryOp::Extend(width), stored),
        }
    }

    /// Deoptimizes unless `condition` equals `expected`. Returns false, with the block closed, if it never does.
    pub fn guard(&mut self, block: Block, condition: Value, expected: bool, state: State, reason: Reason) -> bool {
        let condition = self.cast(block, condition, Kind::Word);
        let (condition, negated) = self.strip_negation(condition);
        let expected = expected != negated;
        if let Some(bits) = self.known(block, condition) {
            if (bits != 0) != expected {
                self.deoptimize(block, state, reason);
            }
            return (bits != 0) == expected;
        }
        if let Some(parts) = self.conjuncts(condition, expected) {
            return parts.into_iter().all(|part| self.guard(block, part, expected, state, reason));
        }
        self.append(block, Op::Guard { condition, expected, state, reason }, Kind::Word, Range::ALL);
        self.assume(block, condition, expected);
        true
    }

    /// Calls a host function whose results have these kinds. A repeated pure call is merged.
    pub fn call_host(&mut self, block: Block, mut call: HostCall, kinds: &[Kind]) -> Values {
        call.results = kinds.len() as u32;
        for argument in &mut call.arguments {
            *argument = self.refine(block, *argument);
        }
        let key = (call.effects == Effects::Pure).then(|| (call.shim, call.arguments.clone()));
        if let Some(results) = key.as_ref().and_then(|key| self.pure_calls.get(&self.dominators, block, key))
            && results.len() == kinds.len()
        {
            return results;
        }
        let call = self.append(block, Op::CallHost(Box::new(call)), Kind::Word, Range::ALL);
        let results: Values = (0..).zip(kinds).map(|(index, &kind)| self.result(block, call, index, kind)).collect();
        if let Some(key) = key {
            self.pure_calls.insert(block, key, results.clone());
        }
        results
    }

    /// Calls a guest function, and returns the tag and the payload of its result.
    pub fn call_guest(&mut self, block: Block, mut call: GuestCall) -> (Value, Value) {
        for operand in [&mut call.entry, &mut call.function].into_iter().chain(&mut call.arguments) {
            *operand = self.operand(block, *operand, Kind::Word);
        }
        let call = self.append(block, Op::CallGuest(Box::new(call)), Kind::Word, Range::ALL);
        (self.result(block, call, 0, Kind::Word), self.result(block, call, 1, Kind::Word))
    }

    /// Appends any instruction, folded where possible. If one that defines no word folds away, the result is a
    /// constant. A guard that always fails stays a guard, so that the block stays open. Calls are appended as they are,
    /// for their results to follow.
    pub fn emit(&mut self, block: Block, op: Op) -> Value {
        match op {
            Op::Const(kind, bits) => self.constant(kind, bits),
            Op::Param(kind) => self.add_param(block, kind, Range::ALL),
            Op::Virtual { .. } => {
                self.describe(self.entry(), Kind::Word, Range::ALL);
                self.graph.ops.push(op)
            }
            Op::Unary(op, a) => self.unary(block, op, a),
            Op::Binary(op, a, b) => self.binary(block, op, a, b),
            Op::Select(condition, a, b) => self.select(block, condition, a, b),
            Op::Load(access) => self.load(block, access),
            Op::Store(access, value) => self.store(block, access, value),
            Op::Alloc { .. } => self.append(block, op, Kind::Word, Range::ADDRESS),
            Op::Barrier { object, tag } => {
                if self.range(block, tag).within(Range::new(0, abi::FIRST_REFERENCE_TAG as i64 - 1)) {
                    return self.word(0);
                }
                let (object, tag) = (self.operand(block, object, Kind::Word), self.operand(block, tag, Kind::Word));
                self.append(block, Op::Barrier { object, tag }, Kind::Word, Range::ALL)
            }
            Op::Guard { condition, expected, state, reason } => {
                if !self.guard(block, condition, expected, state, reason) {
                    self.reopen(block);
                    let condition = self.word(0);
                    let never = Op::Guard { condition, expected: true, state, reason };
                    self.append(block, never, Kind::Word, Range::ALL);
                }
                self.word(0)
            }
            Op::Result { call, index, kind } => self.result(block, call, index, kind),
            Op::Charge { .. } | Op::Poll { .. } | Op::CallHost(_) | Op::CallGuest(_) => {
                self.append(block, op, Kind::Word, Range::ALL)
            }
        }
    }

    /// Closes the block, and opens one for each outcome. Ask [`Builder::known`] first: this always makes a branch.
    pub fn branch(&mut self, block: Block, condition: Value, probability: f32, state: Option<State>) -> (Block, Block) {
        let condition = self.cast(block, condition, Kind::Word);
        let (condition, negated) = self.strip_negation(condition);
        let (then, otherwise) = (self.add_block(block), self.add_block(block));
        let probability = if negated { 1.0 - probability } else { probability };
        self.close(block, Terminator::Branch { condition, then, otherwise, probability, state });
        self.assume(then, condition, true);
        self.assume(otherwise, condition, false);
        if negated { (otherwise, then) } else { (then, otherwise) }
    }

    /// Joins open blocks, each of which brings the same number of values. Returns the open block where they meet and
    /// the merged values; only those that differ become parameters. A single block is returned as it is.
    pub fn merge<V: AsRef<[Value]>>(&mut self, edges: &[(Block, V)]) -> (Block, Vec<Value>) {
        if let [(block, values)] = edges {
            return (*block, values.as_ref().to_vec());
        }
        let blocks: SmallVec<[Block; 4]> = edges.iter().map(|edge| edge.0).collect();
        let merge = self.join(&blocks);
        let merged = (0..edges[0].1.as_ref().len()).map(|index| {
            let inputs: Values = edges.iter().map(|edge| edge.1.as_ref()[index]).collect();
            self.phi(merge, &blocks, &inputs, None)
        });
        (merge, merged.collect())
    }

    /// Closes the blocks with jumps to a new one. [`Builder::phi`] adds its parameters.
    pub fn join(&mut self, blocks: &[Block]) -> Block {
        let dominator = blocks[1..].iter().fold(blocks[0], |a, &b| self.dominators.common(a, b));
        let merge = self.add_block(dominator);
        for &block in blocks {
            self.close(block, Terminator::Jump(merge, Values::new()));
        }
        merge
    }

    /// The value in `merge` that is `inputs[i]` when control came from `blocks[i]`. A new parameter has the given kind,
    /// or else that of the first input that is not a constant.
    pub fn phi(&mut self, merge: Block, blocks: &[Block], inputs: &[Value], kind: Option<Kind>) -> Value {
        if inputs.iter().all(|&input| input == inputs[0]) {
            return inputs[0];
        }
        let mut ranges = blocks.iter().zip(inputs).map(|(&block, &input)| self.range(block, input));
        let first = ranges.next().unwrap_or(Range::ALL);
        let range = ranges.fold(first, Range::union);
        let variable = inputs.iter().find(|&&input| self.graph.as_constant(input).is_none());
        let kind = kind.unwrap_or_else(|| self.kind(*variable.unwrap_or(&inputs[0])));
        if let Some(bits) = range.constant() {
            return self.constant(kind, bits);
        }
        for (&block, &input) in blocks.iter().zip(inputs) {
            self.pass(block, input, kind);
        }
        self.add_param(merge, kind, if kind == Kind::Word { range } else { Range::ALL })
    }

    /// Closes the block with a jump to a new loop header, which has a parameter for each of `values`.
    pub fn loop_header(&mut self, block: Block, values: &[Value]) -> (Block, Vec<Value>) {
        let header = self.join(&[block]);
        let params = values.iter().map(|&value| self.loop_phi(header, block, value, self.kind(value)));
        (header, params.collect())
    }

    /// Adds a parameter to a header that `entry` jumps to, and that has no back edge yet.
    pub fn loop_phi(&mut self, header: Block, entry: Block, initial: Value, kind: Kind) -> Value {
        self.pass(entry, initial, kind);
        self.add_param(header, kind, Range::ALL)
    }

    /// Closes the block with a jump back to a header that dominates it.
    pub fn back_edge(&mut self, block: Block, header: Block, values: &[Value]) {
        debug_assert_eq!(values.len(), self.graph.blocks[header].params.len());
        self.close(block, Terminator::Jump(header, Values::with_capacity(values.len())));
        for (index, &value) in values.iter().enumerate() {
            let param = self.graph.blocks[header].params[index];
            self.pass(block, value, self.kind(param));
        }
    }

    /// Closes the block with a return.
    pub fn ret(&mut self, block: Block, tag: Value, payload: Value) {
        let (tag, payload) = (self.operand(block, tag, Kind::Word), self.operand(block, payload, Kind::Word));
        self.close(block, Terminator::Return { tag, payload });
    }

    /// Closes the block with a deoptimization.
    pub fn deoptimize(&mut self, block: Block, state: State, reason: Reason) {
        self.close(block, Terminator::Deoptimize { state, reason });
    }

    /// Takes a block's terminator back, which abandons every block that it dominates.
    pub fn reopen(&mut self, block: Block) {
        self.graph.blocks[block].terminator = Terminator::Open;
    }

    pub(crate) fn reserve(&mut self, block: Block, instructions: usize) {
        self.graph.blocks[block].body.reserve(instructions);
    }

    pub(crate) fn dominators(&self) -> &Dominators {
        &self.dominators
    }

    /// The block that defines a value; the entry for a constant.
    #[inline]
    pub fn block_of(&self, value: Value) -> Block {
        self.values[value].block
    }

    /// The value that a cast was made from, or the value itself.
    pub(crate) fn uncast(&self, value: Value) -> Value {
        match self.graph.ops[value] {
            Op::Unary(UnaryOp::FloatToBits | UnaryOp::BitsToFloat, source) => source,
            _ => value,
        }
    }

    /// Adds an argument to the jump that ends `block`.
    fn pass(&mut self, block: Block, value: Value, kind: Kind) {
        let value = self.cast(block, value, kind);
        if let Terminator::Jump(_, arguments) = &mut self.graph.blocks[block].terminator {
            arguments.push(value);
        }
    }

    fn result(&mut self, block: Block, call: Value, index: u32, kind: Kind) -> Value {
        self.append(block, Op::Result { call, index, kind }, kind, Range::ALL)
    }

    fn close(&mut self, block: Block, terminator: Terminator) {
        debug_assert!(self.is_open(block), "{block} is closed");
        self.graph.blocks[block].terminator = terminator;
    }

    fn add_block(&mut self, dominator: Block) -> Block {
        self.dominators.add(dominator);
        self.graph.add_block()
    }

    fn add_param(&mut self, block: Block, kind: Kind, range: Range) -> Value {
        self.describe(block, kind, range);
        self.graph.add_param(block, kind)
    }

    #[inline]
    fn append(&mut self, block: Block, op: Op, kind: Kind, range: Range) -> Value {
        let form = match op {
            Op::Binary(BinaryOp::Add, _, addend) if self.graph.as_constant(addend).is_some() => Form::Sum,
            Op::Binary(op, ..) if op.is_condition() => Form::Condition,
            _ => Form::Plain,
        };
        self.values.push(Info { range, facts: Chain::EMPTY, block, kind, form });
        self.graph.append(block, op)
    }

    fn describe(&mut self, block: Block, kind: Kind, range: Range) {
        self.values.push(Info { range, facts: Chain::EMPTY, block, kind, form: Form::Plain });
    }

    /// Reuses a computation from a dominator, or appends it.
    fn number(&mut self, block: Block, key: Key, op: Op, kind: Kind, range: Range) -> Value {
        let fresh = self.graph.ops.next_key();
        match self.numbers.get_or_insert(&self.dominators, block, key, fresh) {
            Some(value) => self.refine(block, value),
            None => self.append(block, op, kind, range),
        }
    }
}
