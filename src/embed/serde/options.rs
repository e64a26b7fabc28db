//! What a host can change in each direction.

use crate::embed::convert::depth::MAX_DEPTH;

macro_rules! setters {
    ($type:ident: $($(#[$doc:meta])* $name:ident = |$on:ident| $value:expr,)*) => {
        impl $type {
            /// The defaults.
            pub fn new() -> Self {
                Self::default()
            }

            /// How deep tables may be nested: 128 by default. Each level takes some of the host's stack, so with a limit
            /// that this cannot hold, a deep value ends the process.
            #[must_use]
            pub fn recursion_limit(self, recursion_limit: usize) -> Self {
                $type { recursion_limit, ..self }
            }

            $($(#[$doc])*
            #[must_use]
            pub fn $name(self, $on: bool) -> Self {
                $type { $name: $value, ..self }
            })*
        }
    };
}

/// For [`Engine::to_value_with`](crate::Engine::to_value_with).
#[derive(Clone, Copy, Debug)]
pub struct SerializeOptions {
    /// See [`Self::recursion_limit()`].
    pub recursion_limit: usize,
    pub(super) set_array_metatable: bool,
    pub(super) serialize_none_to_null: Option<bool>,
    pub(super) serialize_unit_to_null: Option<bool>,
}

impl Default for SerializeOptions {
    fn default() -> Self {
        SerializeOptions {
            recursion_limit: MAX_DEPTH,
            set_array_metatable: true,
            serialize_none_to_null: None,
            serialize_unit_to_null: None,
        }
    }
}

setters! { SerializeOptions:
    /// With false, a sequence is a plain table, so an empty one comes back as a map.
    set_array_metatable = |on| on,
    /// With true, every `None` is [`Engine::null`](crate::Engine::null). With false it is nil, and so leaves no entry.
    /// Unset, it is nil alone and as a struct's field, and null elsewhere.
    serialize_none_to_null = |on| Some(on),
    /// The same for `()` and unit structs.
    serialize_unit_to_null = |on| Some(on),
}

/// For [`Engine::from_value_with`](crate::Engine::from_value_with) and [`Value::to_serializable`](crate::Value::to_serializable).
#[derive(Clone, Copy, Debug)]
pub struct DeserializeOptions {
    /// See [`Self::recursion_limit()`].
    pub recursion_limit: usize,
    pub(super) deny_unsupported_types: bool,
    pub(super) deny_recursive_tables: bool,
    pub(super) detect_mixed_tables: Option<bool>,
    pub(super) sort_keys: bool,
    pub(super) encode_empty_tables_as_array: bool,
}

impl Default for DeserializeOptions {
    fn default() -> Self {
        DeserializeOptions {
            recursion_limit: MAX_DEPTH,
            detect_mixed_tables: None,
            deny_unsupported_types: true,
            deny_recursive_tables: true,
            sort_keys: false,
            encode_empty_tables_as_array: false,
        }
    }
}

setters! { DeserializeOptions:
    /// With false, an entry that is a function, a coroutine or a userdata is left out, and such a value alone is `()`.
    /// So is an entry whose key is null.
    deny_unsupported_types = |on| on,
    /// With false, an entry that leads back to a table that it is within is left out.
    deny_recursive_tables = |on| on,
    /// Unset, a table with keys beyond its sequence is a map, or under the array metatable an error. With false, a table
    /// that has a sequence is that, and its other entries are lost. With true, that holds only under the array metatable,
    /// and a table of positive integer keys is a sequence if they are under 10, or fill half of it.
    detect_mixed_tables = |on| Some(on),
    /// With true, a map's keys come in order: booleans, then numbers, then strings by their bytes.
    sort_keys = |on| on,
    /// With true, an empty table is a sequence where the type does not say which it wants.
    encode_empty_tables_as_array = |on| on,
}
