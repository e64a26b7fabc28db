//! Loading C modules.

use std::cell::RefCell;
use std::ffi::{CStr, CString};

use perigord_lang_lua::extending::allow_c_modules;
use perigord_lang_lua::state::{LinkFault, Lua};
use perigord_runtime::options::Grants;
use perigord_runtime::{Thread, Value};

use crate::state::State;
use crate::system::{Library, last_error, wrong_linkage};
use crate::types::{CFunction, Opaque, Text};

const NOT_EXPORTED: &str = "this program does not export Perigord's C API";
const OTHER_VERSION: &str = "it was built for another version of Lua, and this is Lua 5.4";
/// Lua 5.1 to 5.3 have the first, and Lua 5.5 the second.
const FOREIGN_SYMBOLS: [&CStr; 2] = [c"lua_newuserdata", c"lua_pushexternalstring"];

/// The libraries that an engine has opened. They close with it.
#[derive(Default)]
pub struct Libraries(RefCell<Vec<Library>>);

/// Whether the API to which modules are bound is this one. None if there is none for them.
fn is_ours_exported() -> Option<bool> {
    let identity = Text::at(Library::symbol_of_program(c"lua_ident")?.cast());
    Some(String::from_utf8_lossy(identity.bytes()).contains("Perigord"))
}

/// For an embedded engine. The error says why it cannot load C modules.
pub fn allow_modules(thread: &Thread) -> Result<(), String> {
    if !thread.runs::<Lua>() || thread.options().grants != Grants::ALL {
        return Err(
            "C modules need an engine that runs Lua with every library, so a sandbox cannot have them".to_owned()
        );
    }
    if is_ours_exported() != Some(true) {
        return Err(format!("{NOT_EXPORTED}; see `Builder::allow_c_modules`"));
    }
    allow_c_modules(thread, link);
    Ok(())
}

/// A [`Linker`](perigord_lang_lua::state::Linker).
pub fn link(thread: &Thread, path: &[u8], name: Option<&[u8]>) -> Result<Value, LinkFault> {
    let terminated = |text: &[u8]| CString::new(text.split(|&byte| byte == 0).next().unwrap_or_default());
    // A library may write as it is loaded, so the streams are shared first.
    let (state, file) = (State::running(thread), terminated(path).unwrap_or_default());
    let library = thread.on_large_stack(|| open(&file, name.is_none())).map_err(LinkFault::Library)?;
    let address = name.map(|name| library.symbol(&terminated(name).unwrap_or_default()).ok_or_else(last_error));
    let mut libraries = state.world().libraries.0.borrow_mut();
    if !libraries.contains(&library) {
        libraries.push(library);
    }
    let Some(address) = address.transpose().map_err(LinkFault::Function)? else { return Ok(Value::TRUE) };
    // SAFETY: whoever allowed C modules trusts programs to name functions of this type.
    let function = unsafe { std::mem::transmute::<Opaque, CFunction>(address) };
    Ok(Value::function(state.make_function(function, 0)))
}

fn open(path: &CStr, is_global: bool) -> Result<Library, Vec<u8>> {
    let refuse = |reason: &str| [path.to_bytes(), b": ", reason.as_bytes()].concat();
    if is_ours_exported() == Some(false) {
        return Err(refuse("this program exports another Lua, which the module would call"));
    }
    let Some(library) = Library::open(path, is_global) else {
        let message = last_error();
        let text = String::from_utf8_lossy(&message);
        if !["undefined symbol: ", "flat namespace '_"]
            .iter()
            .any(|words| text.split(words).nth(1).is_some_and(is_of_api))
        {
            return Err(message);
        }
        let cause = if is_ours_exported().is_some() { OTHER_VERSION } else { NOT_EXPORTED };
        return Err([&message[..], b" (", cause.as_bytes(), b")"].concat());
    };
    let brings_own_lua = library.symbol(c"lua_gettop").is_some();
    if brings_own_lua && FOREIGN_SYMBOLS.iter().any(|name| library.symbol(name).is_some()) {
        return Err(refuse(OTHER_VERSION));
    }
    wrong_linkage().map_or(Ok(library), |reason| Err(refuse(reason)))
}

fn is_of_api(symbol: &str) -> bool {
    symbol.starts_with("lua_") || symbol.starts_with("luaL_")
}
