//! A type's fields, methods and operators.

#![expect(unsafe_code, reason = "a receiver's type is checked by its kind")]

use std::cell::RefCell;
use std::marker::PhantomData;

use perigord_runtime::Value as Raw;
use perigord_runtime::host::{InlinedFunction, Operator, Plain, PlainField, inlined_method};

use super::class::{Kind, Member, Role};
use super::{AnyUserData, UserDataOwned, UserDataRef, UserDataRefMut};
use crate::embed::awaiting::awaiting;
use crate::embed::callback::{Call, Fault, Outcome};
use crate::embed::function::call_alone;
use crate::embed::handle::Handle;
use crate::embed::{Engine, Error, FromValue, FromValues, Function, IntoValue, IntoValues, MaybeSend, MaybeSync};
use crate::embed::{Result, Value};

/// The name of a method or a function, made from a string or an [`Operator`].
#[derive(Clone, Debug)]
pub struct MemberName(pub(super) Result<String, Operator>);

impl From<&str> for MemberName {
    fn from(name: &str) -> Self {
        MemberName(Ok(name.to_owned()))
    }
}

impl From<String> for MemberName {
    fn from(name: String) -> Self {
        MemberName(Ok(name))
    }
}

impl From<Operator> for MemberName {
    fn from(operator: Operator) -> Self {
        MemberName(Err(operator))
    }
}

/// What scripts can do with a `T`. See [`UserData::register`](crate::UserData::register).
pub struct Members<T> {
    engine: Engine,
    kind: Kind,
    members: Result<Vec<Member>>,
    of: PhantomData<fn(T) -> T>,
}

impl<T> Members<T> {
    /// The kind must be that of `T`.
    pub(super) fn gather(engine: &Engine, kind: Kind, register: impl FnOnce(&mut Self)) -> Result<Vec<Member>> {
        let mut members = Members { engine: engine.view(), kind, members: Ok(Vec::new()), of: PhantomData };
        register(&mut members);
        members.members
    }

    /// The engine that the members are for.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }

    fn push(&mut self, role: Role, name: MemberName, value: Result<Value>) {
        match (&mut self.members, value) {
            (Ok(members), Ok(value)) => members.push(Member { role, name, value, plain: None }),
            (members @ Ok(_), Err(error)) => *members = Err(error),
            _ => {}
        }
    }

    fn add(&mut self, role: Role, name: MemberName, body: impl Fn(&mut Call) -> Outcome + 'static) {
        let is_equality = name.0 == Err(Operator::Eq);
        let function = self.engine.create_callback(move |call| match body(call) {
            // Values of different types are simply unequal.
            Err(Fault::Argument(..)) if is_equality => call.give(false),
            outcome => outcome,
        });
        self.push(role, name, function.map(Value::Function));
    }

    /// Gives every instance, and the [proxy](Engine::create_proxy), a field with this one value.
    pub fn add_field(&mut self, name: &str, value: impl IntoValue) {
        let value = value.into_value(&self.engine);
        self.push(Role::Constant, name.into(), value.clone());
        self.add(Role::Getter, name.into(), move |call| call.give(value.clone()?));
    }

    /// Sets a field of the type's metatable, such as `__name`. An [`Operator`] takes any function, and `Index` and
    /// `SetIndex` also a table, to which they pass the keys that are no member's.
    pub fn add_meta_field(&mut self, name: impl Into<MemberName>, value: impl IntoValue) {
        let name = name.into();
        match (&name.0, value.into_value(&self.engine)) {
            (Ok(key), _) if ["__index", "__newindex", "__gc"].contains(&&**key) => {
                let refusal = format!("'{key}' cannot be set: use `Operator::Index`, `Operator::SetIndex` or `Drop`");
                self.push(Role::MetaField, name, Err(Error::runtime(refusal)));
            }
            (Ok(_), value) => self.push(Role::MetaField, name, value),
            (Err(Operator::Index), Ok(Value::Table(table))) => {
                self.add_function(name, move |_, (_, key): (Value, Value)| table.get::<Value>(key));
            }
            (Err(Operator::SetIndex), Ok(Value::Table(table))) => {
                self.add_function(name, move |_, (_, key, value): (Value, Value, Value)| table.set(key, value));
            }
            (Err(_), value) => {
                let function = value.and_then(|value| Function::from_value(value, &self.engine));
                self.push(Role::Function, name, function.map(Value::Function));
            }
        }
    }

    /// Lets scripts read a field.
    pub fn add_field_getter<R: IntoValue>(
        &mut self,
        name: &str,
        getter: impl Fn(&Engine, &T) -> Result<R> + MaybeSend + 'static,
    ) {
        let kind = self.kind;
        self.add(Role::Getter, name.into(), move |call| {
            // SAFETY: the receiver is a `T`, and is borrowed.
            let get = |engine: &Engine, this, ()| getter(engine, unsafe { &*(this as *const T) });
            call.on_receiver(&kind, false, get)
        });
    }

