//! A file that C code may use too. Its buffers are then those of C's library, so both see one position.

use std::io;

use std::io::SeekFrom;

use super::descriptors::{Borrowed, Owned};
use super::stream::Buffering;

/// What a [`Stream`](super::stream::Stream) hands over.
pub struct Handover<'a> {
    pub source: Handle,
    pub readable: bool,
    pub writable: bool,
    pub is_text: bool,
    pub buffering: Option<Buffering>,
    /// What was read ahead, and could not be given back.
    pub unread: &'a [u8],
}

pub enum Handle {
    /// By its number. For a stream that a host has replaced, only C uses the standard one.
    Standard(i32),
    Owned(Owned),
    Closed,
}

/// Each method but the first three acts as that of [`Stream`](super::stream::Stream).
pub trait SharedFile {
    /// The address of its `luaL_Stream`.
    fn record(&self) -> *mut u8;
    /// Whether C has given a function of its own to close it with.
    fn is_closed_by_c(&self) -> bool;
    fn peek(&self) -> io::Result<Option<u8>>;
    fn is_closed(&self) -> bool;
    fn descriptor(&self) -> io::Result<Borrowed<'_>>;
    fn close(&self) -> io::Result<()>;
    fn set_buffering(&self, buffering: Buffering) -> io::Result<()>;
    fn set_text(&self, is_text: bool);
    fn seek(&self, to: SeekFrom) -> io::Result<u64>;
    fn write(&self, bytes: &[u8]) -> io::Result<()>;
    fn flush(&self) -> io::Result<()>;
    fn read(&self, out: &mut Vec<u8>, count: usize) -> io::Result<()>;
    fn read_line(&self, out: &mut Vec<u8>, limit: usize) -> io::Result<()>;
}
