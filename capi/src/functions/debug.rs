//! The debug interface.

use std::ffi::{CStr, c_int};

use perigord_lang_lua::extending::{Definition, Level, Prototype, active_lines, levels, parameter_name, upvalue_name};
use perigord_lang_lua::state::{ForeignCode, has_open_upvalues};
use perigord_runtime::{CallTarget, Closure, Gc, Value};

use crate::state::State;
use crate::types::{Opaque, Text};

/// A `lua_Debug`. C passes it uninitialized, and each field is written before it is read.
#[repr(C)]
pub struct Record {
    event: c_int,
    name: Text,
    kind_of_name: Text,
    what: Text,
    source: Text,
    source_length: usize,
    current_line: c_int,
    first_line: c_int,
    last_line: c_int,
    upvalues: u8,
    parameters: u8,
    is_vararg: u8,
    is_tail_call: u8,
    first_transferred: u16,
    transferred: u16,
    short_source: [u8; 60],
    place: Place,
}

/// A level, as the C code saw it that was the newest of so many calls.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Place {
    level: u32,
    calls: u32,
}

impl Record {
    pub(crate) fn of_event(state: &State, event: c_int, current_line: c_int) -> Record {
        // SAFETY: each field is a number or a pointer.
        let empty = unsafe { std::mem::zeroed() };
        Record { event, current_line, place: Place { level: 0, calls: state.calls.get() }, ..empty }
    }
}

/// It leaves if the engine cannot be entered, so its caller must own nothing.
fn with_level<T>(state: &State, place: Place, look: impl FnOnce(&Level<'_>) -> Option<T>) -> Option<T> {
    let (coroutine, newer, mut passed) = (state.subject(), state.calls.get().saturating_sub(place.calls), 0);
    let is_newer = |level: &Level<'_>| {
        passed += u32::from(level.is_hooked) + u32::from(level.target.data::<ForeignCode>().is_some());
        newer != 0 && passed <= newer
    };
    state.attempt(|| {
        state.enter_engine(|thread| {
            Ok(levels(thread, Some(&coroutine)).skip_while(is_newer).nth(place.level as usize).and_then(|it| look(&it)))
        })
    })
}

pub extern "C-unwind" fn lua_getstack(state: &State, level: c_int, record: &mut Record) -> c_int {
    let Ok(level) = u32::try_from(level) else { return 0 };
    record.place = Place { level, calls: state.calls.get() };
    with_level(state, record.place, |_| Some(())).is_some().into()
}

/// A text that lasts as long as the function. Only Lua code has any but these few.
fn lasting(target: Option<Gc<CallTarget>>, text: &[u8]) -> Text {
    const FIXED: [&CStr; 17] = [
        c"",
        c"?",
        c"C",
        c"Lua",
        c"main",
        c"=[C]",
        c"global",
        c"local",
        c"method",
        c"field",
        c"upvalue",
        c"constant",
        c"metamethod",
        c"for iterator",
        c"hook",
        c"__gc",
        c"(C temporary)",
    ];
    let own = || Some(Text::at(Prototype::of(&*target?)?.terminated(text)));
    FIXED.into_iter().find(|fixed| fixed.to_bytes() == text).map(Text::of).or_else(own).unwrap_or(Text::of(c"?"))
}

fn line(number: Option<u32>) -> c_int {
    number.map_or(-1, |number| number as c_int)
}

/// Returns whether every option is known.
fn describe(
    state: &State,
    options: &[u8],
    record: &mut Record,
    function: Option<Gc<Closure>>,
    level: Option<&Level<'_>>,
) -> bool {
    let Some(target) = function.map(|function| function.target()).or(level.map(|level| level.target)) else {
        return false;
    };
    for option in options {
        match option {
            b'S' => {
                let definition = Definition::of(&target);
                let own_source = Prototype::of(&target).map(|prototype| Text::at(prototype.terminated_source()));
                record.source = own_source.unwrap_or_else(|| lasting(None, definition.source));
                (record.source_length, record.what) =
                    (definition.source.len(), lasting(None, definition.what.as_bytes()));
                (record.first_line, record.last_line) = (line(definition.first_line), line(definition.last_line));
                let length = definition.short_source.len().min(record.short_source.len() - 1);
                record.short_source[..length].copy_from_slice(&definition.short_source[..length]);
                record.short_source[length] = 0;
            }
            b'l' => record.current_line = line(level.and_then(Level::line)),
            b'u' => {
                (record.upvalues, record.parameters) = (target.captures() as u8, target.parameters() as u8);
                record.is_vararg = target.is_variadic().into();
            }
            b'n' => {
                let name = level.and_then(Level::name);
                record.kind_of_name = lasting(None, name.as_ref().map_or("", |name| name.kind).as_bytes());
                record.name = name.map_or(Text::NULL, |name| lasting(level.and_then(Level::caller), &name.text));
            }
            b't' => record.is_tail_call = level.is_some_and(Level::is_tail_called).into(),
            b'r' => {
                let (first, count) = level.map_or((0, 0), |level| level.transfer(state.subject()));
                (record.first_transferred, record.transferred) = (first as u16, count as u16);
            }
            _ => {}
        }
    }
    if options.contains(&b'f') {
        state.stack.push(function.or_else(|| level.map(Level::function)).map_or(Value::NIL, Value::function));
    }
    if options.contains(&b'L') {
        state.stack.push(active_lines(state.thread(), target).map_or(Value::NIL, Value::object));
    }
    options.iter().all(|option| b"SlunrtfL".contains(option))
}

