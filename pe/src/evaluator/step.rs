//! One instruction of a method graph whose operands may be unknown: computed if the branches that lead here decide them,
//! and otherwise added to the graph.

use perigord_graph::{Access, Alias, BinaryOp, Kind, Value};
use perigord_method::{Address, Instruction, Mutability, Operand, read_word};
use perigord_runtime::options::PerformanceWarning;

use super::{Context, Evaluated, Evaluator, Word};

/// No object lies below this address. A lower constant is a null or a small payload, on a path that cannot be taken.
pub(super) const LOWEST_ADDRESS: u64 = 1 << 16;
/// The probability that a `Result` which is not known is an error.
const ERROR_PROBABILITY: f32 = 0.001;
/// The probability that a loop ends at a test that has no profile.
const EXIT_PROBABILITY: f32 = 0.1;

impl Evaluator<'_> {
    /// Returns whether the path goes on.
    #[inline]
    pub(super) fn step(&mut self) -> Evaluated<bool> {
        let at = (&**self.method.graph, self.method.pc);
        let goes_on = self.execute(&at.0.code[at.1 as usize]);
        self.stamp(at);
        goes_on
    }

    #[inline]
    fn execute(&mut self, instruction: &Instruction) -> Evaluated<bool> {
        let (graph, block) = (self.method.graph, self.context.block);
        match *instruction {
            Instruction::Move(to, from) => self.set(to, self.get(from)),
            Instruction::Jump(target) => {
                self.method.pc = target;
                return Ok(true);
            }
            Instruction::Loop { end, explode } => self.begin_loop(end, explode)?,
            Instruction::Repeat(header) => return self.repeat(header),
            Instruction::Branch { condition, expected, otherwise } => match self.known(block, self.get(condition)) {
                Some(bits) if (bits != 0) == expected => {}
                Some(_) => {
                    self.method.pc = otherwise;
                    return Ok(true);
                }
                None => self.branch(condition, expected, otherwise)?,
            },
            Instruction::Call { method, arguments, .. } => return self.call(method, arguments),
            Instruction::Return(list) => return self.return_with(list).map(|()| false),
            Instruction::Panic(..) => {
                self.deoptimize();
                return Ok(false);
            }
            Instruction::Unary(to, op, a) => match self.get(a) {
                Word::Known(a) => self.set(to, Word::Known(op.apply(a))),
                a => {
                    let a = self.value(a, op.operand_kind())?;
                    let value = self.builder.unary(block, op, a);
                    self.set(to, self.word(value));
                }
            },
            Instruction::Binary(to, op, a, b) => self.binary(to, op, self.get(a), self.get(b))?,
            Instruction::Select(to, condition, a, b) => match self.get(condition) {
                Word::Known(condition) => self.set(to, self.get(if condition != 0 { a } else { b })),
                condition => {
                    let (condition, kind) = (self.value(condition, Kind::Word)?, graph.registers[to as usize].kind);
                    let (a, b) = (self.value(self.get(a), kind)?, self.value(self.get(b), kind)?);
                    let value = self.builder.select(block, condition, a, b);
                    self.set(to, self.word(value));
                }
            },
            Instruction::Load(to, address, mutability) => self.load(to, address, mutability)?,
            Instruction::Store(address, value) => {
                let (access, value) = (self.access(address)?, self.value(self.get(value), address.width.kind())?);
                self.builder.store(block, access, value);
                if access.alias == Alias::ANY {
                    self.suspect_last(PerformanceWarning::Store, || "a store may write any field".into());
                }
                self.context.replay = None;
            }
        }
        self.method.pc += 1;
        Ok(true)
    }

    fn binary(&mut self, to: u32, op: BinaryOp, a: Word, b: Word) -> Evaluated {
        if let Word::Known(b) = b
            && let Some(a) = self.trusted(a)
        {
            self.set(to, Word::Known(op.apply(a, b)));
            return Ok(());
        }
        let (left, right) = (self.value(a, op.operand_kind())?, self.value(b, op.operand_kind())?);
        let value = self.builder.binary(self.context.block, op, left, right);
        self.suspect_comparison(op, [left, right], value);
        if let (BinaryOp::Xor, Word::Known(1)) = (op, b)
            && let Some(&likely) = self.probabilities.get(&left)
        {
            self.probabilities.insert(value, 1.0 - likely);
        }
        self.set(to, self.word(value));
        Ok(())
    }

    fn load(&mut self, to: u32, address: Address, mutability: Mutability) -> Evaluated {
        if mutability != Mutability::Mutable
            && let Some(base @ LOWEST_ADDRESS..) = self.trusted(self.get(address.base))
        {
            // SAFETY: a constant base was reached from the root's arguments, which the caller vouches for, and the
            // native method makes the same read.
            let bits = unsafe { read_word(base.wrapping_add_signed(address.offset.into()), address.width) };
            self.set_loaded(to, bits);
        } else {
            let access = self.access(address)?;
            let value = self.builder.load(self.context.block, access);
            self.set(to, self.word(value));
        }
        Ok(())
    }

    #[inline]
    fn access(&mut self, address: Address) -> Evaluated<Access> {
        let Address { base, offset, width, alias } = address;
        Ok(Access { base: self.value(self.get(base), Kind::Word)?, offset, width, alias })
    }

    fn branch(&mut self, condition: Operand, expected: bool, otherwise: u32) -> Evaluated {
        let value = self.value(self.get(condition), Kind::Word)?;
        let (probability, state) = (self.probability((condition, value), expected, otherwise), self.replay_state());
        let (yes, no) = self.builder.branch(self.context.block, value, probability, Some(state));
        let (stays, jumps) = if expected { (yes, no) } else { (no, yes) };
        let other = self.path_at(otherwise, Context { block: jumps, ..self.context.clone() });
        self.wait(other);
        self.context.block = stays;
        Ok(())
    }

    /// How likely the condition is to be true.
    fn probability(&self, condition: (Operand, Value), expected: bool, otherwise: u32) -> f32 {
        let registers = &self.method.graph.registers;
        match (self.probabilities.get(&condition.1), condition.0) {
            (Some(&profiled), _) => profiled,
            (_, Operand::Register(register)) if registers[register as usize].failure => ERROR_PROBABILITY,
            _ if !self.leaves_loop(otherwise) => 0.5,
            _ if expected => 1.0 - EXIT_PROBABILITY,
            _ => EXIT_PROBABILITY,
        }
    }
}
