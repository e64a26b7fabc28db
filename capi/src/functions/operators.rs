//! Lua's operators.

use std::ffi::c_int;

use perigord_lang_lua::extending::{COMPARISONS, OPERATORS, length};
use perigord_lang_lua::semantics::{concatenate, join, raw_equals, string};
use perigord_runtime::Value;

use crate::state::State;

const FIRST_UNARY: c_int = 12;

fn chosen<T: Copy>(state: &State, choices: &[T], code: c_int) -> T {
    *choices.get(code as usize).unwrap_or_else(|| state.leave(state.error("invalid operator")))
}

pub extern "C-unwind" fn lua_arith(state: &State, code: c_int) {
    let (operator, right) = (chosen(state, &OPERATORS, code), state.stack.pop());
    let left = if code >= FIRST_UNARY { right } else { state.stack.pop() };
    state.stack.push(state.attempt(|| state.operate(|thread| operator(thread, left, right))));
}

pub extern "C-unwind" fn lua_compare(state: &State, left: c_int, right: c_int, code: c_int) -> c_int {
    let (holds, Some(left), Some(right)) = (chosen(state, &COMPARISONS, code), state.at(left), state.at(right)) else {
        return 0;
    };
    state.attempt(|| state.operate(|thread| holds(thread, left, right))).into()
}

pub extern "C-unwind" fn lua_rawequal(state: &State, left: c_int, right: c_int) -> c_int {
    state.at(left).zip(state.at(right)).is_some_and(|(left, right)| raw_equals(left, right)).into()
}

pub extern "C-unwind" fn lua_concat(state: &State, count: c_int) {
    let (thread, stack) = (state.thread(), &state.stack);
    let parts = stack.take_from(thread, stack.start_of_last(count));
    state.attempt(|| {
        state.push_new(match parts.len() {
            0 => string(thread, ""),
            1 => parts.first(),
            _ => match join(thread, parts) {
                Some(joined) => Value::str(joined),
                None => state.operate(|thread| concatenate(thread, parts))?,
            },
        })
    });
}

pub extern "C-unwind" fn lua_len(state: &State, index: c_int) {
    let value = state.value(index);
    state.stack.push(state.attempt(|| state.operate(|thread| length(thread, value))));
}
