//! A call site: direct for the few functions that it has seen, indirect for the rest.

use std::cell::Cell;

use perigord_macros::{Fields, Flat, partial};
use perigord_method::raw::stable;

use crate::core::directives::{explode, in_interpreter, is_constant, is_profiling, unexpected, with_probability};
use crate::core::frame::{Frame, TAIL_CALLING};
use crate::core::function::closure::Closure;
use crate::core::function::target::CallTarget;
use crate::core::nodes::intrinsic::{Arguments, Intrinsic};
use crate::core::nodes::part::{Part, Visitor};
use crate::core::nodes::unit::Nodes;
use crate::core::profiles::branch::{BranchProfile, Paths};
use crate::core::profiles::reading::{Cache, Reading, Recorded};
use crate::core::value::{Tag, Value};
use crate::core::values::{Thrown, Values};
use crate::heap::pointer::{Gc, Weak};
use crate::thread::Thread;
use crate::tiers::Callee;
use crate::tiers::adapters::{Adapter, ResultProfile};

/// A site that sees more functions calls the others indirectly.
const MAX_CALLEES: usize = 5;

/// Once switching intrinsics has discarded code this often, compiled code asks whether they are on.
const MAX_INTRINSIC_SWITCHES: u8 = 4;

const INDIRECT: u16 = 1;
const NOT_ONE_RESULT: u16 = 2;
const THROWS: u16 = 4;
const FINISHES_TAIL_CALL: u16 = 8;
const RUNS_DEEP: u16 = 16;
const OTHER_LAYOUTS: u16 = 1 << 15;

/// What becomes of a call's results.
#[derive(Clone, Copy, PartialEq, Eq, Flat)]
#[repr(u8)]
enum Wanted {
    First,
    All,
    Tail,
}

#[derive(Default, Fields)]
#[repr(C)]
struct Seen {
    /// While only one closure of the target has been called here.
    closure: Weak<Closure>,
    /// What the site runs: the target, or a copy of it. It lives as long as the target.
    code: Weak<CallTarget>,
    intrinsic: Cell<Option<&'static dyn Intrinsic>>,
    target: Weak<CallTarget>,
    declined: BranchProfile,
    /// For the records that the first call passed. It lives as long as the target.
    adapter: Cell<Option<&'static Adapter>>,
}

/// A caller notes the frame's top as the *window*, pushes a function and its arguments, and calls one of these methods
/// with any further arguments as `rest`. Each pops the window again.
///
/// ```
/// # use perigord_runtime::*;
/// /// `callee(argument)`
/// #[derive(Node)]
/// struct Call {
///     callee: Operand,
///     argument: Operand,
///     call: CallNode,
/// }
///
/// #[partial]
/// impl Expression for Call {
///     fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
///         let (window, callee) = (frame.top(), self.callee.evaluate(frame)?);
///         let Some(function) = callee.as_function() else { return Err(frame.thread().throw(callee)) };
///         frame.push(callee);
///         frame.push(self.argument.evaluate(frame)?);
///         self.call.call(frame, window, function, Values::NONE)
///     }
/// }
/// ```
#[derive(Fields)]
#[repr(C)]
pub struct CallNode {
    site: u32,
    paths: Paths,
    first: Seen,
    /// Most sites never need these, so they are in the unit's arena.
    others: Cell<Option<&'static Others>>,
    bonus: f64,
    result: ResultProfile,
}

#[derive(Default, Fields)]
struct Others {
    seen: [Seen; MAX_CALLEES - 1],
}

impl CallNode {
    /// `site` is where the frame is during the call: see [`Frame::at`].
    pub fn new(site: u32) -> Self {
        let (paths, first, others, result) = Default::default();
        CallNode { site, paths, first, others, bonus: 1.0, result }
    }

    fn seen(&self) -> impl Iterator<Item = &Seen> {
        [&self.first].into_iter().chain(self.others.get().into_iter().flat_map(|others| &others.seen))
    }

    fn is_polymorphic(&self) -> bool {
        self.seen().nth(1).is_some_and(|second| second.target.get().is_some())
    }

    /// Scales the size up to which callees are inlined here.
    pub fn with_inlining_bonus(self, bonus: f64) -> Self {
        CallNode { bonus, ..self }
    }

    /// Where the frame is during the call.
    pub(crate) fn site(&self) -> u32 {
        self.site
    }

