//! Types, their metatables, and the events that a metatable can handle.

use perigord_runtime::host::Foreign;
use perigord_runtime::{Coroutine, Fields, Final, Flat, Gc, Object, Str, Tag, Thread, Trace, Value, boundary, partial};

use crate::state::{Userdata, lua};

macro_rules! events {
    ($($event:ident $key:literal)*) => {
        /// A field of a metatable that the language or its library reads.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Flat)]
        #[repr(u8)]
        pub enum Event { $($event),* }

        const KEYS: &[&str] = &[$($key),*];
    };
}

events! {
    Add "__add" Subtract "__sub" Multiply "__mul" Modulo "__mod" Power "__pow" Divide "__div" FloorDivide "__idiv"
    Negate "__unm" BitAnd "__band" BitOr "__bor" BitXor "__bxor" ShiftLeft "__shl" ShiftRight "__shr" BitNot "__bnot"
    Index "__index" NewIndex "__newindex" Length "__len" Equal "__eq" Less "__lt" LessEqual "__le" Concat "__concat"
    Call "__call" Close "__close" Gc "__gc" Name "__name" ToString "__tostring" Metatable "__metatable" Pairs "__pairs"
}

impl Event {
    /// The field's name, with its underscores.
    pub fn key(self) -> &'static str {
        KEYS[self as usize]
    }

    pub fn key_string(self, thread: &Thread) -> Gc<Str> {
        lua(thread).metatables.keys[self as usize]
    }

    pub(crate) fn is_bitwise(self) -> bool {
        (Event::BitAnd as u8..=Event::BitNot as u8).contains(&(self as u8))
    }
}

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
    shared: [Final<Option<Gc<Object>>>; TYPE_NAMES.len()],
    type_names: [Gc<Str>; TYPE_NAMES.len()],
    keys: [Gc<Str>; KEYS.len()],
}

impl Metatables {
    pub(crate) fn new(thread: &Thread) -> Self {
        Metatables {
            shared: std::array::from_fn(|_| Final::new(None)),
            type_names: TYPE_NAMES.map(|name| Str::new(thread, name)),
            keys: std::array::from_fn(|index| Str::new(thread, KEYS[index])),
        }
    }
}

/// The metatable, whatever its `__metatable` field says.
#[partial]
#[inline]
pub fn metatable(thread: &Thread, value: Value) -> Option<Gc<Object>> {
    if let Some(table) = value.as_object() {
        table.class()
    } else if value.tag() == Tag::Str {
        lua(thread).metatables.shared[Type::String as usize].get_or_load()
    } else if value.tag() == Tag::Int {
        lua(thread).metatables.shared[Type::Number as usize].get_or_load()
    } else if let Some(foreign) = value.as_host::<Foreign>() {
        foreign.class().companion.get()
    } else {
        rare_metatable(thread, value)
    }
}

#[boundary(reads)]
fn rare_metatable(thread: &Thread, value: Value) -> Option<Gc<Object>> {
    match value.as_host::<Userdata>() {
        Some(userdata) => userdata.metatable.get(),
        None => lua(thread).metatables.shared[Type::of(value) as usize].get(),
    }
}

/// What `debug.setmetatable` does.
pub fn set_metatable(thread: &Thread, value: Value, metatable: Option<Gc<Object>>) {
    if let Some(table) = value.as_object() {
        table.set_class(thread, metatable);
    } else if let Some(userdata) = value.as_host::<Userdata>() {
        userdata.metatable.set(metatable);
        thread.wrote(userdata);
        if !metamethod(thread, value, Event::Gc).is_nil() {
            thread.collector().register_finalizer(value);
        }
    } else if let Some(foreign) = value.as_host::<Foreign>() {
        foreign.class().companion.set(metatable);
        thread.wrote(foreign.class());
    } else {
        metatable.into_iter().for_each(|metatable| metatable.expect_constant_fields(thread));
        lua(thread).metatables.shared[Type::of(value) as usize].set(thread, metatable);
    }
}

/// The field of the value's metatable, or nil.
#[boundary(reads)]
pub fn metamethod(thread: &Thread, value: Value, event: Event) -> Value {
    metatable(thread, value).map_or(Value::NIL, |metatable| metatable.get_str(event.key_string(thread)))
}

/// The name of the value's type in messages, which a table or a userdata may give as `__name`.
pub fn type_name(thread: &Thread, value: Value) -> String {
    let own = matches!(Type::of(value), Type::Table | Type::Userdata);
    match metamethod(thread, value, Event::Name).as_str().filter(|_| own) {
        Some(name) => String::from_utf8_lossy(name.bytes()).into_owned(),
        None => Type::of(value).name().to_owned(),
    }
}
