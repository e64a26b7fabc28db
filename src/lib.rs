//! Scripting for Rust programs, in Lua 5.4, Lox or a language of your own, compiled to machine code as it runs.
//! There is no C under it.
//!
//! ```
//! use std::time::Duration;
//! use perigord::{Engine, ErrorKind, Function};
//!
//! let engine = Engine::builder().sandboxed().time_limit(Duration::from_millis(500)).build()?;
//! engine.globals().set("greet", engine.create_function(|_, name: String| Ok(format!("Bonjour, {name}")))?)?;
//!
//! let shout: Function = engine.load("function(name) return greet(name):upper() end").eval()?;
//! assert_eq!(shout.call::<String>("Lua")?, "BONJOUR, LUA");
//!
//! let runaway = engine.load("while true do pcall(function() while true do end end) end").exec();
//! assert_eq!(runaway.unwrap_err().kind(), ErrorKind::TimeLimit);
//! # Ok::<(), perigord::Error>(())
//! ```
//!
//! Start at [`Engine`]. To write a language of your own, start at [`runtime`]: a language that depends on this crate alone
//! gives the runtime's macros `crate = perigord::runtime`. [`Language::of`] embeds it.
//!
//! | Feature | Default | Gives |
//! |---|---|---|
//! | `lua`, `lox` | yes | each language |
//! | `compiler` | yes | machine code for x86-64 and AArch64; without it everything is interpreted |
//! | `command` | yes | the `perigord` command, and the module `command` for a language of your own |
//! | `c-modules` | yes | Lua's C API: the command loads C modules, and a host may allow them |
//! | `tools` | with `command` | the debugger, coverage, the report, the profiler and dumps |
//! | `serde` | no | `Engine::to_value` and `Engine::from_value` |
//! | `send` | no | an engine and its handles are `Send` and `Sync`, and what it is given must be `Send` |

#![deny(unsafe_code)]
#![warn(missing_docs)]

#[cfg(c_api)]
#[doc(hidden)]
pub mod c_api;
#[cfg(feature = "command")]
pub mod command;
mod embed;
#[cfg(feature = "compiler")]
pub mod testing;

#[doc(hidden)]
pub use embed::derived as __derived;
pub use embed::{
    AnyUserData, AsyncCall, Borrowed, Builder, Chunk, ClassDefinition, Coroutine, CoroutineEvent, CoroutineStatus,
    Definitions, Engine, Error, ErrorKind, FromValue, FromValues, Function, HookAction, InterruptHandle, IntoValue,
    IntoValues, Language, Libraries, MaybeSend, MaybeSync, MemberName, Members, MultiValue, PartialFunction, Position,
    Result, Scope, ScopedUserData, Script, ScriptType, ScriptTypes, Signature, Spread, SpreadMut, Str, Table, Trace,
    Tracer, UserData, UserDataOwned, UserDataRef, UserDataRefMut, Value, Variadic,
};
#[cfg(feature = "serde")]
pub use embed::{DeserializeOptions, Serializable, SerializeOptions};
#[cfg(feature = "lox")]
pub use perigord_lang_demo as lox;
#[cfg(feature = "lua")]
#[doc(hidden)]
pub use perigord_lang_lua as lua;
pub use perigord_macros::{UserData, host_partial as partial, methods};
pub use perigord_runtime as runtime;
#[doc(inline)]
pub use perigord_runtime::host::{FunctionInfo, HookEvent, HookTriggers, Operator, StackFrame};

use perigord_runtime::tiers::CompilerFactory;
pub use perigord_runtime::{Limits, Statistics};
#[cfg(feature = "tools")]
pub use perigord_tools as tools;

#[cfg(doctest)]
#[doc = include_str!("../docs/embedding.md")]
#[doc = include_str!("../docs/sandbox.md")]
#[cfg_attr(feature = "tools", doc = include_str!("../docs/tools.md"))]
struct Manual;

/// Inlining policies of an embedder's own.
///
/// ```
/// use perigord::inlining::{Policies, compiler_with};
/// use perigord::runtime::tiers::CompilerFactory;
///
/// // `Policies::register` adds one.
/// let compiler = || compiler_with(Policies::default());
/// let factory = perigord::compiler().map(|factory| CompilerFactory { compiler, ..factory });
/// ```
#[cfg(feature = "compiler")]
pub mod inlining {
    pub use perigord_pe::{Call, CallState, CallTree, Policies, Policy, compiler_with};
}

/// The compiler for this machine, to give to the engine of a language of your own. Where there is none, everything is
/// interpreted.
pub fn compiler() -> Option<CompilerFactory> {
    #[cfg(all(feature = "compiler", target_arch = "x86_64"))]
    return Some(CompilerFactory { backend: perigord_codegen_x64::code_space, compiler: perigord_pe::compiler });
    #[cfg(all(feature = "compiler", target_arch = "aarch64"))]
    return Some(CompilerFactory { backend: perigord_codegen_a64::code_space, compiler: perigord_pe::compiler });
    #[cfg(not(all(feature = "compiler", any(target_arch = "x86_64", target_arch = "aarch64"))))]
    None
}

/// An engine for a test of a language: it has the compiler and [`runtime::options::Options::for_tests`], so a run repeats
/// exactly, and [`runtime::inspect`] can look at it.
pub fn test_engine<L: runtime::Language>(language: impl FnOnce(&runtime::Thread) -> L) -> runtime::Engine {
    runtime::Engine::new(runtime::options::Options::for_tests(), compiler(), language)
}
