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
    resolver::resolve(parser::parse(text, mode)?)
}
