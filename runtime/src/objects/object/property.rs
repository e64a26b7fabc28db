//! What one key means for one shape: where its own value is, and which cell it inherits. Inline caches hold these.

use std::cell::{Cell, OnceCell};

use perigord_macros::{Fields, Flat, Trace, partial};
use perigord_method::raw::{self, stable};

use crate::core::assumption::Final;
use crate::core::directives::{is_constant, unexpected, with_probability};
use crate::core::function::variable::Variable;
use crate::core::profiles::branch::Paths;
use crate::core::value::Value;
use crate::heap::pointer::{Gc, Weak};
use crate::heap_type;
use crate::objects::object::Object;
use crate::objects::object::shape::{Layout, Shape};
use crate::objects::string::Str;
use crate::thread::Thread;

/// A longer chain of prototypes, or a circular one, is left to the language.
const MAX_CHAIN: usize = 32;
/// A chain that changes more often is left to the language too.
const MAX_REFRESHES: u8 = 8;
const CACHE_ENTRIES: usize = 2048;

/// What properties ask of the tiers, which keep the dependents of each watch byte.
pub(crate) trait Watching {
    /// Has the property outdated when the watched thing changes.
    fn watch_for(&self, property: Gc<Property>, watch: &Cell<u8>);
}

/// The answer of a field cache.
#[derive(Clone, Copy, Debug, Flat)]
#[flat(control)]
pub enum Found {
    /// The object's own value, or nil if it has none and inherits none.
    Own(Value),
    /// The value in one of its prototypes.
    Inherited(Value),
    /// It has no value of its own, and the language must ask its class.
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq, Flat)]
#[repr(u8)]
pub(crate) enum Own {
    Absent,
    Field,
    Cell,
    Hashed,
    /// Only the general lookup knows.
    Uncached,
}

#[derive(Clone, Copy, PartialEq, Eq, Flat, Trace)]
#[repr(u8)]
enum Inherited {
    Nothing,
    Holder,
    Unknown,
    /// The chain has changed, or has not been followed yet.
    Stale,
}

#[derive(Fields, Trace)]
#[repr(C)]
pub(crate) struct Property {
    pub(crate) shape: Gc<Shape>,
    pub(crate) key: Gc<Str>,
    pub(crate) own: Own,
    inherited: Final<Inherited>,
    refreshes: Cell<u8>,
    /// Of the field or the cell, or of the field that writing an absent key adds.
    pub(crate) index: usize,
    holder: Weak<Variable>,
    pub(crate) cell: Weak<Variable>,
    /// The shape after an absent key is written, once a write has asked for it.
    pub(crate) next: Cell<Option<Gc<Shape>>>,
}
heap_type!(Property);

#[partial]
impl Property {
    #[inline(always)]
    pub(crate) fn own_value(&self, object: Gc<Object>) -> Value {
        if with_probability(self.own == Own::Field, 0.6) {
            return object.field(self.index);
        }
        if with_probability(self.own == Own::Absent, 0.8) {
            return Value::NIL;
        }
        if self.own == Own::Hashed && is_constant(self.index) {
            return object.hash.get().get_identical(Value::str(self.key));
        }
        match self.cell.get() {
            Some(cell) => cell.get(),
            None => object.get_str(self.key),
        }
    }

    /// `object` has this property's shape. `paths` records, as `inherits`, whether an own field was ever nil.
    #[inline(always)]
    pub(crate) fn read(&self, thread: &Thread, object: Gc<Object>, paths: &Paths, inherits: u16) -> Found {
        let own = self.own_value(object);
        let inherited = self.inherited.get();
        if inherited == Inherited::Nothing || !own.is_nil() {
            return Found::Own(own);
        }
        if self.own != Own::Absent {
            paths.enter(inherits);
        }
        if inherited == Inherited::Holder {
            if let Some(holder) = self.holder.get() {
                let value = holder.get();
                if with_probability(!value.is_nil(), 0.999) {
                    return Found::Inherited(value);
                }
            }
        } else if inherited == Inherited::Stale {
            if is_constant(self.index) {
                unexpected();
            }
            self.refresh(thread);
        }
        Found::Unknown
    }

    /// Follows the chain of prototypes, and depends on all that it passes. No code counts on the stale state.
    #[boundary(allocates)]
    fn refresh(&self, thread: &Thread) {
        if self.inherited.get() != Inherited::Stale {
            return;
        }
        self.refreshes.set(self.refreshes.get() + 1);
        let settled = self.refreshes.get() > MAX_REFRESHES || !self.key.is_short() && self.shape.has_class;
        self.inherited.overwrite(if settled { Inherited::Unknown } else { self.follow_chain(thread) });
    }

    /// The property of the object's shape for this key.
    #[boundary(allocates)]
    pub(crate) fn of(thread: &Thread, object: Gc<Object>, key: Gc<Str>) -> Gc<Property> {
        let shape = object.shape.get();
        let property = shape.properties().get_or_insert(thread, key.address(), || Property::new(thread, object, key));
        property.refresh(thread);
        property
    }

