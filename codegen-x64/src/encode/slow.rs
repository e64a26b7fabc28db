//! What rarely happens, kept out of line: each instruction here is a test and a jump that is not taken.
//!
//! A slow path preserves every register but the scratch ones, so the code around it spills nothing on its account.

use perigord_codegen::lir::SiteId;
use perigord_graph::abi::UNREMEMBERED;

use super::{Encoder, Input};
use crate::assembler::{Alu, Cc, Label, Rm, Size};
use crate::convention::{RSP, SCRATCH, THREAD};

/// The length of `call rel32`, which is all that invalidation writes after a call.
const PATCH_LENGTH: u32 = 5;
const CALL: u8 = 0xE8;
const PUSH_SCRATCH: [u8; 2] = [0x41, 0x50 | SCRATCH & 7];

pub(super) enum SlowPath {
    Deoptimize(SiteId),
    /// Restores the operand that overflowed, and falls into the next path.
    Undo {
        inverse: Alu,
        dst: u8,
        right: Input,
    },
    /// Deoptimizes as if a call had returned into invalidated code.
    DeoptimizeReturn {
        address: Label,
    },
    Poll {
        site: SiteId,
        done: Label,
    },
    Allocate {
        dst: u8,
        size: u32,
        done: Label,
    },
    Charge {
        size: u32,
        done: Label,
    },
    Remember {
        object: u8,
        done: Label,
    },
    Divide {
        signed: bool,
        done: Label,
    },
    Saturate {
        dst: u8,
        float: u8,
        done: Label,
    },
}

/// The code that adds the frame's size to a stub's call, so that a site needs only five bytes.
#[derive(Default)]
pub(super) struct Trampolines {
    deoptimize: Option<Label>,
    poll: Option<Label>,
}

