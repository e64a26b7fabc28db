//! Choosing the node for a table constructor.

use perigord_runtime::{ObjectSite, Operand};
use smallvec::SmallVec;

use super::Builder;
use super::expressions::{nil, waits};
use super::sites::MAX_SMALL_INDEX;
use crate::inspect::Operation;
use crate::nodes::operands::Pair;
use crate::nodes::packed::{BATCH, Hole, PackedTable};
use crate::nodes::tables::{BuildTable, Item, NewTable, POSITIONAL, Step};
use crate::syntax::packed;
use crate::syntax::tree::{Constant, Expr, Field, StringId};

/// About what a table takes, and each of its fields.
const TABLE_BYTES: usize = 48;
const FIELD_BYTES: usize = 12;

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
        let keys: SmallVec<[_; 8]> = fields.iter().filter_map(|field| self.field_name(field.key.as_ref()?)).collect();
        let site = ObjectSite::new(self.thread(), &keys);
        if site.fields() + positional == fields.len() {
            return self.whole_table(site, fields, positional, open, end_line);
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

    /// Notes the same operations as for an ordinary constructor, and makes every string.
    pub(super) fn packed_table(&mut self, start: u32, fields: &[Field], line: u32) -> Operand {
        let (mut items, mut fields) = (self.loaded.chunk.items(start), fields.iter());
        let (mut holes, mut bytes, mut outer) = (Vec::with_capacity(fields.len()), 0, SmallVec::<[_; 8]>::new());
        // Of the innermost table: its positional items so far, and whether the current field has a key or all its values.
        let (mut positional, mut is_keyed, mut is_open) = (0_usize, false, false);
        loop {
            match items.read() {
                packed::Item::Open { fields, .. } => {
                    self.operation(items.line);
                    bytes += TABLE_BYTES + fields * FIELD_BYTES;
                    outer.push((positional, is_keyed));
                    (positional, is_keyed) = (0, false);
                    continue;
                }
                packed::Item::Key(key) => {
                    let name = self.constant(key).as_str().filter(|name| name.is_short());
                    if name.is_none() && !matches!(key, Constant::Int(0..=MAX_SMALL_INDEX)) {
                        self.operation(items.line);
                    }
                    is_keyed = true;
                    continue;
                }
                packed::Item::Value(Constant::Nil) => self.load_nils(None, 1, items.line),
                packed::Item::Value(value) => {
                    self.constant(value);
                    self.operation(items.line);
                }
                packed::Item::Hole => {
                    let field = fields.next().expect("each hole has a field");
                    is_open = field.key.is_none() && field.value.is_multiple() && items.is_at_close();
                    holes.push(self.hole(field, is_open, &mut positional));
                    continue;
                }
                packed::Item::Close => {
                    if std::mem::take(&mut is_open) || !positional.is_multiple_of(BATCH) {
                        self.operation(items.line);
                    }
                    (positional, is_keyed) = outer.pop().expect("a table is open");
                    if outer.is_empty() {
                        break;
                    }
                }
            }
            positional += usize::from(!is_keyed);
            if std::mem::take(&mut is_keyed) || positional.is_multiple_of(BATCH) {
                self.operation(items.line);
            }
        }
        let (holes, site) = (self.nodes.slice(holes), self.site(line, Operation::Other, &[]));
        self.node(PackedTable { loaded: self.loaded.clone(), start, holes, bytes, site })
    }

    fn hole(&mut self, field: &Field, is_open: bool, positional: &mut usize) -> Hole {
        let key = field.key.as_ref().map_or_else(nil, |key| self.key(key));
        let value = if is_open { self.item(&field.value) } else { self.field_value(field, positional) };
        let site = if field.key.is_some() { self.site(field.value.use_line(), Operation::Other, &[]) } else { 0 };
        let entry = Pair { left_waits: field.key.as_ref().is_none_or(waits), left: key, right: value };
        Hole { is_keyed: field.key.is_some(), is_open, entry, site }
    }
}
