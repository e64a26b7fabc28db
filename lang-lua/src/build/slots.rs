//! A bound on the slots that a function's frame holds, which is needed before the function has nodes.

use crate::syntax::packed::MAX_PLAIN_FIELDS;
use crate::syntax::tree::{Block, Expr, ExprKind, Function, Guarded, Stat, StatKind};

/// The function, the hidden slots, and what a metamethod call or a probe pushes above the deepest operand.
const OVERHEAD: usize = 16;

pub(super) fn bound(function: &Function) -> usize {
    let locals = function.locals.iter().map(|local| usize::from(local.position) + 1).max().unwrap_or(0);
    OVERHEAD + locals + block(&function.body)
}

fn block(block: &Block) -> usize {
    block.statements.iter().map(statement).max().unwrap_or(0)
}

fn guarded(parts: &Guarded) -> usize {
    expression(&parts.condition).max(block(&parts.body))
}

fn statement(statement: &Stat) -> usize {
    match &statement.kind {
        StatKind::Local { values, .. } | StatKind::Return(values) => list(values),
        StatKind::Assign { targets, values } => 2 * targets.len() + list(targets) + list(values),
        StatKind::Call(call) => expression(call),
        StatKind::Do(body) => block(body),
        StatKind::While(parts) | StatKind::Repeat(parts) => guarded(parts),
        StatKind::If { arms, otherwise } => arms.iter().map(guarded).chain(otherwise.map(block)).max().unwrap_or(0),
        StatKind::NumericFor(parts) | StatKind::GenericFor(parts) => list(parts.values).max(block(&parts.body)),
        StatKind::LocalFunction(..) | StatKind::Break | StatKind::Goto(_) | StatKind::Label(_) => 0,
    }
}

fn deepest<'a>(expressions: impl IntoIterator<Item = &'a Expr<'a>>) -> usize {
    expressions.into_iter().map(expression).max().unwrap_or(0)
}

fn list(items: &[Expr]) -> usize {
    items.len() + deepest(items)
}

fn expression(expr: &Expr) -> usize {
    match expr.kind {
        ExprKind::Index(pair) | ExprKind::Binary(_, pair) => 1 + deepest(pair),
        ExprKind::Call(call) => expression(&call.callee).max(2 + list(call.arguments)),
        ExprKind::Table(fields) | ExprKind::Packed { holes: fields, .. } => {
            let parts = fields.iter().flat_map(|field| field.key.iter().chain([&field.value]));
            2 + fields.len().min(MAX_PLAIN_FIELDS) + deepest(parts)
        }
        ExprKind::Unary(_, operand) | ExprKind::First(operand) => expression(operand),
        ExprKind::Concat(parts) => list(parts),
        ExprKind::Chain(links) => 1 + deepest(links),
        ExprKind::Constant(_)
        | ExprKind::Vararg
        | ExprKind::Variable(_)
        | ExprKind::Function(_)
        | ExprKind::Previous => 0,
    }
}
