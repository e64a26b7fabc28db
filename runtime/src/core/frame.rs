//! An activation's slots: a window of the guest stack in the interpreter, and registers in compiled code.

use std::cell::Cell;
use std::ptr;

use perigord_macros::{Fields, partial};

use crate::core::directives::in_interpreter;
use crate::core::function::closure::Closure;
use crate::core::value::{Tag, Value};
use crate::core::values::Thrown;
use crate::heap::pointer::Gc;
use crate::thread::Thread;

/// The bit of a site that says that the activation has been replaced by the one that it called.
pub(crate) const TAIL_CALLING: u32 = 1 << 31;
/// The [site](Frame::at) of an activation that no walk of the stack shows, such as a built-in's loop that is made of nodes.
pub const HIDDEN_SITE: u32 = TAIL_CALLING - 1;

/// Whether a walk of the stack shows an activation at this site.
#[inline(always)]
pub(crate) fn is_shown(site: u32) -> bool {
    site < HIDDEN_SITE
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Guest,
    /// Holds values for the host, and shows in no stack trace.
    Host,
    /// A compiled loop has its slots while it runs.
    TakenOver,
}

/// Slot 0 is the running function, and the parameters follow. Nodes push locals and operands above them, and truncate
/// as scopes end. Exactly the slots below the top are roots.
///
/// In compiled code every slot number, and the top, must be constant, and paths that meet must agree on the top. A
/// frame cannot be passed to a boundary.
#[derive(Fields)]
pub struct Frame {
    pub(crate) base: *mut Value,
    pub(crate) top: Cell<usize>,
    /// How many slots there are room for.
    pub(crate) limit: Cell<usize>,
    pub(crate) thread: *const Thread,
    pub(crate) parent: *const Frame,
    /// The stack pointer of the newest compiled frame that this one led to, or 0.
    pub(crate) exit: Cell<usize>,
    pub(crate) site: Cell<u32>,
    pub(crate) role: Cell<Role>,
}

#[partial]
impl Frame {
    /// The engine that it runs in.
    #[intrinsic(FrameThread)]
    #[inline(always)]
    pub fn thread(&self) -> &Thread {
        // SAFETY: a frame lives on a stack of its thread.
        unsafe { &*self.thread }
    }

    /// Panics unless `slot` is below the top.
    #[intrinsic(FrameGet)]
    #[inline(always)]
    pub fn get(&self, slot: usize) -> Value {
        if slot >= self.top.get() {
            beyond_top();
        }
        // SAFETY: the slots below the top are initialized.
        unsafe { *self.base.add(slot) }
    }

    /// Panics unless `slot` is below the top, and is not the running function's.
    #[intrinsic(FrameSet)]
    #[inline(always)]
    pub fn set(&self, slot: usize, value: Value) {
        if slot >= self.top.get() || slot == 0 && self.role.get() != Role::Host {
            misused(slot);
        }
        // SAFETY: the slots below the top are this frame's.
        unsafe { *self.base.add(slot) = value }
    }

    /// Replaces the running function by one that keeps the same nodes alive.
    #[intrinsic(FrameSetFunction)]
    pub(crate) fn set_function(&self, function: Value) {
        // SAFETY: an activation has a slot 0.
        unsafe { *self.base = function }
    }

    /// Adds a slot on top.
    #[intrinsic(FramePush)]
    #[inline(always)]
    pub fn push(&self, value: Value) {
        let top = self.top.get();
        if top >= self.limit.get() {
            out_of_slots();
        }
        // SAFETY: the slots below the limit are this frame's.
        unsafe { *self.base.add(top) = value };
        self.top.set(top + 1);
    }

    /// The number of slots in use.
    #[intrinsic(FrameTop)]
    #[inline(always)]
    pub fn top(&self) -> usize {
        self.top.get()
    }

    /// Drops the slots from `top` up. Panics if that would raise the top, or drop the running function.
    #[intrinsic(FrameTruncate)]
    #[inline(always)]
    pub fn truncate(&self, top: usize) {
        if top.wrapping_sub(1) >= self.top.get() && (top != 0 || self.role.get() != Role::Host) {
            misused(top);
        }
        self.top.set(top);
    }

    /// Removes the top slot, which must exist.
    #[inline(always)]
    pub fn pop(&self) -> Value {
        let top = self.top() - 1;
        let value = self.get(top);
        self.truncate(top);
        value
    }

    /// Records where the activation is, for stack traces: a number below [`HIDDEN_SITE`] that the language gives a meaning, such
    /// as a line. Set it before anything that may fail or call. It costs nothing in compiled code, where paths that
    /// meet keep any one of their sites.
    #[intrinsic(FrameAt)]
    #[inline(always)]
    pub fn at(&self, site: u32) {
        self.site.set(site & !TAIL_CALLING);
    }

    #[intrinsic(FrameSite)]
    #[inline(always)]
    pub(crate) fn set_site(&self, site: u32) {
        self.site.set(site);
    }

