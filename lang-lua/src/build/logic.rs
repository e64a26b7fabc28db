//! Conditions, and values that are put in a register.
//!
//! PUC Lua turns `and`, `or` and `not` into tests of the *leaves* under them, each of which either jumps or goes on to the
//! next leaf. Which lines a hook hears of depends on where those jumps land.

use std::cell::Cell;

use perigord_runtime::Operand;

use super::Builder;
use crate::inspect::marks::{Guard, Step};
use crate::nodes::logic::{Choice, Not, ShortCircuit};
use crate::nodes::operands::OwnLine;
use crate::syntax::tree::{BinaryOp, Constant, Expr, ExprKind, Guarded, LocalId, UnaryOp, Variable};

/// Where a value goes.
#[derive(Clone, Copy, Default)]
pub(super) struct Destination {
    /// The next free register, if there is none.
    pub(super) local: Option<LocalId>,
    /// Whether the next instruction may be a jump.
    pub(super) jump_follows: bool,
}

/// Where a leaf's jump lands.
#[derive(Clone, Copy)]
enum Landing {
    Operation,
    /// Perhaps on another jump, which it then skips.
    Jump,
    /// Where the value of the whole is made, on this line.
    Value(u32, Destination),
}

/// What is done with the last leaf.
#[derive(Clone, Copy)]
enum Use {
    Test { line: u32, jumps_when: bool },
    Value(u32, Destination),
}

/// The surroundings of a part of an expression.
#[derive(Clone, Copy)]
struct Context<'a> {
    last: Use,
    /// For the jumps that find the part false, and true.
    landings: [Landing; 2],
    /// The lines of the outermost `not` that applies to the last leaf, and of the innermost if there are several.
    negations: [Option<u32>; 2],
    /// Whether a `not` is anywhere above, so that a jump carries no value.
    is_negated: bool,
    /// Set once a jump has left the whole without a value, so that a boolean must be loaded.
    loads_boolean: &'a Cell<bool>,
}

impl<'a> Context<'a> {
    fn new(last: Use, landings: [Landing; 2], loads_boolean: &'a Cell<bool>) -> Self {
        Context { last, landings, negations: [None; 2], is_negated: false, loads_boolean }
    }

    /// Of the left operand of `or`, which jumps when it is true, or of `and`.
    fn left(mut self, jumps_when: bool, line: u32) -> Self {
        self.landings[usize::from(!jumps_when)] = Landing::Operation;
        Context { last: Use::Test { line, jumps_when }, negations: [None; 2], ..self }
    }

    fn negated(mut self, line: u32) -> Self {
        if let Use::Test { jumps_when, .. } = &mut self.last {
            *jumps_when = !*jumps_when;
        }
        self.landings.reverse();
        self.negations[usize::from(self.negations[0].is_some())] = Some(line);
        Context { is_negated: true, ..self }
    }
}

