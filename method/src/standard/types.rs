//! The descriptions and the words of the standard library's types.

use std::cell::{Cell, OnceCell, RefCell};
use std::cmp::Ordering;
use std::convert::Infallible;
use std::marker::PhantomData;
use std::mem::offset_of;
use std::num::TryFromIntError;
use std::ops::Deref;
use std::ptr::{NonNull, from_ref};
use std::rc::Rc;
use std::sync::Arc;

use perigord_graph::{Effects, Width};

use crate::host::{NativeAccess, native_deref};
use crate::reflect::{PointerKind, Shape};
use crate::{Cases, Flat, Members, Reflect, Type, TypeFn, Words, described, locate, pointer_words};

/// Implements [`Reflect`] from a description and any further members.
macro_rules! describe {
    ($([$($generics:tt)*] $ty:ty => $description:expr $(, {$($members:tt)*})?;)*) => {$(
        // SAFETY: each description in this file is what the standard library documents of the type.
        unsafe impl<$($generics)*> Reflect for $ty {
            fn describe() -> Type {
                $description
            }

            $($($members)*)?
        }
    )*};
}

macro_rules! flat {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        // SAFETY: the type is given words in this file, and needs no dropping.
        unsafe impl<$($generics)*> Flat for $ty {}
    )*};
}

macro_rules! words {
    ($count:expr, |$this:ident, $words:ident| $flatten:expr, $rebuild:expr) => {
        const WORDS: usize = $count;

        #[inline]
        #[allow(unused_variables)]
        fn flatten(&self, $words: &mut Words) {
            let $this = self;
            $flatten;
        }

        #[inline]
        #[allow(unused_variables)]
        fn rebuild($words: &mut Words) -> Self {
            $rebuild
        }
    };
}

macro_rules! one_word {
    ($($ty:ty => $description:expr, $flatten:expr, $rebuild:expr;)*) => {$(
        describe!([] $ty => $description, {
            words!(1, |this, words| words.put($flatten(*this)), $rebuild(words.take()));
        };);
        flat!([] $ty);
    )*};
    ($($integer:ty: $width:ident),*) => {
        one_word!($($integer => number::<Self>(Width::$width), |value| value as u64, |word| word as $integer;)*);
    };
}

fn number<T: 'static>(width: Width) -> Type {
    Type::sized::<T>(Shape::Number(width))
}

one_word!(u8: U8, i8: I8, u16: U16, i16: I16, u32: U32, i32: I32, u64: Word, i64: Word, usize: Word, isize: Word);

one_word! {
    bool => Type::sized::<Self>(Shape::Bool), u64::from, |word| word != 0;
    char => number::<Self>(Width::U32), u64::from, |word| char::from_u32(word as u32).unwrap_or_default();
    f64 => number::<Self>(Width::Float), f64::to_bits, f64::from_bits;
    f32 => Type::sized::<Self>(Shape::Single(NativeAccess::of::<Self>())), widen, narrow;
    Ordering => ordering(), |ordering| ordering as i64 as u64, |word| (word as i64).cmp(&0);
}

/// How many more bits the fraction of an `f64` has. A NaN is converted by hand, since `as` may change its bits.
const EXTRA_FRACTION: u32 = f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS;

fn widen(single: f32) -> u64 {
    if !single.is_nan() {
        return f64::from(single).to_bits();
    }
    let (sign, rest) = (u64::from(single.is_sign_negative()), u64::from(single.abs().to_bits()));
    sign << 63 | f64::INFINITY.to_bits() | rest << EXTRA_FRACTION
}

fn narrow(word: u64) -> f32 {
    let double = f64::from_bits(word);
    if !double.is_nan() {
        return double as f32;
    }
    f32::from_bits(u32::from(double.is_sign_negative()) << 31 | (word >> EXTRA_FRACTION) as u32 & u32::MAX >> 1)
}

fn ordering() -> Type {
    let cases = Cases { names: "Less Equal Greater ", forms: &[(-1_i64 as u64, 0), (0, 0), (1, 0)] };
    Type::enumeration::<Ordering>(&cases, Members::NONE, false)
}

const OPTION: Cases = Cases { names: "None Some ", forms: &[(0, 0), (1, 1)] };
const RESULT: Cases = Cases { names: "Ok Err ", forms: &[(0, 1), (1, 1)] };

#[inline(always)]
fn two_variants<T: Reflect>(cases: &Cases, types: &[TypeFn]) -> Type {
    let members = Members { names: "0 0 ", places: &[(0, false); 2], types };
    Type::enumeration::<T>(cases, members, false).control().structural()
}

/// A container whose target stays where it is while the container is shared.
fn owner<T: Reflect + Deref<Target: Reflect>>() -> Type {
    let deref = || described(|| native_deref::<T>(Effects::Pure, <&T::Target>::describe));
    Type::record::<T>(Members::NONE).deref(Some(deref))
}

fn vector<T: 'static>() -> Type {
    let deref = || {
        described(|| {
            native_deref::<Vec<T>>(Effects::Pure, || Type::pointer::<&[T]>(Type::slice::<T>, 0, PointerKind::Reference))
        })
    };
    Type::record::<Vec<T>>(Members::NONE).deref(Some(deref))
}

