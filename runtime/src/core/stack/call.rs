//! The call protocol in the interpreter. A caller pushes the function and the arguments, and they become the first
//! slots of the callee's frame.

use std::ptr;

use perigord_macros::partial;
use perigord_method::{Ceiling, Effects};

use crate::core::directives::explode;
use crate::core::frame::{Frame, Role, TAIL_CALLING};
use crate::core::function::closure::Closure;
use crate::core::function::target::CallTarget;
use crate::core::hooks::Tiers;
use crate::core::stack::stack_pointer;
use crate::core::value::{Tag, Value};
use crate::core::values::{Thrown, Values};
use crate::heap::pointer::Gc;
use crate::thread::Thread;

#[partial]
impl Frame {
    /// Calls the function in the slot `window`, whose last argument may be a list. Compiled code calls `entry`, and
    /// may inline `target`, which is 0 or a word from [`Callee`](crate::compiled::Callee).
    #[intrinsic(Call)]
    pub(crate) fn call_entry(&self, window: usize, _entry: usize, _target: usize, _bonus: f64) -> Values {
        let last = Values::from_slot(self.get(self.top() - 1));
        // SAFETY: the caller pushed a function.
        let target = unsafe { Gc::<Closure>::from_address(self.get(window).payload() as usize) }.target();
        let target = target.or_wanted_copy(self.thread());
        if last.is_single() {
            return self.invoke(window, &target);
        }
        self.pop();
        if !target.is_native() {
            let count = self.top() - window - 1 + last.len();
            if !target.accepts(count) {
                return self.split(window, Role::Host).refuse_arguments(&target, count);
            }
            self.fit_arguments(window, &target, last);
            return self.split(window, Role::Guest).enter(&target, true);
        }
        let own = self.split(window, Role::Host);
        let top = own.top();
        self.thread().with_inner_frame(top + last.len(), |frame| {
            // SAFETY: the slots are moved, perhaps to where they are, into a frame with room for them.
            unsafe { ptr::copy(own.base, frame.base, top) };
            frame.top.set(top);
            last.iter().for_each(|value| frame.push(value));
            frame.invoke(0, &target)
        })
    }

    /// Calls a function of `target`, in the slot `window`, from the interpreter.
    #[boundary]
    #[inline(always)]
    pub(crate) fn invoke(&self, window: usize, target: &CallTarget) -> Values {
        self.split(window, Role::Guest).enter(target, false)
    }

    /// Makes the slots above `window`, followed by `rest`, into the parameters of a target that is not native.
    #[inline(always)]
    pub(crate) fn fit_arguments(&self, window: usize, target: &CallTarget, rest: Values) {
        let end = window + 1 + target.parameters();
        let missing = end - self.top().min(end);
        for index in explode(0..missing) {
            self.push(rest.get(index));
        }
        if target.is_variadic() {
            let extra = Values::pop_with(self, end, rest.skip(self.thread(), missing));
            self.push(extra.to_slot());
        } else {
            self.truncate(end);
        }
    }
}

impl Frame {
    /// Runs the activation whose frame this is. The arguments may have been `fitted` already.
    #[inline(always)]
    fn enter(&self, target: &CallTarget, fitted: bool) -> Values {
        let thread = self.thread();
        if self.top() + target.room > self.limit.get() || stack_pointer() < thread.requests.poll_limit() {
            return self.enter_slowly(target, fitted);
        }
        self.enter_with_room(target, fitted)
    }

    #[inline(always)]
    fn enter_with_room(&self, target: &CallTarget, fitted: bool) -> Values {
        if !fitted && self.top() != target.exact_top && !target.is_native() && !self.fit_own_arguments(target) {
            return self.refuse_arguments(target, self.top() - 1);
        }
        if target.tiers.count_interpreted() {
            return self.enter_hot(target);
        }
        self.activate(|frame| target.run(frame))
    }

