//! A buffered file that behaves as C's `FILE` does: one position for reading and writing, three buffering modes, and
//! the system's own error numbers.
//!
//! At most one of the two buffers holds bytes, so the logical position is the descriptor's, less what is unread, plus
//! what is unwritten.

mod mode;
mod numeral;

use std::io::{self, IsTerminal, SeekFrom, Write};
use std::process::{Child, ExitStatus, Stdio};

use super::descriptors::{self, Borrowed, HAS_TEXT_MODE, Owned};
use super::errors::{BAD_FILE, NO_MEMORY, from_number};
use super::shared::{Handle, Handover, SharedFile};

/// Bytes read or written in one system call, unless the program asks for more at once.
pub use mode::Mode;

const BUFFER_SIZE: usize = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffering {
    None,
    Line,
    Full,
}

enum Descriptor {
    Standard(i32),
    Owned(Owned),
    /// A standard stream that a host has replaced.
    Host(Box<dyn Write>, i32),
    Shared {
        is_standard: bool,
    },
    Closed,
}

pub struct Stream {
    descriptor: Descriptor,
    /// Once C has the file's address, this stays for as long as the stream does.
    shared: Option<Box<dyn SharedFile>>,
    child: Option<Child>,
    readable: bool,
    writable: bool,
    /// Whether a newline is CR and LF in the file. The buffers hold what the file does.
    is_text: bool,
    /// Decided at the first write, since asking whether this is a terminal costs a system call.
    buffering: Option<Buffering>,
    input: Vec<u8>,
    consumed: usize,
    /// The descriptor's position, at the end of `input`, if only reads have followed a seek.
    position: Option<u64>,
    output: Vec<u8>,
}

impl Descriptor {
    fn get(&self) -> io::Result<Borrowed<'_>> {
        match self {
            Self::Standard(number) => descriptors::standard(*number),
            Self::Owned(descriptor) => Ok(descriptors::borrow(descriptor)),
            Self::Host(..) | Self::Shared { .. } | Self::Closed => Err(from_number(BAD_FILE)),
        }
    }

    fn write_all(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        if let Self::Host(writer, _) = self {
            return writer.write_all(bytes);
        }
        while !bytes.is_empty() {
            bytes = &bytes[descriptors::write(self.get()?, bytes)?..];
        }
        Ok(())
    }
}

impl Stream {
    fn new(descriptor: Descriptor, mode: Mode) -> Self {
        let (input, output) = (Vec::new(), Vec::new());
        Self {
            descriptor,
            shared: None,
            child: None,
            readable: mode.reads,
            writable: mode.writes,
            is_text: mode.is_text,
            buffering: None,
            input,
            consumed: 0,
            position: None,
            output,
        }
    }

    pub fn stdin() -> Self {
        Self::new(Descriptor::Standard(0), Mode::READ)
    }

    pub fn stdout() -> Self {
        Self::new(Descriptor::Standard(1), Mode::WRITE)
    }

    pub fn stderr() -> Self {
        let mut stream = Self::new(Descriptor::Standard(2), Mode::WRITE);
        stream.buffering = Some(Buffering::None);
        stream
    }

    /// It replaces the standard stream of this number. The host buffers it, if it wants that.
    pub fn of_host(writer: Box<dyn Write>, number: i32) -> Self {
        let mut stream = Self::new(Descriptor::Host(writer, number), Mode { is_text: false, ..Mode::WRITE });
        stream.buffering = Some(Buffering::None);
        stream
    }

    pub fn open(path: &[u8], mode: Mode) -> io::Result<Self> {
        let descriptor = descriptors::open(&super::path(path), mode)?;
        if mode.appends && !mode.reads {
            // Only to report the position: a pipe cannot seek, and appends all the same.
            let _ = descriptors::seek(descriptors::borrow(&descriptor), SeekFrom::End(0));
        }
        Ok(Self::new(Descriptor::Owned(descriptor), mode))
    }

    /// A file with no name, open for update.
    pub fn temporary() -> io::Result<Self> {
        let (file, path) = super::create_temporary()?;
        std::fs::remove_file(path)?;
        Ok(Self::new(Descriptor::Owned(descriptors::own(file)), Mode::BINARY_UPDATE))
    }

    /// A pipe to the input of a shell command, or from its output.
    pub fn command(command: &[u8], mode: Mode) -> io::Result<Self> {
        let mut shell = super::process::shell(command);
        let mut child = if mode.writes { shell.stdin(Stdio::piped()) } else { shell.stdout(Stdio::piped()) }.spawn()?;
        let pipe = child.stdin.take().map(descriptors::own).or_else(|| child.stdout.take().map(descriptors::own));
        let mut stream = Self::new(pipe.map_or(Descriptor::Closed, Descriptor::Owned), mode);
        stream.child = Some(child);
        Ok(stream)
    }

