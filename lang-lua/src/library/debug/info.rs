//! `debug.getinfo`.

use perigord_runtime::{CallTarget, Gc, Object, ObjectSite, Str, Thread, Value};

use super::{level_number, subject};
use crate::build;
use crate::inspect::{Definition, Level, Prototype, level, source_strings};
use crate::library::call::{Call, Outcome, ensure, one};
use crate::semantics::string;

/// Every answer has room for all of these, so that making one looks up no name. Those not asked for stay nil.
const FIELDS: [&str; 16] = [
    "source",
    "short_src",
    "linedefined",
    "lastlinedefined",
    "what",
    "currentline",
    "nups",
    "nparams",
    "isvararg",
    "name",
    "namewhat",
    "ftransfer",
    "ntransfer",
    "istailcall",
    "activelines",
    "func",
];

/// The position of a name in [`FIELDS`].
macro_rules! field {
    ($name:literal) => {
        const {
            let mut index = 0;
            while !matches!(FIELDS[index].as_bytes(), $name) {
                index += 1;
            }
            index
        }
    };
}

pub(super) fn getinfo(call: &Call) -> Outcome {
    let (thread, (coroutine, first)) = (call.thread, subject(call));
    let options = call.optional(first + 1, Call::string)?;
    let options = options.as_ref().map_or(&b"flnSrtu"[..], |options| options.bytes());
    ensure(!options.starts_with(b">"), first + 1, "invalid option '>'")?;
    let function = call.get(first).as_function();
    let level =
        if function.is_some() { None } else { level(thread, Some(&coroutine), level_number(call, coroutine, first)?) };
    let Some(target) = function.map(|function| function.target()).or(level.as_ref().map(|level| level.target)) else {
        return one(Value::NIL);
    };
    ensure(
        options.iter().all(|option| matches!(option, b'S' | b'l' | b'n' | b'r' | b't' | b'u' | b'L' | b'f')),
        first + 1,
        "invalid option",
    )?;

    let site =
        call.state().info_site.get_or_init(|| ObjectSite::new(thread, &FIELDS.map(|name| Str::new(thread, name))));
    let (info, level) = (site.allocate(thread), level.as_ref());
    let set = |field, value| site.initialize(thread, info, field, value);
    let count = |count: usize| Value::int(count as i64);
    let line = |line: Option<u32>| Value::int(line.map_or(-1, i64::from));
    for option in options {
        match option {
            b'S' => {
                let (definition, [source, short_source]) = (Definition::of(&target), source_strings(thread, &target));
                set(field!(b"source"), Value::str(source));
                set(field!(b"short_src"), Value::str(short_source));
                set(field!(b"linedefined"), line(definition.first_line));
                set(field!(b"lastlinedefined"), line(definition.last_line));
                set(field!(b"what"), call.text(definition.what));
            }
            b'l' => set(field!(b"currentline"), line(level.and_then(Level::line))),
            b'u' => {
                set(field!(b"nups"), count(target.captures()));
                set(field!(b"nparams"), count(target.parameters()));
                set(field!(b"isvararg"), Value::bool(target.is_variadic()));
            }
            b'n' => {
                let name = level.and_then(Level::name);
                set(field!(b"name"), name.as_ref().map_or(Value::NIL, |name| string(thread, &name.text)));
                set(field!(b"namewhat"), call.text(name.map_or("", |name| name.kind)));
            }
            b'r' => {
                let (first, length) = level.map_or((0, 0), |level| level.transfer(coroutine));
                set(field!(b"ftransfer"), count(first));
                set(field!(b"ntransfer"), count(length));
            }
            b't' => set(field!(b"istailcall"), Value::bool(level.is_some_and(Level::is_tail_called))),
            b'L' => {
                call.frame()?;
                set(field!(b"activelines"), active_lines(thread, target).map_or(Value::NIL, Value::object));
            }
            _ => set(
                field!(b"func"),
                function.or_else(|| level.map(Level::function)).map_or(Value::NIL, Value::function),
            ),
        }
    }
    one(Value::object(info))
}

pub fn active_lines(thread: &Thread, target: Gc<CallTarget>) -> Option<Gc<Object>> {
    build::ensure_nodes(thread, target);
    let (prototype, table) = (Prototype::of(&target)?, Object::new(thread));
    if !prototype.loaded.chunk.stripped {
        prototype.sites.get()?.lines.iter().for_each(|&line| table.set_int(thread, line.into(), Value::TRUE));
    }
    Some(table)
}
