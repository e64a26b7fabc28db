//! The choice of a guest language.

use std::any::{TypeId, type_name};
use std::fmt;
use std::hash::{Hash, Hasher};

use perigord_runtime::host::{Embedded, Streams};
use perigord_runtime::options::Options;
use perigord_runtime::tiers::CompilerFactory;
use perigord_runtime::{self as runtime, Reflect};

type Starter = fn(Options, Option<CompilerFactory>, Streams) -> runtime::Engine;

/// A guest language: one that is a feature of the crate, or [one of your own](Language::of).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Language {
    /// Lua 5.4.
    #[cfg(feature = "lua")]
    Lua,
    /// Lox, the language of *Crafting Interpreters*.
    #[cfg(feature = "lox")]
    Lox,
    #[doc(hidden)]
    Own(Own),
}

/// A language's type.
#[derive(Clone, Copy)]
pub struct Own {
    id: TypeId,
    name: &'static str,
    start: Starter,
}

impl Language {
    /// Lua, or else Lox, or none in a build with neither.
    pub(super) const BUNDLED: Option<Language> = {
        let bundled: &[Language] = &[
            #[cfg(feature = "lua")]
            Language::Lua,
            #[cfg(feature = "lox")]
            Language::Lox,
        ];
        bundled.first().copied()
    };

    /// The language whose state in an engine is an `L`. [`Embedded`] says what it must offer.
    pub fn of<L: Embedded + Reflect>() -> Language {
        Language::Own(Own { id: TypeId::of::<L>(), name: type_name::<L>(), start: runtime::Engine::embedding::<L> })
    }

    pub(super) fn starter(self) -> Starter {
        match self {
            #[cfg(feature = "lua")]
            Language::Lua => runtime::Engine::embedding::<perigord_lang_lua::state::Lua>,
            #[cfg(feature = "lox")]
            Language::Lox => runtime::Engine::embedding::<perigord_lang_demo::State>,
            Language::Own(own) => own.start,
        }
    }
}

#[cfg(any(feature = "lua", feature = "lox"))]
impl Default for Language {
    /// Lua, or Lox in a build without Lua.
    fn default() -> Language {
        const { Language::BUNDLED.unwrap() }
    }
}

impl PartialEq for Own {
    fn eq(&self, other: &Own) -> bool {
        self.id == other.id
    }
}

impl Eq for Own {}

impl Hash for Own {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl fmt::Debug for Own {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
