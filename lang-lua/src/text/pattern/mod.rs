//! Lua's patterns. A program uses the same few again and again, so each is compiled once, into steps that match
//! without allocating and mostly without backtracking.

mod cache;
mod classes;
mod compile;
mod matcher;
mod scans;

use std::fmt;
use std::ops::Range;

pub use cache::PatternCache;
use classes::SPECIAL;
use compile::{Lookahead, Step, literal_start};
use matcher::Matcher;
use perigord_runtime::{ByteRun, Meter, OutsideBytes, Thread, Trace};
pub use scans::Scans;
use smallvec::SmallVec;

/// The most captures in one pattern, as in PUC Lua.
pub const MAX_CAPTURES: usize = 32;
/// The most repetitions that may wait to backtrack at once. It bounds the matcher's recursion.
const MAX_OPEN_CHOICES: u32 = 200;
/// In fewer bytes than this, a plain search is over before a vectorized searcher would have been set up.
const SHORT_SEARCH: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatternError {
    EndsWithEscape,
    MissingBracket,
    MissingBalanceArguments,
    MissingFrontierSet,
    InvalidCaptureIndex(u8),
    UnopenedCapture,
    UnfinishedCapture,
    TooManyCaptures,
    TooComplex,
    /// One of the engine's limits was reached, or Ctrl-C was pressed.
    Stopped,
}

