//! What `io`, `os` and `lfs` need from the operating system, behaving as C's library does since Lua programs rely on
//! that. Nothing here knows of values or the heap.

pub mod calendar;
pub mod locale;
pub mod process;
pub mod shared;
pub mod stream;
pub mod strftime;
mod waiting;
pub mod zone;

use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// How many names are tried for a temporary file before giving up.
const TEMPORARY_NAME_ATTEMPTS: usize = 100;

/// A Lua string as the system sees it: up to its first zero byte.
pub fn os_string(bytes: &[u8]) -> &OsStr {
    OsStr::from_bytes(&bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())])
}

pub fn path(bytes: &[u8]) -> &Path {
    Path::new(os_string(bytes))
}

/// What C's `strerror` says.
pub fn describe(error: &io::Error) -> String {
    let mut text = error.to_string();
    text.truncate(text.find(" (os error").unwrap_or(text.len()));
    text
}

/// Bits that differ from call to call and from run to run.
pub fn entropy() -> u64 {
    RandomState::new().hash_one(())
}

/// Creates a new file that only its owner can read.
pub fn create_temporary() -> io::Result<(std::fs::File, PathBuf)> {
    let mut attempts = 1;
    loop {
        let path = PathBuf::from(format!("/tmp/lua_{:06x}", entropy() >> 40));
        match std::fs::File::options().read(true).write(true).create_new(true).mode(0o600).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && attempts < TEMPORARY_NAME_ATTEMPTS => {
                attempts += 1;
            }
            result => return Ok((result?, path)),
        }
    }
}

/// Seconds of processor time that the process has used.
pub fn processor_time() -> f64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    (time.tv_sec * 1_000_000 + time.tv_nsec / 1000) as f64 / 1e6
}
