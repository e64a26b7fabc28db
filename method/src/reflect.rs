//! A macro sees no types, so the builder learns them at run time, from descriptions that the derives write.

use std::any::{TypeId, type_name};
use std::marker::PhantomData;
use std::ops::Deref;

use perigord_graph::{Effects, Width};

use crate::host::{NativeAccess, native_deref};
use crate::{MethodInfo, Words, described};

/// Types refer to each other through functions, because they may be recursive.
pub type TypeFn = fn() -> Type;

type MethodFn = fn() -> &'static MethodInfo;

/// A type that partial code can mention. Derive `Flat`, `Fields` or `Node`, or use [`opaque!`](crate::opaque).
///
/// # Safety
/// Compiled code reads and writes memory as the description says. If that gives the type words, `flatten` and `rebuild`
/// must write and read exactly those. They are here, not in `Flat`, so that one impl serves every `Option`.
#[diagnostic::on_unimplemented(
    message = "partial code cannot see into `{Self}`",
    note = "derive `Flat` for a type used by value, or `Fields` for one used by reference"
)]
pub unsafe trait Reflect: 'static {
    #[doc(hidden)]
    const WORDS: usize = 0;

    #[doc(hidden)]
    fn describe() -> Type;

    #[doc(hidden)]
    fn flatten(&self, _: &mut Words) {
        undescribed()
    }

    #[doc(hidden)]
    fn rebuild(_: &mut Words) -> Self
    where
        Self: Sized,
    {
        undescribed()
    }

    /// For an enum with fields: what [`locate`] answers for its variant.
    #[doc(hidden)]
    fn locate_field(&self, _: usize) -> u64 {
        undescribed()
    }
}

#[cold]
fn undescribed() -> ! {
    unreachable!("the builder asks a type only for what its description offers")
}

/// The address of a variant's field, or the discriminant if it has no such field.
#[doc(hidden)]
pub fn locate(index: usize, discriminant: u64, fields: &[*const ()]) -> u64 {
    fields.get(index).map_or(discriminant, |&field| field as u64)
}

/// What the builder knows of a type.
pub struct Type {
    pub(crate) id: TypeId,
    pub(crate) name: &'static str,
    /// Zero when it is not known.
    pub(crate) size: usize,
    pub(crate) alignment: usize,
    pub(crate) shape: Shape,
    pub(crate) control: bool,
    /// Whether its `==` is known to be that of its parts.
    pub(crate) structural: bool,
    pub(crate) deref: Option<MethodFn>,
    pub(crate) upcast: Option<&'static MethodInfo>,
}

pub(crate) enum Shape {
    Opaque,
    Bool,
    Number(Width),
    /// An `f32`, which no instruction loads or stores.
    Single(NativeAccess),
    Pointer {
        target: TypeFn,
        offset: i32,
        kind: PointerKind,
        fat: bool,
    },
    /// With the size of an element.
    Slice(usize),
    /// With the number of elements.
    Array(TypeFn, usize),
    Cell(TypeFn),
    /// A struct that is used only by reference.
    Record(Vec<Field>),
    Struct(Vec<Field>),
    Enum {
        variants: Vec<Variant>,
        native: NativeAccess,
        by_reference: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PointerKind {
    Reference,
    Heap,
    Box,
    NonNull,
    Raw,
}

pub(crate) struct Field {
    pub name: &'static str,
    /// Meaningless in a variant.
    pub offset: usize,
    pub ty: TypeFn,
    pub payload: bool,
}

/// The fields of a struct, or of all variants, in a form that takes little code and no relocation.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Members<'a> {
    /// Each is followed by a space.
    pub names: &'static str,
    /// Each one's offset, and whether it is a payload.
    pub places: &'static [(usize, bool)],
    pub types: &'a [TypeFn],
}

impl Members<'_> {
    pub(crate) const NONE: Members<'static> = Members { names: "", places: &[], types: &[] };

    fn fields(self) -> impl Iterator<Item = Field> {
        let all = self.names.split(' ').zip(self.places).zip(self.types);
        all.map(|((name, &(offset, payload)), &ty)| Field { name, offset, ty, payload })
    }
}

/// The variants of an enum, in the same form.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct Cases {
    pub names: &'static str,
    /// Each one's discriminant, and how many fields it has.
    pub forms: &'static [(u64, usize)],
}

pub(crate) struct Variant {
    pub name: &'static str,
    pub discriminant: u64,
    pub fields: Vec<Field>,
}

/// Lets a derive ask what a type implements: an inherent constant whose bounds hold hides that of [`Unprobed`].
#[doc(hidden)]
pub struct Probe<T>(PhantomData<T>);

impl<T: Reflect> Probe<T> {
    pub const TYPE: TypeFn = T::describe;
}

impl<T: Reflect + Deref<Target: Reflect>> Probe<T> {
    pub const DEREF: Option<MethodFn> =
        Some(|| described(|| native_deref::<T>(Effects::Reads, <&T::Target>::describe)));
}

