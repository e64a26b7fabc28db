//! String keys with no cache to help: lookup, growth, and the moves between the three layouts.

use perigord_macros::partial;

use crate::core::function::variable::Variable;
use crate::core::kind::Kind;
use crate::core::value::{VALUE_SIZE, Value};
use crate::heap::pointer::Gc;
use crate::objects::object::hash::HashPart;
use crate::objects::object::shape::{Layout, Shape};
use crate::objects::object::{MAX_INLINE_FIELDS, OBJECT_SIZE, Object, USED_AS_CLASS};
use crate::objects::string::{CLASS_KEY, NAME, Str};
use crate::thread::Thread;

/// An object with more fields becomes a hash table.
pub(crate) const MAX_FIELDS: usize = MAX_INLINE_FIELDS;
/// A computed key starts a new shape only within these bounds, and only if the program also names it somewhere.
const MAX_COMPUTED_FIELDS: usize = 48;
const MAX_COMPUTED_TRANSITIONS: usize = 64;
/// Optional fields, in any order, give more shapes than objects. Once this many start with the same key, an object that would
/// take another branch becomes a hash table.
const MAX_FAMILY: usize = 1024;
const MAX_COMPUTED_FAMILY: usize = 128;
/// The room that an object had for fields says how many keys to expect in its hash part, up to this many.
const MAX_EXPECTED_KEYS: usize = 8;
/// An object with more cells becomes a hash table, since a cell is never removed.
pub(super) const MAX_CELLS: usize = 4096;

/// A buffer of fields holds its capacity, then the values.
const BUFFER_FIELDS: usize = 16;

#[partial]
impl Object {
    /// [`Object::get`] for a string key.
    #[boundary(reads)]
    #[inline]
    pub fn get_str(&self, key: Gc<Str>) -> Value {
        let shape = self.shape.get();
        if !key.is_short() {
            self.hash.get().get(Value::str(key))
        } else if shape.layout == Layout::Hashed {
            self.hash.get().get_identical(Value::str(key))
        } else {
            shape.position(key).map_or(Value::NIL, |index| self.value_at(index))
        }
    }

    /// The value of a field, or of the cell that it holds.
    #[inline(always)]
    pub(crate) fn value_at(&self, index: usize) -> Value {
        let field = self.field(index);
        match field.as_variable() {
            Some(cell) => cell.get(),
            None => field,
        }
    }

    /// Makes room for the field at `index`, which is the next one.
    #[boundary(writes)]
    pub(crate) fn grow_fields(&self, thread: &Thread, index: usize) {
        let old = self.field_buffer();
        // SAFETY: a buffer starts with its capacity.
        if index < old.map_or(self.capacity(), |buffer| unsafe { *((buffer + 8) as *const usize) }) {
            return;
        }
        let capacity = (2 * index).max(4);
        let buffer = thread.allocate(Kind::Buffer, BUFFER_FIELDS + capacity * VALUE_SIZE, 0);
        // SAFETY: the new buffer has room for its capacity and the existing fields.
        unsafe {
            *((buffer + 8) as *mut usize) = capacity;
            ((buffer + BUFFER_FIELDS) as *mut Value).copy_from_nonoverlapping(self.field_address(0) as _, index);
        }
        self.fields.set((buffer + BUFFER_FIELDS).wrapping_sub(self.address()));
        Gc::of(self).header().capacity.set(capacity.min(255) as u8);
        thread.wrote(Gc::of(self));
    }
}

impl Object {
    /// [`Object::set`] for a name that the host spells out, such as a library function's.
    pub fn define(&self, thread: &Thread, name: &str, value: Value) {
        let key = Str::new(thread, name);
        if key.is_short() { self.set_field(thread, key, value, true) } else { self.set(thread, Value::str(key), value) }
    }

    /// An empty object that [expects constant fields](Object::expect_constant_fields), with room for about this many.
    pub fn for_constant_fields(thread: &Thread, room: usize) -> Gc<Object> {
        let object = Object::with_shape(thread, thread.empty_shape(), room.min(MAX_INLINE_FIELDS));
        object.expect_constant_fields(thread);
        object.shape.get().expect_keys(object.capacity());
        object
    }

    /// Says that the fields of this object, such as the globals or a library, are seldom overwritten. Each is then a
    /// constant in compiled code until it is. Prototypes get this without asking.
    pub fn expect_constant_fields(&self, thread: &Thread) {
        let shape = self.shape.get();
        if shape.layout == Layout::Cells || shape.layout == Layout::Hashed && !self.hashes_only_names() {
            return;
        }
        for index in 0..shape.len() {
            self.put_field(index, Value::variable(Variable::constant(thread, self.field(index))));
        }
        self.replace_shape(thread, shape.as_cells(thread, shape.classing()));
        if shape.layout == Layout::Hashed {
            let hash = self.hash.replace(HashPart::NONE);
            for (index, key) in (0..hash.used()).filter_map(|index| Some((index, hash.key(index).as_str()?))) {
                self.push_cell(thread, key, hash.value(index));
            }
        }
    }

