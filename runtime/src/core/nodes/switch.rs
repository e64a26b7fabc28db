//! A choice among many statements by number. The interpreter indexes, and compiled code searches by halves among those
//! that have run, so neither takes long for thousands of them.

use std::cell::Cell;

use perigord_macros::{Fields, Part, partial};

use crate::core::directives::in_interpreter;
use crate::core::frame::Frame;
use crate::core::nodes::child::{Child, Slice};
use crate::core::nodes::part::{Part, Visitor};
use crate::core::nodes::unit::Nodes;
use crate::core::nodes::{Flow, Statement};
use crate::core::profiles::condition::ConditionProfile;
use crate::core::values::Thrown;

/// The nodes of more statements do not fit the processor's nearest cache.
const MAX_CACHED_CASES: usize = 128;

#[derive(Fields)]
struct Case {
    body: Child<dyn Statement>,
    has_run: Cell<bool>,
    /// For the step of the search whose upper half starts here.
    goes_lower: ConditionProfile,
}

// SAFETY: it shows every reference and every child that it holds, to any visitor that looks for those.
unsafe impl Part for Case {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        if self.has_run.get() || !visitor.skips_what_never_ran() {
            self.goes_lower.visit("goes_lower", visitor);
            self.body.visit(name, visitor);
        }
    }
}

/// Runs one of its statements. It belongs in a node.
#[derive(Fields, Part)]
pub struct Switch {
    cases: Slice<Case>,
}

impl Switch {
    /// Panics if there is no statement.
    pub fn new(nodes: Nodes<'_>, statements: impl IntoIterator<Item = Child<dyn Statement>>) -> Switch {
        let case = |body| Case { body, has_run: Cell::new(false), goes_lower: ConditionProfile::default() };
        let cases = nodes.slice(statements.into_iter().map(case));
        assert!(!cases.is_empty(), "a switch needs a statement");
        Switch { cases }
    }
}

#[partial]
impl Switch {
    /// Runs the statement at this index, or the last if there is none.
    #[inline(always)]
    pub fn run(&self, frame: &Frame, index: usize) -> Result<Flow, Thrown> {
        if in_interpreter() {
            let case = &self.cases[index.min(self.cases.len() - 1)];
            if self.cases.len() > MAX_CACHED_CASES {
                self.fetch(index);
            }
            if case.has_run.get() {
                return case.body.execute(frame);
            }
        }
        self.search(frame, index, 0, self.cases.len())
    }

    /// Asks the processor for all of a statement's nodes at once, where it would otherwise wait for one after another.
    #[boundary(reads)]
    #[inline(always)]
    fn fetch(&self, index: usize) {
        if let Some([before, wanted]) = self.cases.get(index.wrapping_sub(1)..).and_then(<[_]>::first_chunk) {
            wanted.body.fetch_after(&before.body);
        }
    }

    #[inline(never)]
    fn search(&self, frame: &Frame, index: usize, start: usize, end: usize) -> Result<Flow, Thrown> {
        let middle = (start + end) / 2;
        let case = &self.cases[middle];
        if middle == start {
            if in_interpreter() {
                case.has_run.set(true);
            }
            case.body.execute(frame)
        } else if case.goes_lower.profile(index < middle) {
            self.search(frame, index, start, middle)
        } else {
            self.search(frame, index, middle, end)
        }
    }
}
