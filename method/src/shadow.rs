//! The interface that generated shadows use. Its types let rustc check a shadow as it checks the native function; each
//! method only drops them and calls the builder. Shadows are much of a host's code, so each step is one short call.

use std::cell::RefCell;
use std::marker::PhantomData;

use crate::builder::{Builder, Built, Term};
pub use crate::builder::{Id, Label, Loop, Operator, Pattern, Range};
use crate::layout::Layouts;
use crate::reflect::TypeFn;
use crate::standard::conversions::Converts;
use crate::twin::{Direct, Resolved};
use crate::{Flat, MethodGraph, MethodInfo, Reflect, Shim, host, shim, to_words};

/// Stands for a value or a place of type `T`.
pub struct Sym<T: ?Sized>(pub Id, PhantomData<*const T>);

impl<T: ?Sized> Clone for Sym<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Sym<T> {}

impl<T: ?Sized> Sym<T> {
    /// Carries only its type.
    pub const NONE: Self = Sym(NOTHING, PhantomData);
}

const NOTHING: Id = Id(u32::MAX);

#[inline(always)]
fn typed<T: ?Sized>(id: Id) -> Sym<T> {
    Sym(id, PhantomData)
}

impl<T> Sym<T> {
    /// A value for code that rustc checks and that never runs. It is a method so that `T` is settled before rustc looks
    /// at the type that is expected, to which the value may only coerce.
    pub fn fake(self) -> T {
        unreachable!()
    }
}

/// Like [`Sym::fake`], for a place.
pub fn peek<T: ?Sized>(_: Sym<T>) -> &'static T {
    unreachable!()
}

pub fn type_of<T>(_: T) -> Sym<T> {
    Sym::NONE
}

pub fn type_at<T: ?Sized>(_: &T) -> Sym<T> {
    Sym::NONE
}

/// A type whose operators are instructions.
#[diagnostic::on_unimplemented(message = "partial code has no operators on `{Self}`: call a partial method")]
pub trait Primitive {}

macro_rules! primitives {
    ($($ty:ty)*) => {$(impl Primitive for $ty {})*};
}
primitives!(bool u8 i8 u16 i16 u32 i32 u64 i64 usize isize f32 f64);

/// A type to which `?` applies in a function that returns a `Returned`.
#[diagnostic::on_unimplemented(
    message = "partial code cannot apply `?` to `{Self}` in a function that returns `{Returned}`"
)]
pub trait Try<Returned> {
    type Output;
    const CONVERSION: Option<fn() -> &'static MethodInfo>;
}

impl<T, U> Try<Option<U>> for Option<T> {
    type Output = T;
    const CONVERSION: Option<fn() -> &'static MethodInfo> = None;
}

impl<T, U, E: Flat, F: Flat + From<E>> Try<Result<U, F>> for Result<T, E> {
    type Output = T;
    const CONVERSION: Option<fn() -> &'static MethodInfo> = Some(Converts::<E, F>::info);
}

/// The type of what a `for` loop takes from this.
pub fn item_of<I: IntoIterator>(_: I) -> Sym<I::Item> {
    Sym::NONE
}

/// The recorder of one method's graph.
pub struct Shadow(RefCell<Builder>);

impl Shadow {
    pub(crate) fn record(
        info: &'static MethodInfo,
        run: fn(&Shadow),
        layouts: &mut Layouts,
        assertions: bool,
    ) -> Built<MethodGraph> {
        let mut builder = Shadow::run(Builder::new(info, std::mem::take(layouts), assertions), run);
        *layouts = std::mem::take(&mut builder.layouts);
        builder.finish()
    }

    pub(crate) fn run(builder: Builder, run: fn(&Shadow)) -> Builder {
        let shadow = Shadow(RefCell::new(builder));
        run(&shadow);
        shadow.0.into_inner()
    }

