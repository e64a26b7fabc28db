//! What the builder notes about a function's nodes, so that hooks can be told what PUC Lua would do.

use std::ops::Range;

use perigord_runtime::{Fields, Flat, Part};

/// What PUC Lua would do at some point, as far as a line hook can tell.
#[derive(Clone, Copy, PartialEq, Eq, Flat)]
#[repr(u8)]
pub(crate) enum Step {
    Operation,
    /// A jump of its own. One that is reached by another jump does not run, since that one leads past it.
    Jump,
    /// The jump that a test takes.
    Branch,
    /// Control goes upwards, which makes even the same line a new one.
    Back,
    /// Control comes to a line with no event.
    Arrival,
}

/// Which values of the probed expression a mark holds for.
#[derive(Clone, Copy, PartialEq, Eq, Flat)]
#[repr(u8)]
pub(crate) enum Guard {
    Always,
    IfTrue,
    IfFalse,
}

#[derive(Clone, Copy, Fields, Part)]
pub(crate) struct Mark {
    pub(crate) step: Step,
    pub(crate) guard: Guard,
    pub(crate) site: u32,
    pub(crate) line: u32,
}

/// What a statement means to hooks, besides its lines.
#[derive(Clone, Copy, Default, PartialEq, Eq, Flat)]
#[repr(u8)]
pub(crate) enum Role {
    #[default]
    Plain,
    /// The body of a numeric `for`, which control reaches by a jump back unless it is the first pass.
    NumericForBody,
    /// A `return` with nothing to close.
    Returns,
    TailCalls,
}

/// What to report around one node. The ranges are of its function's marks.
#[derive(Clone, Default)]
pub(crate) struct Probe {
    /// Where the frame is when the node starts.
    pub(crate) site: u32,
    pub(crate) ticks: u32,
    pub(crate) before: Range<u32>,
    pub(crate) after: Range<u32>,
    pub(crate) role: Role,
}
