//! `break` and `goto`, as structured control flow.
//!
//! A forward `goto` skips segments of a block. The part of a block that a backward `goto` leads into is a loop with one
//! entry: a jump to any of its labels notes the label in a slot and goes to the loop's head, which dispatches on it.
//!
//! Skipping takes time for each segment, in the interpreter and in the evaluator. So a loop with many labels is
//! *flat*: the dispatch runs one segment, and every way from there to another leads through the head. Labels that many
//! forward jumps fan out to become such a loop too.

use perigord_runtime::{
    Child, Fields, Flow, Frame, Label, Loop, Node, Part, Slice, Statement, Switch, Thrown, Value, explode,
    in_interpreter, partial,
};

use crate::syntax::tree::MAX_SKIPPED_LABELS;

/// Carries a `break` out through the loop of a backward `goto`, which is not the loop that it means.
const OUTER_BREAK: Label = Label(u32::MAX as u64);

#[derive(Node)]
pub(crate) struct Jump {
    pub(crate) is_break: bool,
    pub(crate) label: Label,
}

#[partial]
impl Statement for Jump {
    fn execute(&self, _frame: &Frame) -> Result<Flow, Thrown> {
        Ok(if self.is_break { Flow::Break } else { Flow::Jump(self.label) })
    }
}

/// Goes to a label by way of the head of its loop.
#[derive(Node)]
pub(crate) struct Enter {
    pub(crate) slot: usize,
    /// The label's place among those of the loop. The head's is 0.
    pub(crate) entry: usize,
    pub(crate) head: Label,
}

#[partial]
impl Statement for Enter {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        frame.set(self.slot, Value::int(self.entry as i64));
        Ok(Flow::Jump(self.head))
    }
}

#[derive(Fields, Part)]
pub(crate) struct Segment {
    pub(crate) label: Label,
    /// The frame's top at the label.
    pub(crate) top: usize,
    pub(crate) body: Child<dyn Statement>,
}

/// A block with labels.
#[derive(Node)]
pub(crate) struct Labeled {
    pub(crate) first: Child<dyn Statement>,
    pub(crate) segments: Slice<Segment>,
}

#[partial]
impl Labeled {
    /// Labels are numbered in the order of the text, so the interpreter can search for one.
    #[boundary]
    fn look_up_labels(&self, frame: &Frame, mut flow: Flow) -> Result<Flow, Thrown> {
        let mut rest = &self.segments[..];
        loop {
            let index = match flow {
                Flow::Normal => Some(0),
                Flow::Jump(label) if rest.first().is_some_and(|next| next.label == label) => Some(0),
                Flow::Jump(label) => rest.binary_search_by_key(&label.0, |segment| segment.label.0).ok(),
                _ => None,
            };
            let Some((segment, later)) = index.and_then(|index| rest[index..].split_first()) else { return Ok(flow) };
            frame.truncate(segment.top);
            (flow, rest) = (segment.body.execute(frame)?, later);
        }
    }
}

#[partial]
impl Statement for Labeled {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let mut flow = self.first.execute(frame)?;
        if in_interpreter() && self.segments.len() > MAX_SKIPPED_LABELS {
            return self.look_up_labels(frame, flow);
        }
        for segment in explode(&self.segments) {
            match flow {
                Flow::Normal => {}
                Flow::Jump(label) if label.0 == segment.label.0 => {}
                Flow::Jump(_) => continue,
                other => return Ok(other),
            }
            frame.truncate(segment.top);
            flow = segment.body.execute(frame)?;
        }
        Ok(flow)
    }
}

/// Starts a pass of a [`Cycle`] at the label that was noted.
#[derive(Node)]
pub(crate) struct Dispatch {
    pub(crate) slot: usize,
    pub(crate) entries: Switch,
}

#[partial]
impl Statement for Dispatch {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        self.entries.run(frame, frame.get(self.slot).payload() as usize)
    }
}

#[derive(Node)]
pub(crate) struct CyclePass {
    pub(crate) head: Label,
    pub(crate) top: usize,
    pub(crate) body: Child<dyn Statement>,
}

#[partial]
impl Statement for CyclePass {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        Ok(match self.body.execute(frame)? {
            Flow::Jump(label) if label.0 == self.head.0 => {
                frame.truncate(self.top);
                Flow::Normal
            }
            Flow::Normal => Flow::Break,
            Flow::Break => Flow::Jump(OUTER_BREAK),
            other => other,
        })
    }
}

/// The rest of a block, from a label that a backward `goto` leads to.
#[derive(Node)]
pub(crate) struct Cycle {
    pub(crate) passes: Loop<CyclePass>,
}

#[partial]
impl Statement for Cycle {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        Ok(match self.passes.run(frame)? {
            Flow::Jump(label) if label.0 == OUTER_BREAK.0 => Flow::Break,
            other => other,
        })
    }
}