    /// A file that C has opened.
    pub fn of_shared(file: Box<dyn SharedFile>) -> Self {
        let mut stream = Self::new(Descriptor::Shared { is_standard: false }, Mode::BINARY_UPDATE);
        stream.shared = Some(file);
        stream
    }

    /// Hands the file over to what `adopt` makes, unless that has been done.
    pub fn share(&mut self, adopt: impl FnOnce(Handover<'_>) -> Box<dyn SharedFile>) {
        if self.shared.is_some() {
            return;
        }
        // As with any buffer, a failure shows again at the next write.
        let _ = self.flush();
        let shared = Descriptor::Shared { is_standard: self.is_standard() };
        let source = match std::mem::replace(&mut self.descriptor, shared) {
            Descriptor::Standard(number) => Handle::Standard(number),
            Descriptor::Owned(descriptor) => Handle::Owned(descriptor),
            Descriptor::Host(writer, number) => {
                self.descriptor = Descriptor::Host(writer, number);
                Handle::Standard(number)
            }
            Descriptor::Shared { .. } | Descriptor::Closed => Handle::Closed,
        };
        let Stream { readable, writable, is_text, buffering, .. } = *self;
        self.shared = Some(adopt(Handover { source, readable, writable, is_text, buffering, unread: self.unread() }));
        (self.input, self.consumed, self.buffering) = (Vec::new(), 0, Some(Buffering::None));
    }

    pub fn shared(&self) -> Option<&dyn SharedFile> {
        self.shared.as_deref()
    }

    /// The file that does the stream's work.
    #[inline]
    fn delegate(&self) -> Option<&dyn SharedFile> {
        self.shared().filter(|_| matches!(self.descriptor, Descriptor::Shared { .. }))
    }

    #[inline(always)]
    fn translates(&self) -> bool {
        HAS_TEXT_MODE && self.is_text && self.delegate().is_none()
    }

    /// Returns whether it was in text mode.
    pub fn set_text(&mut self, is_text: bool) -> bool {
        self.delegate().inspect(|file| file.set_text(is_text));
        std::mem::replace(&mut self.is_text, is_text) && HAS_TEXT_MODE
    }

    pub fn is_writable(&self) -> bool {
        self.writable
    }

    pub fn is_closed(&self) -> bool {
        self.delegate().map_or(matches!(self.descriptor, Descriptor::Closed), SharedFile::is_closed)
    }

    pub fn is_standard(&self) -> bool {
        matches!(
            self.descriptor,
            Descriptor::Standard(_) | Descriptor::Host(..) | Descriptor::Shared { is_standard: true }
        )
    }

    pub fn descriptor(&self) -> io::Result<Borrowed<'_>> {
        self.delegate().map_or_else(|| self.descriptor.get(), SharedFile::descriptor)
    }

    /// Closes it even if flushing fails. For a command's pipe, waits for the command and says how it ended.
    pub fn close(&mut self) -> io::Result<Option<ExitStatus>> {
        let flushed = match self.delegate() {
            Some(file) => file.close(),
            None => {
                let flushed = self.write_pending();
                self.descriptor = Descriptor::Closed;
                flushed
            }
        };
        (self.input, self.consumed, self.output) = (Vec::new(), 0, Vec::new());
        match self.child.take() {
            Some(child) => super::process::wait(child).map(Some),
            None => flushed.map(|()| None),
        }
    }

    pub fn set_buffering(&mut self, buffering: Buffering) -> io::Result<()> {
        if let Some(file) = self.delegate() {
            return file.set_buffering(buffering);
        }
        self.buffering = Some(buffering);
        self.write_pending()
    }