impl Builder<'_> {
    pub(super) fn value(&mut self, expr: &Expr, destination: Destination) -> Operand {
        let (line, loads_boolean) = (expr.use_line(), Cell::new(false));
        let landings = [Landing::Value(line, destination); 2];
        let operand = self.part(expr, Context::new(Use::Value(line, destination), landings, &loads_boolean));
        self.carrying_marks(operand)
    }

    /// `jump_follows` tells whether what runs next may start with a jump, when the condition is false and when it is true.
    pub(super) fn condition(&mut self, parts: &Guarded, jumps_when: bool, jump_follows: [bool; 2]) -> Operand {
        let landings = jump_follows.map(|follows| if follows { Landing::Jump } else { Landing::Operation });
        let last = Use::Test { line: parts.test_line, jumps_when };
        let start = self.start(parts.span);
        let operand = self.part(&parts.condition, Context::new(last, landings, &Cell::new(false)));
        self.nils = None;
        self.tag_condition(operand, start)
    }

    fn part(&mut self, expr: &Expr, context: Context<'_>) -> Operand {
        match &expr.kind {
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), pair) => {
                self.logical(pair, *op == BinaryOp::Or, expr.line, context)
            }
            ExprKind::Unary(UnaryOp::Not, inner) => {
                let operand = self.part(inner, context.negated(expr.line));
                self.node(Not { operand })
            }
            _ => self.leaf(expr, context),
        }
    }

    fn logical(&mut self, [left, right]: &[Expr; 2], is_or: bool, line: u32, context: Context<'_>) -> Operand {
        let tested = context.left(is_or, line);
        if let (true, ExprKind::Binary(BinaryOp::And, pair)) = (is_or, &left.kind) {
            let condition = self.part(&pair[0], tested.left(false, left.line));
            let chosen = self.conditionally(|builder| builder.part(&pair[1], tested));
            let otherwise = self.conditionally(|builder| builder.part(right, context));
            let (holds, chosen_is_true) = Default::default();
            return self.node(Choice { condition, chosen, otherwise, holds, chosen_is_true });
        }
        let left = self.part(left, tested);
        let right = self.conditionally(|builder| builder.part(right, context));
        self.node(ShortCircuit { decides_when: is_or, left, right, left_is_true: Default::default() })
    }

    fn leaf(&mut self, expr: &Expr, context: Context<'_>) -> Operand {
        let (operand, is_comparison) = match &expr.kind {
            ExprKind::Binary(op, pair) if op.is_comparison() => (self.binary(*op, pair, expr.line), true),
            _ => (self.operand(expr), false),
        };
        // `not` is folded into a constant or a comparison.
        let negations = if is_comparison || expr.constant().is_some() { [None; 2] } else { context.negations };
        negations[1].into_iter().for_each(|line| self.operation(line));
        match context.last {
            Use::Test { jumps_when, .. } if expr.constant().is_some_and(|known| known.is_true() != jumps_when) => {
                operand
            }
            Use::Test { line, jumps_when } => {
                if !is_comparison {
                    self.operation(line);
                }
                let Some((step, line)) = self.landing(context, jumps_when, is_comparison) else { return operand };
                let has_node = !matches!(expr.kind, ExprKind::Constant(_) | ExprKind::Variable(_));
                let operand = if has_node { operand } else { self.node(OwnLine { operand }) };
                self.guarded_step(step, line, if jumps_when { Guard::IfTrue } else { Guard::IfFalse });
                operand
            }
            Use::Value(line, destination) => {
                match negations[0] {
                    Some(line) => self.operation(line),
                    None if is_comparison => self.operation(line),
                    None => self.put(expr, line, destination.local),
                }
                if context.loads_boolean.get() && !is_comparison {
                    self.operation(line);
                    if destination.jump_follows {
                        self.step(Step::Branch, line);
                    }
                }
                operand
            }
        }
    }

    /// What a leaf's jump means to a hook, if anything.
    fn landing(&self, context: Context<'_>, truth: bool, is_comparison: bool) -> Option<(Step, u32)> {
        match context.landings[usize::from(truth)] {
            Landing::Value(line, _) if is_comparison || context.is_negated => {
                context.loads_boolean.set(true);
                (self.trail.line != Some(line)).then_some((Step::Operation, line))
            }
            Landing::Value(_, Destination { jump_follows: true, .. }) | Landing::Jump => Some((Step::Branch, 0)),
            Landing::Value(..) | Landing::Operation => None,
        }
    }

    /// Notes the instruction that puts a value in its register, unless the one that made it could do so.
    fn put(&mut self, expr: &Expr, line: u32, local: Option<LocalId>) {
        let moves = match &expr.kind {
            ExprKind::Constant(Constant::Nil) => {
                return self.load_nils(local.map(|local| self.function.local(local).position.into()), 1, line);
            }
            ExprKind::Constant(_) => true,
            &ExprKind::Variable(Variable::Local(source)) => Some(source) != local,
            ExprKind::Call(_)
            | ExprKind::Table(_)
            | ExprKind::Packed { .. }
            | ExprKind::Function(_)
            | ExprKind::Concat(_) => local.is_some(),
            ExprKind::First(inner) => local.is_some() && matches!(inner.kind, ExprKind::Call(_)),
            _ => false,
        };
        if moves {
            self.operation(line);
        }
    }
}