impl fmt::Display for PatternError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::EndsWithEscape => "malformed pattern (ends with '%')",
            Self::MissingBracket => "malformed pattern (missing ']')",
            Self::MissingBalanceArguments => "malformed pattern (missing arguments to '%b')",
            Self::MissingFrontierSet => "missing '[' after '%f' in pattern",
            Self::InvalidCaptureIndex(number) => return write!(out, "invalid capture index %{number}"),
            Self::UnopenedCapture => "invalid pattern capture",
            Self::UnfinishedCapture => "unfinished capture",
            Self::TooManyCaptures => "too many captures",
            Self::TooComplex => "pattern too complex",
            Self::Stopped => "stopped",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum CaptureKind {
    Text,
    Position,
    Unfinished,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Capture {
    Text(Range<usize>),
    /// The offset of a `()`, from zero.
    Position(usize),
}

/// Where the last match and its captures lie. One can serve any number of matches.
#[derive(Clone, Default)]
pub struct Captures {
    pub whole: Range<usize>,
    spans: [(usize, usize); MAX_CAPTURES],
}

#[derive(Debug, Trace)]
pub struct Pattern {
    #[untraced]
    steps: Vec<Step>,
    #[untraced]
    captures: SmallVec<[CaptureKind; MAX_CAPTURES]>,
    anchored: bool,
    #[untraced]
    first: Lookahead,
    /// The bytes at which no match starts.
    #[untraced]
    hopeless: ByteRun,
    counted: OutsideBytes,
}

impl Pattern {
    /// Never fails: as in PUC Lua, a malformed part is an error only once a match reaches it.
    pub fn new(text: &[u8]) -> Self {
        match text.strip_prefix(b"^") {
            Some(rest) => compile::compile(rest, true),
            None => compile::compile(text, false),
        }
    }

    /// False if the literal bytes that a pattern starts with rule out both a match in `subject` and an error. Asking is
    /// quicker than finding the pattern in a large cache.
    #[inline]
    pub fn may_match(text: &[u8], subject: &[u8]) -> bool {
        match text.strip_prefix(b"^") {
            Some(rest) => subject.starts_with(literal_start(&rest[..rest.len().min(subject.len() + 2)])),
            None => find_plain(subject, literal_start(text)).is_some(),
        }
    }

    /// Whether `find` may take the text as it stands.
    pub fn is_plain(text: &[u8]) -> bool {
        !text.iter().any(|&byte| SPECIAL.contains(byte))
    }

    /// About the most bytes that compiling a text of this length takes.
    pub fn most_bytes(length: usize) -> usize {
        3 * length * size_of::<Step>()
    }

    /// Counts it towards the limit on memory.
    pub fn charge(&self, thread: &Thread) {
        self.counted.set(thread, self.footprint());
    }

    fn footprint(&self) -> usize {
        let choices = self.steps.iter().filter(|step| matches!(step, Step::Greedy(..) | Step::Lazy(..))).count();
        size_of::<Self>() + self.steps.capacity() * size_of::<Step>() + choices * size_of::<Lookahead>()
    }

    pub fn is_anchored(&self) -> bool {
        self.anchored
    }

    pub fn capture_count(&self) -> usize {
        self.captures.len()
    }

    /// Finds the first match at or after `from`, which is at most the subject's length.
    #[inline(always)]
    pub fn find(
        &self,
        subject: &[u8],
        from: usize,
        captures: &mut Captures,
        meter: &mut Meter,
    ) -> Result<bool, PatternError> {
        // Most of a scanner's attempts end here, without a call.
        if self.anchored && !self.first.allows(subject, from) {
            return Ok(false);
        }
        self.find_next(subject, from, None, captures, meter)
    }

    /// Like `find`, but passes over a match that ends where the previous one did.
    pub fn find_next(
        &self,
        subject: &[u8],
        mut from: usize,
        previous_end: Option<usize>,
        captures: &mut Captures,
        meter: &mut Meter,
    ) -> Result<bool, PatternError> {
        let mut matcher = Matcher { subject, captures, meter };
        loop {
            let start = from;
            if !self.first.allows(subject, from) {
                if self.anchored {
                    return Ok(false);
                }
                from = self.hopeless.end(subject, from);
            }
            matcher.work(1 + self.steps.len() + from - start)?;
            match matcher.run(&self.steps, from, 0)? {
                Some(end) if Some(end) != previous_end => {
                    matcher.captures.whole = from..end;
                    return Ok(true);
                }
                _ if self.anchored || from == subject.len() => return Ok(false),
                _ => from += 1,
            }
        }
    }

    /// A capture of the last match, counted from zero. In a pattern with none, the whole match is the first.
    #[inline]
    pub fn capture(&self, captures: &Captures, index: usize) -> Result<Capture, PatternError> {
        match self.captures.get(index) {
            Some(CaptureKind::Text) => Ok(Capture::Text(captures.spans[index].0..captures.spans[index].1)),
            Some(CaptureKind::Position) => Ok(Capture::Position(captures.spans[index].0)),
            Some(CaptureKind::Unfinished) => Err(PatternError::UnfinishedCapture),
            None if index == 0 => Ok(Capture::Text(captures.whole.clone())),
            None => Err(PatternError::InvalidCaptureIndex(index as u8 + 1)),
        }
    }
}

/// Where `needle` first occurs.
#[inline]
pub fn find_plain(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    match *needle {
        [] => Some(0),
        [byte] => memchr::memchr(byte, haystack),
        [first, .., last] if haystack.len() < SHORT_SEARCH => {
            let starts = &haystack[..=haystack.len().checked_sub(needle.len())?];
            let fits = |rest: &[u8]| rest[needle.len() - 1] == last && rest.starts_with(needle);
            memchr::memchr_iter(first, starts).find(|&start| fits(&haystack[start..]))
        }
        _ => memchr::memmem::find(haystack, needle),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The captures joined by `|`, or the error, or `none`.
    fn outcome(subject: &str, pattern: &str) -> String {
        let (pattern, mut captures) = (Pattern::new(pattern.as_bytes()), Captures::default());
        let shown = pattern.find(subject.as_bytes(), 0, &mut captures, &mut Meter::default()).and_then(|found| {
            let show = |index| match pattern.capture(&captures, index)? {
                Capture::Text(range) => Ok(subject[range].to_owned()),
                Capture::Position(at) => Ok(format!("@{at}")),
            };
            if found { (0..pattern.capture_count().max(1)).map(show).collect() } else { Ok(vec!["none".to_owned()]) }
        });
        shown.map_or_else(|error| error.to_string(), |parts| parts.join("|"))
    }

    #[test]
    fn matches() {
        for (subject, pattern, expected) in [
            ("key = value", "(%w+)%s*=%s*(%w+)", "key|value"),
            ("  two words ", "^%s*(.-)%s*$", "two words"),
            ("a.b.c", "(.*)%.(.*)", "a.b|c"),
            ("a.b.c", "(.-)%.(.*)", "a|b.c"),
            ("ab", "^a?a?ab", "ab"),
            ("aab", "a-b", "aab"),
            ("aaa", "a-", ""),
            ("f(a(b)c) d)", "%b()", "(a(b)c)"),
            ("the cat", "()%f[%w]c", "@4"),
            ("ab", "%a+%f[%A]", "ab"),
            ("say 'x\"y'", "(['\"])(.-)%1", "'|x\"y"),
            ("]-^", "[]^-]+", "]-^"),
            ("a$b", "a$b", "a$b"),
            ("ba", "^a", "none"),
        ] {
            assert_eq!(outcome(subject, pattern), expected, "{pattern}");
        }
    }

    #[test]
    fn a_malformed_part_is_an_error_only_when_reached() {
        assert_eq!(outcome("b", "a["), "none");
        assert_eq!(outcome("a", "a["), "malformed pattern (missing ']')");
        assert_eq!(outcome("a", "(a"), "unfinished capture");
        assert_eq!(outcome("a", "(%1)"), "invalid capture index %1");
        assert_eq!(outcome("a", &"()".repeat(33)), "too many captures");
    }

    #[test]
    fn recursion_is_bounded() {
        assert_eq!(outcome(&"a".repeat(300), &".?".repeat(300)), "pattern too complex");
    }
}
