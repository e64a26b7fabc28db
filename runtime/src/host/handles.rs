//! The references that a host program holds, by number.
//!
//! A handle is a root, unless a [`Foreign`] object says at the end of a cycle that it owns the handle. Then the value
//! lives as long as that object does, so a cycle through the host is collected. If the claim was false the value may die
//! under its holder, who then finds the handle empty: whatever the host says, nothing dangles.

use std::cell::{Cell, RefCell};

use crate::core::value::Value;
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};
use crate::host::foreign::Foreign;
use crate::thread::Thread;

#[derive(Default)]
struct Slots {
    values: Vec<Value>,
    free: Vec<u32>,
}

#[derive(Default)]
#[doc(hidden)]
pub struct Handles {
    slots: RefCell<Slots>,
    /// The objects that may own handles. The old ones come first, and are counted.
    owners: RefCell<Vec<Value>>,
    old_owners: Cell<usize>,
    /// In the last slice of a marking, whether each handle is owned.
    is_owned: RefCell<Vec<bool>>,
}

impl Thread {
    #[doc(hidden)]
    #[inline]
    pub fn handles(&self) -> &Handles {
        &self.host.handles
    }
}

impl Handles {
    #[inline]
    pub fn add(&self, value: Value) -> u32 {
        let slots = &mut *self.slots.borrow_mut();
        let Some(handle) = slots.free.pop() else {
            slots.values.push(value);
            return u32::try_from(slots.values.len() - 1).expect("memory ends before the numbers do");
        };
        slots.values[handle as usize] = value;
        handle
    }

    /// Nil if the value has been collected.
    #[inline]
    pub fn get(&self, handle: u32) -> Value {
        self.slots.borrow().values[handle as usize]
    }

    #[inline]
    pub fn remove(&self, handle: u32) {
        let slots = &mut *self.slots.borrow_mut();
        slots.values[handle as usize] = Value::NIL;
        slots.free.push(handle);
    }

    pub(crate) fn add_owner(&self, owner: Gc<Foreign>) {
        self.owners.borrow_mut().push(Value::host(owner));
    }

    pub(crate) fn has_owners(&self) -> bool {
        !self.owners.borrow().is_empty()
    }

    /// Asks each owner for its handles. This runs the host's code, so it comes outside any tracing.
    pub(crate) fn find_owned(&self, thread: &Thread) {
        let owners = self.owners.borrow();
        let owners = || owners.iter().copied().filter_map(Value::as_host::<Foreign>);
        let ask = || {
            owners().for_each(|owner| owner.list_handles());
            true
        };
        // With no stack on which to ask, every handle is a root.
        if !self.has_owners() || !thread.on_guarded_stack(false, ask) {
            return;
        }
        let mut is_owned = self.is_owned.borrow_mut();
        is_owned.resize(self.slots.borrow().values.len(), false);
        owners().for_each(|owner| owner.for_each_handle(|handle| is_owned[handle as usize] = true));
    }

    pub(crate) fn forget_claims(&self) {
        self.is_owned.borrow_mut().clear();
    }

    pub(crate) fn trace_roots(&self, tracer: &mut Tracer) {
        let (slots, is_owned) = (self.slots.borrow(), self.is_owned.borrow());
        tracer.extra_work += 4 * slots.values.len();
        // Which of them are roots for the cycle is known only as it ends.
        if self.has_owners() && !tracer.is_full() {
            return tracer.without_shading(|tracer| slots.values[..].trace(tracer));
        }
        for (handle, value) in slots.values.iter().enumerate() {
            if is_owned.get(handle) != Some(&true) {
                value.trace(tracer);
            }
        }
        for owner in self.owners.borrow().iter().copied().filter_map(Value::as_host::<Foreign>) {
            if !is_owned.is_empty() && tracer.is_marked(owner.address()) {
                owner.for_each_handle(|handle| slots.values[handle as usize].trace(tracer));
            }
        }
    }

    pub(crate) fn forget_dead(&self, tracer: &Tracer) {
        let is_dead = |value: Value| value.is_reference() && !tracer.is_marked(value.payload() as usize);
        let mut owners = self.owners.borrow_mut();
        let at_risk = if tracer.is_full() { 0 } else { self.old_owners.get() };
        owners.extract_if(at_risk.., |owner| is_dead(*owner)).for_each(drop);
        self.old_owners.set(owners.len());
        for (value, is_owned) in self.slots.borrow_mut().values.iter_mut().zip(self.is_owned.take()) {
            if is_owned && is_dead(*value) {
                *value = Value::NIL;
            }
        }
    }
}
