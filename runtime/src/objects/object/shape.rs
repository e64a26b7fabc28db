//! Shapes: what many objects have in common, so that one comparison tells where a field is and what it inherits.
//!
//! A shape refers to no guest object but its keys. Caches may therefore hold shapes strongly, and a shape whose objects
//! are all optimized away does not die under the code that tests for it.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use perigord_macros::{Fields, Flat, Trace, partial};
use perigord_method::{Reflect, raw};
use rustc_hash::FxHashMap;

use crate::core::assumption::Final;
use crate::core::directives::with_probability;
use crate::heap::pointer::{Gc, Weak};
use crate::heap::trace::{Trace, Tracer};
use crate::heap_type;
use crate::objects::object::Object;
use crate::objects::object::property::Property;
use crate::objects::object::rules::ObjectRules;
use crate::objects::string::{NAME, Str};
use crate::thread::Thread;

/// A shape with more keys than this finds them by hashing.
const MAX_SEARCHED_KEYS: usize = 12;
/// The same for cells, which a site looks for only once.
const MAX_SEARCHED_CELLS: usize = 48;
/// An object with cells that changes class more often keeps one shape, which says nothing about its class.
const MAX_RECLASSINGS: u8 = 8;
const HINTS: usize = 64;
const HINT_SHIFT: u32 = usize::BITS - HINTS.ilog2();
/// How often a shape tries another hash for its hints. One with many keys finds none that keeps them all apart.
const MAX_REHASHES: u8 = 64;
const GOLDEN: usize = 0x9e37_79b9_7f4a_7c15;
/// The transitions that are not named by the address of a key or a link.
const TO_NO_CLASS: usize = 0;
const TO_UNLINKED: usize = 1;
const TO_HASHED: usize = 2;

#[derive(Clone, Copy, PartialEq, Eq, Flat)]
#[repr(u8)]
pub(crate) enum Layout {
    /// Each key has a field that holds its value.
    Fields,
    /// The shape is one object's own and grows in place. Each field holds a [`Variable`](crate::Variable), which is a
    /// constant for as long as it is not overwritten.
    Cells,
    /// The keys are in the hash part.
    Hashed,
}

/// The promise that the classes of some shapes delegate to one prototype and intercept no write.
#[derive(Fields, Trace)]
pub(crate) struct Link {
    pub(crate) valid: Final<bool>,
    pub(crate) prototype: Weak<Object>,
    root: Weak<Shape>,
}
heap_type!(Link);

impl Link {
    pub(super) fn new(thread: &Thread, prototype: Gc<Object>) -> Gc<Link> {
        let link =
            thread.alloc_boxed(Link { valid: Final::new(true), prototype: Weak::default(), root: Weak::default() });
        link.prototype.set(thread, Some(prototype));
        link
    }
}

/// A map whose entries go when their values die. A live value keeps its own key alive.
pub(super) struct WeakMap<T: Reflect + 'static>(RefCell<FxHashMap<usize, Weak<T>>>);

impl<T: Reflect + 'static> WeakMap<T> {
    fn new() -> Self {
        WeakMap(RefCell::default())
    }

    #[inline]
    pub(super) fn get(&self, key: usize) -> Option<Gc<T>> {
        self.0.borrow().get(&key)?.get()
    }

    pub(super) fn get_or_insert(&self, thread: &Thread, key: usize, make: impl FnOnce() -> Gc<T>) -> Gc<T> {
        self.get(key).unwrap_or_else(|| {
            let value = make();
            self.0.borrow_mut().entry(key).or_default().set(thread, Some(value));
            value
        })
    }

    pub(super) fn len(&self) -> usize {
        self.0.borrow().len()
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl<T: Reflect + 'static> Trace for WeakMap<T> {
    fn trace(&self, tracer: &mut Tracer) {
        let mut map = self.0.borrow_mut();
        map.retain(|_, value| value.get().is_some());
        tracer.count(map.capacity() * 3 * size_of::<usize>());
        map.values().for_each(|value| value.trace(tracer));
    }
}

#[derive(Fields, Trace)]
pub(crate) struct Shape {
    pub(crate) layout: Layout,
    /// False only if its objects have none.
    pub(crate) has_class: bool,
    /// With a class but no link, what the object inherits is the language's to find out.
    pub(crate) link: Option<Gc<Link>>,
    /// False once the owner of a shape of cells has another.
    pub(crate) current: Final<bool>,
    /// The link that leads to this shape's owner.
    pub(super) inbound: Cell<Option<Gc<Link>>>,
    /// How often its owner has changed class, and how many links have led to that owner.
    reclassings: Cell<u8>,
    pub(super) links: Cell<u8>,
    length: Cell<usize>,
    /// Where the latest traversal stops, or 0 if it has.
    pub(super) fence: Cell<usize>,
    /// For computed keys: the position at which a key of each hash was last found, the address of the keys to check that
    /// against, and their number. That is 0 unless the layout is of fields, whose keys never move.
    hints: [Cell<u8>; HINTS],
    hinted_keys: usize,
    hinted_count: usize,
    /// The hints' hash function, which changes when two keys meet, and how often it has.
    multiplier: Cell<usize>,
    rehashes: Cell<u8>,
    /// A bit for each key, by its hash, so that most searches for an absent one end at once.
    filter: Cell<u64>,
    keys: RefCell<Vec<Gc<Str>>>,
    /// By the address of the key. Few shapes need it.
    #[untraced]
    positions: OnceCell<Box<RefCell<FxHashMap<usize, u32>>>>,
    parent: Option<Gc<Shape>>,
    /// Shared by the shapes that start with the same key, and so counts them.
    #[untraced]
    family: Rc<()>,
    /// The engine's, for a lookup that is not given the thread.
    #[untraced]
    pub(super) rules: *const Cell<ObjectRules>,
    pub(super) transitions: WeakMap<Shape>,
    properties: OnceCell<Box<WeakMap<Property>>>,
}
heap_type!(Shape);

