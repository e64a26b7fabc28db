//! The resolved syntax tree.
//!
//! The parser and the reader of binary chunks both guarantee what the node builder relies on:
//!
//! - Every index is in range, and a local is named only inside its scope.
//! - A `goto` names a label of an enclosing block and enters no local's scope; a `break` is inside a loop.
//! - `...` occurs only in a vararg function, and [`ExprKind::Previous`] only where a chain puts it.
//! - Depth is bounded, so a recursive walk cannot exhaust the stack.
//!
//! Lines are those that PUC Lua gives to the matching instruction, since messages and line hooks expose them.

/// An index into [`Chunk::strings`]. Equal strings of a chunk have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StringId(pub u32);

/// An index into [`Chunk::functions`].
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

/// The line of everything in a stripped function.
pub const NO_LINE: u32 = 0;

/// The most lines of one expression over which line events are exact.
const MAX_LAG: u16 = u16::MAX;

#[derive(Debug)]
pub struct Chunk {
    /// The name given to `load`.
    pub source: Box<[u8]>,
    pub strings: Vec<Box<[u8]>>,
    /// The outermost function comes first, and every function after the one that holds it.
    pub functions: Vec<Function>,
    /// Whether lines and the names of variables are gone.
    pub stripped: bool,
}

impl Chunk {
    pub const MAIN: FunctionId = FunctionId(0);

    pub fn string(&self, id: StringId) -> &[u8] {
        &self.strings[id.0 as usize]
    }

    pub fn function(&self, id: FunctionId) -> &Function {
        &self.functions[id.0 as usize]
    }
}

#[derive(Debug, Default)]
pub struct Function {
    /// Zero for a main chunk.
    pub first_line: u32,
    /// The line of the closing `end`, or of the last token of a main chunk.
    pub last_line: u32,
    /// How many of the first locals are parameters.
    pub parameters: u8,
    pub is_vararg: bool,
    pub locals: Vec<Local>,
    pub upvalues: Vec<Upvalue>,
    pub labels: Vec<Label>,
    /// Where each `goto` leads.
    pub gotos: Vec<LabelId>,
    pub body: Block,
}

impl Function {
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
    /// Whether a `goto` further down leads here.
    pub heads_loop: bool,
}

#[derive(Debug, Default)]
pub struct Block {
    pub statements: Box<[Stat]>,
    /// The line of the block's last token, or of the token before an empty block.
    pub last_line: u32,
}

#[derive(Debug)]
pub struct Stat {
    pub kind: StatKind,
    /// The line of the statement's own operation: the store, the jump, a `for` loop's step.
    pub line: u32,
}

#[derive(Debug)]
pub enum StatKind {
    /// Declares `count` consecutive locals. `close` is the index among them of a to-be-closed one.
    Local {
        first: LocalId,
        count: u8,
        close: Option<u8>,
        values: Box<[Expr]>,
    },
    LocalFunction(LocalId, FunctionId),
    /// Each target is a variable or an index.
    Assign {
        targets: Box<[Expr]>,
        values: Box<[Expr]>,
    },
    Call(Expr),
    Do(Block),
    While(Box<Guarded>),
    /// The condition is in the scope of the body's locals.
    Repeat(Box<Guarded>),
    If {
        arms: Box<[Guarded]>,
        otherwise: Option<Box<Block>>,
    },
    /// Two or three values; three hidden locals and the variable.
    NumericFor(Box<For>),
    /// At least one value; four hidden locals and at least one variable.
    GenericFor(Box<For>),
    Return(Box<[Expr]>),
    Break,
    Goto(GotoId),
    Label(LabelId),
}

#[derive(Debug)]
pub struct Guarded {
    pub condition: Expr,
    /// The line on which a condition that is no comparison is tested.
    pub test_line: u32,
    pub body: Block,
}

#[derive(Debug)]
pub struct For {
    /// The first hidden local. The others and the variables follow it.
    pub first: LocalId,
    pub variables: u8,
    pub values: Box<[Expr]>,
    pub do_line: u32,
    pub end_line: u32,
    pub body: Block,
}

pub const NUMERIC_FOR_STATE: u8 = 3;
pub const GENERIC_FOR_STATE: u8 = 4;

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub line: u32,
    /// How many lines further down [`Expr::use_line`] is.
    pub(super) lag: u16,
    /// The number of levels below this expression, which tells the parser when to cut a chain.
    pub(super) height: u8,
    /// Whether the parser has passed the point at which an upvalue or an index is read.
    pub(super) is_read: bool,
}

#[derive(Debug)]
pub enum ExprKind {
    Constant(Constant),
    Vararg,
    Variable(Variable),
    Function(FunctionId),
    /// The object and the key. A global is an index of the variable named `_ENV`.
    Index(Box<[Expr; 2]>),
    Call(Box<Call>),
    Table(Box<[Field]>),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<[Expr; 2]>),
    /// Two parts or more, joined from the right.
    Concat(Box<[Expr]>),
    /// A call or `...` in parentheses, which keep its first value only.
    First(Box<Expr>),
    /// A long expression that leans to the left, cut into two links or more. Its value is the last link's.
    /// In every link but the first, the operand that is evaluated before all others is [`ExprKind::Previous`].
    Chain(Box<[Expr]>),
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

#[derive(Debug)]
pub struct Call {
    /// The function, or the receiver of a method.
    pub callee: Expr,
    /// The method's name and its line.
    pub method: Option<(StringId, u32)>,
    pub arguments: Box<[Expr]>,
}

#[derive(Debug)]
pub struct Field {
    /// Absent for a positional item.
    pub key: Option<Expr>,
    pub value: Expr,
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

impl Expr {
    pub(super) fn new(kind: ExprKind, line: u32) -> Expr {
        fn above<'a>(operands: impl IntoIterator<Item = &'a Expr>) -> u8 {
            operands.into_iter().map(|operand| operand.height).max().unwrap_or(0).saturating_add(1)
        }
        let height = match &kind {
            ExprKind::Index(pair) | ExprKind::Binary(_, pair) => above(&**pair),
            ExprKind::Call(call) => above(&call.arguments).max(above([&call.callee])),
            ExprKind::Table(fields) => above(fields.iter().flat_map(|field| field.key.iter().chain([&field.value]))),
            ExprKind::Unary(_, operand) | ExprKind::First(operand) => above([&**operand]),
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
    pub(super) fn left_mut(&mut self) -> Option<&mut Expr> {
        match &mut self.kind {
            ExprKind::Index(pair) | ExprKind::Binary(_, pair) => Some(&mut pair[0]),
            ExprKind::Call(call) => Some(&mut call.callee),
            ExprKind::Concat(parts) => parts.first_mut(),
            _ => None,
        }
    }
}
