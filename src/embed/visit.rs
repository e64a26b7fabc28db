//! Engines that call each other.
//!
//! When one engine is used from within another, the frames and the native stack in between are not the outer one's. If it
//! is entered again from there, it must not count on that stack, and must not suspend those frames: they hold the other
//! engine's lock, and perhaps what one of its scopes has lent.

use std::cell::Cell;

use perigord_runtime::Thread;

use super::state::State;

/// How deep the uses of one engine from within another can nest, on one thread.
pub(super) const MAX_ENGINE_NESTING: u32 = 200;

thread_local! {
    /// The address of the engine that this thread is in, or 0.
    static INNERMOST: Cell<usize> = const { Cell::new(0) };
    static NESTING: Cell<u32> = const { Cell::new(0) };
}

/// Surrounds whatever may run the host's code under an engine's lock. Visits end in the reverse of their order, since only
/// one that is straight within a visit of the same engine can be suspended.
pub(super) struct Visit<'a> {
    outer: usize,
    _crossing: Option<Box<Crossing<'a>>>,
}

impl<'a> Visit<'a> {
    #[inline]
    pub(super) fn begin(state: &'a State, thread: Option<&'a Thread>) -> Self {
        let this = std::ptr::from_ref(state) as usize;
        let outer = INNERMOST.replace(this);
        Visit { outer, _crossing: (outer != 0 && outer != this).then(|| Crossing::begin(state, thread)) }
    }
}

impl Drop for Visit<'_> {
    #[inline]
    fn drop(&mut self) {
        INNERMOST.set(self.outer);
    }
}

#[inline]
pub(super) fn nests_too_deep() -> bool {
    NESTING.get() > MAX_ENGINE_NESTING
}

/// A visit from within another engine.
struct Crossing<'a> {
    state: &'a State,
    /// If the engine is running further out, what to restore: its stack's limit, and the coroutine that could not yield.
    saved: Option<(&'a Thread, usize, Option<usize>)>,
}

impl<'a> Crossing<'a> {
    #[cold]
    fn begin(state: &'a State, thread: Option<&'a Thread>) -> Box<Self> {
        NESTING.set(NESTING.get() + 1);
        let running = thread.filter(|thread| thread.is_running());
        let saved = running.map(|thread| (thread, thread.leave_stack(), state.forbid_yields(thread)));
        Box::new(Crossing { state, saved })
    }
}

impl Drop for Crossing<'_> {
    #[inline(never)]
    fn drop(&mut self) {
        NESTING.set(NESTING.get() - 1);
        if let Some((thread, limit, unyielding)) = self.saved {
            thread.return_to_stack(limit);
            self.state.unyielding.set(unyielding);
        }
    }
}
