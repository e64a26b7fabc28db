//! A breakpoint, and the rules that decide whether it stops.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde::Deserialize;

/// What a client asks for.
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub struct Wish {
    pub line: u32,
    condition: Option<String>,
    hit_condition: Option<String>,
    log_message: Option<String>,
}

pub struct Breakpoint {
    pub id: u64,
    /// Counts from 1, whatever the client does.
    pub line: u32,
    pub wish: Wish,
    hits: AtomicU64,
}

/// A part of a log message.
#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(&'a str),
    Expression(&'a str),
}

fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.trim().is_empty())
}

/// Whether a rule such as `>= 5` or `% 10` holds for a count. A number alone is for that hit alone.
fn holds(rule: &str, hits: u64) -> Option<bool> {
    let (operator, number) = rule.split_at(rule.find(|letter: char| letter.is_ascii_digit())?);
    let number: u64 = number.trim().parse().ok()?;
    Some(match operator.trim() {
        "" | "=" | "==" => hits == number,
        ">" => hits > number,
        ">=" => hits >= number,
        "<" => hits < number,
        "<=" => hits <= number,
        "%" => hits.checked_rem(number)? == 0,
        _ => return None,
    })
}

impl Breakpoint {
    pub fn new(id: u64, wish: Wish, line_shift: u32) -> Breakpoint {
        Breakpoint { id, line: wish.line.saturating_add(line_shift), wish, hits: AtomicU64::new(0) }
    }

    /// Why it can never stop.
    pub fn fault(&self) -> Option<&'static str> {
        let is_bad = given(&self.wish.hit_condition).is_some_and(|rule| holds(rule, 0).is_none());
        is_bad.then_some("a hit count is a number, alone or after one of == > >= < <= %")
    }

    pub fn condition(&self) -> Option<&str> {
        given(&self.wish.condition)
    }

    /// Counts a hit, and returns whether that is one to act on.
    pub fn hit(&self) -> bool {
        let hits = self.hits.fetch_add(1, Relaxed) + 1;
        given(&self.wish.hit_condition).is_none_or(|rule| holds(rule, hits) == Some(true))
    }

    pub fn log_message(&self) -> Option<Vec<Piece<'_>>> {
        given(&self.wish.log_message).map(pieces)
    }
}

/// Expressions stand in braces, which may nest. A brace that is not closed is text.
fn pieces(message: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut done, mut opened, mut depth) = (Vec::new(), 0, 0, 0_usize);
    for (at, letter) in message.char_indices() {
        if letter == '{' {
            opened = if depth == 0 { at } else { opened };
            depth += 1;
        } else if letter == '}' && depth > 0 {
            depth -= 1;
            if depth == 0 {
                pieces.extend([Piece::Text(&message[done..opened]), Piece::Expression(&message[opened + 1..at])]);
                done = at + 1;
            }
        }
    }
    pieces.push(Piece::Text(&message[done..]));
    pieces
}

#[cfg(test)]
mod tests {
    use super::Piece::{Expression, Text};
    use super::*;

    #[test]
    fn hit_counts() {
        let hits = |rule| (1..=6).filter(|&hits| holds(rule, hits).unwrap()).collect::<Vec<_>>();
        assert_eq!([hits("3"), hits(">= 5"), hits("%3"), hits(" < 2 ")], [vec![3], vec![5, 6], vec![3, 6], vec![1]]);
        assert_eq!(["% 0", "often", "-1", "3x"].map(|rule| holds(rule, 1)), [None; 4]);
    }

    #[test]
    fn braces_nest() {
        assert_eq!(pieces("é {#{1}} } {x"), [Text("é "), Expression("#{1}"), Text(" } {x")]);
    }
}
