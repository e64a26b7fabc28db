//! Borrows that are values: they can be arguments, and can last across an `await`.

#![expect(unsafe_code, reason = "a guard reaches its value without the engine's lock")]

use std::cell::{Cell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use perigord_runtime::host::drop_quietly;

use super::{AnyUserData, Engine, Holder, Result};
use crate::embed::handle::Handle;
use crate::embed::visit::Visit;
use crate::embed::{FromValue, MaybeSync, Value};

/// It shares the holder with the object, so the value outlives even its engine.
pub(crate) struct Guard {
    holder: Option<Rc<Holder>>,
    address: usize,
    engine: Engine,
    /// What the value traces lives only while the object does.
    _object: Option<Handle>,
}

// SAFETY: the holder and its count are used only under the engine's lock. The value is the concern of the guard's wrapper.
#[cfg(feature = "send")]
unsafe impl Send for Guard {}
// SAFETY: as above.
#[cfg(feature = "send")]
unsafe impl Sync for Guard {}

impl Guard {
    /// The engine must be locked.
    fn new<T: 'static>(holder: Rc<Holder>, writes: bool, object: Option<Handle>) -> Result<Guard> {
        assert!(holder.is::<T>());
        let (address, engine) = (holder.begin_guard(writes)?, holder.engine.view());
        Ok(Guard { holder: Some(holder), address, engine, _object: object })
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let Some(holder) = self.holder.take() else { return };
        let (ending, depth) = (Ending(Some(holder), self.engine.view()), DEPTH.get());
        if depth > MAX_NESTED_DROPS {
            _ = WAITING.try_with(|waiting| waiting.borrow_mut().push(ending));
            return;
        }
        DEPTH.set(depth + 1);
        let _leaving = Leaving(depth);
        drop(ending);
    }
}

/// A value may own a guard on another, and a script chooses how long such a chain is. Deeper guards wait their turn.
const MAX_NESTED_DROPS: u32 = 32;

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    static WAITING: RefCell<Vec<Ending>> = const { RefCell::new(Vec::new()) };
}

/// Dropping it ends a guard's borrow.
struct Ending(Option<Rc<Holder>>, Engine);

impl Drop for Ending {
    fn drop(&mut self) {
        let locked = self.1.state().lock();
        let _visit = Visit::begin(self.1.state(), locked.thread());
        self.0.take().inspect(|holder| holder.end_guard());
    }
}

/// Goes back to this depth.
struct Leaving(u32);

impl Drop for Leaving {
    fn drop(&mut self) {
        if self.0 == MAX_NESTED_DROPS {
            std::iter::from_fn(|| WAITING.try_with(|waiting| waiting.borrow_mut().pop()).ok()?).for_each(drop_quietly);
        }
        DEPTH.set(self.0);
    }
}

/// A shared borrow of a host object's value, which lasts until it is dropped. As a parameter it borrows the argument.
/// Meanwhile, anything that would change the value is an error.
pub struct UserDataRef<T>(Guard, PhantomData<std::sync::Arc<T>>);

/// An exclusive borrow, as for [`UserDataRef`]. Meanwhile, any other use of the value is an error.
pub struct UserDataRefMut<T>(Guard, PhantomData<std::sync::RwLock<T>>);

/// As a parameter, it [takes](AnyUserData::take) the value out of the argument, even if a later argument is refused.
#[derive(Debug)]
pub struct UserDataOwned<T>(pub T);

impl<T: MaybeSync + 'static> UserDataRef<T> {
    pub(crate) fn of(holder: Rc<Holder>, object: Option<Handle>) -> Result<Self> {
        Ok(UserDataRef(Guard::new::<T>(holder, false, object)?, PhantomData))
    }
}

impl<T: 'static> UserDataRefMut<T> {
    pub(crate) fn of(holder: Rc<Holder>, object: Option<Handle>) -> Result<Self> {
        Ok(UserDataRefMut(Guard::new::<T>(holder, true, object)?, PhantomData))
    }
}

macro_rules! guards {
    ($($guard:ident)*) => {$(
        impl<T> Deref for $guard<T> {
            type Target = T;

            #[inline]
            fn deref(&self) -> &T {
                // SAFETY: the guard borrows a `T`, which its holder keeps.
                unsafe { &*(self.0.address as *const T) }
            }
        }

        impl<T: fmt::Debug> fmt::Debug for $guard<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                (**self).fmt(f)
            }
        }
    )*};
}

guards!(UserDataRef UserDataRefMut);

impl<T> DerefMut for UserDataRefMut<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as for `deref`, and the borrow is exclusive.
        unsafe { &mut *(self.0.address as *mut T) }
    }
}

impl<T: MaybeSync + 'static> FromValue for UserDataRef<T> {
    fn from_value(value: Value, engine: &Engine) -> Result<Self> {
        AnyUserData::expecting::<T>(value, engine)?.borrow()
    }
}

impl<T: 'static> FromValue for UserDataRefMut<T> {
    fn from_value(value: Value, engine: &Engine) -> Result<Self> {
        AnyUserData::expecting::<T>(value, engine)?.borrow_mut()
    }
}

impl<T: 'static> FromValue for UserDataOwned<T> {
    fn from_value(value: Value, engine: &Engine) -> Result<Self> {
        let (value, _locked) = (AnyUserData::expecting::<T>(value, engine)?.take()?, engine.state().lock());
        engine.state().takings.update(|count| count + 1);
        Ok(UserDataOwned(value))
    }
}
