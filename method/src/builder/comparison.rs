//! Comparisons. One is instructions only if the type's own operator is known to compare its words, and else a call.

use std::panic::catch_unwind;

use perigord_graph::{BinaryOp, Effects, Kind};

use super::{Builder, Built, Operator, Term};
use crate::host::host;
use crate::layout::Layout;
use crate::reflect::{PointerKind, Shape};
use crate::{Operand, Reflect, Shim};

/// The most values that a type may have for its operator to be tried on every pair.
const MAX_PROBED_VALUES: usize = 300;

fn is_equality(operator: Operator) -> bool {
    matches!(operator, Operator::Eq | Operator::Ne)
}

impl Builder {
    /// `own` runs the operator of the terms' type.
    pub fn compare(&mut self, operator: Operator, left: Term, right: Term, own: Shim) -> Built {
        let (mut a, mut b, mut ty) = (left.clone(), right.clone(), left.ty.clone());
        // References compare as their targets do.
        let mut depth = 0;
        while let Shape::Pointer { kind: PointerKind::Reference, target, .. } = ty.shape {
            (ty, depth) = (self.layouts.get(target), depth + 1);
        }
        if !(self.is_known(operator, &ty) || depth == 0 && self.agrees(operator, &ty, own)) {
            let (code, result) = (self.integer(operator as u64), self.layouts.get(bool::describe));
            let arguments = [self.scalar(u64::describe, code), left, right];
            let name = if is_equality(operator) { "PartialEq" } else { "PartialOrd" };
            return self.call_terms(host(name, own, Effects::Reads), &arguments, result);
        }
        for _ in 0..depth {
            (a, b) = (self.deref(a)?, self.deref(b)?);
        }
        let (a, b) = (self.words(&a)?, self.words(&b)?);
        let result = match ty.words.len() {
            1 if !is_equality(operator) || ty.words[0].kind == Kind::Word || ty.is_float() => {
                self.compare_words(operator, &ty, a[0], b[0])
            }
            _ => {
                let same = self.same_words(&ty, &a, &b);
                if operator == Operator::Eq { same } else { self.invert(same) }
            }
        };
        Ok(self.scalar(bool::describe, result))
    }

    /// The words of the variants that a value is not are zeros, so they compare equal.
    fn same_words(&mut self, ty: &Layout, a: &[Operand], b: &[Operand]) -> Operand {
        let mut all = None;
        for ((word, &a), &b) in ty.words.iter().zip(a).zip(b).skip(ty.nullable.into()) {
            let same = self.binary(if word.kind == Kind::Float { BinaryOp::FloatEq } else { BinaryOp::Eq }, a, b);
            all = Some(all.map_or(same, |all| self.binary(BinaryOp::And, all, same)));
        }
        all.unwrap_or_else(|| self.integer(1))
    }

    fn is_known(&mut self, operator: Operator, ty: &Layout) -> bool {
        let parts: Vec<_> = match &ty.shape {
            Shape::Pointer { kind: PointerKind::Heap, .. } => return is_equality(operator),
            Shape::Pointer { kind: PointerKind::Raw | PointerKind::NonNull, fat, .. } => {
                return is_equality(operator) || !fat;
            }
            _ if !ty.structural || !is_equality(operator) => return ty.is_scalar(),
            Shape::Struct(fields) => fields.iter().map(|field| field.ty).collect(),
            Shape::Array(element, _) => vec![*element],
            Shape::Enum { variants, .. } => variants.iter().flat_map(|it| &it.fields).map(|field| field.ty).collect(),
            _ => return false,
        };
        parts.into_iter().all(|part| {
            let part = self.layouts.get(part);
            self.is_known(operator, &part)
        })
    }

    /// Whether the type has few values, and its operator gives what the instructions would for every pair of them.
    fn agrees(&mut self, operator: Operator, ty: &Layout, own: Shim) -> bool {
        let key = (ty.id, operator as u64);
        if let Some(&agrees) = self.layouts.probed.get(&key) {
            return agrees;
        }
        let expected = |a: &[u64], b: &[u64]| {
            let order = || if ty.is_signed() { (a[0] as i64).cmp(&(b[0] as i64)) } else { a[0].cmp(&b[0]) };
            match operator {
                Operator::Eq => a == b,
                Operator::Ne => a != b,
                Operator::Lt => order().is_lt(),
                Operator::Le => order().is_le(),
                Operator::Gt => order().is_gt(),
                _ => order().is_ge(),
            }
        };
        let values = self.values_of(ty).filter(|_| is_equality(operator) || ty.words.len() == 1);
        let agrees = values.is_some_and(|values| {
            let mut buffer = Vec::new();
            let mut actual = |a: &[u64], b: &[u64]| {
                buffer.clear();
                buffer.extend([operator as u64].iter().chain(a).chain(b));
                let start = buffer.as_mut_ptr();
                // SAFETY: the buffer holds the operator and two valid values.
                catch_unwind(|| unsafe { own(start) }).ok().map(|()| buffer[0] != 0)
            };
            values.iter().all(|a| values.iter().all(|b| actual(a, b) == Some(expected(a, b))))
        });
        self.layouts.probed.insert(key, agrees);
        agrees
    }

    /// The words of every value of a type that has few. Only a variant's fields are known to take any value.
    fn values_of(&mut self, ty: &Layout) -> Option<Vec<Vec<u64>>> {
        let values = match &ty.shape {
            Shape::Bool => vec![vec![0], vec![1]],
            Shape::Enum { variants, .. } if ty.flat => {
                let mut values = Vec::new();
                for variant in variants {
                    let mut words = vec![0; ty.words.len()];
                    words[0] = variant.discriminant;
                    match &self.layouts.parts(ty, variant.name).ok()?.fields[..] {
                        [] => values.push(words),
                        [(_, field, start)] => {
                            for value in self.values_of(field)? {
                                words[*start..][..value.len()].copy_from_slice(&value);
                                values.push(words.clone());
                            }
                        }
                        _ => return None,
                    }
                }
                values
            }
            _ => return None,
        };
        (values.len() <= MAX_PROBED_VALUES).then_some(values)
    }

    pub(super) fn compare_words(&mut self, operator: Operator, ty: &Layout, a: Operand, b: Operand) -> Operand {
        let [equal, less, at_most] = match (ty.is_float(), ty.is_signed()) {
            (true, _) => [BinaryOp::FloatEq, BinaryOp::FloatLt, BinaryOp::FloatLe],
            (_, true) => [BinaryOp::Eq, BinaryOp::Lt, BinaryOp::Le],
            _ => [BinaryOp::Eq, BinaryOp::UnsignedLt, BinaryOp::UnsignedLe],
        };
        match operator {
            Operator::Lt => self.binary(less, a, b),
            Operator::Le => self.binary(at_most, a, b),
            Operator::Gt => self.binary(less, b, a),
            Operator::Ge => self.binary(at_most, b, a),
            Operator::Ne if ty.is_float() => {
                let same = self.binary(equal, a, b);
                self.invert(same)
            }
            Operator::Ne => self.binary(BinaryOp::Ne, a, b),
            _ => self.binary(equal, a, b),
        }
    }
}
