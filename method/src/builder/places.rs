//! Variables, fields, elements and references, and the replay of the auto-deref steps that rustc chose.

use std::rc::Rc;

use perigord_graph::BinaryOp;

use super::memory::Access;
use super::{Builder, Built, Form, Id, Operands, Place, Term};
use crate::layout::Layout;
use crate::loan::Image;
use crate::reflect::{Field, PointerKind, Shape, TypeFn};
use crate::{Instruction, Operand, Word, name_hash};

/// The longest chain of auto-deref steps, which stops a type that derefs to itself.
const MAX_DEREFS: usize = 16;

impl Place {
    pub(super) fn field(self, owner: &Layout, field: &Field) -> Place {
        let class = Some(name_hash(owner.name).rotate_left(17) ^ name_hash(field.name));
        Place { offset: self.offset + field.offset as i32, metadata: None, class, ..self }
    }
}

impl Builder {
    /// The words that a term has now, in registers that nothing will overwrite.
    pub(super) fn words(&mut self, term: &Term) -> Built<Operands> {
        match &term.form {
            Form::Value(words) => Ok(words.clone()),
            Form::Variable(words) => Ok(self.copy(&term.ty.words, words)),
            Form::Chosen(candidates) => Ok(self.choose(&term.ty, candidates)),
            Form::Holding(_, held) => self.words(&held[0].1),
            Form::Place(place) => self.load(&term.ty, *place, Access::IMMUTABLE),
            Form::Borrow(target) => {
                let place = self.place_of(target).ok_or_else(|| {
                    format!(
                        "a local `{}` has no address, so a reference to it cannot be kept: use its value",
                        target.ty.name
                    )
                })?;
                let words = [self.address(place)].into_iter().chain(place.metadata);
                Ok(words.take(term.ty.words.len()).collect())
            }
        }
    }

    /// A term's words, with zeros for its references to locals, and those references.
    pub(super) fn pieces(&mut self, term: &Term) -> Built<(Operands, Vec<(usize, Term)>)> {
        match &term.form {
            Form::Holding(words, held) => Ok((words.clone(), held.to_vec())),
            _ if self.borrowed_local(term).is_some() => Ok((self.zeros(&term.ty), vec![(0, term.clone())])),
            _ => Ok((self.words(term)?, Vec::new())),
        }
    }

    /// The words of a value that is the same in every call.
    pub(super) fn constant_words(&self, term: &Term) -> Option<Vec<u64>> {
        match &term.form {
            _ if term.ty.flat && term.ty.words.is_empty() => Some(Vec::new()),
            Form::Value(words) if !term.ty.has_cell => words.iter().map(|&word| self.known(word)).collect(),
            _ => None,
        }
    }

    /// Where a term is in memory. A constant is put there.
    pub(super) fn place_of(&mut self, term: &Term) -> Option<Place> {
        if let Form::Place(place) = term.form {
            return Some(place);
        }
        let mut words = self.constant_words(term)?;
        // A payload is zeros where its variant is not the one, and code that cannot be reached may still borrow it.
        let address = match self.reachable {
            // SAFETY: these are the words that the native code has here.
            true => unsafe { Image::of(&mut self.layouts, &term.ty).leak(&mut words) },
            false => 0,
        };
        Some(Place { base: self.integer(address), offset: 0, metadata: None, class: None })
    }

    pub fn single(&mut self, term: &Term) -> Built<Operand> {
        match self.words(term)?[..] {
            [word] => Ok(word),
            _ => Err(format!("this operation needs a type of one word, not `{}`", term.ty.name)),
        }
    }

    pub(super) fn address(&mut self, place: Place) -> Operand {
        if place.offset == 0 { place.base } else { self.binary_with(BinaryOp::Add, place.base, place.offset as u64) }
    }

    pub(super) fn copy(&mut self, marks: &[Word], words: &[Operand]) -> Operands {
        let registers = self.registers(marks);
        registers.clone().zip(words).for_each(|(to, &from)| self.emit(Instruction::Move(to, from)));
        registers.map(Operand::Register).collect()
    }

    pub fn read(&mut self, term: Term) -> Built {
        if let Form::Borrow(_) | Form::Holding(..) = term.form {
            return Ok(term);
        }
        if term.ty.has_cell {
            return self.variable(term);
        }
        let words = self.words(&term)?;
        Ok(Term::value(term.ty, words))
    }

    /// A term that later assignments do not change. One that may be borrowed keeps its cells.
    pub fn snapshot(&mut self, term: Term, may_borrow: bool) -> Built {
        let changes = matches!(term.form, Form::Variable(_) | Form::Chosen(_)) && !(may_borrow && term.ty.has_cell);
        if changes { self.read(term) } else { Ok(term) }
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
        let Ok(old) = self.term(target) else {
            let term = match self.borrowed_local(&value) {
                // Only one path can give this reference, which keeps the cell's identity.
                Some(local) if join && local.ty.has_cell => value,
                Some(local) if join => {
                    let copy = self.fresh(local, true)?;
                    Term { ty: value.ty, form: Form::Borrow(Rc::new(copy)) }
                }
                _ => self.fresh(value, join)?,
            };
            self.terms[target.0 as usize] = Some(term);
            return Ok(());
        };
        if let (true, Form::Borrow(local)) = (join, &old.form) {
            let value = self.deref(value)?;
            if local.ty.has_cell || local.ty.id != value.ty.id {
                return Err(format!(
                    "a local `{}` has no address, so branches cannot choose it: use its value",
                    local.ty.name
                ));
            }
            return self.words(&value).and_then(|words| self.write(local, &words));
        }
        self.words(&value).and_then(|words| self.write(&old, &words))
    }

