//! The methods of the standard library that partial code may call. A foreign type cannot be given inherent twins, so
//! these traits supply them. Only a method that some shadow calls is ever compiled.

use std::cell::Cell;
use std::cmp::Ordering;
use std::marker::PhantomData;
use std::ptr::NonNull;

use pastey::paste;
use perigord_graph::{BinaryOp, UnaryOp};

use crate::builder::{Builtin, Division, Integer, Operator, Outcome};
use crate::host::native;
use crate::shadow::Sym;
use crate::twin::{Answer, Callee, Direct};
use crate::{Flat, MethodInfo, Mutability, Reflect, TypeFn, described, name_hash};

/// The key of a method of one family of types, with the types of its parameters and its result.
pub struct Standard<Family, const NAME: u64, Parameters, Output>(PhantomData<(Family, Parameters, Output)>);

pub trait Expands<const NAME: u64> {
    const METHOD: (&'static str, Builtin);
}

macro_rules! keys {
    ($(($($parameter:ident)*))*) => {$(
        impl<Family: Expands<NAME>, const NAME: u64, $($parameter: Flat,)* Output: Reflect> Direct
            for Standard<Family, NAME, ($($parameter,)*), Output>
        {
            fn info() -> &'static MethodInfo {
                described(|| {
                    let (name, builtin) = Family::METHOD;
                    builtin.info(name, [$($parameter::describe as TypeFn),*], Output::describe)
                })
            }
        }
    )*};
}

keys!((A) (A B) (A B C));

