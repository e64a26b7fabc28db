//! The tree of calls under the target that is being compiled: what a policy can ask, and what it can do.
//!
//! The budgets and the limits on recursion are enforced here, so they bind every policy. A callee is measured with the
//! constants that its callers pass, which also shows its dead calls, and the indirect ones that have become direct.

use std::sync::Arc;

use perigord_graph::{Access, Alias, GuestCall, Op, Target, Value};
use rustc_hash::FxHashMap;

use super::body::{Body, EarlyExit};
use super::splice::{Plan, Splice};
use super::{CallState, Callees, Decision, Limits, Planner, TargetInfo};
use crate::passes::constants::{Constants, Fact};

/// The time that a call and its return take, in simple instructions, without the arguments.
const CALL_TIME: f32 = 12.0;
/// The time that a callee is expected to save for each word of its arguments that is a constant.
const CONSTANT_ARGUMENT_TIME: f32 = 2.0;
/// The time that escape analysis is expected to save if the callee allocates, or is passed a new object.
const ALLOCATION_TIME: f32 = 80.0;
/// A callee's nodes are taken to run at most this often for each call, so that one wild estimate of its loops does not
/// make every other call look cold.
const MAX_TIME_PER_NODE: f32 = 4.0;
/// The deepest call that is explored.
const MAX_DEPTH: u32 = 64;
/// How many parameters and loads are followed to find the function of an indirect call.
const MAX_TRACE_STEPS: u32 = 12;

/// A call in a [`CallTree`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call(usize);

struct Expansion {
    body: Arc<Body>,
    constants: Constants,
    size: usize,
    children: Vec<Call>,
}

struct Node {
    /// The caller, and the instruction in its graph.
    site: Option<(Call, Value)>,
    target: Option<Target>,
    state: CallState,
    reason: &'static str,
    depth: u32,
    frequency: f32,
    relevance: f32,
    /// How many calls on the path to here were indirect until their callers were inlined.
    resolved: u32,
    /// For the outermost call of a target on its path, the nodes that inlining it into itself has added.
    recursive_growth: usize,
    expansion: Option<Expansion>,
    early_exit: Option<EarlyExit>,
}

struct Known {
    info: TargetInfo,
    /// Set once the target was expanded; empty inside if that failed.
    body: Option<Option<Arc<Body>>>,
    sites: u32,
}

pub struct CallTree<'a> {
    planner: Planner,
    /// A target was left unexpanded for a pause, so the decisions are void.
    is_paused: bool,
    callees: &'a mut dyn Callees,
    limits: &'a Limits,
    nodes: Vec<Node>,
    targets: FxHashMap<Target, Known>,
    expanded: usize,
    inlined: usize,
    time: f32,
}

impl<'a> CallTree<'a> {
    pub(super) fn new(planner: Planner, callees: &'a mut dyn Callees, limits: &'a Limits) -> Self {
        let (root, body) = planner.root.clone();
        let mut tree = Self {
            planner,
            is_paused: false,
            callees,
            limits,
            nodes: Vec::new(),
            targets: FxHashMap::default(),
            expanded: 0,
            inlined: 0,
            time: 0.0,
        };
        let call = tree.add(None, Some(root), 1.0, 1.0);
        tree.open(call, body, &[]);
        tree.settle(call, CallState::Inlined, "the root");
        tree
    }

    pub fn root(&self) -> Call {
        Call(0)
    }

    pub fn limits(&self) -> &Limits {
        self.limits
    }

    /// The calls inside a callee, once it is expanded.
    pub fn children(&self, call: Call) -> &[Call] {
        self.nodes[call.0].expansion.as_ref().map_or(&[], |expansion| &expansion.children)
    }

    pub fn state(&self, call: Call) -> CallState {
        self.nodes[call.0].state
    }

    /// Nothing for an indirect call.
    pub fn info(&self, call: Call) -> Option<&TargetInfo> {
        Some(&self.targets[&self.nodes[call.0].target?].info)
    }

    /// How often the call runs for each entry of the root.
    pub fn frequency(&self, call: Call) -> f32 {
        self.nodes[call.0].frequency
    }

