//! Where an object keeps its Rust value, and who is borrowing it. All of it is used only under the engine's lock.

#![expect(unsafe_code, reason = "the value's type is erased, and a lent value is a pointer that its scope takes back")]

use std::any::TypeId;
use std::cell::{Cell, OnceCell};
use std::ptr::NonNull;

use perigord_runtime::Thread;
use perigord_runtime::host::{ForeignData, Lease};

use super::class::Kind;
use super::{Engine, Error, ErrorKind, Result, Table, Tracer, UserData};

/// A value on its way into a [`Holder`], with what can be done to it.
pub(crate) struct Content {
    address: Cell<usize>,
    is_mutable: bool,
    /// It belongs to a scope, so no borrow of it may be suspended or kept.
    is_scoped: bool,
    /// None if it is only lent.
    drop: Option<unsafe fn(usize)>,
    trace: Option<unsafe fn(usize, &mut Tracer<'_>)>,
    #[cfg(feature = "serde")]
    serialize: Option<unsafe fn(usize, &Engine) -> Result<crate::Value>>,
    pub(super) size: usize,
}

impl Content {
    pub(crate) fn owned<T>(value: T) -> Content {
        let mut content = Content::lent(NonNull::from(Box::leak(Box::new(value))), true);
        // SAFETY: it is given this address, once.
        content.drop = Some(|address| drop(unsafe { Box::from_raw(address as *mut T) }));
        (content.size, content.is_scoped) = (size_of::<T>(), false);
        content
    }

    pub(crate) fn traced<T: UserData>(value: T) -> Content {
        let mut content = Content::owned(value);
        // SAFETY: it is given this address, under a borrow.
        content.trace = Some(|address, tracer| unsafe { &*(address as *const T) }.trace(tracer));
        content
    }

    pub(crate) fn scoped<T>(value: T) -> Content {
        let mut content = Content::owned(value);
        content.is_scoped = true;
        content
    }

    pub(crate) fn lent<T>(value: NonNull<T>, is_mutable: bool) -> Content {
        Content {
            address: Cell::new(value.as_ptr() as usize),
            is_mutable,
            is_scoped: true,
            drop: None,
            trace: None,
            #[cfg(feature = "serde")]
            serialize: None,
            size: 0,
        }
    }

    /// Lets serde read what `make` makes of the value.
    #[cfg(feature = "serde")]
    pub(crate) fn serializable<T: serde::Serialize>(value: T, make: fn(T) -> Content) -> Content {
        let mut content = make(value);
        // SAFETY: each way to make content of a `T` has its address, and this is given that under a borrow.
        content.serialize = Some(|address, engine| engine.to_value(unsafe { &*(address as *const T) }));
        content
    }

    fn discard(&self) {
        if let (Some(drop), address @ 1..) = (self.drop, self.address.take()) {
            // SAFETY: the address is the value's, and has been taken.
            unsafe { drop(address) };
        }
    }
}

impl Drop for Content {
    fn drop(&mut self) {
        self.discard();
    }
}

pub(crate) struct Holder {
    /// Its address is 0 as soon as the value has gone for scripts. The content keeps it until the last guard goes.
    lease: Lease,
    pub(super) content: Content,
    pub(super) kind: Kind,
    guards: Cell<isize>,
    pub(super) user_values: OnceCell<Table>,
    pub(super) engine: Engine,
}

/// Ends a borrow.
struct Borrow<'a>(&'a Lease);

impl Drop for Borrow<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.borrows.update(|borrows| (borrows - 1).max(0));
    }
}

impl Holder {
    /// The content must be of the kind's type.
    pub(crate) fn new(engine: &Engine, kind: Kind, content: Content) -> Self {
        let (address, is_mutable) = (content.address.clone(), content.is_mutable);
        let lease = Lease { kind: kind.number, address, borrows: Cell::new(0), is_mutable };
        Holder { lease, content, kind, guards: Cell::new(0), user_values: OnceCell::new(), engine: engine.view() }
    }

