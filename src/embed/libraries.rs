//! The runtime's grants, under the names of Lua's libraries.

use std::ops::{BitOr, Sub};

use perigord_runtime::options::Grants;

/// A set of libraries, joined with `|` and removed with `-`. A language leaves out what it does not have.
///
/// It converts to and from [`Grants`], which is what a language of your own reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Libraries(Grants);

impl Libraries {
    /// Only the basic functions, such as `print`, `pcall` and `load`.
    pub const NONE: Self = Self(Grants::NONE);
    /// Lua's `coroutine`.
    pub const COROUTINE: Self = Self(Grants::library(0));
    /// Lua's `table`.
    pub const TABLE: Self = Self(Grants::library(1));
    /// Lua's `string`.
    pub const STRING: Self = Self(Grants::library(2));
    /// Lua's `utf8`.
    pub const UTF8: Self = Self(Grants::library(3));
    /// Lua's `math`.
    pub const MATH: Self = Self(Grants::library(4));
    /// Reading the time: Lua's `os.clock`, `os.date`, `os.difftime` and `os.time`, and Lox's `clock`.
    pub const CLOCK: Self = Self(Grants::CLOCK);
    /// Lua's `io`, which opens files and starts programs.
    pub const IO: Self = Self(Grants::FILES);
    /// The rest of Lua's `os`, with `execute`, `exit`, `getenv` and `remove`.
    pub const OS: Self = Self(Grants::SYSTEM);
    /// Lua's `debug`.
    pub const DEBUG: Self = Self(Grants::REFLECTION);
    /// Running code from files: Lua's `dofile`, `loadfile` and `package`.
    pub const FILE_LOADING: Self = Self(Grants::FILE_LOADING);
    /// Lua's `string.dump`, and loading what it makes.
    pub const BINARY_CHUNKS: Self = Self(Grants::BINARY_CODE);
    /// What a sandbox has: all that reaches nothing outside the engine but the clock.
    pub const SANDBOX: Self = Self(Grants::SANDBOX);
    /// Everything.
    pub const ALL: Self = Self(Grants::ALL);

    /// Whether it has all of these.
    pub const fn contains(self, other: Self) -> bool {
        self.0.contains(other.0)
    }
}

impl From<Grants> for Libraries {
    fn from(grants: Grants) -> Self {
        Self(grants)
    }
}

impl From<Libraries> for Grants {
    fn from(libraries: Libraries) -> Self {
        libraries.0
    }
}

impl BitOr for Libraries {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Libraries {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

#[cfg(feature = "lua")]
#[test]
fn lua_numbers_its_libraries_alike() {
    use perigord_lang_lua::grants::{COROUTINE, MATH, STRING, TABLE, UTF8};
    let own = [Libraries::COROUTINE, Libraries::TABLE, Libraries::STRING, Libraries::UTF8, Libraries::MATH];
    assert_eq!(own.map(Grants::from), [COROUTINE, TABLE, STRING, UTF8, MATH]);
}