impl Encoder<'_> {
    pub(super) fn slow_path(&mut self, path: SlowPath) -> Label {
        let label = self.code.label();
        self.slow_paths.push((label, path));
        label
    }

    /// A slow path that comes back, and the label at which it does.
    pub(super) fn detour(&mut self, path: impl FnOnce(Label) -> SlowPath) -> (Label, Label) {
        let done = self.code.label();
        (self.slow_path(path(done)), done)
    }

    pub(super) fn count_down(&mut self, exit: Label) {
        if self.machine.stress {
            self.code.alu_immediate(Alu::Sub, Size::Word, Rm::at(THREAD, self.machine.thread.stress_countdown), 1);
            self.code.jump_if(Cc::SIGN, exit);
        }
    }

    pub(super) fn poll(&mut self, site: SiteId) {
        let (slow, done) = self.detour(|done| SlowPath::Poll { site, done });
        self.code.alu_from(Alu::Cmp, Size::Word, RSP, Rm::at(THREAD, self.machine.thread.poll_limit));
        self.code.jump_if(Cc::BELOW, slow);
        self.code.bind(done);
    }

    fn cursor_and_limit(&self) -> (Rm, Rm) {
        let thread = &self.machine.thread;
        (Rm::at(THREAD, thread.allocation_cursor), Rm::at(THREAD, thread.allocation_limit))
    }

    pub(super) fn allocate(&mut self, dst: u8, size: u32) {
        let (slow, done) = self.detour(|done| SlowPath::Allocate { dst, size, done });
        let (cursor, limit) = self.cursor_and_limit();
        self.code.load(dst, cursor);
        self.code.lea(SCRATCH, Rm::at(dst, size as i32));
        self.code.alu_from(Alu::Cmp, Size::Word, SCRATCH, limit);
        self.code.jump_if(Cc::ABOVE, slow);
        self.code.store(Size::Word, cursor, SCRATCH);
        self.code.bind(done);
    }

    pub(super) fn charge(&mut self, size: u32) {
        let (slow, done) = self.detour(|done| SlowPath::Charge { size, done });
        let (cursor, limit) = self.cursor_and_limit();
        self.code.load(SCRATCH, limit);
        self.alu(Alu::Sub, Size::Word, Rm::Reg(SCRATCH), Input::Immediate(size.into()));
        self.code.alu_from(Alu::Cmp, Size::Word, SCRATCH, cursor);
        // Signed, because the limit may have been zero.
        self.code.jump_if(Cc::LESS, slow);
        self.code.store(Size::Word, limit, SCRATCH);
        self.code.bind(done);
    }

    pub(super) fn barrier(&mut self, object: u8) {
        let (slow, done) = self.detour(|done| SlowPath::Remember { object, done });
        self.code.alu_immediate(Alu::Cmp, Size::Byte, Rm::at(object, 0), UNREMEMBERED.into());
        self.code.jump_if(Cc::EQUAL, slow);
        self.code.bind(done);
    }

    fn deoptimization_trampoline(&mut self) -> Label {
        *self.trampolines.deoptimize.get_or_insert_with(|| self.code.label())
    }

    pub(super) fn deoptimize(&mut self, site: SiteId) {
        let trampoline = self.deoptimization_trampoline();
        self.code.call(trampoline);
        self.sites.push((site, self.code.offset()));
    }

    fn call_stub(&mut self, stub: usize, argument: Input) {
        self.load(SCRATCH, argument);
        let stub = self.code.literal(stub as u64);
        self.code.call_indirect(stub);
    }

    fn write_slow_path(&mut self, path: SlowPath) {
        let stubs = self.machine.stubs;
        let resume = match path {
            SlowPath::Deoptimize(site) => return self.deoptimize(site),
            SlowPath::Undo { inverse, dst, right } => return self.alu(inverse, Size::Word, Rm::Reg(dst), right),
            SlowPath::Divide { signed, done } => return self.divide_slowly(signed, done),
            SlowPath::Saturate { dst, float, done } => return self.saturate(dst, float, done),
            SlowPath::DeoptimizeReturn { address } => {
                self.code.lea(SCRATCH, Rm::At(address));
                self.code.raw(&PUSH_SCRATCH);
                self.deoptimization_trampoline()
            }
            SlowPath::Poll { site, done } => {
                let trampoline = *self.trampolines.poll.get_or_insert_with(|| self.code.label());
                self.code.call(trampoline);
                self.sites.push((site, self.code.offset()));
                done
            }
            SlowPath::Allocate { dst, size, done } => {
                self.call_stub(stubs.allocate, Input::Immediate(size.into()));
                self.code.load(dst, Rm::Reg(SCRATCH));
                done
            }
            SlowPath::Charge { size, done } => {
                self.call_stub(stubs.charge, Input::Immediate(size.into()));
                done
            }
            SlowPath::Remember { object, done } => {
                self.call_stub(stubs.remember, Input::Rm(Rm::Reg(object)));
                done
            }
        };
        self.code.jump(resume);
    }

    /// Writes everything that follows the blocks, and returns the patches that invalidate the code.
    ///
    /// A patch may cover any of the blocks' bytes, since no activation runs them again. It cannot reach the next
    /// return address, because a call and its setup are longer than it.
    pub(super) fn out_of_line(&mut self) -> Vec<(u32, Box<[u8]>)> {
        self.code.protect_jumps = false;
        if let Some(&last) = self.returns.last() {
            self.code.trap_until(last + PATCH_LENGTH);
        }
        for (label, path) in std::mem::take(&mut self.slow_paths) {
            self.code.bind(label);
            self.write_slow_path(path);
        }
        let lazy = self.code.offset();
        if !self.returns.is_empty() {
            // The patch's call pushed the address after the patch. This falls into the next trampoline.
            self.code.alu_immediate(Alu::Sub, Size::Word, Rm::at(RSP, 0), PATCH_LENGTH as i32);
            self.deoptimization_trampoline();
        }
        let stubs = self.machine.stubs;
        for (label, stub) in [(self.trampolines.deoptimize, stubs.deoptimize), (self.trampolines.poll, stubs.poll)] {
            if let Some(label) = label {
                self.code.bind(label);
                self.code.load_immediate(SCRATCH, self.frame_size.into());
                let stub = self.code.literal(stub as u64);
                self.code.jump_indirect(stub);
            }
        }
        let patch = |&at: &u32| (at, [CALL].into_iter().chain((lazy - at - PATCH_LENGTH).to_le_bytes()).collect());
        self.returns.iter().map(patch).collect()
    }
}
