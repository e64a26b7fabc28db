//! From guest values to serde's data model. Tables may be cyclic or shared, so both depth and size have limits.

use std::cell::{Cell, RefCell};

use serde::Serializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Error as _, Unexpected, Visitor};

use super::marks::{NULL, Shape, entries, nil_fields, nothing_within, shape_of, somes_around_nothing};
use super::{DeserializeOptions, too_many_options};
use crate::embed::convert::depth::{MAX_DEPTH, deeper_than};
use crate::embed::pretty::key_order;
use crate::embed::table::describe_key;
use crate::embed::{Error, Result, Table, Value};

/// The most bytes that one value may stand for. A table or a string counts each time that it is reached.
const MAX_BYTES: usize = 1 << 28;
/// What any value counts for besides its text.
const BYTES_PER_VALUE: usize = 32;
/// With `detect_mixed_tables`, a sequence this short may have any number of gaps.
const MAX_SHORT_SPARSE: usize = 9;

#[derive(Default)]
struct Progress {
    /// The keys that lead to the value being read. After an error they stay.
    path: RefCell<Vec<Value>>,
    /// The tables that it is within, if those are to be left out.
    ancestors: RefCell<Vec<Value>>,
    /// How deep the value lies in what a host object is being read for.
    outer_depth: usize,
    /// How many keys of the path name a variant with fields, which counts as one table with them.
    variants: Cell<usize>,
    bytes: Cell<usize>,
    /// The options that have been opened for the value being read. A recursive one could take the same value for ever.
    somes: Cell<usize>,
    /// Whether the value being read stands for a host object, which is never `None`.
    is_object: Cell<bool>,
    has_integers: bool,
    options: DeserializeOptions,
}

pub(super) fn read<T: DeserializeOwned>(value: Value, options: DeserializeOptions, has_integers: bool) -> Result<T> {
    let progress = Progress::new(&value, options, has_integers);
    progress.enter(value, T::deserialize).map_err(|error| progress.locate(error))
}

pub(super) fn transcode<S: Serializer>(value: Value, options: DeserializeOptions, to: S) -> Result<S::Ok, S::Error> {
    let progress = Progress::new(&value, options, value.handle().is_none_or(|handle| handle.engine.has_integers()));
    let outcome = progress.enter(value, |from| Ok(serde_transcode::transcode(from, to)));
    outcome.map_err(serde::ser::Error::custom).flatten()
}

impl Progress {
    fn new(value: &Value, options: DeserializeOptions, has_integers: bool) -> Progress {
        let state = value.handle().map(|handle| handle.engine.state());
        let outer_depth = state.map_or(0, |state| (state.lock(), state.conversion_depth.get()).1);
        Progress { has_integers, options, outer_depth, ..Progress::default() }
    }

    fn locate(&self, error: Error) -> Error {
        let keys = self.path.take();
        let steps = keys.iter().take(MAX_DEPTH / 8).map(describe_key);
        let path = steps.reduce(|path, step| if step.starts_with('[') { path + &step } else { path + "." + &step });
        path.into_iter().fold(error, Error::within)
    }

    fn depth(&self) -> usize {
        self.outer_depth + self.path.borrow().len() - self.variants.get()
    }

    /// Reads a value, or what a host object stands for.
    fn enter<'a, R>(&'a self, value: Value, read: impl FnOnce(Deserializer<'a>) -> Result<R>) -> Result<R> {
        if self.depth() + usize::from(matches!(value, Value::Table(_))) > self.options.recursion_limit {
            return Err(deeper_than(self.options.recursion_limit));
        }
        self.is_object.set(matches!(value, Value::UserData(_)) && !is_unsupported(&value));
        let value = match value {
            _ if !self.options.deny_unsupported_types && is_unsupported(&value) => Value::Nil,
            Value::UserData(object) if !is_unsupported(&value) => object.with_holder(|thread, holder| {
                let _depth = object.0.engine.state().conversion_depth.replace(self.depth() + 1);
                holder.serialized(thread)
            })?,
            other => other,
        };
        if self.options.deny_recursive_tables {
            return read(Deserializer { value, progress: self });
        }
        self.ancestors.borrow_mut().push(value.clone());
        read(Deserializer { value, progress: self }).inspect(|_| drop(self.ancestors.borrow_mut().pop()))
    }

    fn leaves_out(&self, value: &Value) -> bool {
        !self.options.deny_unsupported_types && is_unsupported(value)
            || matches!(value, Value::Table(_)) && self.ancestors.borrow().contains(value)
    }

    fn count(&self, bytes: usize) -> Result<()> {
        self.bytes.set(self.bytes.get() + bytes);
        if self.bytes.get() > MAX_BYTES { Err(Error::custom("the value is too large")) } else { Ok(()) }
    }

