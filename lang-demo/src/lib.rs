//! Lox, the language of *Crafting Interpreters*, as a tutorial for Perigord.
//!
//! This crate is an interpreter and nothing else. Its compiler comes from partial evaluation of the functions marked
//! `#[partial]`. Read it in this order:
//!
//! | Module | Job |
//! |---|---|
//! | `syntax` | text to a resolved tree, with no help from Perigord |
//! | `nodes` | the semantics, one family of nodes a file; start with `arithmetic` |
//! | `build` | the tree to nodes |
//! | `objects` | classes, instances, bound methods and values |
//! | `error`, `state`, `text` | runtime errors, the globals and the output, and how values print |
//! | `embedded`, `debugging` | what a host program and a debugger ask of the language |
//!
//! ```
//! use perigord_lang_demo::Lox;
//! use perigord_runtime::{options::Options, source::Source};
//!
//! let mut lox = Lox::new(Options::default(), None, std::io::stdout());
//! lox.run(&Source::new("greeting", r#"print "Bonjour";"#)).unwrap();
//! ```

#![deny(unsafe_code)]

mod build;
mod debugging;
mod embedded;
mod error;
#[doc(hidden)]
pub mod fuzz;
mod nodes;
mod objects;
mod state;
mod syntax;
mod text;

use std::io::Write;

use perigord_runtime::options::Options;
use perigord_runtime::source::Source;
use perigord_runtime::tiers::CompilerFactory;
use perigord_runtime::{Engine, Thread, Value};

pub use error::Error;
pub use syntax::StaticError;

#[doc(hidden)]
pub use crate::state::State;
use crate::syntax::Mode;

/// Lox's `nil`. The runtime's own nil means "absent": it is what a missing field or an undefined global reads as.
const NIL: Value = Value::NULL;

/// An engine that runs Lox. Its globals last from one source to the next.
pub struct Lox {
    engine: Engine,
}

impl Lox {
    /// With no compiler, everything is interpreted. `print` writes to `output`, which is flushed after each source.
    pub fn new(options: Options, compiler: Option<CompilerFactory>, output: impl Write + 'static) -> Lox {
        Lox { engine: Engine::new(options, compiler, |thread| State::new(thread, Box::new(output))) }
    }

    /// Runs a program.
    pub fn run(&mut self, source: &Source) -> Result<(), Error> {
        self.engine.run(|thread| run(thread, source, Mode::Script))
    }

    /// Runs an entry at a prompt, where a last expression with no semicolon is printed.
    pub fn run_entry(&mut self, source: &Source) -> Result<(), Error> {
        self.engine.run(|thread| run(thread, source, Mode::Interactive))
    }

    #[doc(hidden)]
    pub fn run_entry_hearing_ctrl_c(&mut self, source: &Source) -> Result<(), Error> {
        self.engine.run(|thread| thread.hearing_ctrl_c(|| run(thread, source, Mode::Interactive)))
    }

    /// The engine underneath, for its statistics.
    pub fn engine(&mut self) -> &mut Engine {
        &mut self.engine
    }
}

fn run(thread: &Thread, source: &Source, mode: Mode) -> Result<(), Error> {
    let script = build::load(thread, source.name(), source.text(), mode, State::of(thread).globals)?;
    let ran = thread.call(script, &[]).map_err(|thrown| Error::caught(thread, thrown));
    let flushed = State::of(thread).flush(thread).map_err(|thrown| Error::caught(thread, thrown));
    ran.and(flushed)
}
