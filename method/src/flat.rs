//! Rust does not say how it lays out or passes a value, so values cross to and from compiled code as 64-bit words.
//!
//! A struct is its fields' words. An enum is its discriminant and then the fields of every variant, with zeros for the
//! variants that it is not. A narrow integer is extended by its own signedness, and an `f32` is the `f64` of the same
//! value.

use std::mem::transmute_copy;

use crate::Reflect;

/// A type that partial code can hold by value. Derive it.
///
/// # Safety
/// Its [`Reflect`] must give it words. Compiled code copies values and never drops them.
#[diagnostic::on_unimplemented(
    message = "partial code cannot hold `{Self}` by value",
    note = "derive `Flat` for it, or pass a reference to a type that derives `Fields`"
)]
pub unsafe trait Flat: Reflect + Sized {}

/// A cursor in a buffer of words. Its accesses are volatile, or else two would be joined into a wide one, which waits for
/// the narrow stores before it.
#[doc(hidden)]
pub struct Words {
    start: *mut u64,
    next: *mut u64,
}

impl Words {
    /// # Safety
    /// The buffer must have room for all that is put, and hold valid values of the types that are rebuilt.
    #[inline]
    pub(crate) unsafe fn new(start: *mut u64) -> Words {
        Words { start, next: start }
    }

    #[inline]
    pub fn put(&mut self, word: u64) {
        // SAFETY: `new` was promised the room.
        unsafe { self.next.write_volatile(word) };
        self.skip(1);
    }

    #[inline]
    pub fn take(&mut self) -> u64 {
        // SAFETY: `new` was promised the word.
        let word = unsafe { self.next.read_volatile() };
        self.skip(1);
        word
    }

    #[inline]
    pub fn pad(&mut self, count: usize) {
        (0..count).for_each(|_| self.put(0));
    }

    #[inline]
    pub fn skip(&mut self, count: usize) {
        self.next = self.next.wrapping_add(count);
    }

    #[inline]
    pub fn read<T: Flat>(&mut self) -> T {
        T::rebuild(self)
    }

    /// Writes a result over the arguments.
    #[inline]
    pub fn answer<T: Flat>(&mut self, result: T) {
        self.next = self.start;
        result.flatten(self);
    }

    #[inline]
    pub fn receiver<T: ?Sized>(&mut self) -> &'static T {
        self.take_pointer()
    }

    #[inline]
    pub fn take_pointer<P>(&mut self) -> P {
        // SAFETY: `new` was promised that these words are those of a `P`.
        let pointer = unsafe { self.next.cast::<P>().read() };
        self.skip(size_of::<P>() / 8);
        pointer
    }

    #[inline]
    pub fn put_pointer<P>(&mut self, pointer: &P) {
        // SAFETY: `new` was promised the room, and a pointer is whole words.
        unsafe { self.next.cast::<P>().copy_from_nonoverlapping(pointer, 1) };
        self.skip(size_of::<P>() / 8);
    }
}

// The builder takes the first word of a fat pointer for its address, and the second of a slice for its length.
const _: () = {
    let slice: &[u8] = &[0; 3];
    // SAFETY: both are two words, and constant evaluation rejects a pointer that is read as an integer.
    let (_, length): (*const u8, usize) = unsafe { transmute_copy(&slice) };
    assert!(length == 3 && size_of::<usize>() == 8);
};

/// The words of a value.
pub fn to_words<T: Flat>(value: &T) -> Vec<u64> {
    #[inline(never)]
    fn zeros(count: usize) -> Vec<u64> {
        vec![0; count]
    }
    let mut buffer = zeros(T::WORDS);
    // SAFETY: the buffer has the `WORDS` that a derived `flatten` writes.
    value.flatten(&mut unsafe { Words::new(buffer.as_mut_ptr()) });
    buffer
}

/// The value that has these words.
///
/// # Safety
/// They must be the words of a valid `T`.
pub unsafe fn from_words<T: Flat>(words: &[u64]) -> T {
    assert_eq!(words.len(), T::WORDS);
    // SAFETY: the caller vouches for the words, and `rebuild` only reads.
    T::rebuild(&mut unsafe { Words::new(words.as_ptr().cast_mut()) })
}

/// The members of an `unsafe impl Reflect` for a pointer, whose words are those that memory holds.
#[doc(hidden)]
#[macro_export]
macro_rules! pointer_words {
    () => {
        const WORDS: usize = size_of::<Self>() / 8;

        #[inline]
        fn flatten(&self, words: &mut $crate::Words) {
            words.put_pointer(self);
        }

        #[inline]
        fn rebuild(words: &mut $crate::Words) -> Self {
            words.take_pointer()
        }
    };
}
