//! The syntax tree.
//!
//! Whatever walks or drops a tree recurses, so its depth must be bounded. The parser limits true nesting, and what
//! merely repeats, such as `a + b + c` or `else if`, is a list here.

use std::ops::Range;

/// A resolved program.
#[derive(Debug)]
pub struct Program<'s> {
    pub body: Vec<Statement<'s>>,
    /// The locals of all its functions, indexed by [`LocalId`].
    pub locals: Vec<Local<'s>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LocalId(pub usize);

/// What the resolver learned about a local variable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Local<'s> {
    pub name: &'s str,
    /// An inner function uses it.
    pub captured: bool,
    /// Something assigns to it after its declaration.
    pub assigned: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Name<'s> {
    pub text: &'s str,
    pub line: u32,
}

/// A declaration or a use of a variable. `this` and `super` are variables too.
#[derive(Clone, Copy, Debug)]
pub struct Variable<'s> {
    pub name: Name<'s>,
    /// The resolver sets this, unless the variable is global.
    pub local: Option<LocalId>,
}

impl<'s> Variable<'s> {
    pub(super) fn new(text: &'s str, line: u32) -> Self {
        Self { name: Name { text, line }, local: None }
    }
}

#[derive(Debug)]
pub enum Statement<'s> {
    /// One that is a step for a debugger, with its bytes in the text. That is any but a block, an `if` or a loop.
    At(Range<usize>, Box<Statement<'s>>),
    Expression(Expression<'s>),
    Print {
        value: Expression<'s>,
        line: u32,
    },
    Var(Variable<'s>, Expression<'s>),
    Fun(Variable<'s>, Box<Function<'s>>),
    Class(Box<Class<'s>>),
    Block(Vec<Statement<'s>>),
    /// An `if` with all its `else if`s.
    If {
        arms: Vec<(Condition<'s>, Statement<'s>)>,
        otherwise: Option<Box<Statement<'s>>>,
    },
    /// A `while`, or what remains of a `for`.
    While {
        condition: Condition<'s>,
        body: Box<Statement<'s>>,
        line: u32,
    },
    /// The expression that ends a program which is evaluated.
    Result(Expression<'s>),
    Return {
        value: Option<Expression<'s>>,
        line: u32,
    },
}

impl<'s> Statement<'s> {
    /// Without its place in the text.
    pub fn bare(&self) -> &Statement<'s> {
        if let Statement::At(_, statement) = self { statement } else { self }
    }
}

/// The test of an `if` or a loop.
#[derive(Debug)]
pub struct Condition<'s> {
    pub bytes: Range<usize>,
    pub test: Expression<'s>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    Function,
    Method,
    Initializer,
    /// The `init` of a value class, in which `this` can only have its fields assigned.
    ValueInitializer,
}

#[derive(Debug)]
pub struct Function<'s> {
    pub name: Name<'s>,
    pub bytes: Range<usize>,
    pub kind: FunctionKind,
    /// The receiver of a method.
    pub this: Option<Variable<'s>>,
    pub parameters: Vec<Variable<'s>>,
    pub body: Vec<Statement<'s>>,
    /// The locals of enclosing functions that this one, or one inside it, uses.
    pub captures: Vec<LocalId>,
}

#[derive(Debug)]
pub struct Class<'s> {
    pub variable: Variable<'s>,
    pub is_value: bool,
    pub superclass: Option<Superclass<'s>>,
    pub methods: Vec<Function<'s>>,
    /// The names in its methods' `this.name = …`, which the resolver lists, each once.
    pub fields: Vec<&'s str>,
}

#[derive(Debug)]
pub struct Superclass<'s> {
    /// The variable after `<`.
    pub named: Variable<'s>,
    /// The local `super`, which holds it for the methods.
    pub holder: Variable<'s>,
}

#[derive(Debug)]
pub enum Expression<'s> {
    Nil,
    Bool(bool),
    Number(f64),
    String(Vec<u8>),
    Variable(Variable<'s>),
    Assign(Variable<'s>, Box<Expression<'s>>),
    Not(Box<Expression<'s>>),
    Negate {
        operand: Box<Expression<'s>>,
        line: u32,
    },
    /// An operand, and the operations that apply to it from left to right.
    Chain(Box<Expression<'s>>, Vec<Link<'s>>),
    Set {
        object: Box<Expression<'s>>,
        name: Name<'s>,
        value: Box<Expression<'s>>,
    },
    Super(Box<Super<'s>>),
}

/// `super.method`, or a call of it.
#[derive(Debug)]
pub struct Super<'s> {
    pub class: Variable<'s>,
    pub this: Variable<'s>,
    pub method: Name<'s>,
    pub call: Option<Arguments<'s>>,
}

/// One operation of a chain. Its left operand is all that came before it.
#[derive(Debug)]
pub enum Link<'s> {
    Binary { operator: Operator, right: Expression<'s>, line: u32 },
    And(Expression<'s>),
    Or(Expression<'s>),
    Get(Name<'s>),
    Call(Arguments<'s>),
    Invoke(Name<'s>, Arguments<'s>),
}

#[derive(Debug)]
pub struct Arguments<'s> {
    pub values: Vec<Expression<'s>>,
    /// The line of the closing parenthesis.
    pub line: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
}