#[partial]
impl Shape {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.length.get()
    }

    #[inline(always)]
    fn hint_for(&self, key: Gc<Str>) -> usize {
        key.address().wrapping_mul(self.multiplier.get()) >> HINT_SHIFT
    }

    /// The field of a computed key, if a search has found it lately.
    #[inline(always)]
    pub(crate) fn hinted_position(&self, key: Gc<Str>) -> Option<usize> {
        // SAFETY: the hint is within its table, and the key within the keys.
        unsafe {
            let index = usize::from(raw::load::<Shape, u8>(raw::address_of(&self.hints[0]) + self.hint_for(key)));
            if with_probability(index < self.hinted_count, 0.95)
                && with_probability(raw::load_immutable::<usize>(self.hinted_keys + 8 * index) == key.address(), 0.8)
            {
                return Some(index);
            }
        }
        None
    }

    #[inline(always)]
    pub(crate) fn may_intercept(&self) -> bool {
        match self.link {
            Some(link) => !link.valid.get(),
            None => self.has_class,
        }
    }
}

#[inline(always)]
fn filter_bit(key: Gc<Str>) -> u64 {
    1 << (key.address().wrapping_mul(GOLDEN) >> (usize::BITS - u64::BITS.ilog2()))
}

/// What a shape says of its objects' classes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Classing {
    None,
    Unlinked,
    Linked(Gc<Link>),
}

impl Shape {
    fn new(
        thread: &Thread,
        layout: Layout,
        class: Classing,
        keys: Vec<Gc<Str>>,
        parent: Option<Gc<Shape>>,
    ) -> Gc<Shape> {
        thread.charge(keys.len() * 8);
        thread.alloc_boxed(Shape {
            layout,
            has_class: class != Classing::None,
            link: if let Classing::Linked(link) = class { Some(link) } else { None },
            current: Final::new(true),
            inbound: Cell::new(None),
            reclassings: Cell::new(0),
            links: Cell::new(0),
            length: Cell::new(keys.len()),
            hints: [const { Cell::new(0) }; HINTS],
            multiplier: Cell::new(GOLDEN),
            rehashes: Cell::new(0),
            fence: Cell::new(0),
            hinted_keys: keys.as_ptr() as usize,
            hinted_count: if layout == Layout::Fields { keys.len() } else { 0 },
            filter: Cell::new(keys.iter().fold(0, |filter, &key| filter | filter_bit(key))),
            keys: RefCell::new(keys),
            positions: OnceCell::new(),
            family: parent.filter(|parent| parent.len() > 0).map_or_else(Rc::default, |parent| parent.family.clone()),
            parent,
            rules: &raw const thread.objects.rules,
            transitions: WeakMap::new(),
            properties: OnceCell::new(),
        })
    }

    pub(crate) fn empty(thread: &Thread) -> Gc<Shape> {
        Shape::new(thread, Layout::Fields, Classing::None, Vec::new(), None)
    }

    fn root(thread: &Thread, class: Classing) -> Gc<Shape> {
        let make = || Shape::new(thread, Layout::Fields, class, Vec::new(), None);
        match class {
            Classing::None => thread.empty_shape(),
            Classing::Unlinked => thread.empty_shape().transitions.get_or_insert(thread, TO_UNLINKED, make),
            Classing::Linked(link) => link.root.get().unwrap_or_else(|| {
                link.root.set(thread, Some(make()));
                Shape::root(thread, class)
            }),
        }
    }

    pub(super) fn classing(&self) -> Classing {
        match self.link {
            Some(link) => Classing::Linked(link),
            None if self.has_class => Classing::Unlinked,
            None => Classing::None,
        }
    }

    /// Its first keys, for inspection.
    pub(crate) fn outline(&self) -> String {
        const MAX_SHOWN: usize = 6;
        let mut keys: Vec<_> = (0..self.len().min(MAX_SHOWN)).map(|index| self.key(index).to_string()).collect();
        keys.extend((self.len() > MAX_SHOWN || self.layout == Layout::Hashed).then(|| "...".to_owned()));
        format!("{{{}}}", keys.join(", "))
    }

