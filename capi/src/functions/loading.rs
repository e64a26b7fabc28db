//! Chunks.

use std::ffi::c_int;

use perigord_lang_lua::chunk;
use perigord_lang_lua::semantics::{self, NO_MEMORY, unyielding};
use perigord_lang_lua::state::globals;
use perigord_runtime::{Closure, Gc, MAX_STRING_LENGTH, Thread, Thrown, Value};

use crate::entering::Outcome;
use crate::functions::calls::protected;
use crate::state::State;
use crate::types::{OK, Opaque, Reader, SYNTAX_ERROR, Text, Writer, status_of};

/// A function, or a status and a message.
pub(crate) type Loaded = Result<Gc<Closure>, (c_int, Vec<u8>)>;

/// Pushes what `load` gives, or else its error, and gives the status.
pub(crate) fn push_loaded(state: &State, load: impl FnOnce(&Thread) -> Result<Loaded, Thrown>) -> Outcome<c_int> {
    let mut status = OK;
    let protection = protected(state, state.stack.top(), Value::NIL, false, |thread| {
        state.stack.push(load(thread)?.map_or_else(
            |(usual, message)| {
                let message = semantics::string(thread, message);
                status = status_of(message, usual);
                message
            },
            Value::function,
        ));
        Ok(())
    })?;
    Ok(if protection == OK { status } else { protection })
}

pub(crate) fn mode_or_any(mode: &Text) -> &[u8] {
    mode.get().unwrap_or(b"bt")
}

pub(crate) fn load_bytes(thread: &Thread, bytes: &[u8], name: Text, mode: Text) -> Loaded {
    let loaded = chunk::load(thread, bytes, name.get().unwrap_or(b"?"), mode_or_any(&mode), globals(thread));
    loaded.map_err(|message| (SYNTAX_ERROR, message))
}

pub extern "C-unwind" fn lua_load(state: &State, reader: Reader, data: Opaque, name: Text, mode: Text) -> c_int {
    let load = |thread: &Thread| {
        let mut bytes = Vec::new();
        loop {
            let mut size = 0usize;
            let words = [state.word(), data.addr(), (&raw mut size).expose_provenance(), 0];
            let piece = state.call_back(reader as usize, words)?;
            if piece == 0 || size == 0 {
                return Ok(load_bytes(thread, &bytes, name, mode));
            }
            if size > MAX_STRING_LENGTH - bytes.len() || bytes.try_reserve(size).is_err() {
                return Ok(Err((SYNTAX_ERROR, NO_MEMORY.into())));
            }
            bytes.extend(Text::at(piece as *const u8).counted(size));
        }
    };
    state.attempt(|| push_loaded(state, load))
}

pub extern "C-unwind" fn lua_dump(state: &State, writer: Writer, data: Opaque, strip: c_int) -> c_int {
    state.attempt(|| {
        let (thread, function) = (state.thread(), state.value(-1).as_function());
        let Some(bytes) = function.and_then(|function| chunk::dump(thread, function, strip != 0)) else { return Ok(1) };
        let words = [state.word(), bytes.as_ptr().expose_provenance(), bytes.len(), data.addr()];
        state
            .enter_engine(|thread| unyielding(thread, || state.call_back(writer as usize, words)))
            .map(|status| status as c_int)
    })
}
