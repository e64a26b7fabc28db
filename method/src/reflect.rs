//! A macro sees no types, so the builder learns them at run time, from descriptions that the derives write.

use std::any::{TypeId, type_name};
use std::cell::{Cell, OnceCell, RefCell};
use std::marker::PhantomData;
use std::ptr::NonNull;

use perigord_graph::Width;

use crate::host::NativeAccess;
use crate::{Flat, MethodInfo};

/// Types refer to each other through functions, because they may be recursive.
pub type TypeFn = fn() -> Type;

/// A type that partial code can mention. Derive `Flat`, `Fields` or `Node`, or use [`opaque!`](crate::opaque).
///
/// # Safety
/// Compiled code reads and writes memory as the description says.
#[diagnostic::on_unimplemented(
    message = "partial code cannot see into `{Self}`",
    note = "derive `Flat` for a type used by value, or `Fields` for one used by reference"
)]
pub unsafe trait Reflect: 'static {
    #[doc(hidden)]
    fn describe() -> Type;
}

/// What the builder knows of a type.
pub struct Type {
    pub(crate) id: TypeId,
    pub(crate) name: &'static str,
    /// Zero when it is not known.
    pub(crate) size: usize,
    pub(crate) shape: Shape,
    pub(crate) control: bool,
    pub(crate) deref: Option<fn() -> &'static MethodInfo>,
    pub(crate) upcast: Option<&'static MethodInfo>,
}

pub(crate) enum Shape {
    Opaque,
    Bool,
    Number(Width),
    Pointer {
        target: TypeFn,
        offset: i32,
        kind: PointerKind,
        fat: bool,
    },
    Slice(TypeFn),
    Array(TypeFn, usize),
    Cell(TypeFn),
    /// A struct that is used only by reference.
    Record(Vec<Member>),
    Struct(Vec<Field>),
    Enum {
        variants: Vec<Variant>,
        native: NativeAccess,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PointerKind {
    Reference,
    Heap,
    NonNull,
    Raw,
}

/// A field's name, offset and type, in a struct that is used only by reference.
#[doc(hidden)]
pub struct Member(pub &'static str, pub usize, pub TypeId);

#[doc(hidden)]
pub struct Field {
    pub name: &'static str,
    /// Meaningless in a variant.
    pub offset: usize,
    pub ty: TypeFn,
    pub payload: bool,
}

impl Field {
    pub fn new<T: Reflect>(name: &'static str, offset: usize, payload: bool) -> Field {
        Field { name, offset, ty: T::describe, payload }
    }
}

#[doc(hidden)]
pub struct Variant {
    pub name: &'static str,
    pub discriminant: u64,
    pub fields: Vec<Field>,
}

#[doc(hidden)]
impl Type {
    fn new<T: ?Sized + 'static>(size: usize, shape: Shape) -> Type {
        Type { id: TypeId::of::<T>(), name: type_name::<T>(), size, shape, control: false, deref: None, upcast: None }
    }

    fn sized<T: 'static>(shape: Shape) -> Type {
        Type::new::<T>(size_of::<T>(), shape)
    }

    fn pointer<P: 'static>(target: TypeFn, offset: i32, kind: PointerKind) -> Type {
        Type::sized::<P>(Shape::Pointer { target, offset, kind, fat: size_of::<P>() > size_of::<usize>() })
    }

    pub fn opaque<T: ?Sized + 'static>() -> Type {
        Type::new::<T>(0, Shape::Opaque)
    }

    /// `&T`, for the receiver of a trait's method, of which nothing more is known.
    pub fn receiver<T: ?Sized + 'static>() -> Type {
        Type::pointer::<&T>(Type::opaque::<T>, 0, PointerKind::Reference)
    }

    pub fn heap_pointer<P: 'static, T: Reflect>(offset: i32) -> Type {
        Type::pointer::<P>(T::describe, offset, PointerKind::Heap)
    }

    pub fn record<T: 'static>(members: Vec<Member>) -> Type {
        Type::sized::<T>(Shape::Record(members))
    }

    pub fn structure<T: 'static>(fields: Vec<Field>) -> Type {
        Type::sized::<T>(Shape::Struct(fields))
    }

    pub fn enumeration<T: Flat>(variants: Vec<Variant>) -> Type {
        Type::sized::<T>(Shape::Enum { variants, native: NativeAccess::of::<T>() })
    }

    pub fn control(self) -> Type {
        Type { control: true, ..self }
    }

    /// Auto-deref goes through this method, which takes only the receiver and returns a reference.
    pub fn deref(self, method: fn() -> &'static MethodInfo) -> Type {
        Type { deref: Some(method), ..self }
    }

    /// A reference to this type coerces to a trait object through this function.
    pub fn upcast(self, method: &'static MethodInfo) -> Type {
        Type { upcast: Some(method), ..self }
    }
}

