//! Whether a compilation will pay. A function or a loop is *rented* until the rent equals the price: it is compiled once
//! the time that it has spent in its tier passes the cost of the next. That is never more than twice as bad as knowing
//! the future. Both times are estimated from counts and from the size of the tree.

use std::any::Any;
use std::time::Duration;

use crate::core::function::counters::{Appraisal, Tier};
use crate::core::function::height::Path;
use crate::core::nodes::Node;
use crate::core::nodes::part::Visitor;
use crate::system::pool::{has_idle_compiler, has_spare_core};
use crate::thread::Thread;
use crate::tiers::call_node::CallNode;

/// Times are in nanoseconds. The interpreter takes this for a call or a pass of a loop, without its nodes.
const ENTRY_TIME: u64 = 8;
/// It takes this for each node of a small body, of which about half run.
const NODE_TIME: u64 = 3;
/// A body is large because it has many branches, so beyond this many nodes only a part count.
const SMALL_BODY: u64 = 60;
const LARGE_BODY_DISCOUNT: u64 = 6;
/// The first tier is this many times as fast.
const FIRST_TIER_SPEED: u64 = 3;
/// What leaving compiled code takes.
const DEOPTIMIZATION_TIME: u64 = 4_000;

/// What a compilation takes, as a fixed time and one for each node.
struct Cost {
    on_guest_thread: (u64, u64),
    in_background: (u64, u64),
}

const FIRST_TIER: Cost = Cost { on_guest_thread: (60_000, 8_000), in_background: (60_000, 7_000) };
const LAST_TIER: Cost = Cost { on_guest_thread: (130_000, 22_000), in_background: (450_000, 75_000) };
/// An idle core is not quite free: the code comes late, and the core shares the caches.
const IDLE_CORE_DISCOUNT: u64 = 4;
/// With one, code is bought at half its price. That loses little if it does not pay, and shortens every long run.
const IDLE_CORE_EAGERNESS: u64 = 2;
/// A run that has lasted this long will probably go on, over more nodes than the caches hold. With an idle core it buys
/// the first tier at a part of the price, for as long as evaluation has taken less than its share of the run.
const LONG_RUN: Duration = Duration::from_millis(100);
const LONG_RUN_EAGERNESS: u64 = 6;
const LONG_RUN_SHARE: u32 = 10;
/// The last tier is expected to inline this many nodes for each call.
const NODES_PER_CALLEE: u32 = 15;
/// What the first compilation takes beside that, for method graphs and the compiler's own pages. Later ones find less and
/// less of it to do.
const START_UP_TIME: u64 = 6_000_000;
/// With an idle core it counts as a part of the engine's age, within these bounds. What is hot from the start will probably
/// stay so, but a job that takes long to show any hot code is mostly cold. The age stops once some code has paid the lower
/// bound: where several functions share the time, the price would otherwise rise as fast as each one's rent.
const START_UP_SHARE: u64 = 12;
const START_UP_TIMES: (u64, u64) = (2_000_000, 12_000_000);
/// Without background compilation this many compilations cost nothing, so that a small test shows what the compiler does.
const FREE_COMPILATIONS: u64 = 64;
/// Prices rise by their first value for each so many compilations whose function has been collected since, so that
/// code which is loaded afresh for each job does not keep the compiler busy.
const ORPHANS_PER_RISE: u64 = 8;
const MAX_RISES: u64 = 15;
/// The most nodes of a callee that the first tier evaluates to see whether it is trivial.
const MAX_TRIVIAL_NODES: u32 = 32;

#[derive(Default)]
struct Appraiser {
    path: Path,
    nodes: u32,
    calls: u32,
    /// The nodes of the innermost loop, or of the function, without those of the loops in it.
    own_nodes: u64,
    outer_nodes: Vec<u64>,
    /// Of all loops so far.
    passes: u64,
    time: u64,
    has_loops: bool,
}

fn time_of(nodes: u64) -> u64 {
    ENTRY_TIME + nodes.min(SMALL_BODY) * NODE_TIME + nodes.saturating_sub(SMALL_BODY) * NODE_TIME / LARGE_BODY_DISCOUNT
}

impl Visitor for Appraiser {
    fn child(&mut self, _: &'static str, node: &dyn Node, _: &dyn Any) {
        let node = node.without_probes();
        if self.path.enter(node) {
            self.nodes += 1;
            self.own_nodes += 1;
            node.visit(self);
            self.path.leave();
        }
    }

    fn call(&mut self, call: &dyn Any) {
        let Some(call) = call.downcast_ref::<CallNode>() else { return };
        self.calls += u32::from(call.calls_functions());
    }

    fn stands_for(&mut self, nodes: u32) {
        self.nodes += nodes;
        self.own_nodes += u64::from(nodes);
    }

    fn skips_what_never_ran(&self) -> bool {
        true
    }

