//! Files and directories by their names.

pub use std::fs::rename;
use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io;
pub use std::os::unix::fs::symlink;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Dir, FileType, FlockOperation, Mode, OFlags, Timespec, Timestamps, UTIME_NOW};

use super::descriptors::Borrowed;
use crate::system::{Attributes, Lock};

/// Where temporary files go, and how they are kept private.
pub fn temporary() -> (PathBuf, OpenOptions) {
    ("/tmp".into(), File::options().mode(0o600).clone())
}

pub fn make_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o775).create(path)
}

fn kind(metadata: &Metadata) -> &'static str {
    match FileType::from_raw_mode(metadata.mode() as _) {
        FileType::RegularFile => "file",
        FileType::Directory => "directory",
        FileType::Symlink => "link",
        FileType::Socket => "socket",
        FileType::Fifo => "named pipe",
        FileType::CharacterDevice => "char device",
        FileType::BlockDevice => "block device",
        FileType::Unknown => "other",
    }
}

pub fn attributes(_path: &Path, metadata: &Metadata) -> Attributes {
    let numbers = vec![
        ("dev", metadata.dev() as i64),
        ("ino", metadata.ino() as i64),
        ("nlink", metadata.nlink() as i64),
        ("uid", metadata.uid().into()),
        ("gid", metadata.gid().into()),
        ("rdev", metadata.rdev() as i64),
        ("access", metadata.atime()),
        ("modification", metadata.mtime()),
        ("change", metadata.ctime()),
        ("size", metadata.size() as i64),
        ("blocks", metadata.blocks() as i64),
        ("blksize", metadata.blksize() as i64),
    ];
    Attributes { kind: kind(metadata), permissions: metadata.mode(), numbers }
}

/// Sets the times of the last access and the last change to these seconds, or else to now.
pub fn touch(path: &Path, times: Option<[i64; 2]>) -> io::Result<()> {
    let now = [Timespec { tv_sec: 0, tv_nsec: UTIME_NOW }; 2];
    let [last_access, last_modification] =
        times.map_or(now, |times| times.map(|tv_sec| Timespec { tv_sec, tv_nsec: 0 }));
    Ok(rustix::fs::utimensat(CWD, path, &Timestamps { last_access, last_modification }, AtFlags::empty())?)
}

/// It does not wait.
pub fn lock(descriptor: Borrowed, lock: Lock) -> io::Result<()> {
    let operation = match lock {
        Lock::Shared => FlockOperation::NonBlockingLockShared,
        Lock::Exclusive => FlockOperation::NonBlockingLockExclusive,
        Lock::Release => FlockOperation::NonBlockingUnlock,
    };
    Ok(rustix::fs::fcntl_lock(descriptor, operation)?)
}

/// It fails if there is one.
pub fn make_lock_file(path: &Path) -> io::Result<()> {
    symlink("lock", path)
}

/// The names in a directory, `.` and `..` among them.
pub fn names(path: &Path) -> io::Result<impl Iterator<Item = Vec<u8>> + use<>> {
    let directory = rustix::fs::open(path, OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    Ok(Dir::new(directory)?.map_while(|entry| Some(entry.ok()?.file_name().to_bytes().to_vec())))
}