macro_rules! describe {
    ($([$($generics:tt)*] $ty:ty => $description:expr;)*) => {$(
        unsafe impl<$($generics)*> Reflect for $ty {
            fn describe() -> Type {
                $description
            }
        }
    )*};
}

describe! {
    [] bool => Type::sized::<Self>(Shape::Bool);
    [] u8 => Type::sized::<Self>(Shape::Number(Width::U8));
    [] i8 => Type::sized::<Self>(Shape::Number(Width::I8));
    [] u16 => Type::sized::<Self>(Shape::Number(Width::U16));
    [] i16 => Type::sized::<Self>(Shape::Number(Width::I16));
    [] u32 => Type::sized::<Self>(Shape::Number(Width::U32));
    [] i32 => Type::sized::<Self>(Shape::Number(Width::I32));
    [] char => Type::sized::<Self>(Shape::Number(Width::U32));
    [] u64 => Type::sized::<Self>(Shape::Number(Width::Word));
    [] i64 => Type::sized::<Self>(Shape::Number(Width::Word));
    [] usize => Type::sized::<Self>(Shape::Number(Width::Word));
    [] isize => Type::sized::<Self>(Shape::Number(Width::Word));
    [] f64 => Type::sized::<Self>(Shape::Number(Width::Float));
    [] str => Type::opaque::<Self>();
    [] String => Type::record::<Self>(Vec::new());
    [] dyn std::any::Any => Type::opaque::<Self>();
    [T: 'static] Vec<T> => Type::record::<Self>(Vec::new());
    [T: 'static] RefCell<T> => Type::record::<Self>(Vec::new());
    [T: 'static] OnceCell<T> => Type::record::<Self>(Vec::new());
    [T: ?Sized + 'static] std::rc::Rc<T> => Type::record::<Self>(Vec::new());
    [T: ?Sized + 'static] PhantomData<T> => Type::structure::<Self>(Vec::new());
    [T: ?Sized + Reflect] &'static T => Type::pointer::<Self>(T::describe, 0, PointerKind::Reference);
    [T: ?Sized + Reflect] Box<T> => Type::pointer::<Self>(T::describe, 0, PointerKind::NonNull);
    [T: ?Sized + 'static] *const T => Type::pointer::<Self>(Type::opaque::<T>, 0, PointerKind::Raw);
    [T: ?Sized + 'static] *mut T => Type::pointer::<Self>(Type::opaque::<T>, 0, PointerKind::Raw);
    [T: ?Sized + 'static] NonNull<T> => Type::pointer::<Self>(Type::opaque::<T>, 0, PointerKind::NonNull);
    [T: Reflect] [T] => Type::new::<Self>(0, Shape::Slice(T::describe));
    [T: Reflect, const N: usize] [T; N] => Type::sized::<Self>(Shape::Array(T::describe, N));
    [T: Reflect] Cell<T> => Type::sized::<Self>(Shape::Cell(T::describe));
    [T: Flat] Option<T> => two_variants::<Self>(("None", None), ("Some", Some(T::describe)));
    [T: Flat, E: Flat] Result<T, E> => two_variants::<Self>(("Ok", Some(T::describe)), ("Err", Some(E::describe)));
}

fn two_variants<T: Flat>(zero: (&'static str, Option<TypeFn>), one: (&'static str, Option<TypeFn>)) -> Type {
    Type::enumeration::<T>(vec![variant(0, zero), variant(1, one)]).control()
}

fn variant(discriminant: u64, (name, field): (&'static str, Option<TypeFn>)) -> Variant {
    let fields = field.map(|ty| Field { name: "0", offset: 0, ty, payload: false }).into_iter().collect();
    Variant { name, discriminant, fields }
}

/// Lets references to a type or a trait object pass through partial code: `opaque!(dyn Visitor)`.
#[macro_export]
macro_rules! opaque {
    ($ty:ty) => {
        unsafe impl $crate::Reflect for $ty {
            fn describe() -> $crate::Type {
                $crate::Type::opaque::<Self>()
            }
        }
    };
}
