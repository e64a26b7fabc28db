//! Table constructors.

use perigord_runtime::{
    BranchProfile, ElementWrite, Expression, Fields, Frame, Gc, Node, Object, ObjectSite, Operand, Part, Slice, Thread,
    Thrown, Value, Values, boundary, explode, partial,
};

use super::operands::Pair;
use crate::semantics::raw_set;
use crate::semantics::work::count_key;

/// Stands for the key's index in an item that has no key.
pub(crate) const POSITIONAL: u32 = u32::MAX;

#[derive(Fields, Part)]
pub(crate) struct Item {
    pub(crate) value: Operand,
    /// The index of its key in the site's shape, or [`POSITIONAL`].
    pub(crate) field: u32,
    /// Whether it waits on the frame until the table is made. Otherwise it is a constant, or comes after every item that
    /// could change it.
    pub(crate) is_held: bool,
}

/// A constructor whose keys are distinct names. The table is made last, whole, with its final shape.
#[derive(Node)]
pub(crate) struct NewTable {
    pub(crate) site: ObjectSite,
    pub(crate) items: Slice<Item>,
    pub(crate) positional: usize,
    pub(crate) is_open: bool,
    pub(crate) last: Operand,
    /// Whether `last` has given other than one value.
    pub(crate) varies: BranchProfile,
}

#[partial]
impl Expression for NewTable {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let (thread, start) = (frame.thread(), frame.top());
        for item in explode(&self.items) {
            if item.is_held {
                frame.push(item.value.evaluate(frame)?);
            }
        }
        let rest = if self.is_open { self.last.evaluate_all(frame)? } else { Values::NONE };
        let table = self.site.allocate(thread);
        if self.is_open || self.positional > 0 {
            let more = if self.is_open && !rest.is_single() {
                self.varies.enter();
                rest.len()
            } else {
                usize::from(self.is_open)
            };
            table.begin_elements(thread, self.positional + more);
        }
        let mut slot = start;
        for item in explode(&self.items) {
            let value = if item.is_held { frame.get(slot) } else { item.value.evaluate(frame)? };
            slot += usize::from(item.is_held);
            if item.field == POSITIONAL {
                table.push_element(thread, value);
            } else {
                self.site.initialize(thread, table, item.field as usize, value);
            }
        }
        frame.truncate(start);
        if rest.is_single() {
            table.push_element(thread, rest.first());
        } else if self.is_open {
            self.varies.enter();
            table.push_elements(thread, rest);
        }
        if self.is_open || self.positional > 0 {
            table.end_elements();
        }
        Ok(Value::object(table))
    }
}

/// One step of a [`BuildTable`].
#[derive(Fields, Part)]
pub(crate) struct Step {
    pub(crate) is_keyed: bool,
    /// The key, if there is one, and the value.
    pub(crate) entry: Pair,
    pub(crate) site: u32,
    pub(crate) write: ElementWrite,
    pub(crate) refused: BranchProfile,
    /// If not zero, the positional items that wait on the frame are stored after this step, from this key on.
    pub(crate) flush_from: i64,
}

/// Any other constructor. Positional items are stored in batches, so they win over keyed ones just as in PUC Lua.
#[derive(Node)]
pub(crate) struct BuildTable {
    pub(crate) site: ObjectSite,
    pub(crate) steps: Slice<Step>,
    pub(crate) positional: usize,
    pub(crate) is_open: bool,
    pub(crate) last: Operand,
    /// The key of the first positional item that the steps leave on the frame.
    pub(crate) unflushed: i64,
}

#[partial]
impl Expression for BuildTable {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        let (thread, slot) = (frame.thread(), frame.top());
        frame.push(Value::object(self.site.allocate(thread)));
        for step in explode(&self.steps) {
            if step.is_keyed {
                let (key, value) = step.entry.evaluate(frame)?;
                count_key(frame, step.site, key)?;
                if let Some(table) = frame.get(slot).as_object()
                    && !step.write.set(thread, table, key, value)
                {
                    step.refused.enter();
                    frame.at(step.site);
                    raw_set(thread, table, key, value)?;
                }
            } else {
                frame.push(step.entry.right.evaluate(frame)?);
            }
            if step.flush_from != 0 {
                store_items(thread, frame.get(slot), self.positional, step.flush_from, Values::pop(frame, slot + 1));
            }
        }
        if self.is_open || self.positional > 0 {
            let rest = if self.is_open { self.last.evaluate_all(frame)? } else { Values::NONE };
            store_items(
                thread,
                frame.get(slot),
                self.positional,
                self.unflushed,
                Values::pop_with(frame, slot + 1, rest),
            );
        }
        Ok(frame.pop())
    }
}

#[boundary(writes)]
fn store_items(thread: &Thread, table: Value, expected: usize, first_key: i64, items: Values) {
    // Only `debug.setlocal` can have put anything else in the table's slot.
    let Some(table): Option<Gc<Object>> = table.as_object() else { return };
    table.declare_elements(thread, expected.max(first_key as usize - 1 + items.len()));
    (first_key..).zip(items.iter()).for_each(|(key, item)| table.set_int(thread, key, item));
}
