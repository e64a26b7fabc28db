//! From guest values to serde's data model. Tables may be cyclic or shared, so both depth and size have limits.

use std::cell::{Cell, RefCell};

use serde::de::{self, DeserializeOwned, DeserializeSeed, Error as _, Unexpected, Visitor};

use super::marks::{NULL, Shape, entries, nil_fields, nothing_within, shape_of, somes_around_nothing};
use super::too_many_options;
use crate::embed::convert::depth::{MAX_DEPTH, too_deep};
use crate::embed::table::describe_key;
use crate::embed::{Error, Result, Table, Value};

/// The most bytes that one value may stand for. A table or a string counts each time that it is reached.
const MAX_BYTES: usize = 1 << 28;
/// What any value counts for besides its text.
const BYTES_PER_VALUE: usize = 32;

#[derive(Default)]
struct Progress {
    /// The keys that lead to the value being read. After an error they stay.
    path: RefCell<Vec<Value>>,
    bytes: Cell<usize>,
    /// The options that have been opened for the value being read. A recursive one could take the same value for ever.
    somes: Cell<usize>,
    has_integers: bool,
}

pub(super) fn read<T: DeserializeOwned>(value: Value, has_integers: bool) -> Result<T> {
    let progress = Progress { has_integers, ..Progress::default() };
    T::deserialize(Deserializer { value, progress: &progress }).map_err(|error| {
        let keys = progress.path.take();
        let steps = keys.iter().take(MAX_DEPTH / 8).map(describe_key);
        let path = steps.reduce(|path, step| if step.starts_with('[') { path + &step } else { path + "." + &step });
        path.into_iter().fold(error, Error::within)
    })
}

impl Progress {
    fn count(&self, bytes: usize) -> Result<()> {
        self.bytes.set(self.bytes.get() + bytes);
        if self.bytes.get() > MAX_BYTES { Err(Error::custom("the value is too large")) } else { Ok(()) }
    }

    fn at<R>(&self, key: Value, value: Value, read: impl FnOnce(Deserializer<'_>) -> Result<R>) -> Result<R> {
        self.count(BYTES_PER_VALUE)?;
        let depth = self.path.borrow().len();
        if depth >= MAX_DEPTH {
            return Err(too_deep());
        }
        self.path.borrow_mut().push(key);
        self.somes.set(0);
        read(Deserializer { value, progress: self }).inspect(|_| self.path.borrow_mut().truncate(depth))
    }
}

struct Deserializer<'a> {
    value: Value,
    progress: &'a Progress,
}

impl Deserializer<'_> {
    fn sequence<'de, V: Visitor<'de>>(&self, table: &Table, length: usize, visitor: V) -> Result<V::Value> {
        let mut elements = Elements { table, indices: 1..=length, progress: self.progress };
        let value = visitor.visit_seq(&mut elements)?;
        if elements.indices.is_empty() { Ok(value) } else { Err(Error::invalid_length(length, &"fewer elements")) }
    }

    fn map<'de, V: Visitor<'de>>(&self, table: &Table, visitor: V) -> Result<V::Value> {
        let pairs = entries(table).chain(nil_fields(table)?.into_iter().map(|name| Ok((name, Value::Nil))));
        visitor.visit_map(Entries { pairs, current: None, progress: self.progress })
    }

    /// Its greatest key, if it has no other than those from 1 up to its length, or up to `room`.
    fn sequence_length(&self, table: &Table, room: usize) -> Result<Option<usize>> {
        let (room, mut length) = (table.raw_len()?.max(room), 0);
        self.progress.count(room)?;
        for pair in entries(table) {
            match pair?.0 {
                Value::Integer(index) if (1..=room as i64).contains(&index) => length = length.max(index as usize),
                _ => return Ok(None),
            }
        }
        Ok(Some(length))
    }

    /// A script's tuple may hold nils, which a table does not keep. But an empty table is no tuple of them.
    fn sequence_or_tuple<'de, V: Visitor<'de>>(&self, table: &Table, size: usize, visitor: V) -> Result<V::Value> {
        if shape_of(table)? == Some(Shape::Map) {
            return Err(Error::invalid_type(Unexpected::Map, &visitor));
        }
        match self.sequence_length(table, size)? {
            None => Err(Error::invalid_type(Unexpected::Other("a table with keys or gaps"), &visitor)),
            Some(0) => self.sequence(table, 0, visitor),
            Some(length) => self.sequence(table, length.max(size), visitor),
        }
    }
}

fn whole(number: f64) -> Option<i64> {
    (number.fract() == 0.0 && number.abs() < i64::MAX as f64).then_some(number as i64)
}

