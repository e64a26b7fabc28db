//! Runs a pattern's steps. It recurses only where a choice may have to be taken back. Patterns have no alternation,
//! so a successful path writes every capture and a failed one needs no undoing.

use perigord_runtime::{ByteRun, Meter};

use super::compile::Step;
use super::{Captures, MAX_OPEN_CHOICES, PatternError};

pub struct Matcher<'a, 'm> {
    pub subject: &'a [u8],
    pub captures: &'a mut Captures,
    pub meter: &'a mut Meter<'m>,
}

type Outcome = Result<Option<usize>, PatternError>;

impl Matcher<'_, '_> {
    #[inline(always)]
    pub fn work(&mut self, units: usize) -> Result<(), PatternError> {
        if self.meter.allows_until_interrupted(units) { Ok(()) } else { Err(PatternError::Stopped) }
    }

    /// Where a run ends.
    #[inline(always)]
    fn scan(&mut self, run: &ByteRun, at: usize) -> Result<usize, PatternError> {
        let end = run.end(self.subject, at);
        self.work(end - at).map(|()| end)
    }

    /// Tries one choice, which the caller may take back.
    #[inline(never)]
    fn attempt(&mut self, steps: &[Step], at: usize, depth: u32) -> Outcome {
        self.work(1 + steps.len())?;
        if depth >= MAX_OPEN_CHOICES { Err(PatternError::TooComplex) } else { self.run(steps, at, depth) }
    }

    /// Where a match of `steps` that starts at `at` ends.
    #[inline(always)]
    pub fn run(&mut self, steps: &[Step], mut at: usize, depth: u32) -> Outcome {
        let subject = self.subject;
        let mut steps = steps.iter();
        while let Some(step) = steps.next() {
            match step {
                Step::Byte(byte) if subject.get(at) == Some(byte) => at += 1,
                Step::One(set) if set.is_at(subject, at) => at += 1,
                Step::Text(bytes, length) if subject[at..].starts_with(&bytes[..usize::from(*length)]) => {
                    at += usize::from(*length);
                }
                Step::Byte(_) | Step::Text(..) | Step::One(_) => return Ok(None),
                Step::Skip(set) => at += usize::from(set.is_at(subject, at)),
                Step::Run(run) => at = self.scan(run, at)?,
                Step::Optional(set) => {
                    if set.is_at(subject, at)
                        && let Some(end) = self.attempt(steps.as_slice(), at + 1, depth + 1)?
                    {
                        return Ok(Some(end));
                    }
                }
                Step::Greedy(run, next) => {
                    for stop in (at + 1..self.scan(run, at)? + 1).rev() {
                        if next.allows(subject, stop)
                            && let Some(end) = self.attempt(steps.as_slice(), stop, depth + 1)?
                        {
                            return Ok(Some(end));
                        }
                    }
                }
                Step::Lazy(set, next) => {
                    let start = at;
                    while set.is_at(subject, at) {
                        if next.allows(subject, at)
                            && let Some(end) = self.attempt(steps.as_slice(), at, depth + 1)?
                        {
                            return Ok(Some(end));
                        }
                        at += 1;
                    }
                    self.work(at - start)?;
                }
                Step::Open(index) => self.captures.spans[usize::from(*index)].0 = at,
                Step::Close(index) => self.captures.spans[usize::from(*index)].1 = at,
                Step::Balanced(open, close) => match balanced(&subject[at..], *open, *close) {
                    Some(length) => at += self.work(length).map(|()| length)?,
                    None => {
                        return self
                            .work(usize::from(subject.get(at) == Some(open)) * (subject.len() - at))
                            .map(|()| None);
                    }
                },
                Step::Frontier(set) if set.begins_at(subject, at) => {}
                Step::Frontier(_) => return Ok(None),
                Step::SameAs(index) => {
                    let (start, end) = self.captures.spans[usize::from(*index)];
                    self.work(end - start)?;
                    if !subject[at..].starts_with(&subject[start..end]) {
                        return Ok(None);
                    }
                    at += end - start;
                }
                Step::AtEnd if at == subject.len() => {}
                Step::AtEnd => return Ok(None),
                Step::Malformed(error) => return Err(*error),
            }
        }
        Ok(Some(at))
    }
}

/// The length of the balanced text that `text` starts with.
fn balanced(text: &[u8], open: u8, close: u8) -> Option<usize> {
    let mut depth = 1usize;
    let last = text.strip_prefix(&[open])?.iter().position(|&byte| {
        if byte == close {
            depth -= 1;
        } else if byte == open {
            depth += 1;
        }
        depth == 0
    })?;
    Some(last + 2)
}