    /// The size of a callee, or 0 if it is not expanded.
    pub fn size(&self, call: Call) -> usize {
        self.nodes[call.0].expansion.as_ref().map_or(0, |expansion| expansion.size)
    }

    /// The size of the root with what is inlined so far.
    pub fn root_size(&self) -> usize {
        self.size(self.root()) + self.inlined
    }

    /// The time that each entry of the root takes, as far as its calls are explored, in simple instructions.
    pub fn time(&self) -> f32 {
        self.time
    }

    /// `configured`, scaled down for a call that is off the hottest path of its loop or function.
    pub fn maximum_size(&self, call: Call, configured: f32) -> f32 {
        configured * self.nodes[call.0].relevance.min(1.0)
    }

    pub fn bonus(&self, call: Call) -> f32 {
        self.instruction(call).map_or(1.0, |instruction| instruction.bonus)
    }

    pub fn is_intrinsic(&self, call: Call) -> bool {
        self.info(call).is_some_and(|info| info.intrinsic)
    }

    /// Whether the callee is forced, or is an intrinsic while all of those are inlined.
    pub fn skips_size_rules(&self, call: Call) -> bool {
        self.info(call).is_some_and(|info| info.forced || info.intrinsic && self.limits.always_inline_intrinsics)
    }

    pub fn previous_size(&self, call: Call) -> usize {
        self.info(call).map_or(0, |info| info.previous_size)
    }

    /// How many calls an expanded callee makes for each of its entries.
    pub fn invoke_probability(&self, call: Call) -> f32 {
        self.children(call).iter().map(|&child| self.frequency(child)).sum::<f32>()
            / self.frequency(call).max(f32::MIN_POSITIVE)
    }

    /// Whether an expanded callee is declared trivial, or is small and has no call and no loop.
    pub fn is_trivial(&self, call: Call) -> bool {
        let is_trivial = |expansion: &Expansion| expansion.body.is_trivial();
        self.info(call).is_some_and(|info| info.trivial)
            || self.nodes[call.0].expansion.as_ref().is_some_and(is_trivial)
    }

    /// The time that inlining the call saves for each entry of the root, in simple instructions.
    pub fn benefit(&self, call: Call) -> f32 {
        let node = &self.nodes[call.0];
        let words = self.constant_arguments(call);
        let constants = words.iter().flatten().count() as f32;
        let adapter = if self.previous_size(call) == 0 { self.limits.uninlined_thunk_time as f32 } else { 0.0 };
        let is_given_one = self.caller(call).is_some_and(|(_, caller, instruction)| {
            let mut words = instruction.arguments.iter().chain([&instruction.function]);
            words.any(|&word| matches!(caller.body.graph.ops[word], Op::Alloc { .. }))
        });
        let allocates = node.expansion.as_ref().is_some_and(|expansion| expansion.body.allocates);
        let allocation = if allocates || is_given_one { ALLOCATION_TIME } else { 0.0 };
        let time = CALL_TIME + words.len() as f32 + constants * CONSTANT_ARGUMENT_TIME + adapter + allocation;
        time * node.frequency * self.bonus(call)
    }

    /// The code that inlining an expanded call adds to the program. If all of a callee's calls are inlined, it may need
    /// no code of its own, and each call gets its share of that saving.
    pub fn growth(&self, call: Call) -> f32 {
        self.growth_by(call, self.size(call))
    }

    /// The same for a callee of this size.
    pub(super) fn growth_by(&self, call: Call, size: usize) -> f32 {
        let Some(known) = self.nodes[call.0].target.map(|target| &self.targets[&target]) else { return 0.0 };
        let unshared = 1.0 - self.limits.comdat_sharing_probability.min(100) as f32 / 100.0;
        size as f32 * (1.0 - unshared / known.info.call_sites.max(known.sites).max(1) as f32)
    }