    pub(crate) fn is<T: 'static>(&self) -> bool {
        self.kind.id == Some(TypeId::of::<T>())
    }

    #[inline(always)]
    pub(crate) fn is_of(&self, kind: u64) -> bool {
        self.lease.kind == kind
    }

    #[inline(always)]
    fn borrow(&self, writes: bool) -> Result<(usize, Borrow<'_>)> {
        let address = self.lease.address_for(self.lease.kind, writes);
        if address == 0 {
            return Err(self.refusal(writes));
        }
        self.lease.borrows.update(|borrows| if writes { -1 } else { borrows + 1 });
        Ok((address, Borrow(&self.lease)))
    }

    #[cold]
    fn refusal(&self, writes: bool) -> Error {
        self.unavailable(match (self.lease.address.get(), self.lease.borrows.get()) {
            (0, _) => "is gone: its scope has ended, or the host took it back",
            (_, ..0) if !writes => "is already borrowed mutably",
            (_, 0) => "is lent for reading only",
            _ => "is already borrowed",
        })
    }

    pub(super) fn require_present(&self) -> Result<()> {
        if self.lease.address.get() == 0 { Err(self.refusal(false)) } else { Ok(()) }
    }

    fn unavailable(&self, reason: &str) -> Error {
        Error::new(ErrorKind::Unavailable, format!("this {} {reason}", self.kind.name))
    }

    /// Lends the value's address. It stays good meanwhile, since a scope cannot end under a borrow that is never suspended.
    #[inline(always)]
    pub(crate) fn lend<R>(&self, thread: &Thread, writes: bool, body: impl FnOnce(usize) -> R) -> Result<R> {
        let (address, _borrow) = self.borrow(writes)?;
        let _unyielding = self.unyielding(thread);
        Ok(body(address))
    }

    /// Keeps its scope, if it has one, from ending until this is dropped.
    #[inline(always)]
    pub(crate) fn unyielding(&self, thread: &Thread) -> Option<impl Drop> {
        self.content.is_scoped.then(|| self.engine.state().unyielding(thread))
    }

    /// Looks at a value that it owns, unless that is being changed.
    pub(crate) fn peek<T: 'static, R>(&self, body: impl FnOnce(&T) -> R) -> Option<R> {
        let (address, _borrow) = self.borrow(false).ok().filter(|_| self.is::<T>() && !self.content.is_scoped)?;
        // SAFETY: it is a `T`, and is borrowed.
        Some(body(unsafe { &*(address as *const T) }))
    }

    #[cfg(feature = "serde")]
    pub(crate) fn is_serializable(&self) -> bool {
        self.content.serialize.is_some() && self.lease.address.get() != 0
    }

    #[cfg(feature = "serde")]
    pub(crate) fn serialized(&self, thread: &Thread) -> Result<crate::Value> {
        let serialize = self.content.serialize.ok_or_else(|| self.unavailable("cannot be serialized"))?;
        // SAFETY: the address is the value's, and is borrowed.
        self.lend(thread, false, |address| unsafe { serialize(address, &self.engine) })?
    }

    /// Begins a borrow that lasts until [`Holder::end_guard`].
    pub(super) fn begin_guard(&self, writes: bool) -> Result<usize> {
        let (address, borrow) = self.borrow(writes)?;
        if self.content.is_scoped {
            return Err(self.unavailable("belongs to a scope, so it can be borrowed only for a call"));
        }
        std::mem::forget(borrow);
        self.guards.update(|guards| guards + 1);
        Ok(address)
    }

    pub(super) fn end_guard(&self) {
        drop(Borrow(&self.lease));
        self.guards.update(|guards| guards - 1);
        self.discard_if_gone();
    }

    fn discard_if_gone(&self) {
        if self.lease.address.get() == 0 && self.lease.borrows.get() == 0 {
            self.content.discard();
        }
    }

    /// Drops the value, or has the last guard do so. It fails while a call borrows it.
    pub(crate) fn destroy(&self) -> Result<()> {
        if self.lease.borrows.get().abs() != self.guards.get() {
            return Err(self.refusal(true));
        }
        self.lease.address.set(0);
        self.discard_if_gone();
        Ok(())
    }

    pub(crate) fn take<T: 'static>(&self) -> Result<T> {
        assert!(self.is::<T>());
        if self.content.is_scoped {
            return Err(self.unavailable("is lent, or has been taken"));
        }
        let (address, _borrow) = self.borrow(true)?;
        [&self.lease.address, &self.content.address].iter().for_each(|address| address.set(0));
        // SAFETY: it is a `T` that the content owned, and nothing else refers to it now.
        Ok(*unsafe { Box::from_raw(address as *mut T) })
    }
}

// SAFETY: the lease has the address of a value of its kind until that goes, and counts every borrow.
unsafe impl ForeignData for Holder {
    fn lease(&self) -> &Lease {
        &self.lease
    }

    fn list_handles(&self, handles: &mut Vec<u32>) {
        handles.extend(self.user_values.get().map(|values| values.0.number));
        if let Some(trace) = self.content.trace.filter(|_| self.lease.address_for(self.lease.kind, false) != 0) {
            // SAFETY: the address is the value's, and is borrowed.
            let trace = |(address, _borrow)| unsafe { trace(address, &mut Tracer { engine: &self.engine, handles }) };
            self.borrow(false).into_iter().for_each(trace);
        }
    }
}