    /// Whether `debug_assert!` is recorded.
    pub fn keeps_assertions(&self) -> bool {
        self.0.borrow().keeps_assertions
    }

    /// Does nothing in code that cannot be reached, or after an error.
    fn act(&self, action: impl FnOnce(&mut Builder) -> Built<()>) {
        let builder = &mut *self.0.borrow_mut();
        if builder.reachable && builder.error.is_none() {
            builder.error = action(builder).err();
        }
    }

    fn make(&self, build: impl FnOnce(&mut Builder) -> Built) -> Id {
        let mut id = NOTHING;
        self.act(|builder| build(builder).map(|term| id = builder.add(Some(term))));
        id
    }

    #[inline(never)]
    fn map(&self, id: Id, build: fn(&mut Builder, Term) -> Built) -> Id {
        self.make(|builder| build(builder, builder.term(id)?))
    }

    #[inline(never)]
    fn map_to(&self, id: Id, ty: TypeFn, build: fn(&mut Builder, Term, TypeFn) -> Built) -> Id {
        self.make(|builder| build(builder, builder.term(id)?, ty))
    }

    #[inline(never)]
    fn constant_words(&self, ty: TypeFn, words: Vec<u64>) -> Id {
        self.make(|builder| builder.constant(ty, &words))
    }

    #[inline(never)]
    fn call_ids(&self, method: &'static MethodInfo, line: u32, arguments: &[Id]) -> Id {
        self.line(line);
        self.make(|builder| builder.call(method, arguments.iter().map(|&id| builder.term(id)).collect::<Built<_>>()?))
    }

    #[inline(never)]
    fn call_1(&self, method: &'static MethodInfo, line: u32, a: Id) -> Id {
        self.call_ids(method, line, &[a])
    }

    #[inline(never)]
    fn call_2(&self, method: &'static MethodInfo, line: u32, a: Id, b: Id) -> Id {
        self.call_ids(method, line, &[a, b])
    }

    #[inline(never)]
    fn call_3(&self, method: &'static MethodInfo, line: u32, a: Id, b: Id, c: Id) -> Id {
        self.call_ids(method, line, &[a, b, c])
    }

    #[inline(never)]
    fn read_id(&self, id: Id) -> Id {
        self.map(id, Builder::read)
    }

    #[inline(never)]
    fn read_parameter_id(&self, index: u32) -> Id {
        self.read_id(self.parameter_id(index))
    }

    #[inline(never)]
    fn constant_id<T: Flat>(&self, value: T) -> Id {
        self.constant_words(T::describe, to_words(&value))
    }

    #[inline(never)]
    fn field_id(&self, id: Id, name: &str, ty: TypeFn) -> Id {
        self.make(|builder| builder.field(builder.term(id)?, name, ty))
    }

    #[inline(never)]
    fn construct_ids(&self, ty: TypeFn, names: &'static str, fields: &[Id]) -> Id {
        self.make(|builder| {
            let mut names = names.split(' ');
            let name = names.next().unwrap_or_default();
            let fields = names.zip(fields).map(|(name, &id)| Ok((name, builder.term(id)?))).collect::<Built<_>>()?;
            let ty = builder.layouts.get(ty);
            builder.construct(ty, name, fields)
        })
    }

    #[inline(never)]
    fn operate_ids(&self, operator: Operator, left: Id, right: Id) -> Id {
        self.make(|builder| builder.operate(operator, &builder.term(left)?, &builder.term(right)?))
    }

    #[inline(never)]
    fn assign_id(&self, target: Id, value: Id, join: bool) {
        self.act(|builder| builder.assign(target, builder.term(value)?, join));
    }

    #[inline(never)]
    fn index_id(&self, slice: Id, index: Id, checked: bool, ty: TypeFn) -> Id {
        self.make(|builder| {
            let (slice, index, ty) =
                (builder.term(slice)?, builder.single(&builder.term(index)?)?, builder.layouts.get(ty));
            if checked { builder.index(slice, index, ty) } else { builder.element(&slice, index, ty) }
        })
    }

