//! Types, and the metatables that their values share.

use std::cell::Cell;

use perigord_runtime::{Coroutine, Fields, Final, Flat, Gc, Object, Str, Tag, Thread, Trace, Value, partial};

use super::lua;
use crate::event::{Event, KEYS};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Flat)]
#[repr(u8)]
pub enum Type {
    Nil,
    Boolean,
    Number,
    String,
    Table,
    Function,
    Userdata,
    Thread,
    LightUserdata,
}

const TYPE_NAMES: [&str; 9] =
    ["nil", "boolean", "number", "string", "table", "function", "userdata", "thread", "userdata"];

#[partial]
impl Type {
    #[inline]
    pub fn of(value: Value) -> Type {
        match value.tag() {
            Tag::Object => Type::Table,
            Tag::Str => Type::String,
            Tag::Int | Tag::Float => Type::Number,
            Tag::Function => Type::Function,
            Tag::Bool => Type::Boolean,
            Tag::Host if value.as_host::<Coroutine>().is_some() => Type::Thread,
            Tag::Host => Type::Userdata,
            Tag::Word => Type::LightUserdata,
            _ => Type::Nil,
        }
    }

    /// What the function `type` returns.
    #[inline(always)]
    pub fn name_string(self, thread: &Thread) -> Gc<Str> {
        lua(thread).metatables.type_names[self as usize]
    }

    #[native]
    pub fn name(self) -> &'static str {
        TYPE_NAMES[self as usize]
    }
}

#[derive(Fields, Trace)]
pub(crate) struct Metatables {
    /// By [`Type`], for those whose values share a metatable.
    pub(crate) shared: [Final<Option<Gc<Object>>>; TYPE_NAMES.len()],
    /// How often a program has set one of those.
    pub(crate) replacements: Cell<usize>,
    type_names: [Gc<Str>; TYPE_NAMES.len()],
    keys: [Gc<Str>; KEYS.len()],
}

impl Metatables {
    pub(crate) fn new(thread: &Thread) -> Self {
        Metatables {
            shared: std::array::from_fn(|_| Final::new(None)),
            replacements: Cell::new(0),
            type_names: TYPE_NAMES.map(|name| Str::new(thread, name)),
            keys: std::array::from_fn(|index| Str::new(thread, KEYS[index])),
        }
    }
}

impl Event {
    #[inline]
    pub fn key_string(self, thread: &Thread) -> Gc<Str> {
        lua(thread).metatables.keys[self as usize]
    }
}
