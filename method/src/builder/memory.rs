//! Loads and stores of whole values, word by word, each with its alias class.
//!
//! A word outside every `Cell` is immutable. A word in a cell belongs to the class of the field that is that cell, so
//! all ways of reaching it agree.

use perigord_graph::{Alias, BinaryOp, Effects, Width};

use super::{Builder, Built, Operands, Place};
use crate::host::host;
use crate::layout::Layout;
use crate::reflect::Shape;
use crate::{Address, Instruction, Mutability, Operand};

#[derive(Clone, Copy)]
pub(super) struct Access {
    pub mutability: Mutability,
    /// The class of the first word; each further word has the next. Without one, a mutable word may alias anything.
    pub class: Option<u64>,
}

impl Access {
    pub const IMMUTABLE: Access = Access { mutability: Mutability::Immutable, class: None };

    fn skip(self, words: usize) -> Access {
        Access { class: self.class.map(|class| class.wrapping_add(words as u64)), ..self }
    }

    fn address(self, place: Place, width: Width) -> Address {
        let alias = match (self.mutability, self.class) {
            (Mutability::Immutable, _) => Alias::IMMUTABLE,
            (_, None) => Alias::ANY,
            // Classes that collide only lose precision.
            (_, Some(class)) => Alias((class as u32).max(2)),
        };
        Address { base: place.base, offset: place.offset, width, alias }
    }
}

impl Builder {
    pub(super) fn load(&mut self, ty: &Layout, place: Place, access: Access) -> Built<Operands> {
        let words: Operands = self.registers(&ty.words).map(Operand::Register).collect();
        self.transfer(ty, place, access, &words, false)?;
        Ok(words)
    }

    pub(super) fn store(&mut self, ty: &Layout, place: Place, access: Access, words: &[Operand]) -> Built<()> {
        self.transfer(ty, place, access, words, true)
    }

    fn transfer_word(&mut self, place: Place, width: Width, access: Access, word: Operand, store: bool) {
        let address = access.address(place, width);
        self.emit(match word {
            Operand::Register(to) if !store => Instruction::Load(to, address, access.mutability),
            _ => Instruction::Store(address, word),
        });
    }

    /// Moves a value between memory and `words`, which for a load are consecutive registers.
    fn transfer(&mut self, ty: &Layout, place: Place, access: Access, words: &[Operand], store: bool) -> Built<()> {
        if !ty.flat {
            return Err(format!("`{}` cannot be used by value: derive `Flat`, or take a reference", ty.name));
        }
        if let Some(width) = ty.width() {
            self.transfer_word(place, width, access, words[0], store);
            return Ok(());
        }
        match &ty.shape {
            Shape::Cell(inner) => {
                let cell = Access { mutability: Mutability::Mutable, class: place.class };
                let access = if access.mutability == Mutability::Immutable { cell } else { access };
                let inner = self.layouts.get(*inner);
                self.transfer(&inner, place, access, words, store)?;
            }
            Shape::Struct(fields) => {
                let mut start = 0;
                for field in fields {
                    let inner = self.layouts.get(field.ty);
                    let place = place.field(ty, field);
                    self.transfer(&inner, place, access.skip(start), &words[start..][..inner.words.len()], store)?;
                    start += inner.words.len();
                }
            }
            Shape::Array(..) => {
                for (index, (inner, offset)) in self.layouts.members(ty).into_iter().enumerate() {
                    let (place, start) =
                        (Place { offset: place.offset + offset as i32, ..place }, index * inner.words.len());
                    self.transfer(&inner, place, access.skip(start), &words[start..][..inner.words.len()], store)?;
                }
            }
            Shape::Enum { .. } if ty.nullable => {
                self.transfer_word(place, Width::Word, access, words[1], store);
                if let (false, Operand::Register(present)) = (store, words[0]) {
                    let null = self.integer(0);
                    self.emit(Instruction::Binary(present, BinaryOp::Ne, words[1], null));
                }
            }
            Shape::Enum { native, .. } | Shape::Single(native) => {
                let mut arguments = Operands::from_slice(&[self.address(place)]);
                let (method, results) = match (words[0], access.mutability) {
                    (Operand::Register(first), mutability) if !store => {
                        (native.read(mutability), first..first + words.len() as u32)
                    }
                    _ => {
                        arguments.extend_from_slice(words);
                        (host("write", native.write, Effects::Writes), 0..0)
                    }
                };
                self.emit_call(method, &arguments, results);
            }
            _ => {
                for (index, &word) in words.iter().enumerate() {
                    let place = Place { offset: place.offset + 8 * index as i32, ..place };
                    self.transfer_word(place, Width::Word, access.skip(index), word, store);
                }
            }
        }
        Ok(())
    }
}
