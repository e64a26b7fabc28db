//! `lua_pushfstring`.

use std::ffi::c_int;

use perigord_lang_lua::extending::encode_utf8;
use perigord_lang_lua::semantics::to_str;
use perigord_runtime::Value;

use crate::entering::Outcome;
use crate::functions::access::text_of;
use crate::machine::{Arguments, variadic};
use crate::state::State;
use crate::types::Text;

pub(crate) fn format(state: &State, pattern: Text, mut arguments: Arguments) -> Outcome<Vec<u8>> {
    let (mut out, mut bytes) = (Vec::new(), pattern.bytes().iter().copied());
    let numeral = |number| to_str(state.thread(), number).expect("a number has a numeral");
    while let Some(byte) = bytes.next() {
        if byte != b'%' {
            out.push(byte);
            continue;
        }
        match bytes.next().unwrap_or_default() {
            b'%' => out.push(b'%'),
            b's' => out.extend(Text::at(arguments.word() as *const u8).get().unwrap_or(b"(null)")),
            b'c' => out.push(arguments.word() as u8),
            b'd' => out.extend(numeral(Value::int((arguments.word() as c_int).into())).bytes()),
            b'I' => out.extend(numeral(Value::int(arguments.word() as i64)).bytes()),
            b'f' => out.extend(numeral(Value::float(arguments.float())).bytes()),
            b'U' => encode_utf8(&mut out, arguments.word() as u32 & i32::MAX as u32),
            b'p' => match arguments.word() {
                0 => out.extend(b"(nil)"),
                address => out.extend(format!("{address:#x}").bytes()),
            },
            other => {
                return Err(state.error([b"invalid conversion '%", &[other][..], b"' to 'lua_pushfstring'"].concat()));
            }
        }
    }
    Ok(out)
}

pub extern "C-unwind" fn lua_pushvfstring(state: &State, pattern: Text, arguments: Arguments) -> Text {
    text_of(state, state.attempt(|| state.push_bytes(&format(state, pattern, arguments)?)))
}

variadic!(lua_pushfstring = lua_pushvfstring);
