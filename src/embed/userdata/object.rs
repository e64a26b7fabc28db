//! What the host can do with a host object.

#![expect(unsafe_code, reason = "a holder lends an address")]

use std::any::TypeId;

use perigord_runtime::host::Foreign;
use perigord_runtime::{Gc, Thread, Value as Raw};

use super::{Engine, Error, Holder, Result, Table, UserDataRef, UserDataRefMut};
use crate::embed::handle::Handle;
use crate::embed::table::no_metatables;
use crate::embed::wrap::Deferred;
use crate::embed::{FromValue, IntoValue, MaybeSend, MaybeSync, Value};

/// The most user values that go by number.
const MAX_USER_VALUES: usize = 65_535;

/// A handle to an object that holds a Rust value.
#[derive(Clone, Debug, PartialEq)]
pub struct AnyUserData(pub(crate) Handle);

impl AnyUserData {
    /// Becomes what [`Engine::create_any_userdata`] gives, once it is passed to an engine.
    pub fn wrap<T: MaybeSend + 'static>(value: T) -> impl IntoValue {
        Deferred(|engine: &Engine| engine.create_any_userdata(value).map(Value::UserData))
    }

    pub(super) fn expecting<T: 'static>(value: Value, engine: &Engine) -> Result<AnyUserData> {
        let Value::UserData(object) = value else {
            let _locked = engine.state().lock();
            return Err(Error::expected(engine.name_of::<T>(), &value));
        };
        Ok(object)
    }

    /// `body` gets a root of its own: no object can claim to own a handle that nobody else has seen.
    fn with_foreign<R>(&self, body: impl FnOnce(&Thread, Option<Gc<Foreign>>, Handle) -> Result<R>) -> Result<R> {
        let (thread, root) = (self.0.engine.state().open()?, self.0.clone());
        body(&thread, root.raw(&thread)?.as_host(), root)
    }

    pub(crate) fn with_holder<R>(&self, body: impl FnOnce(&Thread, &Holder) -> Result<R>) -> Result<R> {
        self.with_foreign(|thread, foreign, _root| {
            let holder = foreign.as_deref().and_then(Foreign::data);
            body(thread, holder.ok_or_else(|| Error::conversion("the userdata holds no Rust value"))?)
        })
    }

    pub(super) fn with_holder_of<T: 'static, R>(&self, body: impl FnOnce(&Thread, &Holder) -> Result<R>) -> Result<R> {
        self.with_foreign(|thread, foreign, _root| {
            let holder = foreign.as_deref().and_then(Foreign::data::<Holder>).filter(|holder| holder.is::<T>());
            body(thread, holder.ok_or_else(|| mismatch(self.0.engine.name_of::<T>(), foreign))?)
        })
    }

    fn guard<T: 'static, G>(&self, make: fn(std::rc::Rc<Holder>, Option<Handle>) -> Result<G>) -> Result<G> {
        self.with_foreign(|_, foreign, root| {
            let holder = foreign.and_then(|foreign| foreign.share::<Holder>()).filter(|holder| holder.is::<T>());
            make(holder.ok_or_else(|| mismatch(self.0.engine.name_of::<T>(), foreign))?, Some(root))
        })
    }

    /// Whether it holds, or held, a `T`.
    pub fn is<T: 'static>(&self) -> bool {
        self.type_id() == Some(TypeId::of::<T>())
    }

    /// Whether its value has been taken or destroyed, or its scope has ended.
    pub fn is_gone(&self) -> bool {
        matches!(self.with_holder(|_, holder| Ok(holder.require_present())), Ok(Err(_)))
    }

    /// The type that it holds or held, unless that borrows from a scope.
    pub fn type_id(&self) -> Option<TypeId> {
        self.with_holder(|_, holder| Ok(holder.kind.id)).ok()?
    }

    /// What messages call its type.
    pub fn type_name(&self) -> Result<String> {
        let Ok(metatable) = self.metatable() else { return self.with_foreign(|_, foreign, _| Ok(name_of(foreign))) };
        Ok(metatable.raw_get("__name").unwrap_or_else(|_| "userdata".to_owned()))
    }

    /// Replaces what [`UserData::outside_memory`](crate::UserData::outside_memory) gave, for a value that has grown or shrunk.
    pub fn set_outside_memory(&self, bytes: usize) -> Result<()> {
        self.with_holder(|thread, holder| {
            let foreign = self.0.raw(thread)?.as_host::<Foreign>();
            foreign.inspect(|foreign| foreign.outside.set(thread, bytes.saturating_add(holder.content.size)));
            Ok(())
        })
    }

    /// Borrows the value until the guard is dropped. It fails if that is not a `T`, is borrowed mutably, or belongs to a scope.
    pub fn borrow<T: MaybeSync + 'static>(&self) -> Result<UserDataRef<T>> {
        self.guard::<T, _>(UserDataRef::of)
    }

    /// The same, for changing it. It fails if it is borrowed at all.
    pub fn borrow_mut<T: 'static>(&self) -> Result<UserDataRefMut<T>> {
        self.guard::<T, _>(UserDataRefMut::of)
    }

    /// Lends the value. It fails if that is not a `T`, or is borrowed mutably.
    pub fn borrow_scoped<T: 'static, R>(&self, body: impl FnOnce(&T) -> R) -> Result<R> {
        // SAFETY: it is a `T`, and is borrowed.
        let body = |address| body(unsafe { &*(address as *const T) });
        self.with_holder_of::<T, _>(|thread, holder| holder.lend(thread, false, body))
    }

    /// Lends the value for changing. It fails if that is not a `T`, or is borrowed.
    pub fn borrow_mut_scoped<T: 'static, R>(&self, body: impl FnOnce(&mut T) -> R) -> Result<R> {
        // SAFETY: it is a `T`, and is borrowed exclusively.
        let body = |address| body(unsafe { &mut *(address as *mut T) });
        self.with_holder_of::<T, _>(|thread, holder| holder.lend(thread, true, body))
    }

    /// Takes the value back. Using the object afterwards is an error.
    pub fn take<T: 'static>(&self) -> Result<T> {
        self.with_holder_of::<T, _>(|_, holder| holder.take())
    }

    /// Drops the value, whatever its type: now, or as its last guard goes. It fails while a method borrows the value, and
    /// once that has gone. A panic of the destructor reaches the caller.
    pub fn destroy(&self) -> Result<()> {
        self.with_holder(|_, holder| holder.require_present().and_then(|()| holder.destroy()))
    }

    /// The metatable that it shares with the others of its type. Scripts cannot reach that without the `debug` library.
    pub fn metatable(&self) -> Result<Table> {
        self.with_foreign(|thread, foreign, _| {
            foreign.as_deref().and_then(Foreign::data::<Holder>).map_or(Ok(()), Holder::require_present)?;
            let class = foreign.and_then(|foreign| foreign.class().companion.get());
            let class = class.filter(|_| thread.embedded().has_open_classes()).ok_or_else(no_metatables)?;
            Ok(Table(Handle::new(&self.0.engine, thread, Raw::object(class))))
        })
    }

    /// They live as long as the object, and only the host sees them.
    fn user_values(&self) -> Result<Table> {
        self.with_holder(|_, holder| match holder.user_values.get() {
            Some(values) => Ok(values.clone()),
            None => self.0.engine.create_table().map(|made| holder.user_values.get_or_init(|| made).clone()),
        })
    }

    /// Keeps a guest value with the object, where only the host sees it. It may refer back to the object.
    pub fn set_user_value(&self, value: impl IntoValue) -> Result<()> {
        self.set_nth_user_value(1, value)
    }

    /// What [`AnyUserData::set_user_value`] kept, or nil.
    pub fn user_value<V: FromValue>(&self) -> Result<V> {
        self.nth_user_value(1)
    }

    /// The same for one of several, numbered from 1 to 65,535.
    pub fn set_nth_user_value(&self, number: usize, value: impl IntoValue) -> Result<()> {
        self.user_values()?.raw_set(checked(number)?, value)
    }

    /// See [`AnyUserData::set_nth_user_value`].
    pub fn nth_user_value<V: FromValue>(&self, number: usize) -> Result<V> {
        self.user_values()?.raw_get(checked(number)?)
    }

    /// The same, by name.
    pub fn set_named_user_value(&self, name: &str, value: impl IntoValue) -> Result<()> {
        self.user_values()?.raw_set(name, value)
    }

    /// See [`AnyUserData::set_named_user_value`].
    pub fn named_user_value<V: FromValue>(&self, name: &str) -> Result<V> {
        self.user_values()?.raw_get(name)
    }

    /// `object[key]`, as a script reads it.
    pub fn get<V: FromValue>(&self, key: impl IntoValue) -> Result<V> {
        Table(self.0.clone()).get(key)
    }

    /// `object[key] = value`, as a script writes it.
    pub fn set(&self, key: impl IntoValue, value: impl IntoValue) -> Result<()> {
        Table(self.0.clone()).set(key, value)
    }
}

fn checked(number: usize) -> Result<usize> {
    let refusal = || Error::conversion(format_args!("a user value's number is from 1 to {MAX_USER_VALUES}"));
    Some(number).filter(|number| (1..=MAX_USER_VALUES).contains(number)).ok_or_else(refusal)
}

fn name_of(foreign: Option<Gc<Foreign>>) -> String {
    foreign.map_or_else(|| "userdata".to_owned(), |foreign| foreign.class().name.to_string())
}

#[cold]
fn mismatch(wanted: &str, got: Option<Gc<Foreign>>) -> Error {
    let holder = got.as_deref().and_then(Foreign::data::<Holder>).filter(|holder| holder.kind.id.is_none());
    match holder.map(Holder::require_present) {
        Some(Err(gone)) => gone,
        Some(Ok(())) => Error::conversion(format_args!("{wanted} expected, got a scope's own {}", name_of(got))),
        None => Error::conversion(format_args!("{wanted} expected, got {}", name_of(got))),
    }
}
