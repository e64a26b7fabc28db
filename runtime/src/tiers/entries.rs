//! The ways into compiled code, and the ways out of it that do not deoptimize.

use std::cell::{Cell, RefCell};
use std::mem::offset_of;

use perigord_graph::abi::{Hooks, MAX_ARGUMENTS, NEAR_ARGUMENTS, Pair, ThreadLayout};

use crate::core::frame::Frame;
use crate::core::function::closure::Closure;
use crate::core::value::Value;
use crate::core::values::Values;
use crate::heap::pointer::Gc;
use crate::system::requests::Request;
use crate::thread::Thread;
use crate::tiers::code::Status;
use crate::tiers::deoptimize::deoptimize;

/// # Safety
/// `address` is the one in the thread's layout.
pub(crate) unsafe fn thread_at<'a>(address: usize) -> &'a Thread {
    // SAFETY: code runs only while its thread lives.
    unsafe { &*(address as *const Thread) }
}

pub(crate) fn to_pair(values: Values) -> Pair {
    Pair { tag: values.0.tag() as u64, payload: values.0.payload() }
}

perigord_graph::host_function! {
    unsafe fn allocate(thread: usize, size: usize) -> usize {
        // SAFETY: compiled code passes its thread.
        unsafe { thread_at(thread) }.reserve_slowly(size)
    }
}

perigord_graph::host_function! {
    unsafe fn charge(thread: usize, size: usize) {
        // SAFETY: compiled code passes its thread.
        unsafe { thread_at(thread) }.waste(size);
    }
}

perigord_graph::host_function! {
    unsafe fn remember(thread: usize, object: usize) {
        // SAFETY: compiled code passes its thread.
        unsafe { thread_at(thread) }.remember(object);
    }
}

perigord_graph::host_function! {
    unsafe fn poll(thread: usize, registers: *const u64) -> bool {
        // SAFETY: compiled code passes its thread.
        let thread = unsafe { thread_at(thread) };
        let exit = thread.newest_frame().exit.get();
        if exit < thread.requests.stack_limit.get() {
            return true;
        }
        thread.jit.registers.set((exit, registers as usize));
        let cleared = thread.serve_quiet_requests();
        let is_invalid = thread.compiled_frame_at(exit).is_some_and(|frame| frame.code.status.get() == Status::Invalid);
        thread.jit.registers.set((0, 0));
        if thread.collector().has_finalizers_due() {
            thread.requests.add(Request::FINALIZE);
        }
        thread.limits_need_interpreter()
            || cleared
            || is_invalid
            || thread.requests.has(Request::FINALIZE.or(Request::INTERRUPT).or(Request::ATTEND))
    }
}

perigord_graph::host_function! {
    unsafe fn interpret(thread: usize, function: usize, count: usize) -> Pair {
        // SAFETY: compiled code passes its thread and a closure.
        let (thread, function) = unsafe { (thread_at(thread), Gc::<Closure>::from_address(function)) };
        to_pair(thread.with_inner_frame(count + 1, |frame| {
            frame.push(Value::function(function));
            (0..count).for_each(|index| frame.push(thread.jit.argument(index).get()));
            frame.call_entry(0, 0, 0, 1.0)
        }))
    }
}

impl Thread {
    /// Maps code memory at the first compilation, which most short scripts never reach. Where that is refused, it returns
    /// false, and nothing is ever compiled.
    pub(crate) fn start_compiler(&self) -> bool {
        if self.jit.space.get().is_some() {
            return true;
        }
        let Some(factory) = self.jit.factory.take() else { return false };
        let far_arguments = || vec![Cell::new(Value::NIL); MAX_ARGUMENTS - NEAR_ARGUMENTS].into();
        let layout = ThreadLayout {
            address: std::ptr::from_ref(self) as usize,
            size: size_of::<Thread>(),
            allocation_cursor: offset_of!(Thread, allocator.cursor) as i32,
            allocation_limit: offset_of!(Thread, allocator.limit) as i32,
            poll_limit: offset_of!(Thread, requests.poll_limit) as i32,
            frame: offset_of!(Thread, stacks.frame) as i32,
            frame_exit: offset_of!(Frame, exit) as i32,
            arguments: offset_of!(Thread, jit.arguments) as i32,
            far_arguments: self.jit.far_arguments.get_or_init(far_arguments).as_ptr() as usize,
            stress_countdown: offset_of!(Thread, jit.stress_countdown) as i32,
        };
        let hooks = Hooks { allocate, charge, remember, poll, deoptimize, interpret };
        let seed = self.options.engine.stress_deopt;
        let Ok(space) = (factory.backend)(layout, hooks, seed.is_some()) else { return false };
        let stubs = space.stubs();
        self.jit.factory.set(Some(factory));
        let _ = (self.jit.space.set(RefCell::new(space)), self.jit.stubs.set(stubs));
        self.calls.general_entry.set(stubs.interpret);
        (0..=u8::MAX).for_each(|byte| _ = self.byte_string(byte));
        self.collector().targets().iter().for_each(|target| target.tiers.entry.set(stubs.interpret));
        if let Some(seed) = seed {
            self.jit.stress.set((seed, 0));
            self.rewind_stress();
        }
        true
    }
}
