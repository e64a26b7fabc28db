//! Scanners call `byte`, `sub` and `char` once for each character, so for one character these make no call at all.

use perigord_runtime::{
    Arguments, Frame, Gc, Intrinsic, Node, Paths, Str, Thread, Thrown, Value, Values, boundary, partial,
};

use super::matching::{find_without_frame, match_without_frame};
use super::{end_offset, start_offset};
use crate::library::builtin::Leaf;

const ONE_BYTE: u16 = 1;
const OTHER: u16 = 2;
const NO_BYTE: u16 = 4;

#[derive(Default, Node)]
pub struct Len {}

#[partial]
impl Intrinsic for Len {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let Some(string) = arguments.get(frame, 0).as_str() else { return Ok(Values::DECLINED) };
        Ok(Values::one(Value::int(string.len() as i64)))
    }
}

/// An optional integer argument; none if it is something else.
#[partial]
#[inline(always)]
fn integer_or(value: Value, default: i64) -> Option<i64> {
    if value.is_nil() { Some(default) } else { value.as_int() }
}

#[derive(Node)]
pub struct Byte {
    paths: Paths,
    general: Leaf,
}

impl Default for Byte {
    fn default() -> Self {
        Byte { paths: Paths::default(), general: Leaf::new(super::byte, false) }
    }
}

#[partial]
impl Intrinsic for Byte {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        if let Some(string) = arguments.get(frame, 0).as_str()
            && let Some(position) = integer_or(arguments.get(frame, 1), 1)
            && let Some(last) = integer_or(arguments.get(frame, 2), position)
            && last == position
        {
            if let Some(byte) = string.byte((position as usize).wrapping_sub(1)) {
                self.paths.enter(ONE_BYTE);
                return Ok(Values::one(Value::int(byte as i64)));
            }
            if position > 0 {
                self.paths.enter(NO_BYTE);
                return Ok(Values::NONE);
            }
        }
        self.paths.enter(OTHER);
        Ok(self.general.run(frame, arguments))
    }
}

#[derive(Node)]
pub struct Char {
    paths: Paths,
    general: Leaf,
}

impl Default for Char {
    fn default() -> Self {
        Char { paths: Paths::default(), general: Leaf::new(super::char, false) }
    }
}

#[partial]
impl Intrinsic for Char {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        if arguments.len() == 1
            && let Some(code) = arguments.get(frame, 0).as_int()
            && (code as u64) < 256
        {
            self.paths.enter(ONE_BYTE);
            return Ok(Values::one(Value::str(Str::of_byte(frame.thread(), code as u8))));
        }
        self.paths.enter(OTHER);
        Ok(self.general.run(frame, arguments))
    }
}

#[derive(Default, Node)]
pub struct Sub {
    paths: Paths,
}

#[partial]
impl Intrinsic for Sub {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let Some(string) = arguments.get(frame, 0).as_str() else { return Ok(Values::DECLINED) };
        let Some(first) = arguments.get(frame, 1).as_int() else { return Ok(Values::DECLINED) };
        let Some(last) = integer_or(arguments.get(frame, 2), -1) else { return Ok(Values::DECLINED) };
        if first == last
            && let Some(byte) = string.byte((first as usize).wrapping_sub(1))
        {
            self.paths.enter(ONE_BYTE);
            return Ok(Values::one(Value::str(Str::of_byte(frame.thread(), byte))));
        }
        self.paths.enter(OTHER);
        let (start, end) = (start_offset(first, string.len()), end_offset(last, string.len()));
        match slice(frame.thread(), string, start, end) {
            Some(part) => Ok(Values::one(Value::str(part))),
            None => Ok(Values::DECLINED),
        }
    }
}

#[boundary(allocates)]
#[inline]
fn slice(thread: &Thread, string: Gc<Str>, start: usize, end: usize) -> Option<Gc<Str>> {
    (thread.can_go_on() && thread.allows(end.saturating_sub(start))).then(|| string.slice(thread, start, end))
}

/// `find` or `match`. Scanners try many patterns at each token, so the arguments are checked here, where that folds.
#[derive(Node)]
pub struct Search {
    gives_positions: bool,
}

impl Search {
    pub const FIND: Search = Search { gives_positions: true };
    pub const MATCH: Search = Search { gives_positions: false };
}

#[partial]
impl Intrinsic for Search {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let Some(subject) = arguments.get(frame, 0).as_str() else { return Ok(Values::DECLINED) };
        let Some(pattern) = arguments.get(frame, 1).as_str() else { return Ok(Values::DECLINED) };
        let Some(position) = integer_or(arguments.get(frame, 2), 1) else { return Ok(Values::DECLINED) };
        let (thread, from) = (frame.thread(), start_offset(position, subject.len()));
        Ok(if self.gives_positions {
            find_without_frame(thread, subject, pattern, from, arguments.get(frame, 3).is_truthy())
        } else {
            match_without_frame(thread, subject, pattern, from)
        })
    }
}