fn empty<T: 'static>() -> Type {
    Type::structure::<T>(Members::NONE).structural()
}

describe! {
    [] str => Type::opaque::<Self>();
    [] dyn std::any::Any => Type::opaque::<Self>();
    [T: Reflect] [T] => Type::slice::<T>();
    [] String => owner::<Self>();
    [T: ?Sized + Reflect] Rc<T> => owner::<Self>();
    [T: ?Sized + Reflect] Arc<T> => owner::<Self>();
    [T: 'static] Vec<T> => vector::<T>();
    [T: 'static] RefCell<T> => Type::record::<Self>(Members::NONE);
    [T: 'static] OnceCell<T> => Type::record::<Self>(Members::NONE);

    [T: ?Sized + Reflect] &'static T => Type::pointer::<Self>(T::describe, 0, PointerKind::Reference), {
        pointer_words!();
    };
    [T: ?Sized + Reflect] Box<T> => Type::pointer::<Self>(T::describe, 0, PointerKind::Box), {
        pointer_words!();
    };
    [T: ?Sized + 'static] *const T => Type::pointer::<Self>(Type::opaque::<T>, 0, PointerKind::Raw), {
        pointer_words!();
    };
    [T: ?Sized + 'static] *mut T => Type::pointer::<Self>(Type::opaque::<T>, 0, PointerKind::Raw), {
        pointer_words!();
    };
    [T: ?Sized + 'static] NonNull<T> => Type::pointer::<Self>(Type::opaque::<T>, 0, PointerKind::NonNull), {
        pointer_words!();
    };

    [] () => empty::<Self>(), { words!(0, |this, words| {}, {}); };
    [T: ?Sized + 'static] PhantomData<T> => empty::<Self>(), { words!(0, |this, words| {}, PhantomData); };
    [] Infallible => empty::<Self>(), { words!(0, |this, words| {}, unreachable!()); };
    [] TryFromIntError => empty::<Self>(), { words!(0, |this, words| {}, u8::try_from(-1).unwrap_err()); };

    [T: Reflect, const N: usize] [T; N] => Type::sized::<Self>(Shape::Array(T::describe, N)).structural(), {
        words!(
            N * T::WORDS,
            |this, words| this.iter().for_each(|element| element.flatten(words)),
            std::array::from_fn(|_| T::rebuild(words))
        );
    };
    [T: Reflect] Cell<T> => Type::sized::<Self>(Shape::Cell(T::describe)), {
        // SAFETY: flattening runs nothing that could set the cell.
        words!(T::WORDS, |this, words| unsafe { &*this.as_ptr() }.flatten(words), Cell::new(T::rebuild(words)));
    };

    [T: Reflect] Option<T> => two_variants::<Self>(&OPTION, &[T::describe]), {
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
                return Some(T::rebuild(words));
            }
            words.skip(T::WORDS);
            None
        }

        fn locate_field(&self, index: usize) -> u64 {
            match self {
                None => 0,
                Some(value) => locate(index, 1, &[from_ref(value).cast()]),
            }
        }
    };
    [T: Reflect, E: Reflect] Result<T, E> => two_variants::<Self>(&RESULT, &[T::describe, E::describe]), {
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
                return Err(E::rebuild(words));
            }
            let value = T::rebuild(words);
            words.skip(E::WORDS);
            Ok(value)
        }

        fn locate_field(&self, index: usize) -> u64 {
            match self {
                Ok(value) => locate(index, 0, &[from_ref(value).cast()]),
                Err(error) => locate(index, 1, &[from_ref(error).cast()]),
            }
        }
    };
}

flat! {
    [] (), [] Infallible, [] TryFromIntError, [T: ?Sized + 'static] PhantomData<T>,
    [T: ?Sized + Reflect] &'static T, [T: ?Sized + 'static] *const T, [T: ?Sized + 'static] *mut T,
    [T: ?Sized + 'static] NonNull<T>,
    [T: Flat, const N: usize] [T; N], [T: Flat + Copy] Cell<T>, [T: Flat] Option<T>, [T: Flat, E: Flat] Result<T, E>
}

macro_rules! tuples {
    ($(($($index:tt $ty:ident)*))*) => {$(
        describe!([$($ty: Reflect),*] ($($ty,)*) => {
            let places = const { &[$((offset_of!(Self, $index), false)),*] };
            Type::structure::<Self>(Members { names: "0 1 2 3 4 5 ", places, types: &[$($ty::describe),*] }).structural()
        }, {
            words!(0 $(+ $ty::WORDS)*, |this, words| { $(Reflect::flatten(&this.$index, words);)* }, ($($ty::rebuild(words),)*));
        };);
        flat!([$($ty: Flat),*] ($($ty,)*));
    )*};
}

tuples!((0 A) (0 A 1 B) (0 A 1 B 2 C) (0 A 1 B 2 C 3 D) (0 A 1 B 2 C 3 D 4 E) (0 A 1 B 2 C 3 D 4 E 5 F));
