//! Calls and returns.

use perigord_codegen::lir::{Arg, GuestCall, SiteId};

use super::slow::SlowPath;
use super::{Encoder, Input};
use crate::assembler::{Alu, Rm, Size};
use crate::convention::{ARGUMENT_COUNT, CALL_WORDS, RDI, RESULTS, RSP, SCRATCH, THREAD};

impl Encoder<'_> {
    pub(super) fn call_host(&mut self, shim: usize, site: Option<SiteId>) {
        if site.is_some() {
            self.code.load(SCRATCH, Rm::at(THREAD, self.machine.thread.frame));
            self.code.store(Size::Word, Rm::at(SCRATCH, self.machine.thread.frame_exit), RSP);
        }
        self.code.load(RDI, Rm::Reg(RSP));
        let shim = self.code.literal(shim as u64);
        self.code.call_indirect(shim);
        if let Some(site) = site {
            self.returned(site);
        }
    }

    pub(super) fn call_guest(&mut self, call: &GuestCall) {
        let constants = || call.words.iter().zip(CALL_WORDS).filter(|(arg, _)| matches!(arg, Arg::Immediate(_)));
        let overwritten = |register| register == ARGUMENT_COUNT || constants().any(|(_, to)| to == register);
        let entry = match self.input(call.entry) {
            Input::Rm(entry @ Rm::Reg(register)) if !overwritten(register) => entry,
            Input::Rm(entry @ Rm::Memory { base, index: None, .. }) if !overwritten(base) => entry,
            entry => {
                self.load(SCRATCH, entry);
                Rm::Reg(SCRATCH)
            }
        };
        self.pass_constants(&call.words, &CALL_WORDS);
        self.constant(ARGUMENT_COUNT, call.count.into());
        self.code.call_indirect(entry);
        self.returned(call.site);
    }

    /// The allocator has put the other words in their registers.
    fn pass_constants(&mut self, words: &[Arg], registers: &[u8]) {
        for (&word, &register) in words.iter().zip(registers) {
            if let Arg::Immediate(bits) = word {
                self.constant(register, bits);
            }
        }
    }

    /// Marks the return address of a call that has a state.
    fn returned(&mut self, site: SiteId) {
        self.sites.push((site, self.code.offset()));
        self.returns.push(self.code.offset());
        if self.machine.stress {
            let (exit, address) = self.detour(|address| SlowPath::DeoptimizeReturn { address });
            self.code.bind(address);
            self.count_down(exit);
        }
    }

    pub(super) fn return_pair(&mut self, pair: [Arg; 2]) {
        self.pass_constants(&pair, &RESULTS);
        self.adjust_stack(Alu::Add);
        self.code.ret();
    }
}