    /// Explores a call that is cut off. Returns whether it is expanded now.
    pub fn expand(&mut self, call: Call) -> bool {
        let (CallState::Cutoff, Some(target)) = (self.state(call), self.nodes[call.0].target) else {
            return self.state(call) == CallState::Expanded;
        };
        if let Some(reason) = self.obstacle(call) {
            return self.settle(call, CallState::Cutoff, reason);
        }
        self.is_paused = self.is_paused || !self.planner.callees.contains_key(&target) && self.callees.wants_pause();
        if self.is_paused {
            return false;
        }
        let evaluate = || self.callees.expand(target).map(|graph| Arc::new(Body::new(graph)));
        let body = self.planner.callees.entry(target).or_insert_with(evaluate).clone();
        self.targets.get_mut(&target).expect("a call's target is described").body = Some(body.clone());
        let Some(body) = body else {
            return self.settle(call, CallState::BailedOut, "partial evaluation failed");
        };
        let arguments = self.constant_arguments(call);
        if arguments.len() < body.graph.blocks[body.graph.entry()].params.len() {
            return self.settle(call, CallState::BailedOut, "too few arguments");
        }
        self.expanded += body.nodes;
        self.open(call, body, &arguments);
        self.settle(call, CallState::Expanded, "not chosen");
        true
    }

    /// Inlines an expanded call whose caller is inlined. Returns whether the limits allowed it.
    pub fn inline(&mut self, call: Call, reason: &'static str) -> bool {
        if self.state(call) != CallState::Expanded || !self.is_in_graph(call) {
            return false;
        }
        let size = self.size(call);
        if self.inlined + size > self.limits.inlining_budget as usize {
            return self.settle(call, CallState::Expanded, "the inlining budget is spent");
        }
        if let Some(outermost) = self.recursions(call).last() {
            let limit = if self.is_declared(call) {
                self.limits.max_inline_insns_recursive
            } else {
                self.limits.max_inline_insns_recursive_auto
            };
            if self.size(outermost) + self.nodes[outermost.0].recursive_growth + size > limit as usize {
                return self.settle(call, CallState::Expanded, "recursion would grow it too large");
            }
            self.nodes[outermost.0].recursive_growth += size;
        }
        self.inlined += size;
        self.settle(call, CallState::Inlined, reason)
    }

    /// Inlines only the early exit of a callee that was explored somewhere, and keeps the call for the rest. Returns
    /// whether it has one that is taken often enough.
    pub fn inline_early_exit(&mut self, call: Call) -> bool {
        let node = &self.nodes[call.0];
        let Some(known) = node.target.map(|target| &self.targets[&target]) else { return false };
        let Some(Some(body)) = &known.body else { return false };
        let fits = self.constant_arguments(call).len() >= body.graph.blocks[body.graph.entry()].params.len();
        let is_open = matches!(node.state, CallState::Cutoff | CallState::Expanded) && self.is_in_graph(call);
        let is_allowed = fits && is_open && node.resolved <= self.limits.max_early_inliner_iterations;
        let exit = body.early_exit().filter(|exit| {
            let is_taken = (1.0 - exit.probability) * 100.0 <= self.limits.partial_inlining_entry_probability as f32;
            is_taken
                && exit.blocks.len() < body.cfg.order.len()
                && self.inlined + exit.size <= self.limits.inlining_budget as usize
        });
        let Some(exit) = exit.filter(|_| is_allowed) else { return false };
        self.inlined += exit.size;
        self.nodes[call.0].early_exit = Some(exit);
        self.settle(call, CallState::Inlined, "only its early exit")
    }

    /// Says why a policy leaves a call as it is.
    pub fn decline(&mut self, call: Call, reason: &'static str) {
        if matches!(self.state(call), CallState::Cutoff | CallState::Expanded) {
            self.nodes[call.0].reason = reason;
        }
    }

