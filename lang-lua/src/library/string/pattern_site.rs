//! A call that is always given the same pattern gets a node for it, which is compiled with the caller. Only a pattern that
//! never backtracks can be one.

use std::cell::Cell;

use perigord_runtime::{
    BranchProfile, Closure, Fields, Flat, Frame, Gc, Node, Nodes, Part, Scanned, Scanner, Slice, Str, Thread, Value,
    Values, explode, in_interpreter, partial, stable,
};

use crate::semantics::substring;
use crate::text::pattern::{Pattern, Scans};

/// A call that runs no more often than this gets no node.
const COLD_CALLS: u8 = 3;
/// A longer pattern would make much code, and gain little by it.
const MAX_SCANS: usize = 48;
const MAX_TEXT_LENGTH: usize = 256;

/// The steps that mark the ends of a capture. A position has only one.
#[derive(Fields, Part)]
struct Span {
    open: usize,
    close: usize,
}

#[derive(Node)]
pub struct KnownPattern {
    text: Gc<Str>,
    scanner: Scanner,
    captures: Slice<Span>,
}

impl KnownPattern {
    fn new(nodes: Nodes<'_>, text: Gc<Str>) -> Option<KnownPattern> {
        let Scans { steps, starts, captures } = Pattern::new(text.bytes()).as_scans()?;
        (steps.len() <= MAX_SCANS).then(|| KnownPattern {
            text,
            scanner: Scanner::new(nodes, steps, starts),
            captures: nodes.slice(captures.into_iter().map(|[open, close]| Span { open, close })),
        })
    }
}

/// What a search in line gives.
#[derive(Clone, Copy, Flat)]
#[flat(control)]
pub enum Searched {
    /// The results, and where the match ends.
    Found(Values, usize),
    Absent,
    /// The general function must search.
    Declined,
}

#[derive(Default, Fields, Part)]
pub struct PatternSite {
    calls: Cell<u8>,
    is_general: BranchProfile,
    known: Cell<Option<&'static KnownPattern>>,
}

#[partial]
impl PatternSite {
    /// Gives the captures, after the two positions if those are wanted, or else the whole match if there are no captures.
    /// Work is counted only by the general function.
    #[inline(always)]
    pub fn search(
        &self,
        frame: &Frame,
        (subject, text): (Gc<Str>, Gc<Str>),
        (from, previous_end): (usize, Option<usize>),
        gives_positions: bool,
        wants_one: bool,
    ) -> Searched {
        if self.is_general.is_entered() || frame.thread().counts_work() {
            return Searched::Declined;
        }
        let Some(known) = stable(&self.known) else {
            if in_interpreter() {
                self.learn(frame.thread(), frame.function(), text);
            }
            return Searched::Declined;
        };
        if known.text == text {
            match known.scanner.find(subject.bytes(), from, previous_end) {
                Scanned::Found(start, end) if gives_positions && wants_one => {
                    return Searched::Found(Values::one(Value::int(start as i64 + 1)), end);
                }
                Scanned::Found(start, end) => {
                    if let Some(values) = known.results(frame, subject, start, end, gives_positions) {
                        return Searched::Found(values, end);
                    }
                }
                Scanned::Absent => return Searched::Absent,
                Scanned::Unfinished => {}
            }
        }
        self.is_general.enter();
        Searched::Declined
    }

    #[boundary(allocates)]
    fn learn(&self, thread: &Thread, owner: Gc<Closure>, text: Gc<Str>) {
        if self.calls.get() < COLD_CALLS {
            return self.calls.update(|calls| calls + 1);
        }
        let nodes = Nodes::of(thread, owner.target().unit());
        match Some(text).filter(|text| text.len() <= MAX_TEXT_LENGTH).and_then(|text| KnownPattern::new(nodes, text)) {
            Some(known) => self.known.set(Some(nodes.add(known))),
            None => self.is_general.disable(),
        }
    }
}

#[partial]
impl KnownPattern {
    /// None if a limit refuses a string.
    #[inline(always)]
    fn results(&self, frame: &Frame, subject: Gc<Str>, start: usize, end: usize, positions: bool) -> Option<Values> {
        let (thread, top) = (frame.thread(), frame.top());
        if positions {
            frame.push(Value::int(start as i64 + 1));
            frame.push(Value::int(end as i64));
        } else if self.captures.is_empty() {
            return Some(Values::one(Value::str(substring(thread, subject, start, end)?)));
        }
        for span in explode(&self.captures) {
            let start = self.scanner.mark(span.open);
            if span.open == span.close {
                frame.push(Value::int(start as i64 + 1));
            } else if let Some(text) = substring(thread, subject, start, self.scanner.mark(span.close)) {
                frame.push(Value::str(text));
            } else {
                frame.truncate(top);
                return None;
            }
        }
        Some(Values::pop(frame, top))
    }
}
