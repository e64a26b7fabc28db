//! Variables, fields, elements and references, and the replay of the auto-deref steps that rustc chose.

use std::rc::Rc;

use perigord_graph::{BinaryOp, Kind};

use super::memory::Access;
use super::{Builder, Built, Form, Id, Operands, Place, Term};
use crate::layout::Layout;
use crate::reflect::{PointerKind, Shape, TypeFn};
use crate::{Instruction, Operand, Reflect, Word, name_hash};

/// The longest chain of auto-deref steps, which stops a type that derefs to itself.
const MAX_DEREFS: usize = 16;

pub(super) fn field_class(owner: &Layout, field: &str) -> u64 {
    name_hash(owner.name).rotate_left(17) ^ name_hash(field)
}

impl Builder {
    /// The words that a term has now, in registers that nothing will overwrite.
    pub(super) fn words(&mut self, term: &Term) -> Built<Operands> {
        match &term.form {
            Form::Value(words) => Ok(words.clone()),
            Form::Variable(words) => Ok(self.copy(&term.ty.words, words)),
            Form::Place(place) => self.load(&term.ty, *place, Access::IMMUTABLE),
            Form::Borrow(target) => match target.form {
                Form::Place(place) => Ok([self.address(place)].into_iter().chain(place.metadata).collect()),
                // Nothing can be read through it, so any aligned address will do.
                _ if target.ty.flat && target.ty.size == 0 => Ok(Operands::from_slice(&[self.integer(4096)])),
                _ => Err(format!("a local `{}` has no address: take it by value, as `self`", target.ty.name)),
            },
        }
    }

    pub(super) fn single(&mut self, term: &Term) -> Built<Operand> {
        match self.words(term)?[..] {
            [word] => Ok(word),
            _ => Err(format!("this operation needs a type of one word, not `{}`", term.ty.name)),
        }
    }

    pub(super) fn address(&mut self, place: Place) -> Operand {
        if place.offset == 0 { place.base } else { self.binary_with(BinaryOp::Add, place.base, place.offset as u64) }
    }

    fn copy(&mut self, marks: &[Word], words: &[Operand]) -> Operands {
        let registers = self.registers(marks);
        registers.clone().zip(words).for_each(|(to, &from)| self.emit(Instruction::Move(to, from)));
        registers.map(Operand::Register).collect()
    }

    pub fn read(&mut self, term: Term) -> Built {
        if let Form::Borrow(_) = term.form {
            return Ok(term);
        }
        let words = self.words(&term)?;
        Ok(Term::value(term.ty, words))
    }

    /// A term that later assignments do not change.
    pub fn snapshot(&mut self, term: Term) -> Built {
        if let Form::Variable(_) = term.form { self.read(term) } else { Ok(term) }
    }

    pub fn variable(&mut self, term: Term) -> Built {
        let words = self.words(&term)?;
        // A flag may live for long, and keeping paths apart for it would duplicate all that code.
        let flag = matches!(term.ty.shape, Shape::Bool);
        let marks: Vec<_> = term.ty.words.iter().map(|&word| Word { control: word.control && !flag, ..word }).collect();
        Ok(Term { form: Form::Variable(self.copy(&marks, &words)), ty: term.ty })
    }

    /// Sets a variable. With `join` it is the result of a conditional, which is set once on each path.
    pub fn assign(&mut self, target: Id, value: Term, join: bool) -> Built<()> {
        let words = self.words(&value)?;
        let registers = match self.term(target).map(|term| term.form) {
            Ok(Form::Variable(registers)) => registers,
            Ok(Form::Value(registers)) if join => registers,
            Ok(_) => return Err("only a local can be assigned: keep mutable state in a `Cell`".into()),
            Err(_) => {
                let registers = self.copy(&value.ty.words, &words);
                let form = if join { Form::Value(registers) } else { Form::Variable(registers) };
                self.terms[target.0 as usize] = Some(Term { ty: value.ty, form });
                return Ok(());
            }
        };
        self.overwrite(&registers, &words);
        Ok(())
    }

    pub(super) fn overwrite(&mut self, registers: &[Operand], words: &[Operand]) {
        for (&to, &from) in registers.iter().zip(words) {
            if let Operand::Register(to) = to {
                self.emit(Instruction::Move(to, from));
            }
        }
    }

    pub fn borrow(&mut self, term: Term, reference: TypeFn) -> Built {
        Ok(Term { ty: self.layouts.get(reference), form: Form::Borrow(Rc::new(term)) })
    }

    /// One step of dereferencing.
    pub fn deref(&mut self, term: Term) -> Built {
        if let Form::Borrow(target) = &term.form {
            return Ok(Term::clone(target));
        }
        if let Some(method) = term.ty.deref {
            let reference = self.call(method(), vec![term])?;
            return self.deref(reference);
        }
        let Shape::Pointer { target, offset, .. } = term.ty.shape else {
            return Err(format!("cannot dereference `{}`: give it `#[fields(deref = method)]`", term.ty.name));
        };
        let words = self.words(&term)?;
        let place = Place { base: words[0], offset, metadata: words.get(1).copied(), class: None };
        Ok(Term { ty: self.layouts.get(target), form: Form::Place(place) })
    }

    /// `*term`. The target of a raw pointer is described only here.
    pub fn deref_to(&mut self, term: Term, ty: TypeFn) -> Built {
        Ok(Term { ty: self.layouts.get(ty), ..self.deref(term)? })
    }