    pub fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        if let Some(file) = self.delegate() {
            return file.seek(to);
        }
        self.write_pending()?;
        self.seek_within_input(to).map_or_else(|| self.seek_descriptor(to), Ok)
    }

    /// Once all the input has been read, the next read must see the file as it is then. So must one of a standard stream,
    /// whose position other processes share.
    fn seek_within_input(&mut self, to: SeekFrom) -> Option<u64> {
        let is_current = !self.unread().is_empty() && !self.is_standard();
        let start = self.position.filter(|_| is_current)?.checked_sub(self.input.len() as u64)?;
        let offset = match to {
            // A program that rewinds a file may be watching it.
            SeekFrom::Start(position @ 1..) => position.checked_sub(start)?,
            SeekFrom::Current(distance) => (self.consumed as u64).checked_add_signed(distance)?,
            _ => return None,
        };
        self.consumed = usize::try_from(offset).ok().filter(|&offset| offset < self.input.len())?;
        Some(start + offset)
    }

    fn seek_descriptor(&mut self, to: SeekFrom) -> io::Result<u64> {
        let to = match to {
            SeekFrom::Current(offset) => SeekFrom::Current(offset.saturating_sub(self.unread().len() as i64)),
            _ => to,
        };
        let position = descriptors::seek(self.descriptor.get()?, to)?;
        self.input.clear();
        (self.consumed, self.position) = (0, Some(position));
        Ok(position)
    }

    #[inline]
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.translates() && bytes.contains(&b'\n') {
            return bytes.chunks(BUFFER_SIZE).try_for_each(|chunk| {
                self.write_as_it_is(&chunk.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..]))
            });
        }
        self.write_as_it_is(bytes)
    }

    #[inline]
    fn write_as_it_is(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.buffering == Some(Buffering::Full) && !self.output.is_empty() {
            if self.output.len() + bytes.len() <= BUFFER_SIZE {
                self.output.extend_from_slice(bytes);
                return Ok(());
            }
            self.write_pending()?;
        }
        self.write_by_mode(bytes)
    }

    fn write_by_mode(&mut self, bytes: &[u8]) -> io::Result<()> {
        if let Some(file) = self.delegate() {
            return file.write(bytes);
        }
        if !self.writable {
            return Err(from_number(BAD_FILE));
        }
        self.give_back_unread();
        self.position = None;
        if self.is_closed() {
            return Err(from_number(BAD_FILE));
        }
        let usual = || {
            if self.descriptor.get().is_ok_and(|descriptor| descriptor.is_terminal()) {
                Buffering::Line
            } else {
                Buffering::Full
            }
        };
        let urgent = match *self.buffering.get_or_insert_with(usual) {
            _ if self.output.len() + bytes.len() > BUFFER_SIZE => bytes.len(),
            Buffering::None => bytes.len(),
            Buffering::Line => memchr::memrchr(b'\n', bytes).map_or(0, |last| last + 1),
            Buffering::Full => 0,
        };
        if self.output.is_empty() {
            self.descriptor.write_all(&bytes[..urgent])?;
        } else if urgent > 0 {
            self.output.extend_from_slice(&bytes[..urgent]);
            self.write_pending()?;
        }
        self.output.extend_from_slice(&bytes[urgent..]);
        Ok(())
    }

    /// Brings the descriptor to the logical position.
    pub fn flush(&mut self) -> io::Result<()> {
        if let Some(file) = self.delegate() {
            return file.flush();
        }
        self.give_back_unread();
        self.write_pending()?;
        if let Descriptor::Host(writer, _) = &mut self.descriptor { writer.flush() } else { Ok(()) }
    }

    /// Shows a prompt that waits for its newline. C does this before it reads from a terminal.
    pub fn flush_partial_line(&mut self) {
        if self.buffering == Some(Buffering::Line) {
            // The reader that asks for this has no way to report another stream's failure.
            let _ = self.write_pending();
        }
    }

    fn write_pending(&mut self) -> io::Result<()> {
        let written = self.descriptor.write_all(&self.output);
        self.output.clear();
        written
    }

    fn give_back_unread(&mut self) {
        if !self.unread().is_empty() {
            // A pipe cannot take bytes back, so there they stay buffered.
            let _ = self.seek_descriptor(SeekFrom::Current(0));
        }
    }

    #[inline]
    fn unread(&self) -> &[u8] {
        &self.input[self.consumed..]
    }

    /// The unread bytes, of which there is at least one unless the file has ended.
    #[inline]
    fn fill(&mut self) -> io::Result<&[u8]> {
        if self.unread().is_empty() {
            self.refill()?;
        }
        Ok(self.unread())
    }

    fn refill(&mut self) -> io::Result<()> {
        if !self.readable {
            return Err(from_number(BAD_FILE));
        }
        self.write_pending()?;
        let descriptor = self.descriptor.get()?;
        self.input.resize(if self.buffering == Some(Buffering::None) { 1 } else { BUFFER_SIZE }, 0);
        let count = descriptors::read(descriptor, &mut self.input);
        self.input.truncate(*count.as_ref().unwrap_or(&0));
        (self.consumed, self.position) = (0, self.position.map(|position| position + self.input.len() as u64));
        count?;
        Ok(())
    }

    #[inline]
    fn peek(&mut self) -> io::Result<Option<u8>> {
        match self.delegate() {
            Some(file) => file.peek(),
            None => Ok(self.fill()?.first().copied()),
        }
    }

    pub fn at_end(&mut self) -> io::Result<bool> {
        Ok(self.peek()?.is_none())
    }

    /// Appends up to `count` bytes, and fewer only at the end of the file.
    pub fn read(&mut self, out: &mut Vec<u8>, mut count: usize) -> io::Result<()> {
        if let Some(file) = self.delegate() {
            return file.read(out, count);
        }
        while count > 0 && !self.at_end()? {
            let available = &self.unread()[..count.min(self.unread().len())];
            let first_return = if self.translates() { memchr::memchr(b'\r', available) } else { None };
            let taken = first_return.map_or(available.len(), |at| at + 1);
            self.take(out, taken)?;
            if first_return.is_some() && self.peek()? == Some(b'\n') {
                out.pop();
                self.take(out, 1)?;
            }
            count -= taken;
        }
        Ok(())
    }

    /// Appends a line with its newline, if it has one. Gives up soon after `out` reaches `limit` bytes.
    pub fn read_line(&mut self, out: &mut Vec<u8>, limit: usize) -> io::Result<()> {
        if let Some(file) = self.delegate() {
            return file.read_line(out, limit);
        }
        let start = out.len();
        while out.len() < limit && !out[start..].ends_with(b"\n") && !self.at_end()? {
            self.take(out, memchr::memchr(b'\n', self.unread()).map_or(self.unread().len(), |newline| newline + 1))?;
        }
        if self.translates() && out[start..].ends_with(b"\r\n") {
            out.swap_remove(out.len() - 2);
        }
        Ok(())
    }

    /// Consumes the next line if all of it has been read ahead, and returns it without its newline.
    #[inline]
    pub fn take_buffered_line(&mut self) -> Option<&[u8]> {
        let (start, length) = (self.consumed, memchr::memchr(b'\n', self.unread())?);
        self.consumed += length + 1;
        let line = &self.input[start..start + length];
        Some(line.strip_suffix(b"\r").filter(|_| self.translates()).unwrap_or(line))
    }

    fn take(&mut self, out: &mut Vec<u8>, count: usize) -> io::Result<()> {
        out.try_reserve(count).map_err(|_| from_number(NO_MEMORY))?;
        out.extend_from_slice(&self.unread()[..count]);
        self.consumed += count;
        Ok(())
    }
}

