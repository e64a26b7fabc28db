//! The methods of the standard library that partial code may call. A foreign type cannot be given inherent twins, so
//! these traits, which every shadow imports, supply them.

use std::cell::Cell;
use std::ptr::NonNull;

use perigord_graph::{BinaryOp, UnaryOp};

use crate::builder::{Builtin, Operator};
use crate::reflect::TypeFn;
pub use crate::twin::ResolveDispatched;
use crate::twin::{Answer, Callee, Has, Of};
use crate::{Body, Flat, MethodInfo, Mutability, Reflect, described, name_hash, shim};

#[inline(never)]
pub(crate) fn builtin<const N: usize>(
    name: &'static str,
    builtin: Builtin,
    parameters: [TypeFn; N],
    result: TypeFn,
) -> MethodInfo {
    let shim = shim(|_| unreachable!("a built-in is expanded in its caller's graph"));
    MethodInfo::new(name, file!(), 0, shim, Body::Builtin(builtin), parameters, result)
}

/// Declares a trait of twins, and implements it for each type. A twin's parameters are followed by all their types.
macro_rules! twins {
    ($name:ident $parameters:tt for $($generics:tt $ty:ty),* => $methods:tt) => {
        twins!(@declare $name $parameters $methods);
        $(twins!(@implement $name $parameters $generics $ty, $methods);)*
    };
    (@declare $name:ident [$($parameter:ident),*]
        {$($twin:ident($($signature:tt)*) [$($types:ty),*] -> $result:ty = $builtin:expr;)*}
    ) => {
        pub trait $name<$($parameter: 'static),*>: 'static {
            $(fn $twin($($signature)*) -> Callee<$result, Of<Self, { name_hash(stringify!($twin)) }, ()>>
            where
                Self: Sized,
            {
                Callee::NEW
            })*
        }
    };
    (@implement $name:ident [$($parameter:ident),*] $generics:tt $ty:ty,
        {$($twin:ident $signature:tt [$($types:ty),*] -> $result:ty = $builtin:expr;)*}
    ) => {
        twins!(@impl $generics $name<$($parameter),*>, $ty, {});
        $(twins!(@impl $generics Has<{ name_hash(stringify!($twin)) }, ()>, $ty, {
            fn info() -> &'static MethodInfo {
                described(|| builtin(stringify!($twin), $builtin, [$(<$types>::describe),*], <$result>::describe))
            }
        });)*
    };
    (@impl [$($generics:tt)*] $name:path, $ty:ty, $body:tt) => {
        impl<$($generics)*> $name for $ty $body
    };
}

twins!(IntegerTwins [] for [] u8, [] i8, [] u16, [] i16, [] u32, [] i32, [] u64, [] i64, [] usize, [] isize => {
    __pg_wrapping_add(self, _: Self) [Self, Self] -> Self = Builtin::Wrapping(Operator::Add);
    __pg_wrapping_sub(self, _: Self) [Self, Self] -> Self = Builtin::Wrapping(Operator::Sub);
    __pg_wrapping_mul(self, _: Self) [Self, Self] -> Self = Builtin::Wrapping(Operator::Mul);
    __pg_wrapping_div(self, _: Self) [Self, Self] -> Self = Builtin::Wrapping(Operator::Div);
    __pg_wrapping_rem(self, _: Self) [Self, Self] -> Self = Builtin::Wrapping(Operator::Rem);
    __pg_wrapping_shl(self, _: u32) [Self, u32] -> Self = Builtin::Wrapping(Operator::Shl);
    __pg_wrapping_shr(self, _: u32) [Self, u32] -> Self = Builtin::Wrapping(Operator::Shr);
    __pg_wrapping_neg(self) [Self] -> Self = Builtin::Negate;
    __pg_checked_add(self, _: Self) [Self, Self] -> Option<Self> = Builtin::Checked(BinaryOp::Add, BinaryOp::AddOverflows);
    __pg_checked_sub(self, _: Self) [Self, Self] -> Option<Self> = Builtin::Checked(BinaryOp::Sub, BinaryOp::SubOverflows);
    __pg_checked_mul(self, _: Self) [Self, Self] -> Option<Self> = Builtin::Checked(BinaryOp::Mul, BinaryOp::MulOverflows);
    __pg_saturating_sub(self, _: Self) [Self, Self] -> Self = Builtin::SaturatingSub;
    __pg_min(self, _: Self) [Self, Self] -> Self = Builtin::Choose(Operator::Le);
    __pg_max(self, _: Self) [Self, Self] -> Self = Builtin::Choose(Operator::Gt);
});

