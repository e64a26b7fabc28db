//! `Serialize` for guest values. It reads them as `from_value` does, and passes on what it finds.

use serde::{Serialize, Serializer};

use super::{DeserializeOptions, de};
use crate::embed::{AnyUserData, Str, Table, Value};

/// A value with options, from [`Value::to_serializable`].
#[derive(Clone, Debug)]
pub struct Serializable(Value, DeserializeOptions);

impl Value {
    /// Itself, to be serialized with other options than the defaults.
    pub fn to_serializable(&self, options: DeserializeOptions) -> Serializable {
        Serializable(self.clone(), options)
    }
}

impl Serialize for Serializable {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        de::transcode(self.0.clone(), self.1, serializer)
    }
}

macro_rules! values {
    ($($type:ident: $wrap:expr,)*) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                de::transcode($wrap(self.clone()), DeserializeOptions::new(), serializer)
            }
        }
    )*};
}

values! {
    Value: std::convert::identity,
    Table: Value::Table,
    Str: Value::String,
    AnyUserData: Value::UserData,
}
