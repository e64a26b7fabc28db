//! Records a method graph while a shadow runs. Nothing here is generic, so shadows stay cheap to compile.
//!
//! A temporary register is written once on each path, so values can share registers freely. Only a variable's registers
//! are written again, and reading a variable copies them.

mod arithmetic;
mod builtins;
mod calls;
mod comparison;
mod control;
mod elements;
mod integers;
mod memory;
mod outcomes;
mod patterns;
mod places;

use std::rc::Rc;

pub use arithmetic::Operator;
pub use builtins::Builtin;
pub use control::{Label, Loop, Range};
pub use integers::{Division, Integer};
pub use outcomes::Outcome;
pub use patterns::Pattern;
use perigord_graph::{BinaryOp, Kind, UnaryOp};
use smallvec::SmallVec;

use crate::graph::List;
use crate::layout::{INTEGER, Layout, Layouts};
use crate::reflect::TypeFn;
use crate::{Instruction, MethodGraph, MethodInfo, Operand, Word};

/// An index into the builder's terms.
#[derive(Clone, Copy)]
pub struct Id(pub(crate) u32);

type Operands = SmallVec<[Operand; 4]>;
pub(crate) type Built<T = Term> = Result<T, String>;

/// What an expression stands for.
#[derive(Clone)]
pub(crate) struct Term {
    pub ty: Rc<Layout>,
    form: Form,
}

#[derive(Clone)]
enum Form {
    Value(Operands),
    Variable(Operands),
    /// An element of a local array: the registers of each candidate, after the condition under which it is the one.
    Chosen(Rc<[(Operand, Operands)]>),
    Place(Place),
    /// A reference whose address has not been needed yet, so that a place keeps its alias class and a local can be a
    /// built-in's receiver.
    Borrow(Rc<Term>),
    /// A value that holds references to locals, each with the index of the word that it would be. It can be taken apart.
    Holding(Operands, Rc<[(usize, Term)]>),
}

#[derive(Clone, Copy)]
struct Place {
    base: Operand,
    offset: i32,
    /// The second word of a fat pointer.
    metadata: Option<Operand>,
    /// Names the field that this is, if that is known.
    class: Option<u64>,
}

pub(crate) struct Builder {
    pub layouts: Layouts,
    graph: MethodGraph,
    /// A variable that has not been assigned has no term yet.
    terms: Vec<Option<Term>>,
    labels: Vec<control::LabelData>,
    loops: Vec<control::LoopData>,
    /// The calls whose shadows are running in this builder, innermost last.
    inlined: Vec<calls::Inlined>,
    /// What the last pattern bound, and whether by reference.
    pub bindings: Vec<(Term, bool)>,
    /// Whether `debug_assert!` is recorded.
    pub keeps_assertions: bool,
    pub reachable: bool,
    line: u32,
    pub error: Option<String>,
}

impl Builder {
    fn empty(info: &'static MethodInfo, layouts: Layouts, keeps_assertions: bool) -> Builder {
        Builder {
            layouts,
            graph: MethodGraph::new(info),
            terms: Vec::new(),
            labels: Vec::new(),
            loops: Vec::new(),
            inlined: Vec::new(),
            bindings: Vec::new(),
            keeps_assertions,
            reachable: true,
            line: info.line,
            error: None,
        }
    }

    /// The parameters are the first terms.
    pub fn new(info: &'static MethodInfo, layouts: Layouts, keeps_assertions: bool) -> Builder {
        let mut builder = Builder::empty(info, layouts, keeps_assertions);
        for &parameter in info.parameters {
            let ty = builder.layouts.get(parameter);
            let words = builder.registers(&ty.words).map(Operand::Register).collect();
            builder.add(Some(Term::value(ty, words)));
        }
        builder.graph.parameters = builder.graph.registers.len();
        builder
    }

    pub fn finish(mut self) -> Built<MethodGraph> {
        let info = self.graph.info;
        if let Some(error) = self.error {
            return Err(format!("{}:{}: in {}: {error}", info.file, self.line, info.name));
        }
        if self.reachable {
            self.panic("control reached the end of a function that never returns");
        }
        self.resolve_labels();
        self.graph.compute_liveness();
        Ok(self.graph)
    }

