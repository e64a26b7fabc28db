//! The two iterators that a generic `for` runs in place: `next`, and the one that `ipairs` returns.

use perigord_runtime::{
    Arguments, BranchProfile, Cursor, ElementRead, Frame, Intrinsic, Node, Nodes, Thrown, Value, Values, partial,
};

use super::work::{count_work, needs_counting, text_length};
use super::{bad_argument, index, runtime_error, to_integer, to_number, wrong_argument_type};

pub(crate) fn next(frame: &Frame) -> Result<Values, Thrown> {
    let thread = frame.thread();
    let Some(table) = frame.argument(1).and_then(Value::as_object) else {
        return Err(wrong_argument_type(thread, 1, "table", frame.argument(1)));
    };
    let key = frame.argument(2).unwrap_or_default();
    count_work(thread, text_length(key))?;
    let Some(cursor) = table.cursor_after(key) else {
        return Err(runtime_error(thread, "invalid key to 'next'"));
    };
    let entry = table.counted_entry_from(frame, 0, cursor)?;
    Ok(if entry.key.is_nil() { Values::one(Value::NIL) } else { Values::two(thread, entry.key, entry.value) })
}

pub(crate) fn next_node(nodes: Nodes<'_>) -> &'static dyn Intrinsic {
    nodes.add(Next { continues: BranchProfile::default() })
}

#[derive(Node)]
struct Next {
    continues: BranchProfile,
}

#[partial]
impl Intrinsic for Next {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let Some(table) = arguments.get(frame, 0).as_object() else { return Ok(Values::DECLINED) };
        let (key, mut cursor) = (arguments.get(frame, 1), Cursor::START);
        if !key.is_nil() {
            self.continues.enter();
            if needs_counting(frame.thread(), key) {
                return Ok(Values::DECLINED);
            }
            let Some(after) = table.cursor_after(key) else { return Ok(Values::DECLINED) };
            cursor = after;
        }
        let entry = table.counted_entry_from(frame, arguments.site(), cursor)?;
        Ok(if entry.key.is_nil() {
            Values::one(Value::NIL)
        } else {
            Values::two(frame.thread(), entry.key, entry.value)
        })
    }
}

pub(crate) fn ipairs_step(frame: &Frame) -> Result<Values, Thrown> {
    let (thread, previous) = (frame.thread(), frame.argument(2));
    count_work(thread, previous.map_or(0, text_length))?;
    let key = match previous.and_then(to_integer) {
        Some(previous) => Value::int(previous.wrapping_add(1)),
        None if previous.and_then(to_number).is_none() => {
            return Err(wrong_argument_type(thread, 2, "number", previous));
        }
        None => return Err(bad_argument(thread, 2, "number has no integer representation")),
    };
    let value = index(thread, frame.get(1), key)?;
    Ok(if value.is_nil() { Values::one(value) } else { Values::two(thread, key, value) })
}

pub(crate) fn ipairs_step_node(nodes: Nodes<'_>) -> &'static dyn Intrinsic {
    nodes.add(IpairsStep { read: ElementRead::default() })
}

#[derive(Node)]
struct IpairsStep {
    read: ElementRead,
}

#[partial]
impl Intrinsic for IpairsStep {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let (Some(table), Some(previous)) = (arguments.get(frame, 0).as_object(), arguments.get(frame, 1).as_int())
        else {
            return Ok(Values::DECLINED);
        };
        let key = previous.wrapping_add(1);
        let value = self.read.get_int(table, key);
        if !value.is_nil() {
            return Ok(Values::two(frame.thread(), Value::int(key), value));
        }
        Ok(if table.class().is_none() { Values::one(Value::NIL) } else { Values::DECLINED })
    }
}
