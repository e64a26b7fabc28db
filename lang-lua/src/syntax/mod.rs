//! From source text or a binary chunk to a resolved syntax tree, and back to a binary chunk.
//!
//! Nothing here touches the heap of guest objects: a [`tree::Chunk`] is plain Rust data, which the node builder reads
//! when a function first runs and which `string.dump` writes out.

mod draft;
pub mod dump;
mod fold;
mod leb128;
mod lexer;
pub mod packed;
mod parser;
mod scope;
mod strings;
#[cfg(test)]
mod tests;
mod token;
pub mod tree;

pub use draft::HasRoom;
#[cfg(test)]
pub use parser::parse;
pub use parser::parse_within;

/// Why a source text is not a Lua chunk.
#[derive(Debug, PartialEq, Eq)]
pub struct SyntaxError {
    pub line: u32,
    /// Bytes, because the message quotes the source.
    pub message: Vec<u8>,
}

/// The error is boxed so that results of the parser's recursive functions stay small.
type Parsed<T> = Result<T, Box<SyntaxError>>;

/// The most bytes of a chunk's name that a message shows.
const MAX_SHORT_SOURCE: usize = 59;

/// The name of a chunk as messages and tracebacks print it.
pub fn short_source(source: &[u8]) -> Vec<u8> {
    const ELLIPSIS: &[u8] = b"...";
    const FRAME: &[u8] = b"[string \"...\"]";
    match source {
        [b'=', name @ ..] => name[..name.len().min(MAX_SHORT_SOURCE)].to_vec(),
        [b'@', path @ ..] if path.len() <= MAX_SHORT_SOURCE => path.to_vec(),
        [b'@', path @ ..] => [ELLIPSIS, &path[path.len() - (MAX_SHORT_SOURCE - ELLIPSIS.len())..]].concat(),
        text => {
            let room = MAX_SHORT_SOURCE - FRAME.len();
            let shown = text.iter().take(room).position(|&byte| byte == b'\n').unwrap_or(text.len().min(room));
            let ellipsis = if shown == text.len() && shown < room { b"" } else { ELLIPSIS };
            [b"[string \"", &text[..shown], ellipsis, b"\"]"].concat()
        }
    }
}
