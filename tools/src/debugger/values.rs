//! Values as text. No guest code runs for that.

use perigord_runtime::{Thread, Value};

/// The most characters of a value in a list of variables.
pub const MAX_TEXT: usize = 1000;
/// The most in the result of an evaluation, or in a log message.
pub const MAX_LONG_TEXT: usize = 100_000;
/// The most bytes of a character.
const WIDEST: usize = 4;

pub fn shorten(mut text: String, most: usize) -> String {
    if let Some((end, _)) = text.char_indices().nth(most) {
        text.replace_range(end.., "…");
    }
    text
}

fn unquoted(thread: &Thread, value: Value, most: usize) -> String {
    let text = match (value.as_str(), thread.debuggable()) {
        (Some(text), _) => String::from_utf8_lossy(&text.bytes()[..text.len().min(WIDEST * (most + 1))]).into_owned(),
        (None, Some(language)) => language.show(thread, value),
        (None, None) => format!("{value:?}"),
    };
    shorten(text, most)
}

/// As a program would print it.
pub fn plain(thread: &Thread, value: Value) -> String {
    unquoted(thread, value, MAX_LONG_TEXT)
}

/// With a string in quotes.
pub fn literal(thread: &Thread, value: Value, most: usize) -> String {
    let Some(text) = value.as_str() else { return unquoted(thread, value, most) };
    let pieces = text.bytes()[..text.len().min(WIDEST * (most + 1))].utf8_chunks().map(|chunk| {
        let quoted = format!("{:?}", chunk.valid());
        format!("{}{}", &quoted[1..quoted.len() - 1], chunk.invalid().escape_ascii())
    });
    format!("\"{}\"", shorten(pieces.collect(), most))
}

/// A key that is a word stands alone, and any other in brackets.
pub fn name(thread: &Thread, key: Value) -> String {
    let is_word = |bytes: &[u8]| {
        bytes.first().is_some_and(|first| !first.is_ascii_digit())
            && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_()".contains(byte))
    };
    match key.as_str() {
        Some(text) if is_word(text.bytes()) => unquoted(thread, key, MAX_TEXT),
        _ => format!("[{}]", literal(thread, key, MAX_TEXT)),
    }
}
