//! The policies that decide which calls to explore and to inline.

use std::collections::BinaryHeap;
use std::sync::Arc;

use super::body::TRIVIAL_SIZE;
use super::{Call, CallState, CallTree};
use crate::Tier;

pub trait Policy: Send + Sync {
    fn name(&self) -> &str;

    /// With no name given, the last tier takes the policy of the highest priority, and the first tier the lowest.
    fn priority(&self) -> i32;

    fn run(&self, tree: &mut CallTree);
}

/// The registered policies. `Default`, `Greedy`, `None` and `TrivialOnly` are there from the start.
#[derive(Clone)]
pub struct Policies(Vec<Arc<dyn Policy>>);

impl Default for Policies {
    fn default() -> Self {
        Self(vec![Arc::new(ByBenefit), Arc::new(Greedy), Arc::new(Nothing), Arc::new(TrivialOnly)])
    }
}

impl Policies {
    /// Replaces any policy of the same name.
    pub fn register(&mut self, policy: Arc<dyn Policy>) {
        self.0.retain(|other| other.name() != policy.name());
        self.0.push(policy);
    }

    pub fn select(&self, name: Option<&str>, tier: Tier) -> Result<Arc<dyn Policy>, String> {
        let found = match (name, tier) {
            (Some(name), _) => self.0.iter().find(|policy| policy.name() == name),
            (None, Tier::First) => self.0.iter().min_by_key(|policy| policy.priority()),
            (None, Tier::Last) => self.0.iter().max_by_key(|policy| policy.priority()),
        };
        found.cloned().ok_or_else(|| {
            let names: Vec<&str> = self.0.iter().map(|policy| policy.name()).collect();
            format!("there is no inlining policy `{}`; there are {}", name.unwrap_or_default(), names.join(", "))
        })
    }
}

/// Calls, the best first. The bits of floats that are not negative sort as the floats do.
#[derive(Default)]
struct Queue(BinaryHeap<(bool, u32, std::cmp::Reverse<Call>)>);

impl Queue {
    fn push(&mut self, call: Call, is_urgent: bool, score: f32) {
        self.0.push((is_urgent, score.max(0.0).to_bits(), std::cmp::Reverse(call)));
    }

    fn pop(&mut self) -> Option<Call> {
        self.0.pop().map(|entry| entry.2.0)
    }

    /// Visits calls, the most frequent first. If `visit` returns true, the call's children are visited too.
    fn by_frequency(tree: &mut CallTree, mut visit: impl FnMut(&mut CallTree, Call) -> bool) {
        let (mut queue, mut opened) = (Queue::default(), Some(tree.root()));
        loop {
            for &child in opened.into_iter().flat_map(|call| tree.children(call)) {
                queue.push(child, tree.skips_size_rules(child), tree.frequency(child));
            }
            let Some(call) = queue.pop() else { return };
            opened = (tree.state(call) == CallState::Cutoff && visit(tree, call)).then_some(call);
        }
    }
}

/// `Default`.
struct ByBenefit;

impl ByBenefit {
    /// The growth, in nodes, that saving one instruction for each entry of the root is worth.
    const NODES_PER_TIME: f32 = 12.0;
    /// The growth that saving all of the root's time would be worth. This keeps out the calls that run often, but far
    /// less often than the root's hottest code.
    const NODES_PER_RUN: f32 = 25_000.0;
    /// A callee up to this size is no larger than its call.
    const SMALL: usize = 12;
    /// A call that is worth fewer nodes than this is not even explored.
    const MIN_WORTH: f32 = 3.0;
    /// No benefit is worth a callee of more nodes than this: the call is a trifle beside it.
    const MAX_SIZE: f32 = 1500.0;
    /// A callee is not explored if it would not pay even at this fraction of its size in the first tier, unless it is
    /// small, and so cheap to explore.
    const MAX_SHRINKAGE: usize = 3;
    const MIN_UNSEEN_SIZE: usize = 80;

    /// A small callee that calls nothing is worth this many times as much, since its caller then forgets nothing.
    const LEAF_FACTOR: f32 = 2.0;
    const MAX_LEAF_SIZE: usize = 120;

    /// The growth that inlining a call is worth.
    fn worth(tree: &CallTree, call: Call) -> f32 {
        let is_leaf = tree.state(call) == CallState::Expanded && tree.children(call).is_empty();
        let factor = if is_leaf && tree.size(call) <= Self::MAX_LEAF_SIZE { Self::LEAF_FACTOR } else { 1.0 };
        factor * tree.benefit(call) * Self::NODES_PER_TIME.min(Self::NODES_PER_RUN / tree.time())
    }

    fn is_worthwhile(tree: &CallTree, call: Call) -> bool {
        tree.size(call) <= Self::SMALL || Self::is_worth_size(tree, call, tree.size(call))
    }

    fn is_worth_size(tree: &CallTree, call: Call, size: usize) -> bool {
        tree.growth_by(call, size) <= Self::worth(tree, call) && size as f32 <= Self::MAX_SIZE * tree.bonus(call)
    }

    fn is_wanted(tree: &CallTree, call: Call) -> bool {
        tree.skips_size_rules(call) || tree.info(call).is_some_and(|info| info.declared || info.trivial)
    }

