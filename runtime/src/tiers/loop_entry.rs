//! The way into a running loop's own code. That code knows nothing of the frame, and would test a slot's tag in every pass
//! of every inner loop. So the tags that have been steady are tested once, here.

use std::cell::Cell;

use perigord_macros::{Fields, partial};
use perigord_method::raw::stable;

use crate::core::directives::{explode, transfer_to_interpreter};
use crate::core::frame::Frame;
use crate::core::function::counters::Compilable;
use crate::core::nodes::child::{Child, Slice};
use crate::core::nodes::part::Visitor;
use crate::core::nodes::unit::Nodes;
use crate::core::nodes::{Flow, Node, Statement};
use crate::core::value::{Tag, Value};
use crate::core::values::Thrown;

const UNSEEN: u8 = 0xfe;
const VARIES: u8 = 0xff;
/// How often it looks at the frame as the loop starts, which is when a sum is still an integer and a result still nil.
const WATCHED_STARTS: u8 = 4;

#[derive(Fields)]
struct Guess(Cell<u8>);

#[derive(Fields)]
pub(super) struct LoopEntry {
    passes: Child<dyn Statement>,
    tiers: &'static Compilable,
    tags: Slice<Guess>,
    starts: Cell<u8>,
}

impl LoopEntry {
    /// The loop and its counters are in the unit of `nodes`.
    pub(super) fn new(
        nodes: Nodes<'_>,
        passes: &'static dyn Statement,
        tiers: &'static Compilable,
        top: usize,
    ) -> Self {
        let tags = nodes.slice((0..top).map(|_| Guess(Cell::new(UNSEEN))));
        LoopEntry { passes: Child::new(passes), tiers, tags, starts: Cell::new(0) }
    }

    pub(super) fn observe(&self, frame: &Frame) {
        for (slot, Guess(guess)) in self.tags.iter().enumerate().take(frame.top()) {
            let tag = frame.get(slot).tag();
            let is_steady = (Tag::Int..=Tag::Variable).contains(&tag) && [UNSEEN, tag as u8].contains(&guess.get());
            guess.set(if is_steady { tag as u8 } else { VARIES });
        }
    }

    #[inline]
    pub(super) fn observe_start(&self, frame: &Frame) {
        if self.starts.get() < WATCHED_STARTS && !self.tiers.has_code() {
            self.starts.update(|starts| starts + 1);
            self.observe(frame);
        }
    }
}

// SAFETY: it holds no reference to the heap, and stands for the loop.
unsafe impl Node for LoopEntry {
    fn name(&self) -> &'static str {
        self.passes.as_node().name()
    }

    fn visit(&self, visitor: &mut dyn Visitor) {
        self.passes.as_node().visit(visitor);
    }
}

#[partial]
impl LoopEntry {
    /// The code would fail again at once, since the interpreter hands this very pass back to it.
    #[boundary(invalidates)]
    fn guess_again(&self, frame: &Frame) {
        self.observe(frame);
        let thread = frame.thread();
        let code = thread.code(self.tiers.linked.get()).filter(|_| self.tiers.has_code());
        code.inspect(|code| thread.discard(code, "a variable had another type as the loop was entered"));
    }
}

#[partial]
impl Statement for LoopEntry {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        for slot in explode(1..self.tags.len().min(frame.top())) {
            let guess = stable(&self.tags[slot].0);
            if guess < UNSEEN && (guess != Tag::Float as u8 || stable(&self.starts) > 0) {
                let value = frame.get(slot);
                if value.tag() as u8 != guess {
                    transfer_to_interpreter();
                    self.guess_again(frame);
                    return self.passes.execute(frame);
                }
                // SAFETY: it has this tag.
                frame.set(slot, unsafe { Value::from_parts(Tag::from_word(u64::from(guess)), value.payload()) });
            }
        }
        self.passes.execute(frame)
    }
}
