//! The binary chunks of `string.dump`.
//!
//! | Bytes | Content |
//! |---|---|
//! | 31 | the header of PUC Lua 5.4, which programs inspect |
//! | 8 | the mark `Perigord` |
//! | 1 | the version of this format |
//! | 8 | the length of the body, little-endian |
//! | 4 | the CRC-32 of the body, little-endian |
//! | | the body: whether it is stripped, the source's name, the strings, then each function's tree in prefix order |
//!
//! Counts, indices and lines are LEB128. A local is named by its position among those in scope and a label by its
//! number, and the reader resolves both again, so most malformed trees cannot even be written down.
//!
//! Format 1 lacks two lines that format 2 has: where each expression's value is used, and where each `for` ends.

mod reader;
mod writer;

use std::fmt;

use super::draft::HasRoom;
use super::tree::{Chunk, FunctionId};

/// The first byte of every binary chunk, which no source text starts with.
pub const ESCAPE: u8 = 0x1B;

const MARK: &[u8] = b"Perigord";
/// Raise this whenever the body's encoding changes.
const VERSION: u8 = 2;

/// The fields of PUC Lua's header, each with the complaint about a chunk that differs in it.
const HEADER: [(&[u8], &str); 9] = [
    (b"\x1BLua", "not a binary chunk"),
    (b"\x54", "version mismatch: precompiled by another version of PUC Lua"),
    (b"\0", "format mismatch"),
    (b"\x19\x93\r\n\x1A\n", "corrupted chunk"),
    (b"\x04", "Instruction size mismatch"),
    (b"\x08", "lua_Integer size mismatch"),
    (b"\x08", "lua_Number size mismatch"),
    (&0x5678_i64.to_le_bytes(), "integer format mismatch"),
    (&370.5_f64.to_le_bytes(), "float format mismatch"),
];

/// The first byte of each encoded statement.
mod stat_tag {
    pub const LOCAL: u8 = 0;
    pub const LOCAL_FUNCTION: u8 = 1;
    pub const ASSIGN: u8 = 2;
    pub const CALL: u8 = 3;
    pub const DO: u8 = 4;
    pub const WHILE: u8 = 5;
    pub const REPEAT: u8 = 6;
    pub const IF: u8 = 7;
    pub const NUMERIC_FOR: u8 = 8;
    pub const GENERIC_FOR: u8 = 9;
    pub const RETURN: u8 = 10;
    pub const BREAK: u8 = 11;
    pub const GOTO: u8 = 12;
    pub const LABEL: u8 = 13;
}

/// The first byte of each encoded expression.
mod expr_tag {
    pub const NIL: u8 = 0;
    pub const FALSE: u8 = 1;
    pub const TRUE: u8 = 2;
    pub const INT: u8 = 3;
    pub const FLOAT: u8 = 4;
    pub const STRING: u8 = 5;
    pub const VARARG: u8 = 6;
    pub const VARIABLE: u8 = 7;
    pub const FUNCTION: u8 = 8;
    pub const INDEX: u8 = 9;
    pub const CALL: u8 = 10;
    pub const METHOD_CALL: u8 = 11;
    pub const TABLE: u8 = 12;
    pub const UNARY: u8 = 13;
    pub const BINARY: u8 = 14;
    pub const CONCAT: u8 = 15;
    pub const FIRST: u8 = 16;
    pub const CHAIN: u8 = 17;
    pub const PREVIOUS: u8 = 18;
}

/// Why bytes are not a binary chunk of ours.
#[derive(Debug, PartialEq, Eq)]
pub enum BadChunk {
    Truncated,
    Header(&'static str),
    FromPucLua,
    FromLuaJit,
    Version(u8),
    Corrupt(&'static str),
}

impl fmt::Display for BadChunk {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Truncated => write!(out, "truncated chunk"),
            Self::Header(complaint) => write!(out, "{complaint}"),
            Self::FromPucLua => {
                write!(out, "precompiled by PUC Lua, whose bytecode Perigord cannot run; load the source")
            }
            Self::FromLuaJit => {
                write!(out, "precompiled by LuaJIT, whose bytecode Perigord cannot run; load the source")
            }
            Self::Version(version) => {
                write!(out, "version mismatch: Perigord chunk format {version}, but this build reads 1 to {VERSION}")
            }
            Self::Corrupt(fault) => write!(out, "corrupted chunk: {fault}"),
        }
    }
}

/// Encodes one function of `chunk`, with the functions inside it.
pub fn write(chunk: &Chunk, function: FunctionId, strip: bool) -> Vec<u8> {
    seal(&writer::body(chunk, function, strip || chunk.stripped))
}

pub(crate) fn seal(body: &[u8]) -> Vec<u8> {
    let header = HEADER.map(|(field, _)| field).concat();
    let (length, checksum) = ((body.len() as u64).to_le_bytes(), crc32fast::hash(body).to_le_bytes());
    [&header, MARK, &[VERSION], &length, &checksum, body].concat()
}

#[cfg(test)]
pub fn read(bytes: &[u8]) -> Result<Chunk, BadChunk> {
    read_within(bytes, &|_| true)
}

/// Asks about memory as it goes, and fails at the first refusal.
pub fn read_within(bytes: &[u8], has_room: HasRoom<'_>) -> Result<Chunk, BadChunk> {
    let (version, body) = unseal(bytes)?;
    reader::chunk(body, version, has_room)
}

/// The version and the body.
pub(super) fn unseal(mut bytes: &[u8]) -> Result<(u8, &[u8]), BadChunk> {
    if bytes.starts_with(b"\x1BLJ") {
        return Err(BadChunk::FromLuaJit);
    }
    let fields = HEADER.map(|(field, complaint)| (field, BadChunk::Header(complaint)));
    for (field, complaint) in fields.into_iter().chain([(MARK, BadChunk::FromPucLua)]) {
        match bytes.strip_prefix(field) {
            Some(rest) => bytes = rest,
            None if field.starts_with(bytes) => return Err(BadChunk::Truncated),
            None => return Err(complaint),
        }
    }
    let (&version, bytes) = bytes.split_first().ok_or(BadChunk::Truncated)?;
    if !(1..=VERSION).contains(&version) {
        return Err(BadChunk::Version(version));
    }
    let (&length, bytes) = bytes.split_first_chunk().ok_or(BadChunk::Truncated)?;
    let (&checksum, bytes) = bytes.split_first_chunk().ok_or(BadChunk::Truncated)?;
    let body = usize::try_from(u64::from_le_bytes(length)).ok().and_then(|length| bytes.get(..length));
    let body = body.ok_or(BadChunk::Truncated)?;
    if crc32fast::hash(body) == u32::from_le_bytes(checksum) {
        Ok((version, body))
    } else {
        Err(BadChunk::Corrupt("wrong checksum"))
    }
}