pub extern "C-unwind" fn lua_getinfo(state: &State, options: Text, record: &mut Record) -> c_int {
    let is_valid = match options.bytes() {
        [b'>', options @ ..] => {
            let function = state.stack.pop().as_function();
            state.attempt(|| state.enter_engine(|_| Ok(describe(state, options, record, function, None))))
        }
        options => {
            with_level(state, record.place, |level| Some(describe(state, options, record, None, Some(level))))
                == Some(true)
        }
    };
    is_valid.into()
}

pub extern "C-unwind" fn lua_getlocal(state: &State, record: Option<&Record>, number: c_int) -> Text {
    let name = match record {
        None => state
            .value(-1)
            .as_function()
            .map(|function| function.target())
            .and_then(|target| parameter_name(&target, number.into()).map(|name| lasting(Some(target), name))),
        Some(record) => with_level(state, record.place, |level| {
            let (name, value) = level.local(state.subject(), number.into())?;
            state.stack.push(value);
            Some(lasting(Some(level.target), name))
        }),
    };
    name.unwrap_or(Text::NULL)
}

pub extern "C-unwind" fn lua_setlocal(state: &State, record: &Record, number: c_int) -> Text {
    let name = with_level(state, record.place, |level| {
        let name = level.set_local(state.thread(), number.into(), state.value(-1))?;
        state.stack.pop();
        Some(lasting(Some(level.target), name))
    });
    name.unwrap_or(Text::NULL)
}

/// The function at an index, and the index of its capture.
fn upvalue(state: &State, index: c_int, number: c_int) -> Option<(Gc<Closure>, usize)> {
    let (function, index) = (state.value(index).as_function()?, usize::try_from(number).ok()?.checked_sub(1)?);
    (index < function.target().captures()).then_some((function, index))
}

fn name_of(function: Gc<Closure>, index: usize) -> Text {
    lasting(Some(function.target()), upvalue_name(&function.target(), index))
}

pub extern "C-unwind" fn lua_getupvalue(state: &State, index: c_int, number: c_int) -> Text {
    let Some((function, index)) = upvalue(state, index, number) else { return Text::NULL };
    state.stack.push(function.capture(index).get());
    name_of(function, index)
}

pub extern "C-unwind" fn lua_setupvalue(state: &State, index: c_int, number: c_int) -> Text {
    let found = upvalue(state, index, number).filter(|(function, _)| has_open_upvalues(&function.target()));
    let Some((function, index)) = found else { return Text::NULL };
    function.capture(index).assign(state.thread(), state.stack.pop());
    name_of(function, index)
}

pub extern "C-unwind" fn lua_upvalueid(state: &State, index: c_int, number: c_int) -> Opaque {
    upvalue(state, index, number).map_or(0, |(function, index)| function.capture(index).address()) as Opaque
}

pub extern "C-unwind" fn lua_upvaluejoin(
    state: &State,
    index: c_int,
    number: c_int,
    source: c_int,
    source_number: c_int,
) {
    let of_lua = |index, number| upvalue(state, index, number).filter(|(function, _)| !function.target().is_native());
    if let Some(((function, index), (source, source_index))) = of_lua(index, number).zip(of_lua(source, source_number))
    {
        function.replace_capture(state.thread(), index, source.capture(source_index));
    }
}

pub extern "C-unwind" fn lua_sethook(state: &State, function: usize, mask: c_int, count: c_int) {
    state.want_hook(function, mask, count);
}

pub extern "C-unwind" fn lua_gethook(state: &State) -> usize {
    state.hook().0
}

pub extern "C-unwind" fn lua_gethookmask(state: &State) -> c_int {
    state.hook().1
}

pub extern "C-unwind" fn lua_gethookcount(state: &State) -> c_int {
    state.hook().2
}
