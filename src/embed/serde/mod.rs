//! Guest values to and from any type that serde knows.

mod de;
mod marks;
mod options;
mod ser;
mod values;

use std::fmt::Display;

pub use options::{DeserializeOptions, SerializeOptions};
pub use values::Serializable;

use super::userdata::Content;
use super::{AnyUserData, Engine, Error, MaybeSend, Result, UserData, Value};

impl Engine {
    /// Copies a Rust value into tables. A struct or a map has keys, a sequence or a tuple starts at 1 and has the
    /// [array metatable](Engine::array_metatable), and an enum is its variant's name, or a table with that one key. `None`
    /// and `()` are nil alone and as a struct's field, and elsewhere [`Engine::null`]. A `Some` of either is
    /// another light userdata, so that it comes back.
    pub fn to_value<T: serde::Serialize + ?Sized>(&self, value: &T) -> Result<Value> {
        self.to_value_with(value, SerializeOptions::new())
    }

    /// The same with other options.
    pub fn to_value_with<T: serde::Serialize + ?Sized>(&self, value: &T, options: SerializeOptions) -> Result<Value> {
        let value = value.serialize(ser::Serializer::new(&marks::Marker::new(self, options)))?;
        Ok(if value == marks::ABSENT { Value::Nil } else { value })
    }

    /// [`Engine::create_userdata`] for an object that serde reads as it would read the value.
    pub fn create_ser_userdata<T: UserData + serde::Serialize>(&self, value: T) -> Result<AnyUserData> {
        let outside = value.outside_memory();
        self.create_own::<T>(Content::serializable(value, Content::traced), outside)
    }

    /// The same for [`Engine::create_any_userdata`].
    pub fn create_ser_any_userdata<T: serde::Serialize + MaybeSend + 'static>(&self, value: T) -> Result<AnyUserData> {
        self.create_registered::<T>(Content::serializable(value, Content::owned))
    }

    /// The reverse. It reads tables' own entries, and an error names the path to the value at fault.
    ///
    /// ```
    /// #[derive(Debug, serde::Deserialize)]
    /// struct Server {
    ///     ports: Vec<u16>,
    /// }
    ///
    /// let engine = perigord::Engine::sandboxed();
    /// let table = engine.load("{ ports = { 80, 70000 } }").eval()?;
    /// let error = engine.from_value::<Server>(table).unwrap_err();
    /// assert_eq!(error.to_string(), "ports[2]: invalid value: integer `70000`, expected u16");
    /// # Ok::<(), perigord::Error>(())
    /// ```
    pub fn from_value<T: serde::de::DeserializeOwned>(&self, value: Value) -> Result<T> {
        self.from_value_with(value, DeserializeOptions::new())
    }

    /// The same with other options.
    pub fn from_value_with<T: serde::de::DeserializeOwned>(
        &self,
        value: Value,
        options: DeserializeOptions,
    ) -> Result<T> {
        de::read(value, options, self.has_integers())
    }

    fn has_integers(&self) -> bool {
        let _locked = self.state().lock();
        self.state().has_integers.get()
    }
}

fn too_many_options(limit: usize) -> Error {
    Error::conversion(format_args!("options are nested more than {limit} deep"))
}

impl serde::ser::Error for Error {
    fn custom<T: Display>(message: T) -> Error {
        Error::conversion(message)
    }
}

impl serde::de::Error for Error {
    fn custom<T: Display>(message: T) -> Error {
        Error::conversion(message)
    }
}
