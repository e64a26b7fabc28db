//! Executable pages on Unix.
//!
//! macOS wants them mapped with `MAP_JIT`. On Apple silicon their protection then never changes: each thread sees them
//! as either writable or executable, and switches between the two.

use std::io;
use std::ops::Range;
use std::ptr::{null_mut, with_exposed_provenance_mut};

use libc::{PROT_EXEC, PROT_NONE, PROT_READ, PROT_WRITE};

const SWITCHES_BY_THREAD: bool = cfg!(all(target_os = "macos", target_arch = "aarch64"));
#[cfg(target_os = "macos")]
const JIT: (libc::c_int, libc::c_int) = (libc::MAP_JIT, PROT_WRITE);
#[cfg(not(target_os = "macos"))]
const JIT: (libc::c_int, libc::c_int) = (0, 0);

/// Pages that are executable.
pub struct Mapping(Range<usize>);

impl Mapping {
    pub fn new(length: usize) -> io::Result<Mapping> {
        let (flags, protection) = (libc::MAP_PRIVATE | libc::MAP_ANON | JIT.0, PROT_READ | PROT_EXEC | JIT.1);
        // SAFETY: the system chooses addresses that are free.
        let start = unsafe { libc::mmap(null_mut(), length, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let mapping = Mapping(start.expose_provenance()..start.addr() + length);
        if !SWITCHES_BY_THREAD {
            // SAFETY: the pages are new.
            unsafe { protect(&mapping.0, PROT_READ | PROT_EXEC) }?;
        }
        Ok(mapping)
    }

    pub fn addresses(&self) -> Range<usize> {
        self.0.clone()
    }

    /// No target makes unwind tables here.
    pub unsafe fn register(&mut self, _address: usize, _length: usize) {}

    pub fn unregister(&mut self, _address: usize) {}
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: the mapping is its own.
        unsafe { libc::munmap(with_exposed_provenance_mut(self.0.start), self.0.len()) };
    }
}

/// It has a page that holds nothing, on which to try whether memory may still become executable.
pub struct Writer(Option<Mapping>);

impl Writer {
    pub fn new() -> io::Result<Writer> {
        (!SWITCHES_BY_THREAD).then(|| Mapping::new(1)).transpose().map(Writer)
    }

    /// Runs `write` while a range is writable.
    ///
    /// # Safety
    /// Its pages are in a [`Mapping`] of the caller's, and no other thread runs them.
    pub unsafe fn write(&self, range: &Range<usize>, write: impl FnOnce()) -> io::Result<()> {
        let Some(trial) = &self.0 else {
            protect_from_thread(false);
            write();
            protect_from_thread(true);
            return Ok(());
        };
        // A process may give up the right to make code at any time. To learn that only after a write would leave the code
        // that shares its pages unable to run.
        // SAFETY: nothing uses the trial's page, and the rest is the caller's promise.
        unsafe {
            protect(&trial.0, PROT_NONE)?;
            protect(&trial.0, PROT_READ | PROT_EXEC)?;
            protect(range, PROT_READ | PROT_WRITE)?;
            write();
            protect(range, PROT_READ | PROT_EXEC)
        }
    }
}

fn protect_from_thread(_is_protected: bool) {
    #[cfg(all(target_os = "macos", target_arch = "aarch64"))]
    // SAFETY: the thread runs no generated code until it has switched back.
    unsafe {
        libc::pthread_jit_write_protect_np(_is_protected.into());
    }
}

/// Changes the protection of the pages that hold a range.
///
/// # Safety
/// They must be the caller's own, and nothing may use them in a way that the new protection forbids.
unsafe fn protect(range: &Range<usize>, protection: libc::c_int) -> io::Result<()> {
    // SAFETY: `sysconf` has no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let start = range.start / page * page;
    // SAFETY: the caller's promise.
    match unsafe { libc::mprotect(with_exposed_provenance_mut(start), range.end - start, protection) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
