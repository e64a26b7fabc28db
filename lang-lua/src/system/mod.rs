//! What `io`, `os` and `lfs` need from the operating system, behaving as C's library does since Lua programs rely on
//! that. Nothing here knows of values or the heap. `unix` and `windows` offer the same, and only the first documents it.

pub mod calendar;
pub mod locale;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod platform;
pub mod shared;
pub mod stream;
pub mod strftime;
pub mod zone;

use std::borrow::Cow;
use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};

pub use self::platform::{descriptors, errors, files, modules, process, processor_time, start_clock};

/// How many names are tried for a temporary file before giving up.
const TEMPORARY_NAME_ATTEMPTS: usize = 100;

/// What `lfs.attributes` tells of a file.
pub struct Attributes {
    pub kind: &'static str,
    /// The nine bits of Unix.
    pub permissions: u32,
    /// By their names in `lfs`. It has the permissions after the first [`Attributes::BEFORE_PERMISSIONS`].
    pub numbers: Vec<(&'static str, i64)>,
}

impl Attributes {
    pub const BEFORE_PERMISSIONS: usize = 10;
}

#[derive(Clone, Copy)]
pub enum Lock {
    Shared,
    Exclusive,
    Release,
}

/// A Lua string as the system sees it: up to its first zero byte.
pub fn os_string(bytes: &[u8]) -> Cow<'_, OsStr> {
    platform::os_string(&bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())])
}

pub fn path(bytes: &[u8]) -> PathBuf {
    Path::new(&os_string(bytes)).to_owned()
}

/// Bits that differ from call to call and from run to run.
pub fn entropy() -> u64 {
    RandomState::new().hash_one(())
}

/// Creates a new file that only its owner can read.
pub fn create_temporary() -> io::Result<(std::fs::File, PathBuf)> {
    let mut attempts = 1;
    loop {
        let (directory, mut options) = files::temporary();
        let path = directory.join(format!("lua_{:06x}", entropy() >> 40));
        match options.read(true).write(true).create_new(true).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists && attempts < TEMPORARY_NAME_ATTEMPTS => {
                attempts += 1;
            }
            result => return Ok((result?, path)),
        }
    }
}
