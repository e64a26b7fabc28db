//! Rust does not say how it lays out or passes a value, so values cross to and from compiled code as 64-bit words.
//!
//! A struct is its fields' words. An enum is its discriminant and then the fields of every variant, with zeros for the
//! variants that it is not. A narrow integer is extended by its own signedness.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::{offset_of, transmute_copy};
use std::ptr::NonNull;

use crate::reflect::Field;
use crate::{Reflect, Type};

/// A type that partial code can hold by value. Derive it.
///
/// # Safety
/// The hidden methods must write and read exactly `WORDS` words, those of the type's description. Compiled code copies
/// values and never drops them.
#[diagnostic::on_unimplemented(
    message = "partial code cannot hold `{Self}` by value",
    note = "derive `Flat` for it, or pass a reference to a type that derives `Fields`"
)]
pub unsafe trait Flat: Reflect + Sized {
    const WORDS: usize;
    #[doc(hidden)]
    fn flatten(&self, words: &mut Words);
    #[doc(hidden)]
    fn rebuild(words: &mut Words) -> Self;
}

/// A cursor in a buffer of words.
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
        unsafe { self.next.write(word) };
        self.skip(1);
    }

    #[inline]
    pub fn take(&mut self) -> u64 {
        // SAFETY: `new` was promised the word.
        let word = unsafe { self.next.read() };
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
    let mut buffer = vec![0; T::WORDS];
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

macro_rules! one_word {
    ($($ty:ty: $flatten:expr, $rebuild:expr;)*) => {$(
        unsafe impl Flat for $ty {
            const WORDS: usize = 1;

            #[inline]
            fn flatten(&self, words: &mut Words) {
                words.put($flatten(*self));
            }

            #[inline]
            fn rebuild(words: &mut Words) -> Self {
                $rebuild(words.take())
            }
        }
    )*};
    ($($integer:ty),*) => { one_word!($($integer: |value| value as u64, |word| word as $integer;)*); };
}

one_word!(u8, i8, u16, i16, u32, i32, u64, i64, usize, isize);
one_word! {
    bool: u64::from, |word| word != 0;
    f64: f64::to_bits, f64::from_bits;
    char: u64::from, |word| char::from_u32(word as u32).unwrap_or_default();
}

/// The members of an `unsafe impl` for a pointer, whose words are those that memory holds.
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

macro_rules! pointers {
    ($($ty:ty where T: $bound:tt;)*) => {$(
        unsafe impl<T: ?Sized + $bound> Flat for $ty {
            const WORDS: usize = size_of::<Self>() / 8;

            #[inline]
            fn flatten(&self, words: &mut Words) {
                words.put_pointer(self);
            }

            #[inline]
            fn rebuild(words: &mut Words) -> Self {
                words.take_pointer()
            }
        }
    )*};
}

pointers! {
    &'static T where T: Reflect;
    *const T where T: 'static;
    *mut T where T: 'static;
    NonNull<T> where T: 'static;
}

unsafe impl<T: ?Sized + 'static> Flat for PhantomData<T> {
    const WORDS: usize = 0;

    fn flatten(&self, _: &mut Words) {}

    fn rebuild(_: &mut Words) -> Self {
        PhantomData
    }
}

unsafe impl<T: Flat + Copy> Flat for Cell<T> {
    const WORDS: usize = T::WORDS;

    fn flatten(&self, words: &mut Words) {
        self.get().flatten(words);
    }

    fn rebuild(words: &mut Words) -> Self {
        Cell::new(words.read())
    }
}

unsafe impl<T: Flat> Flat for Option<T> {
    const WORDS: usize = 1 + T::WORDS;

    #[inline]
    fn flatten(&self, words: &mut Words) {
        words.put(self.is_some().into());
        match self {
            Some(value) => value.flatten(words),
            None => words.pad(T::WORDS),
        }
    }

    #[inline]
    fn rebuild(words: &mut Words) -> Self {
        if words.take() != 0 {
            return Some(words.read());
        }
        words.skip(T::WORDS);
        None
    }
}

unsafe impl<T: Flat, E: Flat> Flat for Result<T, E> {
    const WORDS: usize = 1 + T::WORDS + E::WORDS;

    #[inline]
    fn flatten(&self, words: &mut Words) {
        words.put(self.is_err().into());
        match self {
            Ok(value) => {
                value.flatten(words);
                words.pad(E::WORDS);
            }
            Err(error) => {
                words.pad(T::WORDS);
                error.flatten(words);
            }
        }
    }

    #[inline]
    fn rebuild(words: &mut Words) -> Self {
        if words.take() != 0 {
            words.skip(T::WORDS);
            return Err(words.read());
        }
        let value = words.read();
        words.skip(E::WORDS);
        Ok(value)
    }
}

unsafe impl Reflect for () {
    fn describe() -> Type {
        Type::structure::<()>(Vec::new())
    }
}

unsafe impl Flat for () {
    const WORDS: usize = 0;

    fn flatten(&self, _: &mut Words) {}

    fn rebuild(_: &mut Words) {}
}

macro_rules! tuples {
    ($(($($index:tt $ty:ident)*))*) => {$(
        unsafe impl<$($ty: Reflect),*> Reflect for ($($ty,)*) {
            fn describe() -> Type {
                Type::structure::<Self>(vec![$(Field::new::<$ty>(stringify!($index), offset_of!(Self, $index), false)),*])
            }
        }

        unsafe impl<$($ty: Flat),*> Flat for ($($ty,)*) {
            const WORDS: usize = 0 $(+ $ty::WORDS)*;

            #[inline]
            fn flatten(&self, words: &mut Words) {
                $(self.$index.flatten(words);)*
            }

            #[inline]
            fn rebuild(words: &mut Words) -> Self {
                ($(words.read::<$ty>(),)*)
            }
        }
    )*};
}

tuples!((0 A) (0 A 1 B) (0 A 1 B 2 C) (0 A 1 B 2 C 3 D) (0 A 1 B 2 C 3 D 4 E) (0 A 1 B 2 C 3 D 4 E 5 F));
