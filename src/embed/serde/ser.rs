//! From serde's data model to guest values.

use serde::Serialize;
use serde::ser;

use super::marks::{ABSENT, MAX_SOMES, Marker, NULL, nothing_within, somes_around_nothing};
use super::too_many_options;
use crate::embed::convert::depth::deeper_than;
use crate::embed::{Error, IntoValue, Result, Table, Value};

/// It gives nil for `None` and `()`, and whatever stores that decides what stands for it.
#[derive(Clone, Copy)]
pub(super) struct Serializer<'a> {
    marker: &'a Marker<'a>,
    /// The number of tables around the value. A variant with its fields counts as one.
    depth: usize,
    /// The number of `Some`s around it within the nearest table, and of newtypes within the nearest of either.
    somes: usize,
    newtypes: usize,
}

/// A table that is being filled.
pub(super) struct Compound<'a> {
    serializer: Serializer<'a>,
    table: Table,
    length: i64,
    key: Value,
    nil_fields: Vec<&'static str>,
    variant: Option<&'static str>,
    number: Option<Value>,
}

/// With its feature `arbitrary_precision`, serde_json gives a number as a struct with this one field.
const JSON_NUMBER: &str = "$serde_json::private::Number";

fn number_of(text: &str) -> Option<Value> {
    text.parse().map(Value::Integer).or_else(|_| text.parse().map(Value::Number)).ok()
}

impl<'a> Serializer<'a> {
    pub(super) fn new(marker: &'a Marker<'a>) -> Self {
        Serializer { marker, depth: 0, somes: 0, newtypes: 0 }
    }

    fn within(self) -> Result<Self> {
        let (depth, limit) = (self.depth + 1, self.marker.options.recursion_limit);
        if depth > limit { Err(deeper_than(limit)) } else { Ok(Serializer { depth, somes: 0, newtypes: 0, ..self }) }
    }

    fn wrapped(self, somes: usize, newtypes: usize) -> Result<Self> {
        let limit = self.marker.options.recursion_limit;
        if somes.max(newtypes) > limit {
            Err(too_many_options(limit))
        } else {
            Ok(Serializer { somes, newtypes, ..self })
        }
    }

    fn compound(self, variant: Option<&'static str>) -> Result<Compound<'a>> {
        let serializer = self.within()?;
        let table = self.marker.engine.create_table()?;
        Ok(Compound { serializer, table, length: 0, key: Value::Nil, nil_fields: Vec::new(), variant, number: None })
    }

    fn tagged(self, variant: &str, value: Value) -> Result<Value> {
        let table = self.marker.engine.create_table()?;
        self.store(&table, variant.into_value(self.marker.engine)?, if value == ABSENT { NULL } else { value })?;
        Ok(Value::Table(table))
    }

    fn nothing(self, is_null: Option<bool>) -> Result<Value> {
        Ok(is_null.map_or(Value::Nil, |is_null| if is_null { self.marker.engine.null() } else { ABSENT }))
    }

    /// Makes an entry, even of a key or a value that is nil.
    fn store(self, table: &Table, key: Value, value: Value) -> Result<()> {
        if value == ABSENT {
            return Ok(());
        }
        let or_null = |value: Value| if value.is_nil() || value == ABSENT { NULL } else { value };
        let keeps_nil = self.marker.keeps_nil && matches!(key, Value::String(_));
        table.raw_set(or_null(key), if keeps_nil { value } else { or_null(value) })
    }
}

macro_rules! scalars {
    ($($method:ident $type:ty,)*) => {$(
        fn $method(self, value: $type) -> Result<Value> {
            value.into_value(self.marker.engine)
        }
    )*};
}

impl<'a> ser::Serializer for Serializer<'a> {
    type Ok = Value;
    type Error = Error;
    type SerializeSeq = Compound<'a>;
    type SerializeTuple = Compound<'a>;
    type SerializeTupleStruct = Compound<'a>;
    type SerializeTupleVariant = Compound<'a>;
    type SerializeMap = Compound<'a>;
    type SerializeStruct = Compound<'a>;
    type SerializeStructVariant = Compound<'a>;

