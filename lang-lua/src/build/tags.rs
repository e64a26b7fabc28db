//! Tagging nodes for tools. What is in scope follows from the site, so no tag lists its locals.

use perigord_runtime::Operand;
use perigord_runtime::instrument::Span;

use super::Builder;
use super::blocks::Built;
use crate::inspect::Operation;
use crate::syntax::tree::SpanId;

/// A span, and a site just before it.
pub(super) type Start = Option<(Span, u32)>;

impl Builder<'_> {
    /// For what is built next.
    #[inline]
    pub(super) fn start(&mut self, span: SpanId) -> Start {
        let span = self.loaded.chunk.span(span)?;
        Some((span, self.site(span.line, Operation::Other, &[])))
    }

    #[inline]
    pub(super) fn tag_statement(&self, statement: &Built, start: Start) {
        start.into_iter().for_each(|(span, site)| self.nodes.tag_statement(statement, span, site, Vec::new));
    }

    #[inline]
    pub(super) fn tag_condition(&self, condition: Operand, start: Start) -> Operand {
        match start {
            Some((span, site)) => self.nodes.tag_condition(condition, span, site, Vec::new),
            None => condition,
        }
    }
}