    /// In compiled code, makes the rest of the function a loop for [`Frame::repeat`].
    #[intrinsic(BeginRepeats)]
    pub(crate) fn begin_repeats(&self) {}

    /// In such a loop, begins the next pass, with the arguments of the tail call that is about to be made.
    #[intrinsic(Repeat)]
    pub(crate) fn repeat(&self) {}

    /// The running function. Panics in a frame of [`Thread::with_frame`].
    #[inline(always)]
    pub fn function(&self) -> Gc<Closure> {
        let function = if in_interpreter() { self.checked_function() } else { self.get(0) };
        // SAFETY: that was checked, and compiled code runs only in a function's frame, whose slot 0 cannot be changed.
        unsafe { Gc::<Closure>::from_address(function.payload() as usize) }
    }

    #[boundary(reads)]
    #[inline(always)]
    fn checked_function(&self) -> Value {
        // SAFETY: the slots below the top are initialized.
        if self.role.get() == Role::Host && (self.top() == 0 || unsafe { *self.base }.tag() != Tag::Function) {
            no_function();
        }
        // SAFETY: an activation has a slot 0, and in any other frame that was checked.
        unsafe { *self.base }
    }

    /// Panics unless this is the newest frame. The slots of a later one would otherwise be hidden from the collector.
    #[boundary(reads)]
    #[inline(always)]
    pub(crate) fn require_newest(&self) {
        assert!(ptr::eq(self.thread().stacks.frame.get(), self), "a frame makes a call while a later one is in use");
    }

    /// A safepoint: collections, finalizers and interrupts happen here. Calls and loops poll by themselves.
    #[inline(always)]
    pub fn poll(&self) -> Result<(), Thrown> {
        self.poll_at(false)
    }

    #[intrinsic(Poll)]
    #[inline(always)]
    pub(crate) fn poll_at(&self, _entry: bool) -> Result<(), Thrown> {
        if self.thread().requests.any() { self.thread().safepoint() } else { Ok(()) }
    }
}

#[cold]
#[inline(never)]
fn no_function() -> ! {
    panic!("this frame is not a function's");
}

#[cold]
#[inline(never)]
fn beyond_top() -> ! {
    panic!("a slot is beyond the top of its frame");
}

#[cold]
#[inline(never)]
fn misused(slot: usize) -> ! {
    if slot == 0 { panic!("slot 0 holds the running function, and cannot be changed") } else { beyond_top() }
}

#[cold]
#[inline(never)]
fn out_of_slots() -> ! {
    panic!("a frame holds more slots than its target's signature allows, or grows while a later one is in use");
}

impl Frame {
    /// The number of arguments of a [`Native`](crate::Native) function that has pushed nothing.
    #[inline(always)]
    pub fn argument_count(&self) -> usize {
        self.top() - 1
    }

    /// The slot of this number, which counts a native function's arguments from 1, or none beyond the top.
    #[inline(always)]
    pub fn argument(&self, number: usize) -> Option<Value> {
        (number < self.top()).then(|| self.get(number))
    }

    /// The slots from `first` up. Nothing may write them while the slice is in use.
    #[inline(always)]
    pub(crate) fn slots_from(&self, first: usize) -> &[Value] {
        // SAFETY: the slots below the top are initialized.
        let slots = unsafe { std::slice::from_raw_parts(self.base, self.top()) };
        &slots[first..]
    }

    /// The frame whose slots are this one's from `window` up. They stop being this one's.
    #[inline(always)]
    pub(crate) fn split(&self, window: usize, role: Role) -> Frame {
        let top = self.top.replace(window);
        Frame {
            base: self.base.wrapping_add(window),
            top: Cell::new(top - window),
            limit: Cell::new(self.limit.get() - window),
            thread: self.thread,
            parent: self,
            exit: Cell::new(0),
            site: Cell::new(0),
            role: Cell::new(role),
        }
    }

    /// An empty host frame in other memory.
    #[inline]
    pub(crate) fn detached(thread: &Thread, parent: Option<&Frame>, base: *mut Value, limit: usize) -> Frame {
        let parent = parent.map_or(ptr::null(), ptr::from_ref);
        let (top, exit, site, role) = (Cell::new(0), Cell::new(0), Cell::new(0), Cell::new(Role::Host));
        Frame { base, top, limit: Cell::new(limit), thread, parent, exit, site, role }
    }

    /// Runs `body` with this frame as the thread's newest.
    #[inline(always)]
    pub(crate) fn activate<R>(&self, body: impl FnOnce(&Frame) -> R) -> R {
        let thread = self.thread();
        thread.stacks.frame.set(self);
        let _parent = scopeguard::guard((), |()| thread.stacks.frame.set(self.parent));
        body(self)
    }

    #[inline(always)]
    pub(crate) fn parent(&self) -> Option<&Frame> {
        // SAFETY: a frame's parent outlives it.
        unsafe { self.parent.as_ref() }
    }
}
