//! The host's own values, which callbacks find by their types.

use std::any::TypeId;
use std::cell::RefCell;
use std::rc::Rc;

use perigord_runtime::host::drop_quietly;
use rustc_hash::FxHashMap;

use super::userdata::class::{Kind, short_name};
use super::userdata::{Content, Holder};
use super::{Engine, Error, ErrorKind, MaybeSend, MaybeSync, Result, UserDataRef, UserDataRefMut};

#[derive(Default)]
pub(super) struct AppData(RefCell<FxHashMap<TypeId, Rc<Holder>>>);

impl AppData {
    pub(super) fn clear(&self) {
        self.0.take().into_values().for_each(drop_quietly);
    }

    fn get<T: 'static>(&self) -> Result<Rc<Holder>> {
        let absent = || Error::new(ErrorKind::Unavailable, format!("the engine has no {}", short_name::<T>()));
        self.0.borrow().get(&TypeId::of::<T>()).cloned().ok_or_else(absent)
    }
}

impl Engine {
    /// Keeps a value until the engine is dropped, and gives back any earlier one of its type. It fails if that is borrowed.
    ///
    /// ```
    /// struct Calls(u32);
    ///
    /// let engine = perigord::Engine::new();
    /// engine.set_app_data(Calls(0))?;
    /// engine.create_function(|engine, ()| Ok(engine.app_data_mut::<Calls>()?.0 += 1))?.call::<()>(())?;
    /// assert_eq!(engine.app_data_ref::<Calls>()?.0, 1);
    /// # Ok::<(), perigord::Error>(())
    /// ```
    pub fn set_app_data<T: MaybeSend + 'static>(&self, value: T) -> Result<Option<T>> {
        let (_open, id) = (self.state().open()?, TypeId::of::<T>());
        let before = self.remove_app_data()?;
        let holder = Holder::new(self, Kind::new(Some(id), short_name::<T>()), Content::owned(value));
        self.state().app_data.0.borrow_mut().insert(id, Rc::new(holder));
        Ok(before)
    }

    /// Takes the value of this type back, if there is one. It fails if that is borrowed.
    pub fn remove_app_data<T: 'static>(&self) -> Result<Option<T>> {
        let _open = self.state().open()?;
        let value = self.state().app_data.get::<T>().ok().map(|holder| holder.take()).transpose()?;
        self.state().app_data.0.borrow_mut().remove(&TypeId::of::<T>());
        Ok(value)
    }

    /// Borrows the value of this type. It fails if there is none, or if it is borrowed mutably.
    pub fn app_data_ref<T: MaybeSync + 'static>(&self) -> Result<UserDataRef<T>> {
        let _open = self.state().open()?;
        UserDataRef::of(self.state().app_data.get::<T>()?, None)
    }

    /// The same, for changing it. It fails if it is borrowed at all.
    pub fn app_data_mut<T: 'static>(&self) -> Result<UserDataRefMut<T>> {
        let _open = self.state().open()?;
        UserDataRefMut::of(self.state().app_data.get::<T>()?, None)
    }
}
