//! A table's entries as text, for `{:#?}`.

use std::cmp::Ordering;
use std::fmt;

use rustc_hash::FxHashSet;

use super::convert::depth::MAX_DEPTH;
use super::{Result, Table, Value};

/// Booleans, numbers, strings, and then the rest as they come.
pub(super) fn key_order(left: &Value, right: &Value) -> Ordering {
    let rank = |key: &Value| match *key {
        Value::Boolean(truth) => (0, f64::from(truth), 0),
        Value::Integer(integer) => (1, integer as f64, integer),
        Value::Number(number) => (1, number, number as i64),
        Value::String(_) => (2, 0.0, 0),
        _ => (3, 0.0, 0),
    };
    let [a, b] = [left, right].map(|key| key.as_string().and_then(|text| text.as_bytes().ok()));
    rank(left).partial_cmp(&rank(right)).unwrap_or(Ordering::Equal).then_with(|| a.as_deref().cmp(&b.as_deref()))
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() { entries(f, self, 0, &mut FxHashSet::default()) } else { write!(f, "Table({:?})", self.0) }
    }
}

/// A table is shown once. After that, and beyond the greatest depth, its address stands for it.
fn entries(f: &mut fmt::Formatter<'_>, table: &Table, depth: usize, seen: &mut FxHashSet<usize>) -> fmt::Result {
    let is_new = depth < MAX_DEPTH && seen.insert(table.to_pointer().addr());
    let pairs = is_new.then(|| table.pairs().collect::<Result<Vec<(Value, Value)>>>().ok()).flatten();
    let Some(mut pairs) = pairs else { return scalar(f, &Value::Table(table.clone())) };
    if pairs.is_empty() {
        return f.write_str("{}");
    }
    pairs.sort_unstable_by(|(left, _), (right, _)| key_order(left, right));
    let is_sequence = pairs.iter().zip(1..).all(|((key, _), index)| *key == Value::Integer(index));
    f.write_str("{\n")?;
    for (key, value) in &pairs {
        write!(f, "{:1$}", "", 2 * depth + 2)?;
        match key.as_string().map(|name| name.to_string_lossy()).filter(|name| is_name(name)) {
            Some(name) => write!(f, "{name} = ")?,
            None if is_sequence => {}
            None => f.write_str("[").and_then(|()| scalar(f, key)).and_then(|()| f.write_str("] = "))?,
        }
        match value {
            Value::Table(table) => entries(f, table, depth + 1, seen)?,
            other => scalar(f, other)?,
        }
        f.write_str(",\n")?;
    }
    write!(f, "{:1$}}}", "", 2 * depth)
}

fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}

fn scalar(f: &mut fmt::Formatter<'_>, value: &Value) -> fmt::Result {
    match value {
        Value::Nil => f.write_str("nil"),
        Value::Boolean(truth) => write!(f, "{truth}"),
        Value::Integer(integer) => write!(f, "{integer}"),
        Value::Number(number) => write!(f, "{number:?}"),
        Value::String(text) => write!(f, "{text:?}"),
        other => write!(f, "{}: {:#x}", other.type_name(), other.to_pointer().addr()),
    }
}
