//! The functions of the standard library and of [`crate::raw`] that become instructions in their caller's graph.

use std::rc::Rc;

use perigord_graph::{BinaryOp, Kind, UnaryOp};

use super::memory::Access;
use super::{Builder, Built, Form, Operands, Operator, Place, Term};
use crate::layout::Layout;
use crate::{Mutability, Operand, name_hash};

#[derive(Clone, Copy)]
pub enum Builtin {
    Wrapping(Operator),
    /// The operation, and its test for signed overflow.
    Checked(BinaryOp, BinaryOp),
    /// The first argument if the comparison holds, else the second.
    Choose(Operator),
    SaturatingSub,
    Negate,
    Abs,
    Unary(UnaryOp),
    IsNan,
    IsFinite,
    /// Whether the first word of the receiver's target, a boolean, is this.
    Is(bool),
    UnwrapOr,
    Unwrap,
    Length,
    IsEmpty,
    IsNull,
    SameAddress,
    Get(Mutability),
    Set,
    Replace,
    /// Without the name of a class, each word has the class that field accesses give it.
    Load(Mutability, Option<fn() -> &'static str>),
    Store(Option<fn() -> &'static str>),
    /// The leading words, as another type.
    Same,
    Reinterpret,
}

fn class_access(mutability: Mutability, class: Option<fn() -> &'static str>) -> Access {
    class.map_or(Access::IMMUTABLE, |name| Access { mutability, class: Some(name_hash(name())) })
}

impl Builder {
    pub(super) fn builtin(&mut self, builtin: Builtin, arguments: &[Term], result: Rc<Layout>) -> Built {
        let first = &arguments[0];
        let word = match builtin {
            Builtin::Wrapping(operator) => return self.operate(operator, first, &arguments[1]),
            Builtin::Negate => return self.negate(first),
            Builtin::Checked(op, overflows) => return self.checked(op, overflows, first, &arguments[1], result),
            Builtin::Choose(operator) => {
                let (a, b) = (self.single(first)?, self.single(&arguments[1])?);
                let holds = self.compare_words(operator, &first.ty, a, b);
                self.select(Kind::Word, holds, a, b)
            }
            Builtin::SaturatingSub if first.ty.is_signed() => return Err("only unsigned integers saturate".into()),
            Builtin::SaturatingSub => {
                let (a, b, zero) = (self.single(first)?, self.single(&arguments[1])?, self.integer(0));
                let (below, difference) = (self.binary(BinaryOp::UnsignedLt, a, b), self.binary(BinaryOp::Sub, a, b));
                self.select(Kind::Word, below, zero, difference)
            }
            Builtin::Abs => {
                let (word, zero) = (self.single(first)?, self.integer(0));
                let (negative, negated) =
                    (self.binary(BinaryOp::Lt, word, zero), self.binary(BinaryOp::Sub, zero, word));
                let magnitude = self.select(Kind::Word, negative, negated, word);
                self.normalize(&result, magnitude)
            }
            Builtin::Unary(op) => self.single(first).map(|word| self.unary(op, word))?,
            Builtin::IsNan => self.compare(Operator::Ne, first, first)?,
            Builtin::IsFinite => {
                let magnitude = self.single(first).map(|word| self.unary(UnaryOp::FloatAbs, word))?;
                self.binary_with(BinaryOp::FloatLt, magnitude, f64::INFINITY.to_bits())
            }
            Builtin::Is(expected) => {
                let target = self.deref(first.clone())?;
                let flag = self.words(&target)?[0];
                if expected { flag } else { self.invert(flag) }
            }
            Builtin::UnwrapOr => return self.unwrap_or(first, &arguments[1]),
            Builtin::Length => self.words(first)?[1],
            Builtin::IsEmpty => self.words(first).map(|words| self.binary_with(BinaryOp::Eq, words[1], 0))?,
            Builtin::IsNull => self.words(first).map(|words| self.binary_with(BinaryOp::Eq, words[0], 0))?,
            Builtin::SameAddress => {
                let (a, b) = (self.single(first)?, self.single(&arguments[1])?);
                self.binary(BinaryOp::Eq, a, b)
            }
            _ => return self.builtin_words(builtin, arguments, &result).map(|words| Term::value(result, words)),
        };
        Ok(Term::word(result, word))
    }

    fn builtin_words(&mut self, builtin: Builtin, arguments: &[Term], result: &Layout) -> Built<Operands> {
        let first = &arguments[0];
        match builtin {
            Builtin::Get(mutability) => self.get(first, mutability, result),
            Builtin::Set => self.set(first, &arguments[1]).map(|()| Operands::new()),
            Builtin::Replace => {
                let old = self.get(first, Mutability::Mutable, result)?;
                self.set(first, &arguments[1]).map(|()| old)
            }
            Builtin::Load(mutability, class) => {
                let place = self.place_at(first)?;
                self.load(result, place, class_access(mutability, class))
            }
            Builtin::Store(class) => {
                let (place, words) = (self.place_at(first)?, self.words(&arguments[1])?);
                self.store(&arguments[1].ty, place, class_access(Mutability::Mutable, class), &words)?;
                Ok(Operands::new())
            }
            Builtin::Unwrap => {
                let words = self.words(first)?;
                self.require(words[0], "unwrapped a `None`");
                Ok(words[1..].into())
            }
            Builtin::Reinterpret => self.reinterpret(first, result),
            _ => Ok(self.words(first)?[..result.words.len()].into()),
        }
    }

    fn place_at(&mut self, address: &Term) -> Built<Place> {
        Ok(Place { base: self.single(address)?, offset: 0, metadata: None, class: None })
    }

    fn get(&mut self, cell: &Term, mutability: Mutability, ty: &Layout) -> Built<Operands> {
        let cell = self.deref(cell.clone())?;
        match cell.form {
            Form::Place(place) => self.load(ty, place, Access { mutability, class: place.class }),
            _ => self.words(&cell),
        }
    }

    fn set(&mut self, cell: &Term, value: &Term) -> Built<()> {
        let Form::Place(place) = self.deref(cell.clone())?.form else {
            return Err("a local `Cell` cannot be set: use a `let mut` variable".into());
        };
        let words = self.words(value)?;
        self.store(&value.ty, place, Access { mutability: Mutability::Mutable, class: place.class }, &words)
    }

    fn reinterpret(&mut self, term: &Term, to: &Layout) -> Built<Operands> {
        let (skipped, added) = (usize::from(term.ty.nullable), usize::from(to.nullable));
        let words = self.words(term)?;
        if words.len() - skipped != to.words.len() - added {
            return Err(format!("`{}` and `{}` differ in their number of words", term.ty.name, to.name));
        }
        let mut result = Operands::new();
        if to.nullable {
            result.push(self.binary_with(BinaryOp::Ne, words[skipped], 0));
        }
        for ((&word, from), to) in words.iter().zip(&term.ty.words).skip(skipped).zip(&to.words[added..]) {
            result.push(match (from.kind, to.kind) {
                (Kind::Word, Kind::Float) => self.unary(UnaryOp::BitsToFloat, word),
                (Kind::Float, Kind::Word) => self.unary(UnaryOp::FloatToBits, word),
                _ => word,
            });
        }
        Ok(result)
    }

    /// A branch, not a selection, so that the result's discriminant is a constant on each path.
    fn either(&mut self, ty: Rc<Layout>, condition: Operand, then: &[Operand], otherwise: &[Operand]) -> Term {
        let registers: Operands = self.registers(&ty.words).map(Operand::Register).collect();
        let (other, end) = (self.label(), self.label());
        self.branch_word(condition, true, other);
        self.overwrite(&registers, then);
        self.jump(end);
        self.bind(other);
        self.overwrite(&registers, otherwise);
        self.bind(end);
        Term::value(ty, registers)
    }

    fn unwrap_or(&mut self, option: &Term, default: &Term) -> Built {
        let (words, fallback) = (self.words(option)?, self.words(default)?);
        Ok(self.either(default.ty.clone(), words[0], &words[1..], &fallback))
    }

    fn checked(&mut self, op: BinaryOp, overflows: BinaryOp, left: &Term, right: &Term, result: Rc<Layout>) -> Built {
        let (a, b) = (self.single(left)?, self.single(right)?);
        let exact = self.binary(op, a, b);
        let failed = match op {
            _ if left.ty.size < 8 => {
                let narrowed = self.normalize(&left.ty, exact);
                self.binary(BinaryOp::Ne, narrowed, exact)
            }
            _ if left.ty.is_signed() => self.binary(overflows, a, b),
            BinaryOp::Add => self.binary(BinaryOp::UnsignedLt, exact, a),
            BinaryOp::Sub => self.binary(BinaryOp::UnsignedLt, a, b),
            _ => {
                let quotient = self.binary(BinaryOp::UnsignedDiv, exact, b);
                let (differs, nonzero) = (self.binary(BinaryOp::Ne, quotient, a), self.binary_with(BinaryOp::Ne, b, 0));
                self.binary(BinaryOp::And, differs, nonzero)
            }
        };
        let (zero, one) = (self.integer(0), self.integer(1));
        Ok(self.either(result, failed, &[zero, zero], &[one, exact]))
    }
}
