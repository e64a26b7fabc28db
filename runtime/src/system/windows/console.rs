//! Writing UTF-8 to a console, whatever its code page.

use std::fs::File;
use std::io;
use std::os::windows::io::AsRawHandle;
use std::sync::Mutex;

use windows_sys::Win32::System::Console::{GetConsoleMode, WriteConsoleW};

use crate::system::process::lock;

/// The most bytes of one write.
const CHUNK: usize = 8192;

/// The start of a character whose end has not been written.
static PENDING: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// The terminals of MSYS are none. They are pipes, which take UTF-8.
pub fn is_console(file: &File) -> bool {
    // SAFETY: the call writes only the mode.
    unsafe { GetConsoleMode(file.as_raw_handle(), &mut 0) != 0 }
}

/// Gives how many bytes it has taken. What is not UTF-8 shows as replacement characters.
pub fn write(console: &File, bytes: &[u8]) -> io::Result<usize> {
    let (mut pending, bytes) = (lock(&PENDING), &bytes[..bytes.len().min(CHUNK)]);
    pending.extend_from_slice(bytes);
    let whole = crate::system::source::without_cut_character(&pending).len();
    let text: Vec<_> = String::from_utf8_lossy(&pending[..whole]).encode_utf16().collect();
    pending.drain(..whole);
    let mut rest = &text[..];
    while !rest.is_empty() {
        let mut count = 0;
        // SAFETY: the call reads the text, and writes only the count.
        if unsafe {
            WriteConsoleW(console.as_raw_handle(), rest.as_ptr(), rest.len() as u32, &mut count, std::ptr::null())
        } == 0
        {
            return Err(io::Error::last_os_error());
        }
        rest = &rest[count as usize..];
    }
    Ok(bytes.len())
}