    /// Dereferences until `accept` gives an answer.
    fn search<T>(
        &mut self,
        mut term: Term,
        missing: impl FnOnce(&str) -> String,
        mut accept: impl FnMut(&mut Builder, &Term) -> Built<Option<T>>,
    ) -> Built<T> {
        let name = term.ty.name;
        for _ in 0..MAX_DEREFS {
            if let Some(found) = accept(self, &term)? {
                return Ok(found);
            }
            if term.ty.deref.is_none() && !matches!(term.ty.shape, Shape::Pointer { .. }) {
                break;
            }
            term = self.deref(term)?;
        }
        Err(missing(name))
    }

    /// Adjusts a receiver or an argument to the type that is wanted.
    pub fn coerce(&mut self, term: Term, to: &Rc<Layout>) -> Built {
        let target = match to.shape {
            Shape::Pointer { target, kind: PointerKind::Reference | PointerKind::Raw, .. } => {
                Some(self.layouts.get(target))
            }
            _ => None,
        };
        let missing =
            |name: &str| format!("cannot turn `{name}` into `{}`: for a trait object, write `as &dyn …`", to.name);
        self.search(term, missing, |builder, term| {
            if term.ty.id == to.id {
                return Ok(Some(term.clone()));
            }
            let Some(target) = &target else { return Ok(None) };
            let borrow = |term: Term| Ok(Some(Term { ty: to.clone(), form: Form::Borrow(Rc::new(term)) }));
            match (&term.ty.shape, &target.shape, term.ty.upcast) {
                _ if term.ty.id == target.id => borrow(term.clone()),
                (Shape::Array(..), Shape::Slice(_), _) => {
                    borrow(Term { ty: target.clone(), ..builder.slice(term.clone())? })
                }
                (.., Some(upcast)) if builder.layouts.get(upcast.result).id == to.id => {
                    builder.call(upcast, vec![term.clone()]).map(Some)
                }
                _ => Ok(None),
            }
        })
    }

    pub fn field(&mut self, term: Term, name: &str, ty: TypeFn) -> Built {
        let ty = self.layouts.get(ty);
        let missing = |owner: &str| format!("no field `{name}` is known in `{owner}`: derive `Fields` or `Flat`");
        self.search(term, missing, |builder, term| {
            let offset = match &term.ty.shape {
                Shape::Record(members) => members.iter().find(|m| m.0 == name && m.2 == ty.id).map(|member| member.1),
                Shape::Struct(fields) => {
                    let field = fields.iter().find(|f| f.name == name && builder.layouts.get(f.ty).id == ty.id);
                    field.map(|field| field.offset)
                }
                _ => None,
            };
            let Some(offset) = offset else { return Ok(None) };
            let mut part = |words: &Operands| -> Built<Operands> {
                let fields = builder.layouts.parts(&term.ty, "")?.fields;
                let start = fields.iter().find(|field| field.0 == name).map_or(0, |field| field.2);
                Ok(Operands::from_slice(&words[start..][..ty.words.len()]))
            };
            let form = match &term.form {
                Form::Value(words) => Form::Value(part(words)?),
                Form::Variable(words) => Form::Variable(part(words)?),
                Form::Place(place) => {
                    let class = Some(field_class(&term.ty, name));
                    Form::Place(Place { offset: place.offset + offset as i32, metadata: None, class, ..*place })
                }
                Form::Borrow(_) => return Ok(None),
            };
            Ok(Some(Term { ty: ty.clone(), form }))
        })
    }

    /// The slice or array that a term derefs to, as a place whose metadata is its length.
    pub fn slice(&mut self, term: Term) -> Built {
        let missing = |name: &str| format!("`{name}` does not deref to a slice: use a `#[boundary]` function");
        self.search(term, missing, |builder, term| {
            Ok(match (&term.ty.shape, &term.form) {
                (Shape::Slice(_), Form::Place(_)) => Some(term.clone()),
                (Shape::Array(_, length), Form::Place(place)) => {
                    let place = Place { metadata: Some(builder.integer(*length as u64)), ..*place };
                    Some(Term { ty: term.ty.clone(), form: Form::Place(place) })
                }
                _ => None,
            })
        })
    }

    pub fn length(&mut self, slice: &Term) -> Built {
        match slice.form {
            Form::Place(Place { metadata: Some(length), .. }) => Ok(self.scalar(usize::describe, length)),
            _ => Err(format!("`{}` has no length", slice.ty.name)),
        }
    }

    /// An element of what [`Builder::slice`] returned. The index must be in range.
    pub fn element(&mut self, slice: &Term, index: &Term) -> Built {
        let (Shape::Slice(element) | Shape::Array(element, _), Form::Place(place)) = (&slice.ty.shape, &slice.form)
        else {
            return Err(format!("`{}` has no elements", slice.ty.name));
        };
        let ty = self.layouts.get(*element);
        if let Shape::Opaque = ty.shape {
            return Err(format!("the size of `{}` is not known: derive `Fields` for it", ty.name));
        }
        let index = self.single(index)?;
        let distance = self.binary_with(BinaryOp::Mul, index, ty.size as u64);
        let base = self.temporary(Kind::Word, |to| Instruction::Binary(to, BinaryOp::Add, place.base, distance));
        Ok(Term { ty, form: Form::Place(Place { base, metadata: None, ..*place }) })
    }

    pub fn index(&mut self, term: Term, index: Term) -> Built {
        let (slice, index) = (self.slice(term)?, self.read(index)?);
        let length = self.length(&slice)?;
        let (position, length) = (self.single(&index)?, self.single(&length)?);
        let inside = self.binary(BinaryOp::UnsignedLt, position, length);
        self.require(inside, "index out of bounds");
        self.element(&slice, &index)
    }
}
