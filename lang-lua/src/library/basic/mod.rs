//! The basic functions, which are globals.

pub mod collector;
mod nodes;

use perigord_runtime::options::Grants;
use perigord_runtime::{Gc, Meter, Object, Str, Tag, Thread, Value, Values, signals};

use super::buffer::Buffer;
use super::builtin::{Builtin, builtin, define_all, define_if_granted};
use super::call::{Call, Fault, Outcome, ensure, ensure_allowed, number_value, one, work};
use super::loading;
use crate::event::Event;
use crate::number;
use crate::semantics::work::equality_work;
use crate::semantics::{self, metamethod};
use crate::state::{Type, lua};

const FUNCTIONS: &[Builtin] = &[
    builtin!("assert", assert, node = nodes::Assert),
    builtin!("collectgarbage", collector::collectgarbage),
    builtin!("error", |call| Err(raise(call, call.get(1), call.integer_or(2, 1)?))),
    builtin!("getmetatable", getmetatable, make = nodes::GetMetatable::make),
    builtin!("ipairs", |call| Ok(nodes::ipairs(call.thread, call.any(1)?)), node = nodes::Ipairs),
    builtin!("load", loading::load),
    builtin!("pairs", pairs, make = nodes::Pairs::make),
    builtin!("print", print),
    builtin!("rawequal", rawequal, node = nodes::RawEqual),
    builtin!("rawget", |call| one(call.table(1)?.get(call.counted(2)?)), node = nodes::RawGet),
    builtin!("rawlen", rawlen, node = nodes::RawLen),
    builtin!("rawset", rawset, node = nodes::RawSet),
    builtin!("select", select, node = nodes::Select),
    builtin!("setmetatable", setmetatable, make = nodes::SetMetatable::make),
    builtin!("tonumber", tonumber, node = nodes::ToNumber),
    builtin!("tostring", |call| one(Value::str(display(call, call.any(1)?)?)), allocates),
    builtin!("type", |call| one(Value::str(Type::of(call.any(1)?).name_string(call.thread))), node = nodes::TypeOf),
    builtin!("warn", warn),
];

const FILE_LOADERS: &[Builtin] = &[builtin!("dofile", loading::dofile), builtin!("loadfile", loading::loadfile)];

pub fn open(thread: &Thread) -> Gc<Object> {
    let lua = lua(thread);
    define_all(thread, lua.globals, FUNCTIONS);
    define_if_granted(thread, lua.globals, Grants::FILE_LOADING, FILE_LOADERS);
    for (name, function) in [("next", lua.next), ("pcall", lua.pcall), ("xpcall", lua.xpcall)] {
        lua.globals.define(thread, name, Value::function(function));
    }
    lua.globals.define(thread, "_G", Value::object(lua.globals));
    lua.globals.define(thread, "_VERSION", semantics::string(thread, "Lua 5.4"));
    lua.globals
}

/// What `tostring` gives.
pub fn display(call: &Call, value: Value) -> Outcome<Gc<Str>> {
    if !metamethod(call.thread, value, Event::ToString).is_nil() {
        call.frame()?;
    } else if let Some(text) = semantics::to_str(call.thread, value) {
        return Ok(text);
    }
    Ok(semantics::to_display_string(call.thread, value)?)
}

/// Appends what `tostring` gives, without making a string of a number.
#[inline]
pub fn append_display(call: &Call, out: &mut Buffer, value: Value) -> Outcome<()> {
    if metamethod(call.thread, value, Event::ToString).is_nil() && out.append_value(value)? {
        return Ok(());
    }
    out.append(display(call, value)?.bytes())
}

/// Like PUC Lua's, it flushes each line and ignores failures.
fn print(call: &Call) -> Outcome {
    let (stdout, mut meter) = (&call.state().files.stdout, Meter::new(call.thread));
    for (index, &value) in call.arguments.iter().enumerate() {
        let text = display(call, value)?;
        work(&mut meter, text.len())?;
        let mut stdout = stdout.borrow_mut();
        if index > 0 {
            let _ = stdout.write(b"\t");
        }
        let _ = stdout.write(text.bytes());
    }
    let mut stdout = stdout.borrow_mut();
    let _ = stdout.write(b"\n").and_then(|()| stdout.flush());
    if signals::should_stop_waiting() { Err(Fault::Interrupted) } else { Ok(Values::NONE) }
}