    /// Whether each entry can become the field of the same position, so that a traversal can go on across the move.
    fn hashes_only_names(&self) -> bool {
        let hash = self.hash.get();
        let is_name = |index| !hash.value(index).is_nil() && hash.key(index).as_str().is_some_and(|key| key.is_short());
        hash.used() <= MAX_CELLS / 4 && (0..hash.used()).all(is_name)
    }

    #[inline(always)]
    pub(super) fn field_buffer(&self) -> Option<usize> {
        (self.fields.get() != OBJECT_SIZE).then(|| self.field_address(0) - BUFFER_FIELDS)
    }

    pub(super) fn replace_shape(&self, thread: &Thread, shape: Gc<Shape>) {
        let old = self.shape.replace(shape);
        if old.layout == Layout::Cells && old != shape {
            old.current.change(thread, false, "an object with constant fields changed its shape");
        }
        thread.wrote(Gc::of(self));
    }

    /// The cell for a key of an object with cells, made if need be. None at [`MAX_CELLS`].
    pub(super) fn cell(&self, thread: &Thread, key: Gc<Str>) -> Option<Gc<Variable>> {
        let shape = self.shape.get();
        match shape.position(key) {
            Some(index) => self.field(index).as_variable(),
            None => (shape.len() < MAX_CELLS).then(|| self.push_cell(thread, key, Value::NIL)),
        }
    }

    fn push_cell(&self, thread: &Thread, key: Gc<Str>, value: Value) -> Gc<Variable> {
        let (shape, cell) = (self.shape.get(), Variable::constant(thread, value));
        self.grow_fields(thread, shape.len());
        self.put_field(shape.len(), Value::variable(cell));
        shape.push_key(thread, key);
        thread.wrote(Gc::of(self));
        cell
    }

    /// Sets a short string key. It is `named` if the program spells it out at this place.
    pub(crate) fn set_field(&self, thread: &Thread, key: Gc<Str>, value: Value, named: bool) {
        if key.header().flags.get() & CLASS_KEY != 0 && self.flags() & USED_AS_CLASS != 0 {
            self.before_class_change(thread, key, value);
        }
        let shape = self.shape.get();
        match (shape.layout, shape.position(key)) {
            (Layout::Hashed, _) => self.set_hashed(thread, Value::str(key), value),
            (_, Some(index)) => match self.field(index).as_variable() {
                Some(cell) => cell.assign(thread, value),
                None => {
                    self.put_field(index, value);
                    thread.wrote_value(self.address(), value);
                }
            },
            (_, None) if value.is_nil() && !(named && shape.layout == Layout::Fields && shape.len() < MAX_FIELDS) => {}
            (Layout::Cells, None) if shape.len() < MAX_CELLS => drop(self.push_cell(thread, key, value)),
            (Layout::Fields, None) if shape.admits(key, named) => {
                self.grow_fields(thread, shape.len());
                self.put_field(shape.len(), value);
                self.replace_shape(thread, shape.with_key(thread, key));
            }
            (_, None) => {
                self.become_hashed(thread);
                self.set_hashed(thread, Value::str(key), value);
            }
        }
    }

    fn become_hashed(&self, thread: &Thread) {
        let shape = self.shape.get();
        if self.hash.get() == HashPart::NONE {
            self.hash.set(HashPart::new(thread, (shape.len() + 1).max(self.capacity().min(MAX_EXPECTED_KEYS))));
        }
        for index in 0..shape.len() {
            self.set_hashed(thread, Value::str(shape.key(index)), self.value_at(index));
        }
        if self.field_buffer().is_some() {
            self.fields.set(OBJECT_SIZE);
            Gc::of(self).header().capacity.set(0);
        }
        if let Some(link) = shape.inbound.get() {
            link.valid.change(thread, false, "a prototype became a hash table");
        }
        self.replace_shape(thread, Shape::hashed(thread, shape.classing()));
    }
}

impl Shape {
    /// Whether a new key gets a field.
    pub(super) fn admits(&self, key: Gc<Str>, named: bool) -> bool {
        let is_known = || self.transitions.get(key.address()).is_some();
        let may_fork = |limit| self.transitions.len() == 0 || self.family_size() < limit;
        if named {
            return self.len() < MAX_FIELDS && (may_fork(MAX_FAMILY) || is_known());
        }
        let is_small = self.len() < MAX_COMPUTED_FIELDS && self.transitions.len() < MAX_COMPUTED_TRANSITIONS;
        key.header().flags.get() & NAME != 0
            && (is_known() || is_small && may_fork(MAX_COMPUTED_FAMILY) && self.family_size() < MAX_FAMILY / 2)
    }
}
