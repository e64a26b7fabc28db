//! Taking the process's standard streams for a protocol, as on Unix.

use std::fs::File;
use std::io::{self, Read};
use std::os::windows::io::{AsHandle, AsRawHandle, IntoRawHandle};
use std::ptr::null_mut;
use std::time::Duration;

use windows_sys::Win32::System::Console::{STD_ERROR_HANDLE, STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, SetStdHandle};
use windows_sys::Win32::System::Pipes::PeekNamedPipe;

pub use crate::system::redirect::{Captured, Taken};

/// An anonymous pipe cannot be waited for without reading it.
const POLLING_INTERVAL: Duration = Duration::from_millis(1);

/// C's library has descriptors of its own, which its modules write to.
fn replace(stream: usize, with: impl IntoRawHandle) -> io::Result<()> {
    let (handle, which) = (with.into_raw_handle(), [STD_INPUT_HANDLE, STD_OUTPUT_HANDLE, STD_ERROR_HANDLE][stream]);
    // SAFETY: the handle is never closed.
    unsafe {
        libc::dup2(libc::open_osfhandle(handle as isize, 0), stream as i32);
        if SetStdHandle(which, handle) == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

fn capture(stream: usize) -> io::Result<Captured> {
    let (reader, writer) = io::pipe()?;
    replace(stream, writer).map(|()| Captured(reader))
}

pub fn take_standard_streams() -> io::Result<Taken> {
    let (input, output) =
        (io::stdin().as_handle().try_clone_to_owned()?, io::stdout().as_handle().try_clone_to_owned()?);
    replace(0, File::open("NUL")?)?;
    Ok(Taken { input: input.into(), output: output.into(), printed: capture(1)?, complained: capture(2)? })
}

impl Captured {
    fn ready(&self) -> Option<u32> {
        let mut count = 0;
        // SAFETY: the handle is open, and the call writes only the count.
        let is_open =
            unsafe { PeekNamedPipe(self.0.as_raw_handle(), null_mut(), 0, null_mut(), &mut count, null_mut()) };
        (is_open != 0).then_some(count)
    }

    pub fn wait(&self) {
        while self.ready() == Some(0) {
            std::thread::sleep(POLLING_INTERVAL);
        }
    }

    pub fn read_ready(&self, buffer: &mut [u8]) -> Option<usize> {
        if self.ready()? == 0 { Some(0) } else { (&self.0).read(buffer).ok() }
    }
}
