//! Numbers, booleans, short strings and handles cross in their raw form, with no [`Value`](super::Value) in between. The
//! methods that do so take types that no other crate can name, so none can override them.

use perigord_runtime::{MAX_SHORT_STRING, Str, Thread, Value as Raw};

use super::Engine;
use crate::embed::handle::Handle;

/// A longer list takes the general way.
pub(in crate::embed) const MAX_SCALARS: usize = 4;

pub struct Sealed;

pub struct Scalars<'a> {
    values: [Raw; MAX_SCALARS],
    count: usize,
    /// Nothing else holds those, so a caller that may reach a safepoint must.
    pub(in crate::embed) has_new_strings: bool,
    engine: &'a Engine,
    thread: &'a Thread,
    pub(super) nil: Raw,
    pub(super) has_integers: bool,
}

impl<'a> Scalars<'a> {
    #[inline(always)]
    pub(in crate::embed) fn new(engine: &'a Engine, thread: &'a Thread) -> Self {
        let (nil, has_integers) = (engine.state().nil.get(), engine.state().has_integers.get());
        Scalars { values: [Raw::NIL; MAX_SCALARS], count: 0, has_new_strings: false, engine, thread, nil, has_integers }
    }

    /// False if there is no room.
    #[inline(always)]
    pub(super) fn add(&mut self, value: Raw) -> bool {
        self.count += 1;
        self.values.get_mut(self.count - 1).map(|slot| *slot = value).is_some()
    }

    /// False for a long one too, which the general way might have to copy again.
    #[inline(always)]
    pub(super) fn add_string(&mut self, bytes: &[u8]) -> bool {
        self.has_new_strings = true;
        bytes.len() <= MAX_SHORT_STRING && self.add(Raw::str(Str::new(self.thread, bytes)))
    }

    /// The handle must outlive the list's use. False if it is not usable, for the general way to say why.
    #[inline(always)]
    pub(super) fn add_handle(&mut self, handle: &Handle) -> bool {
        handle.raw_in(self.engine, self.thread).is_ok_and(|value| self.add(value))
    }

    #[inline(always)]
    pub(in crate::embed) fn list(&self) -> &[Raw] {
        &self.values[..self.count]
    }
}
