//! One instruction of a method graph: computed if its operands are known, and otherwise added to the graph.

use perigord_graph::{Access, Alias, BinaryOp, Kind, Value, abi};
use perigord_method::{Address, Instruction, MethodGraph, Mutability, Operand, Role, read_word};
use perigord_runtime::options::PerformanceWarning;

use super::paths::{Path, Run};
use super::{Context, Evaluated, Evaluator, Outcome, Word};

/// No object lies below this address. A lower constant is a null or a small payload, on a path that cannot be taken.
pub(super) const LOWEST_ADDRESS: u64 = 1 << 16;
/// The probability that a `Result` which is not known is an error.
const ERROR_PROBABILITY: f32 = 0.001;
/// The probability that a loop ends at a test that has no profile.
const EXIT_PROBABILITY: f32 = 0.1;

impl Evaluator<'_> {
    /// Returns whether the path goes on.
    #[inline]
    pub(super) fn step(&mut self, run: &mut Run, path: &mut Path) -> Evaluated<bool> {
        let graph = &**run.graph;
        self.steps += 1;
        match graph.code[path.pc as usize] {
            Instruction::Move(to, from) => path.registers[to as usize] = path.get(graph, from),
            Instruction::Jump(target) => {
                path.pc = target;
                return Ok(true);
            }
            Instruction::Loop { .. } => {}
            Instruction::Repeat(header) => return self.repeat(run, path, header),
            Instruction::Branch { condition, expected, otherwise } => {
                match self.known(path.context.block, path.get(graph, condition)) {
                    Some(bits) if (bits != 0) == expected => {}
                    Some(_) => {
                        path.pc = otherwise;
                        return Ok(true);
                    }
                    None => self.branch(run, path, condition, expected, otherwise)?,
                }
            }
            Instruction::Call { method, arguments, .. } => return self.call(run, path, method, arguments),
            Instruction::Return(list) => {
                let results = path.get_all(graph, list);
                run.outcomes.push(Outcome { context: path.context.clone(), results });
                return Ok(false);
            }
            Instruction::Panic(_) => {
                self.deoptimize(run.graph, path);
                return Ok(false);
            }
            instruction => self.compute(graph, path, instruction)?,
        }
        path.pc += 1;
        Ok(true)
    }

    #[inline(never)]
    fn compute(&mut self, graph: &MethodGraph, path: &mut Path, instruction: Instruction) -> Evaluated {
        let block = path.context.block;
        let (to, value) = match instruction {
            Instruction::Unary(to, op, a) => {
                if let Word::Known(a) = path.get(graph, a) {
                    path.registers[to as usize] = Word::Known(op.apply(a));
                    return Ok(());
                }
                let a = self.value(path.get(graph, a), op.operand_kind())?;
                (to, self.builder.unary(block, op, a))
            }
            Instruction::Binary(to, op, a, b) => {
                let (a, b) = (path.get(graph, a), path.get(graph, b));
                if let Word::Known(b) = b
                    && let Some(a) = self.trusted(block, a)
                {
                    path.registers[to as usize] = Word::Known(op.apply(a, b));
                    return Ok(());
                }
                let (left, right) = (self.value(a, op.operand_kind())?, self.value(b, op.operand_kind())?);
                let value = self.builder.binary(block, op, left, right);
                self.suspect_comparison((graph, path.pc), op, [left, right], value);
                if let (BinaryOp::Xor, Word::Known(1), Some(&likely)) = (op, b, self.probabilities.get(&left)) {
                    self.probabilities.insert(value, 1.0 - likely);
                }
                (to, value)
            }
            Instruction::Select(to, condition, a, b) => {
                if let Word::Known(condition) = path.get(graph, condition) {
                    path.registers[to as usize] = path.get(graph, if condition != 0 { a } else { b });
                    return Ok(());
                }
                let kind = graph.registers[to as usize].kind;
                let condition = self.value(path.get(graph, condition), Kind::Word)?;
                let (a, b) = (self.value(path.get(graph, a), kind)?, self.value(path.get(graph, b), kind)?);
                (to, self.builder.select(block, condition, a, b))
            }
            Instruction::Load(to, address, mutability) => {
                if mutability != Mutability::Mutable
                    && let Some(base @ LOWEST_ADDRESS..) = self.trusted(block, path.get(graph, address.base))
                {
                    // SAFETY: a constant base was reached from the root's arguments, which the caller vouches for, and
                    // the native method makes the same read.
                    let bits = unsafe { read_word(base.wrapping_add_signed(address.offset.into()), address.width) };
                    self.fold(graph, path, to, bits);
                    return Ok(());
                }
                let access = self.access(graph, path, address)?;
                (to, self.builder.load(block, access))
            }
            Instruction::Store(address, value) => {
                let access = self.access(graph, path, address)?;
                let value = self.value(path.get(graph, value), address.width.kind())?;
                self.builder.store(block, access, value);
                if access.alias == Alias::ANY {
                    self.suspect_last(PerformanceWarning::Store, graph, path, || "a store may write any field".into());
                }
                path.context.replay = None;
                return Ok(());
            }
            _ => unreachable!("`step` takes the instructions that steer"),
        };
        path.registers[to as usize] = self.word(value);
        Ok(())
    }

    fn access(&mut self, graph: &MethodGraph, path: &Path, address: Address) -> Evaluated<Access> {
        let Address { base, offset, width, alias } = address;
        Ok(Access { base: self.value(path.get(graph, base), Kind::Word)?, offset, width, alias })
    }

    /// Sets a register to a word that came from memory, and notes the object that it refers to.
    pub(super) fn fold(&mut self, graph: &MethodGraph, path: &mut Path, register: u32, bits: u64) {
        let register = register as usize;
        path.registers[register] = Word::Known(bits);
        let reference = match graph.registers[register].role {
            Role::Plain => false,
            Role::Reference => true,
            Role::Payload => matches!(path.registers[register - 1], Word::Known(abi::FIRST_REFERENCE_TAG..)),
        };
        if reference && bits != 0 {
            self.unit.references.insert(bits as usize);
        }
    }

    #[inline(never)]
    fn branch(
        &mut self,
        run: &mut Run,
        path: &mut Path,
        condition: Operand,
        expected: bool,
        otherwise: u32,
    ) -> Evaluated {
        let value = self.value(path.get(run.graph, condition), Kind::Word)?;
        let probability = self.probability(run, path, (condition, value), expected, otherwise);
        let state = self.replay_state(run.graph, path);
        let (yes, no) = self.builder.branch(path.context.block, value, probability, Some(state));
        let (stays, jumps) = if expected { (yes, no) } else { (no, yes) };
        let other = self.fork(run.graph, path, otherwise, Context { block: jumps, ..path.context.clone() });
        run.wait(other);
        path.context.block = stays;
        Ok(())
    }

    /// How likely the condition is to be true.
    fn probability(&self, run: &Run, path: &Path, condition: (Operand, Value), expected: bool, otherwise: u32) -> f32 {
        match (self.probabilities.get(&condition.1), condition.0) {
            (Some(&profiled), _) => profiled,
            (_, Operand::Register(register)) if run.graph.registers[register as usize].failure => ERROR_PROBABILITY,
            _ if !run.leaves_loop(path.pc, otherwise) => 0.5,
            _ if expected => 1.0 - EXIT_PROBABILITY,
            _ => EXIT_PROBABILITY,
        }
    }
}
