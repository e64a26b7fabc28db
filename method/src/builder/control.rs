//! Labels, branches, loops and returns. Code that cannot be reached is not recorded.

use perigord_graph::BinaryOp;

use super::{Builder, Built, Id, Operator, Term};
use crate::{Failure, Instruction, Operand, Shim};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(u32);

impl Label {
    /// Where a pattern that cannot fail goes when it fails. No branch to it is recorded.
    pub const NEVER: Label = Label(u32::MAX);
}

#[derive(Default)]
pub(super) struct LabelData {
    pc: u32,
    used: bool,
}

/// Where `continue` and `break` go.
#[derive(Clone, Copy)]
pub struct Loop {
    pub next: Label,
    pub exit: Label,
}

/// How a `for` loop counts.
#[derive(Clone, Copy)]
pub struct Range {
    pub inclusive: bool,
    pub reversed: bool,
    pub explode: bool,
}

pub(super) struct LoopData {
    /// Absent when the loop cannot be reached.
    header: Option<u32>,
    step: Option<Step>,
}

struct Step {
    counter: Operand,
    by: BinaryOp,
    /// The counter's last value, where stepping past it could overflow.
    last: Option<Operand>,
}

impl Builder {
    pub fn label(&mut self) -> Label {
        self.labels.push(LabelData::default());
        Label(self.labels.len() as u32 - 1)
    }

    pub fn bind(&mut self, label: Label) {
        let data = &mut self.labels[label.0 as usize];
        data.pc = self.graph.code.len() as u32;
        self.reachable |= data.used;
    }

    pub fn jump(&mut self, label: Label) {
        if label != Label::NEVER {
            self.labels[label.0 as usize].used |= self.reachable;
            self.leave(Instruction::Jump(label.0));
        }
    }

    pub(super) fn leave(&mut self, instruction: Instruction) {
        self.emit(instruction);
        self.reachable = false;
    }

    pub(super) fn branch_word(&mut self, condition: Operand, expected: bool, otherwise: Label) {
        match self.known(condition) {
            _ if otherwise == Label::NEVER => {}
            Some(word) if (word != 0) == expected => {}
            Some(_) => self.jump(otherwise),
            None => {
                self.labels[otherwise.0 as usize].used |= self.reachable;
                self.emit(Instruction::Branch { condition, expected, otherwise: otherwise.0 });
            }
        }
    }

    pub fn branch(&mut self, condition: &Term, expected: bool, otherwise: Label) -> Built<()> {
        let condition = self.single(condition)?;
        self.branch_word(condition, expected, otherwise);
        Ok(())
    }

    fn fail(&mut self, words: &[Operand], failure: Failure) {
        let words = self.list(words);
        self.leave(Instruction::Panic(words, failure));
    }

    pub fn panic(&mut self, message: &'static str) {
        self.fail(&[], Failure::Check(message));
    }

    /// `source` is the message if one of the locals cannot be passed, as a reference to another cannot.
    pub fn raise(&mut self, raise: Shim, locals: &[Id], source: &'static str) {
        let words = locals.iter().map(|&local| self.words(&self.term(local)?)).collect::<Built<Vec<_>>>();
        match words {
            Ok(words) => self.fail(&words.concat(), Failure::Native(raise)),
            Err(_) => self.panic(source),
        }
    }

    pub(super) fn require(&mut self, condition: Operand, message: &'static str) {
        self.require_because(condition, &[], message);
    }

    /// `reason` is the words of a `&str`, or none.
    pub(super) fn require_because(&mut self, condition: Operand, reason: &[Operand], message: &'static str) {
        if self.known(condition) != Some(1) {
            let holds = self.label();
            self.branch_word(condition, false, holds);
            self.fail(reason, Failure::Check(message));
            self.bind(holds);
        }
    }

    pub fn loop_labels(&mut self) -> Loop {
        self.loops.push(LoopData { header: None, step: None });
        Loop { next: self.label(), exit: self.label() }
    }

    /// Starts the loop for which labels were last made.
    pub fn header(&mut self, explode: Option<[Operand; 2]>) {
        if let (true, Some(data)) = (self.reachable, self.loops.last_mut()) {
            data.header = Some(self.graph.code.len() as u32);
            self.emit(Instruction::Loop { end: 0, explode });
        }
    }

    /// Starts a counting loop, and returns the count of the current iteration.
    pub fn count(&mut self, labels: Loop, low: Term, high: Term, range: Range) -> Built {
        let ty = low.ty.clone();
        let (low, high) = (self.single(&low)?, self.single(&high)?);
        let (first, bound) = if range.reversed { (high, low) } else { (low, high) };
        if range.inclusive {
            let some = self.compare_words(Operator::Le, &ty, low, high);
            self.branch_word(some, true, labels.exit);
        }
        let counter = self.copy(&ty.words, &[first])[0];
        self.header(range.explode.then_some([counter, bound]));
        if !range.inclusive {
            let more =
                self.compare_words(if range.reversed { Operator::Gt } else { Operator::Lt }, &ty, counter, bound);
            self.branch_word(more, true, labels.exit);
        }
        let by = if range.reversed { BinaryOp::Sub } else { BinaryOp::Add };
        if let Some(data) = self.loops.last_mut() {
            data.step = Some(Step { counter, by, last: range.inclusive.then_some(bound) });
        }
        let current = if range.reversed && !range.inclusive { self.binary_with(by, counter, 1) } else { counter };
        Ok(Term::word(ty, current))
    }

    pub fn end_loop(&mut self, labels: Loop) {
        self.bind(labels.next);
        if let Some(LoopData { header: Some(header), step }) = self.loops.pop() {
            if let Some(Step { counter, by, last }) = step {
                if let Some(last) = last {
                    let done = self.binary(BinaryOp::Eq, counter, last);
                    self.branch_word(done, false, labels.exit);
                }
                let next = self.binary_with(by, counter, 1);
                self.overwrite(&[counter], &[next]);
            }
            let pc = self.graph.code.len() as u32;
            match &mut self.graph.code[header as usize] {
                Instruction::Loop { end, .. } if self.reachable => *end = pc,
                never_repeated => *never_repeated = Instruction::Jump(self.labels.len() as u32),
            }
            self.labels.push(LabelData { pc: header + 1, used: true });
            self.leave(Instruction::Repeat(header));
        }
        self.bind(labels.exit);
    }

    pub(super) fn resolve_labels(&mut self) {
        for instruction in &mut self.graph.code {
            if let Instruction::Jump(target) | Instruction::Branch { otherwise: target, .. } = instruction {
                *target = self.labels[*target as usize].pc;
            }
        }
    }
}
