//! Choosing the nodes for loops.

use std::ops::Range;

use perigord_runtime::{Loop, Operand, Value};

use super::Builder;
use super::blocks::{Built, Ending};
use super::jumps::{OpenBlock, may_start_with_jump};
use crate::inspect::marks::{Probe, Role, Step};
use crate::inspect::{Operation, SiteName};
use crate::nodes::calls::Invocation;
use crate::nodes::generic_for::{GenericFor, GenericPass};
use crate::nodes::loops::WhilePass;
use crate::nodes::numeric_for::{NumericFor, NumericPass};
use crate::syntax::tree::{Constant, Expr, For, GENERIC_FOR_STATE, Guarded, LocalId, NUMERIC_FOR_STATE};

impl Builder<'_> {
    pub(super) fn while_loop(&mut self, parts: &Guarded, end_line: u32) -> Built {
        self.open_loop(false);
        let entered = may_start_with_jump(parts.body.statements, true);
        let condition = self.condition(parts, false, [self.jump_follows, entered]);
        let (body, opening) = (self.block(&parts.body, true), self.trail.opening.clone());
        let after = self.marks(|builder| {
            builder.step(Step::Jump, parts.body.last_line);
            builder.step(Step::Back, parts.body.last_line);
            builder.repeat_marks(opening);
        });
        // Only a `break` leads to the instruction at the end.
        self.close_loop(end_line);
        self.conditional_loop(condition, body, after, parts.test_line)
    }

    pub(super) fn repeat_loop(&mut self, parts: &Guarded) -> Built {
        self.open_loop(false);
        let body = self.block_with(Vec::new(), &parts.body, Ending::Until(parts, self.jump_follows), false);
        let after = self.marks(|builder| builder.step(Step::Back, parts.test_line));
        self.trail.closing = self.close_loop(parts.test_line);
        self.conditional_loop(Operand::constant(Value::TRUE), body, after, parts.test_line)
    }

    fn conditional_loop(&mut self, condition: Operand, body: Built, after: Range<u32>, line: u32) -> Built {
        let site = self.site(line, Operation::Other, &[]);
        self.probe(&body, Probe { site, ticks: 1, after, ..Probe::default() });
        self.add(Loop::new(self.thread(), site, WhilePass { condition, goes_on: Default::default(), body }))
    }

    /// Gives the body, and the site between passes. The hidden locals are in scope.
    fn for_body(&mut self, parts: &For, hidden: u8, line: u32) -> (Built, u32) {
        let (is_generic, outer_local) = (hidden == GENERIC_FOR_STATE, self.innermost_local);
        let first = LocalId(parts.first.0 + u32::from(hidden));
        let closes = self.any_is_captured(first, parts.variables);
        self.open_loop(is_generic);
        self.blocks.push(OpenBlock { outer_locals: self.local_count(), closes, jump_follows: false });
        let captures = self.declare_all(first, parts.variables);
        let body = self.block_with(captures, &parts.body, Ending::Nothing, false);
        self.blocks.pop();
        self.innermost_local = outer_local;
        let after = self.marks(|builder| {
            if closes {
                builder.operation(parts.body.last_line);
            }
            builder.operation(line);
        });
        // The iterator is called below the body, so even the first pass starts with a jump back.
        let before = if is_generic { self.marks(|builder| builder.step(Step::Back, line)) } else { 0..0 };
        let role = if is_generic { Role::Plain } else { Role::NumericForBody };
        let site = self.site(line, Operation::Other, &[]);
        self.probe(&body, Probe { site, ticks: 1, before, after, role });
        (body, site)
    }

    pub(super) fn numeric_for(&mut self, parts: &For, line: u32) -> Built {
        let (slot, outer_local) = (self.top(), self.innermost_local);
        let (start, limit) = (self.item(&parts.values[0]), self.item(&parts.values[1]));
        let step = parts.values.get(2).map_or(Operand::constant(Value::int(1)), |step| self.item(step));
        if parts.values.len() == 2 {
            self.operation(parts.values[1].use_line());
        }
        let known_step = match parts.values.get(2).map_or(Some(Constant::Int(1)), Expr::constant) {
            Some(Constant::Int(step)) => step,
            _ => 0,
        };
        let site = self.operation_site(parts.do_line, Operation::Other, &[]);
        self.declare_all(parts.first, NUMERIC_FOR_STATE);
        let (body, between) = self.for_body(parts, NUMERIC_FOR_STATE, line);
        self.innermost_local = outer_local;
        self.trail.closing = self.close_loop(parts.end_line);
        let ([counts, steps_by_float, skipped, converts, parses, refused], goes_on) = Default::default();
        let passes =
            Loop::new(self.thread(), between, NumericPass { slot, known_step, counts, steps_by_float, goes_on, body });
        self.add(NumericFor { start, limit, step, site, skipped, converts, parses, refused, passes })
    }

    pub(super) fn generic_for(&mut self, parts: &For, line: u32) -> Built {
        let (slot, outer_local) = (self.top(), self.innermost_local);
        let last_line = parts.values.last().map_or(line, Expr::use_line);
        let state = self.adjusted(parts.values, GENERIC_FOR_STATE.into(), slot, last_line, false);
        self.operation(parts.do_line);
        if line != parts.do_line {
            self.step(Step::Arrival, line);
        }
        self.blocks.push(OpenBlock { outer_locals: self.local_count(), closes: true, jump_follows: false });
        self.declare_all(parts.first, GENERIC_FOR_STATE);
        let closer = self.closer(LocalId(parts.first.0 + 3), parts.do_line, parts.end_line);
        let invocation = Invocation::new(self.site(line, Operation::Call, &[Some(SiteName::ForIterator)]));
        self.closing_scopes += 1;
        let (body, between) = self.for_body(parts, GENERIC_FOR_STATE, line);
        self.closing_scopes -= 1;
        self.blocks.pop();
        self.innermost_local = outer_local;
        self.trail.closing = self.close_loop(parts.end_line);
        let ([traverses, indexes, calls], goes_on, elements) = Default::default();
        let pass = GenericPass {
            slot,
            variables: parts.variables.into(),
            traverses,
            indexes,
            calls,
            goes_on,
            body,
            elements,
            invocation,
        };
        self.add(GenericFor { state: self.nodes.add(state), closer, passes: Loop::new(self.thread(), between, pass) })
    }
}
