//! Choosing the node for a table constructor.

use perigord_runtime::{ObjectSite, Operand};

use super::Builder;
use super::expressions::{nil, waits};
use crate::inspect::Operation;
use crate::nodes::operands::Pair;
use crate::nodes::tables::{BuildTable, Item, NewTable, POSITIONAL, Step};
use crate::syntax::tree::{Constant, Expr, Field, StringId};

/// The most items of a constructor that wait on the frame at once.
pub(super) const MAX_HELD_ITEMS: usize = 120;
/// How many positional items PUC Lua stores at a time, which shows when a keyed item has the same key.
const BATCH: usize = 50;

fn name_of_key(field: &Field) -> Option<StringId> {
    match field.key.as_ref()?.constant()? {
        Constant::String(name) => Some(name),
        _ => None,
    }
}

impl Builder<'_> {
    pub(super) fn table(&mut self, fields: &[Field], line: u32, end_line: u32) -> Operand {
        self.operation(line);
        let (fields, open) = match fields.split_last() {
            Some((Field { key: None, value }, others)) if value.is_multiple() => (others, Some(value)),
            _ => (fields, None),
        };
        let positional = fields.iter().filter(|field| field.key.is_none()).count();
        if fields.len() <= MAX_HELD_ITEMS {
            let keys: Vec<_> = fields.iter().filter_map(|field| self.field_name(field.key.as_ref()?)).collect();
            let site = ObjectSite::new(self.thread(), &keys);
            if site.fields() + positional == fields.len() {
                return self.whole_table(site, fields, positional, open, end_line);
            }
        }
        self.table_in_steps(fields, positional, open, end_line)
    }

    /// Notes the instruction that stores the field, if one follows it. `positional` counts the items with no key so far.
    fn field_value(&mut self, field: &Field, positional: &mut usize) -> Operand {
        let value = self.named_operand(&field.value, name_of_key(field));
        *positional += usize::from(field.key.is_none());
        if field.key.is_some() || positional.is_multiple_of(BATCH) {
            self.operation(field.value.use_line());
        }
        value
    }

    /// The item that gives all its values, after which the items that still wait are stored.
    fn last_item(&mut self, open: Option<&Expr>, positional: usize, end_line: u32) -> Operand {
        let last = open.map_or_else(nil, |last| self.item(last));
        if open.is_some() || !positional.is_multiple_of(BATCH) {
            self.operation(end_line);
        }
        last
    }

    fn whole_table(
        &mut self,
        site: ObjectSite,
        fields: &[Field],
        positional: usize,
        open: Option<&Expr>,
        end_line: u32,
    ) -> Operand {
        let (mut named, mut counted) = (0.., 0);
        let mut items: Vec<Item> = (fields.iter())
            .map(|field| Item {
                value: self.field_value(field, &mut counted),
                field: field.key.as_ref().and_then(|_| named.next()).unwrap_or(POSITIONAL),
                is_held: field.value.constant().is_none(),
            })
            .collect();
        let mut may_change = open.is_some();
        for item in items.iter_mut().rev() {
            may_change |= !item.value.is_simple();
            item.is_held = !item.value.is_simple() || item.is_held && may_change;
        }
        let (items, last) = (self.nodes.slice(items), self.last_item(open, positional, end_line));
        self.node(NewTable { site, items, positional, is_open: open.is_some(), last, varies: Default::default() })
    }

    fn table_in_steps(&mut self, fields: &[Field], positional: usize, open: Option<&Expr>, end_line: u32) -> Operand {
        let (mut counted, mut unflushed) = (0, 1);
        let steps = self.nodes.slice(fields.iter().map(|field| {
            let key = field.key.as_ref().map_or_else(nil, |key| self.key(key));
            let value = self.field_value(field, &mut counted);
            let site = if field.key.is_some() { self.site(field.value.use_line(), Operation::Other, &[]) } else { 0 };
            let ends_batch = field.key.is_none() && counted.is_multiple_of(BATCH);
            let flush_from = if ends_batch { std::mem::replace(&mut unflushed, counted as i64 + 1) } else { 0 };
            let (write, refused) = Default::default();
            let entry = Pair { left_waits: field.key.as_ref().is_some_and(waits), left: key, right: value };
            Step { is_keyed: field.key.is_some(), entry, site, write, refused, flush_from }
        }));
        let (site, last) = (ObjectSite::new(self.thread(), &[]), self.last_item(open, positional, end_line));
        self.node(BuildTable { site, steps, positional, is_open: open.is_some(), last, unflushed })
    }
}
