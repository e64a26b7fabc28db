//! What a command says of itself when it has no compiler, so that nobody takes the interpreter's speed for Perigord's.

use perigord_runtime::options::{Descriptor, Options};
use perigord_tools::Tools;

/// The options that do something in the interpreter.
const INTERPRETER_OPTIONS: [&str; 4] =
    ["engine.Specialization", "engine.StatisticsFile", "engine.StressGC", "engine.StressProfiles"];

/// Why there is no compiler, if there is none.
fn reason() -> Option<&'static str> {
    crate::compiler().is_none().then_some(if cfg!(feature = "compiler") {
        "built without the compiler, which does not support this machine"
    } else {
        "built without the compiler (perigord's feature 'compiler')"
    })
}

/// A line for `--version` and `--help`, or nothing.
pub fn notice() -> String {
    reason().map(|reason| format!("This command was {reason}, so it only interprets.\n")).unwrap_or_default()
}

/// An option is only warned of, since one `PERIGORD_OPTIONS` serves every command.
pub fn warning(options: &Options, set: &Descriptor) -> Option<String> {
    let is_honoured =
        INTERPRETER_OPTIONS.contains(&set.name) || set.name == "engine.Compilation" && !options.engine.compilation;
    reason().filter(|_| !is_honoured).map(|reason| format!("'{}' has no effect: this command was {reason}", set.name))
}

/// Refuses a tool that would have nothing to write.
pub fn check_tools(tools: &Tools) -> Result<(), String> {
    let asked =
        [("--dump", tools.dump.is_some()), ("--perf-map", tools.perf_map)].into_iter().find(|&(_, is_on)| is_on);
    match (asked, reason()) {
        (Some((tool, _)), Some(reason)) => {
            Err(format!("'{tool}' describes compiled code, and this command was {reason}"))
        }
        _ => Ok(()),
    }
}
