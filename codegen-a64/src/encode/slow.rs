//! What rarely happens, kept out of line: each instruction here is a test and a branch that is not taken.
//!
//! A slow path preserves every register but the scratch ones, so the code around it spills nothing on its account.

use perigord_codegen::lir::SiteId;
use perigord_graph::Width;
use perigord_graph::abi::UNREMEMBERED;

use super::{Encoder, Input};
use crate::access::Memory;
use crate::assembler::{Cc, Label, call_between};
use crate::convention::{FRAME_RECORD, SCRATCH, SECOND_SCRATCH, THREAD, ZERO};
use crate::stubs;

pub(super) enum SlowPath {
    Deoptimize(SiteId),
    /// Restores the operand that overflowed, and falls into the next path.
    Undo {
        subtract: bool,
        dst: u8,
        right: Input,
    },
    Poll {
        site: SiteId,
        done: Label,
    },
    /// Passes a word to a stub, which may give one back.
    Stub {
        stub: usize,
        argument: Input,
        result: Option<u8>,
        done: Label,
    },
}

/// The code that a function's sites share, so that each needs only one instruction.
#[derive(Default)]
pub(super) struct Trampolines {
    deoptimize: Option<Label>,
    poll: Option<Label>,
    host: Option<Label>,
}

impl Encoder<'_> {
    pub(super) fn slow_path(&mut self, path: SlowPath) -> Label {
        let label = self.code.label();
        self.slow_paths.push((label, path));
        label
    }

    /// Branches to a slow path if the condition holds, and returns the label at which it comes back.
    fn detour_if(&mut self, cc: Cc, path: impl FnOnce(Label) -> SlowPath) -> Label {
        let done = self.code.label();
        let slow = self.slow_path(path(done));
        self.code.jump_if(cc, slow);
        done
    }

    pub(super) fn count_down(&mut self, exit: Label) {
        if self.machine.settings.stress {
            let countdown = Memory::at(THREAD, self.machine.thread.stress_countdown);
            self.code.load(Width::Word, SCRATCH, countdown);
            self.add(true, true, SCRATCH, SCRATCH, Input::Immediate(1));
            self.code.store(Width::Word, SCRATCH, countdown);
            self.code.jump_if(Cc::MINUS, exit);
        }
    }

    pub(super) fn poll(&mut self, site: SiteId) {
        self.code.load(Width::Word, SCRATCH, Memory::at(THREAD, self.machine.thread.poll_limit));
        a64!(self.code; cmp sp, X(SCRATCH), uxtx);
        let done = self.detour_if(Cc::LOWER, |done| SlowPath::Poll { site, done });
        self.code.bind(done);
    }

    fn cursor_and_limit(&self) -> (Memory, Memory) {
        let thread = &self.machine.thread;
        (Memory::at(THREAD, thread.allocation_cursor), Memory::at(THREAD, thread.allocation_limit))
    }

    pub(super) fn allocate(&mut self, dst: u8, size: u32) {
        let (cursor, limit) = self.cursor_and_limit();
        let (stub, argument) = (self.machine.stubs.allocate, Input::Immediate(size.into()));
        self.code.load(Width::Word, dst, cursor);
        self.code.load(Width::Word, SECOND_SCRATCH, limit);
        self.code.add_offset(SCRATCH, dst, size as i32);
        self.add(true, true, ZERO, SCRATCH, Input::Reg(SECOND_SCRATCH));
        let done = self.detour_if(Cc::HIGHER, |done| SlowPath::Stub { stub, argument, result: Some(dst), done });
        self.code.store(Width::Word, SCRATCH, cursor);
        self.code.bind(done);
    }

    pub(super) fn charge(&mut self, size: u32) {
        let (cursor, limit) = self.cursor_and_limit();
        let (stub, argument) = (self.machine.stubs.charge, Input::Immediate(size.into()));
        self.code.load(Width::Word, SCRATCH, limit);
        self.add(true, false, SCRATCH, SCRATCH, argument);
        self.code.load(Width::Word, SECOND_SCRATCH, cursor);
        self.add(true, true, ZERO, SCRATCH, Input::Reg(SECOND_SCRATCH));
        // Signed, because the limit may have been zero.
        let done = self.detour_if(Cc::LESS, |done| SlowPath::Stub { stub, argument, result: None, done });
        self.code.store(Width::Word, SCRATCH, limit);
        self.code.bind(done);
    }

    pub(super) fn barrier(&mut self, object: u8) {
        let (stub, argument) = (self.machine.stubs.remember, Input::Reg(object));
        self.code.load(Width::U8, SCRATCH, Memory::at(object, 0));
        self.add(true, true, ZERO, SCRATCH, Input::Immediate(UNREMEMBERED.into()));
        let done = self.detour_if(Cc::EQUAL, |done| SlowPath::Stub { stub, argument, result: None, done });
        self.code.bind(done);
    }

    pub(super) fn deoptimization_trampoline(&mut self) -> Label {
        *self.trampolines.deoptimize.get_or_insert_with(|| self.code.label())
    }

    /// Calls the host function in the scratch register, with the exit stored and the site's return address below it.
    pub(super) fn host_trampoline(&mut self) -> Label {
        *self.trampolines.host.get_or_insert_with(|| self.code.label())
    }

    pub(super) fn deoptimize(&mut self, site: SiteId) {
        let trampoline = self.deoptimization_trampoline();
        self.code.call(trampoline);
        self.sites.push((site, self.code.offset()));
    }

    fn write_slow_path(&mut self, path: SlowPath) {
        match path {
            SlowPath::Deoptimize(site) => self.deoptimize(site),
            SlowPath::Undo { subtract, dst, right } => self.add(subtract, false, dst, dst, right),
            SlowPath::Poll { site, done } => {
                let trampoline = *self.trampolines.poll.get_or_insert_with(|| self.code.label());
                self.code.call(trampoline);
                self.sites.push((site, self.code.offset()));
                self.code.jump(done);
            }
            SlowPath::Stub { stub, argument, result, done } => {
                match argument {
                    Input::Reg(register) => a64!(self.code; mov X(SCRATCH), X(register)),
                    Input::Immediate(bits) => self.code.constant(SCRATCH, bits),
                }
                self.code.constant(SECOND_SCRATCH, stub as u64);
                a64!(self.code; blr X(SECOND_SCRATCH));
                if let Some(dst) = result {
                    a64!(self.code; mov X(dst), X(SCRATCH));
                }
                self.code.jump(done);
            }
        }
    }

    /// Writes everything that follows the blocks, and returns the patches that invalidate the code. A patch is one
    /// instruction, and the last block's terminator keeps it from what is written here.
    pub(super) fn out_of_line(&mut self) -> Option<Vec<(u32, Box<[u8]>)>> {
        for (label, path) in std::mem::take(&mut self.slow_paths) {
            self.code.bind(label);
            self.write_slow_path(path);
        }
        let lazy = self.code.offset();
        if !self.returns.is_empty() {
            // The patch's call links to the address after the patch. This falls into the next trampoline.
            a64!(self.code; sub x30, x30, 4);
        }
        let stubs = self.machine.stubs;
        for (label, stub) in [(self.trampolines.deoptimize, stubs.deoptimize), (self.trampolines.poll, stubs.poll)] {
            if let Some(label) = label {
                self.code.bind(label);
                self.code.constant(SCRATCH, self.frame_size.into());
                self.code.constant(SECOND_SCRATCH, stub as u64);
                a64!(self.code; br X(SECOND_SCRATCH));
            }
        }
        if let Some(label) = self.trampolines.host {
            self.code.bind(label);
            stubs::begin_frame(&mut self.code);
            // The buffer starts at the exit, so this also makes it the argument.
            stubs::store_exit(&mut self.code, &self.machine.thread, FRAME_RECORD as i32);
            a64!(self.code; blr X(SCRATCH));
            stubs::end_frame(&mut self.code);
        }
        self.returns.iter().map(|&at| Some((at, call_between(at, lazy)?.into()))).collect()
    }
}
