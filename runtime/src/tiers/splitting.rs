//! A small function that several sites call with different things has polymorphic caches, though each site alone would
//! keep them simple. When such a function gets hot, each site that calls nothing else gets a *copy*: a target with fresh
//! nodes, which the site runs in the original's place.
//!
//! No closure has a copy for its target, so frames, stack traces and the guest see only the original. Running either is
//! always right.

use std::any::Any;
use std::cell::Cell;
use std::rc::Rc;

use perigord_macros::partial;
use perigord_method::raw::stable;

use crate::core::directives::{in_interpreter, with_probability};
use crate::core::function::counters::Tier;
use crate::core::function::family::Share;
use crate::core::function::height::Path;
use crate::core::function::target::CallTarget;
use crate::core::nodes::Node;
use crate::core::nodes::part::Visitor;
use crate::core::nodes::unit::Nodes;
use crate::heap::pointer::{Gc, Weak};
use crate::thread::Thread;
use crate::tiers::call_node::CallNode;

/// The most nodes of a function that is split.
const MAX_SPLIT_SIZE: usize = 120;
/// The most copies of one function, and the most functions in which its callers are looked for.
const MAX_COPIES: usize = 12;
/// The most nodes in all of an engine's live copies.
const SPLITTING_BUDGET: usize = 12_000;
/// What a copy costs at least, for its target and its code.
const MIN_COPY_COST: usize = 40;
/// The most times that a function loses its code because a callee is split.
const MAX_UPSETS: u8 = 1;

/// An engine's state of splitting.
#[derive(Default)]
pub(crate) struct Splitter {
    spent: Rc<Cell<usize>>,
    /// The copy whose nodes the language is making.
    pub(crate) building: Cell<Option<Gc<CallTarget>>>,
    /// The address of the copy that the call which is starting should run. It is only ever compared.
    pub(super) wanted: Cell<usize>,
}

/// Measures a body, up to a limit, and shows its call sites.
struct Survey<'a> {
    room: usize,
    path: Path,
    is_polymorphic: bool,
    on_call: &'a mut dyn FnMut(&CallNode),
}

impl Visitor for Survey<'_> {
    fn child(&mut self, _: &'static str, node: &dyn Node, _: &dyn Any) {
        let node = node.without_probes();
        if self.room > 0 && self.path.enter(node) {
            self.room -= 1;
            node.visit(self);
            self.path.leave();
        }
    }

    fn polymorphic(&mut self, _: &'static str) {
        self.is_polymorphic = true;
    }

    fn call(&mut self, call: &dyn Any) {
        let Some(call) = call.downcast_ref::<CallNode>() else { return };
        (self.on_call)(call);
    }
}

/// The number of nodes, at most `limit`, and whether a cache in them is polymorphic.
fn survey(target: &CallTarget, limit: usize, on_call: &mut dyn FnMut(&CallNode)) -> (usize, bool) {
    let mut survey = Survey { room: limit, path: Path::default(), is_polymorphic: false, on_call };
    survey.child("body", target.body().as_node(), &());
    (limit - survey.room, survey.is_polymorphic)
}

#[partial]
impl CallTarget {
    /// The entry of a copy. The way to the interpreter knows only the closure, so the copy is named beside it. That is
    /// a mere hint, which lets the optimizer drop this call along with the one that it inlines.
    #[inline(always)]
    pub(crate) fn entry_of_copy(&self, thread: &Thread) -> usize {
        let entry = self.tiers.entry();
        let is_interpreted = in_interpreter() || entry == stable(&thread.calls.general_entry);
        if with_probability(is_interpreted, 0.02) { self.wanted_entry(thread) } else { entry }
    }

    #[boundary(reads)]
    fn wanted_entry(&self, thread: &Thread) -> usize {
        thread.jit.splitter.wanted.set(Gc::of(self).address());
        self.tiers.entry()
    }
}

impl Thread {
    /// Notes that a site in `caller` has begun to call `target`, and returns what the site should run.
    pub(crate) fn enrol_site(&self, caller: Gc<CallTarget>, target: Gc<CallTarget>, call: &CallNode) -> Gc<CallTarget> {
        let (family, options) = (&target.family, &self.options.engine);
        if !options.splitting || !options.compilation || target.is_native() || family.is_refused.get() {
            return target;
        }
        if caller == target {
            // Every copy would go on into the original.
            family.is_refused.set(true);
        } else if family.size.get() > 0 {
            return self.copy_for(caller, target, call).unwrap_or(target);
        }
        family.sites.set(family.sites.get().saturating_add(1));
        let mut callers = family.callers.borrow_mut();
        if callers.len() < MAX_COPIES && !callers.iter().any(|known| known.is(caller)) {
            let known = Weak::default();
            known.set(self, Some(caller));
            callers.push(known);
        }
        target
    }