    fn fresh(&mut self, value: Term, join: bool) -> Built {
        let registers = self.words(&value).map(|words| self.copy(&value.ty.words, &words))?;
        Ok(Term { ty: value.ty, form: if join { Form::Value(registers) } else { Form::Variable(registers) } })
    }

    pub(super) fn write(&mut self, local: &Term, words: &[Operand]) -> Built<()> {
        match &local.form {
            Form::Variable(registers) | Form::Value(registers) => self.overwrite(registers, words),
            Form::Chosen(candidates) => self.overwrite_chosen(&local.ty, candidates, words),
            _ => return Err("only a local can be assigned: keep mutable state in a `Cell`".into()),
        }
        Ok(())
    }

    /// The part of a local that starts at one of its words.
    pub(super) fn part(&mut self, local: &Term, start: usize, ty: Rc<Layout>) -> Built {
        let part = |words: &Operands| Operands::from_slice(&words[start..][..ty.words.len()]);
        let form = match &local.form {
            Form::Variable(words) => Form::Variable(part(words)),
            Form::Chosen(all) => Form::Chosen(all.iter().map(|(condition, words)| (*condition, part(words))).collect()),
            Form::Holding(words, held) => {
                let inside = held.iter().filter(|held| (start..start + ty.words.len()).contains(&held.0));
                let mut held: Vec<_> = inside.map(|(index, reference)| (index - start, reference.clone())).collect();
                if ty.is_reference() && !held.is_empty() {
                    return Ok(held.swap_remove(0).1);
                }
                return Ok(Term::holding(ty.clone(), part(words), held));
            }
            _ => Form::Value(part(&self.words(local)?)),
        };
        Ok(Term { ty, form })
    }

    pub(super) fn overwrite(&mut self, registers: &[Operand], words: &[Operand]) {
        for (&to, &from) in registers.iter().zip(words) {
            if let Operand::Register(to) = to {
                self.emit(Instruction::Move(to, from));
            }
        }
    }

    pub fn borrow(&mut self, term: Term, reference: TypeFn) -> Built {
        let reference = self.layouts.get(reference);
        self.borrow_as(term, reference)
    }

    pub(super) fn borrow_as(&mut self, term: Term, reference: Rc<Layout>) -> Built {
        let settable = term.ty.has_cell && matches!(term.form, Form::Value(_));
        let term = if settable { self.variable(term)? } else { term };
        Ok(Term { ty: reference, form: Form::Borrow(Rc::new(term)) })
    }

    pub(super) fn target_type(&mut self, pointer: &Layout) -> Built<Rc<Layout>> {
        match pointer.shape {
            Shape::Pointer { target, .. } => Ok(self.layouts.get(target)),
            _ => Err(format!("cannot dereference `{}`: give it `#[fields(deref = method)]`", pointer.name)),
        }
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
        let ty = self.target_type(&term.ty)?;
        let offset = if let Shape::Pointer { offset, .. } = term.ty.shape { offset } else { 0 };
        let words = self.words(&term)?;
        let place = Place { base: words[0], offset, metadata: words.get(1).copied(), class: None };
        Ok(Term { ty, form: Form::Place(place) })
    }

    /// `*term`. The target of a raw pointer is described only here.
    pub fn deref_to(&mut self, term: Term, ty: TypeFn) -> Built {
        let target = self.deref(term)?;
        Ok(if let Form::Place(_) = target.form { Term { ty: self.layouts.get(ty), ..target } } else { target })
    }

    /// Dereferences until `accept` gives an answer.
    pub(super) fn search<T>(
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

            match (&term.ty.shape, &target.shape, term.ty.upcast) {
                _ if term.ty.id == target.id => builder.borrow_as(term.clone(), to.clone()).map(Some),
                (Shape::Array(..), Shape::Slice(_), _) => {
                    let mut slice = builder.slice(term.clone())?;
                    // A local array keeps its type, which has its length.
                    if let Form::Place(_) = slice.form {
                        slice.ty = target.clone();
                    }
                    builder.borrow_as(slice, to.clone()).map(Some)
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
            let (Shape::Record(fields) | Shape::Struct(fields)) = &term.ty.shape else { return Ok(None) };
            let Some(index) = fields.iter().position(|f| f.name == name && builder.layouts.get(f.ty).id == ty.id)
            else {
                return Ok(None);
            };
            if let Form::Place(place) = term.form {
                return Ok(Some(Term { ty: ty.clone(), form: Form::Place(place.field(&term.ty, &fields[index])) }));
            }
            let start = fields[..index].iter().map(|field| builder.layouts.get(field.ty).words.len()).sum();
            builder.part(term, start, ty.clone()).map(Some)
        })
    }
}
