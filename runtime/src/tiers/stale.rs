//! `engine.StressProfiles`. Code meets data that its profiles never saw only by chance, or after two dozen discarded
//! compilations. This makes it happen at once, to find the nodes whose results depend on a profile.

use std::any::Any;
use std::collections::BTreeSet;

use crate::core::function::target::CallTarget;
use crate::core::nodes::Node;
use crate::core::nodes::part::Visitor;
use crate::core::profiles::reading::Recorded;
use crate::thread::Thread;

/// One path in this many is forgotten. Code that is not cautious ends at the first, so it forgets few.
const CAUTIOUS_FORGETS_ONE_IN: u64 = 4;
const OTHER_FORGETS_ONE_IN: u64 = 32;
/// The most failed guesses that code outlives.
const MAX_SPARE_GUESSES: u64 = 64;

/// How stale one compilation is made.
pub(crate) struct Staleness {
    pub(crate) is_cautious: bool,
    pub(crate) spare_guesses: usize,
    state: u64,
}

impl Staleness {
    /// None without the option. The seed and the number of the compilation decide everything.
    pub(crate) fn of(thread: &Thread, id: u64) -> Option<Staleness> {
        let state = thread.options.engine.stress_profiles? ^ id.rotate_right(24);
        let mut this = Staleness { is_cautious: false, spare_guesses: 0, state };
        this.is_cautious = this.below(2) == 0;
        this.spare_guesses = this.below(MAX_SPARE_GUESSES + 1) as usize;
        Some(this)
    }

    /// Runs `evaluate` while some of the paths and cases that the target's nodes have seen are forgotten.
    pub(crate) fn forgetting<T>(mut self, target: &CallTarget, evaluate: impl FnOnce() -> T) -> T {
        let one_in = if self.is_cautious { CAUTIOUS_FORGETS_ONE_IN } else { OTHER_FORGETS_ONE_IN };
        let mut remembered = Vec::new();
        change_paths(target, &mut |paths| {
            remembered.push(paths);
            let seen = (0..u32::BITS).map(|bit| 1 << bit).filter(|path| paths & path != 0);
            seen.filter(|_| self.below(one_in) != 0).sum()
        });
        let result = evaluate();
        // Evaluation runs no node, so the tree is the same.
        let mut remembered = remembered.into_iter();
        change_paths(target, &mut |paths| remembered.next().unwrap_or(paths));
        result
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 33) % limit
    }
}

fn change_paths(target: &CallTarget, change: &mut dyn FnMut(u32) -> u32) {
    Walk { met: BTreeSet::new(), change }.child("body", target.body().as_node(), &());
}

struct Walk<'a> {
    met: BTreeSet<usize>,
    change: &'a mut dyn FnMut(u32) -> u32,
}

impl Visitor for Walk<'_> {
    fn child(&mut self, _: &'static str, node: &dyn Node, _: &dyn Any) {
        if self.met.insert(std::ptr::from_ref(node).addr()) {
            node.visit(self);
        }
    }

    fn recorded(&mut self, _: &'static str, recorded: &dyn Recorded) {
        recorded.change_paths(self.change);
    }
}