fn warn(call: &Call) -> Outcome {
    (1..=call.count().max(1)).try_for_each(|number| call.string(number).map(drop))?;
    for number in 1..=call.count() {
        semantics::warn(call.thread, call.subject(number)?.bytes(), number < call.count())?;
    }
    Ok(Values::NONE)
}

/// Raises a value. A string gets the position of the function at `level`.
pub fn raise(call: &Call, error: Value, level: i64) -> Fault {
    let placed = error.as_str().filter(|_| level > 0).and_then(|message| {
        Str::new(call.thread, semantics::position(call.thread, level as usize)).concat(call.thread, message)
    });
    semantics::raise(call.thread, placed.map_or(error, Value::str)).into()
}

fn assert(call: &Call) -> Outcome {
    match (call.any(1)?.is_truthy(), call.arguments.get(1)) {
        (true, _) => call.results(call.arguments),
        (false, Some(&message)) => Err(raise(call, message, 1)),
        (false, None) => Err(Fault::new("assertion failed!")),
    }
}

fn getmetatable(call: &Call) -> Outcome {
    let Some(metatable) = semantics::metatable(call.thread, call.any(1)?) else { return one(Value::NIL) };
    let shown = metamethod(call.thread, call.get(1), Event::Metatable);
    one(if shown.is_nil() { Value::object(metatable) } else { shown })
}

fn setmetatable(call: &Call) -> Outcome {
    let (table, metatable) = (call.table(1)?, call.get(2));
    if call.count() < 2 || !matches!(metatable.tag(), Tag::Nil | Tag::Object) {
        return Err(call.expected(2, "nil or table"));
    }
    if !metamethod(call.thread, call.get(1), Event::Metatable).is_nil() {
        return Err(Fault::new("cannot change a protected metatable"));
    } else if table.is_read_only(call.thread) {
        return Err(Fault::new(perigord_runtime::host::READ_ONLY));
    }
    table.set_class(call.thread, metatable.as_object());
    one(call.get(1))
}

fn pairs(call: &Call) -> Outcome {
    let handler = metamethod(call.thread, call.any(1)?, Event::Pairs);
    if handler.is_nil() {
        return Ok(nodes::pairs(call.thread, call.get(1)));
    }
    let results = semantics::call_yieldable(call.thread, handler, &[call.get(1)], Values::NONE)?;
    Ok(Values::from_fn(call.thread, 3, |index| results.get(index)))
}

fn rawequal(call: &Call) -> Outcome {
    let (left, right) = (call.any(1)?, call.any(2)?);
    ensure_allowed(call.thread, equality_work(left, right))?;
    one(Value::bool(semantics::raw_equals(left, right)))
}

fn rawlen(call: &Call) -> Outcome {
    one(nodes::raw_length(call.get(1)).ok_or_else(|| call.expected(1, "table or string"))?)
}

fn rawset(call: &Call) -> Outcome {
    semantics::raw_set(call.thread, call.table(1)?, call.counted(2)?, call.any(3)?)?;
    one(call.get(1))
}

fn select(call: &Call) -> Outcome {
    let list = call.from(2);
    if nodes::asks_for_count(call.get(1)) {
        return one(Value::int(list.len() as i64));
    }
    let position = call.integer(1)?;
    let skipped = if position < 0 { list.len() as i64 + position } else { position - 1 };
    ensure(skipped >= 0, 1, "index out of range")?;
    call.results(list.get(skipped as usize..).unwrap_or_default())
}

fn tonumber(call: &Call) -> Outcome {
    let Some(base) = call.optional(2, Call::integer)? else {
        return one(call.to_number(call.any(1)?)?.map_or(Value::NIL, number_value));
    };
    let text = call.get(1).as_str().ok_or_else(|| call.expected(1, "string"))?;
    ensure_allowed(call.thread, text.len())?;
    ensure((2..=36).contains(&base), 2, "base out of range")?;
    one(number::parse_in_base(text.bytes(), base as u32).map_or(Value::NIL, Value::int))
}
