//! Perigord compiles AST interpreters by partial evaluation.
//!
//! This crate joins the parts: the [`runtime`] that a language is written against, the [`compiler`] for this machine,
//! and the languages that come with it.
//!
//! ```
//! use perigord::lox::Lox;
//! use perigord::runtime::{options::Options, source::Source};
//!
//! let mut lox = Lox::new(Options::default(), perigord::compiler(), std::io::stdout());
//! lox.run(&Source::new("sum", "var sum = 0; for (var i = 1; i <= 100; i = i + 1) sum = sum + i; print sum;"))?;
//! # Ok::<(), perigord::lox::Error>(())
//! ```
//!
//! A language that depends on this crate alone gives the runtime's macros `crate = perigord::runtime`.

#![forbid(unsafe_code)]

pub mod command;
pub mod testing;

pub use perigord_lang_demo as lox;
#[cfg(feature = "lua")]
pub use perigord_lang_lua as lua;
pub use perigord_runtime as runtime;
use perigord_runtime::compiled::CompilerFactory;
use perigord_runtime::options::Options;
use perigord_runtime::{Engine, Language, Thread};
pub use perigord_tools as tools;

/// Inlining policies of an embedder's own.
///
/// ```
/// use perigord::inlining::{Policies, compiler_with};
/// use perigord::runtime::compiled::CompilerFactory;
///
/// // `Policies::register` adds one.
/// let compiler = || compiler_with(Policies::default());
/// let factory = perigord::compiler().map(|factory| CompilerFactory { compiler, ..factory });
/// ```
pub mod inlining {
    pub use perigord_pe::{Call, CallState, CallTree, Policies, Policy, compiler_with};
}

/// The compiler for this machine, to give to an engine. Where there is none, everything is interpreted.
pub fn compiler() -> Option<CompilerFactory> {
    #[cfg(all(target_arch = "x86_64", unix))]
    return Some(CompilerFactory { backend: perigord_codegen_x64::code_space, compiler: perigord_pe::compiler });
    #[cfg(all(target_arch = "aarch64", unix))]
    return Some(CompilerFactory { backend: perigord_codegen_a64::code_space, compiler: perigord_pe::compiler });
    #[cfg(not(all(any(target_arch = "x86_64", target_arch = "aarch64"), unix)))]
    None
}

/// An engine for a test of a language: it has the compiler and [`Options::for_tests`], so a run repeats exactly, and
/// [`runtime::inspect`] can look at it.
pub fn test_engine<L: Language>(language: impl FnOnce(&Thread) -> L) -> Engine {
    Engine::new(Options::for_tests(), compiler(), language)
}
