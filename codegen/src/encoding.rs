//! The order in which a function is written: its blocks, then its slow paths, then the trampolines to the stubs.
//!
//! What rarely happens is kept out of line, so that a hot path holds only a test and a jump that is not taken. A slow
//! path preserves every register but the scratch ones, so the code around it spills nothing on its account.

use perigord_graph::BinaryOp;
use smallvec::SmallVec;

use crate::encoder::{Arithmetic, Calls, Conditions, Moves, SlowPaths};
use crate::lir::{Arg, BlockId, Condition, Inst, Reg, SiteId};
use crate::program::Step;
use crate::stubs::SlowStubs;
use crate::{Convention, Encoded, Label, Program};

/// What all the functions of an engine have in common.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings {
    pub convention: &'static Convention,
    pub stubs: SlowStubs,
    pub stress: bool,
}

enum SlowPath {
    Deoptimize(SiteId),
    /// Restores the operand that overflowed, and falls into the next path.
    Undo {
        inverse: BinaryOp,
        dst: Reg,
        right: Arg,
    },
    Poll {
        site: SiteId,
        done: Label,
    },
    /// Passes a word to a stub, which may give one back.
    Stub {
        stub: usize,
        argument: Arg,
        result: Option<u8>,
        done: Label,
    },
}

struct Function<'a, E> {
    program: &'a Program,
    surroundings: Surroundings,
    code: E,
    /// The label of each block, and whether the block has been begun.
    blocks: Vec<(Label, bool)>,
    /// The block into which the current one falls.
    next: Option<BlockId>,
    slow_paths: Vec<(Label, SlowPath)>,
    /// These two add the frame's size to a stub's call, so that a site needs only one instruction.
    deoptimization_trampoline: Option<Label>,
    poll_trampoline: Option<Label>,
    sites: Vec<(SiteId, u32)>,
    /// The return addresses of the calls that have states.
    returns: Vec<u32>,
}

impl Program {
    /// None if the encoder's branches do not reach across the function.
    pub fn encode(&self, mut code: impl Moves + Arithmetic + Conditions + Calls + SlowPaths) -> Option<Encoded> {
        let frame_size = code.begin_function();
        let mut function = Function {
            program: self,
            surroundings: self.surroundings,
            blocks: (0..self.block_count()).map(|_| (code.label(), false)).collect(),
            code,
            next: None,
            slow_paths: Vec::new(),
            deoptimization_trampoline: None,
            poll_trampoline: None,
            sites: Vec::new(),
            returns: Vec::new(),
        };
        function.write_blocks();
        function.write_slow_paths();
        let invalidation = function.write_trampolines()?;
        let landing = function.write_landing();
        Some(Encoded { bytes: function.code.finish()?, frame_size, sites: function.sites, invalidation, landing })
    }
}

/// The words that are constants, each with its register. The allocator has put the others in theirs.
fn constants(words: &[Arg], registers: &[u8]) -> SmallVec<[(u8, u64); 12]> {
    let constant = |(word, &register): (&Arg, &u8)| match *word {
        Arg::Immediate(bits) => Some((register, bits)),
        _ => None,
    };
    words.iter().zip(registers).filter_map(constant).collect()
}