    scalars! {
        serialize_bool bool, serialize_char char, serialize_str &str, serialize_f32 f32, serialize_f64 f64,
        serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64, serialize_i128 i128,
        serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64, serialize_u128 u128,
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<Value> {
        self.marker.engine.create_string(bytes).map(Value::String)
    }

    fn serialize_none(self) -> Result<Value> {
        self.nothing(self.marker.options.serialize_none_to_null)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Value> {
        let value = value.serialize(self.wrapped(self.somes + 1, 0)?)?;
        match somes_around_nothing(&value) {
            None => Ok(value),
            Some(MAX_SOMES) => Err(too_many_options(MAX_SOMES)),
            Some(somes) => Ok(nothing_within(somes + 1)),
        }
    }

    fn serialize_unit(self) -> Result<Value> {
        self.nothing(self.marker.options.serialize_unit_to_null)
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<Value> {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result<Value> {
        variant.into_value(self.marker.engine)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> Result<Value> {
        value.serialize(self.wrapped(self.somes, self.newtypes + 1)?)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &str,
        value: &T,
    ) -> Result<Value> {
        self.tagged(variant, value.serialize(self.within()?)?)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Compound<'a>> {
        self.compound(None)
    }

    fn serialize_tuple(self, _: usize) -> Result<Compound<'a>> {
        self.compound(None)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Compound<'a>> {
        self.compound(None)
    }

    fn serialize_tuple_variant(self, _: &str, _: u32, variant: &'static str, _: usize) -> Result<Compound<'a>> {
        self.compound(Some(variant))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Compound<'a>> {
        self.compound(None)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Compound<'a>> {
        self.compound(None)
    }

    fn serialize_struct_variant(self, _: &str, _: u32, variant: &'static str, _: usize) -> Result<Compound<'a>> {
        self.compound(Some(variant))
    }
}

impl Compound<'_> {
    fn finish_map(mut self) -> Result<Value> {
        self.serializer.marker.mark_map(&self.table, std::mem::take(&mut self.nil_fields))?;
        self.finish()
    }

    fn finish(self) -> Result<Value> {
        let table = Value::Table(self.table);
        match self.variant {
            Some(variant) => self.serializer.tagged(variant, table),
            None => Ok(table),
        }
    }
}

macro_rules! compounds {
    (elements: $($sequence:ident $method:ident),*; fields: $($record:ident),*) => {
        $(impl ser::$sequence for Compound<'_> {
            type Ok = Value;
            type Error = Error;

            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
                self.length += 1;
                self.serializer.store(&self.table, Value::Integer(self.length), value.serialize(self.serializer)?)
            }

            fn end(self) -> Result<Value> {
                self.serializer.marker.mark_sequence(&self.table)?;
                self.finish()
            }
        })*

        $(impl ser::$record for Compound<'_> {
            type Ok = Value;
            type Error = Error;

            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
                let value = value.serialize(self.serializer)?;
                if value == ABSENT {
                    return Ok(());
                } else if name == JSON_NUMBER {
                    self.number = value.as_string().and_then(|text| number_of(&text.as_str().ok()?));
                } else if value.is_nil() && !self.serializer.marker.keeps_nil {
                    self.nil_fields.push(name);
                }
                self.table.raw_set(name, value)
            }

            fn end(self) -> Result<Value> {
                self.number.clone().map_or_else(|| self.finish_map(), Ok)
            }
        })*
    };
}

compounds! {
    elements: SerializeSeq serialize_element, SerializeTuple serialize_element, SerializeTupleStruct serialize_field,
        SerializeTupleVariant serialize_field;
    fields: SerializeStruct, SerializeStructVariant
}

impl ser::SerializeMap for Compound<'_> {
    type Ok = Value;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        self.key = key.serialize(self.serializer)?;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.serializer.store(&self.table, std::mem::take(&mut self.key), value.serialize(self.serializer)?)
    }

    fn end(self) -> Result<Value> {
        self.finish_map()
    }
}
