//! Leaving compiled code. The interpreter rebuilds the activations of one native frame, finishes them on top of it, and
//! hands it the outermost one's result to return.

use perigord_graph::abi::{Pair, SiteKind};

use crate::core::frame::{Frame, Role, TAIL_CALLING};
use crate::core::function::counters::Compilable;
use crate::core::stack::Rebuilt;
use crate::core::value::{Tag, Value};
use crate::core::values::Values;
use crate::thread::Thread;
use crate::tiers::entries::{thread_at, to_pair};
use crate::tiers::hooks::{Shield, Witness};
use crate::tiers::state::CompiledFrame;

/// Under `StressDeopt`, the most guards between two deoptimizations at first. It grows, so that long runs end.
const STRESS_INTERVAL: u64 = 24;

perigord_graph::host_function! {
    pub(crate) unsafe fn deoptimize(thread: usize, registers: *const u64) -> Pair {
        // SAFETY: compiled code passes its thread.
        leave_compiled_code(unsafe { thread_at(thread) }, registers)
    }
}

#[inline(always)]
fn leave_compiled_code(thread: &Thread, registers: *const u64) -> Pair {
    let entrance = thread.newest_frame();
    let exit = entrance.exit.get();
    thread.jit.registers.set((exit, registers as usize));
    let frame = thread.compiled_frame_at(exit).expect("code deoptimizes at one of its sites");
    thread.account_for(&frame);
    let inspected = thread.stack().rebuilt.borrow_mut().extract_if(.., |other| other.stack_pointer == exit).next();
    let rebuilt = inspected.unwrap_or_else(|| frame.rebuild(thread));
    if thread.options.engine.trace_deoptimize_frame {
        thread.on_large_stack(|| thread.trace_frame(&frame, &rebuilt));
    }
    let results: Option<Vec<_>> = match &frame.site().kind {
        SiteKind::Call(results) => Some(results.iter().filter_map(|&source| frame.read(source, &[])).collect()),
        _ => None,
    };
    thread.jit.registers.set((0, 0));
    entrance.exit.set(frame.callers_stack_pointer());

    let takeover = Takeover { thread, frame: &frame, rebuilt: &rebuilt, results: results.as_deref() };
    let is_entry_poll = frame.site().kind == SiteKind::Poll && frame.point(0).methods().nth(1).is_none();
    let stack = thread.stack();
    stack.resuming.borrow_mut().push(&rebuilt);
    let _resuming = scopeguard::guard((), |()| _ = stack.resuming.borrow_mut().pop());
    to_pair(thread.holding_memory(|| {
        if frame.code.is_loop {
            entrance.role.set(Role::Guest);
            entrance.top.set(0);
            // SAFETY: the loop is a node of the function that the frame is running.
            let Compilable { left_by, left_on, .. } = unsafe { &*frame.code.owner };
            left_on.set(thread.stacks.running.get().addr());
            left_by.set(std::ptr::from_ref(entrance) as usize);
            let result = takeover.run(0, entrance);
            left_by.set(0);
            result
        } else if is_entry_poll && frame.activations() == 1 {
            thread.with_stack_room(0, || takeover.finish(0))
        } else {
            takeover.finish(0)
        }
    }))
}

struct Takeover<'a> {
    thread: &'a Thread,
    frame: &'a CompiledFrame,
    rebuilt: &'a Rebuilt,
    /// Of the call that the innermost activation waits for.
    results: Option<&'a [u64]>,
}

impl Takeover<'_> {
    /// Finishes an activation and those within it. There is no safepoint until all of them have their frames.
    fn finish(&self, index: usize) -> Values {
        let slots = &self.rebuilt.activations[index].slots;
        let room = slots[0].as_function().expect("slot 0 holds a function").target().room;
        self.thread.with_inner_frame(slots.len() + room, |host| {
            if self.frame.has_repeated(index) {
                host.set_site(TAIL_CALLING);
            }
            host.split(0, Role::Guest).activate(|frame| self.run(index, frame))
        })
    }

    fn run(&self, index: usize, frame: &Frame) -> Values {
        self.rebuilt.activations[index].slots.iter().for_each(|&slot| frame.push(slot));
        frame.set_site(self.frame.point(index).site);
        // Compiled code needs no stack for the nodes that it is made of, but those that run from here do.
        let native_room = frame.function().target().native_room.get();
        if native_room != 0 && self.thread.stack_is_low(native_room) {
            return self.thread.on_own_segment(|| self.resume(index, frame));
        }
        self.resume(index, frame)
    }

    fn resume(&self, index: usize, frame: &Frame) -> Values {
        let (point, activation) = (self.frame.point(index), &self.rebuilt.activations[index]);
        let inner = (index + 1 < self.frame.activations()).then(|| to_pair(self.finish(index + 1)));
        let inner = inner.map(|pair| [pair.tag, pair.payload]);
        let results = inner.as_ref().map(|words| &words[..]).or(self.results);
        // SAFETY: the side tables give the registers that the interpreter would have, and a root returns values.
        unsafe {
            let words =
                self.thread.resume_shielded(point, &activation.values, std::ptr::from_ref(frame) as u64, results);
            Values(Value::from_parts(Tag::from_word(words[0]), words[1]))
        }
    }
}

impl Thread {
    /// Counts and traces a deoptimization, and discards the code if too many of its guesses have failed.
    fn account_for(&self, frame: &CompiledFrame) {
        self.statistics.borrow_mut().deoptimizations += 1;
        let quiet = self.jit.leaves_quietly.take();
        self.note_deoptimization(frame, quiet);
        if self.jit.stress_countdown.get() < 0 {
            return self.rewind_stress();
        }
        let SiteKind::Guard(reason) = frame.site().kind else { return };
        let cause = frame.code.cause(reason);
        if self.options.engine.trace_transfer_to_interpreter {
            tracing::info!(target: "engine", "transfer from {} in {cause}{}", frame.code.name, self.backtrace());
        }
        if !quiet {
            self.guess_failed(&frame.code, cause);
        }
    }

    pub(crate) fn rewind_stress(&self) {
        let (state, count) = self.jit.stress.get();
        let state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        self.jit.stress.set((state, count + 1));
        self.jit.stress_countdown.set(((state >> 33) % (STRESS_INTERVAL + count / 16)) as i64);
    }
}