    /// Whether it calls nothing but `target`, and would lose no adapter or constant captures by running a copy.
    pub(crate) fn suits_copy_of(&self, target: Gc<CallTarget>) -> bool {
        let first = &self.first;
        let gains_captures = first.closure.get().is_some() && target.captures() > 0 && target.closures.get() > 1;
        first.target.is(target) && !self.is_polymorphic() && first.adapter.get().is_none() && !gains_captures
    }

    /// Whether it has called a function that takes an activation of its own.
    pub(crate) fn calls_functions(&self) -> bool {
        self.seen().any(|seen| seen.target.get().is_some() && seen.intrinsic.get().is_none())
    }

    pub(crate) fn redirect(&self, thread: &Thread, copy: Gc<CallTarget>) {
        self.first.code.set(thread, Some(copy));
    }
}

#[partial]
impl Seen {
    /// Only for an entry that has a target.
    #[inline(always)]
    fn code(&self) -> Gc<CallTarget> {
        self.code.get().expect("it is set with the target, and lives as long")
    }

    #[inline(always)]
    fn matches(&self, function: Gc<Closure>) -> bool {
        match self.closure.get() {
            Some(closure) => closure == function,
            None => self.target.is(function.target()),
        }
    }
}

#[partial]
impl CallNode {
    /// The first result, or nil. `function` is the value in the slot `window`.
    #[inline(always)]
    pub fn call(&self, frame: &Frame, window: usize, function: Gc<Closure>, rest: Values) -> Result<Value, Thrown> {
        let returned = self.dispatch(frame, window, function, rest, Wanted::First);
        if returned.is_single() {
            return Ok(self.result.profile(frame.thread(), returned.0));
        }
        if returned.0.tag() < Tag::TailCall {
            self.paths.enter(NOT_ONE_RESULT);
            return Ok(returned.first());
        }
        Ok(self.finish(frame, returned)?.first())
    }

    /// All the results. This is also the cheapest way to ignore them.
    #[inline(always)]
    pub fn call_all(
        &self,
        frame: &Frame,
        window: usize,
        function: Gc<Closure>,
        rest: Values,
    ) -> Result<Values, Thrown> {
        let returned = self.dispatch(frame, window, function, rest, Wanted::All);
        if with_probability(returned.0.tag() < Tag::TailCall, 0.99) {
            Ok(returned)
        } else {
            self.finish(frame, returned)
        }
    }

    /// A call that replaces the activation, whose slots are gone afterwards. The result must go straight into
    /// [`Flow::Return`](crate::Flow::Return), with nothing run on the way out: the call may not have been made yet, and
    /// compiled code may never come back. Where a handler or a cleanup encloses the call, make an ordinary one.
    ///
    /// Tail calls nest, and so inline, like any others while the stack is shallow. Once it is deep they are handed back
    /// to the nearest caller that is not a tail call, so any number of them takes bounded space. In the last tier, a tail
    /// call of the running function itself is a loop.
    #[inline(always)]
    pub fn tail_call(
        &self,
        frame: &Frame,
        window: usize,
        function: Gc<Closure>,
        rest: Values,
    ) -> Result<Values, Thrown> {
        let returned = self.dispatch(frame, window, function, rest, Wanted::Tail);
        // No collection has seen the slots meanwhile.
        frame.truncate(1);
        // An error travels on in the same two words, but the nodes on the way out must know.
        if with_probability(returned.0.tag() != Tag::Thrown, 0.99) {
            Ok(returned)
        } else {
            self.finish(frame, returned)
        }
    }

    #[inline(never)]
    #[cold]
    fn finish(&self, frame: &Frame, returned: Values) -> Result<Values, Thrown> {
        if returned.0.tag() == Tag::Thrown {
            self.paths.enter(THROWS);
            return Err(Thrown(()));
        }
        self.paths.enter(FINISHES_TAIL_CALL);
        frame.at(self.site);
        frame.thread().finish_call(returned)
    }

    #[inline(always)]
    fn dispatch(&self, frame: &Frame, window: usize, function: Gc<Closure>, rest: Values, wanted: Wanted) -> Values {
        let tail = wanted == Wanted::Tail;
        frame.at(self.site);
        // Whatever the caller has put there, the callee's slot 0 holds its function.
        frame.set(window, Value::function(function));
        if in_interpreter() {
            frame.require_newest();
        }
        if in_interpreter() && !tail && rest.is_empty() {
            let first = &self.first;
            if first.matches(function) {
                return match stable(&first.intrinsic) {
                    None => frame.invoke(window, &first.code()),
                    Some(_) => self.call_seen(frame, window, first, function, rest, wanted),
                };
            }
        }
        self.search(frame, window, function, rest, wanted)
    }

