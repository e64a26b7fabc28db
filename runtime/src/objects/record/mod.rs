//! Value types: immutable aggregates without identity, for any language.
//!
//! A [`Record`] is a layout and then one word for each *leaf*. The layout knows each leaf's tag, and a small record that
//! is a field of another is flattened into it. Since nobody can observe identity, a record may be copied at will. A copy
//! that compiled code makes is virtual until it escapes, which is all it takes to split a record into its fields.

pub(crate) mod layout;
pub(crate) mod sites;

use perigord_macros::{Fields, partial};
use perigord_method::raw;

use crate::core::directives::explode;
use crate::core::value::{Tag, Value};
use crate::heap::header::HeapType;
use crate::heap::pointer::Gc;
use crate::heap::trace::{Trace, Tracer};
use crate::heap_type;
use crate::objects::record::layout::{Layout, RecordClass};
use crate::thread::Thread;

/// Where the leaves start.
const LEAVES: usize = 16;

/// An instance of a value type. Two are equal when their classes and fields are, as the language compares fields.
#[derive(Fields)]
pub struct Record {
    pub(crate) layout: Gc<Layout>,
}
heap_type!(Record);

#[partial]
impl Record {
    /// Its type.
    #[inline]
    pub fn class(&self) -> Gc<RecordClass> {
        self.layout.class
    }

    /// The field that has this index in the class. [`RecordRead`] is the fast way to one.
    #[boundary(allocates)]
    pub fn get(&self, thread: &Thread, index: usize) -> Value {
        self.field(thread, self.layout, index)
    }

    /// A record whose leaves the caller sets before the next safepoint.
    #[inline(always)]
    pub(crate) fn allocate(thread: &Thread, layout: Gc<Layout>) -> Gc<Record> {
        let address = thread.allocate_kind(<Record as HeapType>::INFO.kind(), LEAVES + 8 * layout.words, 0);
        // SAFETY: the memory is a record's.
        unsafe {
            raw::store_immutable::<Gc<Layout>>(address + 8, layout);
            Gc::<Record>::from_address(address)
        }
    }

    /// `layout` is the record's own, here and below. Passing it lets the caller make it a constant.
    #[inline(always)]
    pub(crate) fn leaf(&self, layout: Gc<Layout>, index: usize) -> Value {
        let leaf = &layout.leaves[index];
        let address = Gc::of(self).address() + LEAVES + 8 * leaf.word;
        // SAFETY: the layout says what the words are.
        unsafe {
            if leaf.has_tag {
                raw::load_immutable::<Value>(address)
            } else if leaf.tag >= Tag::Str {
                // The evaluator must see a reference, to keep it when the record is a constant.
                Value::from_parts(leaf.tag, raw::load_immutable::<Gc<Record>>(address).address() as u64)
            } else {
                Value::from_parts(leaf.tag, raw::load_immutable::<u64>(address))
            }
        }
    }

    /// Unless the leaf holds its own tag, the value has the one in the layout.
    #[inline(always)]
    pub(crate) fn set_leaf(&self, layout: Gc<Layout>, index: usize, value: Value) {
        let leaf = &layout.leaves[index];
        let address = Gc::of(self).address() + LEAVES + 8 * leaf.word;
        // SAFETY: the record is new, and has these words.
        unsafe {
            if leaf.has_tag {
                raw::store_immutable::<Value>(address, value);
            } else {
                raw::store_immutable::<u64>(address, value.payload());
            }
        }
    }

    /// A new record of the layout `part`, from the leaves from `first` on.
    #[inline]
    pub(crate) fn copy(&self, thread: &Thread, layout: Gc<Layout>, first: usize, part: Gc<Layout>) -> Value {
        let copy = Record::allocate(thread, part);
        for index in explode(0..part.leaves.len()) {
            copy.set_leaf(part, index, self.leaf(layout, first + index));
        }
        Value::host::<Record>(copy)
    }

    #[inline]
    fn field(&self, thread: &Thread, layout: Gc<Layout>, index: usize) -> Value {
        let field = &layout.fields[index];
        match field.nested {
            Some(nested) => self.copy(thread, layout, field.first_leaf, nested),
            None => self.leaf(layout, field.first_leaf),
        }
    }

    /// The value fits the field.
    #[inline]
    fn set_field(&self, layout: Gc<Layout>, index: usize, value: Value) {
        let field = &layout.fields[index];
        let Some(nested) = field.nested else { return self.set_leaf(layout, field.first_leaf, value) };
        // SAFETY: only a record of that layout fits.
        let inner = unsafe { Gc::<Record>::from_address(value.payload() as usize) };
        for leaf in explode(0..nested.leaves.len()) {
            self.set_leaf(layout, field.first_leaf + leaf, inner.leaf(nested, leaf));
        }
    }
}

impl Record {
    /// A record of these fields, in the order of the class's names. [`RecordSite`] is the fast way to one.
    ///
    /// # Panics
    /// If the class has another number of fields.
    pub fn new(thread: &Thread, class: Gc<RecordClass>, fields: &[Value]) -> Gc<Record> {
        let layout = class.layout_for(thread, fields);
        let record = Record::allocate(thread, layout);
        fields.iter().enumerate().for_each(|(index, &value)| record.set_field(layout, index, value));
        record
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl Trace for Record {
    fn trace(&self, tracer: &mut Tracer) {
        self.layout.trace(tracer);
        (0..self.layout.leaves.len()).for_each(|index| self.leaf(self.layout, index).trace(tracer));
    }
}
