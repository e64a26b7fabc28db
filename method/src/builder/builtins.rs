//! The functions of the standard library and of [`crate::raw`] that become instructions in their caller's graph.

use std::rc::Rc;

use perigord_graph::{BinaryOp, Effects, Kind, UnaryOp};

use super::memory::Access;
use super::{Builder, Built, Form, Integer, Operands, Operator, Outcome, Place, Term};
use crate::host::host;
use crate::layout::Layout;
use crate::{Body, MethodInfo, Mutability, Shim, TypeFn, name_hash, shim};

#[derive(Clone, Copy)]
pub enum Builtin {
    Wrapping(Operator),
    Negate,
    Integer(Integer),
    /// The first argument if the comparison holds, else the second.
    Choose(Operator),
    Clamp,
    Order,
    Unary(UnaryOp),
    Truncate,
    IsNan,
    /// Compares a float's magnitude with infinity.
    Magnitude(BinaryOp),
    /// A pure function for which there is no instruction.
    Native(Shim),
    /// Each holds the conversion's own code.
    Convert(Shim),
    TryConvert(Shim),
    /// Whether the discriminant of the receiver's target is this.
    Is(bool),
    AsRef,
    Outcome(Outcome),
    Length,
    IsEmpty,
    /// A slice's element, if it has it. The index is 0 unless it is given.
    Element {
        from_end: bool,
    },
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

impl Builtin {
    #[inline(never)]
    pub(crate) fn info<const N: usize>(
        self,
        name: &'static str,
        parameters: [TypeFn; N],
        result: TypeFn,
    ) -> MethodInfo {
        let shim = shim(|_| unreachable!("a built-in is expanded in its caller's graph"));
        MethodInfo::new(name, file!(), 0, shim, Body::Builtin(self), parameters, result)
    }
}

fn class_access(mutability: Mutability, class: Option<fn() -> &'static str>) -> Access {
    class.map_or(Access::IMMUTABLE, |name| Access { mutability, class: Some(name_hash(name())) })
}

impl Builder {
    pub(super) fn builtin(
        &mut self,
        name: &'static str,
        builtin: Builtin,
        arguments: &[Term],
        result: Rc<Layout>,
    ) -> Built {
        let first = &arguments[0];
        let word = match builtin {
            Builtin::Wrapping(operator) => return self.operate(operator, first, &arguments[1]),
            Builtin::Negate => return self.negate(first),
            Builtin::Integer(method) => return self.integer_method(name, method, arguments, result),
            Builtin::Outcome(method) => return self.outcome(method, arguments, result),
            Builtin::AsRef => return self.option_as_ref(first.clone(), result),
            Builtin::Native(shim) => return self.call_terms(host(name, shim, Effects::Pure), arguments, result),
            Builtin::Convert(own) => return self.convert(first, result, own),
            Builtin::TryConvert(own) => return self.try_convert(first, result, own),
            Builtin::Element { from_end } => return self.optional_element(arguments, from_end, result),
            Builtin::Choose(operator) => {
                let (a, b) = (self.single(first)?, self.single(&arguments[1])?);
                let holds = self.compare_words(operator, &first.ty, a, b);
                self.select(Kind::Word, holds, a, b)
            }
            Builtin::Clamp => {
                let (word, least, most) =
                    (self.single(first)?, self.single(&arguments[1])?, self.single(&arguments[2])?);
                let (ty, kind) = (&first.ty, first.ty.words[0].kind);
                let ordered = self.compare_words(Operator::Le, ty, least, most);
                self.require(ordered, "the bounds of `clamp` are out of order");
                let (below, above) = (
                    self.compare_words(Operator::Lt, ty, word, least),
                    self.compare_words(Operator::Gt, ty, word, most),
                );
                let raised = self.select(kind, below, least, word);
                self.select(kind, above, most, raised)
            }
            Builtin::Order => {
                let (left, right) = (self.deref(first.clone())?, self.deref(arguments[1].clone())?);
                let (a, b) = (self.single(&left)?, self.single(&right)?);
                self.order(&left.ty, a, b)
            }
            Builtin::Unary(op) => self.single(first).map(|word| self.unary(op, word))?,
            Builtin::Truncate => {
                let word = self.single(first)?;
                let negative = self.binary_with(BinaryOp::FloatLt, word, 0);
                let (up, down) = (self.unary(UnaryOp::FloatCeil, word), self.unary(UnaryOp::FloatFloor, word));
                self.select(Kind::Float, negative, up, down)
            }
            Builtin::IsNan => self.single(first).map(|word| self.compare_words(Operator::Ne, &first.ty, word, word))?,
            Builtin::Magnitude(op) => {
                let magnitude = self.single(first).map(|word| self.unary(UnaryOp::FloatAbs, word))?;
                self.binary_with(op, magnitude, f64::INFINITY.to_bits())
            }
            Builtin::Is(expected) => {
                let flag = self.deref(first.clone()).and_then(|target| self.discriminant(&target))?;
                if expected { flag } else { self.invert(flag) }
            }
            Builtin::Length => self.deref(first.clone()).and_then(|target| self.length(&target))?,
            Builtin::IsEmpty => {
                let length = self.deref(first.clone()).and_then(|target| self.length(&target))?;
                self.binary_with(BinaryOp::Eq, length, 0)
            }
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
        let (cell, words) = (self.deref(cell.clone())?, self.words(value)?);
        match cell.form {
            Form::Place(place) => {
                self.store(&value.ty, place, Access { mutability: Mutability::Mutable, class: place.class }, &words)
            }
            _ => self.write(&cell, &words),
        }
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
}
