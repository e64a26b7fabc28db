//! Where an object keeps its Rust value, and who is borrowing it.

#![expect(unsafe_code, reason = "a lent value is a pointer, which its scope takes back")]

use std::cell::RefCell;
use std::ptr::NonNull;

use perigord_runtime::Thread;
use perigord_runtime::host::ForeignData;

use super::{Engine, Error, ErrorKind, Result, Tracer, UserData};

pub(crate) enum Content<T> {
    Owned(T),
    /// Good until its scope ends.
    Lent {
        value: NonNull<T>,
        is_mutable: bool,
    },
    Gone,
}

pub(crate) struct Holder<T> {
    content: RefCell<Content<T>>,
    engine: Engine,
}

#[cold]
fn refusal<T: UserData>(reason: &str) -> Error {
    Error::new(ErrorKind::Unavailable, format!("this {} {reason}", T::name()))
}

const GONE: &str = "is gone: its scope has ended, or the host took it back";

impl<T: UserData> Holder<T> {
    pub(super) fn new(engine: &Engine, content: Content<T>) -> Self {
        Holder { content: RefCell::new(content), engine: engine.view() }
    }

    #[inline(always)]
    pub(crate) fn with<R>(&self, engine: &Engine, thread: &Thread, body: impl FnOnce(&T) -> R) -> Result<R> {
        match &*self.content.try_borrow().map_err(|_| refusal::<T>("is already borrowed mutably"))? {
            Content::Owned(value) => Ok(body(value)),
            // SAFETY: the scope has not ended, and cannot until this borrow, which is never suspended, has.
            Content::Lent { value, .. } => {
                Ok(engine.state().without_yielding(thread, || body(unsafe { value.as_ref() })))
            }
            Content::Gone => Err(refusal::<T>(GONE)),
        }
    }

    #[inline(always)]
    pub(crate) fn with_mut<R>(&self, engine: &Engine, thread: &Thread, body: impl FnOnce(&mut T) -> R) -> Result<R> {
        match &mut *self.content.try_borrow_mut().map_err(|_| refusal::<T>("is already borrowed"))? {
            Content::Owned(value) => Ok(body(value)),
            Content::Lent { value, is_mutable: true } => {
                // SAFETY: as above, and it was lent from a `&mut`.
                Ok(engine.state().without_yielding(thread, || body(unsafe { value.as_mut() })))
            }
            Content::Lent { .. } => Err(refusal::<T>("is lent for reading only")),
            Content::Gone => Err(refusal::<T>(GONE)),
        }
    }

    /// Looks at a value that it owns, unless that is being changed.
    pub(crate) fn peek<R>(&self, body: impl FnOnce(&T) -> R) -> Option<R> {
        if let Content::Owned(value) = &*self.content.try_borrow().ok()? { Some(body(value)) } else { None }
    }

    pub(crate) fn take(&self) -> Result<Content<T>> {
        let mut content = self.content.try_borrow_mut().map_err(|_| refusal::<T>("is already borrowed"))?;
        Ok(std::mem::replace(&mut *content, Content::Gone))
    }

    pub(super) fn take_owned(&self) -> Result<Option<T>> {
        match self.take()? {
            Content::Owned(value) => return Ok(Some(value)),
            other => self.content.replace(other),
        };
        Ok(None)
    }
}

impl<T: UserData> ForeignData for Holder<T> {
    fn list_handles(&self, handles: &mut Vec<u32>) {
        self.peek(|value| value.trace(&mut Tracer { engine: &self.engine, handles }));
    }
}