    pub(super) fn family_size(&self) -> usize {
        Rc::strong_count(&self.family)
    }

    pub(super) fn key(&self, index: usize) -> Gc<Str> {
        self.keys.borrow()[index]
    }

    #[inline]
    pub(crate) fn position(&self, key: Gc<Str>) -> Option<usize> {
        if self.filter.get() & filter_bit(key) == 0 {
            return None;
        }
        if self.layout != Layout::Fields {
            return self.position_of_cell(key);
        }
        self.hinted_position(key).or_else(|| {
            let index = (key.header().flags.get() & NAME != 0).then(|| self.search(key))??;
            self.hint(key, index);
            Some(index)
        })
    }

    /// The keys of cells move as they grow, so compiled code does not use their hints.
    fn position_of_cell(&self, key: Gc<Str>) -> Option<usize> {
        let hint = &self.hints[self.hint_for(key)];
        if self.keys.borrow().get(usize::from(hint.get())) == Some(&key) {
            return Some(hint.get().into());
        }
        self.search(key).inspect(|&index| hint.set(index as u8))
    }

    /// Two keys that share a hint would keep evicting each other. Hints are checked, so stale ones do no harm.
    fn hint(&self, key: Gc<Str>, index: usize) {
        if self.rehashes.get() < MAX_REHASHES {
            let rival = self.key(self.hints[self.hint_for(key)].get().into());
            if rival != key && self.hint_for(rival) == self.hint_for(key) {
                self.rehashes.set(self.rehashes.get() + 1);
                self.multiplier.set(self.multiplier.get().wrapping_mul(GOLDEN));
            }
        }
        self.hints[self.hint_for(key)].set(index as u8);
    }

    fn search(&self, key: Gc<Str>) -> Option<usize> {
        let keys = self.keys.borrow();
        if keys.len() <= if self.layout == Layout::Cells { MAX_SEARCHED_CELLS } else { MAX_SEARCHED_KEYS } {
            return keys.iter().position(|&other| other == key);
        }
        let mut positions = self.positions.get_or_init(Box::default).borrow_mut();
        if positions.len() < keys.len() {
            let known = positions.len();
            positions.extend(keys.iter().map(|key| key.address()).zip(0..).skip(known));
        }
        positions.get(&key.address()).map(|&index| index as usize)
    }

    /// The shape of fields that has one more key.
    pub(crate) fn with_key(&self, thread: &Thread, key: Gc<Str>) -> Gc<Shape> {
        self.transitions.get_or_insert(thread, key.address(), || {
            key.add_flags(NAME);
            let keys = [&self.keys.borrow()[..], &[key]].concat();
            Shape::new(thread, Layout::Fields, self.classing(), keys, Some(Gc::of(self)))
        })
    }

    pub(super) fn properties(&self) -> &WeakMap<Property> {
        self.properties.get_or_init(|| Box::new(WeakMap::new()))
    }

    /// Makes room in a shape of cells.
    pub(super) fn expect_keys(&self, count: usize) {
        self.keys.borrow_mut().reserve_exact(count);
    }

    /// Adds a key to a shape of cells.
    pub(super) fn push_key(&self, thread: &Thread, key: Gc<Str>) {
        self.keys.borrow_mut().push(key);
        self.filter.set(self.filter.get() | filter_bit(key));
        self.length.set(self.len() + 1);
        thread.wrote(Gc::of(self));
    }

    pub(super) fn hashed(thread: &Thread, class: Classing) -> Gc<Shape> {
        let root = Shape::root(thread, class);
        root.transitions
            .get_or_insert(thread, TO_HASHED, || Shape::new(thread, Layout::Hashed, class, Vec::new(), Some(root)))
    }

    /// A new shape of cells with the same keys.
    pub(super) fn as_cells(&self, thread: &Thread, class: Classing) -> Gc<Shape> {
        let shape = Shape::new(thread, Layout::Cells, class, self.keys.borrow().clone(), None);
        shape.inbound.set(self.inbound.get());
        shape.reclassings.set(self.reclassings.get().saturating_add(u8::from(class != self.classing())));
        shape.links.set(self.links.get());
        shape
    }

    /// The shape with the same keys and another class. It does not depend on whether keys or class came first.
    pub(super) fn with_class(&self, thread: &Thread, class: Classing) -> Gc<Shape> {
        let class = if self.reclassings.get() >= MAX_RECLASSINGS { Classing::Unlinked } else { class };
        let transition = match class {
            _ if class == self.classing() => return Gc::of(self),
            Classing::None => TO_NO_CLASS,
            Classing::Unlinked => TO_UNLINKED,
            Classing::Linked(link) => link.address(),
        };
        match self.layout {
            Layout::Cells => self.as_cells(thread, class),
            Layout::Hashed => Shape::hashed(thread, class),
            Layout::Fields => self.transitions.get_or_insert(thread, transition, || {
                self.keys.borrow().iter().fold(Shape::root(thread, class), |shape, &key| shape.with_key(thread, key))
            }),
        }
    }
}
