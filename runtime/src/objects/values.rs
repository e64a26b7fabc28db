//! Strings and objects as values.

use perigord_macros::partial;

use crate::core::convert::convert;
use crate::core::value::{Tag, Value};
use crate::heap::pointer::Gc;
use crate::objects::object::Object;
use crate::objects::string::Str;

#[partial]
impl Value {
    /// The value of a string.
    #[inline(always)]
    pub fn str(value: Gc<Str>) -> Value {
        // SAFETY: the tag goes with the type.
        unsafe { Value::from_parts(Tag::Str, value.address() as u64) }
    }

    /// The value of an object.
    #[inline(always)]
    pub fn object(value: Gc<Object>) -> Value {
        // SAFETY: the tag goes with the type.
        unsafe { Value::from_parts(Tag::Object, value.address() as u64) }
    }

    /// The string, if it is one.
    #[inline(always)]
    pub fn as_str(self) -> Option<Gc<Str>> {
        self.as_reference::<Str>(Tag::Str)
    }

    /// The object, if it is one.
    #[inline(always)]
    pub fn as_object(self) -> Option<Gc<Object>> {
        self.as_reference::<Object>(Tag::Object)
    }
}

convert! {
    Gc<Str>: str, as_str;
    Gc<Object>: object, as_object;
}