/// Declares a trait of twins, and implements it for each type, with its generics before and the trait's arguments after.
macro_rules! twins {
    ($family:ident [$($parameter:ident),*] for $([$($generics:tt)*] $ty:ty [$($argument:ty),*]),* => {
        $($name:ident $(<$own:ident>)? ($($signature:tt)*) -> $result:ty = $builtin:expr;)*
    }) => {paste! {
        pub struct [<$family Key>];

        #[allow(clippy::wrong_self_convention, reason = "a twin takes `self` as its original does")]
        pub trait $family<$($parameter: 'static),*>: 'static {
            $(twins!(@twin [<$name _that_partial_code_can_call>] [$($own)?] ($($signature)*) $result, [<$family Key>] $name);)*
        }

        $(impl<$($generics)*> $family<$($argument),*> for $ty {})*

        $(impl Expands<{ name_hash(stringify!($name)) }> for [<$family Key>] {
            const METHOD: (&'static str, Builtin) = (stringify!($name), $builtin);
        })*
    }};
    (@twin $twin:ident [] (&self $(, $ty:ty)*) $result:ty, $key:ident $name:ident) => {
        fn $twin(&self $(, _: $ty)*) -> twins!(@answer $key $name (&'static Self, $($ty,)*), $result) {
            Callee::NEW
        }
    };
    (@twin $twin:ident [$($own:ident)?] (self $(, $ty:ty)*) $result:ty, $key:ident $name:ident) => {
        fn $twin<$($own)?>(self $(, _: $ty)*) -> twins!(@answer $key $name (Self, $($ty,)*), $result)
        where
            Self: Sized,
        {
            Callee::NEW
        }
    };
    (@twin $twin:ident [] ($ty:ty) $result:ty, $key:ident $name:ident) => {
        fn $twin(_: $ty) -> twins!(@answer $key $name ($ty,), $result) where Self: Sized {
            Callee::NEW
        }
    };
    (@answer $key:ident $name:ident $parameters:ty, $result:ty) => {
        Callee<$result, Standard<$key, { name_hash(stringify!($name)) }, $parameters, $result>>
    };
}

// The native code has been checked too, so a method for one signedness is never called on the other.
twins!(IntegerTwins [Unsigned] for
    [] u8 [u8], [] i8 [u8], [] u16 [u16], [] i16 [u16], [] u32 [u32], [] i32 [u32], [] u64 [u64], [] i64 [u64],
    [] usize [usize], [] isize [usize]
=> {
    wrapping_add(self, Self) -> Self = Builtin::Wrapping(Operator::Add);
    wrapping_sub(self, Self) -> Self = Builtin::Wrapping(Operator::Sub);
    wrapping_mul(self, Self) -> Self = Builtin::Wrapping(Operator::Mul);
    wrapping_div(self, Self) -> Self = Builtin::Wrapping(Operator::Div);
    wrapping_rem(self, Self) -> Self = Builtin::Wrapping(Operator::Rem);
    wrapping_shl(self, u32) -> Self = Builtin::Wrapping(Operator::Shl);
    wrapping_shr(self, u32) -> Self = Builtin::Wrapping(Operator::Shr);
    wrapping_neg(self) -> Self = Builtin::Negate;
    wrapping_abs(self) -> Self = Builtin::Integer(Integer::Abs);
    wrapping_pow(self, u32) -> Self = Builtin::Integer(Integer::Power);
    wrapping_div_euclid(self, Self) -> Self = Builtin::Integer(Integer::Divide(Division::EuclideanQuotient));
    wrapping_rem_euclid(self, Self) -> Self = Builtin::Integer(Integer::Divide(Division::EuclideanRemainder));
    checked_add(self, Self) -> Option<Self> = Builtin::Integer(Integer::Checked(BinaryOp::Add));
    checked_sub(self, Self) -> Option<Self> = Builtin::Integer(Integer::Checked(BinaryOp::Sub));
    checked_mul(self, Self) -> Option<Self> = Builtin::Integer(Integer::Checked(BinaryOp::Mul));
    checked_div(self, Self) -> Option<Self> = Builtin::Integer(Integer::CheckedDivide(Division::Quotient));
    checked_rem(self, Self) -> Option<Self> = Builtin::Integer(Integer::CheckedDivide(Division::Remainder));
    checked_div_euclid(self, Self) -> Option<Self> =
        Builtin::Integer(Integer::CheckedDivide(Division::EuclideanQuotient));
    checked_rem_euclid(self, Self) -> Option<Self> =
        Builtin::Integer(Integer::CheckedDivide(Division::EuclideanRemainder));
    checked_shl(self, u32) -> Option<Self> = Builtin::Integer(Integer::CheckedShift(Operator::Shl));
    checked_shr(self, u32) -> Option<Self> = Builtin::Integer(Integer::CheckedShift(Operator::Shr));
    checked_neg(self) -> Option<Self> = Builtin::Integer(Integer::CheckedNegate);
    checked_abs(self) -> Option<Self> = Builtin::Integer(Integer::CheckedAbs);
    checked_pow(self, u32) -> Option<Self> = Builtin::Integer(Integer::CheckedPower);
    overflowing_add(self, Self) -> (Self, bool) = Builtin::Integer(Integer::Overflowing(BinaryOp::Add));
    overflowing_sub(self, Self) -> (Self, bool) = Builtin::Integer(Integer::Overflowing(BinaryOp::Sub));
    overflowing_mul(self, Self) -> (Self, bool) = Builtin::Integer(Integer::Overflowing(BinaryOp::Mul));
    saturating_add(self, Self) -> Self = Builtin::Integer(Integer::Saturating(BinaryOp::Add));
    saturating_sub(self, Self) -> Self = Builtin::Integer(Integer::Saturating(BinaryOp::Sub));
    saturating_mul(self, Self) -> Self = Builtin::Integer(Integer::Saturating(BinaryOp::Mul));
    div_euclid(self, Self) -> Self = Builtin::Integer(Integer::Divide(Division::EuclideanQuotient));
    rem_euclid(self, Self) -> Self = Builtin::Integer(Integer::Divide(Division::EuclideanRemainder));
    pow(self, u32) -> Self = Builtin::Integer(Integer::Power);
    abs(self) -> Self = Builtin::Integer(Integer::Abs);
    unsigned_abs(self) -> Unsigned = Builtin::Integer(Integer::Abs);
    abs_diff(self, Self) -> Unsigned = Builtin::Integer(Integer::Distance);
    signum(self) -> Self = Builtin::Integer(Integer::Sign);
    is_negative(self) -> bool = Builtin::Integer(Integer::CompareWithZero(Operator::Lt));
    is_positive(self) -> bool = Builtin::Integer(Integer::CompareWithZero(Operator::Gt));
    is_power_of_two(self) -> bool = Builtin::Integer(Integer::IsPowerOfTwo);
    rotate_left(self, u32) -> Self = Builtin::Integer(Integer::Rotate { left: true });
    rotate_right(self, u32) -> Self = Builtin::Integer(Integer::Rotate { left: false });
    count_ones(self) -> u32 = Builtin::Integer(Integer::Count { ones: true });
    count_zeros(self) -> u32 = Builtin::Integer(Integer::Count { ones: false });
    leading_ones(self) -> u32 = Builtin::Integer(Integer::Leading { ones: true });
    leading_zeros(self) -> u32 = Builtin::Integer(Integer::Leading { ones: false });
    trailing_ones(self) -> u32 = Builtin::Integer(Integer::Trailing { ones: true });
    trailing_zeros(self) -> u32 = Builtin::Integer(Integer::Trailing { ones: false });
    swap_bytes(self) -> Self = Builtin::Integer(Integer::Reverse(native(u64::swap_bytes)));
    reverse_bits(self) -> Self = Builtin::Integer(Integer::Reverse(native(u64::reverse_bits)));
    min(self, Self) -> Self = Builtin::Choose(Operator::Le);
    max(self, Self) -> Self = Builtin::Choose(Operator::Gt);
    clamp(self, Self, Self) -> Self = Builtin::Clamp;
    cmp(&self, &'static Self) -> Ordering = Builtin::Order;
});

macro_rules! floats {
    ($family:ident $float:ident, [$($unary:ident)*] [$($binary:ident)*] [$($test:ident)*] {$($own:tt)*}) => {
        twins!($family [] for [] $float [] => {
            abs(self) -> Self = Builtin::Unary(UnaryOp::FloatAbs);
            floor(self) -> Self = Builtin::Unary(UnaryOp::FloatFloor);
            ceil(self) -> Self = Builtin::Unary(UnaryOp::FloatCeil);
            trunc(self) -> Self = Builtin::Truncate;
            clamp(self, Self, Self) -> Self = Builtin::Clamp;
            is_nan(self) -> bool = Builtin::IsNan;
            is_finite(self) -> bool = Builtin::Magnitude(BinaryOp::FloatLt);
            is_infinite(self) -> bool = Builtin::Magnitude(BinaryOp::FloatEq);
            powi(self, i32) -> Self = Builtin::Native(native(|(a, b)| $float::powi(a, b)));
            mul_add(self, Self, Self) -> Self = Builtin::Native(native(|(a, b, c)| $float::mul_add(a, b, c)));
            $($unary(self) -> Self = Builtin::Native(native($float::$unary));)*
            $($binary(self, Self) -> Self = Builtin::Native(native(|(a, b)| $float::$binary(a, b)));)*
            $($test(self) -> bool = Builtin::Native(native($float::$test));)*
            $($own)*
        });
    };
    ($family:ident $float:ident, $own:tt) => {
        floats!($family $float,
            [round round_ties_even fract signum recip cbrt exp exp2 exp_m1 ln ln_1p log2 log10
                sin cos tan asin acos atan sinh cosh tanh to_degrees to_radians]
            [min max powf log atan2 hypot copysign div_euclid rem_euclid]
            [is_sign_negative is_sign_positive is_normal]
            $own
        );
    };
}

floats!(DoubleTwins f64, {
    sqrt(self) -> f64 = Builtin::Unary(UnaryOp::FloatSqrt);
    to_bits(self) -> u64 = Builtin::Unary(UnaryOp::FloatToBits);
    from_bits(u64) -> f64 = Builtin::Unary(UnaryOp::BitsToFloat);
});

floats!(SingleTwins f32, {
    sqrt(self) -> f32 = Builtin::Native(native(f32::sqrt));
    to_bits(self) -> u32 = Builtin::Native(native(f32::to_bits));
    from_bits(u32) -> f32 = Builtin::Native(native(f32::from_bits));
});

twins!(OptionTwins [T] for [T: Reflect] Option<T> [T] => {
    is_some(&self) -> bool = Builtin::Is(true);
    is_none(&self) -> bool = Builtin::Is(false);
    as_ref(&self) -> Option<&'static T> = Builtin::AsRef;
});

twins!(ResultTwins [] for [T: Reflect, E: Reflect] Result<T, E> [] => {
    is_ok(&self) -> bool = Builtin::Is(false);
    is_err(&self) -> bool = Builtin::Is(true);
});

twins!(FlatResultTwins [T, E] for [T: Flat, E: Flat] Result<T, E> [T, E] => {
    unwrap(self) -> T = Builtin::Outcome(Outcome::Unwrap);
    expect(self, &'static str) -> T = Builtin::Outcome(Outcome::Unwrap);
    unwrap_or(self, T) -> T = Builtin::Outcome(Outcome::UnwrapOr);
    ok(self) -> Option<T> = Builtin::Outcome(Outcome::Ok);
    err(self) -> Option<E> = Builtin::Outcome(Outcome::Err);
});

twins!(CopiedTwins [T] for [T: Flat] Option<&'static T> [T] => {
    copied(self) -> Option<T> = Builtin::Outcome(Outcome::Copied);
});

twins!(FlatOptionTwins [T] for [T: Flat] Option<T> [T] => {
    unwrap(self) -> T = Builtin::Outcome(Outcome::Unwrap);
    expect(self, &'static str) -> T = Builtin::Outcome(Outcome::Unwrap);
    unwrap_or(self, T) -> T = Builtin::Outcome(Outcome::UnwrapOr);
    or(self, Self) -> Self = Builtin::Outcome(Outcome::Or);
    ok_or<E>(self, E) -> Result<T, E> = Builtin::Outcome(Outcome::OkOr);
});

twins!(BoolTwins [] for [] bool [] => {
    then_some<T>(self, T) -> Option<T> = Builtin::Outcome(Outcome::ThenSome);
});

twins!(CellTwins [T] for [T: Reflect] Cell<T> [T] => {
    as_ptr(&self) -> *mut T = Builtin::Same;
});

twins!(FlatCellTwins [T] for [T: Flat] Cell<T> [T] => {
    new(T) -> Self = Builtin::Same;
    get(&self) -> T = Builtin::Get(Mutability::Mutable);
    set(&self, T) -> () = Builtin::Set;
    replace(&self, T) -> T = Builtin::Replace;
});

twins!(PointerTwins [] for [T: ?Sized + 'static] *const T [], [T: ?Sized + 'static] *mut T [] => {
    is_null(self) -> bool = Builtin::IsNull;
});

twins!(NonNullTwins [T] for [T: 'static] NonNull<T> [T] => {
    as_ptr(self) -> *mut T = Builtin::Same;
});

twins!(LengthTwins [] for [T: Reflect] [T] [], [] str [] => {
    len(&self) -> usize = Builtin::Length;
    is_empty(&self) -> bool = Builtin::IsEmpty;
});

twins!(SliceTwins [T] for [T: Reflect] [T] [T] => {
    get(&self, usize) -> Option<&'static T> = Builtin::Element { from_end: false };
    first(&self) -> Option<&'static T> = Builtin::Element { from_end: false };
    last(&self) -> Option<&'static T> = Builtin::Element { from_end: true };
});

twins!(TextTwins [] for [] str [] => {
    as_bytes(&self) -> &'static [u8] = Builtin::Same;
    as_str(&self) -> &'static str = Builtin::Same;
});

/// Finds the slice that an indexed value derefs to. A type with an `Index` of its own has none.
pub trait Elements<T> {
    fn indexing_that_partial_code_can_do(&self) -> Sym<T> {
        Sym::NONE
    }
}

impl<T> Elements<T> for [T] {}