/// A stream, for what takes Rust's readers.
pub struct Reader<'a>(pub &'a mut Stream);

impl io::Read for Reader<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        // The wrapping keeps the caller from trying again after Ctrl-C.
        if let Some(file) = self.0.delegate() {
            let mut bytes = Vec::new();
            file.read(&mut bytes, out.len()).map_err(io::Error::other)?;
            return bytes.as_slice().read(out);
        }
        let count = self.0.fill().map_err(io::Error::other)?.read(out)?;
        self.0.consumed += count;
        Ok(count)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // A shared file closes itself, if that is for this side to do.
        self.shared = None;
        // Nobody is left to hear of a failure.
        let _ = self.flush();
        let _ = self.close();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::Number;

    fn holding(bytes: &[u8]) -> Stream {
        let mut stream = Stream::temporary().unwrap();
        stream.write(bytes).unwrap();
        stream.seek(SeekFrom::Start(0)).unwrap();
        stream
    }

    #[test]
    fn reading_and_writing_share_one_position() {
        let (mut stream, mut out) = (holding(b"one\ntwo\nthree"), Vec::new());
        stream.read_line(&mut out, usize::MAX).unwrap();
        stream.write(b"TWO").unwrap();
        stream.read(&mut out, 2).unwrap();
        assert_eq!(stream.seek(SeekFrom::Current(-5)).unwrap(), 4);
        stream.read(&mut out, usize::MAX).unwrap();
        assert_eq!(out, b"one\n\ntTWO\nthree");
    }

    #[test]
    fn a_numeral_ends_at_the_first_byte_that_cannot_extend_it() {
        let mut stream = holding(b" 0x1p4-2.5e1 1e+x");
        let numbers = [(); 3].map(|()| stream.read_number().unwrap());
        assert_eq!(numbers, [Some(Number::Float(16.0)), Some(Number::Float(-25.0)), None]);
        assert_eq!(stream.fill().unwrap(), b"x");
    }

    #[test]
    fn a_pipe_reports_how_its_command_ended() {
        let (mut stream, mut out) = (Stream::command(b"echo hi&& exit 3", Mode::READ).unwrap(), Vec::new());
        stream.read(&mut out, usize::MAX).unwrap();
        assert_eq!(out, b"hi\n");
        assert_eq!(crate::system::errors::describe(&stream.write(b"x").unwrap_err()), "Bad file descriptor");
        assert_eq!(stream.close().unwrap().unwrap().code(), Some(3));
    }
}