impl<E: Moves + Arithmetic + Conditions + Calls + SlowPaths> Function<'_, E> {
    fn write_blocks(&mut self) {
        let layout = self.program.layout();
        for (index, &placed) in layout.iter().enumerate() {
            self.next = layout.get(index + 1).map(|next| next.block);
            self.code.begin_block(placed);
            let (label, is_begun) = &mut self.blocks[placed.block.0];
            self.code.bind(*label);
            *is_begun = true;
            for step in self.program.steps(placed.block) {
                match step {
                    Step::Move { kind, from, to } => self.code.copy(kind, to, kind, from),
                    Step::Inst(inst) => self.instruction(inst),
                }
            }
        }
        self.code.end_blocks(self.returns.last().copied());
    }

    fn instruction(&mut self, inst: &Inst) {
        let (program, code, Surroundings { convention, stubs, .. }) = (self.program, &mut self.code, self.surroundings);
        let reg = |reg| program.register(reg);
        match *inst {
            Inst::Parameters(_) => {}
            Inst::Copy { dst, src } => code.copy(dst.kind(), program.location(dst), src.kind(), program.location(src)),
            Inst::Constant { dst, bits, .. } => code.make_constant(dst, bits),
            Inst::Unary { op, dst, src } => code.unary(op, reg(dst), code.operand(src)),
            Inst::Binary { op, dst, left, right } => code.binary(op, reg(dst), code.operand(left), code.input(right)),
            Inst::MulHigh { signed, dst, left, right } => {
                code.multiply_high(signed, reg(dst), code.operand(left), right)
            }
            Inst::AddressOf { dst, address } => code.address_of(reg(dst), address),
            Inst::Materialize { dst, condition } => code.materialize(reg(dst), condition),
            Inst::Select { dst, condition, then, otherwise } => {
                code.select(dst, condition, code.input(then), reg(otherwise))
            }
            Inst::Load { dst, width, address } => code.read_memory(dst, width, address),
            Inst::Store { width, address, value } => code.write_memory(width, address, value),
            Inst::StorePair { address, words } => code.write_pair(address, words),
            Inst::Increase { width, address, amount } => code.increase(width, address, code.input(amount)),
            Inst::Alloc { dst, size } => {
                let argument = Arg::Immediate(size.into());
                self.with_stub(stubs.allocate, argument, Some(reg(dst)), |code, slow| {
                    code.allocate(reg(dst), size, slow)
                });
            }
            Inst::Charge { size } => {
                self.with_stub(stubs.charge, Arg::Immediate(size.into()), None, |code, slow| code.charge(size, slow));
            }
            Inst::Barrier { object } => {
                self.with_stub(stubs.remember, Arg::Reg(object), None, |code, slow| code.barrier(reg(object), slow));
            }
            Inst::Poll { site } => self.with_detour(|done| SlowPath::Poll { site, done }, E::poll),
            Inst::Guard { failure, site } => {
                let exit = self.exit(site);
                self.code.jump_if(failure, exit);
            }
            Inst::Checked { op, dst, left, right, site } => self.checked(op, dst, left, right, site),
            Inst::CallHost { shim, site } => {
                code.call_host(shim, site.is_some());
                site.into_iter().for_each(|site| self.returned(site));
            }
            Inst::CallGuest(ref call) => {
                let mut constants = constants(&call.words, convention.call_words);
                constants.push((convention.argument_count, call.count.into()));
                code.call_guest(code.input(call.entry), &constants);
                self.returned(call.site);
            }
            Inst::Jump(target) => self.jump(target),
            Inst::Branch { condition, then, otherwise } => self.branch(condition, then, otherwise),
            Inst::Return { tag, payload } => code.leave(&constants(&[tag, payload], &convention.results)),
            Inst::Deoptimize { site } => self.deoptimize(site),
        }
    }

    fn jump(&mut self, target: BlockId) {
        if self.next != Some(target) {
            self.code.jump(self.blocks[target.0].0);
        }
    }

    fn branch(&mut self, mut condition: Condition, mut then: BlockId, mut otherwise: BlockId) {
        // When neither target is next, a loop's back edge gets the first jump.
        let backward = |block: BlockId| self.blocks[block.0].1;
        if self.next == Some(then) || (self.next != Some(otherwise) && backward(otherwise) && !backward(then)) {
            std::mem::swap(&mut then, &mut otherwise);
            condition.negated ^= true;
        }
        self.code.jump_if(condition, self.blocks[then.0].0);
        self.jump(otherwise);
    }

    fn checked(&mut self, op: BinaryOp, dst: Reg, left: Reg, right: Arg, site: SiteId) {
        let inverse = match op {
            BinaryOp::Add => Some(BinaryOp::Sub),
            BinaryOp::Sub => Some(BinaryOp::Add),
            _ => None,
        };
        let undo = inverse.map(|inverse| self.slow_path(SlowPath::Undo { inverse, dst, right }));
        let exit = self.exit(site);
        let (dst, left, right) = (self.program.register(dst), self.code.operand(left), self.code.input(right));
        self.code.checked(op, dst, left, right, undo.unwrap_or(exit));
    }

    fn slow_path(&mut self, path: SlowPath) -> Label {
        let label = self.code.label();
        self.slow_paths.push((label, path));
        label
    }

    /// The way out for a guard that comes next. Stress takes it too.
    fn exit(&mut self, site: SiteId) -> Label {
        let exit = self.slow_path(SlowPath::Deoptimize(site));
        if self.surroundings.stress {
            self.code.count_down(exit);
        }
        exit
    }

    /// Writes a fast path whose slow path comes back to its end.
    fn with_detour(&mut self, path: impl FnOnce(Label) -> SlowPath, fast: impl FnOnce(&mut E, Label)) {
        let done = self.code.label();
        let slow = self.slow_path(path(done));
        fast(&mut self.code, slow);
        self.code.bind(done);
    }

    fn with_stub(&mut self, stub: usize, argument: Arg, result: Option<u8>, fast: impl FnOnce(&mut E, Label)) {
        self.with_detour(|done| SlowPath::Stub { stub, argument, result, done }, fast);
    }

    /// Marks the return address of a call that has a state.
    fn returned(&mut self, site: SiteId) {
        self.sites.push((site, self.code.offset()));
        self.returns.push(self.code.offset());
        let trampoline = *self.deoptimization_trampoline.get_or_insert_with(|| self.code.label());
        if self.surroundings.stress {
            self.code.count_down_after_call(trampoline);
        }
    }

    fn deoptimize(&mut self, site: SiteId) {
        let trampoline = *self.deoptimization_trampoline.get_or_insert_with(|| self.code.label());
        self.code.call(trampoline);
        self.sites.push((site, self.code.offset()));
    }

    fn write_slow_paths(&mut self) {
        for (label, path) in std::mem::take(&mut self.slow_paths) {
            let code = &mut self.code;
            code.bind(label);
            match path {
                SlowPath::Deoptimize(site) => self.deoptimize(site),
                SlowPath::Undo { inverse, dst, right } => {
                    code.binary(inverse, self.program.register(dst), code.operand(dst), code.input(right));
                }
                SlowPath::Poll { site, done } => {
                    let trampoline = *self.poll_trampoline.get_or_insert_with(|| code.label());
                    code.call(trampoline);
                    self.sites.push((site, code.offset()));
                    code.jump(done);
                }
                SlowPath::Stub { stub, argument, result, done } => {
                    code.call_stub(stub, code.input(argument), result);
                    code.jump(done);
                }
            }
        }
    }

    /// Returns the patches that invalidate the code. One may cover any of the blocks' bytes, since no activation runs
    /// them again. It cannot reach the next return address, because a call and its setup are longer than it.
    fn write_trampolines(&mut self) -> Option<Vec<(u32, Box<[u8]>)>> {
        let (patched, stubs) = (self.code.offset(), self.surroundings.stubs);
        if !self.returns.is_empty() {
            // This falls into the first trampoline.
            self.code.rewind_patch();
        }
        for (label, stub) in [(self.deoptimization_trampoline, stubs.deoptimize), (self.poll_trampoline, stubs.poll)] {
            if let Some(label) = label {
                self.code.bind(label);
                self.code.jump_to_stub(stub);
            }
        }
        self.returns.iter().map(|&at| Some((at, self.code.patch(at, patched)?))).collect()
    }

    /// It follows the trampolines, so neither of its ends is the return address of a site.
    fn write_landing(&mut self) -> std::ops::Range<u32> {
        let start = self.code.offset();
        if let Some(trampoline) = self.deoptimization_trampoline.filter(|_| !self.returns.is_empty()) {
            self.code.call(trampoline);
        }
        start..self.code.offset()
    }
}
