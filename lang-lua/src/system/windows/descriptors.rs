//! Open files, and the console.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, OwnedHandle};
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use perigord_runtime::platform::console;
use perigord_runtime::signals::should_stop_waiting;

use super::errors::{BAD_FILE, from_number, number};
use crate::system::stream::Mode;

pub const HAS_TEXT_MODE: bool = true;
/// As in C, a file that is open can be read and written by others, but not removed.
const SHARE_READ_AND_WRITE: u32 = 3;
/// Ctrl-C can end a console's read as the end of input does, this long before its handler's thread tells which it was.
const CTRL_C_DELAY: Duration = Duration::from_millis(100);

pub type Owned = File;
pub type Borrowed<'a> = &'a File;

/// Each with whether it is a console. A process may have none.
static STANDARD: LazyLock<[Option<(File, bool)>; 3]> = LazyLock::new(|| {
    let (input, output, errors) = (io::stdin(), io::stdout(), io::stderr());
    [input.as_handle(), output.as_handle(), errors.as_handle()].map(|handle| {
        let file = File::from(handle.try_clone_to_owned().ok()?);
        let is_console = console::is_console(&file);
        Some((file, is_console))
    })
});

fn is_console(file: &File) -> bool {
    STANDARD.iter().flatten().any(|(standard, is_console)| *is_console && std::ptr::eq(standard, file))
}

pub fn borrow(descriptor: &Owned) -> Borrowed<'_> {
    descriptor
}

pub fn standard(number: i32) -> io::Result<Borrowed<'static>> {
    STANDARD[number as usize].as_ref().map(|(file, _)| file).ok_or_else(|| from_number(BAD_FILE))
}

pub fn own(file: impl Into<OwnedHandle>) -> Owned {
    file.into().into()
}

pub fn open(path: &Path, mode: Mode) -> io::Result<Owned> {
    let mut options = File::options();
    options.read(mode.reads).write(mode.writes).append(mode.appends).truncate(mode.truncates);
    match options.create(mode.appends || mode.truncates).share_mode(SHARE_READ_AND_WRITE).open(path) {
        // Wine's answer to truncating a device, such as NUL.
        Err(error) if mode.truncates && number(&error) == BAD_FILE => options.truncate(false).open(path),
        opened => opened,
    }
}

pub fn seek(mut descriptor: Borrowed, to: SeekFrom) -> io::Result<u64> {
    descriptor.seek(to)
}

pub fn read(mut descriptor: Borrowed, buffer: &mut [u8]) -> io::Result<usize> {
    if should_stop_waiting() {
        return Err(ErrorKind::Interrupted.into());
    }
    if !is_console(descriptor) {
        return descriptor.read(buffer);
    }
    let count = io::stdin().read(buffer)?;
    if count == 0 {
        std::thread::sleep(CTRL_C_DELAY);
    }
    if count == 0 && should_stop_waiting() { Err(ErrorKind::Interrupted.into()) } else { Ok(count) }
}

pub fn write(mut descriptor: Borrowed, bytes: &[u8]) -> io::Result<usize> {
    if is_console(descriptor) { console::write(descriptor, bytes) } else { descriptor.write(bytes) }
}
