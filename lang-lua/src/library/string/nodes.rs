//! Scanners call `byte`, `sub` and `char` once for each character, so for one character these make no call at all.

use perigord_runtime::{
    Arguments, Frame, Gc, Intrinsic, Node, Str, Thread, Thrown, Value, Values, partial, specialize,
};

use super::matching::{find_without_frame, match_without_frame};
use super::pattern_site::{PatternSite, Searched};
use super::{end_offset, start_offset};
use crate::library::builtin::Leaf;
use crate::semantics::substring;

#[derive(Default, Node)]
pub struct Len {}

#[partial]
impl Intrinsic for Len {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let Some(string) = arguments.get(frame, 0).as_str() else { return Ok(Values::DECLINED) };
        Ok(Values::one(Value::int(string.len() as i64)))
    }
}

/// The position of the one byte that `string.byte` is asked for, or else 0.
#[partial]
#[inline(always)]
fn only_position(first: Option<i64>, last: Option<i64>) -> i64 {
    let position = first.unwrap_or(1);
    if last.unwrap_or(position) == position { position } else { 0 }
}

#[derive(Node)]
pub struct Byte {
    cases: ByteCases,
    general: Leaf,
}

impl Default for Byte {
    fn default() -> Self {
        Byte { cases: Default::default(), general: Leaf::new(super::byte, false) }
    }
}

#[specialize(cases = ByteCases, intrinsic)]
impl Byte {
    #[case]
    fn one_byte(string: Gc<Str>, first: Option<i64>, last: Option<i64>) -> Option<i64> {
        Some(string.byte((only_position(first, last) as usize).wrapping_sub(1))? as i64)
    }

    #[case(rare, independent, guard = only_position(_first, _last) > _string.len() as i64)]
    fn past_the_end(_string: Gc<Str>, _first: Option<i64>, _last: Option<i64>) {}

    #[fallback]
    fn general(&self, frame: &Frame, arguments: Arguments) -> Values {
        self.general.run(frame, arguments)
    }
}

#[derive(Node)]
pub struct Char {
    cases: CharCases,
    general: Leaf,
}

impl Default for Char {
    fn default() -> Self {
        Char { cases: Default::default(), general: Leaf::new(super::char, false) }
    }
}

#[specialize(cases = CharCases, intrinsic)]
impl Char {
    #[case(guard = arguments.len() == 1 && (code as u64) < 256)]
    fn one_byte(thread: &Thread, code: i64) -> Gc<Str> {
        Str::of_byte(thread, code as u8)
    }

    #[fallback(rare)]
    fn general(&self, frame: &Frame, arguments: Arguments) -> Values {
        self.general.run(frame, arguments)
    }
}

#[derive(Default, Node)]
pub struct Sub {
    cases: SubCases,
}

#[specialize(cases = SubCases, intrinsic)]
impl Sub {
    #[case(guard = first == _last)]
    fn one_byte(thread: &Thread, string: Gc<Str>, first: i64, _last: i64) -> Option<Gc<Str>> {
        Some(Str::of_byte(thread, string.byte((first as usize).wrapping_sub(1))?))
    }

    #[case]
    fn part(thread: &Thread, string: Gc<Str>, first: i64, last: Option<i64>) -> Values {
        let (start, end) = (start_offset(first, string.len()), end_offset(last.unwrap_or(-1), string.len()));
        match substring(thread, string, start, end) {
            Some(part) => Values::one(Value::str(part)),
            None => Values::DECLINED,
        }
    }
}

/// `find` or `match`. Scanners try many patterns at each token, so the arguments are checked here, where that folds.
#[derive(Node)]
pub struct Search {
    cases: SearchCases,
    gives_positions: bool,
    pattern: PatternSite,
}

#[specialize(cases = SearchCases, intrinsic)]
impl Search {
    #[native]
    pub fn new(gives_positions: bool) -> Self {
        Search { gives_positions, cases: Default::default(), pattern: Default::default() }
    }

    #[case]
    fn strings(
        &self,
        frame: &Frame,
        arguments: Arguments,
        subject: Gc<Str>,
        pattern: Gc<Str>,
        position: Option<i64>,
        is_plain: Value,
    ) -> Values {
        let from = start_offset(position.unwrap_or(1), subject.len());
        if !(self.gives_positions && is_plain.is_truthy()) {
            match self.pattern.search(
                frame,
                (subject, pattern),
                (from, None),
                self.gives_positions,
                arguments.wants_one(),
            ) {
                Searched::Found(values, _) => return values,
                Searched::Absent => return Values::one(Value::NIL),
                Searched::Declined => {}
            }
        }
        let thread = frame.thread();
        if self.gives_positions {
            find_without_frame(thread, subject, pattern, from, is_plain.is_truthy())
        } else {
            match_without_frame(thread, subject, pattern, from)
        }
    }
}
