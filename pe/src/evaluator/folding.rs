//! The instructions whose operands are all known. They add nothing to the graph, and are most of an evaluation.

use perigord_graph::abi;
use perigord_method::{Body, Instruction, Intrinsic, MethodGraph, Mutability, Operand, Role, read_word};

use super::step::LOWEST_ADDRESS;
use super::{Evaluated, Evaluator, Unit, Word};

#[inline(always)]
pub(super) fn read(graph: &MethodGraph, registers: &[Word], operand: Operand) -> Word {
    match operand {
        Operand::Register(register) => registers[register as usize],
        Operand::Constant(index) => Word::Known(graph.constants[index as usize].1),
    }
}

/// Sets a register to a word that came from memory, and notes the object that it refers to.
#[inline(always)]
pub(super) fn fold(unit: &mut Unit, graph: &MethodGraph, registers: &mut [Word], register: u32, bits: u64) {
    let register = register as usize;
    registers[register] = Word::Known(bits);
    let reference = match graph.registers[register].role {
        Role::Plain => false,
        Role::Reference => true,
        Role::Payload => matches!(registers[register - 1], Word::Known(abi::FIRST_REFERENCE_TAG..)),
    };
    if reference && bits != 0 {
        unit.references.insert(bits as usize);
    }
}

impl Evaluator<'_> {
    /// Follows the path, through calls and returns, until another path is due or an instruction needs more.
    pub(super) fn fold_ahead(&mut self) -> Evaluated {
        loop {
            self.fold_in_method();
            let (graph, pc) = (self.method.graph, self.method.pc);
            match graph.code[pc as usize] {
                _ if pc >= self.method.turn_ends => return Ok(()),
                Instruction::Call { method, arguments, .. } if matches!(method.body, Body::Partial(_)) => {
                    let (callee, base) = (self.graph_of(method)?, self.method.base);
                    let window = self.open_window(callee);
                    let (outer, inner) = self.registers[base..].split_at_mut(window - base);
                    for (register, &operand) in inner.iter_mut().zip(graph.operands(arguments)) {
                        *register = read(graph, outer, operand);
                    }
                    self.enter(callee, window, self.method.node)?;
                }
                Instruction::Return(list) if self.is_only_path() && !self.callers.is_empty() => {
                    let window = self.method.base;
                    self.pop_method();
                    let first = self.method.base + self.method.graph.written(self.method.pc).start as usize;
                    let (outer, inner) = self.registers.split_at_mut(window);
                    for (register, &operand) in outer[first..].iter_mut().zip(graph.operands(list)) {
                        *register = read(graph, inner, operand);
                    }
                    self.method.pc += 1;
                }
                _ => return Ok(()),
            }
        }
    }

    #[inline(always)]
    fn fold_in_method(&mut self) {
        let (graph, turn_ends, mut pc): (&MethodGraph, _, _) =
            (self.method.graph, self.method.turn_ends, self.method.pc);
        let (code, registers) = (&graph.code[..], &mut self.registers[self.method.base..]);
        let known = |registers: &[Word], operand| match read(graph, registers, operand) {
            Word::Known(bits) => Some(bits),
            _ => None,
        };
        loop {
            // Paths need not meet before a move, a jump or a known branch. Going on alone spares them a merge, which a
            // branch would only take apart again.
            pc = match code[pc as usize] {
                Instruction::Move(to, from) => {
                    registers[to as usize] = read(graph, registers, from);
                    pc + 1
                }
                Instruction::Jump(target) => target,
                Instruction::Branch { condition, expected, otherwise } => match known(registers, condition) {
                    Some(bits) if (bits != 0) == expected => pc + 1,
                    Some(_) => otherwise,
                    None => break,
                },
                Instruction::Binary(to, op, a, b) if pc < turn_ends => {
                    let (Some(a), Some(b)) = (known(registers, a), known(registers, b)) else { break };
                    registers[to as usize] = Word::Known(op.apply(a, b));
                    pc + 1
                }
                Instruction::Load(to, address, Mutability::Immutable | Mutability::Stable) if pc < turn_ends => {
                    let Some(base @ LOWEST_ADDRESS..) = known(registers, address.base) else { break };
                    // SAFETY: a constant base was reached from the root's arguments, which the caller vouches for, and
                    // the native method makes the same read.
                    let bits = unsafe { read_word(base.wrapping_add_signed(address.offset.into()), address.width) };
                    fold(self.unit, graph, registers, to, bits);
                    pc + 1
                }
                Instruction::Call { method, results, .. } => {
                    registers[results as usize] = match method.body {
                        Body::Intrinsic(Intrinsic::InInterpreter) => Word::Known(0),
                        Body::Intrinsic(Intrinsic::Tier) => Word::Known(self.unit.tier.into()),
                        _ => break,
                    };
                    pc + 1
                }
                _ => break,
            };
        }
        self.method.pc = pc;
    }
}
