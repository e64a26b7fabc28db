//! The line editor pastes by three functions of `user32.dll`. Loading that with the program would slow each start,
//! so these stand in for its imports, and load it at the first paste. With MSVC the linker does the same, by `/DELAYLOAD`.

use std::ptr::null_mut;

use windows_sys::Win32::Foundation::FARPROC;
use windows_sys::Win32::System::LibraryLoader::{GetProcAddress, LOAD_LIBRARY_SEARCH_SYSTEM32, LoadLibraryExA};

/// Each gives zero if it fails, as they do if the library is missing.
macro_rules! deferred {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        const _: () = {
            type Function = unsafe extern "system" fn($($type),*) -> $result;

            #[unsafe(export_name = stringify!($name))]
            unsafe extern "system" fn forward($($argument: $type),*) -> $result {
                // SAFETY: the names end in a zero, and the library's function has this type.
                unsafe {
                    let module = LoadLibraryExA(c"user32.dll".as_ptr().cast(), null_mut(), LOAD_LIBRARY_SEARCH_SYSTEM32);
                    let address = GetProcAddress(module, concat!(stringify!($name), "\0").as_ptr());
                    let function = std::mem::transmute::<FARPROC, Option<Function>>(address);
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
