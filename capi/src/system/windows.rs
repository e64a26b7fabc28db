//! The same as on Unix. A module shares files and `errno` only if it uses the same C library as the program.

use std::ffi::{CStr, c_int};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::{AsRawHandle, IntoRawHandle};
use std::ptr::{null, null_mut};

use libc::FILE;
use perigord_lang_lua::extending::descriptors::{Borrowed, Owned};
use perigord_lang_lua::extending::{errors, os_string};
use windows_sys::Win32::Foundation::FreeLibrary;
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress, LoadLibraryExW};

use crate::types::Opaque;

unsafe extern "C" {
    safe fn __acrt_iob_func(number: u32) -> *mut FILE;
    safe fn _errno() -> *mut c_int;
    fn _setmode(descriptor: c_int, mode: c_int) -> c_int;
    pub fn clearerr(file: *mut FILE);
    #[link_name = "_lock_file"]
    pub fn flockfile(file: *mut FILE);
    #[link_name = "_unlock_file"]
    pub fn funlockfile(file: *mut FILE);
    #[link_name = "getc"]
    pub fn getc_unlocked(file: *mut FILE) -> c_int;
    #[link_name = "_fseeki64"]
    pub fn seek(file: *mut FILE, offset: i64, whence: c_int) -> c_int;
    #[link_name = "_ftelli64"]
    pub fn tell(file: *mut FILE) -> i64;
}

pub fn standard_file(number: i32) -> *mut FILE {
    __acrt_iob_func(number as u32)
}

pub fn file_of(descriptor: Owned, mode: &CStr, is_text: bool) -> *mut FILE {
    // SAFETY: the handle is open, and becomes C's only if that takes it.
    unsafe {
        let number = libc::open_osfhandle(descriptor.as_raw_handle() as isize, if is_text { libc::O_TEXT } else { 0 });
        if number < 0 {
            return null_mut();
        }
        let _ = descriptor.into_raw_handle();
        libc::fdopen(number, mode.as_ptr())
    }
}

/// Only `lfs.lock` asks, and a file that C has cannot be locked so.
pub unsafe fn descriptor_of<'a>(_file: *mut FILE) -> io::Result<Borrowed<'a>> {
    Err(io::ErrorKind::Unsupported.into())
}

pub unsafe fn set_text(file: *mut FILE, is_text: bool) {
    // SAFETY: the file is open. What is in its buffer was written in the old mode.
    unsafe {
        libc::fflush(file);
        _setmode(libc::fileno(file), if is_text { libc::O_TEXT } else { libc::O_BINARY });
    }
}

pub fn errno() -> io::Error {
    // SAFETY: it is the address of this thread's number.
    errors::from_number(unsafe { *_errno() })
}

pub fn ending(status: c_int) -> (&'static str, c_int) {
    ("exit", status)
}

#[derive(PartialEq)]
pub struct Library(Opaque);

fn symbol(library: Opaque, name: &CStr) -> Option<Opaque> {
    // SAFETY: the handle is open.
    unsafe { GetProcAddress(library, name.as_ptr().cast()) }.map(|function| function as Opaque)
}

impl Library {
    /// No library's symbols are seen by one that does not name it.
    pub fn open(path: &CStr, _is_global: bool) -> Option<Library> {
        let path: Vec<_> = os_string(path.to_bytes()).encode_wide().chain([0]).collect();
        // SAFETY: whoever allowed C modules trusts what they run as they are loaded.
        Some(unsafe { LoadLibraryExW(path.as_ptr(), null_mut(), 0) }).filter(|it| !it.is_null()).map(Library)
    }

    pub fn symbol(&self, name: &CStr) -> Option<Opaque> {
        symbol(self.0, name)
    }

    pub fn symbol_of_program(name: &CStr) -> Option<Opaque> {
        // SAFETY: with no name, it gives the program.
        symbol(unsafe { GetModuleHandleW(null()) }, name)
    }
}

/// The reason, if the modules that have been loaded would not call this program.
pub fn wrong_linkage() -> Option<&'static str> {
    // SAFETY: the name ends with a zero.
    let library = unsafe { GetModuleHandleW(windows_sys::w!("lua54.dll")) };
    (!library.is_null() && symbol(library, c"perigord_forwards").is_none())
        .then_some("it has found another Lua's lua54.dll; put Perigord's beside the program")
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: this is the handle's only use for that, and the engine that could call into it is going.
        unsafe { FreeLibrary(self.0) };
    }
}

pub fn last_error() -> Vec<u8> {
    const MODULE_NOT_FOUND: i32 = 126;
    let error = io::Error::last_os_error();
    let hint =
        (error.raw_os_error() == Some(MODULE_NOT_FOUND)).then_some("; is Perigord's lua54.dll beside the program?");
    format!("{error}{}", hint.unwrap_or_default()).into()
}