    /// Splits a target that is about to be compiled, if its callers pollute its caches. Returns whether it did.
    pub(crate) fn split_if_polluted(&self, target: Gc<CallTarget>) -> bool {
        let family = &target.family;
        // Callers pollute a function through its arguments.
        let takes_arguments = target.parameters() > 0 || target.is_variadic();
        if !takes_arguments || family.sites.get() < 2 || family.is_refused.get() || family.size.get() > 0 {
            return false;
        }
        self.on_large_stack(|| {
            let (size, is_polymorphic) = survey(&target, MAX_SPLIT_SIZE + 1, &mut |_| {});
            family.is_refused.set(size > MAX_SPLIT_SIZE);
            if size > MAX_SPLIT_SIZE || !is_polymorphic {
                return false;
            }
            family.size.set(size);
            for caller in family.callers.take().iter().filter_map(Weak::get) {
                // Its code is right as it is, and calls the original. The copy is only worth so many compilations.
                let has_code = caller.tiers.has_code();
                if has_code && caller.family.upsets.get() >= MAX_UPSETS || caller.tier() == Some(Tier::Last) {
                    continue;
                }
                let before = family.copies.borrow().len();
                for body in caller.copies().into_iter().chain([caller]) {
                    survey(&body, usize::MAX, &mut |call| {
                        self.copy_for(caller, target, call).into_iter().for_each(|copy| call.redirect(self, copy));
                    });
                }
                if family.copies.borrow().len() > before {
                    caller.family.upsets.update(|upsets| upsets + u8::from(has_code));
                    // The interpreter must profile the copy. Code that has inlined the caller is dearer, and stays.
                    for body in caller.copies().into_iter().chain([caller]) {
                        let first_tier =
                            self.code(body.tiers.linked.get()).filter(|_| body.tier() == Some(Tier::First));
                        let compiling = body.tiers.compiling.get().and_then(|id| self.code(id));
                        compiling
                            .iter()
                            .chain(&first_tier)
                            .for_each(|it| self.discard(it, "one of its callees was split"));
                    }
                }
            }
            !family.copies.borrow().is_empty()
        })
    }

    fn copy_for(&self, caller: Gc<CallTarget>, target: Gc<CallTarget>, call: &CallNode) -> Option<Gc<CallTarget>> {
        let (family, splitter) = (&target.family, &self.jit.splitter);
        let (number, spent) = (family.copies.borrow().len() + 1, splitter.spent.get());
        let cost = family.size.get().max(MIN_COPY_COST);
        if !call.suits_copy_of(target) || family.is_refused.get() {
            return None;
        }
        if number > MAX_COPIES || spent + cost > SPLITTING_BUDGET {
            self.trace_splitting(format_args!("did not split {} for {}: the budget is spent", *target, *caller));
            return None;
        }
        splitter.spent.set(spent + cost);
        let share = family.share.get_or_init(|| Share { cost: Cell::new(0), spent: splitter.spent.clone() });
        share.cost.update(|before| before + cost);
        let copy = Nodes::of(self, target.unit()).copy_of(target);
        splitter.building.set(Some(copy));
        let is_rebuilt = self.on_large_stack(|| self.any_language().rebuild(self, copy));
        splitter.building.set(None);
        if !is_rebuilt {
            family.is_refused.set(true);
            self.trace_splitting(format_args!("did not split {}: its language does not rebuild it", *target));
            return None;
        }
        family.copies.borrow_mut().push(copy);
        let (source, line) = (caller.unit(), self.any_language().line(&caller, call.site()));
        self.trace_splitting(format_args!(
            "split {} for the call in {} ({}:{line}): copy {number}, {} nodes",
            *target,
            caller.name(),
            source.name(),
            family.size.get()
        ));
        Some(copy)
    }

    fn trace_splitting(&self, line: std::fmt::Arguments) {
        if self.options.engine.trace_splitting {
            tracing::info!(target: "engine", "{line}");
        }
    }
}
