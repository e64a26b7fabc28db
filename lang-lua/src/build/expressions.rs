//! Choosing the node for each expression.

use std::marker::PhantomData;

use perigord_runtime::{ElementRead, FieldRead, Gc, Operand, Str, Value};

use super::Builder;
use super::logic::Destination;
use super::sites::MAX_SMALL_INDEX;
use crate::event::Event;
use crate::inspect::{Operation, SiteName};
use crate::nodes::arithmetic::{Arithmetic, ArithmeticCases};
use crate::nodes::calls::{self, Callee, Invocation, Method};
use crate::nodes::comparison::{Compare, CompareCases, Equal, EqualCases, Is};
use crate::nodes::functions::{NewClosure, Origin};
use crate::nodes::indexing::{GetElement, GetField, GetUpvalueField, Lookup};
use crate::nodes::operands::{Chain, List, Operands, Pair, Previous};
use crate::nodes::strings::{Concat, ConcatCases, ConcatTwo, Length, LengthCases};
use crate::nodes::variables::Vararg;
use crate::numeric::{self, Operator, Order};
use crate::syntax::tree::{BinaryOp, Call, Constant, Expr, ExprKind, FunctionId, StringId, UnaryOp, Variable};

pub(super) fn nil() -> Operand {
    Operand::constant(Value::NIL)
}

/// The items of a list that give one value each, and the last one if it gives all of its values.
pub(super) fn split_open<'a>(items: &'a [Expr<'a>]) -> (&'a [Expr<'a>], Option<&'a Expr<'a>>) {
    match items.split_last() {
        Some((last, fixed)) if last.is_multiple() => (fixed, Some(last)),
        _ => (items, None),
    }
}

/// Whether PUC Lua would use the operand where it is, and so read it only when the operation runs.
pub(super) fn waits(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Constant(_) | ExprKind::Variable(Variable::Local(_)))
}

/// Whether the object is an upvalue that PUC Lua loads once it has computed the key.
pub(super) fn follows_key(object: &Expr, key: &Expr) -> bool {
    matches!(object.kind, ExprKind::Variable(Variable::Upvalue(_))) && !waits(key)
}

/// Whether PUC Lua loads a constant operand into a register before it computes the right operand, and whether it does so
/// afterwards. Its instructions can hold some constants themselves.
fn constant_loads(op: BinaryOp, left: Option<Constant>, right: Option<Constant>) -> [bool; 2] {
    use BinaryOp::*;
    let is_numeral = |operand| matches!(operand, Some(Constant::Int(_) | Constant::Float(_)));
    let is_integer = |operand| matches!(operand, Some(Constant::Int(_)));
    let is_tiny = |operand| match operand {
        Some(Constant::Int(int)) => (-127..=128).contains(&int),
        Some(Constant::Float(float)) => float.fract() == 0.0 && (-127.0..=128.0).contains(&float),
        _ => false,
    };
    let is_shift = |operand| is_integer(operand) && is_tiny(operand);
    let (holds_left, holds_right) = match op {
        Equal | NotEqual | And | Or => return [false; 2],
        Less | LessEqual | Greater | GreaterEqual => return [!is_tiny(left), false],
        Add | Multiply => (is_numeral(left), is_numeral(right)),
        BitAnd | BitOr | BitXor => (is_integer(left), is_integer(right)),
        ShiftLeft => (is_shift(left), matches!(right, Some(Constant::Int(-127..=127)))),
        ShiftRight => (false, is_shift(right)),
        Subtract | Modulo | Power | Divide | FloorDivide => (false, is_numeral(right)),
    };
    [!is_numeral(left), is_numeral(left) && !holds_left || right.is_some() && (holds_left || !holds_right)]
}

