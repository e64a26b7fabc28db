//! A table as a list.

use super::{Error, FromValue, IntoValue, Result, Table, Value};

/// No limit of the engine's stops the host's own loop, and a script chooses a length.
const MAX_MOVED: i64 = 1 << 26;

impl Table {
    /// Appends a value to the sequence.
    pub fn push(&self, value: impl IntoValue) -> Result<()> {
        let value = value.into_value(&self.0.engine)?;
        let next = i64::try_from(self.len()?).ok().and_then(|length| length.checked_add(1));
        self.set(next.ok_or_else(|| Error::runtime("table length overflow"))?, value)
    }

    /// The same for its own sequence.
    pub fn raw_push(&self, value: impl IntoValue) -> Result<()> {
        let value = value.into_value(&self.0.engine)?;
        self.raw_set(self.raw_len()? + 1, value)
    }

    /// Removes the last value of the sequence, which is nil if there is none.
    pub fn pop<V: FromValue>(&self) -> Result<V> {
        let length @ 1.. = self.len()? else { return V::from_value(Value::Nil, &self.0.engine) };
        self.get(length).and_then(|last| self.set(length, Value::Nil).map(|()| last))
    }

    /// The same for its own sequence.
    pub fn raw_pop<V: FromValue>(&self) -> Result<V> {
        let length @ 1.. = self.raw_len()? else { return V::from_value(Value::Nil, &self.0.engine) };
        self.raw_get(length).and_then(|last| self.raw_set(length, Value::Nil).map(|()| last))
    }

    /// Puts a value into its own sequence, at a key from 1 to one past the end, and moves up those that follow.
    pub fn raw_insert(&self, index: usize, value: impl IntoValue) -> Result<()> {
        let (value, _open) = (value.into_value(&self.0.engine)?, self.0.engine.state().open()?);
        let length = self.raw_len()?;
        if !(1..=length + 1).contains(&index) {
            return Err(Error::runtime("position out of bounds"));
        }
        (index..=length).rev().try_for_each(|index| self.raw_set(index + 1, self.raw_get::<Value>(index)?))?;
        self.raw_set(index, value)
    }

    /// Removes a key. If that is in the sequence, the values that follow move down. It fails if over 67 million would.
    pub fn remove(&self, key: impl IntoValue) -> Result<()> {
        self.remove_by(key, false)
    }

    /// The same for its own entries.
    pub fn raw_remove(&self, key: impl IntoValue) -> Result<()> {
        self.remove_by(key, true)
    }

    fn remove_by(&self, key: impl IntoValue, is_raw: bool) -> Result<()> {
        let (key, _open) = (key.into_value(&self.0.engine)?, self.0.engine.state().open()?);
        let Ok(index @ 1..) = i64::from_value(key.clone(), &self.0.engine) else {
            return self.write(&key, None, is_raw);
        };
        let last = (if is_raw { self.raw_len()? } else { self.len()? } as i64).max(index);
        if last - index > MAX_MOVED {
            return Err(Error::runtime("too many elements to move"));
        }
        for index in index..last {
            self.write(&Value::Integer(index), Some(&self.read(&Value::Integer(index + 1), is_raw)?), is_raw)?;
        }
        self.write(&Value::Integer(last), None, is_raw)
    }

    /// Calls `visit` with each of [`Table::sequence_values`].
    pub fn for_each_value<V: FromValue>(&self, mut visit: impl FnMut(V) -> Result<()>) -> Result<()> {
        self.sequence_values().try_for_each(|value| visit(value?))
    }
}

/// Whether [`Table::sequence_values`] gives these values and no others.
impl<T: FromValue + PartialEq> PartialEq<[T]> for Table {
    fn eq(&self, expected: &[T]) -> bool {
        let mut values = self.sequence_values::<T>().map(Result::ok);
        expected.iter().all(|wanted| values.next().flatten().as_ref() == Some(wanted)) && values.next().is_none()
    }
}

impl<T: FromValue + PartialEq> PartialEq<&[T]> for Table {
    fn eq(&self, expected: &&[T]) -> bool {
        self == *expected
    }
}

impl<T: FromValue + PartialEq, const N: usize> PartialEq<[T; N]> for Table {
    fn eq(&self, expected: &[T; N]) -> bool {
        *self == expected[..]
    }
}
