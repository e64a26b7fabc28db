//! Open files. Only Ctrl-C, or the end of the command's time, makes a call that waits fail as interrupted; after any other
//! signal it is made again.

use std::io::{self, SeekFrom};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use perigord_runtime::signals::should_stop_waiting;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{self, OFlags};
use rustix::io::{Errno, Result};

use crate::system::stream::Mode;

/// A pipe that is ready takes this many bytes without waiting, on any system.
const ATOMIC_WRITE: usize = 512;

/// Whether the lines of a file that is opened as text end with CR and LF.
pub const HAS_TEXT_MODE: bool = false;

pub type Owned = OwnedFd;
pub type Borrowed<'a> = BorrowedFd<'a>;

pub fn borrow(descriptor: &Owned) -> Borrowed<'_> {
    descriptor.as_fd()
}

/// Input is 0, output 1 and errors 2.
pub fn standard(number: i32) -> io::Result<Borrowed<'static>> {
    Ok([rustix::stdio::stdin(), rustix::stdio::stdout(), rustix::stdio::stderr()][number as usize])
}

pub fn own(file: impl Into<OwnedFd>) -> Owned {
    file.into()
}

pub fn open(path: &Path, mode: Mode) -> io::Result<Owned> {
    let mut flags = if mode.reads { if mode.writes { OFlags::RDWR } else { OFlags::RDONLY } } else { OFlags::WRONLY };
    flags.set(OFlags::CREATE | OFlags::TRUNC, mode.truncates);
    flags |= if mode.appends { OFlags::CREATE | OFlags::APPEND } else { OFlags::empty() };
    Ok(retry(|| fs::open(path, flags | OFlags::CLOEXEC, 0o666.into()))?)
}

pub fn seek(descriptor: Borrowed, to: SeekFrom) -> io::Result<u64> {
    let to = match to {
        SeekFrom::Start(position) => fs::SeekFrom::Start(position),
        SeekFrom::Current(distance) => fs::SeekFrom::Current(distance),
        SeekFrom::End(distance) => fs::SeekFrom::End(distance),
    };
    Ok(fs::seek(descriptor, to)?)
}

fn retry<T>(mut call: impl FnMut() -> Result<T>) -> Result<T> {
    loop {
        match call() {
            Err(Errno::INTR) if !should_stop_waiting() => {}
            result => return result,
        }
    }
}

/// Waits even on a descriptor that another process has made non-blocking.
fn transfer(descriptor: BorrowedFd, ready: PollFlags, mut call: impl FnMut() -> Result<usize>) -> Result<usize> {
    loop {
        match retry(&mut call) {
            Err(Errno::AGAIN) => retry(|| poll(&mut [PollFd::new(&descriptor, ready)], None))?,
            result => return result,
        };
    }
}

pub fn read(descriptor: BorrowedFd, buffer: &mut [u8]) -> io::Result<usize> {
    if should_stop_waiting() {
        return Err(Errno::INTR.into());
    }
    Ok(transfer(descriptor, PollFlags::IN, || rustix::io::read(descriptor, &mut *buffer))?)
}

/// Output is not lost to an interrupt unless writing it would wait.
pub fn write(descriptor: BorrowedFd, mut bytes: &[u8]) -> io::Result<usize> {
    if should_stop_waiting() {
        let is_ready = || poll(&mut [PollFd::new(&descriptor, PollFlags::OUT)], Some(&Timespec::default()));
        if rustix::io::retry_on_intr(is_ready)? == 0 {
            return Err(Errno::INTR.into());
        }
        bytes = &bytes[..bytes.len().min(ATOMIC_WRITE)];
    }
    Ok(transfer(descriptor, PollFlags::OUT, || rustix::io::write(descriptor, bytes))?)
}
