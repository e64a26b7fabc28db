//! Chunks as functions: `load` and `string.dump`.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::Arc;

use perigord_runtime::instrument::Lines;
use perigord_runtime::options::Grants;
use perigord_runtime::{Closure, Gc, Nodes, Thread, Value, Variable};

use crate::build;
use crate::inspect::{Loaded, Prototype};
use crate::syntax::tree::Chunk;
use crate::syntax::{self, HasRoom, short_source};

/// About what a chunk's own records, and the unused ends of its lists, take.
const CHUNK_OVERHEAD: usize = 768;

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
    Ok(instantiate(thread, prepare(thread, bytes, name, mode)?, environment))
}

/// The first half of [`load`], whose result belongs to no engine.
pub(crate) fn prepare(thread: &Thread, bytes: &[u8], name: &[u8], mode: &[u8]) -> Result<Arc<Chunk>, Vec<u8>> {
    let is_binary = is_binary(bytes);
    let kind = if is_binary { "binary" } else { "text" };
    if !mode.contains(&kind.as_bytes()[0]) {
        return Err([format!("attempt to load a {kind} chunk (mode is '").as_bytes(), mode, b"')"].concat());
    }
    if is_binary && !thread.options().grants.contains(Grants::BINARY_CODE) {
        return Err(b"attempt to load a binary chunk (binary chunks are not allowed here)".to_vec());
    }
    thread.on_large_stack(|| {
        let is_refused = Cell::new(false);
        let has_room = |bytes| {
            is_refused.set(!thread.has_room(bytes));
            !is_refused.get()
        };
        let chunk = if is_binary { read(bytes, name, &has_room) } else { parse(thread, bytes, name, &has_room) };
        if is_refused.get() {
            let error = thread.catch(thread.out_of_memory());
            return Err(error.as_str().map(|message| message.bytes().to_vec()).unwrap_or_default());
        }
        chunk.map(Arc::new)
    })
}

pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    bytes.first() == Some(&syntax::dump::ESCAPE)
}

/// The second half of [`load`].
pub(crate) fn instantiate(thread: &Thread, chunk: Arc<Chunk>, environment: Value) -> Gc<Closure> {
    let strings = vec![Cell::new(None); chunk.strings.len()].into();
    let loaded = Rc::new(Loaded { chunk, short_source: OnceCell::new(), strings, terminated: OnceCell::new() });
    let nodes = Nodes::new(thread, &String::from_utf8_lossy(&short_source(&loaded.chunk.source)));
    nodes.set_file(
        loaded.chunk.source.strip_prefix(b"@").filter(|_| thread.is_instrumented()).map(crate::system::path).as_deref(),
    );
    nodes.charge(CHUNK_OVERHEAD + loaded.chunk.footprint + size_of_val(&*loaded.strings));
    let target = thread.on_large_stack(|| build::target(nodes, &loaded, Chunk::MAIN, b"main chunk"));
    let closure = Closure::new(thread, target);
    for index in 0..closure.target().captures() {
        closure.initialize(index, Variable::constant(thread, if index == 0 { environment } else { Value::NIL }));
    }
    closure
}

fn parse(thread: &Thread, text: &[u8], name: &[u8], has_room: HasRoom<'_>) -> Result<Chunk, Vec<u8>> {
    let lines = thread.is_instrumented().then(|| Lines::of(thread, text));
    syntax::parse_within(text, name, lines.as_ref(), has_room)
        .map_err(|error| [&short_source(name), format!(":{}: ", error.line).as_bytes(), &error.message].concat())
}

fn read(bytes: &[u8], name: &[u8], has_room: HasRoom<'_>) -> Result<Chunk, Vec<u8>> {
    let name = match name {
        [b'@' | b'=', rest @ ..] => rest,
        [syntax::dump::ESCAPE, ..] => b"binary string",
        other => other,
    };
    syntax::dump::read_within(bytes, has_room)
        .map_err(|fault| [name, format!(": bad binary format ({fault})").as_bytes()].concat())
}

/// The binary chunk of a Lua function. A built-in has none.
pub fn dump(thread: &Thread, function: Gc<Closure>, strip: bool) -> Option<Vec<u8>> {
    let target = function.target();
    let prototype = Prototype::of(&target)?;
    Some(thread.on_large_stack(|| syntax::dump::write(&prototype.loaded.chunk, prototype.id, strip)))
}
