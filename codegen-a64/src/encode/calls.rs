//! Calls and returns.

use perigord_codegen::lir::{Arg, GuestCall, SiteId};

use super::{Encoder, Input};
use crate::convention::{ARGUMENT_COUNT, CALL_WORDS, RESULTS, SCRATCH, SP};
use crate::stubs;

impl Encoder<'_> {
    pub(super) fn call_host(&mut self, shim: usize, site: Option<SiteId>) {
        self.code.constant(SCRATCH, shim as u64);
        if let Some(site) = site {
            let trampoline = self.host_trampoline();
            self.code.call(trampoline);
            self.returned(site);
        } else {
            self.code.add_offset(0, SP, 0);
            a64!(self.code; blr X(SCRATCH));
        }
    }

    pub(super) fn call_guest(&mut self, call: &GuestCall) {
        let mut constants = call.words.iter().zip(CALL_WORDS).filter(|(arg, _)| matches!(arg, Arg::Immediate(_)));
        let entry = match self.input(call.entry) {
            Input::Reg(entry) if entry != ARGUMENT_COUNT && constants.all(|(_, to)| to != entry) => entry,
            Input::Reg(entry) => {
                a64!(self.code; mov X(SCRATCH), X(entry));
                SCRATCH
            }
            Input::Immediate(entry) => {
                self.code.constant(SCRATCH, entry);
                SCRATCH
            }
        };
        self.pass_constants(&call.words, &CALL_WORDS);
        self.code.constant(ARGUMENT_COUNT, call.count.into());
        a64!(self.code; blr X(entry));
        self.returned(call.site);
    }

    /// The allocator has put the other words in their registers.
    fn pass_constants(&mut self, words: &[Arg], registers: &[u8]) {
        for (&word, &register) in words.iter().zip(registers) {
            if let Arg::Immediate(bits) = word {
                self.code.constant(register, bits);
            }
        }
    }

    /// Marks the return address of a call that has a state.
    fn returned(&mut self, site: SiteId) {
        self.sites.push((site, self.code.offset()));
        self.returns.push(self.code.offset());
        // `x30` still holds the return address, just as if the site had called the trampoline.
        let exit = self.deoptimization_trampoline();
        self.count_down(exit);
    }

    pub(super) fn return_pair(&mut self, pair: [Arg; 2]) {
        self.pass_constants(&pair, &RESULTS);
        self.code.add_offset(SP, SP, self.locals_size());
        stubs::end_frame(&mut self.code);
    }
}