macro_rules! forward {
    ($to:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.$to(visitor)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Deserializer<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match &self.value {
            Value::Nil | Value::LightUserData(0) => visitor.visit_unit(),
            &Value::Boolean(truth) => visitor.visit_bool(truth),
            &Value::Integer(integer) => visitor.visit_i64(integer),
            // serde buffers what it reads under a tag or a `flatten`, and makes no integer of a buffered float.
            &Value::Number(number) => match whole(number).filter(|_| !self.progress.has_integers) {
                Some(integer) if (integer as f64).to_bits() == number.to_bits() => visitor.visit_i64(integer),
                _ => visitor.visit_f64(number),
            },
            Value::String(text) => {
                let bytes = text.to_bytes()?;
                self.progress.count(bytes.len())?;
                match String::from_utf8(bytes) {
                    Ok(text) => visitor.visit_string(text),
                    Err(error) => visitor.visit_byte_buf(error.into_bytes()),
                }
            }
            Value::Table(table) => match shape_of(table)? {
                Some(Shape::Sequence) => self.sequence_or_tuple(table, 0, visitor),
                Some(Shape::Map) => self.map(table, visitor),
                None => match self.sequence_length(table, 0)? {
                    Some(length @ 1..) => self.sequence(table, length, visitor),
                    _ => self.map(table, visitor),
                },
            },
            other if somes_around_nothing(other).is_some() => self.deserialize_option(visitor),
            other => Err(Error::invalid_type(Unexpected::Other(other.type_name()), &visitor)),
        }
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let integer = if let Value::Number(number) = self.value { whole(number) } else { None };
        match integer {
            Some(integer) => visitor.visit_i64(integer),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.value.is_nil() || self.value == NULL {
            return visitor.visit_none();
        } else if self.progress.somes.replace(self.progress.somes.get() + 1) >= MAX_DEPTH {
            return Err(too_many_options());
        }
        let value = somes_around_nothing(&self.value).map_or(self.value, |somes| nothing_within(somes - 1));
        visitor.visit_some(Deserializer { value, progress: self.progress })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(0, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, size: usize, visitor: V) -> Result<V::Value> {
        let Value::Table(table) = &self.value else { return self.deserialize_any(visitor) };
        self.sequence_or_tuple(table, size, visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &'static str, size: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(size, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if let Value::Table(table) = &self.value { self.map(table, visitor) } else { self.deserialize_any(visitor) }
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        match &self.value {
            Value::Table(table) if shape_of(table)? == Some(Shape::Sequence) => {
                Err(Error::invalid_type(Unexpected::Seq, &visitor))
            }
            _ => self.deserialize_map(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        let (name, value) = match &self.value {
            Value::String(_) => (self.value, Value::Nil),
            Value::Table(table) => match <[_; 1]>::try_from(table.pairs().take(2).collect::<Result<Vec<_>>>()?) {
                Ok([only]) => only,
                Err(_) => {
                    return Err(Error::invalid_value(Unexpected::Map, &"a table with one key, the variant's name"));
                }
            },
            other => return Err(Error::invalid_type(Unexpected::Other(other.type_name()), &visitor)),
        };
        visitor.visit_enum(Variant { name, value, progress: self.progress })
    }

    /// An entry that the type does not know may be anything, such as a function that the script used.
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    forward!(deserialize_i64: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i128 deserialize_u8
        deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128);
    serde::forward_to_deserialize_any!(bool f32 f64 char str string bytes byte_buf unit unit_struct identifier);
}

struct Elements<'a> {
    table: &'a Table,
    indices: std::ops::RangeInclusive<usize>,
    progress: &'a Progress,
}

impl<'de> de::SeqAccess<'de> for Elements<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(index) = self.indices.next() else { return Ok(None) };
        self.progress.at(Value::Integer(index as i64), self.table.raw_get(index)?, |it| seed.deserialize(it)).map(Some)
    }
}

struct Entries<'a, I> {
    pairs: I,
    current: Option<(Value, Value)>,
    progress: &'a Progress,
}

impl<'de, I: Iterator<Item = Result<(Value, Value)>>> de::MapAccess<'de> for Entries<'_, I> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.current = self.pairs.next().transpose()?;
        let read = |(key, _): &(Value, Value)| self.progress.at(key.clone(), key.clone(), |it| seed.deserialize(it));
        self.current.as_ref().map(read).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let (key, value) = self.current.take().unwrap_or_default();
        self.progress.at(key, value, |it| seed.deserialize(it))
    }
}

struct Variant<'a> {
    name: Value,
    value: Value,
    progress: &'a Progress,
}

impl<'de> de::EnumAccess<'de> for Variant<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        let name = match &self.name {
            Value::String(_) => self.name.clone(),
            other => return Err(Error::invalid_type(Unexpected::Other(other.type_name()), &"a variant's name")),
        };
        Ok((seed.deserialize(Deserializer { value: name, progress: self.progress })?, self))
    }
}

impl<'de> de::VariantAccess<'de> for Variant<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        // A name alone stands in no table.
        if self.value.is_nil() { Ok(()) } else { self.newtype_variant() }
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        self.progress.at(self.name, self.value, |it| seed.deserialize(it))
    }

    fn tuple_variant<V: Visitor<'de>>(self, size: usize, visitor: V) -> Result<V::Value> {
        self.progress.at(self.name, self.value, |it| de::Deserializer::deserialize_tuple(it, size, visitor))
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &'static [&'static str], visitor: V) -> Result<V::Value> {
        self.progress.at(self.name, self.value, |it| de::Deserializer::deserialize_struct(it, "", fields, visitor))
    }
}
