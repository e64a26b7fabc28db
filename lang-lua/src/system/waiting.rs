//! System calls that may wait. Only Ctrl-C, or the end of the command's time, makes one fail as interrupted; after any other
//! signal it is made again.

use std::os::fd::BorrowedFd;

use perigord_runtime::signals::should_stop_waiting;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, Result};

/// A pipe that is ready takes this many bytes without waiting, on any system.
const ATOMIC_WRITE: usize = 512;

pub fn retry<T>(mut call: impl FnMut() -> Result<T>) -> Result<T> {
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

pub fn read(descriptor: BorrowedFd, buffer: &mut [u8]) -> Result<usize> {
    if should_stop_waiting() {
        return Err(Errno::INTR);
    }
    transfer(descriptor, PollFlags::IN, || rustix::io::read(descriptor, &mut *buffer))
}

/// Output is not lost to an interrupt unless writing it would wait.
pub fn write(descriptor: BorrowedFd, mut bytes: &[u8]) -> Result<usize> {
    if should_stop_waiting() {
        let is_ready = || poll(&mut [PollFd::new(&descriptor, PollFlags::OUT)], Some(&Timespec::default()));
        if rustix::io::retry_on_intr(is_ready)? == 0 {
            return Err(Errno::INTR);
        }
        bytes = &bytes[..bytes.len().min(ATOMIC_WRITE)];
    }
    transfer(descriptor, PollFlags::OUT, || rustix::io::write(descriptor, bytes))
}
