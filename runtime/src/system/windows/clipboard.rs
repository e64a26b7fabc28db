//! The line editor pastes by three functions of `user32.dll`. Loading that with the program would slow each start,
//! so these stand in for its imports, and load it at the first paste. With MSVC the linker does the same, by `/DELAYLOAD`.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

const LOAD_LIBRARY_SEARCH_SYSTEM32: u32 = 0x800;

unsafe extern "system" {
    fn LoadLibraryExA(name: *const c_char, file: *mut c_void, flags: u32) -> *mut c_void;
    fn GetProcAddress(module: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// Each gives zero if it fails, as they do if the library is missing.
macro_rules! deferred {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        const _: () = {
            type Function = unsafe extern "system" fn($($type),*) -> $result;

            #[unsafe(export_name = stringify!($name))]
            unsafe extern "system" fn forward($($argument: $type),*) -> $result {
                // SAFETY: the names end in a zero, and the library's function has this type.
                unsafe {
                    let module = LoadLibraryExA(c"user32.dll".as_ptr(), null_mut(), LOAD_LIBRARY_SEARCH_SYSTEM32);
                    let address = GetProcAddress(module, concat!(stringify!($name), "\0").as_ptr().cast());
                    let function = std::mem::transmute::<*mut c_void, Option<Function>>(address);
                    function.map_or(0, |function| function($($argument),*))
                }
            }

            #[used]
            #[unsafe(export_name = concat!("__imp_", stringify!($name)))]
            static IMPORT: Function = forward;
        };
    )*};
}

deferred! {
    OpenClipboard(window: usize) -> i32;
    CloseClipboard() -> i32;
    GetClipboardData(format: u32) -> usize;
}
