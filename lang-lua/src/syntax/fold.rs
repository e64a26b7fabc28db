//! Operations on constants that are done while parsing.
//!
//! What folds decides which `<const>` locals take no slot, which `debug.getlocal` shows. An operation that would fail
//! is left for run time, and so is one that gives a NaN or a floating zero, whose sign a constant must not lose.

use super::tree::{BinaryOp, Constant, UnaryOp};
use crate::numeric;

pub(super) fn unary(op: UnaryOp, operand: Constant) -> Option<Constant> {
    match (op, operand) {
        (UnaryOp::Not, _) => Some(Constant::Bool(!operand.is_true())),
        (UnaryOp::Negate, Constant::Int(int)) => Some(Constant::Int(int.wrapping_neg())),
        (UnaryOp::Negate, Constant::Float(float)) => ordinary(-float),
        (UnaryOp::BitNot, _) => Some(Constant::Int(!to_integer(operand)?)),
        _ => None,
    }
}

pub(super) fn binary(op: BinaryOp, left: Constant, right: Constant) -> Option<Constant> {
    use BinaryOp::*;
    match (op, left, right) {
        (And, ..) => left.is_true().then_some(right),
        (Or, ..) => (!left.is_true()).then_some(right),
        (BitAnd | BitOr | BitXor | ShiftLeft | ShiftRight, ..) => {
            on_integers(op, to_integer(left)?, to_integer(right)?)
        }
        (Add | Subtract | Multiply | Modulo | FloorDivide, Constant::Int(a), Constant::Int(b)) => on_integers(op, a, b),
        _ => on_floats(op, to_float(left)?, to_float(right)?),
    }
}

fn on_integers(op: BinaryOp, a: i64, b: i64) -> Option<Constant> {
    Some(Constant::Int(match op {
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Subtract => a.wrapping_sub(b),
        BinaryOp::Multiply => a.wrapping_mul(b),
        BinaryOp::Modulo if b != 0 => numeric::int_modulo(a, b),
        BinaryOp::FloorDivide if b != 0 => numeric::int_floor_divide(a, b),
        BinaryOp::BitAnd => a & b,
        BinaryOp::BitOr => a | b,
        BinaryOp::BitXor => a ^ b,
        BinaryOp::ShiftLeft => numeric::shift_left(a, b),
        BinaryOp::ShiftRight => numeric::shift_right(a, b),
        _ => return None,
    }))
}

fn on_floats(op: BinaryOp, a: f64, b: f64) -> Option<Constant> {
    ordinary(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Subtract => a - b,
        BinaryOp::Multiply => a * b,
        BinaryOp::Power => numeric::power(a, b),
        BinaryOp::Divide if b != 0.0 => a / b,
        BinaryOp::Modulo if b != 0.0 => numeric::float_modulo(a, b),
        BinaryOp::FloorDivide if b != 0.0 => (a / b).floor(),
        _ => return None,
    })
}

fn ordinary(float: f64) -> Option<Constant> {
    (float != 0.0 && !float.is_nan()).then_some(Constant::Float(float))
}

fn to_integer(constant: Constant) -> Option<i64> {
    match constant {
        Constant::Int(int) => Some(int),
        Constant::Float(float) => numeric::float_to_integer(float),
        _ => None,
    }
}

fn to_float(constant: Constant) -> Option<f64> {
    match constant {
        Constant::Int(int) => Some(int as f64),
        Constant::Float(float) => Some(float),
        _ => None,
    }
}
