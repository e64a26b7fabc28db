//! A pattern that never backtracks, as the steps of a [`Scanner`](perigord_runtime::Scanner).

use perigord_runtime::{ByteSet, Scan};

use super::compile::Step;
use super::{CaptureKind, Pattern};

pub struct Scans {
    pub steps: Vec<Scan>,
    /// None if it is anchored.
    pub starts: Option<ByteSet>,
    /// The two steps that mark the ends of each capture. They are the same for a position.
    pub captures: Vec<[usize; 2]>,
}

impl Pattern {
    /// None if it may backtrack, or raise an error.
    pub fn as_scans(&self) -> Option<Scans> {
        let (mut steps, mut captures) = (Vec::new(), Vec::new());
        for step in &self.steps {
            match *step {
                Step::Byte(byte) => steps.push(Scan::Byte(byte)),
                Step::Text(bytes, length) => steps.extend(bytes[..length.into()].iter().copied().map(Scan::Byte)),
                Step::One(set) => steps.push(Scan::One(set)),
                Step::Skip(set) => steps.push(Scan::Skip(set)),
                Step::Run(run) => steps.push(Scan::Run(run)),
                Step::Frontier(set) => steps.push(Scan::Frontier(set)),
                Step::AtEnd => steps.push(Scan::AtEnd),
                Step::Open(_) => {
                    captures.push([steps.len(); 2]);
                    steps.push(Scan::Mark);
                }
                Step::Close(index) => {
                    captures[usize::from(index)][1] = steps.len();
                    steps.push(Scan::Mark);
                }
                _ => return None,
            }
        }
        let starts = (!self.anchored).then_some(self.first.bytes);
        (!self.captures.contains(&CaptureKind::Unfinished)).then_some(Scans { steps, starts, captures })
    }
}
