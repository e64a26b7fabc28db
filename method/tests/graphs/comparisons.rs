//! A comparison means what the type's own operator does, and is a call only if it has to be.

#![forbid(unsafe_code)]

use std::cmp::Ordering;

use perigord_macros::{Flat, partial};
use perigord_method::twin::Has;
use perigord_method::{Flat, Instruction, MethodCache};

#[partial]
fn equal<T: Flat + PartialEq>(a: T, b: T) -> (bool, bool) {
    (a == b, a != b)
}

#[partial]
fn ordered<T: Flat + PartialOrd>(a: T, b: T) -> [bool; 4] {
    [a < b, a <= b, a > b, a >= b]
}

macro_rules! checker {
    ($name:ident $function:ident $bound:ident) => {
        #[track_caller]
        fn $name<T: Flat + Copy + $bound>(values: &[T], calls: bool) {
            let info = <$function as Has<0, (std::marker::PhantomData<T>,)>>::info();
            let graph = MethodCache::default().graph(info).unwrap();
            assert_eq!(graph.code.iter().any(|instruction| matches!(instruction, Instruction::Call { .. })), calls);
            for &a in values {
                values.iter().for_each(|&b| crate::check(info, (a, b), $function(a, b)));
            }
        }
    };
}

checker!(check_equality equal PartialEq);
checker!(check_order ordered PartialOrd);

/// The bits of a float.
#[derive(Clone, Copy, Flat)]
struct Bits(u64);

impl PartialEq for Bits {
    fn eq(&self, other: &Bits) -> bool {
        f64::from_bits(self.0) == f64::from_bits(other.0)
    }
}

#[derive(Clone, Copy, Flat, PartialEq, PartialOrd)]
enum Level {
    Low = -3,
    High = 4,
}

#[derive(Clone, Copy, Flat)]
enum Suit {
    Hearts,
    Spades,
    Diamonds,
}

impl PartialEq for Suit {
    fn eq(&self, other: &Suit) -> bool {
        *self as u8 % 2 == *other as u8 % 2
    }
}

impl PartialOrd for Suit {
    fn partial_cmp(&self, other: &Suit) -> Option<Ordering> {
        (*other as u8 % 2).partial_cmp(&(*self as u8 % 2))
    }
}

#[derive(Clone, Copy, Flat)]
#[flat(eq)]
struct Pair<T>(u8, T);

#[derive(Clone, Copy, PartialEq, Flat)]
#[flat(derived_eq)]
struct Number(i32);

#[test]
fn a_hand_written_operator_is_called() {
    let floats = [0.0, -0.0, f64::NAN].map(|x| Bits(x.to_bits()));
    check_equality(&floats, true);
    check_equality(&floats.map(Some), true);
    check_equality(&floats.map(|bits| Pair(1, bits)), true);
    let suits = [Suit::Hearts, Suit::Spades, Suit::Diamonds];
    check_equality(&suits, true);
    check_equality(&suits.map(Some), true);
    check_order(&suits, true);
    check_order(&[None, Some(-1), Some(1)], true);
    check_order(&["a", &"ab"[..1], "b"], true);
}

#[test]
fn a_comparison_of_words_is_instructions() {
    check_equality(&[Level::Low, Level::High], false);
    check_order(&[Level::Low, Level::High], false);
    check_equality(&[None, Some(Level::Low), Some(Level::High)], false);
    check_equality(&[None, Some(0.0), Some(-0.0), Some(f64::NAN)], false);
    check_equality(&[Pair(1, 0.0), Pair(1, -0.0), Pair(2, 0.0), Pair(1, f64::NAN)], false);
    check_equality(&[Number(1), Number(-1)], false);
    check_order(&[&1, &-1, &[1][0]], false);
}