    #[boundary(allocates)]
    fn cache(thread: &Thread, object: Gc<Object>, key: Gc<Str>) -> Gc<Property> {
        let property = Property::of(thread, object, key);
        thread.objects.properties.keep(PropertyCache::slot(object.shape.get(), key), property);
        property
    }

    /// [`Property::of`], through the engine's cache, for a site that has seen too many shapes.
    #[inline(always)]
    pub(crate) fn cached(thread: &Thread, object: Gc<Object>, key: Gc<Str>) -> Gc<Property> {
        let shape = object.shape.get();
        let entry = thread.objects.properties.get(PropertyCache::slot(shape, key));
        if with_probability(entry.is_some(), 0.999)
            && let Some(property) = entry
            && with_probability(property.shape == shape, 0.999)
            && with_probability(property.key == key, 0.999)
        {
            return property;
        }
        Property::cache(thread, object, key)
    }

    #[inline(always)]
    pub(crate) fn next_shape(&self) -> Option<Gc<Shape>> {
        stable(&self.next)
    }
}

impl Property {
    fn new(thread: &Thread, object: Gc<Object>, key: Gc<Str>) -> Gc<Property> {
        let shape = object.shape.get();
        let cell = (shape.layout == Layout::Cells && key.is_short()).then(|| object.cell(thread, key)).flatten();
        let (own, index) = match (shape.layout, shape.position(key)) {
            _ if !key.is_short() => (Own::Uncached, 0),
            (Layout::Fields, Some(index)) => (Own::Field, index),
            (Layout::Fields, None) => (Own::Absent, shape.len()),
            (Layout::Cells, Some(index)) if cell.is_some() => (Own::Cell, index),
            (Layout::Cells, _) => (Own::Uncached, 0),
            (Layout::Hashed, _) => (Own::Hashed, 0),
        };
        let property = thread.alloc_boxed(Property {
            shape,
            key,
            own,
            index,
            cell: Weak::default(),
            next: Cell::new(None),
            inherited: Final::new(Inherited::Stale),
            holder: Weak::default(),
            refreshes: Cell::new(0),
        });
        property.cell.set(thread, cell);
        property
    }

    fn follow_chain(&self, thread: &Thread) -> Inherited {
        let (this, mut shape) = (Gc::of(self), self.shape);
        for _ in 0..MAX_CHAIN {
            if !shape.has_class {
                return Inherited::Nothing;
            }
            let Some(link) = shape.link.filter(|link| link.valid.get()) else { break };
            let Some(prototype) = link.prototype.get() else { break };
            let Some(cell) = prototype.cell(thread, self.key) else { break };
            shape = prototype.shape.get();
            thread.watch_for(this, link.valid.watch());
            thread.watch_for(this, shape.current.watch());
            if !cell.get().is_nil() || cell.is_mutable() {
                self.holder.set(thread, Some(cell));
                return Inherited::Holder;
            }
            thread.watch_for(this, &cell.header().flags);
        }
        Inherited::Unknown
    }

    /// Something on the chain has changed.
    pub(crate) fn outdate(&self, thread: &Thread, reason: &str) {
        if self.refreshes.get() <= MAX_REFRESHES {
            self.inherited.change(thread, Inherited::Stale, reason);
        }
    }

    /// Finds the shape that a write of this absent key leads to, if it gets a field.
    pub(crate) fn prepare_addition(&self, thread: &Thread) {
        if self.own == Own::Absent && self.shape.admits(self.key, true) {
            self.next.set(Some(self.shape.with_key(thread, self.key)));
            thread.wrote(Gc::of(self));
        }
    }
}

type CachedProperty = Cell<Option<Gc<Property>>>;

/// Properties by shape and key. They are tenured, so only a cycle empties it.
#[derive(Default, Fields)]
pub(crate) struct PropertyCache {
    /// Most engines never need them.
    entries: OnceCell<Box<[CachedProperty]>>,
    /// Their address, or 0.
    address: Cell<usize>,
}

#[partial]
impl PropertyCache {
    #[inline(always)]
    fn get(&self, slot: usize) -> Option<Gc<Property>> {
        let address = stable(&self.address);
        if address == 0 {
            unexpected();
            return None;
        }
        // SAFETY: a slot is within the entries.
        unsafe { raw::load::<PropertyCache, Option<Gc<Property>>>(address + 8 * slot) }
    }

    #[native]
    fn keep(&self, slot: usize, property: Gc<Property>) {
        let entries = self.entries.get_or_init(|| vec![Cell::new(None); CACHE_ENTRIES].into());
        self.address.set(entries.as_ptr().expose_provenance());
        entries[slot].set(Some(property));
    }

    #[inline(always)]
    fn slot(shape: Gc<Shape>, key: Gc<Str>) -> usize {
        ((shape.address() >> 3) ^ (key.address().wrapping_mul(0x9e37_79b9) >> 20)) & (CACHE_ENTRIES - 1)
    }

    #[native]
    pub(crate) fn clear(&self) {
        self.entries.get().into_iter().flatten().for_each(|entry| entry.set(None));
    }
}