    pub(super) fn finish(mut self) -> Result<(Plan, Vec<Decision>), Planner> {
        if self.is_paused {
            return Err(self.planner);
        }
        let (mut decisions, mut splices) = (Vec::new(), Vec::new());
        // Each call comes with the index of the splice that brings its caller in.
        let mut work: Vec<(Call, Option<usize>)> =
            self.children(self.root()).iter().rev().map(|&call| (call, None)).collect();
        while let Some((call, mut caller)) = work.pop() {
            let (node, info) = (&self.nodes[call.0], self.info(call));
            let body = node.target.and_then(|target| self.targets[&target].body.clone().flatten());
            decisions.push(Decision {
                target: node.target,
                name: info.map_or_else(|| "?".to_owned(), |info| info.name.clone()),
                depth: node.depth,
                state: node.state,
                frequency: node.frequency,
                size: node.early_exit.as_ref().map_or(self.size(call), |exit| exit.size),
                reason: node.reason,
                is_in_graph: self.is_in_graph(call),
                is_falsely_trivial: info.is_some_and(|info| info.trivial)
                    && body.as_ref().is_some_and(|body| !body.is_trivial()),
            });
            if let (CallState::Inlined, Some((_, site)), Some(body)) = (node.state, node.site, body) {
                splices.push(Splice {
                    caller,
                    site,
                    body,
                    only: node.early_exit.as_ref().map(|exit| exit.blocks.clone()),
                });
                caller = Some(splices.len() - 1);
            }
            work.extend(self.children(call).iter().rev().map(|&child| (child, caller)));
        }
        self.nodes.clear();
        let Body { graph, cfg, .. } = Arc::into_inner(self.planner.root.1).expect("the root is inlined nowhere");
        Ok((Plan { root: graph, cfg: splices.is_empty().then_some(cfg), splices }, decisions))
    }

    /// Returns whether the call is now inlined.
    fn settle(&mut self, call: Call, state: CallState, reason: &'static str) -> bool {
        (self.nodes[call.0].state, self.nodes[call.0].reason) = (state, reason);
        state == CallState::Inlined
    }

    fn is_declared(&self, call: Call) -> bool {
        self.info(call).is_some_and(|info| info.declared)
    }

    fn is_in_graph(&self, call: Call) -> bool {
        let caller = self.nodes[call.0].site.map(|(caller, _)| &self.nodes[caller.0]);
        caller.is_none_or(|caller| caller.state == CallState::Inlined && caller.early_exit.is_none())
    }

    /// The calls of the same target on the path to this one, innermost first.
    fn recursions(&self, call: Call) -> impl Iterator<Item = Call> {
        let path = std::iter::successors(Some(call), |call| Some(self.nodes[call.0].site?.0)).skip(1);
        path.filter(move |outer| self.nodes[outer.0].target == self.nodes[call.0].target)
    }

