//! Taking the process's standard streams for a protocol, so that nothing else can read or write them.

use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, AsRawFd, RawFd};

pub use crate::system::redirect::{Captured, Taken};

fn checked(result: libc::c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn replace(stream: RawFd, with: &impl AsRawFd) -> io::Result<()> {
    // SAFETY: a standard stream's descriptor stays open, and nothing owns it.
    checked(unsafe { libc::dup2(with.as_raw_fd(), stream) })
}

fn capture(stream: RawFd) -> io::Result<Captured> {
    let (reader, writer) = io::pipe()?;
    // SAFETY: the descriptor is open.
    checked(unsafe { libc::fcntl(reader.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) })?;
    replace(stream, &writer).map(|()| Captured(reader))
}

/// From now on, standard input is empty.
pub fn take_standard_streams() -> io::Result<Taken> {
    let (input, output) = (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
    replace(libc::STDIN_FILENO, &io::pipe()?.0)?;
    let (printed, complained) = (capture(libc::STDOUT_FILENO)?, capture(libc::STDERR_FILENO)?);
    Ok(Taken { input: input.into(), output: output.into(), printed, complained })
}

impl Captured {
    /// Waits until there is something to read, or never will be.
    pub fn wait(&self) {
        let mut request = libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: there is one request.
        unsafe { libc::poll(&raw mut request, 1, -1) };
    }

    /// Reads what is there without waiting. It gives none once every writer has gone.
    pub fn read_ready(&self, buffer: &mut [u8]) -> Option<usize> {
        match (&self.0).read(buffer) {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Some(0),
            result => result.ok().filter(|&count| count > 0),
        }
    }
}
