//! Writing an object's own value by a computed key.

use perigord_macros::{Fields, Part, partial};

use crate::core::directives::{in_first_tier, in_interpreter, unexpected, with_probability};
use crate::core::profiles::branch::Paths;
use crate::core::value::{Tag, Value};
use crate::heap::pointer::Gc;
use crate::objects::object::elements::MIXED;
use crate::objects::object::hash::HashPart;
use crate::objects::object::shape::Layout;
use crate::objects::object::{Object, USED_AS_CLASS};
use crate::objects::string::Str;
use crate::thread::Thread;

const INT: u16 = 1;
const WITHIN: u16 = 1 << 1;
const RETAGS: u16 = 1 << 2;
const REMOVES: u16 = 1 << 3;
const APPENDS: u16 = 1 << 4;
const RESHAPES: u16 = 1 << 5;
const HASHED_INT: u16 = 1 << 6;
const STRING: u16 = 1 << 7;
const HASHED_STRING: u16 = 1 << 8;
const IDENTITY: u16 = 1 << 9;
const INSERTS: u16 = 1 << 10;
const GENERAL: u16 = 1 << 11;
const HAS_CLASS: u16 = 1 << 12;
const FIELD: u16 = 1 << 13;
const ZERO: u16 = 1 << 14;
const PROXY: u16 = 1 << 15;

/// An inline cache for writing by a computed key.
#[derive(Default, Fields, Part)]
pub struct ElementWrite {
    paths: Paths,
}

#[partial]
impl ElementWrite {
    /// Writes the key. Returns false, having done nothing, if the key is nil or NaN, or if it is absent and the class
    /// may intercept.
    #[inline(always)]
    pub fn try_set(&self, thread: &Thread, object: Gc<Object>, key: Value, value: Value) -> bool {
        self.write(thread, object, key, value, false)
    }

    /// Writes the key, whatever the class says. Returns false if the key is nil or NaN.
    #[inline(always)]
    pub fn set(&self, thread: &Thread, object: Gc<Object>, key: Value, value: Value) -> bool {
        self.write(thread, object, key, value, true)
    }

    #[inline(always)]
    fn write(&self, thread: &Thread, object: Gc<Object>, key: Value, value: Value, force: bool) -> bool {
        if in_first_tier() && self.paths.has(!(INT | WITHIN)) {
            return self.write_out_of_line(thread, object, key, value, force);
        }
        self.write_in_line(thread, object, key, value, force)
    }

    #[boundary(invalidates)]
    fn write_out_of_line(&self, thread: &Thread, object: Gc<Object>, key: Value, value: Value, force: bool) -> bool {
        self.write_in_line(thread, object, key, value, force)
    }

    #[inline(always)]
    fn write_in_line(&self, thread: &Thread, object: Gc<Object>, key: Value, value: Value, force: bool) -> bool {
        if self.paths.has(INT)
            && let Some(key) = key.as_int()
        {
            let (elements, index) = (object.elements.get(), (key as usize).wrapping_sub(1));
            if self.paths.has(WITHIN)
                && (in_interpreter() || !self.paths.has(RETAGS))
                && index < elements.len()
                && elements.kind() == value.tag() as u8
            {
                elements.put_payload(index, value);
                thread.wrote_value(object.address(), value);
                return true;
            }
            return self.write_int(thread, object, key, value, force);
        }
        self.write_other(thread, object, key, value, force)
    }

    #[inline(always)]
    fn is_intercepted(&self, object: Gc<Object>, force: bool) -> bool {
        if force || object.class().is_none() {
            return false;
        }
        self.paths.enter(HAS_CLASS);
        object.shape.get().may_intercept()
    }

