//! The shapes that one site has seen, each with its property for the site's key.

use std::cell::Cell;
use std::fmt;

use perigord_macros::{Fields, Trace, partial};
use perigord_method::raw::stable;

use crate::core::nodes::part::Visitor;
use crate::core::profiles::reading::{Cache, Reading, Recorded};
use crate::heap::pointer::Gc;
use crate::objects::object::Object;
use crate::objects::object::property::Property;
use crate::objects::string::{NAME, Str};
use crate::thread::Thread;

/// A site that sees more shapes uses the engine's shared cache.
pub(super) const MAX_SHAPES: usize = 6;

#[derive(Fields, Trace)]
pub(super) struct SeenShapes {
    pub(super) key: Gc<Str>,
    entries: [Cell<Option<Gc<Property>>>; MAX_SHAPES],
    megamorphic: Cell<bool>,
}

#[partial]
impl SeenShapes {
    #[native]
    pub(super) fn new(key: Gc<Str>) -> Self {
        key.add_flags(NAME);
        SeenShapes { key, entries: Default::default(), megamorphic: Cell::new(false) }
    }

    #[inline(always)]
    pub(super) fn entry(&self, index: usize) -> Option<Gc<Property>> {
        stable(&self.entries[index])
    }

    #[inline(always)]
    pub(super) fn is_megamorphic(&self) -> bool {
        stable(&self.megamorphic)
    }

    #[inline(always)]
    pub(super) fn is_polymorphic(&self) -> bool {
        self.is_megamorphic() || self.entry(1).is_some()
    }

    /// Adds the object's shape, in place of any that no object can have any more.
    #[native]
    pub(super) fn learn(&self, thread: &Thread, object: Gc<Object>) -> Gc<Property> {
        let property = Property::of(thread, object, self.key);
        let is_spare = |entry: &&Cell<Option<Gc<Property>>>| entry.get().is_none_or(|old| !old.shape.current.get());
        if self.is_megamorphic() || self.entries.iter().any(|entry| entry.get() == Some(property)) {
            return property;
        }
        match self.entries.iter().find(is_spare) {
            Some(entry) => {
                thread.tenure_object(property.address());
                entry.set(Some(property));
            }
            None => {
                self.entries.iter().for_each(|entry| entry.set(None));
                self.megamorphic.set(true);
            }
        }
        property
    }
}

impl SeenShapes {
    pub(super) fn show(&self, name: &'static str, visitor: &mut dyn Visitor) {
        visitor.recorded(name, self);
        if self.is_polymorphic() {
            visitor.polymorphic(name);
        }
    }

    fn cache(&self) -> Cache {
        let entries = self.entries.iter().filter_map(|entry| Some(entry.get()?.shape.outline())).collect();
        Cache { entries, limit: MAX_SHAPES, is_generic: self.is_megamorphic() }
    }
}

impl fmt::Display for SeenShapes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "'{}': {}", *self.key, self.cache())
    }
}

impl Recorded for SeenShapes {
    fn read(&self) -> Reading {
        Reading::Cache(self.cache())
    }

    fn generalize(&self) {
        self.megamorphic.set(true);
    }
}