    #[inline(never)]
    fn compare_ids(&self, operator: Operator, left: Id, right: Id, own: Shim) -> Id {
        self.make(|builder| builder.compare(operator, builder.term(left)?, builder.term(right)?, own))
    }

    #[inline(never)]
    fn array_ids(&self, ty: TypeFn, elements: &[Id]) -> Id {
        self.make(|builder| {
            let (ty, elements) =
                (builder.layouts.get(ty), elements.iter().map(|&id| builder.term(id)).collect::<Built<_>>()?);
            builder.array(ty, elements)
        })
    }

    #[inline(never)]
    fn attempt_id(&self, id: Id, conversion: Option<fn() -> &'static MethodInfo>) -> Id {
        self.make(|builder| builder.attempt(builder.term(id)?, conversion))
    }

    #[inline(never)]
    fn parameter_id(&self, index: u32) -> Id {
        self.0.borrow_mut().parameter(index)
    }

    #[inline(never)]
    fn snapshot_id(&self, id: Id, may_borrow: bool) -> Id {
        self.make(|builder| builder.snapshot(builder.term(id)?, may_borrow))
    }

    #[inline(never)]
    fn subject_id(&self, id: Id, borrowed: bool) -> Id {
        self.make(|builder| builder.subject(builder.term(id)?, borrowed))
    }

    #[inline(never)]
    fn unsize_id(&self, id: Id, conversion: &'static MethodInfo) -> Id {
        self.make(|builder| {
            let term = builder.term(id)?;
            coerce(builder, term.clone(), conversion.result).or_else(|_| builder.call(conversion, vec![term]))
        })
    }

    #[inline(never)]
    fn count_ids(&self, labels: Loop, low: Id, high: Id, range: Range) -> Id {
        self.make(|builder| builder.count(labels, builder.term(low)?, builder.term(high)?, range))
    }

    #[inline(never)]
    fn unset_id(&self) -> Id {
        self.0.borrow_mut().add(None)
    }

    #[inline(never)]
    fn binding_id(&self, index: usize, ty: TypeFn) -> Id {
        self.make(|builder| {
            let ty = builder.layouts.get(ty);
            builder.binding(index, ty)
        })
    }

    #[inline(never)]
    pub fn line(&self, line: u32) {
        self.0.borrow_mut().set_line(line);
    }

    #[inline(never)]
    pub fn unit(&self) -> Sym<()> {
        self.constant(())
    }

    #[inline(never)]
    pub fn boolean(&self, value: bool) -> Sym<bool> {
        self.constant(value)
    }

    #[inline(never)]
    pub fn label(&self) -> Label {
        self.0.borrow_mut().label()
    }

    #[inline(never)]
    pub fn bind(&self, label: Label) {
        self.0.borrow_mut().bind(label);
    }

    #[inline(never)]
    pub fn jump(&self, label: Label) {
        self.0.borrow_mut().jump(label);
    }

    /// Ends one path, and starts the other.
    #[inline(never)]
    pub fn jump_and_bind(&self, to: Label, label: Label) {
        self.jump(to);
        self.bind(label);
    }

    #[inline(never)]
    pub fn branch(&self, condition: Sym<bool>, expected: bool, otherwise: Label) {
        self.act(|builder| builder.branch(&builder.term(condition.0)?, expected, otherwise));
    }

    #[inline(never)]
    pub fn test(&self, id: Id, pattern: &Pattern, otherwise: Label) {
        self.0.borrow_mut().bindings.clear();
        self.act(|builder| builder.test(builder.term(id)?, pattern, false, otherwise));
    }

    #[inline(never)]
    pub fn panic(&self, message: &'static str) {
        self.0.borrow_mut().panic(message);
    }

