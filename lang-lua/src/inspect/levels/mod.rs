//! A stack as Lua programs see it.
//!
//! It differs from the runtime's activations in two ways. Trampolines are left out. And `pcall`, `xpcall`, and the
//! built-ins that yield or resume are put back in where they ran as nodes of their caller, with no frame.

mod locals;

use std::rc::Rc;

use perigord_runtime::{Activation, CallTarget, Closure, Coroutine, Gc, Thread};

use super::{Name, Operation, Prototype};
use crate::state::{Lua, Status, lua, running, status};

/// The marks on the site of a frame that is making a protected call.
pub(crate) const IN_PCALL: u32 = 1 << 30;
pub(crate) const IN_XPCALL: u32 = 1 << 29;
const PROTECTING: u32 = IN_PCALL | IN_XPCALL;

/// The data of a trampoline's target.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trampoline {
    Coroutine,
    Hook,
    Finalizer,
}

enum Running<'a> {
    Frame(Activation<'a>),
    /// With the place of its caller.
    Frameless(Gc<Closure>, (Gc<CallTarget>, u32)),
}

pub struct Level<'a> {
    running: Running<'a>,
    pub target: Gc<CallTarget>,
    site: u32,
    lua: &'a Lua,
    /// Whether a hook is running for an event of this level.
    pub is_hooked: bool,
}

/// An activation, with what each walk reads of it. That is slow to read from a compiled frame.
struct Ahead<'a> {
    activation: Activation<'a>,
    target: Gc<CallTarget>,
    site: u32,
    /// The built-ins without a frame that it is in, and that have not been listed: one that it waits in, and then a protected call.
    frameless: [Option<Gc<Closure>>; 2],
}

impl<'a> Ahead<'a> {
    #[inline(always)]
    fn new(lua: &Lua, activation: Activation<'a>, waits_in: Option<Gc<Closure>>) -> Self {
        let (target, site) = (activation.target(), activation.site());
        let protecting =
            if site & IN_PCALL != 0 { Some(lua.pcall) } else { (site & IN_XPCALL != 0).then_some(lua.xpcall) };
        let frameless = if target.is_native() { [None; 2] } else { [waits_in, protecting] };
        Ahead { activation, target, site, frameless }
    }

    #[inline(always)]
    fn of(lua: &Lua, caller: Option<Activation<'a>>) -> Option<Self> {
        Some(Ahead::new(lua, caller?, None))
    }

    /// Of the next level.
    fn place(&self) -> (Gc<CallTarget>, u32) {
        self.frameless[0].or(self.frameless[1]).map_or((self.target, self.site), |function| (function.target(), 0))
    }
}

#[inline]
fn trampoline(target: &CallTarget) -> Option<Trampoline> {
    if target.is_native() { target.data().copied() } else { None }
}

fn is_trampoline(target: &CallTarget) -> bool {
    trampoline(target).is_some()
}

/// Skipping some, with `nth`, `skip` or `count`, is much quicker than looking at each.
pub struct Levels<'a> {
    lua: &'a Lua,
    ahead: Option<Ahead<'a>>,
}

/// The levels of a coroutine, or of the running one, from 0.
pub fn levels<'a>(thread: &'a Thread, coroutine: Option<&'a Gc<Coroutine>>) -> Levels<'a> {
    let lua = lua(thread);
    let other = coroutine.filter(|&&coroutine| coroutine != running(thread));
    let newest = match other {
        None => thread.activations().next(),
        Some(&main) if main == lua.main => thread.main_activations().next(),
        Some(other) => other.activations(thread).next(),
    };
    let Some(activation) = newest else { return Levels { lua, ahead: None } };
    let waits_in = match other.map(|&other| status(thread, other)) {
        Some(Status::Suspended) => Some(lua.yield_),
        Some(Status::Normal) => resuming_builtin(&activation),
        _ => None,
    };
    Levels { lua, ahead: Some(Ahead::new(lua, activation, waits_in)) }
}

/// The level with this number. Those that it passes count as work.
pub fn level<'a>(thread: &'a Thread, coroutine: Option<&'a Gc<Coroutine>>, number: usize) -> Option<Level<'a>> {
    if coroutine.is_some_and(|&coroutine| coroutine != running(thread)) {
        return levels(thread, coroutine).counted_nth(thread, 0, number);
    }
    let (lua, mut left) = (lua(thread), number);
    let Some(activation) = thread.activation_beyond(&mut left, PROTECTING, is_trampoline) else {
        thread.allows(number - left);
        return None;
    };
    let (target, site) = (activation.target(), activation.site());
    if site & PROTECTING != 0 || is_trampoline(&target) {
        return Levels { lua, ahead: Ahead::of(lua, Some(activation)) }.counted_nth(thread, number - left, left);
    }
    if !thread.allows(number) {
        return None;
    }
    Some(Level { running: Running::Frame(activation), target, site, lua, is_hooked: false })
}

