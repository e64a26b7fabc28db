//! Patterns that never backtrack, as parts of a node. Each step is a constant in compiled code, so partial evaluation
//! leaves one comparison or one loop of it.

pub(crate) mod set;

use std::cell::Cell;

use perigord_macros::{Fields, Flat, Part, partial};

use crate::core::directives::explode;
use crate::core::nodes::child::Slice;
use crate::core::nodes::unit::Nodes;
use crate::objects::scanner::set::{ByteRun, ByteSet};

/// The most bytes that the failed attempts of one search may read. A search passes no safepoint, so it must be linear.
const MAX_WASTED: usize = 512;

/// One step of a [`Scanner`].
#[derive(Clone, Copy, Debug, Fields)]
pub enum Scan {
    /// This byte.
    Byte(u8),
    /// One member of the set.
    One(ByteSet),
    /// One member, if there is one.
    Skip(ByteSet),
    /// All of a run, which may be empty.
    Run(ByteRun),
    /// Nothing, where [a run begins](ByteSet::begins_at).
    Frontier(ByteSet),
    /// Nothing, at the end of the text.
    AtEnd,
    /// Nothing. [`Scanner::mark`] tells where.
    Mark,
}

#[derive(Fields)]
struct Step {
    scan: Scan,
    mark: Cell<usize>,
}

/// What a search found.
#[derive(Clone, Copy, Debug, Flat)]
#[flat(control)]
pub enum Scanned {
    /// The offsets at which the first match starts and ends.
    Found(usize, usize),
    /// There is no match.
    Absent,
    /// So many attempts have failed that a matcher which can be interrupted should take over.
    Unfinished,
}

/// A sequence of steps, each of which takes all that it can. It belongs in a node.
///
/// ```
/// # use perigord_runtime::*;
/// # inspect::with_bare_engine(|thread| {
/// let digits = ByteSet::EMPTY.with(b'0', b'9');
/// let steps = [Scan::Byte(b'#'), Scan::Mark, Scan::One(digits), Scan::Run(ByteRun::of(digits))];
/// let scanner = Scanner::new(Nodes::new(thread, "example"), steps, Some(ByteSet::of(b'#')));
/// assert!(matches!(scanner.find(b"# and #42.", 0, None), Scanned::Found(6, 9)));
/// assert_eq!(scanner.mark(1), 7);
/// # });
/// ```
#[derive(Fields, Part)]
pub struct Scanner {
    #[untraced]
    steps: Slice<Step>,
    is_anchored: bool,
    passes_over: bool,
    /// The bytes at which no match starts.
    #[untraced]
    hopeless: ByteRun,
}

#[partial]
impl Scanner {
    /// `starts` holds every byte at which a match may start. With none, a match starts only where the search does.
    #[native]
    pub fn new(nodes: Nodes<'_>, steps: impl IntoIterator<Item = Scan>, starts: Option<ByteSet>) -> Scanner {
        let hopeless = !starts.unwrap_or(ByteSet::ALL);
        Scanner {
            steps: nodes.slice(steps.into_iter().map(|scan| Step { scan, mark: Cell::new(0) })),
            is_anchored: starts.is_none(),
            passes_over: hopeless != ByteSet::EMPTY,
            hopeless: ByteRun::of(hopeless),
        }
    }

    /// Searches from an offset. It passes over a match that ends at `previous_end`.
    #[inline(always)]
    pub fn find(&self, text: &[u8], from: usize, previous_end: Option<usize>) -> Scanned {
        let (mut start, mut wasted) = (from, 0);
        while start <= text.len() {
            if self.passes_over {
                start = self.hopeless.end(text, start);
            }
            let stop = match self.attempt(text, start) {
                Ok(end) if Some(end) != previous_end => return Scanned::Found(start, end),
                Ok(end) => end,
                Err(stop) => stop,
            };
            if self.is_anchored {
                break;
            }
            wasted += stop - start + 1;
            if wasted > MAX_WASTED {
                return Scanned::Unfinished;
            }
            start += 1;
        }
        Scanned::Absent
    }

    /// Where the latest match passed the [`Scan::Mark`] of this index among the steps.
    #[inline(always)]
    pub fn mark(&self, step: usize) -> usize {
        self.steps[step].mark.get()
    }

    /// Where the match ends, or else where it failed.
    #[inline(always)]
    fn attempt(&self, text: &[u8], start: usize) -> Result<usize, usize> {
        let mut at = start;
        for step in explode(&self.steps) {
            match &step.scan {
                Scan::Byte(byte) if at < text.len() && text[at] == *byte => at += 1,
                Scan::One(set) if set.is_at(text, at) => at += 1,
                Scan::Skip(set) => at += set.is_at(text, at) as usize,
                Scan::Run(run) => at = run.end(text, at),
                Scan::Frontier(set) if set.begins_at(text, at) => {}
                Scan::AtEnd if at == text.len() => {}
                Scan::Mark => step.mark.set(at),
                _ => return Err(at),
            }
        }
        Ok(at)
    }
}
