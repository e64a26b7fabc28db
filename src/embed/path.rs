//! Reading through nested tables by a path such as `servers[1]?.host`.

use super::{AnyUserData, Error, FromValue, IntoValue, Result, Table, Value};

enum Key {
    Name(String),
    Index(i64),
}

/// The text up to a closing quote, and what follows that.
fn quoted(text: &str, quote: char) -> Option<(Key, &str)> {
    let (mut name, mut rest) = (String::new(), text.chars());
    loop {
        match rest.next()? {
            '\\' => name.push(rest.next()?),
            end if end == quote => return Some((Key::Name(name), rest.as_str())),
            other => name.push(other),
        }
    }
}

/// The first key of a path, and the rest.
fn first_key(path: &str, is_first: bool) -> Option<(Key, &str)> {
    let Some(inside) = path.strip_prefix('[').map(str::trim_start) else {
        let path = path.strip_prefix('.').or(is_first.then_some(path))?.trim_start();
        let (name, rest) =
            path.split_at(path.find(|it: char| ".[]?".contains(it) || it.is_whitespace()).unwrap_or(path.len()));
        return (!name.is_empty()).then(|| (Key::Name(name.to_owned()), rest));
    };
    let (key, rest) = match inside.chars().next()? {
        quote @ ('"' | '\'') => quoted(&inside[1..], quote)?,
        _ => {
            let (digits, rest) = inside.split_at(inside.find(']')?);
            (Key::Index(digits.trim_end().parse().ok()?), rest)
        }
    };
    Some((key, rest.trim_start().strip_prefix(']')?))
}

/// Each key, with whether nil may end the path there.
fn parse(path: &str) -> Result<Vec<(Key, bool)>> {
    let (mut keys, mut rest) = (Vec::new(), path.trim());
    while !rest.is_empty() {
        let refusal = || Error::runtime(format_args!("a key is expected at {rest:?} in the path {path:?}"));
        let (key, after) = first_key(rest, keys.is_empty()).ok_or_else(refusal)?;
        let optional = after.trim_start().strip_prefix('?');
        keys.push((key, optional.is_some()));
        rest = optional.unwrap_or(after).trim_start();
    }
    Ok(keys)
}

fn follow<V: FromValue>(engine: &super::Engine, mut value: Value, path: &str) -> Result<V> {
    for (key, is_optional) in parse(path)? {
        let (key, shown) = match key {
            Key::Name(name) => (name.as_str().into_value(engine)?, name),
            Key::Index(index) => (Value::Integer(index), index.to_string()),
        };
        value = match value {
            Value::Table(table) => table.get(key)?,
            Value::UserData(object) => object.get(key)?,
            other => {
                let kind = other.type_name();
                return Err(Error::runtime(format_args!("attempt to index a {kind} value with key '{shown}'")));
            }
        };
        if is_optional && value.is_nil() {
            break;
        }
    }
    V::from_value(value, engine)
}

impl Table {
    /// [`Table::get`] for each key of a path, such as `a.b[1]["c d"]`. If a key with `?` after it gives nil, so does the path.
    pub fn get_path<V: FromValue>(&self, path: &str) -> Result<V> {
        follow(&self.0.engine, Value::Table(self.clone()), path)
    }
}

impl AnyUserData {
    /// See [`Table::get_path`].
    pub fn get_path<V: FromValue>(&self, path: &str) -> Result<V> {
        follow(&self.0.engine, Value::UserData(self.clone()), path)
    }
}
