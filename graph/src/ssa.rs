//! The graph: blocks of instructions in SSA form, with block parameters in place of phis.
//!
//! The graph of a guest function takes the function's word and then a tag and a payload for each parameter. It returns
//! a tag and a payload. Control flow is reducible. A branch's targets have no parameters and no other predecessor, so
//! no edge is critical.

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Alias, BinaryOp, Effects, Kind, UnaryOp, Width};

/// An instruction, and the word that it defines, if any.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "b");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct State(u32);
entity_impl!(State, "s");

/// Where the interpreter resumes, with everything that was constant there. Only the runtime looks inside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Point(pub u32);

/// Why a guard exists. Only the runtime looks inside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reason(pub u32);

/// A guest function's code. Only the partial evaluator looks inside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target(pub u32);

pub type Values = SmallVec<[Value; 4]>;

/// Memory at `base + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub base: Value,
    pub offset: i32,
    pub width: Width,
    pub alias: Alias,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// In no block; usable everywhere.
    Const(Kind, u64),
    /// A parameter of the block that lists it.
    Param(Kind),
    /// In no block. The address `offset` bytes into an object that was never allocated. Only frame states use it.
    Virtual {
        object: u32,
        offset: i32,
    },
    Unary(UnaryOp, Value),
    Binary(BinaryOp, Value, Value),
    /// The second operand if the first, a boolean, is true, else the third.
    Select(Value, Value, Value),
    /// Safe only behind the guards and branches that come before it.
    Load(Access),
    Store(Access, Value),
    /// A new heap object of `size` bytes, a multiple of 8 up to [`crate::abi::MAX_SMALL_OBJECT`]. Its contents are
    /// undefined until stored, the header included. It never collects.
    Alloc {
        size: u32,
    },
    /// The write barrier, for a store into `object` of a guest value with this tag. It is needless when the tag is
    /// below [`crate::abi::FIRST_REFERENCE_TAG`], or when no poll or stateful call has run since the object's
    /// allocation or its last barrier for a reference. A back end may ignore the tag.
    Barrier {
        object: Value,
        tag: Value,
    },
    /// Charges bytes that were not allocated to the collector's budget.
    Charge {
        size: u32,
    },
    /// Deoptimizes unless the boolean `condition` equals `expected`. The state is valid whatever the condition is.
    Guard {
        condition: Value,
        expected: bool,
        state: State,
        reason: Reason,
    },
    /// A safepoint. It may collect or deoptimize; if it goes on, it has written nothing. An `entry` poll also checks
    /// the stack, and is dropped from an inlined callee and from a graph that calls no guest code.
    Poll {
        state: State,
        entry: bool,
    },
    CallHost(Box<HostCall>),
    /// May do anything. Its two results are a tag and a payload.
    CallGuest(Box<GuestCall>),
    /// One result of a call. These come straight after their call.
    Result {
        call: Value,
        index: u32,
        kind: Kind,
    },
}

