//! Rust values as guest objects.

#[doc(hidden)]
pub mod derived;
mod holder;
mod members;
mod trace;

pub(super) use holder::{Content, Holder};
pub use members::{MemberName, Members};
use perigord_runtime::host::Foreign;
use perigord_runtime::{Thread, Value as Raw};
pub use trace::{Trace, Tracer};

use super::handle::Handle;
use super::{Engine, Error, ErrorKind, MaybeSend, Result, Table};

/// A Rust type whose values scripts can hold. [Derive it](macro@crate::UserData), or implement it:
///
/// ```
/// use perigord::{Engine, Members, UserData};
///
/// struct Counter(u32);
///
/// impl UserData for Counter {
///     fn register(members: &mut Members<Self>) {
///         members.add_field_getter("count", |_, this| Ok(this.0));
///         members.add_method_mut("add", |_, this, amount: u32| Ok(this.0 += amount));
///     }
/// }
///
/// let engine = Engine::new();
/// engine.globals().set("counter", Counter(1))?;
/// assert_eq!(engine.load("counter:add(2); return counter.count").eval::<u32>()?, 3);
/// # Ok::<(), perigord::Error>(())
/// ```
///
/// A value is dropped when it is collected, or with its engine. Its destructor cannot use the engine, and a panic in it
/// goes no further.
pub trait UserData: Sized + MaybeSend + 'static {
    /// What messages call the type.
    fn name() -> &'static str {
        let name = std::any::type_name::<Self>();
        name.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or(name)
    }

    /// Adds its fields, methods and operators. It is called once for each engine.
    fn register(_members: &mut Members<Self>) {}

    /// Shows the handles that the value owns. They then keep their objects alive only while this one is, so a cycle through
    /// it is collected. A handle that is left out stays a root, and one that is shown but also used from elsewhere may
    /// give an error.
    fn trace(&self, _tracer: &mut Tracer<'_>) {}

    /// The bytes that the value owns beside its own size, such as an image's pixels. They count towards the next collection
    /// and the limit on memory. It is asked as the value is moved to the heap: see [`AnyUserData::set_outside_memory`].
    fn outside_memory(&self) -> usize {
        0
    }
}

/// A handle to an object that holds a Rust value.
#[derive(Clone, Debug, PartialEq)]
pub struct AnyUserData(pub(super) Handle);

impl Engine {
    /// Moves a value into the guest's heap. Passing it as an argument or setting it in a table does too.
    pub fn create_userdata<T: UserData>(&self, value: T) -> Result<AnyUserData> {
        self.create_holder(Content::Owned(value))
    }

    pub(super) fn create_holder<T: UserData>(&self, content: Content<T>) -> Result<AnyUserData> {
        let thread = self.state().open_to_allocate()?;
        let class = self.class_of::<T>(&thread)?;
        let outside = if let Content::Owned(value) = &content { value.outside_memory() } else { 0 };
        let foreign = Foreign::new(&thread, class, Box::new(Holder::new(self, content)));
        foreign.outside.set(&thread, outside);
        Ok(AnyUserData(Handle::new(self, &thread, Raw::host(foreign))))
    }

    /// A table of the type's functions that take no receiver, such as its constructors.
    pub fn create_proxy<T: UserData>(&self) -> Result<Table> {
        self.create_table_from(Members::<T>::of(self)?.into_functions())
    }
}

impl AnyUserData {
    pub(super) fn with_holder<T: UserData, R>(&self, body: impl FnOnce(&Thread, &Holder<T>) -> Result<R>) -> Result<R> {
        // No object can claim to own a handle that nobody else has seen.
        let (thread, root) = (self.0.engine.state().open()?, self.0.clone());
        let foreign = root.raw(&thread)?.as_host::<Foreign>();
        let holder = foreign.as_deref().and_then(Foreign::data).ok_or_else(|| {
            let got = foreign.map_or_else(|| "userdata".to_owned(), |other| other.class().name.to_string());
            Error::conversion(format_args!("{} expected, got {got}", T::name()))
        })?;
        body(&thread, holder)
    }

    /// Whether it holds, or held, a `T`.
    pub fn is<T: UserData>(&self) -> bool {
        self.with_holder(|_, _: &Holder<T>| Ok(())).is_ok()
    }

    /// Replaces what [`UserData::outside_memory`] gave, for a value that has grown or shrunk.
    pub fn set_outside_memory(&self, bytes: usize) -> Result<()> {
        let thread = self.0.engine.state().open()?;
        let foreign = self.0.raw(&thread)?.as_host::<Foreign>();
        foreign.ok_or_else(|| Error::conversion("the userdata holds no Rust value"))?.outside.set(&thread, bytes);
        Ok(())
    }

    /// Lends the value. It fails if that is not a `T`, or is borrowed mutably.
    pub fn borrow_scoped<T: UserData, R>(&self, body: impl FnOnce(&T) -> R) -> Result<R> {
        self.with_holder(|thread, holder| holder.with(&self.0.engine, thread, body))
    }

    /// Lends the value for changing. It fails if that is not a `T`, or is borrowed.
    pub fn borrow_mut_scoped<T: UserData, R>(&self, body: impl FnOnce(&mut T) -> R) -> Result<R> {
        self.with_holder(|thread, holder| holder.with_mut(&self.0.engine, thread, body))
    }

    /// Takes the value back. Using the object afterwards is an error.
    pub fn take<T: UserData>(&self) -> Result<T> {
        let unowned = || Error::new(ErrorKind::Unavailable, format!("this {} is lent, or has been taken", T::name()));
        self.with_holder(|_, holder| holder.take_owned()?.ok_or_else(unowned))
    }
}