    /// False if the target does not take so many.
    #[inline(never)]
    fn fit_own_arguments(&self, target: &CallTarget) -> bool {
        let is_accepted = target.accepts(self.top() - 1);
        if is_accepted {
            self.fit_arguments(0, target, Values::NONE);
        }
        is_accepted
    }

    #[cold]
    #[inline(never)]
    fn refuse_arguments(&self, target: &CallTarget, count: usize) -> Values {
        self.role.set(Role::Host);
        self.activate(|_| self.thread().any_language().wrong_arity(self.thread(), target, count));
        Values::THROWN
    }

    /// The target has code, or is due for some.
    #[inline(never)]
    fn enter_hot(&self, target: &CallTarget) -> Values {
        let thread = self.thread();
        if !target.tiers.has_code() {
            self.activate(|_| thread.on_hot_function(Gc::of(target)));
            if !target.tiers.has_code() {
                return self.activate(|frame| target.run(frame));
            }
        }
        // SAFETY: the arguments fit the target, and the thread's frame is this one's parent.
        unsafe { thread.enter_code(target.tiers.entry(), self.function().address(), self.base.add(1), self.top() - 1) }
    }

    #[cold]
    #[inline(never)]
    fn enter_slowly(&self, target: &CallTarget, fitted: bool) -> Values {
        let (thread, top) = (self.thread(), self.top());
        if top + target.room > self.limit.get() {
            return thread.with_inner_frame(top + target.room, |host| {
                // SAFETY: the slots are moved into a frame with room for them.
                unsafe { ptr::copy(self.base, host.base, top) };
                host.top.set(top);
                host.split(0, Role::Guest).enter(target, fitted)
            });
        }
        // Until it starts, the activation only holds its arguments.
        self.role.set(Role::Host);
        let ready = self.activate(|_| if thread.requests.any() { thread.safepoint() } else { Ok(()) });
        if ready.is_err() {
            return Values::THROWN;
        }
        self.role.set(Role::Guest);
        thread.with_stack_room(0, || self.enter_with_room(target, fitted))
    }
}

/// Calls from the host, or from a boundary. Each is a safepoint; the arguments are held for the length of the call.
#[partial]
impl Thread {
    /// Calls a function.
    #[native]
    #[inline]
    pub fn call(&self, function: Gc<Closure>, arguments: &[Value]) -> Result<Values, Thrown> {
        self.call_with(function, arguments, Values::NONE)
    }

    /// Passes `rest` after the other arguments.
    #[native]
    pub fn call_with(&self, function: Gc<Closure>, arguments: &[Value], rest: Values) -> Result<Values, Thrown> {
        Ceiling::require(Effects::Guest, "calls a function");
        let returned = self.with_inner_frame(arguments.len() + 2, |frame| {
            frame.push(Value::function(function));
            arguments.iter().for_each(|&argument| frame.push(argument));
            if rest.is_empty() && arguments.last().is_none_or(|&last| Values::from_slot(last).is_single()) {
                return frame.invoke(0, &function.target().or_wanted_copy(self));
            }
            if !rest.is_empty() {
                frame.push(rest.to_slot());
            }
            frame.call_entry(0, 0, 0, 1.0)
        });
        if returned.0.tag() < Tag::TailCall { Ok(returned) } else { self.finish_call(returned) }
    }

    /// Makes the tail calls that a callee left to its caller, and turns a thrown error into `Err`.
    #[boundary]
    #[inline(never)]
    pub(crate) fn finish_call(&self, mut returned: Values) -> Result<Values, Thrown> {
        while returned.0.tag() == Tag::TailCall {
            // SAFETY: a tail call is a tuple of the function and its arguments, the last of which may be a list.
            let call = Values(unsafe { Value::from_parts(Tag::Tuple, returned.0.payload()) });
            returned = self.with_inner_frame(call.len(), |frame| {
                frame.set_site(TAIL_CALLING);
                call.iter().for_each(|value| frame.push(value));
                frame.call_entry(0, 0, 0, 1.0)
            });
        }
        if returned.0.tag() == Tag::Thrown { Err(Thrown(())) } else { Ok(returned) }
    }
}