    #[inline(never)]
    fn raise_ids(&self, raise: Shim, locals: &[Id], source: &'static str) {
        self.act(|builder| {
            builder.raise(raise, locals, source);
            Ok(())
        });
    }

    #[inline(never)]
    pub fn ret(&self, id: Id) {
        self.act(|builder| builder.ret(builder.term(id)?));
    }

    #[inline(never)]
    pub fn loop_labels(&self) -> Loop {
        self.0.borrow_mut().loop_labels()
    }

    #[inline(never)]
    pub fn header(&self) {
        self.0.borrow_mut().header(None);
    }

    #[inline(never)]
    pub fn end_loop(&self, labels: Loop) {
        self.0.borrow_mut().end_loop(labels);
    }

    /// The slice that a term derefs to, and its length.
    #[inline(never)]
    pub fn slice(&self, id: Id) -> (Id, Sym<usize>) {
        let slice = self.map(id, Builder::slice);
        (
            slice,
            typed(self.map(slice, |builder, slice| {
                builder.length(&slice).map(|length| builder.scalar(usize::describe, length))
            })),
        )
    }

    pub fn parameter<T>(&self, index: u32) -> Sym<T> {
        typed(self.parameter_id(index))
    }

    pub fn constant<T: Flat>(&self, value: T) -> Sym<T> {
        typed(self.constant_id(value))
    }

    pub fn read<T: Flat>(&self, sym: Sym<T>) -> Sym<T> {
        typed(self.read_id(sym.0))
    }

    pub fn read_parameter<T: Flat>(&self, index: u32) -> Sym<T> {
        typed(self.read_parameter_id(index))
    }

    pub fn snapshot<T: ?Sized>(&self, sym: Sym<T>, may_borrow: bool) -> Sym<T> {
        typed(self.snapshot_id(sym.0, may_borrow))
    }

    pub fn subject<T: ?Sized>(&self, sym: Sym<T>, borrowed: bool) -> Sym<T> {
        typed(self.subject_id(sym.0, borrowed))
    }

    pub fn variable<T: Flat>(&self, sym: Sym<T>) -> Sym<T> {
        typed(self.map(sym.0, Builder::variable))
    }

    /// A variable, or the result of a conditional, that gets its registers when it is first set.
    pub fn unset<T: Flat>(&self) -> Sym<T> {
        typed(self.unset_id())
    }

    pub fn assign<T>(&self, target: Sym<T>, value: Sym<T>) {
        self.assign_id(target.0, value.0, false);
    }

    pub fn give<T>(&self, result: Sym<T>, value: Sym<T>) {
        self.assign_id(result.0, value.0, true);
    }

    pub fn binding<T: Flat>(&self, index: usize) -> Sym<T> {
        typed(self.binding_id(index, T::describe))
    }

    #[inline(always)]
    pub fn call<T>(&self, line: u32, callee: Resolved<T>, arguments: &[Id]) -> Sym<T> {
        typed(match *arguments {
            [a] => self.call_1(callee.0, line, a),
            [a, b] => self.call_2(callee.0, line, a, b),
            [a, b, c] => self.call_3(callee.0, line, a, b, c),
            _ => self.call_ids(callee.0, line, arguments),
        })
    }

    /// `T` is the types of the locals, as nested pairs.
    pub fn raise<T: Flat, F: Fn(T) + Copy>(&self, source: &'static str, locals: &[Id], _: Sym<T>, raise: F) {
        self.raise_ids(host::native(raise), locals, source);
    }

    pub fn convert<From: Flat, To: Flat>(
        &self,
        line: u32,
        sym: Sym<From>,
        with: impl Fn(From) -> To + Copy,
    ) -> Sym<To> {
        typed(self.call_1(crate::conversion(with), line, sym.0))
    }

    pub fn field<T: ?Sized + Reflect>(&self, id: Id, name: &str, _: Sym<T>) -> Sym<T> {
        typed(self.field_id(id, name, T::describe))
    }