impl Builder<'_> {
    pub(super) fn operand(&mut self, expr: &Expr) -> Operand {
        let line = expr.line;
        match &expr.kind {
            &ExprKind::Constant(constant) => Operand::constant(self.constant(constant)),
            &ExprKind::Variable(variable) => {
                if matches!(variable, Variable::Upvalue(_)) {
                    self.operation(line);
                }
                self.variable(variable)
            }
            ExprKind::Vararg => {
                self.operation(line);
                self.node(Vararg { slot: self.layout.vararg_slot(), is_long: Default::default() })
            }
            ExprKind::Function(_) => self.named_operand(expr, None),
            ExprKind::Index(pair) => self.index(&pair[0], &pair[1], line),
            ExprKind::Call(call) => match call.method {
                None => {
                    let node = self.function_call(call, line);
                    self.node(node)
                }
                Some(method) => {
                    let node = self.method_call(call, method, line);
                    self.node(node)
                }
            },
            ExprKind::Table(fields) => self.table(fields, line, expr.use_line()),
            &ExprKind::Packed { start, holes } => self.packed_table(start, holes, line),
            ExprKind::Unary(UnaryOp::Not, _) => self.item(expr),
            ExprKind::Binary(op, _) if op.is_comparison() || matches!(op, BinaryOp::And | BinaryOp::Or) => {
                self.item(expr)
            }
            ExprKind::Unary(op, operand) => self.unary(*op, operand, line),
            ExprKind::Binary(op, pair) => self.binary(*op, pair, line),
            ExprKind::Concat(parts) => self.concatenation(parts, line),
            ExprKind::First(inner) => self.operand(inner),
            ExprKind::Chain(links) => {
                let links = self.nodes.slice(links.iter().map(|link| self.operand(link)));
                self.node(Chain { links })
            }
            ExprKind::Previous => self.node(Previous { _size: 0 }),
        }
    }

    /// A variable, whose reading is part of the operation that uses it.
    pub(super) fn variable(&mut self, variable: Variable) -> Operand {
        match variable {
            Variable::Local(local) if self.function.local(local).captured => Operand::variable_in(self.slot(local)),
            Variable::Local(local) => Operand::local(self.slot(local)),
            Variable::Upvalue(index) => Operand::capture(index.into()),
        }
    }

    /// An item of a list.
    pub(super) fn item(&mut self, expr: &Expr) -> Operand {
        self.named_operand(expr, None)
    }

    /// An item that is stored under a name, which a function takes as its own in the engine's traces.
    pub(super) fn named_operand(&mut self, expr: &Expr, name: Option<StringId>) -> Operand {
        if let ExprKind::Function(function) = expr.kind {
            self.operation(expr.line);
            return self.node(self.closure(function, name));
        }
        self.value(expr, Destination::default())
    }

    /// An operand that PUC Lua loads into a register if it is a constant.
    pub(super) fn loaded(&mut self, expr: &Expr) -> Operand {
        if expr.constant().is_some() {
            self.operation(expr.line);
        }
        self.operand(expr)
    }

    pub(super) fn key(&mut self, key: &Expr) -> Operand {
        let is_small = matches!(key.constant(), Some(Constant::Int(0..=MAX_SMALL_INDEX)));
        if is_small || self.field_name(key).is_some() { self.operand(key) } else { self.loaded(key) }
    }

    pub(super) fn closure(&self, function: FunctionId, name: Option<StringId>) -> NewClosure {
        let name = name.map_or(&b"function"[..], |name| self.loaded.chunk.string(name));
        let origins = self.loaded.chunk.function(function).upvalues.iter().map(|upvalue| match upvalue.origin {
            Variable::Local(local) => Origin { is_local: true, index: self.slot(local) },
            Variable::Upvalue(index) => Origin { is_local: false, index: index.into() },
        });
        NewClosure {
            target: super::target(self.nodes, self.loaded, function, name),
            origins: self.nodes.slice(origins),
        }
    }

    fn pair(&mut self, op: BinaryOp, left: &Expr, right: &Expr) -> Pair {
        let [loads_first, loads_last] = constant_loads(op, left.constant(), right.constant());
        let first = if loads_first { self.loaded(left) } else { self.operand(left) };
        let pair = Pair { left_waits: waits(left), left: first, right: self.operand(right) };
        if loads_last {
            self.operation(right.use_line());
        }
        pair
    }

    /// An object and its computed key.
    pub(super) fn place(&mut self, object: &Expr, key: &Expr) -> Pair {
        if !follows_key(object, key) {
            return Pair { left_waits: waits(object), left: self.loaded(object), right: self.key(key) };
        }
        let right = self.operand(key);
        Pair { left_waits: true, left: self.operand(object), right }
    }

    pub(super) fn list(&mut self, items: &[Expr]) -> List {
        let (fixed, open) = split_open(items);
        let fixed = self.nodes.slice(fixed.iter().map(|item| self.item(item)));
        List {
            fixed,
            is_open: open.is_some(),
            varies: Default::default(),
            is_long: Default::default(),
            last: open.map_or_else(nil, |last| self.item(last)),
        }
    }

    /// The key, if it can be the name of a field.
    pub(super) fn field_name(&self, key: &Expr) -> Option<Gc<Str>> {
        match key.constant()? {
            Constant::String(name) => Some(self.string(name)).filter(|name| name.is_short()),
            _ => None,
        }
    }

    fn index(&mut self, object: &Expr, key: &Expr, line: u32) -> Operand {
        let operation = Operation::Event(Event::Index);
        let Some(name) = self.field_name(key) else {
            let place = self.place(object, key);
            let lookup = Lookup::new(ElementRead::default(), self.operation_site(line, operation, &[object]));
            return self.node(GetElement { place, lookup });
        };
        if let ExprKind::Variable(Variable::Upvalue(upvalue)) = object.kind {
            let lookup = Lookup::new(FieldRead::new(name), self.operation_site(line, operation, &[object]));
            return self.node(GetUpvalueField { upvalue: upvalue.into(), lookup });
        }
        let operand = self.loaded(object);
        let lookup = Lookup::new(FieldRead::new(name), self.operation_site(line, operation, &[object]));
        self.node(GetField { object: operand, lookup })
    }

    pub(super) fn function_call(&mut self, call: &Call, line: u32) -> calls::Call<Operand> {
        let callee = self.item(&call.callee);
        let arguments = self.arguments(call, line);
        self.call(callee, self.name_of(&call.callee), arguments, line)
    }

    pub(super) fn method_call(&mut self, call: &Call, method: (StringId, u32), line: u32) -> calls::Call<Method> {
        let receiver = self.operand(&call.callee);
        let site = self.operation_site(method.1, Operation::Event(Event::Index), &[&call.callee]);
        let lookup = Lookup::new(FieldRead::new(self.string(method.0)), site);
        let arguments = match *call.arguments {
            [] => self.arguments(call, line),
            _ => self.later(|builder| builder.arguments(call, line)),
        };
        self.call(Method { receiver, lookup }, Some(SiteName::Method(method.0)), arguments, line)
    }

    fn arguments(&mut self, call: &Call, line: u32) -> List {
        let arguments = self.list(call.arguments);
        self.operation(line);
        arguments
    }

    /// The call's site is the last one made.
    fn call<C: Callee>(&mut self, callee: C, name: Option<SiteName>, arguments: List, line: u32) -> calls::Call<C> {
        let invocation = Invocation::new(self.site(line, Operation::Call, &[name]));
        calls::Call { is_tail: false, callee, arguments, invocation }
    }

    fn event_site(&mut self, event: Event, operands: &[&Expr], line: u32) -> u32 {
        self.operation_site(line, Operation::Event(event), operands)
    }

    fn unary(&mut self, op: UnaryOp, inner: &Expr, line: u32) -> Operand {
        let operand = self.loaded(inner);
        match op {
            UnaryOp::Not => unreachable!("`not` is built as logic"),
            UnaryOp::Length => {
                let cases = LengthCases::new(self.event_site(Event::Length, &[inner], line));
                self.node(Length { operand, cases })
            }
            UnaryOp::Negate => self.arithmetic::<numeric::Negate, _>(operand, &[inner], line),
            UnaryOp::BitNot => self.arithmetic::<numeric::BitNot, _>(operand, &[inner], line),
        }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, [left, right]: &[Expr; 2], line: u32) -> Operand {
        let build = match op {
            BinaryOp::Add => Self::arithmetic::<numeric::Add, Pair>,
            BinaryOp::Subtract => Self::arithmetic::<numeric::Subtract, Pair>,
            BinaryOp::Multiply => Self::arithmetic::<numeric::Multiply, Pair>,
            BinaryOp::Modulo => Self::arithmetic::<numeric::Modulo, Pair>,
            BinaryOp::Power => Self::arithmetic::<numeric::Power, Pair>,
            BinaryOp::Divide => Self::arithmetic::<numeric::Divide, Pair>,
            BinaryOp::FloorDivide => Self::arithmetic::<numeric::FloorDivide, Pair>,
            BinaryOp::BitAnd => Self::arithmetic::<numeric::BitAnd, Pair>,
            BinaryOp::BitOr => Self::arithmetic::<numeric::BitOr, Pair>,
            BinaryOp::BitXor => Self::arithmetic::<numeric::BitXor, Pair>,
            BinaryOp::ShiftLeft => Self::arithmetic::<numeric::ShiftLeft, Pair>,
            BinaryOp::ShiftRight => Self::arithmetic::<numeric::ShiftRight, Pair>,
            BinaryOp::Less => Self::order::<numeric::Less, false>,
            BinaryOp::LessEqual => Self::order::<numeric::LessEqual, false>,
            BinaryOp::Greater => Self::order::<numeric::Less, true>,
            BinaryOp::GreaterEqual => Self::order::<numeric::LessEqual, true>,
            BinaryOp::Equal | BinaryOp::NotEqual => return self.equality(left, right, op == BinaryOp::NotEqual, line),
            BinaryOp::And | BinaryOp::Or => unreachable!("`and` and `or` are built as logic"),
        };
        let operands = self.pair(op, left, right);
        build(self, operands, &[left, right], line)
    }

    fn arithmetic<O: Operator, P: Operands>(&mut self, operands: P, syntax: &[&Expr], line: u32) -> Operand {
        let cases = ArithmeticCases::new(self.event_site(O::EVENT, syntax, line));
        self.node(Arithmetic::<O, P> { operands, cases, operator: PhantomData })
    }

    fn order<O: Order, const SWAPPED: bool>(&mut self, operands: Pair, _syntax: &[&Expr], line: u32) -> Operand {
        let cases = CompareCases::new(self.event_site(O::EVENT, &[], line), SWAPPED);
        self.node(Compare::<O> { operands, cases, order: PhantomData })
    }

    fn equality(&mut self, left: &Expr, right: &Expr, negated: bool, line: u32) -> Operand {
        for (other, side) in [(left, right), (right, left)] {
            let constant = match side.constant() {
                Some(constant @ (Constant::Nil | Constant::Bool(_))) => Some(self.constant(constant)),
                _ => self.field_name(side).map(Value::str),
            };
            if let Some(constant) = constant {
                let operand = self.operand(other);
                self.operation(line);
                return self.node(Is { operand, constant, negated });
            }
        }
        let operands = self.pair(BinaryOp::Equal, left, right);
        let cases = EqualCases::new(self.event_site(Event::Equal, &[], line), negated);
        self.node(Equal { operands, cases })
    }

    fn concatenation(&mut self, parts: &[Expr], line: u32) -> Operand {
        let first = self.item(&parts[0]);
        if let [left, right] = parts {
            let left_waits = left.constant().is_some() && first.is_simple();
            let operands = Pair { left_waits, left: first, right: self.item(right) };
            let cases = ConcatCases::new(self.event_site(Event::Concat, &[left, right], line));
            return self.node(ConcatTwo { operands, cases });
        }
        let others = self.nodes.slice(parts[1..].iter().map(|part| self.item(part)));
        let site = self.operation_site(line, Operation::Event(Event::Concat), &parts.iter().collect::<Vec<_>>());
        self.node(Concat { first, others, site, general: Default::default() })
    }
}
