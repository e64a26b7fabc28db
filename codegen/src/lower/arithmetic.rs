//! Arithmetic: which operand goes where, and which sums are addresses in disguise.

use perigord_graph::{BinaryOp, Block, Kind, Op, UnaryOp, Value, Width};

use super::Lowering;
use crate::lir::{Address, Arg, Base, Inst, Reg};
use crate::machine::{ImmediateUse, Machine};

/// How many instructions may lie between a guard against overflow and the arithmetic that it takes over.
const OVERFLOW_WINDOW: usize = 8;

pub(super) fn commutes(op: BinaryOp) -> bool {
    use BinaryOp::*;
    matches!(op, Add | Mul | And | Or | Xor | Eq | Ne | AddOverflows | MulOverflows | FloatAdd | FloatMul | FloatEq)
}

impl<M: Machine> Lowering<'_, M> {
    pub(super) fn unary(&mut self, dst: Reg, op: UnaryOp, operand: Value) {
        let origin = self.uncast(operand);
        let inst = match op {
            UnaryOp::BitsToFloat | UnaryOp::FloatToBits | UnaryOp::Extend(Width::Word | Width::Float) => {
                Inst::Copy { dst, src: self.reg(origin, self.usages.kind(self.graph, origin)) }
            }
            _ => Inst::Unary { op, dst, src: self.reg(operand, op.operand_kind()) },
        };
        self.emit(inst);
    }

    pub(super) fn binary(&mut self, dst: Reg, op: BinaryOp, left: Value, right: Value) {
        use BinaryOp::*;
        if matches!(op, Div | Rem | UnsignedDiv | UnsignedRem)
            && let Some(divisor) = self.constant(right)
        {
            let dividend = self.reg(left, Kind::Word);
            return self.divide_by_constant(dst, op, dividend, divisor);
        }
        if op == Add
            && let Some(address) = self.scaled_sum(left, right).or_else(|| self.scaled_sum(right, left))
        {
            return self.emit(Inst::AddressOf { dst, address });
        }
        let (left, right) = self.operands(op, left, right);
        self.emit(Inst::Binary { op, dst, left, right });
    }

    fn scaled_sum(&mut self, base: Value, scaled: Value) -> Option<Address> {
        let (index, shift) = self.scaled(scaled).filter(|_| self.usages[scaled].computing == 1)?;
        (self.constant(base).is_none() && shift <= M::MAX_SUM_SHIFT).then(|| Address {
            base: Base::Reg(self.reg(base, Kind::Word)),
            index: Some((self.reg(index, Kind::Word), shift)),
            offset: 0,
        })
    }

    pub(super) fn operands(&mut self, op: BinaryOp, mut left: Value, mut right: Value) -> (Reg, Arg) {
        if commutes(op) && self.preference_for_right(left) > self.preference_for_right(right) {
            std::mem::swap(&mut left, &mut right);
        }
        let kind = op.operand_kind();
        (self.reg(left, kind), self.arg(right, kind, ImmediateUse::Operand(op)))
    }

    /// The right operand may be a constant or memory. The left may be overwritten, so it had better die here.
    fn preference_for_right(&self, value: Value) -> u8 {
        let usage = &self.usages[value];
        match self.graph.ops[value] {
            _ if self.constant(value).is_some() => 5,
            _ if self.foldable_word(value).is_some() => 4,
            _ if usage.within as usize != self.within => 3,
            _ if usage.computing > 1 => 2,
            Op::Param(_) => 0,
            _ => 1,
        }
    }

    /// Finds the guards against overflow that can compute the result too.
    pub(super) fn pair_overflow_checks(&mut self, block: Block) {
        let (ops, body) = (&self.graph.ops, &self.graph.blocks[block].body);
        for (position, &guard) in body.iter().enumerate() {
            let Op::Guard { condition, expected: false, .. } = ops[guard] else { continue };
            let (op, a, b) = match ops[condition] {
                Op::Binary(BinaryOp::AddOverflows, a, b) => (BinaryOp::Add, a, b),
                Op::Binary(BinaryOp::SubOverflows, a, b) => (BinaryOp::Sub, a, b),
                Op::Binary(BinaryOp::MulOverflows, a, b) => (BinaryOp::Mul, a, b),
                _ => continue,
            };
            let computes = |value: &&Value| match ops[**value] {
                Op::Binary(found, x, y) => found == op && ((x, y) == (a, b) || (commutes(op) && (y, x) == (a, b))),
                _ => false,
            };
            let before = &body[position.saturating_sub(OVERFLOW_WINDOW)..position];
            // An earlier result can wait for the guard if only conditions lie between them. The guard's own state
            // may still mention it, and then gets a recipe.
            let is_overflow_test = |value: &Value| *value == condition;
            let earlier = before.iter().rev().find(|value| !is_overflow_test(value)).filter(computes);
            let result = body[position + 1..].iter().take(OVERFLOW_WINDOW).find(computes).or(earlier);
            if let Some(&result) = result
                && self.uncast(a) != self.uncast(b)
                && self.usages[result].computing > 0
                && !self.checked.contains_key(&result)
            {
                self.checked.extend([(guard, result), (result, guard)]);
            }
        }
    }
}