    /// Why a call may not be explored.
    fn obstacle(&self, call: Call) -> Option<&'static str> {
        let (node, limits) = (&self.nodes[call.0], self.limits);
        let max_depth = if self.is_declared(call) {
            limits.max_inline_recursive_depth
        } else {
            limits.max_inline_recursive_depth_auto
        };
        let is_improbable =
            |outer| node.frequency * 100.0 <= self.frequency(outer) * limits.min_inline_recursive_probability as f32;
        let obstacles = [
            (self.info(call).is_some_and(|info| info.never), "it is excluded"),
            (node.depth > MAX_DEPTH, "the tree is too deep"),
            (
                self.recursions(call).count() > max_depth.min(limits.recursion_depth) as usize,
                "the recursion is too deep",
            ),
            (self.recursions(call).next().is_some_and(is_improbable), "the recursion is improbable"),
            (node.resolved > limits.max_early_inliner_iterations, "it became direct too late"),
            (self.expanded >= limits.expansion_budget as usize, "the expansion budget is spent"),
        ];
        obstacles.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
    }

    fn caller(&self, call: Call) -> Option<(Call, &Expansion, &GuestCall)> {
        let (caller, site) = self.nodes[call.0].site?;
        let expansion = self.nodes[caller.0].expansion.as_ref()?;
        let Op::CallGuest(instruction) = &expansion.body.graph.ops[site] else { return None };
        Some((caller, expansion, instruction))
    }

    fn instruction(&self, call: Call) -> Option<&GuestCall> {
        Some(self.caller(call)?.2)
    }

    /// What is known of the function's word, and of each word of the arguments.
    fn constant_arguments(&self, call: Call) -> Vec<Option<u64>> {
        let Some((_, caller, instruction)) = self.caller(call) else { return Vec::new() };
        [instruction.function].iter().chain(&instruction.arguments).map(|&word| caller.constants.bits(word)).collect()
    }

    /// Follows a value back through parameters, and through immutable fields of objects that a caller allocates.
    fn trace(&self, call: Call, value: Value, steps: u32) -> Option<(Call, Fact)> {
        let steps = steps.checked_sub(1)?;
        let expansion = self.nodes[call.0].expansion.as_ref()?;
        let graph = &expansion.body.graph;
        let fact = expansion.constants.fact(value);
        let Fact::Same(value) = fact else { return Some((call, fact)) };
        if let Some(index) = graph.blocks[graph.entry()].params.iter().position(|&param| param == value) {
            let (caller, _, instruction) = self.caller(call)?;
            return self.trace(
                caller,
                if index == 0 { instruction.function } else { instruction.arguments[index - 1] },
                steps,
            );
        }
        let Op::Load(load) = graph.ops[value] else { return Some((call, fact)) };
        let (owner, Fact::Same(object)) =
            self.trace(call, load.base, steps).filter(|_| load.alias == Alias::IMMUTABLE)?
        else {
            return None;
        };
        let graph = &self.nodes[owner.0].expansion.as_ref()?.body.graph;
        let mut stored = graph.ops.values().filter_map(|op| match *op {
            Op::Store(store, stored) if store == (Access { base: object, ..load }) => Some(stored),
            _ => None,
        });
        let (first, None) = (stored.next().filter(|_| load.width.bytes() == 8)?, stored.next()) else { return None };
        self.trace(owner, first, steps)
    }

    fn add(&mut self, site: Option<(Call, Value)>, target: Option<Target>, frequency: f32, relevance: f32) -> Call {
        if let Some(target) = target {
            let describe = || Known { info: self.callees.describe(target), body: None, sites: 0 };
            self.targets.entry(target).or_insert_with(describe).sites += 1;
        }
        let (depth, resolved) =
            site.map_or((0, 0), |(caller, _)| (self.nodes[caller.0].depth + 1, self.nodes[caller.0].resolved));
        let (state, reason) = if target.is_some() {
            (CallState::Cutoff, "not explored")
        } else {
            (CallState::Indirect, "no known target")
        };
        self.nodes.push(Node {
            site,
            target,
            state,
            reason,
            depth,
            frequency,
            relevance,
            resolved,
            recursive_growth: 0,
            expansion: None,
            early_exit: None,
        });
        Call(self.nodes.len() - 1)
    }

    /// Measures a callee, and adds its calls to the tree.
    fn open(&mut self, call: Call, body: Arc<Body>, arguments: &[Option<u64>]) {
        let constants = Constants::find(&body.graph, &body.cfg, arguments);
        let size = body.size(&constants, self.limits.use_size);
        let is_live: Vec<bool> = body.calls.iter().map(|&(block, _)| constants.is_reachable(block)).collect();
        self.nodes[call.0].expansion = Some(Expansion { body: body.clone(), constants, size, children: Vec::new() });
        let Node { frequency, relevance, .. } = self.nodes[call.0];
        let longest = if call == self.root() { f32::MAX } else { body.nodes as f32 * MAX_TIME_PER_NODE };
        self.time += frequency * body.time.min(longest);
        for (&(block, site), is_live) in body.calls.iter().zip(is_live) {
            let Op::CallGuest(instruction) = &body.graph.ops[site] else { continue };
            let target =
                instruction.target.or_else(|| match self.trace(call, instruction.function, MAX_TRACE_STEPS)? {
                    (_, Fact::Bits(function)) => self.callees.resolve(function),
                    _ => None,
                });
            let cfg = &body.cfg;
            let local = if is_live { cfg.frequency(block) } else { 0.0 };
            let scope = cfg.loop_of(block).map_or(1.0, |around| cfg.frequency(cfg.loops[around].header));
            let child = self.add(Some((call, site)), target, frequency * local, relevance.min(1.0) * local / scope);
            self.nodes[child.0].resolved += u32::from(target != instruction.target);
            if !is_live {
                self.settle(child, CallState::Removed, "its caller's arguments make it dead");
            }
            self.nodes[call.0].expansion.iter_mut().for_each(|expansion| expansion.children.push(child));
        }
    }
}