    /// An inlined callee may be in another file, so its code has the line of the call.
    pub fn set_line(&mut self, line: u32) {
        if self.error.is_none() && self.inlined.is_empty() {
            self.line = line;
        }
    }

    pub fn add(&mut self, term: Option<Term>) -> Id {
        self.terms.push(term);
        Id(self.terms.len() as u32 - 1)
    }

    pub fn term(&self, id: Id) -> Built {
        self.terms.get(id.0 as usize).cloned().flatten().ok_or_else(|| "a value is used before it is set".into())
    }

    fn emit(&mut self, instruction: Instruction) {
        if self.reachable {
            self.graph.code.push(instruction);
            self.graph.lines.push(self.line);
        }
    }

    fn registers(&mut self, words: &[Word]) -> std::ops::Range<u32> {
        let first = self.graph.registers.len() as u32;
        self.graph.registers.extend_from_slice(words);
        first..self.graph.registers.len() as u32
    }

    fn temporary(&mut self, kind: Kind, instruction: impl FnOnce(u32) -> Instruction) -> Operand {
        let register = self.registers(&[Word { kind, ..INTEGER }]).start;
        self.emit(instruction(register));
        Operand::Register(register)
    }

    fn unary(&mut self, op: UnaryOp, a: Operand) -> Operand {
        match self.known(a) {
            Some(a) => self.pooled(op.result_kind(), op.apply(a)),
            None => self.temporary(op.result_kind(), |to| Instruction::Unary(to, op, a)),
        }
    }

    fn binary(&mut self, op: BinaryOp, a: Operand, b: Operand) -> Operand {
        match (self.known(a), self.known(b)) {
            (Some(a), Some(b)) => self.pooled(op.result_kind(), op.apply(a, b)),
            _ => self.temporary(op.result_kind(), |to| Instruction::Binary(to, op, a, b)),
        }
    }

    fn binary_with(&mut self, op: BinaryOp, a: Operand, b: u64) -> Operand {
        let b = self.pooled(op.operand_kind(), b);
        self.binary(op, a, b)
    }

    fn select(&mut self, kind: Kind, condition: Operand, a: Operand, b: Operand) -> Operand {
        self.temporary(kind, |to| Instruction::Select(to, condition, a, b))
    }

    fn pooled(&mut self, kind: Kind, bits: u64) -> Operand {
        let pool = &mut self.graph.constants;
        let index = pool.iter().position(|&constant| constant == (kind, bits)).unwrap_or_else(|| {
            pool.push((kind, bits));
            pool.len() - 1
        });
        Operand::Constant(index as u32)
    }

    fn integer(&mut self, bits: u64) -> Operand {
        self.pooled(Kind::Word, bits)
    }

    fn zeros(&mut self, ty: &Layout) -> Operands {
        ty.words.iter().map(|word| self.pooled(word.kind, 0)).collect()
    }

    fn known(&self, operand: Operand) -> Option<u64> {
        match operand {
            Operand::Constant(index) => Some(self.graph.constants[index as usize].1),
            Operand::Register(_) => None,
        }
    }

    fn list(&mut self, operands: &[Operand]) -> List {
        let start = self.graph.lists.len() as u32;
        self.graph.lists.extend_from_slice(operands);
        List { start, end: self.graph.lists.len() as u32 }
    }

    pub fn scalar(&mut self, ty: TypeFn, word: Operand) -> Term {
        Term::word(self.layouts.get(ty), word)
    }

    pub fn constant(&mut self, ty: TypeFn, bits: &[u64]) -> Built {
        let ty = self.layouts.get(ty);
        let words = ty.words.iter().zip(bits).map(|(word, &bits)| self.pooled(word.kind, bits)).collect();
        Ok(Term::value(ty, words))
    }
}

impl Term {
    fn value(ty: Rc<Layout>, words: Operands) -> Term {
        Term { ty, form: Form::Value(words) }
    }

    fn holding(ty: Rc<Layout>, words: Operands, held: Vec<(usize, Term)>) -> Term {
        Term { ty, form: if held.is_empty() { Form::Value(words) } else { Form::Holding(words, held.into()) } }
    }

    fn word(ty: Rc<Layout>, word: Operand) -> Term {
        Term::value(ty, Operands::from_slice(&[word]))
    }
}
