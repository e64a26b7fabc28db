//! A local lives in registers. To lend one to native code, a stand-in copies it to memory for the time of the call.

use perigord_graph::{Effects, Width};
use smallvec::{SmallVec, smallvec};

use crate::described::interned;
use crate::host::untyped;
use crate::layout::{Layout, Layouts};
use crate::reflect::Shape;
use crate::{Body, Buffer, MethodInfo, Shim, Words, call_shim, shim, write_word};

/// How a value's words are written to memory, in order.
pub(crate) struct Image {
    size: usize,
    alignment: usize,
    /// Each with its offset.
    parts: Vec<(usize, Part)>,
}

enum Part {
    Word(Width),
    /// A write, and the number of words that follow its address.
    Native(Shim, usize),
}

impl Image {
    pub fn of(layouts: &mut Layouts, ty: &Layout) -> Image {
        let mut image = Image { size: ty.size, alignment: ty.alignment, parts: Vec::new() };
        image.append(layouts, ty, 0);
        image
    }

    fn append(&mut self, layouts: &mut Layouts, ty: &Layout, offset: usize) {
        if let Some(width) = ty.width() {
            return self.parts.push((offset, Part::Word(width)));
        }
        match &ty.shape {
            Shape::Enum { native, .. } | Shape::Single(native) => {
                self.parts.push((offset, Part::Native(native.write, ty.words.len())));
            }
            Shape::Pointer { .. } => {
                self.parts.extend((0..ty.words.len()).map(|index| (offset + 8 * index, Part::Word(Width::Word))));
            }
            _ => {
                for (inner, distance) in layouts.members(ty) {
                    self.append(layouts, &inner, offset + distance);
                }
            }
        }
    }

    fn room(&self) -> usize {
        self.size + self.alignment
    }

    /// Writes the value somewhere in the room, and returns its address.
    ///
    /// # Safety
    /// `words` must go on with those of a valid value.
    unsafe fn write(&self, room: &mut [u8], words: &mut Words) -> u64 {
        let start = (room[..self.room()].as_mut_ptr() as u64).next_multiple_of(self.alignment as u64);
        for (offset, part) in &self.parts {
            let address = start + *offset as u64;
            match *part {
                // SAFETY: the part is within the room, and aligned as the value is.
                Part::Word(width) => unsafe { write_word(address, width, words.take()) },
                Part::Native(write, count) => {
                    let mut arguments: Buffer = [address].into_iter().chain((0..count).map(|_| words.take())).collect();
                    // SAFETY: likewise, and the caller vouches for the words.
                    unsafe { write(arguments.as_mut_ptr()) };
                }
            }
        }
        start
    }

    /// The address of a copy that is never freed.
    ///
    /// # Safety
    /// The words must be those of a valid value.
    pub unsafe fn leak(&self, words: &mut [u64]) -> u64 {
        // SAFETY: the caller vouches for the words.
        unsafe { self.write(vec![0; self.room()].leak(), &mut Words::new(words.as_mut_ptr())) }
    }
}

/// One call that borrows locals. Its address is the first argument of the stand-in.
pub(crate) struct Loan {
    pub method: &'static MethodInfo,
    /// One for each word that the method takes: the image of the local if the word is its address.
    pub arguments: Vec<Option<Image>>,
    pub results: usize,
}

/// The bytes of locals that stay on the native stack.
const USUAL_ROOM: usize = 256;

impl Loan {
    pub fn stand_in(&self, effects: Effects) -> &'static MethodInfo {
        let key = [std::ptr::from_ref(self.method).addr(), 1];
        interned(key, &|| untyped(self.method.name, shim(lend), Body::Boundary(effects)))
    }
}

fn lend(words: &mut Words) {
    let loan = words.receiver::<Loan>();
    let mut memory: SmallVec<[u8; USUAL_ROOM]> = smallvec![0; loan.arguments.iter().flatten().map(Image::room).sum()];
    let (mut free, mut arguments) = (&mut memory[..], Buffer::new());
    for argument in &loan.arguments {
        arguments.push(match argument {
            None => words.take(),
            Some(image) => {
                let room;
                (room, free) = free.split_at_mut(image.room());
                // SAFETY: the builder passes the local's words in place of its address.
                unsafe { image.write(room, words) }
            }
        });
    }
    // SAFETY: these are the arguments of the native call, and the builder has checked that no result borrows from them.
    unsafe { call_shim(loan.method, &mut arguments, loan.results) };
    words.answer(());
    arguments.into_iter().for_each(|word| words.put(word));
}
