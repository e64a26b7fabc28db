//! A fuzzer's programs need not end, so it takes them as far as their nodes and does not run them.

use std::rc::Rc;

use perigord_runtime::Thread;

use crate::syntax::{self, Mode};
use crate::{StaticError, build};

/// Parses the text, as a program or as an entry at a prompt, and builds its nodes. The thread is a [`crate::Lox`]'s.
pub fn build(thread: &Thread, text: &[u8], is_entry: bool) -> Result<(), Vec<StaticError>> {
    let mode = if is_entry { Mode::Interactive } else { Mode::Script };
    let script = Rc::new(build::Script {
        text: text.into(),
        lines: Default::default(),
        mode,
        globals: crate::State::of(thread).globals,
    });
    build::script(thread, "fuzz", &script, syntax::parse(&script.text, mode)?);
    Ok(())
}
