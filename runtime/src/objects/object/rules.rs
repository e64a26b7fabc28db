//! What a language decides about its objects.

use crate::core::value::Value;
use crate::heap::pointer::Gc;
use crate::objects::object::Object;
use crate::objects::object::elements::MAX_ELEMENTS;
use crate::objects::object::hash::element_index;
use crate::thread::Thread;

/// Which of an object's references do not keep their targets alive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Weakness {
    /// An entry goes when its key dies, and its value lives only as long as the key.
    pub keys: bool,
    /// An entry goes when its value dies.
    pub values: bool,
}

/// Starts with [`ObjectRules::default`]. None of these functions may run guest code.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct ObjectRules {
    /// The key that a float stands for. By default it stands for itself, and two are the same key if their bits are.
    pub float_key: fn(Value) -> Value,
    /// What the value of [`ClassKeys::weakness`](crate::ClassKeys::weakness) means. By default nothing is weak.
    pub weakness: fn(Value) -> Weakness,
    /// Hears that an integer key was added which does not follow the elements. It may [extend](Object::extend_elements) them.
    pub added_sparse_key: fn(&Thread, &Object, usize),
}

impl Default for ObjectRules {
    fn default() -> Self {
        ObjectRules { float_key: |float| float, weakness: |_| Weakness::default(), added_sparse_key: |_, _, _| {} }
    }
}

impl Thread {
    /// Call this before any object has a key.
    pub fn set_object_rules(&self, rules: ObjectRules) {
        self.objects.rules.set(rules);
    }
}

impl Object {
    /// The number of elements that were [declared](Object::declare_elements), or that a constructor listed with a nil at
    /// the end. Otherwise 0.
    #[inline]
    pub fn declared_length(&self) -> usize {
        self.elements.get().declared()
    }

    /// How many entries the hash part has, with those that were removed since it last grew.
    #[inline]
    pub fn hashed_entries(&self) -> usize {
        self.hash.get().used()
    }

    /// The positive integer keys that are not among the elements.
    pub fn sparse_keys(&self) -> impl Iterator<Item = usize> {
        // The hash part may be replaced between two steps.
        let key = |entry| {
            Some(self.hash.get())
                .filter(|hash| entry < hash.used() && !hash.value(entry).is_nil())
                .map(|hash| hash.key(entry))
        };
        (0..self.hashed_entries()).filter_map(move |entry| Some(element_index(key(entry)?)? + 1))
    }

    /// Makes the keys up to `length` elements, absent or not, so that it is the [length](Object::length). Does nothing
    /// unless that key is present.
    pub fn extend_elements(&self, thread: &Thread, length: usize) {
        if length <= self.element_count() || length > MAX_ELEMENTS || self.get_int(length as i64).is_nil() {
            return;
        }
        if length > self.elements.get().capacity() {
            self.reserve_elements(thread, length.next_power_of_two());
        }
        let (elements, hash) = (self.elements.get(), self.hash.get());
        (elements.len()..length).for_each(|index| elements.push(index, hash.take(Value::int(index as i64 + 1))));
        self.absorb_successors(thread);
        thread.wrote(Gc::of(self));
    }
}
