//! The one entry of a field cache that the interpreter tries in line. Compiled code has no use for it.

use std::cell::Cell;

use perigord_macros::{Fields, Trace, partial};

use crate::heap::pointer::Gc;
use crate::objects::object::Object;
use crate::objects::object::property::{Own, Property};

/// A shape that has the field, and the field's index. The cache holds the shape, and empties this when it lets one go.
#[derive(Default, Fields, Trace)]
#[repr(C)]
pub(super) struct QuickField {
    shape: Cell<usize>,
    index: Cell<usize>,
}

#[partial]
impl QuickField {
    #[inline(always)]
    pub(super) fn fits(&self, object: Gc<Object>) -> bool {
        object.shape.get().address() == self.shape.get()
    }

    #[inline(always)]
    pub(super) fn index(&self) -> usize {
        self.index.get()
    }

    /// Takes the property's shape, if that has a field or a cell for the key.
    #[inline(always)]
    pub(super) fn prefer(&self, property: Gc<Property>) {
        if property.own == Own::Field || property.own == Own::Cell {
            self.shape.set(property.shape.address());
            self.index.set(property.index);
        }
    }

    #[native]
    pub(super) fn forget(&self) {
        self.shape.set(0);
    }
}