    fn enter_loop(&mut self) {
        self.outer_nodes.push(std::mem::take(&mut self.own_nodes));
    }

    fn leave_loop(&mut self, passes: u64) {
        self.passes += passes;
        self.time = self.time.saturating_add(passes.saturating_mul(time_of(self.own_nodes)));
        (self.own_nodes, self.has_loops) = (self.outer_nodes.pop().unwrap_or(0), true);
    }
}

impl Appraiser {
    fn of(thread: &Thread, root: &dyn Node) -> Appraiser {
        let mut appraiser = Appraiser::default();
        thread.on_large_stack(|| appraiser.child("root", root, &()));
        appraiser
    }
}

impl Appraisal {
    /// `counted` is the number of calls and passes that the root's own counter has seen.
    pub(crate) fn new(thread: &Thread, root: &dyn Node, counted: u64) -> Appraisal {
        let Appraiser { nodes, calls, own_nodes, passes, time, .. } = Appraiser::of(thread, root);
        let entries = counted.saturating_sub(passes);
        let mean = time.saturating_add(entries.saturating_mul(time_of(own_nodes))) / (passes + entries).max(1);
        let narrow = |number: u64| number.try_into().unwrap_or(u16::MAX);
        Appraisal { nodes, calls: narrow(calls.into()), time_per_count: narrow(mean.max(ENTRY_TIME)) }
    }

    pub(crate) fn is_made(self) -> bool {
        self.time_per_count != 0
    }

    /// How many counts in the interpreter, or else in the first tier, pay for a compilation. It has had `paid`.
    pub(crate) fn counts_to_pay(self, thread: &Thread, tier: Tier, is_interpreted: bool, paid: u64) -> u64 {
        let earlier = thread.jit.codes.next_id.get();
        if !thread.options.engine.background_compilation && earlier < FREE_COMPILATIONS {
            return 0;
        }
        let speed = if is_interpreted { 1 } else { FIRST_TIER_SPEED };
        let start_up = if has_idle_core(thread) {
            let is_hot = paid.saturating_mul(self.time_per_count.into()) / speed >= START_UP_TIMES.0;
            let age = thread.jit.pace.age_while_cold(is_hot).as_nanos() as u64;
            (age / START_UP_SHARE).clamp(START_UP_TIMES.0, START_UP_TIMES.1)
        } else {
            START_UP_TIME
        };
        let eagerness = if tier == Tier::First && is_long_run(thread) { LONG_RUN_EAGERNESS } else { 1 };
        (self.price(thread, tier) + start_up / (1 + earlier).saturating_pow(2)) / eagerness * speed
            / u64::from(self.time_per_count)
    }

    /// A large body of which each pass runs little is overrated, but no rent can be more than the engine's age.
    pub(crate) fn may_have_paid(self, thread: &Thread, tier: Tier) -> bool {
        !thread.options.engine.background_compilation
            || thread.jit.pace.age().as_nanos() >= self.price(thread, tier).into()
    }

    /// How many failed guesses cost as much as a compilation.
    pub(crate) fn guesses_to_pay(self, thread: &Thread, tier: Tier) -> usize {
        (self.price(thread, tier) / (DEOPTIMIZATION_TIME + u64::from(self.time_per_count))) as usize
    }

    fn price(self, thread: &Thread, tier: Tier) -> u64 {
        let (cost, nodes) = match tier {
            Tier::First => (FIRST_TIER, self.nodes),
            Tier::Last => (LAST_TIER, self.nodes + NODES_PER_CALLEE * u32::from(self.calls)),
        };
        let [here, there] =
            [cost.on_guest_thread, cost.in_background].map(|(fixed, each)| fixed + each * u64::from(nodes));
        let price = if has_idle_core(thread) {
            (here + there / IDLE_CORE_DISCOUNT) / IDLE_CORE_EAGERNESS
        } else {
            here + there
        };
        let rises = (thread.jit.orphans.get() / ORPHANS_PER_RISE).min(MAX_RISES);
        price * (1 + rises)
    }
}

fn has_idle_core(thread: &Thread) -> bool {
    thread.options.engine.background_compilation && has_spare_core() && has_idle_compiler()
}

fn is_long_run(thread: &Thread) -> bool {
    let pace = &thread.jit.pace;
    has_idle_core(thread)
        && thread.jit.orphans.get() < ORPHANS_PER_RISE
        && pace.age() > LONG_RUN.max(pace.total() * LONG_RUN_SHARE)
}

/// Whether a function is small, and has no loop and no call so far.
pub(crate) fn is_small_leaf(thread: &Thread, body: &dyn Node) -> bool {
    let appraiser = Appraiser::of(thread, body);
    appraiser.nodes <= MAX_TRIVIAL_NODES && appraiser.calls == 0 && !appraiser.has_loops
}
