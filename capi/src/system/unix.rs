//! Shared libraries and C's files on Linux and macOS.

use std::ffi::{CStr, c_int};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, IntoRawFd};

use libc::FILE;
pub use libc::{clearerr, fseeko as seek, ftello as tell};
use perigord_lang_lua::extending::descriptors::{Borrowed, Owned};

use crate::types::{Opaque, Text};

unsafe extern "C" {
    #[cfg_attr(target_os = "macos", link_name = "__stdinp")]
    static stdin: *mut FILE;
    #[cfg_attr(target_os = "macos", link_name = "__stdoutp")]
    static stdout: *mut FILE;
    #[cfg_attr(target_os = "macos", link_name = "__stderrp")]
    static stderr: *mut FILE;
    pub fn flockfile(file: *mut FILE);
    pub fn funlockfile(file: *mut FILE);
    pub fn getc_unlocked(file: *mut FILE) -> c_int;
}

pub fn standard_file(number: i32) -> *mut FILE {
    // SAFETY: C's library has set these before any code runs.
    (unsafe { [stdin, stdout, stderr] })[number as usize]
}

/// Null if that fails.
pub fn file_of(descriptor: Owned, mode: &CStr, _is_text: bool) -> *mut FILE {
    // SAFETY: the descriptor is open, and becomes the file's only if there is one.
    let file = unsafe { libc::fdopen(descriptor.as_raw_fd(), mode.as_ptr()) };
    (!file.is_null()).then(|| descriptor.into_raw_fd());
    file
}

/// # Safety
/// The file is open for as long as the result is used.
pub unsafe fn descriptor_of<'a>(file: *mut FILE) -> io::Result<Borrowed<'a>> {
    // SAFETY: the caller's promise.
    unsafe { Some(libc::fileno(file)).filter(|&it| it >= 0).map(|it| BorrowedFd::borrow_raw(it)).ok_or_else(errno) }
}

/// # Safety
/// The file is open.
pub unsafe fn set_text(_file: *mut FILE, _is_text: bool) {}

pub fn errno() -> io::Error {
    io::Error::last_os_error()
}

/// How a command ended, by what `system` has returned.
pub fn ending(status: c_int) -> (&'static str, c_int) {
    match () {
        () if libc::WIFEXITED(status) => ("exit", libc::WEXITSTATUS(status)),
        () if libc::WIFSIGNALED(status) => ("signal", libc::WTERMSIG(status)),
        () => ("exit", status),
    }
}

#[derive(PartialEq)]
pub struct Library(Opaque);

fn symbol(library: Opaque, name: &CStr) -> Option<Opaque> {
    // SAFETY: the handle is open, or stands for the whole program.
    Some(unsafe { libc::dlsym(library, name.as_ptr()) }).filter(|address| !address.is_null())
}

impl Library {
    pub fn open(path: &CStr, is_global: bool) -> Option<Library> {
        let scope = if is_global { libc::RTLD_GLOBAL } else { libc::RTLD_LOCAL };
        // SAFETY: whoever allowed C modules trusts what they run as they are loaded.
        Some(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW | scope) }).filter(|it| !it.is_null()).map(Library)
    }

    pub fn symbol(&self, name: &CStr) -> Option<Opaque> {
        symbol(self.0, name)
    }

    pub fn symbol_of_program(name: &CStr) -> Option<Opaque> {
        symbol(libc::RTLD_DEFAULT, name)
    }
}

/// The reason, if the modules that have been loaded would not call this program. Here they name no library for the API.
pub fn wrong_linkage() -> Option<&'static str> {
    None
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: this is the handle's only use for that, and the engine that could call into it is going.
        unsafe { libc::dlclose(self.0) };
    }
}

/// Why a library or a symbol was just not found.
pub fn last_error() -> Vec<u8> {
    // SAFETY: it has no preconditions.
    Text::at(unsafe { libc::dlerror() }.cast()).bytes().to_vec()
}
