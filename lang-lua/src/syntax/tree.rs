//! The resolved syntax tree, which lies in one arena for each chunk.
//!
//! The parser and the reader of binary chunks both guarantee what the node builder relies on:
//!
//! - Every index is in range, and a local is named only inside its scope.
//! - A `goto` names a label of an enclosing block and enters no local's scope; a `break` is inside a loop.
//! - `...` occurs only in a vararg function, and [`ExprKind::Previous`] only where a chain puts it.
//! - Depth is bounded, so a recursive walk cannot exhaust the stack.
//!
//! Lines are those that PUC Lua gives to the matching instruction, since messages and line hooks expose them.

use bumpalo::Bump;
use perigord_runtime::instrument::Span;
use self_cell::{MutBorrow, self_cell};
use smallvec::SmallVec;

use super::packed::Items;
use super::strings::Texts;

/// An index into [`Chunk::strings`]. Equal strings of a chunk have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StringId(pub u32);

/// An index into `Chunk::functions`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FunctionId(pub u32);

/// An index into [`Function::locals`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalId(pub u32);

/// An index into [`Function::labels`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LabelId(pub u32);

/// An index into [`Function::gotos`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GotoId(pub u32);

/// After a line, a name stands for a compile-time constant, or no longer does.
#[derive(Clone, Copy, Debug)]
pub struct ConstantChange {
    pub line: u32,
    pub name: StringId,
    pub value: Option<Constant>,
}

/// See [`Chunk::span`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SpanId(pub(super) u32);

/// The line of everything in a stripped function.
pub const NO_LINE: u32 = 0;

/// Where jumps may lead to more labels than this, each is looked up, and does not skip those before it.
pub const MAX_SKIPPED_LABELS: usize = 64;

/// The most lines of one expression over which line events are exact.
pub(super) const MAX_LAG: u16 = u16::MAX;

type FunctionList<'a> = Vec<Function<'a>>;

self_cell!(
    pub(super) struct Functions {
        // Nothing is added once the functions are made, so threads can share them.
        owner: MutBorrow<Bump>,
        #[covariant]
        dependent: FunctionList,
    }
);

impl std::fmt::Debug for Functions {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.borrow_dependent().fmt(f)
    }
}

#[derive(Debug)]
pub struct Chunk {
    /// The name given to `load`.
    pub source: Box<[u8]>,
    pub strings: Texts,
    /// The outermost function comes first, and every function after the one that holds it.
    pub(super) functions: Functions,
    /// The items of the packed constructors.
    pub(super) data: Vec<u8>,
    pub(super) spans: Vec<Span>,
    /// In order, for a debugger.
    pub constant_changes: Vec<ConstantChange>,
    /// Whether lines and the names of variables are gone.
    pub stripped: bool,
    /// The bytes that all this takes.
    pub footprint: usize,
}

impl Chunk {
    pub const MAIN: FunctionId = FunctionId(0);

    /// Only a source text that was parsed for tools has spans.
    #[inline]
    pub fn span(&self, id: SpanId) -> Option<Span> {
        self.spans.get((id.0 as usize).wrapping_sub(1)).copied()
    }

    #[inline]
    pub fn string(&self, id: StringId) -> &[u8] {
        self.strings.get(id)
    }

    #[inline]
    pub fn function(&self, id: FunctionId) -> &Function<'_> {
        &self.functions.borrow_dependent()[id.0 as usize]
    }

    /// The items of an [`ExprKind::Packed`].
    pub fn items(&self, start: u32) -> Items<'_> {
        Items::new(&self.data, start)
    }
}

#[derive(Debug, Default)]
pub struct Function<'a> {
    /// Zero for a main chunk.
    pub first_line: u32,
    /// The line of the closing `end`, or of the last token of a main chunk.
    pub last_line: u32,
    pub span: SpanId,
    /// How many of the first locals are parameters.
    pub parameters: u8,
    pub is_vararg: bool,
    pub locals: Vec<Local>,
    pub upvalues: SmallVec<[Upvalue; 1]>,
    pub labels: Vec<Label>,
    /// Where each `goto` leads.
    pub gotos: Vec<LabelId>,
    pub body: Block<'a>,
    /// What its own statements take in the arena.
    pub tree_bytes: usize,
}

impl Function<'_> {
    pub(super) fn outside_bytes(&self) -> usize {
        let jumps = size_of_val(&self.labels[..]) + size_of_val(&self.gotos[..]);
        self.locals.capacity() * size_of::<Local>() + self.upvalues.capacity() * size_of::<Upvalue>() + jumps
    }

    #[inline]
    pub fn local(&self, id: LocalId) -> &Local {
        &self.locals[id.0 as usize]
    }
}