impl<'a> Levels<'a> {
    #[inline(never)]
    fn counted_nth(mut self, thread: &Thread, passed: usize, number: usize) -> Option<Level<'a>> {
        if thread.allows(passed + self.pass_over(number)) { self.take_next(false) } else { None }
    }

    /// Finding the level after it is left out unless the walk goes on.
    #[inline(always)]
    fn take_next(&mut self, goes_on: bool) -> Option<Level<'a>> {
        let (lua, mut is_hooked) = (self.lua, false);
        loop {
            let ahead = self.ahead.as_mut()?;
            if let Some(function) = ahead.frameless.iter_mut().find_map(Option::take) {
                let running = Running::Frameless(function, ahead.place());
                return Some(Level { running, target: function.target(), site: 0, lua, is_hooked });
            }
            let Ahead { activation, target, site, .. } = self.ahead.take()?;
            let hidden = trampoline(&target);
            if goes_on || hidden.is_some() {
                self.ahead = Ahead::of(lua, activation.caller());
            }
            match hidden {
                Some(trampoline) => is_hooked = trampoline == Trampoline::Hook,
                None => return Some(Level { running: Running::Frame(activation), target, site, lua, is_hooked }),
            }
        }
    }

    /// Returns how many it passed, which is fewer only at the end.
    fn pass_over(&mut self, count: usize) -> usize {
        let mut left = count;
        while let (1.., Some(ahead)) = (left, &self.ahead) {
            if ahead.frameless == [None; 2] && !is_trampoline(&ahead.target) {
                left -= 1;
                let next = ahead.activation.caller_beyond(&mut left, PROTECTING, is_trampoline);
                self.ahead = Ahead::of(self.lua, next);
            } else if self.next().is_some() {
                left -= 1;
            }
        }
        count - left
    }
}

impl<'a> Iterator for Levels<'a> {
    type Item = Level<'a>;

    fn next(&mut self) -> Option<Level<'a>> {
        self.take_next(true)
    }

    fn nth(&mut self, number: usize) -> Option<Level<'a>> {
        self.pass_over(number);
        self.next()
    }

    fn count(mut self) -> usize {
        self.pass_over(usize::MAX)
    }
}

/// A built-in that resumes with no frame stays on top of its caller's, under the coroutine if that was an argument.
fn resuming_builtin(caller: &Activation<'_>) -> Option<Gc<Closure>> {
    let function = (1..caller.slot_count()).rev().take(2).find_map(|slot| caller.slot(slot)?.as_function());
    function.filter(|function| function.target().is_native())
}

impl<'a> Level<'a> {
    fn activation(&self) -> Option<&Activation<'a>> {
        match &self.running {
            Running::Frame(activation) => Some(activation),
            Running::Frameless(..) => None,
        }
    }

    pub fn function(&self) -> Gc<Closure> {
        match &self.running {
            Running::Frame(activation) => activation.function(),
            Running::Frameless(function, _) => *function,
        }
    }

    pub fn prototype(&self) -> Option<&Prototype> {
        Prototype::of(&self.target)
    }

    pub fn is_tail_called(&self) -> bool {
        self.prototype().is_some() && self.activation().is_some_and(Activation::is_tail_called)
    }

    fn callers_place(&self) -> Option<(Gc<CallTarget>, u32)> {
        match &self.running {
            Running::Frame(activation) => Some(Ahead::of(self.lua, activation.caller())?.place()),
            Running::Frameless(_, place) => Some(*place),
        }
    }

    pub fn caller(&self) -> Option<Gc<CallTarget>> {
        self.callers_place().map(|(target, _)| target)
    }

    /// Whether the caller is Lua code that will return whatever this level returns.
    pub(crate) fn is_called_by_return(&self) -> bool {
        self.callers_place().is_some_and(|(target, site)| {
            Prototype::of(&target).and_then(|caller| caller.site(site)).is_some_and(|site| site.is_tail_call)
        })
    }

    pub fn line(&self) -> Option<u32> {
        self.prototype()?.line_at(self.site)
    }

    /// The short name of the source and the line, for Lua code.
    pub(crate) fn place(&self) -> Option<(Rc<[u8]>, Option<u32>)> {
        Some((self.prototype()?.loaded.short_source().clone(), self.line()))
    }

    /// The name by which the function was called.
    pub fn name(&self) -> Option<Name> {
        let (caller, site) = self.callers_place().filter(|_| !self.is_tail_called())?;
        match caller.data::<Trampoline>() {
            Some(Trampoline::Hook) => Some(Name { kind: "hook", text: b"?".into() }),
            Some(Trampoline::Finalizer) => Some(Name { kind: "metamethod", text: b"__gc".into() }),
            _ => Prototype::of(&caller)?.operand_name(site, Operation::Call, 0),
        }
    }

    pub(crate) fn operand_name(&self, operation: Operation, operand: usize) -> Option<Name> {
        let is_protected_call = self.site & PROTECTING != 0;
        self.prototype().filter(|_| !is_protected_call)?.operand_name(self.site, operation, operand)
    }
}
