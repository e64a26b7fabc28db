//! Buffers. Each has one slot on the stack, which holds its memory once that has outgrown the buffer itself.

use std::cell::Cell;
use std::ffi::c_int;

use perigord_runtime::Value;

use crate::entering::Outcome;
use crate::functions::access::{string_at, text_of};
use crate::functions::auxiliary::errors::placed_error;
use crate::functions::pushing::push_userdata;
use crate::state::State;
use crate::types::Text;

const OWN_BYTES: usize = 1024;

/// The fields of a `luaL_Buffer`, which its own bytes follow.
#[repr(C)]
pub struct Fields {
    start: Cell<*mut u8>,
    size: Cell<usize>,
    used: Cell<usize>,
    state: *const State,
}

/// A `luaL_Buffer *`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Buffer(*mut Fields);

impl Buffer {
    #[inline(always)]
    fn fields(&self) -> &Fields {
        // SAFETY: only C makes one, and has it initialized before any other use.
        unsafe { &*self.0 }
    }

    #[inline(always)]
    fn state(&self) -> &State {
        // SAFETY: a buffer is used only while its state is.
        unsafe { &*self.fields().state }
    }

    /// The place for `more` bytes. `slot` is the index of the buffer's.
    #[inline(always)]
    fn room(self, more: usize, slot: c_int) -> Outcome<*mut u8> {
        let fields = self.fields();
        if fields.size.get() - fields.used.get() < more {
            self.grow(more, slot)?;
        }
        Ok(fields.start.get().wrapping_add(fields.used.get()))
    }

    #[inline(never)]
    fn grow(self, more: usize, slot: c_int) -> Outcome {
        let (fields, state) = (self.fields(), self.state());
        let needed = fields.used.get().checked_add(more).ok_or_else(|| placed_error(state, b"buffer too large"))?;
        let size = needed.max(2 * fields.size.get());
        let start = push_userdata(state, size, 0)?;
        // SAFETY: the new block is the larger, and the old one is still in its slot.
        unsafe { start.copy_from_nonoverlapping(fields.start.replace(start), fields.used.get()) };
        fields.size.set(size);
        let block = state.stack.pop();
        state.replace(slot, block);
        Ok(())
    }

    #[inline(always)]
    fn add(self, bytes: &[u8], slot: c_int) -> Outcome {
        // SAFETY: there is room for them.
        unsafe { self.room(bytes.len(), slot)?.copy_from(bytes.as_ptr(), bytes.len()) };
        self.fields().used.update(|used| used + bytes.len());
        Ok(())
    }
}

pub extern "C" fn luaL_buffinit(state: &State, buffer: Buffer) {
    let (start, size) = (Cell::new(buffer.0.wrapping_add(1).cast()), Cell::new(OWN_BYTES));
    // SAFETY: only C makes one.
    unsafe { buffer.0.write(Fields { start, size, used: Cell::new(0), state }) };
    state.stack.push(Value::word(buffer.0.addr() as u64));
}

pub extern "C" fn luaL_buffinitsize(state: &State, buffer: Buffer, size: usize) -> *mut u8 {
    luaL_buffinit(state, buffer);
    luaL_prepbuffsize(buffer, size)
}

pub extern "C" fn luaL_prepbuffsize(buffer: Buffer, size: usize) -> *mut u8 {
    buffer.state().attempt(|| buffer.room(size, -1))
}

pub extern "C" fn luaL_addlstring(buffer: Buffer, text: Text, length: usize) {
    buffer.state().attempt(|| buffer.add(text.counted(length), -1));
}

pub extern "C" fn luaL_addstring(buffer: Buffer, text: Text) {
    buffer.state().attempt(|| buffer.add(text.bytes(), -1));
}

pub extern "C" fn luaL_addvalue(buffer: Buffer) {
    let state = buffer.state();
    state.attempt(|| string_at(state, -1)?.map_or(Ok(()), |string| buffer.add(string.bytes(), -2)));
    state.stack.pop();
}

pub extern "C" fn luaL_pushresult(buffer: Buffer) {
    let (state, fields) = (buffer.state(), buffer.fields());
    let string = state.attempt(|| state.push_bytes(Text::at(fields.start.get()).counted(fields.used.get())));
    state.stack.pop();
    state.replace(-1, Value::str(string));
}

pub extern "C" fn luaL_pushresultsize(buffer: Buffer, more: usize) {
    buffer.fields().used.update(|used| used + more);
    luaL_pushresult(buffer);
}

fn replaced(text: Text, old: Text, new: Text) -> Vec<u8> {
    perigord_lang_lua::extending::replace(text.bytes(), old.bytes(), new.bytes())
}

pub extern "C" fn luaL_addgsub(buffer: Buffer, text: Text, old: Text, new: Text) {
    buffer.state().attempt(|| buffer.add(&replaced(text, old, new), -1));
}

pub extern "C" fn luaL_gsub(state: &State, text: Text, old: Text, new: Text) -> Text {
    text_of(state, state.attempt(|| state.push_bytes(&replaced(text, old, new))))
}
