//! The types and the numbers that the headers define.

use std::ffi::{CStr, c_char, c_int, c_void};

use perigord_lang_lua::semantics::{ERROR_IN_HANDLER, NO_MEMORY};
use perigord_lang_lua::state::Type;
use perigord_runtime::Value;

use crate::state::State;

pub type CFunction = extern "C-unwind" fn(&State) -> c_int;
pub type Continuation = extern "C-unwind" fn(&State, status: c_int, context: isize) -> c_int;
pub type Reader = extern "C-unwind" fn(&State, data: Opaque, size: &mut usize) -> *const u8;
pub type Writer = extern "C-unwind" fn(&State, bytes: *const u8, size: usize, data: Opaque) -> c_int;
pub type Warner = extern "C-unwind" fn(data: Opaque, message: Text, continues: c_int);

/// A pointer that is only passed on.
pub type Opaque = *mut c_void;

pub const OK: c_int = 0;
pub const YIELD: c_int = 1;
pub const RUNTIME_ERROR: c_int = 2;
pub const SYNTAX_ERROR: c_int = 3;
pub const MEMORY_ERROR: c_int = 4;
pub const HANDLER_ERROR: c_int = 5;
pub const FILE_ERROR: c_int = 6;

pub const NO_TYPE: c_int = -1;

/// The most values that `lua_checkstack` grants one state.
pub const MAX_STACK: usize = 1_000_000;
pub const REGISTRY_INDEX: c_int = -(MAX_STACK as c_int) - 1000;

#[inline(always)]
pub fn type_code(value: Value) -> c_int {
    match Type::of(value) {
        Type::Nil => 0,
        Type::Boolean => 1,
        Type::LightUserdata => 2,
        Type::Number => 3,
        Type::String => 4,
        Type::Table => 5,
        Type::Function => 6,
        Type::Userdata => 7,
        Type::Thread => 8,
    }
}

pub fn type_name(code: c_int) -> &'static CStr {
    let names = [c"nil", c"boolean", c"userdata", c"number", c"string", c"table", c"function", c"userdata", c"thread"];
    names.get(code as usize).unwrap_or(&c"no value")
}

/// An error carries no status, so the two special ones are known by their messages.
pub fn status_of(error: Value, usual: c_int) -> c_int {
    match error.as_str() {
        Some(message) if message.bytes() == NO_MEMORY.as_bytes() => MEMORY_ERROR,
        Some(message) if message.bytes() == ERROR_IN_HANDLER.as_bytes() => HANDLER_ERROR,
        _ => usual,
    }
}

/// A `const char *`, which may be null. One that comes from C is valid for the call that is given it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub(crate) const NULL: Text = Text(std::ptr::null());

    pub(crate) fn of(text: &CStr) -> Text {
        Text(text.as_ptr())
    }

    /// For C to read.
    pub(crate) fn at(address: *const u8) -> Text {
        Text(address.cast())
    }

    pub(crate) fn pointer(self) -> *const c_char {
        self.0
    }

    /// The bytes before its zero.
    pub(crate) fn get(&self) -> Option<&[u8]> {
        // SAFETY: see the type.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.get().unwrap_or_default()
    }

    /// Its first bytes, where the caller has given their number.
    #[inline]
    pub(crate) fn counted(&self, length: usize) -> &[u8] {
        // SAFETY: see the type.
        if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.0.cast(), length) } }
    }

    /// Whether it is the same as a text that ends in its only zero.
    #[inline]
    pub(crate) fn is(self, terminated: &[u8]) -> bool {
        // SAFETY: both end in a zero.
        !self.0.is_null() && unsafe { libc::strcmp(self.0, terminated.as_ptr().cast()) == 0 }
    }
}

/// Where a caller wants a result, if it does.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    #[inline(always)]
    pub(crate) fn set(&self, value: T) {
        if !self.0.is_null() {
            // SAFETY: only C makes one.
            unsafe { self.0.write(value) };
        }
    }
}

/// A C array that ends at an item with a null name.
#[repr(transparent)]
pub struct List<T>(*const T);

impl<T: Copy> List<T> {
    pub(crate) fn items(&self, name: impl Fn(T) -> Text) -> impl Iterator<Item = T> {
        // SAFETY: only C makes one, and nothing is read beyond its end.
        (0..).map(|index| unsafe { self.0.add(index).read() }).take_while(move |&item| !name(item).0.is_null())
    }
}
