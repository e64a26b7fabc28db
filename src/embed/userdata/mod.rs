//! Rust values as guest objects.

pub(super) mod class;
#[doc(hidden)]
pub mod derived;
mod guards;
mod holder;
mod members;
mod object;
mod trace;

use std::rc::Rc;

use class::{Kind, Origin, Role, short_name};
pub use guards::{UserDataOwned, UserDataRef, UserDataRefMut};
pub(super) use holder::{Content, Holder};
pub use members::{MemberName, Members};
pub use object::AnyUserData;
use perigord_runtime::host::{Foreign, ForeignClass};
use perigord_runtime::{Gc, Thread, Value as Raw};
pub use trace::{Trace, Tracer};

use super::handle::Handle;
use super::{ClassDefinition, Engine, Error, ErrorKind, MaybeSend, Result, Table};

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
        short_name::<Self>()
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

    /// Describes its members for [`Definitions`](crate::Definitions). The derive does so from their types and doc comments.
    fn define(_class: &mut ClassDefinition<'_>) {}
}

impl Engine {
    /// Moves a value into the guest's heap. Passing it as an argument or setting it in a table does too.
    pub fn create_userdata<T: UserData>(&self, value: T) -> Result<AnyUserData> {
        let outside = value.outside_memory();
        self.create_own::<T>(Content::traced(value), outside)
    }

    /// The same for a type that cannot implement [`UserData`], such as another crate's. It has the members that
    /// [`Engine::register_userdata_type`] gave, or none.
    pub fn create_any_userdata<T: MaybeSend + 'static>(&self, value: T) -> Result<AnyUserData> {
        self.create_registered::<T>(Content::owned(value))
    }

    /// Sets the members of the objects that [`Engine::create_any_userdata`] makes of a `T` from now on.
    pub fn register_userdata_type<T: 'static>(&self, register: impl FnOnce(&mut Members<T>)) -> Result<()> {
        let thread = self.state().open_to_allocate()?;
        self.replace_class(&thread, (Origin::Registration, short_name::<T>), register).map(drop)
    }

    /// A table of the type's constants, and of its functions that take no receiver, such as its constructors.
    pub fn create_proxy<T: UserData>(&self) -> Result<Table> {
        let _thread = self.state().open_to_allocate()?;
        let members = Members::gather(self, self.kind_of::<T>(T::name()), T::register)?.into_iter();
        let shown = members.filter(|member| matches!(member.role, Role::Function | Role::Constant));
        self.create_table_from(shown.filter_map(|member| Some((member.name.0.ok()?, member.value))))
    }

    /// The content must be a `T`, here and in the next.
    pub(super) fn create_own<T: UserData>(&self, content: Content, outside: usize) -> Result<AnyUserData> {
        let thread = self.state().open_to_allocate()?;
        let (kind, class) = self.class_of(&thread, (Origin::Trait, T::name), T::register)?;
        Ok(self.create_object(&thread, (kind, class), content, outside))
    }

    pub(super) fn create_registered<T: 'static>(&self, content: Content) -> Result<AnyUserData> {
        let thread = self.state().open_to_allocate()?;
        let (kind, class) = self.class_of::<T>(&thread, (Origin::Registration, short_name::<T>), |_| {})?;
        Ok(self.create_object(&thread, (kind, class), content, 0))
    }

    pub(super) fn create_object(
        &self,
        thread: &Thread,
        (kind, class): (Kind, Gc<ForeignClass>),
        content: Content,
        outside: usize,
    ) -> AnyUserData {
        let outside = outside.saturating_add(content.size);
        let foreign = Foreign::new(thread, class, Rc::new(Holder::new(self, kind, content)));
        foreign.outside.set(thread, outside);
        AnyUserData(Handle::new(self, thread, Raw::host(foreign)))
    }
}