    /// Lets scripts write a field.
    pub fn add_field_setter<A: FromValue>(
        &mut self,
        name: &str,
        setter: impl Fn(&Engine, &mut T, A) -> Result<()> + MaybeSend + 'static,
    ) {
        let kind = self.kind;
        self.add_setter(name, move |call| {
            // SAFETY: the receiver is a `T`, and is borrowed exclusively.
            let set = |engine: &Engine, this, value| setter(engine, unsafe { &mut *(this as *mut T) }, value);
            call.on_receiver(&kind, true, set).map(drop)
        });
    }

    fn add_setter(&mut self, name: &str, set: impl Fn(&mut Call) -> Result<(), Fault> + 'static) {
        let place = format!("field '{name}' of {}", self.kind.name);
        self.add(Role::Setter, name.into(), move |call| match set(call) {
            Ok(()) => call.give(()),
            Err(Fault::Argument(2.., error)) => Err(Fault::Error(error.within(&place))),
            Err(fault) => Err(fault),
        });
    }

    /// [`Members::add_field_getter`] for one that takes the object, and borrows nothing.
    pub fn add_field_function_get<R: IntoValue>(
        &mut self,
        name: &str,
        getter: impl Fn(&Engine, AnyUserData) -> Result<R> + MaybeSend + 'static,
    ) {
        self.add(Role::Getter, name.into(), move |call| call.forward(&getter));
    }

    /// The same for a setter.
    pub fn add_field_function_set<A: FromValue>(
        &mut self,
        name: &str,
        setter: impl Fn(&Engine, AnyUserData, A) -> Result<()> + MaybeSend + 'static,
    ) {
        self.add_setter(name, move |call| {
            let (this, value) = call.arguments::<(AnyUserData, A)>()?;
            Ok(setter(call.engine, this, value)?)
        });
    }

    /// Adds a method, or an operator whose left operand is a `T`.
    pub fn add_method<A: FromValues, R: IntoValues>(
        &mut self,
        name: impl Into<MemberName>,
        method: impl Fn(&Engine, &T, A) -> Result<R> + MaybeSend + 'static,
    ) {
        let kind = self.kind;
        self.add(Role::Method, name.into(), move |call| {
            // SAFETY: the receiver is a `T`, and is borrowed.
            let apply = |engine: &Engine, this, arguments| method(engine, unsafe { &*(this as *const T) }, arguments);
            call.on_receiver(&kind, false, apply)
        });
    }

    /// The same for one that changes the value. While it runs, any other use of the object is an error.
    pub fn add_method_mut<A: FromValues, R: IntoValues>(
        &mut self,
        name: impl Into<MemberName>,
        method: impl Fn(&Engine, &mut T, A) -> Result<R> + MaybeSend + 'static,
    ) {
        let kind = self.kind;
        self.add(Role::Method, name.into(), move |call| {
            // SAFETY: the receiver is a `T`, and is borrowed exclusively.
            let apply = |engine: &Engine, this, arguments| method(engine, unsafe { &mut *(this as *mut T) }, arguments);
            call.on_receiver(&kind, true, apply)
        });
    }

    /// Adds a function or an operator that takes its arguments as they come. A function is found on instances, where
    /// `object:name()`, or any call in Lox, passes the object first, and in the table of [`Engine::create_proxy`].
    pub fn add_function<A: FromValues, R: IntoValues>(
        &mut self,
        name: impl Into<MemberName>,
        function: impl Fn(&Engine, A) -> Result<R> + MaybeSend + 'static,
    ) {
        self.add(Role::Function, name.into(), move |call| call.forward(&function));
    }

    /// The same for a closure that changes its state. Calling it again while it runs is an error.
    pub fn add_function_mut<A: FromValues, R: IntoValues>(
        &mut self,
        name: impl Into<MemberName>,
        function: impl FnMut(&Engine, A) -> Result<R> + MaybeSend + 'static,
    ) {
        let function = RefCell::new(function);
        self.add_function(name, move |engine, arguments| call_alone(&function, engine, arguments));
    }

