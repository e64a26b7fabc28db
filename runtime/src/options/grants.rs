//! What a guest is given besides its language.

use std::ops::{BitOr, Sub};

/// A set of things that a guest may use, joined with `|` and removed with `-`. The runtime only carries it: a language
/// reads it to choose its built-ins, and passes over what it does not have.
///
/// ```
/// use perigord_runtime::options::Grants;
///
/// const REGEX: Grants = Grants::library(0);
/// assert!(Grants::SANDBOX.contains(REGEX | Grants::CLOCK) && !Grants::SANDBOX.contains(Grants::FILES));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grants(u32);

impl Grants {
    /// Only what the language cannot do without.
    pub const NONE: Self = Self(0);
    /// Reading the time.
    pub const CLOCK: Self = Self(1 << Self::LIBRARIES);
    /// Opening files and pipes.
    pub const FILES: Self = Self(Self::CLOCK.0 << 1);
    /// The rest of the system: the environment, other programs and ending the process.
    pub const SYSTEM: Self = Self(Self::CLOCK.0 << 2);
    /// Reading and changing the insides of functions and calls.
    pub const REFLECTION: Self = Self(Self::CLOCK.0 << 3);
    /// Running code from files.
    pub const FILE_LOADING: Self = Self(Self::CLOCK.0 << 4);
    /// Saving code in a binary form, and loading that.
    pub const BINARY_CODE: Self = Self(Self::CLOCK.0 << 5);
    /// What a sandbox has: the clock, and every [numbered library](Grants::library).
    pub const SANDBOX: Self = Self(Self::FILES.0 - 1);
    /// Everything.
    pub const ALL: Self = Self((Self::BINARY_CODE.0 << 1) - 1);

    /// How many libraries a language can number.
    pub const LIBRARIES: u32 = 16;

    /// A library of the language's own that reaches nothing outside the engine. Panics unless its number is below
    /// [`Grants::LIBRARIES`].
    pub const fn library(number: u32) -> Self {
        assert!(number < Self::LIBRARIES, "a library's number must be below `Grants::LIBRARIES`");
        Self(1 << number)
    }

    /// Whether it has all of these.
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl Default for Grants {
    fn default() -> Self {
        Self::ALL
    }
}

impl BitOr for Grants {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Grants {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
