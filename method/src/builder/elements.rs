//! Slices and arrays. A local array is registers, of which an index that is not constant selects some.

use std::rc::Rc;

use perigord_graph::{BinaryOp, Kind};

use super::{Builder, Built, Form, Operands, Place, Term};
use crate::layout::Layout;
use crate::reflect::Shape;
use crate::{Instruction, Operand};

impl Builder {
    /// An array of the elements, which are repeated if they are too few.
    pub fn array(&mut self, ty: Rc<Layout>, elements: Vec<Term>) -> Built {
        let mut words = Operands::new();
        if let Shape::Array(element, _) = ty.shape {
            let element = self.layouts.get(element);
            for term in elements {
                words.extend(self.coerce(term, &element).and_then(|term| self.words(&term))?);
            }
        }
        let words = words.iter().copied().cycle().take(ty.words.len()).collect();
        Ok(Term::value(ty, words))
    }

    /// The slice or array that a term derefs to. If that is a place, its metadata is its length.
    pub fn slice(&mut self, term: Term) -> Built {
        let missing = |name: &str| format!("`{name}` does not deref to a slice: use a `#[boundary]` function");
        self.search(term, missing, |builder, term| {
            Ok(match term.ty.shape {
                Shape::Slice(_) => Some(term.clone()),
                Shape::Array(_, length) => Some(builder.place_of(term).map_or(term.clone(), |place| {
                    let place = Place { metadata: Some(builder.integer(length as u64)), ..place };
                    Term { ty: term.ty.clone(), form: Form::Place(place) }
                })),
                _ => None,
            })
        })
    }

    pub fn length(&mut self, slice: &Term) -> Built<Operand> {
        match (&slice.ty.shape, &slice.form) {
            (Shape::Array(_, length), _) => Ok(self.integer(*length as u64)),
            (_, Form::Place(Place { metadata: Some(length), .. })) => Ok(*length),
            _ => Err(format!("`{}` has no length", slice.ty.name)),
        }
    }

    /// An element of what [`Builder::slice`] returned. The index must be in range.
    pub fn element(&mut self, slice: &Term, index: Operand, ty: Rc<Layout>) -> Built {
        let (size, length) = match slice.ty.shape {
            Shape::Slice(size) => (size, 0),
            Shape::Array(_, length) => (slice.ty.size.checked_div(length).unwrap_or(0), length),
            _ => return Err(format!("`{}` has no elements", slice.ty.name)),
        };
        let count = ty.words.len();
        let arrays = match (&slice.form, self.known(index)) {
            (Form::Place(place), _) => {
                let distance = self.binary_with(BinaryOp::Mul, index, size as u64);
                let base =
                    self.temporary(Kind::Word, |to| Instruction::Binary(to, BinaryOp::Add, place.base, distance));
                return Ok(Term { ty, form: Form::Place(Place { base, metadata: None, ..*place }) });
            }
            (_, Some(index)) if index < length as u64 => return self.part(slice, index as usize * count, ty),
            (Form::Chosen(arrays), _) => arrays.to_vec(),
            (Form::Variable(words), _) => vec![(self.integer(1), words.clone())],
            _ => vec![(self.integer(1), self.words(slice)?)],
        };
        let mut candidates = Vec::new();
        for position in 0..length {
            let here = self.binary_with(BinaryOp::Eq, index, position as u64);
            for (chosen, words) in &arrays {
                let both =
                    if self.known(*chosen) == Some(1) { here } else { self.binary(BinaryOp::And, *chosen, here) };
                candidates.push((both, words[position * count..][..count].into()));
            }
        }
        Ok(Term { ty, form: Form::Chosen(candidates.into()) })
    }

    pub fn index(&mut self, term: Term, index: Operand, ty: Rc<Layout>) -> Built {
        let slice = self.slice(term)?;
        let length = self.length(&slice)?;
        let inside = self.binary(BinaryOp::UnsignedLt, index, length);
        self.require(inside, "index out of bounds");
        self.element(&slice, index, ty)
    }

    /// `get`, `first` and `last`.
    pub(super) fn optional_element(&mut self, arguments: &[Term], from_end: bool, result: Rc<Layout>) -> Built {
        let slice = self.slice(arguments[0].clone())?;
        let length = self.length(&slice)?;
        let index = match arguments.get(1) {
            Some(index) => self.single(index)?,
            None if from_end => self.binary_with(BinaryOp::Sub, length, 1),
            None => self.integer(0),
        };
        let inside = self.binary(BinaryOp::UnsignedLt, index, length);
        let reference = self.layouts.parts(&result, "Some")?.fields.swap_remove(0).1;
        let ty = self.target_type(&reference)?;
        let element = self.element(&slice, index, ty)?;
        let element = self.borrow_as(element, reference)?;
        self.some_if(result, inside, |_| Ok(element))
    }

    /// The words of the candidate whose condition holds.
    pub(super) fn choose(&mut self, ty: &Layout, candidates: &[(Operand, Operands)]) -> Operands {
        let Some(((_, last), others)) = candidates.split_last() else { return self.zeros(ty) };
        let mut words = self.copy(&ty.words, last);
        for (condition, candidate) in others {
            let registers = self.registers(&ty.words);
            for ((to, &new), &old) in registers.clone().zip(candidate).zip(&words) {
                self.emit(Instruction::Select(to, *condition, new, old));
            }
            words = registers.map(Operand::Register).collect();
        }
        words
    }

    pub(super) fn overwrite_chosen(&mut self, ty: &Layout, candidates: &[(Operand, Operands)], words: &[Operand]) {
        for (condition, registers) in candidates {
            let kept = self.choose(ty, &[(*condition, words.into()), (*condition, registers.clone())]);
            self.overwrite(registers, &kept);
        }
    }
}