    /// The calls that would be left in a callee's place if all that was explored under it were inlined.
    fn calls_left(tree: &CallTree, call: Call) -> usize {
        let left = |&child: &Call| match tree.state(child) {
            CallState::Removed => 0,
            CallState::Expanded => Self::calls_left(tree, child).min(1),
            _ => 1,
        };
        tree.children(call).iter().map(left).sum()
    }
}

impl Policy for ByBenefit {
    fn name(&self) -> &str {
        "Default"
    }

    fn priority(&self) -> i32 {
        0
    }

    fn run(&self, tree: &mut CallTree) {
        Queue::by_frequency(tree, |tree, call| {
            let is_wanted = Self::is_wanted(tree, call);
            if !is_wanted && Self::worth(tree, call) < Self::MIN_WORTH {
                tree.decline(call, "it is too rare");
                return false;
            }
            let least_size = tree.info(call).map_or(0, |info| info.own_size / Self::MAX_SHRINKAGE);
            if !is_wanted && least_size > Self::MIN_UNSEEN_SIZE && !Self::is_worth_size(tree, call, least_size) {
                tree.decline(call, "it was too large in the first tier");
                return false;
            }
            tree.expand(call) && (is_wanted || Self::is_worthwhile(tree, call))
        });
        let (mut queue, mut opened, mut left) = (Queue::default(), Some(tree.root()), Vec::new());
        loop {
            for &child in opened.into_iter().flat_map(|call| tree.children(call)) {
                let is_urgent = tree.skips_size_rules(child) || Self::calls_left(tree, child) <= 1;
                queue.push(child, is_urgent, tree.benefit(child) / tree.growth(child).max(1.0));
            }
            let Some(call) = queue.pop() else { break };
            let is_inlined = match tree.state(call) {
                CallState::Expanded if Self::is_wanted(tree, call) => tree.inline(call, "it asks to be inlined"),
                CallState::Expanded if Self::is_worthwhile(tree, call) => tree.inline(call, "it pays"),
                CallState::Expanded => {
                    tree.decline(call, "it is too large for its benefit");
                    false
                }
                _ => false,
            };
            opened = is_inlined.then_some(call);
            left.extend((!is_inlined && Self::worth(tree, call) >= Self::MIN_WORTH).then_some(call));
        }
        for call in left {
            tree.inline_early_exit(call);
        }
    }
}

struct Greedy;

impl Greedy {
    const MAX_ROOT_SIZE: usize = 20_000;
    const MAX_PREVIOUS_SIZE: f32 = 330.0;
    const SMALL: f32 = 10.0;
    const MAX_INVOKE_PROBABILITY: f32 = 5.0;
    const MAX_SIZE: f32 = 300.0;

    /// The reason to inline a call, or else the reason not to, unless the tree has its own.
    fn judge(tree: &mut CallTree, call: Call) -> Result<&'static str, Option<&'static str>> {
        let (bonus, is_forced) = (tree.bonus(call), tree.skips_size_rules(call));
        if tree.root_size() >= Self::MAX_ROOT_SIZE {
            Err(Some("the root is too large"))
        } else if !is_forced && tree.previous_size(call) as f32 > Self::MAX_PREVIOUS_SIZE * bonus {
            Err(Some("it was large when compiled alone"))
        } else if !tree.expand(call) {
            Err(None)
        } else if is_forced {
            Ok("it asks to be inlined")
        } else if (tree.size(call) as f32) < Self::SMALL * bonus {
            Ok("it is tiny")
        } else if tree.invoke_probability(call) > Self::MAX_INVOKE_PROBABILITY * bonus {
            Err(Some("it makes too many calls"))
        } else if tree.size(call) as f32 <= tree.maximum_size(call, Self::MAX_SIZE * bonus) {
            Ok("it is small for its relevance")
        } else {
            Err(Some("it is too large for its relevance"))
        }
    }
}

impl Policy for Greedy {
    fn name(&self) -> &str {
        "Greedy"
    }

    fn priority(&self) -> i32 {
        -10
    }

    fn run(&self, tree: &mut CallTree) {
        Queue::by_frequency(tree, |tree, call| {
            let verdict = Self::judge(tree, call);
            if let Err(Some(reason)) = verdict {
                tree.decline(call, reason);
            }
            let is_inlined = verdict.is_ok_and(|reason| tree.inline(call, reason));
            if !is_inlined && tree.root_size() < Self::MAX_ROOT_SIZE {
                tree.inline_early_exit(call);
            }
            is_inlined
        });
    }
}

/// `None`.
struct Nothing;

impl Policy for Nothing {
    fn name(&self) -> &str {
        "None"
    }

    fn priority(&self) -> i32 {
        -20
    }

    fn run(&self, _: &mut CallTree) {}
}

struct TrivialOnly;

impl Policy for TrivialOnly {
    fn name(&self) -> &str {
        "TrivialOnly"
    }

    fn priority(&self) -> i32 {
        -30
    }

    fn run(&self, tree: &mut CallTree) {
        Queue::by_frequency(tree, |tree, call| {
            let may_be_trivial = tree.is_trivial(call) || tree.previous_size(call) < 2 * TRIVIAL_SIZE;
            if may_be_trivial && !tree.expand(call) {
                return false;
            }
            tree.decline(call, "it is not trivial");
            tree.is_trivial(call) && tree.inline(call, "it is trivial")
        });
    }
}
