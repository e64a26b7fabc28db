//! Finding and setting metatables.

use std::any::Any;

use perigord_runtime::host::Foreign;
use perigord_runtime::{Gc, Object, Tag, Thread, Value, boundary, partial};

use crate::event::Event;
use crate::state::{Type, Userdata, lua};

/// After this many, the metatable that a program gives to a whole type is not expected to stay.
const MAX_LASTING_METATABLES: usize = 32;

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
        userdata.metatable.set(thread, userdata, metatable);
        if !metamethod(thread, value, Event::Gc).is_nil() {
            thread.collector().register_finalizer(value);
        }
    } else if let Some(foreign) = value.as_host::<Foreign>() {
        foreign.class().companion.set(metatable);
        thread.wrote(foreign.class());
    } else {
        let metatables = &lua(thread).metatables;
        if metatables.replacements.replace(metatables.replacements.get() + 1) < MAX_LASTING_METATABLES {
            metatable.into_iter().for_each(|metatable| metatable.expect_constant_fields(thread));
        }
        metatables.shared[Type::of(value) as usize].set(thread, metatable);
    }
}

/// The field of the value's metatable, or nil.
#[boundary(reads)]
#[inline]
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

/// A full userdata. `data` is dropped when it is collected, after any `__gc`.
pub fn create_userdata(thread: &Thread, data: impl Any, metatable: Option<Gc<Object>>) -> Value {
    let userdata = Userdata::new(thread, None, 0);
    userdata.attach(data);
    let value = Value::host(userdata);
    set_metatable(thread, value, metatable);
    value
}
