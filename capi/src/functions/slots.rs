//! Arranging the stack.

use std::ffi::c_int;

use perigord_lang_lua::event::Event;
use perigord_lang_lua::semantics::{close_value, metamethod};
use perigord_runtime::Value;

use crate::entering::Outcome;
use crate::state::State;
use crate::types::{MAX_STACK, REGISTRY_INDEX};

pub extern "C-unwind" fn lua_absindex(state: &State, index: c_int) -> c_int {
    if index > 0 || index <= REGISTRY_INDEX { index } else { lua_gettop(state) + 1 + index }
}

pub extern "C-unwind" fn lua_gettop(state: &State) -> c_int {
    state.stack.height() as c_int
}

pub extern "C-unwind" fn lua_settop(state: &State, index: c_int) {
    let stack = &state.stack;
    let top = if index >= 0 { stack.base() + index as usize } else { stack.start_of_last(!index) };
    if top < state.end_of_closing.get() {
        state.attempt(|| close_down_to(state, top));
    }
    stack.resize(top);
}

#[cold]
fn close_down_to(state: &State, lowest: usize) -> Outcome {
    while let Some(value) = state.take_closing(lowest) {
        state.operate(|thread| close_value(thread, value, Value::NIL))?;
    }
    Ok(())
}

pub extern "C-unwind" fn lua_pushvalue(state: &State, index: c_int) {
    state.stack.push(state.value(index));
}

pub extern "C-unwind" fn lua_rotate(state: &State, index: c_int, by: c_int) {
    state.stack.position(index).inspect(|&start| state.stack.rotate(start, by));
}

pub extern "C-unwind" fn lua_copy(state: &State, from: c_int, to: c_int) {
    state.replace(to, state.value(from));
}

pub extern "C-unwind" fn lua_checkstack(state: &State, more: c_int) -> c_int {
    let more = more.max(0) as usize;
    (state.stack.top() + more < MAX_STACK && state.stack.reserve(more)).into()
}

pub extern "C-unwind" fn lua_xmove(from: &State, to: &State, count: c_int) {
    if !std::ptr::eq(from, to) {
        let start = from.stack.start_of_last(count);
        (start..from.stack.top()).for_each(|position| to.stack.push(from.stack.get(position)));
        from.stack.truncate(start);
    }
}

pub extern "C-unwind" fn lua_toclose(state: &State, index: c_int) {
    let Some(position) = state.stack.position(index).filter(|_| state.value(index).is_truthy()) else { return };
    if metamethod(state.thread(), state.value(index), Event::Close).is_nil() {
        state.leave(state.error("variable '(C temporary)' got a non-closable value"));
    }
    state.closing.borrow_mut().push(position);
    state.end_of_closing.set(position + 1);
}

pub extern "C-unwind" fn lua_closeslot(state: &State, index: c_int) {
    if let Some(position) = state.stack.position(index) {
        state.attempt(|| close_down_to(state, position));
        state.stack.set(position, Value::NIL);
    }
}
