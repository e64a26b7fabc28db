//! Reading the values on the stack.

use std::ffi::c_int;
use std::ptr::null_mut;

use perigord_lang_lua::semantics::{to_integer, to_number, to_str};
use perigord_lang_lua::state::{ForeignCode, Type, Userdata, address};
use perigord_runtime::{Closure, Gc, Str, Tag, Value};

use crate::entering::Outcome;
use crate::files;
use crate::functions::calls::call;
use crate::machine::{STAND_IN_BYTES, stand_ins};
use crate::state::State;
use crate::types::{NO_TYPE, Opaque, Out, Text, type_code, type_name};

pub extern "C-unwind" fn lua_type(state: &State, index: c_int) -> c_int {
    state.at(index).map_or(NO_TYPE, type_code)
}

pub extern "C-unwind" fn lua_typename(_: Option<&State>, code: c_int) -> Text {
    Text::of(type_name(code))
}

pub extern "C-unwind" fn lua_isnumber(state: &State, index: c_int) -> c_int {
    float(state.value(index)).is_some().into()
}

pub extern "C-unwind" fn lua_isstring(state: &State, index: c_int) -> c_int {
    matches!(state.value(index).tag(), Tag::Str | Tag::Int | Tag::Float).into()
}

pub extern "C-unwind" fn lua_iscfunction(state: &State, index: c_int) -> c_int {
    state.value(index).as_function().is_some_and(|function| function.target().is_native()).into()
}

pub extern "C-unwind" fn lua_isinteger(state: &State, index: c_int) -> c_int {
    state.value(index).as_int().is_some().into()
}

pub extern "C-unwind" fn lua_isuserdata(state: &State, index: c_int) -> c_int {
    matches!(Type::of(state.value(index)), Type::Userdata | Type::LightUserdata).into()
}

#[inline(always)]
pub(crate) fn float(value: Value) -> Option<f64> {
    let of_number = |number: Value| number.as_int().map(|integer| integer as f64).or(number.as_float());
    of_number(value).or_else(|| of_number(to_number(value)?))
}

#[inline(always)]
pub(crate) fn integer(value: Value) -> Option<i64> {
    value.as_int().or_else(|| to_integer(value))
}

pub extern "C-unwind" fn lua_tonumberx(state: &State, index: c_int, is_number: Out<c_int>) -> f64 {
    let number = float(state.value(index));
    is_number.set(number.is_some().into());
    number.unwrap_or(0.0)
}

pub extern "C-unwind" fn lua_tointegerx(state: &State, index: c_int, is_integer: Out<c_int>) -> i64 {
    let number = integer(state.value(index));
    is_integer.set(number.is_some().into());
    number.unwrap_or(0)
}

pub extern "C-unwind" fn lua_toboolean(state: &State, index: c_int) -> c_int {
    state.value(index).is_truthy().into()
}

/// The string at an index. A number becomes one in its place.
#[inline(always)]
pub(crate) fn string_at(state: &State, index: c_int) -> Outcome<Option<Gc<Str>>> {
    #[inline(never)]
    fn convert(state: &State, index: c_int) -> Outcome<Option<Gc<Str>>> {
        let Some(string) = to_str(state.thread(), state.value(index)) else { return Ok(None) };
        state.replace(index, Value::str(string));
        state.poll().map(|()| Some(string))
    }
    state.value(index).as_str().map_or_else(|| convert(state, index), |string| Ok(Some(string)))
}

/// It lasts as long as the string.
#[inline(always)]
pub(crate) fn text_of(state: &State, string: Gc<Str>) -> Text {
    Text::at(string.terminated(state.thread()).as_ptr())
}

pub extern "C-unwind" fn lua_tolstring(state: &State, index: c_int, length: Out<usize>) -> Text {
    let string = state.attempt(|| string_at(state, index));
    length.set(string.map_or(0, |string| string.len()));
    string.map_or(Text::NULL, |string| text_of(state, string))
}

pub extern "C-unwind" fn lua_rawlen(state: &State, index: c_int) -> u64 {
    let value = state.value(index);
    let of_userdata =
        || Some(value.as_host::<Userdata>()?.block().map_or(2 * size_of::<usize>(), |block| block.size()));
    let of_string = || value.as_str().map(|string| string.len());
    value.as_object().map(|table| table.length()).or_else(of_string).or_else(of_userdata).unwrap_or(0) as u64
}

/// Null for an object of a Rust host's, which is not for C to look into.
#[inline(always)]
pub(crate) fn memory_of(value: Value) -> Opaque {
    match value.as_host::<Userdata>() {
        Some(userdata) => userdata.block().map(|block| block.start()).or_else(|| files::record_of(value)),
        None => value.as_word().map(|address| address as *mut u8),
    }
    .map_or(null_mut(), <*mut u8>::cast)
}

pub extern "C-unwind" fn lua_touserdata(state: &State, index: c_int) -> Opaque {
    memory_of(state.value(index))
}

pub extern "C-unwind" fn lua_tothread(state: &State, index: c_int) -> Option<&State> {
    state.value(index).as_host().map(|coroutine| State::of(state.thread(), coroutine))
}

pub extern "C-unwind" fn lua_topointer(state: &State, index: c_int) -> Opaque {
    let value = state.value(index);
    if value.is_reference() || value.as_word().is_some() { address(value) as Opaque } else { null_mut() }
}

pub extern "C-unwind" fn lua_tocfunction(state: &State, index: c_int) -> usize {
    let Some(function) = state.value(index).as_function().filter(|function| function.target().is_native()) else {
        return 0;
    };
    function.target().data().map_or_else(|| stand_in(state, function), |&ForeignCode(code)| code)
}

/// More than the library has functions.
const MAX_STAND_INS: usize = 256;

stand_ins!(first_stand_in[MAX_STAND_INS] = call_built_in);

/// A C function that calls this built-in, and is the built-in again when it is pushed. It is 0 if none is left.
fn stand_in(state: &State, built_in: Gc<Closure>) -> usize {
    let (world, start) = (state.world(), first_stand_in as *const () as usize);
    let mut all = (0..MAX_STAND_INS).map(|index| start + index * STAND_IN_BYTES);
    // The functions of the library share a target until they are called.
    let is_same = |it: Gc<Closure>| it == built_in || it.target().captures() > 0 && it.target() == built_in.target();
    let is_free_or_same =
        |&address: &usize| world.functions.get(Value::word(address as u64)).as_function().is_none_or(is_same);
    let Some(address) = all.find(is_free_or_same) else { return 0 };
    world.functions.set(state.thread(), Value::word(address as u64), Value::function(built_in));
    address
}

extern "C-unwind" fn call_built_in(state: &State, address: u64) -> c_int {
    state.attempt(|| {
        let built_in = state.world().functions.get(Value::word(address));
        if built_in.as_function().is_none_or(|function| function.target().data::<ForeignCode>().is_some()) {
            return Err(state.error("attempt to call a built-in function of another state"));
        }
        let count = state.stack.height() as c_int;
        state.stack.push(built_in);
        state.stack.rotate(state.stack.base(), 1);
        call(state, count, -1).map(|()| state.stack.height() as c_int)
    })
}
