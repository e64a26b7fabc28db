//! Turns a pattern's text into steps, then works out where backtracking cannot help.

use perigord_runtime::{ByteRun, ByteSet};
use smallvec::SmallVec;

use super::classes::{SPECIAL, escaped};
use super::{CaptureKind, MAX_CAPTURES, MAX_OPEN_CHOICES, Pattern, PatternError};

/// The lengths of a [`Step::Text`]. Fewer bytes are quicker to compare one by one.
const MIN_TEXT: usize = 4;
const MAX_TEXT: usize = 32;
const USUAL_STEPS: usize = 16;

#[derive(Clone, Debug)]
#[repr(u8)]
pub enum Step {
    Byte(u8),
    /// Some bytes, and how many of them count.
    Text([u8; MAX_TEXT], u8),
    One(ByteSet),
    /// `x?` where giving the byte back cannot help.
    Skip(ByteSet),
    /// `x*` or `x-` where only the whole run can be followed by a match.
    Run(ByteRun),
    Optional(ByteSet),
    Greedy(ByteRun, Box<Lookahead>),
    Lazy(ByteSet, Box<Lookahead>),
    Open(u8),
    Close(u8),
    Balanced(u8, u8),
    Frontier(ByteSet),
    SameAs(u8),
    AtEnd,
    /// A malformed part, which is an error only if matching gets this far.
    Malformed(PatternError),
}

/// What the rest of a pattern needs to see next, if it is to match or raise an error.
#[derive(Clone, Copy, Debug)]
pub struct Lookahead {
    pub bytes: ByteSet,
    at_end: bool,
}

impl Lookahead {
    const ANYTHING: Self = Self { bytes: ByteSet::ALL, at_end: true };

    fn byte_in(bytes: ByteSet) -> Self {
        Self { bytes, at_end: false }
    }

    #[inline]
    pub fn allows(&self, subject: &[u8], at: usize) -> bool {
        subject.get(at).map_or(self.at_end, |&byte| self.bytes.contains(byte))
    }
}

/// It leaves each `*` as a [`Step::Run`] over a set, and each `?` and `-` as a choice, for [`plan`] to settle.
struct Parser<'a> {
    rest: &'a [u8],
    steps: Vec<Step>,
    captures: SmallVec<[CaptureKind; MAX_CAPTURES]>,
}

/// The bytes at the start of a pattern that stand for themselves, and are not repeated.
#[inline]
pub fn literal_start(text: &[u8]) -> &[u8] {
    let length = text.iter().position(|&byte| SPECIAL.contains(byte) || byte == b')').unwrap_or(text.len());
    let is_repeated = matches!(text.get(length), Some(b'?' | b'*' | b'+' | b'-'));
    &text[..length.saturating_sub(is_repeated.into())]
}

pub fn compile(text: &[u8], anchored: bool) -> Pattern {
    let mut parser =
        Parser { rest: text, steps: Vec::with_capacity(text.len().min(USUAL_STEPS)), captures: SmallVec::new() };
    while !parser.rest.is_empty() {
        if let Err(error) = parser.item() {
            parser.steps.push(Step::Malformed(error));
            break;
        }
    }
    let first = plan(&mut parser.steps);
    Pattern {
        steps: parser.steps,
        captures: parser.captures,
        anchored,
        first,
        hopeless: ByteRun::of(!first.bytes),
        counted: Default::default(),
    }
}

/// Walks backwards, so that each repetition knows what must follow it.
fn plan(steps: &mut [Step]) -> Lookahead {
    let mut next = Lookahead::ANYTHING;
    // A pattern with too many choices is an error in PUC Lua, even if none is ever taken back.
    let (mut rest_always_matches, is_short) = (true, steps.len() < MAX_OPEN_CHOICES as usize);
    for step in steps.iter_mut().rev() {
        let follow = next;
        let forced = |set: ByteSet| set & follow.bytes == ByteSet::EMPTY;
        match *step {
            Step::Optional(set) | Step::Run(ByteRun::While(set)) | Step::Lazy(set, _) => next.bytes = next.bytes | set,
            Step::Byte(byte) | Step::Text([byte, ..], _) | Step::Balanced(byte, _) => {
                next = Lookahead::byte_in(ByteSet::of(byte))
            }
            Step::One(set) => next = Lookahead::byte_in(set),
            Step::Frontier(set) => next.bytes = next.bytes & set,
            Step::AtEnd => next.bytes = ByteSet::EMPTY,
            Step::Open(_) | Step::Close(_) => continue,
            _ => next = Lookahead::ANYTHING,
        }
        match *step {
            Step::Optional(set) if rest_always_matches || forced(set) => *step = Step::Skip(set),
            Step::Run(ByteRun::While(set)) if rest_always_matches || forced(set) => *step = Step::Run(ByteRun::of(set)),
            Step::Run(ByteRun::While(set)) => *step = Step::Greedy(ByteRun::of(set), follow.into()),
            Step::Lazy(set, _) if forced(set) => *step = Step::Run(ByteRun::of(set)),
            Step::Lazy(_, ref mut lookahead) => **lookahead = follow,
            _ => {}
        }
        rest_always_matches &= is_short && matches!(step, Step::Skip(_) | Step::Run(_));
    }
    next
}

