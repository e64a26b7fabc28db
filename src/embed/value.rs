//! Any guest value, and the passage between that and the runtime's raw form.

use perigord_runtime::host::Kind;
use perigord_runtime::{MAX_VALUES, Tag, Thread, Value as Raw, Values};

use super::convert::Sealed;
use super::handle::Handle;
use super::{AnyUserData, Coroutine, Engine, Error, FromValues, Function, Result, Str, Table};

/// A value of any guest language. Those that hold a handle keep their object alive, and compare by identity; strings
/// compare by content.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
// A whole word of tag keeps every payload aligned, so that copies are of whole words.
#[repr(u64)]
pub enum Value {
    /// `nil`, and what a missing value reads as.
    #[default]
    Nil,
    /// `true` or `false`.
    Boolean(bool),
    /// A Lua integer. Lox takes one as a number, and never gives one.
    Integer(i64),
    /// A float.
    Number(f64),
    /// A string of bytes.
    String(Str),
    /// A Lua table, a Lox instance, or a set of globals.
    Table(Table),
    /// A function, or a Lox class or bound method.
    Function(Function),
    /// A coroutine.
    Coroutine(Coroutine),
    /// An object of the host's, or one of the guest's that the host can only pass on, such as a file.
    UserData(AnyUserData),
    /// A Lua light userdata: an address or any other word, which the guest can only compare and pass on.
    LightUserData(usize),
}

impl Value {
    /// The light userdata 0, which is null to serde in Lua.
    pub const NULL: Value = Value::LightUserData(0);

    /// What messages call its type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Value::Nil => "nil",
            Value::Boolean(_) => "boolean",
            Value::Integer(_) | Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Table(_) => "table",
            Value::Function(_) => "function",
            Value::Coroutine(_) => "coroutine",
            Value::UserData(_) | Value::LightUserData(_) => "userdata",
        }
    }

    /// Whether it is [`Value::Nil`].
    #[inline]
    pub fn is_nil(&self) -> bool {
        matches!(self, Value::Nil)
    }

    /// The boolean, if it is one.
    pub fn as_boolean(&self) -> Option<bool> {
        if let Value::Boolean(truth) = *self { Some(truth) } else { None }
    }

    /// The integer, if it is one.
    pub fn as_integer(&self) -> Option<i64> {
        if let Value::Integer(integer) = *self { Some(integer) } else { None }
    }

    /// The float, if it is one.
    pub fn as_number(&self) -> Option<f64> {
        if let Value::Number(number) = *self { Some(number) } else { None }
    }

    #[inline]
    pub(super) fn handle(&self) -> Option<&Handle> {
        match self {
            Value::Nil | Value::Boolean(_) | Value::Integer(_) | Value::Number(_) | Value::LightUserData(_) => None,
            Value::String(Str(handle))
            | Value::Table(Table(handle))
            | Value::Function(Function(handle))
            | Value::Coroutine(Coroutine(handle))
            | Value::UserData(AnyUserData(handle)) => Some(handle),
        }
    }
}

macro_rules! handles {
    ($($method:ident $variant:ident $type:ty,)*) => {
        impl Value {$(
            #[doc = concat!("The handle, if it is a [`Value::", stringify!($variant), "`].")]
            pub fn $method(&self) -> Option<&$type> {
                if let Value::$variant(handle) = self { Some(handle) } else { None }
            }
        )*}
    };
}

handles! {
    as_string String Str,
    as_table Table Table,
    as_function Function Function,
    as_coroutine Coroutine Coroutine,
    as_userdata UserData AnyUserData,
}

impl Engine {
    #[inline(always)]
    pub(super) fn wrap(&self, thread: &Thread, raw: Raw) -> Value {
        match raw.tag() {
            Tag::Int => Value::Integer(raw.payload() as i64),
            Tag::Float => Value::Number(f64::from_bits(raw.payload())),
            Tag::Bool => Value::Boolean(raw.is_truthy()),
            Tag::Nil | Tag::Null => Value::Nil,
            Tag::Word => Value::LightUserData(raw.payload() as usize),
            _ => self.wrap_reference(thread, raw),
        }
    }

