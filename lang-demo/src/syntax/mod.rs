//! From text to a resolved syntax tree. Nothing here knows of Perigord: any parser would do.

mod error;
mod expressions;
mod parser;
mod resolver;
mod scanner;
mod statements;
pub mod tree;

#[cfg(test)]
mod tests;

pub use error::StaticError;
pub use parser::Mode;

/// Parses and resolves a program, or lists all that is wrong with it.
pub fn parse(text: &[u8], mode: Mode) -> Result<tree::Program<'_>, Vec<StaticError>> {
    parse_within(text, mode, usize::MAX).expect("no text has that many tokens")
}

/// [`parse`], or none if the text has more tokens than this.
pub fn parse_within(text: &[u8], mode: Mode, tokens: usize) -> Option<Result<tree::Program<'_>, Vec<StaticError>>> {
    Some(parser::parse(text, mode, tokens)?.and_then(resolver::resolve))
}

/// The text with every `this` spelled as `name`, so that it can stand outside a method.
pub fn rename_this(text: &str, name: &str) -> String {
    let (mut scanner, mut renamed) = (scanner::Scanner::new(text.as_bytes()), text.to_owned());
    let tokens = std::iter::from_fn(|| scanner.next_token().ok()).take_while(|token| token.kind != scanner::Kind::End);
    for token in tokens.filter(|token| token.kind == scanner::Kind::This).collect::<Vec<_>>().iter().rev() {
        renamed.replace_range(token.offset..token.offset + token.bytes.len(), name);
    }
    renamed
}