    #[inline(never)]
    fn search(&self, frame: &Frame, window: usize, function: Gc<Closure>, rest: Values, wanted: Wanted) -> Values {
        let tail = wanted == Wanted::Tail;
        for index in explode(0..MAX_CALLEES) {
            let seen = if index == 0 {
                &self.first
            } else {
                let Some(others) = stable(&self.others) else { break };
                &others.seen[index - 1]
            };
            if seen.target.get().is_some() && with_probability(seen.matches(function), 0.4) {
                return self.call_seen(frame, window, seen, function, rest, wanted);
            }
        }
        if !self.paths.has(INDIRECT) {
            unexpected();
            if in_interpreter() {
                function.get_own_target(frame.thread());
            }
            self.learn(frame.thread(), frame.function().target(), function, tail);
            if in_interpreter() {
                return self.dispatch_again(frame, window, function, rest, wanted);
            }
        }
        self.call_indirect(frame, window, function.target(), rest, tail)
    }

    #[boundary]
    fn dispatch_again(
        &self,
        frame: &Frame,
        window: usize,
        function: Gc<Closure>,
        rest: Values,
        wanted: Wanted,
    ) -> Values {
        let tail = wanted == Wanted::Tail;
        if let Some(seen) = self.seen().find(|seen| !tail && seen.target.is(function.target())) {
            seen.adapter.set(Adapter::for_call(frame, window, seen.code()));
        }
        self.search(frame, window, function, rest, wanted)
    }

    #[inline(always)]
    fn call_seen(
        &self,
        frame: &Frame,
        window: usize,
        seen: &Seen,
        function: Gc<Closure>,
        rest: Values,
        wanted: Wanted,
    ) -> Values {
        let tail = wanted == Wanted::Tail;
        let target = seen.code();
        let mut callee = Callee::word_of_target(target);
        if !in_interpreter() {
            let function = seen.closure.get().unwrap_or(function);
            frame.set(window, Value::function(function));
            if is_constant(function) && target.original().is_none() {
                callee = function.address();
            }
        }
        if let Some(intrinsic) = stable(&seen.intrinsic)
            && frame.thread().calls.intrinsics_enabled.get_or_load_after(MAX_INTRINSIC_SWITCHES)
        {
            let count = (frame.top() - window - 1) as u32;
            let wants_one = wanted == Wanted::First;
            let result =
                intrinsic.call(frame, Arguments { window: window as u32, count, site: self.site, wants_one, rest });
            match result {
                // An intrinsic that has popped its arguments has not declined, though the compiler cannot see that.
                Ok(values) if frame.top() == window + 1 + count as usize && values.is_declined() => {
                    seen.declined.enter();
                    frame.set(window, Value::function(seen.closure.get().unwrap_or(function)));
                }
                _ => {
                    frame.truncate(window);
                    return Values::pack(result);
                }
            }
            frame.at(self.site);
        }
        if target.is_native() {
            return CallNode::call_generally(frame, window, rest);
        }
        if in_interpreter() && rest.is_empty() && !(tail && frame.thread().stacks.is_deep.get()) {
            if tail {
                frame.set_site(self.site | TAIL_CALLING);
            }
            return frame.invoke(window, &target);
        }
        if target.checks_arity && !target.accepts(frame.top() - window - 1 + rest.len()) {
            return CallNode::call_generally(frame, window, rest);
        }
        frame.fit_arguments(window, &target, rest);
        let repeats = tail && !is_profiling() && stable(&target.calls_itself) && function == frame.function();
        if repeats && frame.poll().is_err() {
            return Values::THROWN;
        }
        if !tail && let Some(adapter) = stable(&seen.adapter) {
            if let Some(returned) = adapter.call(frame, window, self.bonus) {
                return returned;
            }
            self.paths.enter(OTHER_LAYOUTS);
        }
        let window = if tail { self.replace_activation(frame, window) } else { window };
        if repeats {
            frame.repeat();
        }
        if tail && self.is_deep(frame) {
            return CallNode::hand_back(frame, window);
        }
        let is_copy = target.original().is_some();
        let entry = if is_copy { target.entry_of_copy(frame.thread()) } else { target.tiers.entry() };
        frame.call_entry(window, entry, callee, self.bonus)
    }

