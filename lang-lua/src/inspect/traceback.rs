//! The text of a stack traceback.

use perigord_runtime::{Closure, Coroutine, Gc, Thread, Value};

use super::{Level, levels};
use crate::state::lua;

/// A long traceback shows this many levels from the top, and this many from the bottom.
const FIRST_LEVELS: usize = 10;
const LAST_LEVELS: usize = 11;

/// What `debug.traceback` returns for a coroutine, or for the running one.
pub fn traceback(thread: &Thread, coroutine: Option<Gc<Coroutine>>, message: Option<&[u8]>, level: usize) -> Vec<u8> {
    let mut text = message.map_or_else(Vec::new, |message| [message, b"\n"].concat());
    text.extend(b"stack traceback:");
    let count = levels(thread, coroutine.as_ref()).count().saturating_sub(level);
    let skipped = if count > FIRST_LEVELS + LAST_LEVELS + 1 { count - FIRST_LEVELS - LAST_LEVELS } else { 0 };
    let mut levels = levels(thread, coroutine.as_ref()).skip(level);
    levels.by_ref().take(FIRST_LEVELS).for_each(|level| describe(thread, &level, &mut text));
    if skipped > 0 {
        // PUC Lua's count leaves out the level that this line replaces.
        text.extend(format!("\n\t...\t(skipping {} levels)", skipped - 1).bytes());
        levels.nth(skipped - 1);
    }
    levels.for_each(|level| describe(thread, &level, &mut text));
    text
}

fn describe(thread: &Thread, level: &Level<'_>, text: &mut Vec<u8>) {
    let source = level.prototype().map_or(&b"[C]"[..], |prototype| prototype.loaded.short_source());
    let line = level.line().map_or_else(String::new, |line| format!(":{line}"));
    let first_line = level.prototype().map(|prototype| prototype.syntax().first_line);
    let function = match (global_name(thread, level.function()), level.name(), first_line) {
        (Some(name), ..) => [b"function '", &name[..], b"'"].concat(),
        (_, Some(name), _) => [name.kind.as_bytes(), b" '", &name.text, b"'"].concat(),
        (.., Some(0)) => b"main chunk".to_vec(),
        (.., Some(line)) => [b"function <", source, format!(":{line}>").as_bytes()].concat(),
        (.., None) => b"?".to_vec(),
    };
    text.extend([b"\n\t", source, line.as_bytes(), b": in ", &function].concat());
    if level.is_tail_called() {
        text.extend(b"\n\t(...tail calls...)");
    }
}

/// The function's name in a loaded module, as `string.format`, or among the globals.
pub(crate) fn global_name(thread: &Thread, function: Gc<Closure>) -> Option<Vec<u8>> {
    let wanted = Value::function(function);
    lua(thread).loaded.entries().find_map(|(module_name, module)| {
        let module_name = module_name.as_str()?;
        if module.is_identical(wanted) {
            return Some(module_name.bytes().to_vec());
        }
        let name = module
            .as_object()?
            .entries()
            .find_map(|(key, value)| key.as_str().filter(|_| value.is_identical(wanted)))?;
        Some(match module_name.bytes() {
            b"_G" => name.bytes().to_vec(),
            module_name => [module_name, b".", name.bytes()].concat(),
        })
    })
}