    /// The same for an [`async` function](Engine::create_async_function).
    pub fn add_async_function<A: FromValues, R: IntoValues, F: Future<Output = Result<R>> + MaybeSend + 'static>(
        &mut self,
        name: impl Into<MemberName>,
        function: impl Fn(Engine, A) -> F + MaybeSend + 'static,
    ) {
        self.add(Role::Function, name.into(), awaiting(function));
    }

    /// Lets compiled code reach the field whose accessors were added last, without them.
    ///
    /// # Safety
    /// A `T` has a field of this type at this offset.
    pub(super) unsafe fn mark_plain(&mut self, name: &str, offset: usize, plain: Plain) {
        let is_exact = self.engine.state().has_integers.get() || matches!(plain, Plain::Bool | Plain::F32 | Plain::F64);
        let is_accessor = |member: &&mut Member| member.name.0.as_deref() == Ok(name) && is_exact;
        for member in self.members.iter_mut().flatten().rev().take_while(is_accessor) {
            // SAFETY: the caller's promise.
            member.plain = Some(unsafe { PlainField::new(self.kind.number, offset, plain) });
        }
    }

    /// Has call sites inline `F` for the method that was added last.
    ///
    /// # Safety
    /// See [`inlined_method`].
    pub(super) unsafe fn mark_inlined<F: InlinedFunction + Default, const WRITES: bool>(&mut self, name: &str) {
        // Where an integer result may have no guest's form, the general call must say so.
        if let Ok(thread) = self.engine.state().open()
            && self.engine.state().has_integers.get()
            && let Some(member) = self.members.iter_mut().flatten().last()
            && let Some(general) = self.engine.raw(&thread, &member.value).ok().and_then(Raw::as_function)
        {
            // SAFETY: the caller's promise.
            let method = unsafe { inlined_method::<F, WRITES>(&thread, name, general, self.kind.number) };
            member.value = Value::Function(Function(Handle::new(&self.engine, &thread, Raw::function(method))));
        }
    }
}

impl<T: 'static> Members<T> {
    /// Adds a method that [takes](AnyUserData::take) the value out of its object.
    pub fn add_method_once<A: FromValues, R: IntoValues>(
        &mut self,
        name: impl Into<MemberName>,
        method: impl Fn(&Engine, T, A) -> Result<R> + MaybeSend + 'static,
    ) {
        self.add(Role::Method, name.into(), move |call| {
            call.forward(|engine, (this, arguments): (Receiver<T>, A)| method(engine, this.0.take()?, arguments))
        });
    }

    /// Adds an [`async`](Engine::create_async_function) method or operator. The value is borrowed until its guard goes, so
    /// meanwhile other calls can read it, and none can change it.
    pub fn add_async_method<A: FromValues, R: IntoValues, F: Future<Output = Result<R>> + MaybeSend + 'static>(
        &mut self,
        name: impl Into<MemberName>,
        method: impl Fn(Engine, UserDataRef<T>, A) -> F + MaybeSend + 'static,
    ) where
        T: MaybeSync,
    {
        self.add(Role::Method, name.into(), awaiting(move |engine, (this, arguments)| method(engine, this, arguments)));
    }

    /// The same for one that changes the value. Until its guard goes, any other use of the object is an error.
    pub fn add_async_method_mut<A: FromValues, R: IntoValues, F: Future<Output = Result<R>> + MaybeSend + 'static>(
        &mut self,
        name: impl Into<MemberName>,
        method: impl Fn(Engine, UserDataRefMut<T>, A) -> F + MaybeSend + 'static,
    ) {
        self.add(Role::Method, name.into(), awaiting(move |engine, (this, arguments)| method(engine, this, arguments)));
    }

    /// The same for one that takes the value out of its object.
    pub fn add_async_method_once<A: FromValues, R: IntoValues, F: Future<Output = Result<R>> + MaybeSend + 'static>(
        &mut self,
        name: impl Into<MemberName>,
        method: impl Fn(Engine, T, A) -> F + MaybeSend + 'static,
    ) {
        let start = move |engine, Taking(UserDataOwned(this), arguments)| method(engine, this, arguments);
        self.add(Role::Method, name.into(), awaiting(start));
    }
}

/// An argument that holds a `T`, and has not been borrowed yet.
pub struct Receiver<T>(pub AnyUserData, PhantomData<fn() -> T>);

impl<T: 'static> FromValue for Receiver<T> {
    fn from_value(value: Value, engine: &Engine) -> Result<Self> {
        let object = AnyUserData::expecting::<T>(value, engine)?;
        object.with_holder_of::<T, _>(|_, _| Ok(()))?;
        Ok(Receiver(object, PhantomData))
    }
}

/// The value is taken only once the other arguments have converted.
struct Taking<T, A>(UserDataOwned<T>, A);

impl<T: 'static, A: FromValues> FromValues for Taking<T, A> {
    fn from_values(values: &mut impl Iterator<Item = Value>, engine: &Engine) -> Result<Self> {
        let (this, arguments) = <(Receiver<T>, A)>::from_values(values, engine)?;
        Ok(Taking(UserDataOwned(this.0.take()?), arguments))
    }
}