    fn at<R>(&self, key: Value, value: Value, read: impl FnOnce(Deserializer<'_>) -> Result<R>) -> Result<R> {
        self.count(BYTES_PER_VALUE)?;
        let depth = self.path.borrow().len();
        self.path.borrow_mut().push(key);
        self.somes.set(0);
        self.enter(value, read).inspect(|_| self.path.borrow_mut().truncate(depth))
    }
}

fn is_unsupported(value: &Value) -> bool {
    match value {
        Value::Function(_) | Value::Coroutine(_) => true,
        Value::UserData(object) => !object.with_holder(|_, holder| Ok(holder.is_serializable())).unwrap_or(false),
        Value::LightUserData(_) => *value != NULL && somes_around_nothing(value).is_none(),
        _ => false,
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
        if elements.advance()?.is_none() { Ok(value) } else { Err(Error::invalid_length(length, &"fewer elements")) }
    }

    fn map<'de, V: Visitor<'de>>(&self, table: &Table, visitor: V) -> Result<V::Value> {
        let pairs = entries(table).chain(nil_fields(table)?.into_iter().map(|name| Ok((name, Value::Nil))));
        let mut pairs = pairs.collect::<Result<Vec<_>>>()?;
        self.progress.count(pairs.len())?;
        pairs.retain(|(key, value)| {
            let is_null_key = *key == NULL && !self.progress.options.deny_unsupported_types;
            !is_null_key && !self.progress.leaves_out(key) && !self.progress.leaves_out(value)
        });
        if self.progress.options.sort_keys {
            pairs.sort_by(|(left, _), (right, _)| key_order(left, right));
        }
        visitor.visit_map(Entries { pairs: pairs.into_iter(), current: None, progress: self.progress })
    }

    /// Its greatest key, if it has no other than those from 1 up to its length, or up to `room`.
    fn sequence_length(&self, table: &Table, room: usize) -> Result<Option<usize>> {
        let (mut room, mut length) = (table.raw_len()?.max(room), 0);
        match self.progress.options.detect_mixed_tables {
            None => {}
            Some(true) if shape_of(table)? != Some(Shape::Sequence) => {
                room = room.max(MAX_SHORT_SPARSE).max(2 * entries(table).count());
            }
            _ if room > 0 || shape_of(table)? == Some(Shape::Sequence) => return Ok(Some(table.raw_len()?)),
            _ => {}
        }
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
            None => Err(Error::invalid_type(
                Unexpected::Other("a table with keys or gaps"),
                if size == 0 { &"a sequence" } else { &visitor },
            )),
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
                    Some(0) if self.progress.options.encode_empty_tables_as_array => self.sequence(table, 0, visitor),
                    _ => self.map(table, visitor),
                },
            },
            other if somes_around_nothing(other).is_some() => self.deserialize_option(visitor),
            other => Err(Error::invalid_type(Unexpected::Other(other.type_name()), &visitor)),
        }
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        const TWO_TO_THE_63: f64 = (1_u64 << 63) as f64;
        match self.value.as_number().filter(|number| number.fract() == 0.0) {
            Some(number) if (-TWO_TO_THE_63..TWO_TO_THE_63).contains(&number) => visitor.visit_i64(number as i64),
            Some(number) if (0.0..u64::MAX as f64).contains(&number) => visitor.visit_u64(number as u64),
            Some(number) if (0.0..u128::MAX as f64).contains(&number) => visitor.visit_u128(number as u128),
            Some(number) if (i128::MIN as f64..0.0).contains(&number) => visitor.visit_i128(number as i128),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.progress.is_object.take() {
            return visitor.visit_some(self);
        } else if self.value.is_nil() || self.value == NULL {
            return visitor.visit_none();
        } else if self.progress.somes.replace(self.progress.somes.get() + 1) >= MAX_DEPTH {
            return Err(too_many_options(MAX_DEPTH));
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

impl Elements<'_> {
    fn advance(&mut self) -> Result<Option<(usize, Value)>> {
        let mut all = self.indices.by_ref().map(|index| Ok((index, self.table.raw_get(index)?)));
        all.find(|element| !matches!(element, Ok((_, value)) if self.progress.leaves_out(value))).transpose()
    }
}

impl<'de> de::SeqAccess<'de> for Elements<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some((index, value)) = self.advance()? else { return Ok(None) };
        self.progress.at(Value::Integer(index as i64), value, |it| seed.deserialize(it)).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        let DeserializeOptions { deny_unsupported_types, deny_recursive_tables, .. } = self.progress.options;
        let is_kept = |&index: &usize| self.table.raw_get(index).is_ok_and(|value| !self.progress.leaves_out(&value));
        let all = self.indices.clone();
        Some(if deny_unsupported_types && deny_recursive_tables { all.count() } else { all.filter(is_kept).count() })
    }
}

struct Entries<'a> {
    pairs: std::vec::IntoIter<(Value, Value)>,
    current: Option<(Value, Value)>,
    progress: &'a Progress,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Error;

    fn size_hint(&self) -> Option<usize> {
        Some(self.pairs.len())
    }

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        self.current = self.pairs.next();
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

impl Variant<'_> {
    fn fields<R>(self, read: impl FnOnce(Deserializer<'_>) -> Result<R>) -> Result<R> {
        self.progress.variants.update(|count| count + 1);
        let outcome = self.progress.at(self.name, self.value, read);
        self.progress.variants.update(|count| count - 1);
        outcome
    }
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
        self.fields(|it| de::Deserializer::deserialize_tuple(it, size, visitor))
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: &'static [&'static str], visitor: V) -> Result<V::Value> {
        self.fields(|it| de::Deserializer::deserialize_struct(it, "", fields, visitor))
    }
}