/// A variable that exists at run time; compile-time constants are replaced by their values.
#[derive(Clone, Debug)]
pub struct Local {
    pub name: Option<StringId>,
    /// How many locals are in scope before this one.
    pub position: u8,
    /// Whether an inner function names it.
    pub captured: bool,
    /// Whether any function assigns to it after its declaration.
    pub assigned: bool,
}

#[derive(Clone, Debug)]
pub struct Upvalue {
    pub name: Option<StringId>,
    /// Meaningless in a chunk's outermost function, whose upvalues are fresh.
    pub origin: Variable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variable {
    Local(LocalId),
    Upvalue(u8),
}

#[derive(Clone, Debug)]
pub struct Label {
    /// How many locals are in scope after a jump to here.
    pub locals: u8,
    /// Whether only labels follow, so that the scope of the block's locals has ended.
    pub ends_block: bool,
    /// Whether a `goto` further down leads here, or jumps to more than [`MAX_SKIPPED_LABELS`] labels are under way.
    pub heads_loop: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Block<'a> {
    pub statements: &'a [Stat<'a>],
    /// The line of the block's last token, or of the token before an empty block.
    pub last_line: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Stat<'a> {
    pub kind: StatKind<'a>,
    /// The line of the statement's own operation: the store, the jump, a `for` loop's step.
    pub line: u32,
    pub span: SpanId,
}

impl<'a> Stat<'a> {
    pub(super) fn new(kind: StatKind<'a>, line: u32) -> Self {
        Stat { kind, line, span: SpanId::default() }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum StatKind<'a> {
    /// Declares `count` consecutive locals. `close` is the index among them of a to-be-closed one.
    Local {
        first: LocalId,
        count: u8,
        close: Option<u8>,
        values: &'a [Expr<'a>],
    },
    LocalFunction(LocalId, FunctionId),
    /// Each target is a variable or an index.
    Assign {
        targets: &'a [Expr<'a>],
        values: &'a [Expr<'a>],
    },
    Call(Expr<'a>),
    Do(Block<'a>),
    While(&'a Guarded<'a>),
    /// The condition is in the scope of the body's locals.
    Repeat(&'a Guarded<'a>),
    If {
        arms: &'a [Guarded<'a>],
        otherwise: Option<&'a Block<'a>>,
    },
    /// Two or three values; three hidden locals and the variable.
    NumericFor(&'a For<'a>),
    /// At least one value; four hidden locals and at least one variable.
    GenericFor(&'a For<'a>),
    Return(&'a [Expr<'a>]),
    Break,
    Goto(GotoId),
    Label(LabelId),
}

#[derive(Clone, Copy, Debug)]
pub struct Guarded<'a> {
    pub condition: Expr<'a>,
    /// The line on which a condition that is no comparison is tested.
    pub test_line: u32,
    /// Of the condition.
    pub span: SpanId,
    pub body: Block<'a>,
}

#[derive(Clone, Copy, Debug)]
pub struct For<'a> {
    /// The first hidden local. The others and the variables follow it.
    pub first: LocalId,
    pub variables: u8,
    pub values: &'a [Expr<'a>],
    pub do_line: u32,
    pub end_line: u32,
    pub body: Block<'a>,
}

pub const NUMERIC_FOR_STATE: u8 = 3;
pub const GENERIC_FOR_STATE: u8 = 4;

#[derive(Clone, Copy, Debug)]
pub struct Expr<'a> {
    pub kind: ExprKind<'a>,
    pub line: u32,
    /// How many lines further down [`Expr::use_line`] is.
    pub(super) lag: u16,
    /// The number of levels below this expression, which tells the parser when to cut a chain. Only the parser sets it.
    pub(super) height: u8,
    /// Whether the parser has passed the point at which an upvalue or an index is read.
    pub(super) is_read: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum ExprKind<'a> {
    Constant(Constant),
    Vararg,
    Variable(Variable),
    Function(FunctionId),
    /// The object and the key. A global is an index of the variable named `_ENV`.
    Index(&'a [Expr<'a>; 2]),
    Call(&'a Call<'a>),
    Table(&'a [Field<'a>]),
    /// A large constructor: see [`super::packed`]. The holes are its fields that are not data, at any depth.
    Packed {
        start: u32,
        holes: &'a [Field<'a>],
    },
    Unary(UnaryOp, &'a Expr<'a>),
    Binary(BinaryOp, &'a [Expr<'a>; 2]),
    /// Two parts or more, joined from the right.
    Concat(&'a [Expr<'a>]),
    /// A call or `...` in parentheses, which keep its first value only.
    First(&'a Expr<'a>),
    /// A long expression that leans to the left, cut into two links or more. Its value is the last link's.
    /// In every link but the first, the operand that is evaluated before all others is [`ExprKind::Previous`].
    Chain(&'a [Expr<'a>]),
    /// The value of the link before this one.
    Previous,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Constant {
    Nil,
    Bool(bool),
    Int(i64),
    Float(f64),
    String(StringId),
}