twins!(SignedTwins [] for [] i8, [] i16, [] i32, [] i64, [] isize => {
    __pg_wrapping_abs(self) [Self] -> Self = Builtin::Abs;
    __pg_abs(self) [Self] -> Self = Builtin::Abs;
});

twins!(LongTwins [] for [] i64 => {
    __pg_unsigned_abs(self) [Self] -> u64 = Builtin::Abs;
});

twins!(FloatTwins [] for [] f64 => {
    __pg_abs(self) [f64] -> f64 = Builtin::Unary(UnaryOp::FloatAbs);
    __pg_sqrt(self) [f64] -> f64 = Builtin::Unary(UnaryOp::FloatSqrt);
    __pg_floor(self) [f64] -> f64 = Builtin::Unary(UnaryOp::FloatFloor);
    __pg_ceil(self) [f64] -> f64 = Builtin::Unary(UnaryOp::FloatCeil);
    __pg_to_bits(self) [f64] -> u64 = Builtin::Unary(UnaryOp::FloatToBits);
    __pg_from_bits(_: u64) [u64] -> f64 = Builtin::Unary(UnaryOp::BitsToFloat);
    __pg_is_nan(self) [f64] -> bool = Builtin::IsNan;
    __pg_is_finite(self) [f64] -> bool = Builtin::IsFinite;
});

twins!(OptionTwins [T] for [T: Flat] Option<T> => {
    __pg_is_some(&self) [&Self] -> bool = Builtin::Is(true);
    __pg_is_none(&self) [&Self] -> bool = Builtin::Is(false);
    __pg_unwrap_or(self, _: T) [Self, T] -> T = Builtin::UnwrapOr;
    __pg_unwrap(self) [Self] -> T = Builtin::Unwrap;
    __pg_expect(self, _: &str) [Self, &str] -> T = Builtin::Unwrap;
});

twins!(ResultTwins [] for [T: Flat, E: Flat] Result<T, E> => {
    __pg_is_ok(&self) [&Self] -> bool = Builtin::Is(false);
    __pg_is_err(&self) [&Self] -> bool = Builtin::Is(true);
});

twins!(CellTwins [T] for [T: Reflect] Cell<T> => {
    __pg_new(_: T) [T] -> Self = Builtin::Same;
    __pg_get(&self) [&Self] -> T = Builtin::Get(Mutability::Mutable);
    __pg_set(&self, _: T) [&Self, T] -> () = Builtin::Set;
    __pg_replace(&self, _: T) [&Self, T] -> T = Builtin::Replace;
    __pg_as_ptr(&self) [&Self] -> *mut T = Builtin::Same;
});

twins!(PointerTwins [] for [T: ?Sized + 'static] *const T, [T: ?Sized + 'static] *mut T => {
    __pg_is_null(self) [Self] -> bool = Builtin::IsNull;
});

twins!(NonNullTwins [T] for [T: 'static] NonNull<T> => {
    __pg_as_ptr(self) [Self] -> *mut T = Builtin::Same;
});

/// The twins of types that have no size.
pub trait LengthTwins {
    type Measured: ?Sized;

    fn __pg_len(&self) -> Callee<usize, Of<Self::Measured, 0, ()>> {
        Callee::NEW
    }

    fn __pg_is_empty(&self) -> Callee<bool, Of<Self::Measured, 1, ()>> {
        Callee::NEW
    }
}

macro_rules! lengths {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        impl<$($generics)*> LengthTwins for $ty {
            type Measured = Self;
        }

        impl<$($generics)*> Has<0, ()> for $ty {
            fn info() -> &'static MethodInfo {
                described(|| builtin("len", Builtin::Length, [<&Self>::describe], usize::describe))
            }
        }

        impl<$($generics)*> Has<1, ()> for $ty {
            fn info() -> &'static MethodInfo {
                described(|| builtin("is_empty", Builtin::IsEmpty, [<&Self>::describe], bool::describe))
            }
        }
    )*};
}

lengths!([T: Reflect] [T], [] str);
