//! Sequences, maps and sets, which are copied to and from tables.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, Hash};

use super::depth::from_entry;
use super::{Engine, Error, FromValue, IntoValue, Result, Table, Value};

macro_rules! sequences {
    ($($type:ty),*) => {$(
        impl<T: IntoValue> IntoValue for $type {
            fn into_value(self, engine: &Engine) -> Result<Value> {
                engine.create_sequence_from(self).map(Value::Table)
            }
        }

        /// From the table's own values at the keys from 1 to its length.
        impl<T: FromValue> FromValue for $type {
            fn from_value(value: Value, engine: &Engine) -> Result<Self> {
                let table = Table::from_value(value, engine)?;
                (1..=table.raw_len()?).map(|index| table.raw_get(index)).collect()
            }
        }
    )*};
}

sequences!(Vec<T>, VecDeque<T>, Box<[T]>);

impl<T: IntoValue + Clone> IntoValue for &[T] {
    fn into_value(self, engine: &Engine) -> Result<Value> {
        engine.create_sequence_from(self.iter().cloned()).map(Value::Table)
    }
}

impl<T: IntoValue, const N: usize> IntoValue for [T; N] {
    fn into_value(self, engine: &Engine) -> Result<Value> {
        engine.create_sequence_from(self).map(Value::Table)
    }
}

impl<T: FromValue, const N: usize> FromValue for [T; N] {
    fn from_value(value: Value, engine: &Engine) -> Result<Self> {
        let wrong_length =
            |values: Vec<T>| Error::conversion(format_args!("{N} values expected, got {}", values.len()));
        Vec::from_value(value, engine)?.try_into().map_err(wrong_length)
    }
}

macro_rules! maps_and_sets {
    ($($map:ident $set:ident [$($key:tt)*] $($hasher:ident)?;)*) => {$(
        impl<K: IntoValue, V: IntoValue $(, $hasher)?> IntoValue for $map<K, V $(, $hasher)?> {
            fn into_value(self, engine: &Engine) -> Result<Value> {
                engine.create_table_from(self).map(Value::Table)
            }
        }

        impl<K: FromValue + $($key)*, V: FromValue $(, $hasher: BuildHasher + Default)?> FromValue
            for $map<K, V $(, $hasher)?>
        {
            fn from_value(value: Value, engine: &Engine) -> Result<Self> {
                Table::from_value(value, engine)?.pairs().collect()
            }
        }

        /// Each member is a key whose value is true.
        impl<K: IntoValue $(, $hasher)?> IntoValue for $set<K $(, $hasher)?> {
            fn into_value(self, engine: &Engine) -> Result<Value> {
                engine.create_table_from(self.into_iter().map(|member| (member, true))).map(Value::Table)
            }
        }

        /// From the keys whose values are true, or from a sequence of members.
        impl<K: FromValue + $($key)* $(, $hasher: BuildHasher + Default)?> FromValue for $set<K $(, $hasher)?> {
            fn from_value(value: Value, engine: &Engine) -> Result<Self> {
                members(&Table::from_value(value, engine)?, engine)
            }
        }
    )*};
}

maps_and_sets! {
    HashMap HashSet [Eq + Hash] S;
    BTreeMap BTreeSet [Ord];
}

fn members<K: FromValue, C: FromIterator<K>>(table: &Table, engine: &Engine) -> Result<C> {
    let member = |pair| match pair {
        Ok((_, Value::Boolean(false))) => None,
        Ok((Value::Integer(_), value)) if value != Value::Boolean(true) => Some(from_entry(value, engine)),
        Ok((key, _)) => Some(from_entry(key, engine)),
        Err(error) => Some(Err(error)),
    };
    table.pairs::<Value, Value>().filter_map(member).collect()
}
