//! The part of the calling convention that every target shares: which words go through which buffer.

use perigord_graph::abi::{MAX_ARGUMENTS, NEAR_ARGUMENTS, Source};
use perigord_graph::entity::EntityRef;
use perigord_graph::{GuestCall, HostCall, Kind, Op, Value, Width};

use super::Lowering;
use crate::lir::{self, Address, Arg, Base, Inst, Reg};
use crate::machine::Machine;

/// The allocator takes quadratic time to merge a web of block parameters of which one needs a particular register. In
/// a graph of more blocks than this, a copy keeps such needs out of the webs.
const MAX_BLOCKS_WITH_FIXED_WEBS: usize = 200;

impl<M: Machine> Lowering<'_, M> {
    fn needs_isolation(&self, value: Value) -> bool {
        self.usages[value].joins && self.schedule.cfg.order.len() > MAX_BLOCKS_WITH_FIXED_WEBS
    }

    /// A word that is passed or returned.
    pub(super) fn word(&mut self, value: Value) -> Arg {
        if let Some(bits) = self.constant(value) {
            return Arg::Immediate(bits);
        }
        let src = self.reg(value, Kind::Word);
        let isolated = self.needs_isolation(value);
        Arg::Reg(if isolated { self.compute(Kind::Word, |dst| Inst::Copy { dst, src }) } else { src })
    }

    /// Where a word of the arguments is, counting from the first tag.
    fn buffered(&mut self, word: usize) -> Result<Address, String> {
        if word >= 2 * MAX_ARGUMENTS {
            return Err(format!("a call has more than {MAX_ARGUMENTS} arguments"));
        }
        let Some(beyond) = word.checked_sub(2 * NEAR_ARGUMENTS) else {
            return Ok(self.fixed_address(Base::Thread, self.thread.arguments, word));
        };
        let bits = (self.thread.far_arguments + 8 * beyond) as u64;
        Ok(Address::new(Base::Reg(self.compute(Kind::Word, |dst| Inst::Constant { dst, bits, anywhere: false })), 0))
    }

    /// The word register in which a value arrives, if it is wanted. `arrived` copies it to its own, if that is another.
    fn arrival(&mut self, value: Value) -> Option<Reg> {
        let reg = self.demands[value.index()]?;
        Some(if reg.kind() == Kind::Word && !self.needs_isolation(value) { reg } else { self.fresh(Kind::Word) })
    }

    fn arrived(&mut self, value: Value, src: Reg) {
        let dst = self.own_reg(value);
        if dst != src {
            self.emit(Inst::Copy { dst, src });
        }
    }

    pub(super) fn parameters(&mut self, params: &[Value]) -> Result<(), String> {
        let in_registers = params.len().min(1 + 2 * M::CONVENTION.register_arguments());
        let incoming: Vec<_> = (0..in_registers).filter_map(|at| Some((at, self.arrival(params[at])?))).collect();
        self.emit(Inst::Parameters(incoming.clone()));
        for (position, reg) in incoming {
            self.arrived(params[position], reg);
        }
        for (position, &param) in params.iter().enumerate().skip(in_registers) {
            let address = self.buffered(position - 1)?;
            self.load_if_wanted(param, address);
        }
        Ok(())
    }

    fn load_if_wanted(&mut self, value: Value, address: Address) {
        if let Some(dst) = self.demands[value.index()] {
            self.emit(Inst::Load { dst, width: Width::Word, address });
        }
    }

    /// The results of a call, with their indexes, from the instructions that follow it.
    fn results(&self, call: Value, following: &[Value]) -> Vec<(usize, Value)> {
        let index = |&value: &Value| match self.graph.ops[value] {
            Op::Result { call: of, index, .. } if of == call => Some((index as usize, value)),
            _ => None,
        };
        // Each mention of a call is by one of its live results.
        let live = following.iter().filter(|&&value| self.usages[value].count > 0).filter_map(index);
        live.take(self.usages[call].count as usize).collect()
    }

    pub(super) fn call_host(&mut self, value: Value, call: &HostCall, following: &[Value]) {
        self.out.buffer_words = self.out.buffer_words.max(call.arguments.len()).max(call.results as usize);
        for (word, &argument) in call.arguments.iter().enumerate() {
            self.store_at(Width::Word, self.fixed_address(Base::Frame, 0, word), argument);
        }
        let results = (0..call.results).map(|word| Source::Stack(8 * word));
        let site = call.state.map(|state| self.call_site(state, results.collect()));
        self.emit(Inst::CallHost { shim: call.shim, site });
        for (word, result) in self.results(value, following) {
            self.load_if_wanted(result, self.fixed_address(Base::Frame, 0, word));
        }
    }

    pub(super) fn call_guest(&mut self, value: Value, call: &GuestCall, following: &[Value]) -> Result<(), String> {
        let in_registers = call.arguments.len().min(2 * M::CONVENTION.register_arguments());
        for (word, &argument) in call.arguments.iter().enumerate().skip(in_registers) {
            let address = self.buffered(word)?;
            self.store_at(Width::Word, address, argument);
        }
        let entry = match self.foldable_word(call.entry) {
            Some(access) => Arg::Memory(self.address(access)),
            None => self.word(call.entry),
        };
        let passed = std::iter::once(&call.function).chain(&call.arguments[..in_registers]);
        let words = passed.map(|&word| self.word(word)).collect();
        let mut results = [None; 2];
        let mut wanted = Vec::new();
        for (index, result) in self.results(value, following) {
            if let Some(reg) = self.arrival(result) {
                wanted.push((result, *results[index].get_or_insert(reg)));
            }
        }
        let site = self.call_site(call.state, M::CONVENTION.results.map(Source::Register).into());
        let count = call.arguments.len() as u32 / 2;
        self.emit(Inst::CallGuest(Box::new(lir::GuestCall { entry, words, count, results, site })));
        wanted.into_iter().for_each(|(result, reg)| self.arrived(result, reg));
        Ok(())
    }
}
