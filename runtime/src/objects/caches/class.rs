//! Giving an object its class, as two shape checks and two stores.

use std::cell::Cell;

use perigord_macros::{Fields, Trace, partial};
use perigord_method::raw::stable;

use crate::core::directives::{explode, unexpected};
use crate::core::nodes::part::{Part, Visitor};
use crate::core::profiles::branch::{Paths, WarmupProfile};
use crate::core::profiles::reading::{Cache, Reading, Recorded};
use crate::core::value::Tag;
use crate::heap::pointer::Gc;
use crate::objects::object::shape::{Layout, Shape};
use crate::objects::object::{Object, USED_AS_CLASS};
use crate::thread::Thread;

const MAX_ENTRIES: usize = 4;
const NO_FIELD: usize = usize::MAX;
const FULL: u16 = 1;

#[derive(Default, Fields, Trace)]
struct Transition {
    from: Cell<Option<Gc<Shape>>>,
    class: Cell<Option<Gc<Shape>>>,
    to: Cell<Option<Gc<Shape>>>,
    /// The field of the class that must still say what `to` records, or [`NO_FIELD`].
    delegate: Cell<usize>,
}

/// An inline cache for setting the class of an object.
#[derive(Default, Fields, Trace)]
pub struct ClassCache {
    entries: [Transition; MAX_ENTRIES],
    paths: Paths,
    uncacheable: WarmupProfile,
}

#[partial]
impl Transition {
    #[inline(always)]
    fn still_holds(to: Gc<Shape>, delegate: usize, class: Gc<Object>) -> bool {
        match to.link {
            Some(link) if delegate == NO_FIELD => link.valid.get(),
            Some(link) => match class.field(delegate).as_object() {
                Some(prototype) => link.valid.get() && link.prototype.is(prototype),
                None => false,
            },
            None => delegate == NO_FIELD || class.field(delegate).tag() != Tag::Object,
        }
    }
}

#[partial]
impl ClassCache {
    /// [`Object::set_class`].
    #[inline]
    pub fn set(&self, thread: &Thread, object: Gc<Object>, class: Gc<Object>) {
        let (from, class_shape) = (object.shape.get(), class.known_shape());
        for index in explode(0..MAX_ENTRIES) {
            let entry = &self.entries[index];
            let (Some(seen_from), Some(seen_class), Some(to)) =
                (stable(&entry.from), stable(&entry.class), stable(&entry.to))
            else {
                break;
            };
            // All of an entry is read before any test, since it may have been replaced by the time that one fails.
            let delegate = stable(&entry.delegate);
            if seen_class == class_shape && seen_from == from && Transition::still_holds(to, delegate, class) {
                if seen_class.layout == Layout::Fields {
                    class.set_flags(class.flags() | USED_AS_CLASS);
                }
                object.shape.set(to);
                object.class.set(Some(class));
                thread.wrote(object);
                return;
            }
        }
        if !self.paths.has(FULL) && !self.uncacheable.is_entered() {
            unexpected();
        }
        self.learn(thread, object, class);
    }

    #[boundary(invalidates)]
    fn learn(&self, thread: &Thread, object: Gc<Object>, class: Gc<Object>) {
        let from = object.shape.get();
        object.set_class(thread, Some(class));
        if self.paths.has(FULL) {
            return;
        }
        let (to, class_shape) = (object.shape.get(), class.shape.get());
        let Some(delegate) = delegate_to_check(thread, to, class).filter(|_| to.layout != Layout::Cells) else {
            return self.uncacheable.enter();
        };
        let is_spare = |entry: &&Transition| match (entry.class.get(), entry.to.get()) {
            (Some(class), Some(old)) if old == to => class == class_shape && entry.from.get() == Some(from),
            (Some(class), Some(old)) => !class.current.get() || old.link.is_some_and(|link| !link.valid.get()),
            _ => true,
        };
        let Some(entry) = self.entries.iter().find(is_spare) else { return self.paths.enter(FULL) };
        thread.tenure(&[from, class_shape, to]);
        entry.from.set(Some(from));
        entry.class.set(Some(class_shape));
        entry.to.set(Some(to));
        entry.delegate.set(delegate);
    }
}

/// What must be checked of another class with this one's shape, or none if its shape does not say enough.
fn delegate_to_check(thread: &Thread, to: Gc<Shape>, class: Gc<Object>) -> Option<usize> {
    let (shape, linked) = (class.shape.get(), to.link.is_some());
    let Some(keys) = thread.objects.class_keys.get() else { return linked.then_some(NO_FIELD) };
    let has = |key| shape.position(key).is_some();
    match shape.layout {
        // The shape is this class's own, and a change of its keys breaks the link.
        Layout::Cells => (linked && class.get_str(keys.finalizer).is_nil()).then_some(NO_FIELD),
        Layout::Fields if has(keys.finalizer) || has(keys.weakness) => None,
        Layout::Fields if has(keys.intercept) => (!linked).then_some(NO_FIELD),
        Layout::Fields if !linked && class.get_str(keys.delegate).tag() == Tag::Object => None,
        Layout::Fields => Some(shape.position(keys.delegate).unwrap_or(NO_FIELD)),
        Layout::Hashed => None,
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl Part for ClassCache {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        visitor.references(self);
        visitor.recorded(name, self);
    }
}

impl ClassCache {
    fn cache(&self) -> Cache {
        let entries = self.entries.iter().filter_map(|entry| Some(entry.class.get()?.outline())).collect();
        Cache { entries, limit: MAX_ENTRIES, is_generic: self.paths.has(FULL) }
    }
}

impl std::fmt::Display for ClassCache {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.cache().fmt(f)
    }
}

impl Recorded for ClassCache {
    fn read(&self) -> Reading {
        Reading::Cache(self.cache())
    }

    fn generalize(&self) {
        self.paths.disable();
    }
}
