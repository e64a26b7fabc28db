//! Files and directories by their names.

use std::fs::{File, FileTimes, Metadata, OpenOptions};
use std::io;
use std::os::windows::fs::{OpenOptionsExt, symlink_dir, symlink_file};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::descriptors::Borrowed;
use super::errors::{EXISTS, from_number};
use crate::system::{Attributes, Lock};

const WRITE_ATTRIBUTES: u32 = 0x100;
/// It lets a directory be opened.
const BACKUP_SEMANTICS: u32 = 0x0200_0000;
/// Wine's answer to unlocking what is not locked, and Rust's library unlocks twice.
const LOCK_VIOLATION: i32 = 33;

/// The directory is the user's own.
pub fn temporary() -> (PathBuf, OpenOptions) {
    (std::env::temp_dir(), File::options())
}

pub fn make_directory(path: &Path) -> io::Result<()> {
    std::fs::create_dir(path)
}

pub fn rename(from: PathBuf, to: PathBuf) -> io::Result<()> {
    // Windows would put the directory in the file's place.
    if from.is_dir() && to.is_file() { Err(from_number(EXISTS)) } else { std::fs::rename(from, to) }
}

pub fn symlink(old: &Path, new: &Path) -> io::Result<()> {
    if new.parent().unwrap_or(new).join(old).is_dir() { symlink_dir(old, new) } else { symlink_file(old, new) }
}

/// As C's `stat` makes them up.
pub fn attributes(path: &Path, metadata: &Metadata) -> Attributes {
    let seconds = |time: io::Result<SystemTime>| {
        time.ok().and_then(|it| jiff::Timestamp::try_from(it).ok()).map_or(0, |it| it.as_second())
    };
    let runs =
        path.extension().is_some_and(|end| ["exe", "com", "bat", "cmd"].iter().any(|it| end.eq_ignore_ascii_case(it)));
    let permissions = if metadata.permissions().readonly() { 0o444 } else { 0o666 }
        | if runs || metadata.is_dir() { 0o111 } else { 0 };
    let letter = std::path::absolute(path).ok().map(|it| it.as_os_str().as_encoded_bytes()[0].to_ascii_uppercase());
    let drive = letter.filter(u8::is_ascii_uppercase).map_or(0, |letter| i64::from(letter - b'A'));
    let numbers = vec![
        ("dev", drive),
        ("ino", 0),
        ("nlink", 1),
        ("uid", 0),
        ("gid", 0),
        ("rdev", drive),
        ("access", seconds(metadata.accessed())),
        ("modification", seconds(metadata.modified())),
        ("change", seconds(metadata.created())),
        ("size", metadata.len() as i64),
    ];
    let kind = match metadata.file_type() {
        kind if kind.is_symlink() => "link",
        kind if kind.is_dir() => "directory",
        _ => "file",
    };
    Attributes { kind, permissions, numbers }
}

pub fn touch(path: &Path, times: Option<[i64; 2]>) -> io::Result<()> {
    let at = |seconds: i64| UNIX_EPOCH.checked_add(Duration::from_secs(seconds.try_into().ok()?));
    let [accessed, modified] = times.map_or([Some(SystemTime::now()); 2], |times| times.map(at));
    let times = accessed
        .zip(modified)
        .map(|(accessed, modified)| FileTimes::new().set_accessed(accessed).set_modified(modified));
    let file = File::options().access_mode(WRITE_ATTRIBUTES).custom_flags(BACKUP_SEMANTICS).open(path)?;
    file.set_times(times.ok_or(io::ErrorKind::InvalidInput)?)
}

pub fn lock(descriptor: Borrowed, lock: Lock) -> io::Result<()> {
    match lock {
        Lock::Shared => Ok(descriptor.try_lock_shared()?),
        Lock::Exclusive => Ok(descriptor.try_lock()?),
        Lock::Release => match descriptor.unlock() {
            Err(error) if error.raw_os_error() == Some(LOCK_VIOLATION) => Ok(()),
            released => released,
        },
    }
}

pub fn make_lock_file(path: &Path) -> io::Result<()> {
    File::create_new(path).map(drop)
}

pub fn names(path: &Path) -> io::Result<impl Iterator<Item = Vec<u8>> + use<>> {
    let names = path.read_dir()?.map_while(|entry| Some(entry.ok()?.file_name().into_encoded_bytes()));
    Ok([".", ".."].map(Vec::from).into_iter().chain(names))
}
