//! A stack machine over integers. Its operand stack is the top of the frame, so in compiled code it is registers.

use perigord_runtime::*;

/// An instruction. A local is a slot of the frame, and a target is the index of an instruction.
#[derive(Clone, Copy, Flat)]
pub enum Op {
    Push(i64),
    Load(usize),
    Store(usize),
    Add,
    Multiply,
    Remainder,
    Less,
    Jump(usize),
    JumpIfZero(usize),
    /// Jumps this many instructions further than the next, by the number that it pops.
    Skip,
    Return,
}

#[derive(Node)]
struct Machine {
    code: Slice<Op>,
}

#[partial]
fn pop(frame: &Frame) -> Result<i64, Thrown> {
    let value = frame.pop();
    let Some(integer) = value.as_int() else {
        transfer_to_interpreter();
        return Err(frame.thread().throw(value));
    };
    Ok(integer)
}

#[partial]
impl Bytecode for Machine {
    #[inline(always)]
    fn step(&self, frame: &Frame, pc: usize) -> Result<Flow, Thrown> {
        match self.code[pc] {
            Op::Push(constant) => frame.push(Value::int(constant)),
            Op::Load(local) => frame.push(frame.get(local)),
            Op::Store(local) => frame.set(local, frame.pop()),
            Op::Add => frame.push(Value::int(pop(frame)?.wrapping_add(pop(frame)?))),
            Op::Multiply => frame.push(Value::int(pop(frame)?.wrapping_mul(pop(frame)?))),
            Op::Remainder => {
                let (divisor, dividend) = (pop(frame)?, pop(frame)?);
                frame.push(Value::int(if divisor == 0 { dividend } else { dividend.wrapping_rem(divisor) }));
            }
            Op::Less => {
                let (right, left) = (pop(frame)?, pop(frame)?);
                frame.push(Value::int(i64::from(left < right)));
            }
            Op::Jump(target) => return Ok(Flow::Jump(Label(target as u64))),
            Op::JumpIfZero(target) => {
                if pop(frame)? == 0 {
                    return Ok(Flow::Jump(Label(target as u64)));
                }
            }
            Op::Skip => return Ok(Flow::Jump(Label((pc as u64 + 1).wrapping_add(pop(frame)? as u64)))),
            Op::Return => return Ok(Flow::Return(Values::one(frame.pop()))),
        }
        Ok(Flow::Normal)
    }
}

/// The language, which has no state.
#[derive(Trace)]
pub struct StackMachine;

// SAFETY: it keeps no reference where the collector cannot see it.
#[expect(unsafe_code)]
unsafe impl Language for StackMachine {
    fn stack_overflow(&self, thread: &Thread, _nested: bool) -> Thrown {
        thread.throw(Value::NIL)
    }
}

/// A function whose locals, from 1, are its parameters.
pub fn assemble(thread: &Thread, locals: usize, code: &[Op]) -> Gc<Closure> {
    let nodes = Nodes::new(thread, "stack machine");
    let body = BytecodeLoop::new(thread, 1, code.len(), Machine { code: nodes.slice(code.iter().copied()) });
    let signature = Signature { name: "main".into(), parameters: locals, ..Signature::default() };
    Closure::new(thread, nodes.target(signature, nodes.statement(body)))
}
