//! The runtime's functions that mean something else in compiled code: directives, the frame, the heap and guest calls.

use perigord_graph::{Effects, GuestCall, Kind, Op, abi};
use perigord_method::{Intrinsic, MethodInfo};

use super::step::LOWEST_ADDRESS;
use super::{Evaluated, Evaluator, Word};

impl Evaluator<'_> {
    /// Returns whether the path goes on.
    #[inline(never)]
    pub(super) fn intrinsic(
        &mut self,
        method: &'static MethodInfo,
        intrinsic: Intrinsic,
        arguments: &[Word],
    ) -> Evaluated<bool> {
        let block = self.context.block;
        let known = |this: &Self, index: usize| this.known(block, arguments[index]);
        let results: &[Word] = match intrinsic {
            Intrinsic::InInterpreter | Intrinsic::Tier => unreachable!("it is always known"),
            Intrinsic::Transfer => {
                self.deoptimize();
                return Ok(false);
            }
            Intrinsic::IsConstant => {
                &[Word::Known((0..arguments.len()).all(|index| known(self, index).is_some()).into())]
            }
            Intrinsic::AssertConstant if (0..arguments.len()).all(|index| known(self, index).is_some()) => &[],
            Intrinsic::AssertConstant => return Err(self.failure("a value that must be constant is not")),
            Intrinsic::Probability => {
                if let (Word::Open(condition), Some(bits)) = (arguments[0], known(self, 1))
                    && !f64::from_bits(bits).is_nan()
                {
                    self.probabilities.insert(condition, f64::from_bits(bits).clamp(0.0, 1.0) as f32);
                }
                &arguments[..1]
            }
            Intrinsic::Depend => {
                let address = self.trusted(arguments[0]).filter(|&address| address >= LOWEST_ADDRESS);
                self.unit.dependencies.extend(address.map(|address| address as usize));
                &[]
            }
            Intrinsic::StableRead => {
                match self.trusted(arguments[0]) {
                    Some(address @ LOWEST_ADDRESS..) => self.fold_call(method, [address][..].into()),
                    _ => self.call_host(method, Effects::Reads, arguments)?,
                }
                return Ok(true);
            }
            Intrinsic::Alloc => {
                match known(self, 1).filter(|&size| size <= abi::MAX_SMALL_OBJECT.into() && size % 8 == 0) {
                    Some(size) => {
                        self.context.replay = None;
                        &[Word::Open(self.builder.emit(block, Op::Alloc { size: size as u32 }))]
                    }
                    None => return self.call_host(method, Effects::Allocates, arguments).map(|()| true),
                }
            }
            Intrinsic::Barrier => {
                let (object, tag) = (self.value(arguments[1], Kind::Word)?, self.value(arguments[2], Kind::Word)?);
                self.builder.emit(block, Op::Barrier { object, tag });
                &[]
            }
            _ if arguments[0] != Word::Frame => return Err(self.failure("compiled code can reach only its own frame")),
            Intrinsic::BeginRepeats => self.begin_repeats().map(|()| &[])?,
            Intrinsic::Repeat => match self.repeats {
                Some(header) => return self.repeat_function(header).map(|()| false),
                None => &[],
            },
            _ => return self.frame_intrinsic(intrinsic, arguments).map(|()| true),
        };
        self.answer(results);
        Ok(true)
    }

    fn frame_intrinsic(&mut self, intrinsic: Intrinsic, arguments: &[Word]) -> Evaluated {
        let (block, top) = (self.context.block, self.context.slots.len());
        // The second argument, which must be a constant below `limit`.
        let index = |this: &Self, limit: usize| match this.known(block, arguments[1]) {
            Some(index) if index < limit as u64 => Ok(index as usize),
            Some(index) => Err(this.failure(format!("slot {index} is beyond the frame's top, {top}"))),
            None => Err(this.failure("the index of a slot or a site is not a constant")),
        };
        let results: &[Word] = match intrinsic {
            Intrinsic::FrameThread => &[Word::Known(self.unit.thread as u64)],
            Intrinsic::FrameTop => &[Word::Known(top as u64)],
            Intrinsic::FrameGet => &{ self.context.slots[index(self, top)?] },
            Intrinsic::FrameSet | Intrinsic::FrameTruncate if self.known(block, arguments[1]) == Some(0) => {
                return Err(self.failure("slot 0 holds the running function, and cannot be changed"));
            }
            Intrinsic::FrameSetFunction => {
                self.own_slots()[0] = [arguments[1], arguments[2]];
                self.context.replay = None;
                &[]
            }
            Intrinsic::FrameSet => {
                let slot = index(self, top)?;
                self.own_slots()[slot] = [arguments[2], arguments[3]];
                // The old state would still be right, but it would keep the old value in a register.
                self.context.replay = None;
                &[]
            }
            Intrinsic::FramePush => {
                self.own_slots().push([arguments[1], arguments[2]]);
                &[]
            }
            Intrinsic::FrameTruncate => {
                let new_top = index(self, top + 1)?;
                if new_top < top {
                    self.own_slots().truncate(new_top);
                }
                &[]
            }
            Intrinsic::FrameAt => {
                self.context.site = index(self, usize::MAX)? as u32 & u32::MAX >> 1;
                &[]
            }
            Intrinsic::FrameSite => {
                self.context.site = index(self, usize::MAX)? as u32;
                &[]
            }
            Intrinsic::Poll => {
                let (entry, state) = (index(self, 2)? == 1, self.exact_state());
                self.builder.emit(block, Op::Poll { state, entry });
                &[Word::Known(0)]
            }
            _ => &self.call_guest(index(self, top)?, arguments)?,
        };
        self.answer(results);
        Ok(())
    }

    fn call_guest(&mut self, window: usize, words: &[Word]) -> Evaluated<[Word; 2]> {
        let (block, passed) = (self.context.block, self.own_slots().split_off(window));
        // The inliner reads through this word.
        let target = self.trusted(words[3]).filter(|&target| target >= LOWEST_ADDRESS);
        let call = GuestCall {
            entry: self.value(words[2], Kind::Word)?,
            function: self.value(passed[0][1], Kind::Word)?,
            arguments: passed[1..]
                .iter()
                .flatten()
                .map(|&word| self.value(word, Kind::Word))
                .collect::<Evaluated<_>>()?,
            target: target.map(|target| self.unit.target(target)),
            bonus: self.known(block, words[4]).map_or(1.0, |bits| f64::from_bits(bits) as f32),
            state: self.call_state(),
        };
        let (tag, payload) = self.builder.call_guest(block, call);
        self.context.replay = None;
        Ok([Word::Open(tag), Word::Open(payload)])
    }

    /// Gives the call at which the path stands its first results, and steps over it. Any further ones are 0.
    #[inline]
    fn answer(&mut self, results: &[Word]) {
        for (index, register) in self.method.graph.written(self.method.pc).enumerate() {
            self.set(register, results.get(index).copied().unwrap_or(Word::Known(0)));
        }
        self.method.pc += 1;
    }
}