    #[inline(always)]
    fn call_indirect(&self, frame: &Frame, window: usize, target: Gc<CallTarget>, rest: Values, tail: bool) -> Values {
        let count = frame.top() - window - 1;
        // A list, even an empty one, must be spread by the general path.
        let plain = (in_interpreter() || is_constant(rest.0.tag())) && rest.is_empty();
        if !plain {
            frame.push(rest.to_slot());
        }
        let general = stable(&frame.thread().calls.general_entry);
        if tail && with_probability(!target.is_native(), 0.95) {
            let window = self.replace_activation(frame, window);
            if self.is_deep(frame) {
                return CallNode::hand_back(frame, window);
            }
            let entry = if plain && target.takes_directly(count) { target.tiers.entry() } else { general };
            return frame.call_entry(window, entry, 0, self.bonus);
        }
        let direct = plain && target.takes_directly(count);
        frame.call_entry(window, if direct { target.tiers.entry() } else { general }, 0, self.bonus)
    }

    #[inline(always)]
    fn call_generally(frame: &Frame, window: usize, rest: Values) -> Values {
        if !((in_interpreter() || is_constant(rest.0.tag())) && rest.is_empty()) {
            frame.push(rest.to_slot());
        }
        frame.call_entry(window, stable(&frame.thread().calls.general_entry), 0, 1.0)
    }

    /// Moves the window down over the locals, which are dead.
    #[inline(always)]
    fn replace_activation(&self, frame: &Frame, window: usize) -> usize {
        let count = frame.top() - window;
        for index in explode(0..count) {
            frame.set(1 + index, frame.get(window + index));
        }
        frame.truncate(1 + count);
        frame.set_site(self.site | TAIL_CALLING);
        1
    }

    #[inline(always)]
    fn is_deep(&self, frame: &Frame) -> bool {
        if with_probability(frame.thread().stacks.is_deep.get(), 0.01) {
            self.paths.enter(RUNS_DEEP);
            return true;
        }
        false
    }

    #[inline(always)]
    fn hand_back(frame: &Frame, window: usize) -> Values {
        let count = frame.top() - window;
        let call = Values::tuple(frame.thread(), count);
        for index in explode(0..count) {
            call.initialize(index, frame.get(window + index));
        }
        frame.truncate(window);
        call.into_tail_call()
    }

    #[boundary(allocates)]
    #[cold]
    fn learn(&self, thread: &Thread, caller: Gc<CallTarget>, function: Gc<Closure>, tail: bool) {
        let target = function.target();
        if target.is_placeholder.get() {
            return;
        }
        if tail && target == caller {
            target.calls_itself.set(true);
        }
        if self.others.get().is_none() && self.first.target.get().is_some_and(|first| first != target) {
            self.others.set(Some(Nodes::of(thread, caller.unit()).add_part(Others::default())));
        }
        if let Some(seen) = self.seen().find(|seen| seen.target.is(target)) {
            if !seen.closure.is(function) {
                seen.closure.clear();
            }
        } else if let Some(seen) = self.seen().find(|seen| seen.target.get().is_none()) {
            seen.target.set(thread, Some(target));
            // Tenuring the first of many closures would only keep garbage.
            let is_likely_unique = target.closures.get() < 2 || target.captures() == 0 || function.header().is_old();
            seen.closure.set(thread, is_likely_unique.then_some(function));
            let nodes = Nodes::of(thread, caller.unit());
            let intrinsic = target.intrinsic.get().map(|make| make(nodes));
            seen.intrinsic.set(intrinsic.map(|node| nodes.noted_intrinsic(node, target.unit().name(), target.name())));
            seen.declined.reset();
            seen.adapter.set(None);
            seen.code.set(thread, Some(thread.enrol_site(caller, target, self)));
        } else {
            self.paths.enter(INDIRECT);
        }
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl Part for CallNode {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        self.seen().for_each(|seen| {
            visitor.references(&seen.closure);
            visitor.references(&seen.target);
            visitor.references(&seen.code);
            seen.intrinsic.visit(name, visitor);
        });
        self.result.visit(name, visitor);
        if self.is_polymorphic() {
            visitor.polymorphic(name);
        }
        visitor.call(self);
        visitor.site(self.site);
        visitor.recorded(name, self);
    }
}

impl CallNode {
    fn cache(&self) -> Cache {
        let entries = self.seen().filter_map(|seen| Some(seen.target.get()?.name().to_owned())).collect();
        Cache { entries, limit: MAX_CALLEES, is_generic: self.paths.has(INDIRECT) }
    }
}

impl std::fmt::Display for CallNode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.cache().fmt(f)
    }
}

impl Recorded for CallNode {
    fn read(&self) -> Reading {
        Reading::Cache(self.cache())
    }

    fn generalize(&self) {
        self.paths.disable();
    }
}
