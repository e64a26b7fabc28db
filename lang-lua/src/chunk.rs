//! Chunks as functions: `load` and `string.dump`.

use std::rc::Rc;

use perigord_runtime::{Closure, Gc, Nodes, Thread, Value, Variable};

use crate::build;
use crate::inspect::{Loaded, Prototype};
use crate::syntax::tree::Chunk;
use crate::syntax::{self, short_source};

/// The function of a source text or a binary chunk, or the message that says why there is none.
///
/// `mode` lists the kinds that are allowed, as `t` and `b`. The first upvalue is set to `environment`. Nothing holds the
/// function yet.
pub fn load(
    thread: &Thread,
    bytes: &[u8],
    name: &[u8],
    mode: &[u8],
    environment: Value,
) -> Result<Gc<Closure>, Vec<u8>> {
    let is_binary = bytes.first() == Some(&syntax::dump::ESCAPE);
    let kind = if is_binary { "binary" } else { "text" };
    if !mode.contains(&kind.as_bytes()[0]) {
        return Err([format!("attempt to load a {kind} chunk (mode is '").as_bytes(), mode, b"')"].concat());
    }
    thread.on_large_stack(|| {
        let chunk = if is_binary { read(bytes, name) } else { parse(bytes, name) }?;
        thread.charge(bytes.len());
        let (short_source, strings) =
            (short_source(&chunk.source).into(), vec![Default::default(); chunk.strings.len()]);
        let loaded = Rc::new(Loaded { chunk, short_source, strings: strings.into() });
        let nodes = Nodes::new(thread, &String::from_utf8_lossy(&loaded.short_source));
        let closure = Closure::new(thread, build::target(nodes, &loaded, Chunk::MAIN, b"main chunk"));
        for index in 0..closure.target().captures() {
            closure.initialize(index, Variable::constant(thread, if index == 0 { environment } else { Value::NIL }));
        }
        Ok(closure)
    })
}

fn parse(text: &[u8], name: &[u8]) -> Result<Chunk, Vec<u8>> {
    syntax::parse(text, name)
        .map_err(|error| [&short_source(name), format!(":{}: ", error.line).as_bytes(), &error.message].concat())
}

fn read(bytes: &[u8], name: &[u8]) -> Result<Chunk, Vec<u8>> {
    let name = match name {
        [b'@' | b'=', rest @ ..] => rest,
        [syntax::dump::ESCAPE, ..] => b"binary string",
        other => other,
    };
    syntax::dump::read(bytes).map_err(|fault| [name, format!(": bad binary format ({fault})").as_bytes()].concat())
}

/// The binary chunk of a Lua function. A built-in has none.
pub fn dump(thread: &Thread, function: Gc<Closure>, strip: bool) -> Option<Vec<u8>> {
    let target = function.target();
    let prototype = Prototype::of(&target)?;
    Some(thread.on_large_stack(|| syntax::dump::write(&prototype.loaded.chunk, prototype.id, strip)))
}
