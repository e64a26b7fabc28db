//! The `table` functions work on anything that has the metamethods of a list, and must be quick on what has none.

use perigord_runtime::{Gc, Meter, Object, Thread, Value, partial};

use crate::event::Event;
use crate::library::call::{Call, Fault, Outcome, ensure_allowed, work};
use crate::nodes::strings::Length;
use crate::number::Number;
use crate::semantics::{self, metamethod};
use crate::state::Type;

pub const READ: Event = Event::Index;
pub const WRITE: Event = Event::NewIndex;
pub const LENGTH: Event = Event::Length;

/// What a lookup through a metatable counts for: it may follow thousands of tables, and call nothing.
const LOOKUP_WORK: usize = 1024;

/// Elements move in one piece, this many for a unit of work.
const ELEMENTS_MOVED_PER_UNIT: usize = 8;

#[partial]
#[inline(always)]
pub fn has_own_length(thread: &Thread, table: Gc<Object>) -> bool {
    table.class().is_none() || metamethod(thread, Value::object(table), Event::Length).is_nil()
}

#[derive(Clone, Copy)]
pub struct List<'a> {
    call: &'a Call<'a>,
    pub value: Value,
    /// The table, if it could be written, and no metamethod of interest applied to it, at the start.
    plain: Option<Gc<Object>>,
}

impl<'a> List<'a> {
    /// An argument that is a table, or has each of these metamethods.
    #[inline]
    pub fn argument(call: &'a Call<'a>, number: usize, needs: &[Event]) -> Outcome<Self> {
        let list = List::unchecked(call, call.get(number));
        let has = |&event: &Event| !metamethod(call.thread, list.value, event).is_nil();
        if list.value.as_object().is_none() && !needs.iter().all(has) {
            return Err(call.expected(number, "table"));
        }
        Ok(list)
    }

    #[inline]
    pub fn unchecked(call: &'a Call<'a>, value: Value) -> Self {
        let plain = value.as_object().filter(|table| table.class().is_none() && !table.is_read_only(call.thread));
        List { call, value, plain }
    }

    #[inline]
    pub fn plain(self) -> Option<Gc<Object>> {
        self.plain
    }

    #[inline]
    pub fn length(self) -> Outcome<i64> {
        match self.value.as_object() {
            Some(table) if has_own_length(self.call.thread, table) => Ok(table.length() as i64),
            _ => {
                self.call.frame()?;
                let length =
                    self.call.to_number(Length::of(self.call.thread, self.value)?)?.and_then(Number::to_integer);
                length.ok_or_else(|| Fault::new("object length is not an integer"))
            }
        }
    }

    #[inline(always)]
    pub fn get(self, index: i64) -> Outcome<Value> {
        if let Some(table) = self.value.as_object()
            && let own = table.get_int(index)
            && (!own.is_nil() || table.class().is_none())
        {
            return Ok(own);
        }
        self.call.frame()?;
        if self.call.thread.counts_work() {
            ensure_allowed(self.call.thread, LOOKUP_WORK)?;
        }
        Ok(semantics::index(self.call.thread, self.value, Value::int(index))?)
    }

    #[inline]
    pub fn set(self, index: i64, value: Value) -> Outcome<()> {
        match self.value.as_object() {
            Some(table) if !table.may_intercept() && !table.is_read_only(self.call.thread) => {
                table.set_int(self.call.thread, index, value);
            }
            _ => {
                self.call.frame()?;
                if self.call.thread.counts_work() && !metamethod(self.call.thread, self.value, WRITE).is_nil() {
                    ensure_allowed(self.call.thread, LOOKUP_WORK)?;
                }
                semantics::set_index(self.call.thread, self.value, Value::int(index), value)?;
            }
        }
        Ok(())
    }

    /// Copies `count` elements to `target`, in the order that is safe if the two overlap.
    pub fn copy(self, from: i64, count: i64, target: List, to: i64) -> Outcome<()> {
        if let Some(source) = self.value.as_object()
            && let Some(table) = target.value.as_object().filter(|table| !table.is_read_only(self.call.thread))
            && table.move_elements(self.call.thread, &source, from as usize, to as usize, count as usize)
        {
            return ensure_allowed(self.call.thread, count as usize / ELEMENTS_MOVED_PER_UNIT);
        }
        let (left, right) = (self.value, target.value);
        let may_have_eq =
            matches!((Type::of(left), Type::of(right)), (Type::Table, Type::Table) | (Type::Userdata, Type::Userdata));
        let backwards = to > from
            && to - 1 < from + (count - 1)
            && (left.is_identical(right)
                || may_have_eq && semantics::equal_by_metamethod(self.call.thread, left, right)?);
        let mut meter = Meter::new(self.call.thread);
        for step in 0..count {
            work(&mut meter, 1)?;
            // The target may grow without end.
            if let Ok(frame) = self.call.frame() {
                frame.poll()?;
            }
            let offset = if backwards { count - 1 - step } else { step };
            target.set(to + offset, self.get(from + offset)?)?;
        }
        Ok(())
    }
}