    /// `names` has that of the struct or variant, and then those of the fields, each after a space.
    pub fn construct<T: Flat>(&self, _: Sym<T>, names: &'static str, fields: &[Id]) -> Sym<T> {
        typed(self.construct_ids(T::describe, names, fields))
    }

    pub fn index<T: Reflect>(&self, slice: Id, index: Sym<usize>, checked: bool, _: Sym<T>) -> Sym<T> {
        typed(self.index_id(slice, index.0, checked, T::describe))
    }

    pub fn array<T: Flat>(&self, _: Sym<T>, elements: &[Id]) -> Sym<T> {
        typed(self.array_ids(T::describe, elements))
    }

    /// The implicit coercion to a trait object.
    pub fn unsize<From: Flat, To: Flat>(&self, sym: Sym<From>, with: impl Fn(From) -> To + Copy) -> Sym<To> {
        typed(self.unsize_id(sym.0, crate::conversion(with)))
    }

    pub fn borrow<T: ?Sized + Reflect>(&self, sym: Sym<T>) -> Sym<&'static T> {
        typed(self.map_to(sym.0, <&T>::describe, Builder::borrow))
    }

    pub fn deref<T: ?Sized + Reflect>(&self, id: Id, _: Sym<T>) -> Sym<T> {
        typed(self.map_to(id, T::describe, Builder::deref_to))
    }

    pub fn cast<T: Flat>(&self, id: Id) -> Sym<T> {
        typed(self.map_to(id, T::describe, cast))
    }

    pub fn coerce<T: Flat>(&self, id: Id) -> Sym<T> {
        typed(self.map_to(id, T::describe, coerce))
    }

    pub fn arithmetic<T: Primitive>(&self, operator: Operator, left: Sym<T>, right: Sym<T>) -> Sym<T> {
        typed(self.operate_ids(operator, left.0, right.0))
    }

    pub fn shift<T: Primitive, Count: Primitive>(&self, operator: Operator, left: Sym<T>, right: Sym<Count>) -> Sym<T> {
        typed(self.operate_ids(operator, left.0, right.0))
    }

    pub fn equality<T: Flat + PartialEq>(&self, operator: Operator, left: Sym<T>, right: Sym<T>) -> Sym<bool> {
        typed(self.compare_ids(operator, left.0, right.0, shim(host::equality::<T>)))
    }

    pub fn order<T: Flat + PartialOrd>(&self, operator: Operator, left: Sym<T>, right: Sym<T>) -> Sym<bool> {
        typed(self.compare_ids(operator, left.0, right.0, shim(host::order::<T>)))
    }

    pub fn negate<T: Primitive>(&self, sym: Sym<T>) -> Sym<T> {
        typed(self.map(sym.0, negate))
    }

    pub fn not<T: Primitive>(&self, sym: Sym<T>) -> Sym<T> {
        typed(self.map(sym.0, not))
    }

    pub fn attempt<T: Flat + Try<Returned>, Returned>(&self, sym: Sym<T>, _: Sym<Returned>) -> Sym<T::Output> {
        typed(self.attempt_id(sym.0, T::CONVERSION))
    }

    pub fn count<T: Primitive>(&self, labels: Loop, low: Sym<T>, high: Sym<T>, range: Range) -> Sym<T> {
        typed(self.count_ids(labels, low.0, high.0, range))
    }
}

// These are not closures, which would be compiled again for each `T` of the methods above.

fn cast(builder: &mut Builder, term: Term, to: TypeFn) -> Built {
    let to = builder.layouts.get(to);
    builder.cast(term, to)
}

fn coerce(builder: &mut Builder, term: Term, to: TypeFn) -> Built {
    let to = builder.layouts.get(to);
    builder.coerce(term, &to)
}

fn negate(builder: &mut Builder, term: Term) -> Built {
    builder.negate(&term)
}

fn not(builder: &mut Builder, term: Term) -> Built {
    builder.not(&term)
}