/// A call of a host's `fn(*mut u64)`, which reads the arguments from the buffer and writes the results over them.
#[derive(Clone, Debug, PartialEq)]
pub struct HostCall {
    pub name: &'static str,
    pub shim: usize,
    pub arguments: Values,
    pub results: u32,
    pub effects: Effects,
    /// Present exactly when [`Effects::needs_state`]. It describes the return, without the results.
    pub state: Option<State>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct GuestCall {
    /// The address to call.
    pub entry: Value,
    pub function: Value,
    /// A tag and a payload for each argument. With a `target`, they match the parameters of its graph.
    pub arguments: Values,
    /// Known for a direct call.
    pub target: Option<Target>,
    /// The call site's inlining hint; 1 by default.
    pub bonus: f32,
    /// Describes the return, without the results. It becomes the parent of an inlined callee's states.
    pub state: State,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Terminator {
    /// The block is still being built, or was abandoned and cannot be reached.
    Open,
    Jump(Block, Values),
    /// `probability` is that of `then`. Straight after partial evaluation a branch has a state, with which it becomes a
    /// guard if every path from one of its targets deoptimizes.
    Branch {
        condition: Value,
        then: Block,
        otherwise: Block,
        probability: f32,
        state: Option<State>,
    },
    Return {
        tag: Value,
        payload: Value,
    },
    Deoptimize {
        state: State,
        reason: Reason,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub body: Values,
    pub terminator: Terminator,
}

/// What the interpreter needs to take over one guest activation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FrameState {
    /// The call in the activation that this one was inlined into.
    pub parent: Option<State>,
    pub point: Point,
    /// The words that `point` leaves open. Their order and number are fixed; their kinds are not, since only their bits
    /// count.
    pub values: Vec<Value>,
    /// The virtual objects that this state and its parents reach. Only the list of the innermost state is read.
    pub objects: Vec<VirtualObject>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VirtualObject {
    /// The name by which [`Op::Virtual`] refers to it.
    pub object: u32,
    pub size: u32,
    /// The stores that rebuild it, as offset, width and value, to be made in this order.
    pub fields: Vec<(u32, Width, Value)>,
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub ops: PrimaryMap<Value, Op>,
    /// The first block is the entry. Its parameters are the graph's.
    pub blocks: PrimaryMap<Block, BlockData>,
    pub states: PrimaryMap<State, FrameState>,
    /// The commonest constants: tags, booleans and sizes.
    small_words: [Option<Value>; 32],
    constants: FxHashMap<(Kind, u64), Value>,
    pub(crate) places: Option<Box<crate::place::Places>>,
}

impl Graph {
    #[inline]
    pub fn entry(&self) -> Block {
        Block::from_u32(0)
    }

    #[inline]
    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData { params: Vec::new(), body: Values::new(), terminator: Terminator::Open })
    }

    #[inline]
    pub fn add_param(&mut self, block: Block, kind: Kind) -> Value {
        let param = self.ops.push(Op::Param(kind));
        self.blocks[block].params.push(param);
        param
    }

    /// Appends an instruction as it is, without folding.
    #[inline]
    pub fn append(&mut self, block: Block, op: Op) -> Value {
        let value = self.ops.push(op);
        self.blocks[block].body.push(value);
        value
    }

    /// Moves the instructions and the terminator of `next`, which has no parameters, to the end of `block`.
    pub fn absorb(&mut self, block: Block, next: Block) {
        let BlockData { body, terminator, .. } = &mut self.blocks[next];
        let (body, terminator) = (std::mem::take(body), std::mem::replace(terminator, Terminator::Open));
        self.blocks[block].body.extend_from_slice(&body);
        self.blocks[block].terminator = terminator;
    }

    /// Equal constants are one value.
    #[inline]
    pub fn constant(&mut self, kind: Kind, bits: u64) -> Value {
        match self.small_words.get_mut(bits as usize).filter(|_| kind == Kind::Word) {
            Some(small) => *small.get_or_insert_with(|| self.ops.push(Op::Const(kind, bits))),
            None => self.large_constant(kind, bits),
        }
    }

    fn large_constant(&mut self, kind: Kind, bits: u64) -> Value {
        *self.constants.entry((kind, bits)).or_insert_with(|| self.ops.push(Op::Const(kind, bits)))
    }

    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        match self.ops[value] {
            Op::Const(_, bits) => Some(bits),
            _ => None,
        }
    }

    /// The kind of the word that an instruction defines.
    #[inline]
    pub fn kind(&self, mut value: Value) -> Kind {
        loop {
            match self.ops[value] {
                Op::Const(kind, _) | Op::Param(kind) | Op::Result { kind, .. } => return kind,
                Op::Unary(op, _) => return op.result_kind(),
                Op::Binary(op, ..) => return op.result_kind(),
                Op::Load(access) => return access.width.kind(),
                Op::Select(_, then, _) => value = then,
                _ => return Kind::Word,
            }
        }
    }
}

impl Op {
    /// Visits the operands, but not the values of the state.
    #[inline(always)]
    pub fn for_each_operand(&self, mut visit: impl FnMut(Value)) {
        match self {
            Op::Const(..) | Op::Param(_) | Op::Virtual { .. } | Op::Alloc { .. } => {}
            Op::Charge { .. } | Op::Poll { .. } => {}
            Op::Unary(_, a) | Op::Guard { condition: a, .. } | Op::Result { call: a, .. } => visit(*a),
            Op::Binary(_, a, b) | Op::Barrier { object: a, tag: b } => [*a, *b].into_iter().for_each(visit),
            Op::Select(a, b, c) => [*a, *b, *c].into_iter().for_each(visit),
            Op::Load(access) => visit(access.base),
            Op::Store(access, value) => [access.base, *value].into_iter().for_each(visit),
            Op::CallHost(call) => call.arguments.iter().copied().for_each(visit),
            Op::CallGuest(call) => [call.entry, call.function].iter().chain(&call.arguments).copied().for_each(visit),
        }
    }

    #[inline]
    pub fn state(&self) -> Option<State> {
        match self {
            Op::Guard { state, .. } | Op::Poll { state, .. } => Some(*state),
            Op::CallHost(call) => call.state,
            Op::CallGuest(call) => Some(call.state),
            _ => None,
        }
    }
}

impl Terminator {
    #[inline]
    pub fn successors(&self) -> SmallVec<[Block; 2]> {
        match *self {
            Terminator::Jump(target, _) => SmallVec::from_slice(&[target]),
            Terminator::Branch { then, otherwise, .. } => SmallVec::from_buf([then, otherwise]),
            _ => SmallVec::new(),
        }
    }
}
