//! The instructions whose operands are all known, and the calls between partial methods. They add nothing to the graph,
//! and are most of an evaluation, so this one loop checks no index.

use perigord_graph::abi;
use perigord_method::{Body, Instruction, Intrinsic, List, MethodGraph, Mutability, Operand, Role, read_word};

use super::step::LOWEST_ADDRESS;
use super::{Evaluator, Unit, Word};

/// Notes the object that a word refers to, which has just come from memory into this register.
#[inline(always)]
pub(super) fn note_reference(unit: &mut Unit, role: Role, bits: u64, before: impl FnOnce() -> Word) {
    let is_reference = match role {
        Role::Plain => false,
        Role::Reference => true,
        Role::Payload => matches!(before(), Word::Known(abi::FIRST_REFERENCE_TAG..)),
    };
    if is_reference && bits != 0 {
        unit.references.insert(bits as usize);
    }
}

/// A method's graph, and its window in the evaluator's registers.
#[derive(Clone, Copy)]
struct Window<'a> {
    graph: &'a MethodGraph,
    registers: *mut Word,
}

/// Each method here takes a register, an operand or a list of the window's own graph.
impl Window<'_> {
    #[inline(always)]
    unsafe fn get(self, operand: Operand) -> Word {
        // SAFETY: a graph names only its own registers and constants, and a window has room for all the former.
        unsafe {
            match operand {
                Operand::Register(register) => *self.registers.add(register as usize),
                Operand::Constant(index) => Word::Known(self.graph.constants.get_unchecked(index as usize).1),
            }
        }
    }

    #[inline(always)]
    unsafe fn set(self, register: u32, word: Word) {
        // SAFETY: as for `get`.
        unsafe { *self.registers.add(register as usize) = word }
    }

    /// `to` has room for the list.
    #[inline(always)]
    unsafe fn copy(self, list: List, mut to: *mut Word) {
        for &operand in self.graph.operands(list) {
            // SAFETY: the caller's promise.
            unsafe {
                *to = self.get(operand);
                to = to.add(1);
            }
        }
    }
}

impl<'a> Evaluator<'a> {
    #[inline(always)]
    fn window(&mut self) -> Window<'a> {
        Window { graph: self.method.graph, registers: self.registers.as_mut_ptr().wrapping_add(self.method.base) }
    }

    /// Follows the path, through calls and returns, until another path is due or an instruction needs more.
    #[inline(never)]
    pub(super) fn fold_ahead(&mut self) {
        let (mut window, mut pc) = (self.window(), self.method.pc);
        // SAFETY: a graph never runs past its end, a method is entered only with room for its window, and its callers
        // pass as many words as it takes and expect as many as it gives. A constant base of a load was reached from the
        // root's arguments, which the caller vouches for, and the native method makes the same read.
        unsafe {
            loop {
                // Paths need not meet before a move, a jump or a known branch. Going on alone spares them a merge, which a
                // branch would only take apart again.
                pc = match *window.graph.code.get_unchecked(pc as usize) {
                    Instruction::Move(to, from) => {
                        window.set(to, window.get(from));
                        pc + 1
                    }
                    Instruction::Jump(target) => target,
                    Instruction::Branch { condition, expected, otherwise } => match window.get(condition) {
                        Word::Known(bits) if (bits != 0) == expected => pc + 1,
                        Word::Known(_) => otherwise,
                        _ => break,
                    },
                    Instruction::Binary(to, op, a, b) if pc < self.method.turn_ends => {
                        let (Word::Known(a), Word::Known(b)) = (window.get(a), window.get(b)) else { break };
                        window.set(to, Word::Known(op.apply(a, b)));
                        pc + 1
                    }
                    Instruction::Load(to, ref address, Mutability::Immutable | Mutability::Stable)
                        if pc < self.method.turn_ends =>
                    {
                        let Word::Known(base @ LOWEST_ADDRESS..) = window.get(address.base) else { break };
                        let bits = read_word(base.wrapping_add_signed(address.offset.into()), address.width);
                        window.set(to, Word::Known(bits));
                        let role = window.graph.registers.get_unchecked(to as usize).role;
                        note_reference(self.unit, role, bits, || window.get(Operand::Register(to - 1)));
                        pc + 1
                    }
                    Instruction::Call { method, arguments, results, .. } => match method.body {
                        Body::Partial(_) if pc < self.method.turn_ends => {
                            let Some(callee) = self.library.get(method) else { break };
                            // Many methods only give their arguments another type.
                            if let [Instruction::Return(list)] = callee.code[..] {
                                let arguments = window.graph.operands(arguments);
                                for (to, &operand) in (results..).zip(callee.operands(list)) {
                                    window.set(
                                        to,
                                        match operand {
                                            Operand::Register(index) => window.get(arguments[index as usize]),
                                            Operand::Constant(index) => Word::Known(callee.constants[index as usize].1),
                                        },
                                    );
                                }
                                pc += 1;
                                continue;
                            }
                            let size = window.graph.registers.len();
                            if !self.may_enter_at_once(callee, self.method.base + size) {
                                break;
                            }
                            window.copy(arguments, window.registers.add(size));
                            self.method.pc = pc;
                            self.push_method(callee, self.method.base + size, self.method.node);
                            window = Window { graph: callee, registers: window.registers.add(size) };
                            0
                        }
                        Body::Intrinsic(Intrinsic::InInterpreter) => {
                            window.set(results, Word::Known(0));
                            pc + 1
                        }
                        Body::Intrinsic(Intrinsic::Tier) => {
                            window.set(results, Word::Known(self.unit.tier.into()));
                            pc + 1
                        }
                        _ => break,
                    },
                    Instruction::Return(list) if self.is_only_path() && !self.callers.is_empty() => {
                        self.pop_method();
                        let (caller, call) = (self.window(), self.method.pc);
                        let Instruction::Call { results, .. } = *caller.graph.code.get_unchecked(call as usize) else {
                            unreachable!("a caller stands at its call")
                        };
                        window.copy(list, caller.registers.add(results as usize));
                        window = caller;
                        call + 1
                    }
                    _ => break,
                };
            }
        }
        self.method.pc = pc;
    }
}