impl Parser<'_> {
    fn item(&mut self) -> Result<(), PatternError> {
        let (step, rest) = match self.rest {
            [b'(', b')', rest @ ..] => (self.open(CaptureKind::Position)?, rest),
            [b'(', rest @ ..] => (self.open(CaptureKind::Unfinished)?, rest),
            [b')', rest @ ..] => (self.close()?, rest),
            [b'$'] => (Step::AtEnd, &[][..]),
            [b'%', b'b', open, close, rest @ ..] => (Step::Balanced(*open, *close), rest),
            [b'%', b'b', ..] => return Err(PatternError::MissingBalanceArguments),
            [b'%', b'f', b'[', rest @ ..] => bracketed(rest).map(|(set, rest)| (Step::Frontier(set), rest))?,
            [b'%', b'f', ..] => return Err(PatternError::MissingFrontierSet),
            [b'%', digit @ b'0'..=b'9', rest @ ..] => (self.back_reference(digit - b'0')?, rest),
            text => match literal_start(&text[..text.len().min(MAX_TEXT + 1)]).len().min(MAX_TEXT) {
                0 => return self.repetition(),
                1..MIN_TEXT => (Step::Byte(text[0]), &text[1..]),
                length => {
                    let mut bytes = [0; MAX_TEXT];
                    bytes[..length].copy_from_slice(&text[..length]);
                    (Step::Text(bytes, length as u8), &text[length..])
                }
            },
        };
        self.steps.push(step);
        self.rest = rest;
        Ok(())
    }

    fn repetition(&mut self) -> Result<(), PatternError> {
        let (set, rest) = match self.rest {
            [] | [b'%'] => return Err(PatternError::EndsWithEscape),
            [b'%', letter, rest @ ..] => (escaped(*letter), rest),
            [b'[', rest @ ..] => bracketed(rest)?,
            [b'.', rest @ ..] => (ByteSet::ALL, rest),
            [byte, rest @ ..] => (ByteSet::of(*byte), rest),
        };
        if !matches!(rest.first(), Some(b'?' | b'*' | b'-')) {
            self.steps.push(set.single().map_or(Step::One(set), Step::Byte));
        }
        match rest.first() {
            Some(b'?') => self.steps.push(Step::Optional(set)),
            Some(b'*' | b'+') => self.steps.push(Step::Run(ByteRun::While(set))),
            Some(b'-') => self.steps.push(Step::Lazy(set, Lookahead::ANYTHING.into())),
            _ => {
                self.rest = rest;
                return Ok(());
            }
        }
        self.rest = &rest[1..];
        Ok(())
    }

    fn open(&mut self, kind: CaptureKind) -> Result<Step, PatternError> {
        if self.captures.len() == MAX_CAPTURES {
            return Err(PatternError::TooManyCaptures);
        }
        self.captures.push(kind);
        Ok(Step::Open(self.captures.len() as u8 - 1))
    }

    fn close(&mut self) -> Result<Step, PatternError> {
        let open = self.captures.iter().rposition(|&kind| kind == CaptureKind::Unfinished);
        let index = open.ok_or(PatternError::UnopenedCapture)?;
        self.captures[index] = CaptureKind::Text;
        Ok(Step::Close(index as u8))
    }

    fn back_reference(&self, number: u8) -> Result<Step, PatternError> {
        match self.captures.get(usize::from(number).wrapping_sub(1)) {
            Some(CaptureKind::Text) => Ok(Step::SameAs(number - 1)),
            // A position has no text, so nothing equals it.
            Some(CaptureKind::Position) => Ok(Step::One(ByteSet::EMPTY)),
            _ => Err(PatternError::InvalidCaptureIndex(number)),
        }
    }
}

/// Reads a set, given what follows its `[`.
#[inline(always)]
fn bracketed(text: &[u8]) -> Result<(ByteSet, &[u8]), PatternError> {
    let (negated, text) = text.strip_prefix(b"^").map_or((false, text), |rest| (true, rest));
    // The first byte is a member even if it is `]`.
    let mut end = 0;
    while end == 0 || text.get(end) != Some(&b']') {
        end += if *text.get(end).ok_or(PatternError::MissingBracket)? == b'%' { 2 } else { 1 };
    }
    let (mut set, mut members) = (ByteSet::EMPTY, &text[..end]);
    loop {
        (set, members) = match members {
            [] => return Ok((if negated { !set } else { set }, &text[end + 1..])),
            [b'%', letter, rest @ ..] => (set | escaped(*letter), rest),
            [low, b'-', high, rest @ ..] => (set.with(*low, *high), rest),
            [byte, rest @ ..] => (set | ByteSet::of(*byte), rest),
        };
    }
}