    #[inline(never)]
    fn write_int(&self, thread: &Thread, object: Gc<Object>, key: i64, value: Value, force: bool) -> bool {
        let (elements, index) = (object.elements.get(), (key as usize).wrapping_sub(1));
        let length = elements.len();
        if index < length {
            self.paths.enter(WITHIN);
            if !in_interpreter() && !self.paths.has(RETAGS | REMOVES) {
                unexpected();
            }
            if self.is_intercepted(object, force) && with_probability(elements.tag(index) == Tag::Nil as u8, 0.1) {
                self.paths.enter(RETAGS);
                return false;
            }
            if value.is_nil() && index + 1 == length {
                self.paths.enter(REMOVES);
                if index == 0 || with_probability(elements.tag(index - 1) != Tag::Nil as u8, 0.99) {
                    elements.set_len(index);
                } else {
                    self.paths.enter(RESHAPES);
                    object.set_int(thread, key, value);
                }
                return true;
            }
            if elements.kind() != value.tag() as u8 {
                self.paths.enter(RETAGS);
                elements.set_kind(MIXED);
            }
            elements.put(index, value);
        } else if index == length && !value.is_nil() {
            self.paths.enter(APPENDS);
            if self.is_intercepted(object, force) {
                return false;
            }
            if with_probability(index < elements.capacity(), 0.9)
                && with_probability(!object.hash.get().may_have_keys_beyond(index), 0.99)
            {
                elements.push(index, value);
            } else {
                self.paths.enter(RESHAPES);
                object.set_int(thread, key, value);
            }
        } else if !self.paths.has(HASHED_INT) && key == 0 {
            self.paths.enter(ZERO);
            return self.write_entry(thread, object, object.hash.get().find_zero(), Value::int(0), value, force);
        } else {
            self.paths.enter(HASHED_INT);
            return self.write_hashed(thread, object, Value::int(key), value, force);
        }
        thread.wrote_value(object.address(), value);
        true
    }

    #[inline(never)]
    fn write_other(&self, thread: &Thread, object: Gc<Object>, key: Value, value: Value, force: bool) -> bool {
        if let Some(name) = key.as_str() {
            self.paths.enter(STRING);
            if object.shape.get().layout == Layout::Hashed && name.is_short() && object.flags() & USED_AS_CLASS == 0 {
                self.paths.enter(HASHED_STRING);
                return self.write_hashed(thread, object, Value::str(name), value, force);
            }
            if (in_interpreter() || self.paths.has(PROXY)) && !force && ElementWrite::is_proxy_for(object, name) {
                self.paths.enter(PROXY);
                return false;
            }
            if let Some(index) = object.shape.get().hinted_position(name)
                && object.flags() & USED_AS_CLASS == 0
                && (force || object.class().is_none() || !object.field(index).is_nil())
            {
                self.paths.enter(FIELD);
                object.put_field(index, value);
                thread.wrote_value(object.address(), value);
                return true;
            }
        } else if key.tag() > Tag::Str {
            self.paths.enter(IDENTITY);
            return self.write_hashed(thread, object, key, value, force);
        } else if !self.paths.has(INT)
            && let Some(key) = key.as_int()
        {
            self.paths.enter(INT);
            return self.write_int(thread, object, key, value, force);
        }
        self.paths.enter(GENERAL);
        ElementWrite::write_generally(thread, object, key, value, force)
    }

    /// Whether the object has no field at all, and leaves the write of this one to its class.
    #[inline(always)]
    fn is_proxy_for(object: Gc<Object>, name: Gc<Str>) -> bool {
        let shape = object.shape.get();
        shape.len() == 0 && shape.layout != Layout::Hashed && name.is_short() && object.may_intercept()
    }

    #[inline(always)]
    fn write_hashed(&self, thread: &Thread, object: Gc<Object>, key: Value, value: Value, force: bool) -> bool {
        self.write_entry(thread, object, object.hash.get().find_identical(key), key, value, force)
    }

    #[inline(always)]
    fn write_entry(
        &self,
        thread: &Thread,
        object: Gc<Object>,
        index: usize,
        key: Value,
        value: Value,
        force: bool,
    ) -> bool {
        let hash = object.hash.get();
        if index != HashPart::ABSENT && with_probability(!hash.value(index).is_nil(), 0.9) {
            hash.put_value(index, value);
            thread.wrote_value(object.address(), value);
            return true;
        }
        self.paths.enter(INSERTS);
        if self.is_intercepted(object, force) {
            return false;
        }
        object.set_unnamed(thread, key, value);
        true
    }

    #[boundary(invalidates)]
    fn write_generally(thread: &Thread, object: Gc<Object>, key: Value, value: Value, force: bool) -> bool {
        let is_key = !key.is_nil() && !key.as_float().is_some_and(f64::is_nan);
        let writes = is_key && (force || !object.may_intercept() || !object.get(key).is_nil());
        if writes {
            object.set(thread, key, value);
        }
        writes
    }
}