#[doc(hidden)]
pub trait Unprobed {
    const TYPE: TypeFn;
    const DEREF: Option<MethodFn> = None;
}

impl<T: 'static> Unprobed for Probe<T> {
    const TYPE: TypeFn = Type::opaque::<T>;
}

/// What Rust itself says of a type.
#[derive(Clone, Copy)]
struct Identity {
    id: TypeId,
    name: &'static str,
    size: usize,
    alignment: usize,
}

impl Identity {
    #[inline(always)]
    fn of<T: 'static>() -> Identity {
        Identity { id: TypeId::of::<T>(), name: type_name::<T>(), size: size_of::<T>(), alignment: align_of::<T>() }
    }

    #[inline(never)]
    fn with(self, shape: Shape) -> Type {
        let Identity { id, name, size, alignment } = self;
        Type { id, name, size, alignment, shape, control: false, structural: false, deref: None, upcast: None }
    }

    #[inline(never)]
    fn with_fields(self, members: Members, by_reference: bool) -> Type {
        let fields = members.fields().collect();
        self.with(if by_reference { Shape::Record(fields) } else { Shape::Struct(fields) })
    }

    #[inline(never)]
    fn with_variants(self, cases: &Cases, members: Members, native: NativeAccess, by_reference: bool) -> Type {
        let mut fields = members.fields();
        let variant = |(name, &(discriminant, count))| Variant {
            name,
            discriminant,
            fields: fields.by_ref().take(count).collect(),
        };
        let variants = cases.names.split(' ').zip(cases.forms).map(variant).collect();
        self.with(Shape::Enum { variants, native, by_reference })
    }
}

// A host has some thousand descriptions, so what is not generic in them is kept out of line.
#[doc(hidden)]
impl Type {
    pub(crate) fn sized<T: 'static>(shape: Shape) -> Type {
        Identity::of::<T>().with(shape)
    }

    #[inline(always)]
    pub(crate) fn pointer<P: 'static>(target: TypeFn, offset: i32, kind: PointerKind) -> Type {
        let whole = (size_of::<P>() as u8, align_of::<P>() as u8, kind, offset);
        Type::pointer_named(&const { TypeId::of::<P>() }, type_name::<P>(), target, whole)
    }

    #[inline(never)]
    fn pointer_named(&id: &TypeId, name: &'static str, target: TypeFn, whole: (u8, u8, PointerKind, i32)) -> Type {
        let (size, alignment, kind, offset) = (whole.0.into(), whole.1.into(), whole.2, whole.3);
        Identity { id, name, size, alignment }.with(Shape::Pointer {
            target,
            offset,
            kind,
            fat: size > size_of::<usize>(),
        })
    }

    /// Its elements are described where they are used.
    pub(crate) fn slice<T: 'static>() -> Type {
        Type { shape: Shape::Slice(size_of::<T>()), ..Type::opaque::<[T]>() }
    }

    pub fn opaque<T: ?Sized + 'static>() -> Type {
        Type::opaque_named(&const { TypeId::of::<T>() }, type_name::<T>())
    }

    #[inline(never)]
    fn opaque_named(&id: &TypeId, name: &'static str) -> Type {
        Identity { id, name, size: 0, alignment: 1 }.with(Shape::Opaque)
    }

    /// `&T`, for the receiver of a trait's method, of which nothing more is known.
    pub fn receiver<T: ?Sized + 'static>() -> Type {
        Type::pointer::<&T>(Type::opaque::<T>, 0, PointerKind::Reference)
    }

    /// One non-null word, which is compared by address: that of a heap object with a `T` at the offset.
    pub fn heap_pointer<P: 'static, T: Reflect>(offset: i32) -> Type {
        Type::pointer::<P>(T::describe, offset, PointerKind::Heap)
    }

    #[inline(always)]
    pub fn record<T: 'static>(members: Members) -> Type {
        Identity::of::<T>().with_fields(members, true)
    }

    #[inline(always)]
    pub fn structure<T: 'static>(members: Members) -> Type {
        Identity::of::<T>().with_fields(members, false)
    }

    #[inline(always)]
    pub fn enumeration<T: Reflect>(cases: &Cases, members: Members, by_reference: bool) -> Type {
        Identity::of::<T>().with_variants(cases, members, NativeAccess::of::<T>(), by_reference)
    }

    #[inline(never)]
    pub fn control(self) -> Type {
        Type { control: true, ..self }
    }

    #[inline(never)]
    pub fn structural(self) -> Type {
        Type { structural: true, ..self }
    }

    /// Auto-deref goes through this method, which takes only the receiver and returns a reference.
    #[inline(always)]
    pub fn deref(self, deref: Option<MethodFn>) -> Type {
        if deref.is_some() { Type { deref, ..self } } else { self }
    }

    /// A reference to this type coerces to a trait object through this function.
    #[inline(never)]
    pub fn upcast(self, method: MethodFn) -> Type {
        Type { upcast: Some(method()), ..self }
    }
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
