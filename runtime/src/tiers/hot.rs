//! What follows when a function or a loop is found hot: a compilation begins or goes on, or its code is entered.

use std::rc::Rc;

use crate::core::frame::{Frame, Role};
use crate::core::function::counters::{Compilable, NEVER, Tier};
use crate::core::function::target::CallTarget;
use crate::core::hooks::Tiers;
use crate::core::nodes::{Node, Statement};
use crate::core::values::Values;
use crate::heap::pointer::Gc;
use crate::options::threshold::Threshold;
use crate::system::pool::Queue;
use crate::thread::Thread;
use crate::tiers::RunningLoop;
use crate::tiers::code::Code;
use crate::tiers::thresholds::{MAX_RECOMPILATIONS, least_for_loop};

/// The most compilations of one engine that wait for a compiler thread. Whatever is still hot asks again.
const MAX_QUEUE_LENGTH: usize = 8;
/// What a compiled loop's frame needs above the stack's limit.
const LOOP_STACK: usize = perigord_graph::abi::MAX_FRAME_SIZE as usize + 1024;

impl Thread {
    pub(crate) fn compile_hot_function(&self, target: Gc<CallTarget>) {
        let options = &self.options.engine;
        let is_automatic = options.background_compilation && options.last_tier_compilation_threshold == Threshold::Auto;
        let tier = match target.tier() {
            None if options.multi_tier && !(is_automatic && target.tiers.is_proven.get()) => Tier::First,
            Some(Tier::Last) => return target.tiers.wait(self),
            _ => Tier::Last,
        };
        self.compile_when_possible(target, &target.tiers, tier, None, target.body().as_node());
    }

    /// Compiles a function now, on this thread. Returns whether it then has code of that tier.
    #[doc(hidden)]
    pub fn compile(&self, target: Gc<CallTarget>, tier: Tier) -> bool {
        if !target.is_native() && self.start_compiler() {
            if let Some(code) = target.tiers.compiling.get().and_then(|id| self.code(id)) {
                self.discard(&code, "it is compiled on demand");
            }
            target.tiers.appraise(self, target.body().as_node());
            self.start_compilation(target, &target.tiers, tier, None, false);
        }
        target.tier() == Some(tier)
    }

    /// Runs the rest of a loop in compiled code, if there is any by now. The activation has made `trips` passes.
    #[inline(never)]
    pub(crate) fn loop_is_hot(
        &self,
        frame: &Frame,
        target: Gc<CallTarget>,
        node: &dyn Statement,
        tiers: &Compilable,
        trips: i64,
    ) -> Option<Values> {
        let slots = frame.top();
        if !tiers.has_code() {
            // Short loops in a function that is called often are served by the function's own code. One that gets hot
            // again after that code has come is in an older activation, which may last for any time.
            let is_served = match target.tiers.has_code() {
                true => tiers.left_to.replace(target.tiers.linked.get()) != target.tiers.linked.get(),
                false => target.tiers.compiling.get().is_some(),
            };
            if is_served && trips < tiers.threshold(self) / 2 {
                tiers.wait(self);
                // The function may not be called again before this activation ends.
                self.continue_compilation(&target.tiers);
                return None;
            }
            self.compile_loop(target, node, tiers, slots, frame.site.get());
        }
        if !tiers.has_code() || tiers.slots.get() != slots {
            return None;
        }
        // Calls that follow should not pay for entering the loop's code each time.
        target.tiers.total.skip(&target.tiers.countdown, i64::from(least_for_loop(&self.options.engine) / 8));
        Some(self.with_stack_room(LOOP_STACK, || {
            frame.role.set(Role::TakenOver);
            // SAFETY: the code was made for this loop and this many slots, and `frame` is the thread's.
            let result = unsafe { self.enter_code(tiers.entry(), frame.base as usize, frame.base, 0) };
            if frame.role.replace(Role::Guest) == Role::TakenOver {
                frame.top.set(self.jit.loop_top.get());
            }
            result
        }))
    }

    /// Whether an activation in the first tier should leave it, to go on in the loop's own code.
    pub(crate) fn first_tier_loop_is_hot(
        &self,
        target: Gc<CallTarget>,
        node: &dyn Statement,
        tiers: &Compilable,
        slots: usize,
        site: u32,
    ) -> bool {
        if target.tier() == Some(Tier::First) {
            self.compile_hot_function(target);
            return false;
        }
        // The function has better code, or none, and this activation is still running.
        let between = least_for_loop(&self.options.engine);
        target.tiers.first_tier_total.restart(&target.tiers.first_tier_countdown, between.into());
        if !tiers.has_code() && tiers.countdown.get() < NEVER / 2 {
            tiers.add(between.into());
            self.compile_loop(target, node, tiers, slots, site);
        }
        self.jit.leaves_quietly.set(tiers.has_code());
        tiers.has_code()
    }

    fn compile_loop(&self, target: Gc<CallTarget>, node: &dyn Statement, tiers: &Compilable, slots: usize, site: u32) {
        // SAFETY: a trait object is two words, in the order that method graphs use.
        let node = unsafe { std::mem::transmute::<&dyn Statement, &'static dyn Statement>(node) };
        let words = perigord_method::to_words(&node);
        if tiers.compiling.get().is_none() {
            tiers.slots.set(slots);
        }
        let running_loop = RunningLoop { node: [words[0], words[1]], slots, site };
        self.compile_when_possible(target, tiers, Tier::Last, Some(running_loop), node.as_node());
    }

    pub(crate) fn code(&self, id: u64) -> Option<Rc<Code>> {
        self.jit.codes.by_id.borrow().get(&id).cloned()
    }

    fn compile_when_possible(
        &self,
        target: Gc<CallTarget>,
        owner: &Compilable,
        tier: Tier,
        at: Option<RunningLoop>,
        root: &dyn Node,
    ) {
        let options = &self.options.engine;
        owner.ask_again_later(self);
        if owner.compiling.get().is_some() {
            return self.continue_compilation(owner);
        }
        if !options.compile_only.admits(target.name()) || owner.discarded.get() >= MAX_RECOMPILATIONS {
            return owner.give_up();
        }
        if !owner.has_paid(self, tier, root) {
            return;
        }
        if !self.start_compiler() {
            return owner.give_up();
        }
        if self.split_if_polluted(target) {
            return owner.wait(self);
        }
        let background = options.background_compilation;
        if !background || self.has_time_to_compile() {
            self.start_compilation(target, owner, tier, at, background);
        }
    }

    /// Whether a compilation in the background may begin now.
    pub(crate) fn has_time_to_compile(&self) -> bool {
        self.jit.pace.allows_evaluation() && self.queue().waiting() < MAX_QUEUE_LENGTH
    }

    /// Drops the engine's compilations that have not begun, and waits for the others.
    #[doc(hidden)]
    pub fn stop_compiler(&self) {
        self.jit.queue.get().into_iter().for_each(Queue::drain);
    }

    fn queue(&self) -> &Queue {
        self.jit.queue.get_or_init(|| Queue::new(self.interrupter()))
    }
}
