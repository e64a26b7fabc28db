//! Reading an object's own value by a computed key.

use std::cell::Cell;

use perigord_macros::{Fields, Part, partial};
use perigord_method::raw::stable;

use crate::core::directives::{in_first_tier, in_interpreter, unexpected, with_probability};
use crate::core::profiles::branch::Paths;
use crate::core::value::{Tag, Value};
use crate::heap::pointer::Gc;
use crate::objects::object::Object;
use crate::objects::object::elements::{MAX_ELEMENTS, MIXED};
use crate::objects::object::hash::HashPart;
use crate::objects::object::shape::Layout;

const INT: u16 = 1;
const HOLE: u16 = 2;
const BEYOND: u16 = 4;
const HASHED_INT: u16 = 8;
const STRING: u16 = 16;
const HASHED_STRING: u16 = 32;
const FIELD: u16 = 64;
const IDENTITY: u16 = 128;
const OTHER: u16 = 256;
const ZERO: u16 = 512;
const END: u16 = 1024;
const NO_FIELDS: u16 = 2048;

const BY_TAG: u8 = 0x80;

/// An inline cache for reading by a computed key.
#[derive(Default, Fields, Part)]
pub struct ElementRead {
    paths: Paths,
    /// The one strategy seen; or else [`BY_TAG`] and the one tag of the elements that were read; or [`MIXED`]. 0 at first.
    kind: Cell<u8>,
}

#[partial]
impl ElementRead {
    /// The object's own value, or nil.
    #[inline(always)]
    pub fn get(&self, object: Gc<Object>, key: Value) -> Value {
        if self.paths.has(INT)
            && let Some(index) = key.as_int()
        {
            return self.get_int(object, index);
        }
        if in_first_tier() && self.paths.has(STRING | IDENTITY) {
            return self.get_out_of_line(object, key);
        }
        self.get_other(object, key)
    }

    /// What [`ElementRead::get`] gives, if that is an element, and the interpreter has nothing to learn from it. It makes no
    /// call. Compiled code gets none.
    #[inline(always)]
    pub fn peek(&self, object: Gc<Object>, key: Value) -> Option<Value> {
        if !in_interpreter() {
            return None;
        }
        let (elements, index, kind) =
            (object.elements.get(), (key.as_int()? as usize).wrapping_sub(1), self.kind.get());
        if index >= elements.len() || kind == 0 {
            return None;
        }
        if kind != MIXED && kind == elements.kind() {
            return Some(elements.get_as(index, kind));
        }
        let value = elements.get(index);
        if !value.is_nil() && (kind == MIXED || kind == value.tag() as u8 | BY_TAG) { Some(value) } else { None }
    }

    #[boundary(allocates)]
    fn get_out_of_line(&self, object: Gc<Object>, key: Value) -> Value {
        self.get_other(object, key)
    }

    /// The object's own value for an integer key, or nil.
    #[inline(always)]
    pub fn get_int(&self, object: Gc<Object>, key: i64) -> Value {
        let (elements, index) = (object.elements.get(), (key as usize).wrapping_sub(1));
        if with_probability(index < elements.len(), 0.85) {
            let kind = stable(&self.kind);
            if kind != MIXED {
                if (in_interpreter() || kind < BY_TAG) && kind != 0 && elements.kind() == kind {
                    if !in_interpreter() && kind == Tag::Object as u8 {
                        return elements.get_among_objects(index);
                    }
                    return elements.get_as(index, kind);
                }
                if kind >= BY_TAG && elements.tag(index) == kind - BY_TAG {
                    return elements.get_as(index, kind - BY_TAG);
                }
                unexpected();
                self.learn(elements.kind(), elements.tag(index));
            }
            let value = elements.get(index);
            if !self.paths.has(HOLE) && value.is_nil() {
                self.paths.enter(HOLE);
            }
            return value;
        }
        self.paths.enter(BEYOND);
        if object.hash.get().used() == 0 {
            return Value::NIL;
        }
        if !self.paths.has(HASHED_INT) && key == 0 {
            self.paths.enter(ZERO);
            let (hash, index) = (object.hash.get(), object.hash.get().find_zero());
            return if index == HashPart::ABSENT { Value::NIL } else { hash.value(index) };
        }
        // Reading just past the end, as `ipairs` does, finds nothing in the hash part while the elements can grow.
        if !self.paths.has(HASHED_INT) && index == elements.len() && index < MAX_ELEMENTS {
            self.paths.enter(END);
            return Value::NIL;
        }
        self.paths.enter(HASHED_INT);
        object.hash.get().get_identical(Value::int(key))
    }

    #[inline(never)]
    fn learn(&self, strategy: u8, tag: u8) {
        let known = self.kind.get();
        // Arrays of other things are too often mixed later.
        let is_steady = strategy <= Tag::Float as u8 || strategy == Tag::Object as u8;
        if is_steady && (known == 0 || known == strategy) {
            self.kind.set(strategy);
        } else if tag != Tag::Nil as u8 && (known == 0 || known | BY_TAG == tag | BY_TAG) {
            self.kind.set(tag | BY_TAG);
        } else {
            self.kind.set(MIXED);
        }
    }

    #[inline(never)]
    fn get_other(&self, object: Gc<Object>, key: Value) -> Value {
        if let Some(name) = key.as_str() {
            self.paths.enter(STRING);
            if object.shape.get().layout == Layout::Hashed && name.is_short() {
                self.paths.enter(HASHED_STRING);
                return object.hash.get().get_identical(Value::str(name));
            }
            // A proxy has no fields. The general path serves too, so compiled code need not leave to learn this.
            if (in_interpreter() || self.paths.has(NO_FIELDS)) && object.shape.get().len() == 0 && name.is_short() {
                self.paths.enter(NO_FIELDS);
                return Value::NIL;
            }
            self.paths.enter(FIELD);
            if let Some(index) = object.shape.get().hinted_position(name) {
                return object.field(index);
            }
            return object.get_str(name);
        }
        if key.tag() > Tag::Str {
            self.paths.enter(IDENTITY);
            return object.hash.get().get_identical(key);
        }
        if !self.paths.has(INT)
            && let Some(index) = key.as_int()
        {
            self.paths.enter(INT);
            return self.get_int(object, index);
        }
        self.paths.enter(OTHER);
        object.get(key)
    }
}
