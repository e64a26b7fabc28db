//! A value type's class, and the layouts that its records have had.

use std::cell::RefCell;

use perigord_macros::{Fields, Trace, partial};

use crate::core::value::{Tag, Value};
use crate::heap::pointer::Gc;
use crate::heap_type;
use crate::objects::object::Object;
use crate::objects::record::Record;
use crate::objects::string::Str;
use crate::thread::Thread;

/// The most leaves into which nested records are flattened, and the most fields that a [`RecordSite`] takes.
///
/// [`RecordSite`]: super::RecordSite
pub const MAX_FLAT_FIELDS: usize = 32;
/// How deep flattening goes. It stops a list or a tree of values from having a layout for each size.
const MAX_DEPTH: usize = 2;
/// Beyond this many layouts, a class's records keep a tag beside each field.
const MAX_LAYOUTS: usize = 32;

/// A value type.
#[derive(Fields, Trace)]
pub struct RecordClass {
    names: Box<[Gc<Str>]>,
    methods: Gc<Object>,
    layouts: RefCell<Vec<Gc<Layout>>>,
}
heap_type!(RecordClass);

#[derive(Fields, Trace)]
pub(crate) struct Layout {
    pub class: Gc<RecordClass>,
    pub fields: Box<[Field]>,
    #[untraced]
    pub leaves: Box<[Leaf]>,
    pub words: usize,
    depth: usize,
}
heap_type!(Layout);

#[derive(Fields, Trace)]
pub(crate) struct Field {
    pub first_leaf: usize,
    pub nested: Option<Gc<Layout>>,
}

#[derive(Clone, Copy, Fields)]
pub(crate) struct Leaf {
    pub word: usize,
    pub tag: Tag,
    /// Whether the record holds a tag before the payload, so that any value fits.
    pub has_tag: bool,
}

#[partial]
impl RecordClass {
    /// What the language gave to [`RecordClass::new`].
    #[inline]
    pub fn methods(&self) -> Gc<Object> {
        self.methods
    }

    /// The names of its fields, in order.
    #[inline]
    pub fn names(&self) -> &[Gc<Str>] {
        &self.names
    }

    /// The position of a field.
    #[boundary(pure)]
    pub fn index_of(&self, name: Gc<Str>) -> Option<usize> {
        self.names.iter().position(|field| field.equals(name))
    }
}

impl RecordClass {
    /// `methods` is whatever else the language knows of the class.
    pub fn new(thread: &Thread, names: &[Gc<Str>], methods: Gc<Object>) -> Gc<RecordClass> {
        thread.alloc_boxed(RecordClass { names: names.into(), methods, layouts: RefCell::default() })
    }

    pub(crate) fn layout_for(&self, thread: &Thread, values: &[Value]) -> Gc<Layout> {
        assert_eq!(values.len(), self.names.len(), "a record has one value for each of its class's names");
        let mut layouts = self.layouts.borrow_mut();
        let fits = |layout: &Gc<Layout>| values.iter().enumerate().all(|(index, &value)| layout.fits(index, value));
        layouts.iter().copied().find(fits).unwrap_or_else(|| {
            let layout = thread.alloc_boxed(Layout::new(Gc::of(self), values, layouts.len() >= MAX_LAYOUTS));
            layouts.push(layout);
            thread.wrote(Gc::of(self));
            layout
        })
    }
}

impl Layout {
    /// Whether its records are worth splitting.
    pub fn is_small(&self) -> bool {
        self.leaves.len() <= MAX_FLAT_FIELDS
    }

    fn new(class: Gc<RecordClass>, values: &[Value], has_tags: bool) -> Layout {
        let (mut fields, mut leaves, mut depth) = (Vec::new(), Vec::new(), 0);
        for (index, value) in values.iter().enumerate() {
            let others = leaves.len() + (values.len() - index - 1);
            let is_small =
                |inner: &Gc<Layout>| inner.depth < MAX_DEPTH && others + inner.leaves.len() <= MAX_FLAT_FIELDS;
            // A record inside one of its own class is a link of a chain, which is better shared than copied.
            let nested = value.as_host::<Record>().map(|record| record.layout);
            let nested = nested.filter(|inner| !has_tags && inner.class != class && is_small(inner));
            fields.push(Field { first_leaf: leaves.len(), nested });
            match nested {
                Some(inner) => {
                    depth = depth.max(inner.depth + 1);
                    leaves.extend_from_slice(&inner.leaves);
                }
                None => leaves.push(Leaf { word: 0, tag: value.tag(), has_tag: has_tags }),
            }
        }
        let mut words = 0;
        for leaf in &mut leaves {
            leaf.word = words;
            words += 1 + usize::from(leaf.has_tag);
        }
        Layout { class, fields: fields.into(), leaves: leaves.into(), words, depth }
    }
}

#[partial]
impl Layout {
    /// Whether the field can hold the value.
    #[inline]
    pub fn fits(&self, index: usize, value: Value) -> bool {
        let field = &self.fields[index];
        match field.nested {
            Some(nested) => nested.record(value).is_some(),
            None => self.leaves[field.first_leaf].has_tag || self.leaves[field.first_leaf].tag == value.tag(),
        }
    }

    /// The value, if it is a record of this layout.
    #[inline]
    pub fn record(&self, value: Value) -> Option<Gc<Record>> {
        let record = value.as_host::<Record>()?;
        if record.layout == Gc::of(self) { Some(record) } else { None }
    }
}