    fn wrap_reference(&self, thread: &Thread, raw: Raw) -> Value {
        let handle = Handle::new(self, thread, raw);
        if raw.tag() == Tag::Str {
            return Value::String(Str(handle));
        }
        match thread.embedded().kind(thread, raw) {
            Kind::Table => Value::Table(Table(handle)),
            Kind::Function => Value::Function(Function(handle)),
            Kind::Coroutine => Value::Coroutine(Coroutine(handle)),
            Kind::Other => Value::UserData(AnyUserData(handle)),
        }
    }

    #[inline(always)]
    pub(super) fn raw(&self, thread: &Thread, value: &Value) -> Result<Raw> {
        match *value {
            Value::Integer(integer) if self.state().has_integers.get() => Ok(Raw::int(integer)),
            Value::Integer(integer) => exact_float(integer),
            Value::Number(number) => Ok(Raw::float(number)),
            Value::Boolean(truth) => Ok(Raw::bool(truth)),
            Value::LightUserData(word) => Ok(Raw::word(word as u64)),
            _ => value.handle().map_or(Ok(self.state().nil.get()), |handle| handle.raw_in(self, thread)),
        }
    }

    /// Lends the raw form of some arguments.
    #[inline(always)]
    pub(super) fn with_raw<R>(
        &self,
        thread: &Thread,
        values: &[Value],
        body: impl FnOnce(&[Raw]) -> Result<R>,
    ) -> Result<R> {
        let (mut few, many);
        body(if values.len() <= 4 {
            few = [Raw::NIL; 4];
            for (slot, value) in few.iter_mut().zip(values) {
                *slot = self.raw(thread, value)?;
            }
            &few[..values.len()]
        } else {
            many = self.all_raw(thread, values)?;
            &many
        })
    }

    fn all_raw(&self, thread: &Thread, values: &[Value]) -> Result<Vec<Raw>> {
        if values.len() > MAX_VALUES {
            return Err(Error::conversion(format!("a call takes at most {MAX_VALUES} values")));
        }
        values.iter().map(|value| self.raw(thread, value)).collect()
    }

    #[inline(always)]
    pub(super) fn pack(&self, thread: &Thread, results: &[Raw]) -> Values {
        match *results {
            // Where nil is not the absence of a value, every call gives one.
            [] if self.state().nil.get().is_nil() => Values::NONE,
            [] => Values::one(self.state().nil.get()),
            [value] => Values::one(value),
            _ => Values::from_slice(thread, results),
        }
    }

    pub(super) fn pack_arguments(&self, thread: &Thread, values: &[Value]) -> Result<Values> {
        self.with_raw(thread, values, |raw| Ok(Values::from_slice(thread, raw)))
    }

    pub(super) fn wrap_all(&self, thread: &Thread, values: Values) -> Vec<Value> {
        values.iter().map(|raw| self.wrap(thread, raw)).collect()
    }

    /// All are rooted before the first is converted, since a conversion may run guest code.
    #[inline(always)]
    pub(super) fn unpack<R: FromValues>(&self, thread: &Thread, values: Values) -> Result<R> {
        let scalar = values.is_single().then(|| R::from_scalars(&[values.first()], Sealed)).flatten();
        scalar.map_or_else(|| self.unpack_converted(thread, values), Ok)
    }

    #[inline(never)]
    fn unpack_converted<R: FromValues>(&self, thread: &Thread, values: Values) -> Result<R> {
        if values.is_single() {
            R::from_values(&mut Some(self.wrap(thread, values.first())).into_iter(), self)
        } else {
            R::from_values(&mut self.wrap_all(thread, values).into_iter(), self)
        }
    }
}

fn exact_float(integer: i64) -> Result<Raw> {
    let float = integer as f64;
    if float as i128 == i128::from(integer) {
        return Ok(Raw::float(float));
    }
    Err(Error::conversion(format!("{integer} has no exact form as a float, and this language has no integers")))
}