impl Constant {
    pub fn is_true(self) -> bool {
        !matches!(self, Constant::Nil | Constant::Bool(false))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The function, or the receiver of a method.
    pub callee: Expr<'a>,
    /// The method's name and its line.
    pub method: Option<(StringId, u32)>,
    pub arguments: &'a [Expr<'a>],
}

#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    /// Absent for a positional item.
    pub key: Option<Expr<'a>>,
    pub value: Expr<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Negate,
    Not,
    Length,
    BitNot,
}

impl UnaryOp {
    pub(super) const ALL: [UnaryOp; 4] = [Self::Negate, Self::Not, Self::Length, Self::BitNot];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Modulo,
    Power,
    Divide,
    FloorDivide,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    ShiftRight,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    And,
    Or,
}

impl BinaryOp {
    pub(super) const ALL: [BinaryOp; 20] = {
        use BinaryOp::*;
        [
            Add,
            Subtract,
            Multiply,
            Modulo,
            Power,
            Divide,
            FloorDivide,
            BitAnd,
            BitOr,
            BitXor,
            ShiftLeft,
            ShiftRight,
            Equal,
            NotEqual,
            Less,
            LessEqual,
            Greater,
            GreaterEqual,
            And,
            Or,
        ]
    };

    pub fn is_comparison(self) -> bool {
        use BinaryOp::*;
        matches!(self, Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual)
    }
}

impl<'a> Expr<'a> {
    #[inline(always)]
    pub(super) fn new(kind: ExprKind<'a>, line: u32) -> Self {
        fn above<'a>(operands: impl IntoIterator<Item = &'a Expr<'a>>) -> u8 {
            operands.into_iter().map(|operand| operand.height).max().unwrap_or(0).saturating_add(1)
        }
        let height = match kind {
            ExprKind::Index(pair) | ExprKind::Binary(_, pair) => above(pair),
            ExprKind::Call(call) => above(call.arguments).max(above([&call.callee])),
            ExprKind::Table(fields) | ExprKind::Packed { holes: fields, .. } => {
                above(fields.iter().flat_map(|field| field.key.iter().chain([&field.value])))
            }
            ExprKind::Unary(_, operand) | ExprKind::First(operand) => above([operand]),
            ExprKind::Concat(parts) | ExprKind::Chain(parts) => above(parts),
            _ => 0,
        };
        Expr { kind, line, lag: 0, height, is_read: false }
    }

    /// The line at which the value is put where its consumer wants it. For a constructor, that of the closing brace.
    pub fn use_line(&self) -> u32 {
        self.line.saturating_add(self.lag.into())
    }

    pub(super) fn set_use_line(&mut self, line: u32) {
        self.lag = line.saturating_sub(self.line).try_into().unwrap_or(MAX_LAG);
    }

    /// Whether the expression gives all its values when it ends a list.
    pub fn is_multiple(&self) -> bool {
        matches!(self.kind, ExprKind::Call(_) | ExprKind::Vararg)
    }

    pub fn constant(&self) -> Option<Constant> {
        match self.kind {
            ExprKind::Constant(constant) => Some(constant),
            _ => None,
        }
    }

    /// The operand on the left, through which a chain runs.
    pub(super) fn left(&self) -> Option<Self> {
        match self.kind {
            ExprKind::Index(pair) | ExprKind::Binary(_, pair) => Some(pair[0]),
            ExprKind::Call(call) => Some(call.callee),
            ExprKind::Concat(parts) => parts.first().copied(),
            _ => None,
        }
    }

    pub(super) fn with_left(self, left: Self, arena: &'a Bump) -> Self {
        let kind = match self.kind {
            ExprKind::Index(pair) => ExprKind::Index(arena.alloc([left, pair[1]])),
            ExprKind::Binary(op, pair) => ExprKind::Binary(op, arena.alloc([left, pair[1]])),
            ExprKind::Call(call) => ExprKind::Call(arena.alloc(Call { callee: left, ..*call })),
            ExprKind::Concat(parts) => {
                let parts = arena.alloc_slice_copy(parts);
                parts[0] = left;
                ExprKind::Concat(parts)
            }
            other => other,
        };
        Expr::new(kind, self.line)
    }
}
