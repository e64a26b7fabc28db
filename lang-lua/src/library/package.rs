//! `require` and the `package` library.
//!
//! Where C modules are not allowed their path is still searched: a program that needs an installed one is then told
//! why it cannot have it, rather than that it does not exist.

use std::path::MAIN_SEPARATOR_STR;

use memchr::memmem;
use perigord_runtime::options::Grants;
use perigord_runtime::{Gc, Object, Str, Thread, Value, Values};

use super::builtin::{Builtin, builtin, table_with_room};
use super::call::{Call, Fault, Outcome, one};
use super::{environment, lfs, loading};
use crate::semantics::{self, string};
use crate::state::library::State;
use crate::state::{LinkFault, lua};
use crate::system::modules;
use crate::system::stream::{Mode, Stream};

/// The field of the registry that keeps `LUA_PATH` and its like from being read.
pub const NO_ENVIRONMENT: &str = "LUA_NOENV";

const FUNCTIONS: &[Builtin] = &[builtin!("loadlib", loadlib), builtin!("searchpath", searchpath)];
const REQUIRE: Builtin = builtin!("require", require);
const SEARCHERS: &[Builtin] = &[
    builtin!("preload searcher", search_preload),
    builtin!("Lua searcher", search_lua),
    builtin!("C searcher", |call| search_c(call, false)),
    builtin!("C root searcher", |call| search_c(call, true)),
];

pub fn open(thread: &Thread) -> Gc<Object> {
    let (lua, library) = (lua(thread), table_with_room(thread, FUNCTIONS, 6));
    let registered = |name| lua.registry.get(string(thread, name));
    let preload = Value::object(registered("_PRELOAD").as_object().unwrap_or_else(|| Object::new(thread)));
    let (searchers, ignore_environment) = (Object::new(thread), registered(NO_ENVIRONMENT).is_truthy());
    let from_host = (!State::of(thread).module_loader.get().is_nil()).then_some(&environment::SEARCHER);
    let in_order = SEARCHERS[..1].iter().chain(from_host).chain(&SEARCHERS[1..]);
    (1..).zip(in_order).for_each(|(index, searcher)| searchers.set_int(thread, index, searcher.value(thread)));
    let defaults = modules::default_paths(State::of(thread).prefix.get().map(|prefix| &**prefix));
    for ((field, variable), default) in [("path", "LUA_PATH"), ("cpath", "LUA_CPATH")].into_iter().zip(defaults) {
        let chosen = if ignore_environment { None } else { versioned_variable(variable) };
        let path = chosen.map(|(_, path)| with_default(&path, &default)).unwrap_or(default);
        let path = modules::program_directory().map(|directory| replace(&path, b"!", &directory)).unwrap_or(path);
        library.define(thread, field, string(thread, path));
    }
    library.define(thread, "config", string(thread, [MAIN_SEPARATOR_STR, "\n;\n?\n!\n-\n"].concat()));
    library.define(thread, "loaded", Value::object(lua.loaded));
    library.define(thread, "preload", preload);
    library.define(thread, "searchers", Value::object(searchers));
    lua.registry.define(thread, "_PRELOAD", preload);
    lua.globals.define(thread, "require", REQUIRE.value(thread));
    State::of(thread).package.set(Value::object(library));
    library
}

/// The name and value of an environment variable in its `_5_4` form, or else in its plain one.
pub fn versioned_variable(name: &str) -> Option<(String, Vec<u8>)> {
    let mut names = [format!("{name}_5_4"), name.to_owned()].into_iter();
    names.find_map(|name| std::env::var_os(&name).map(|value| (name, value.into_encoded_bytes())))
}

/// Puts the default path in place of the first `;;`.
fn with_default(path: &[u8], default: &[u8]) -> Vec<u8> {
    let Some(at) = memmem::find(path, b";;") else { return path.to_vec() };
    let parts: Vec<_> = [&path[..at], default, &path[at + 2..]].into_iter().filter(|part| !part.is_empty()).collect();
    parts.join(&b';')
}

pub fn replace(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let (mut out, mut copied) = (Vec::new(), 0);
    for at in memmem::find_iter(text, old).filter(|_| !old.is_empty()) {
        out.extend([&text[copied..at], new].concat());
        copied = at + old.len();
    }
    out.extend_from_slice(&text[copied..]);
    out
}

/// The first readable file that the path's templates give, or the list of those that were tried.
fn search(name: &[u8], path: &[u8]) -> Result<Vec<u8>, Vec<u8>> {
    let candidates = replace(path, b"?", name);
    let found = candidates.split(|&byte| byte == b';').find(|candidate| Stream::open(candidate, Mode::READ).is_ok());
    let tried = || [b"no file '", &replace(&candidates, b";", b"'\n\tno file '")[..], b"'"].concat();
    found.map(<[u8]>::to_vec).ok_or_else(tried)
}

fn searchpath(call: &Call) -> Outcome {
    let (name, path) = (call.string(1)?, call.string(2)?);
    let name = replace(name.bytes(), call.string_or(3, ".")?.bytes(), call.string_or(4, MAIN_SEPARATOR_STR)?.bytes());
    match search(&name, path.bytes()) {
        Ok(file) => one(call.text(file)),
        Err(tried) => call.results(&[Value::NIL, call.text(tried)]),
    }
}

fn link(thread: &Thread, path: &[u8], name: Option<&[u8]>) -> Result<Value, LinkFault> {
    lua(thread).extensions.linker.get().map_or(Err(LinkFault::NotAllowed), |link| link(thread, path, name))
}

/// The message, and the step that failed.
fn explain(fault: &LinkFault) -> (&[u8], &str) {
    match fault {
        LinkFault::Library(message) => (message, "open"),
        LinkFault::Function(message) => (message, "init"),
        LinkFault::NotAllowed => (b"C modules are not allowed here", "absent"),
    }
}

fn loadlib(call: &Call) -> Outcome {
    let (path, name) = (call.string(1)?, call.string(2)?);
    match link(call.thread, path.bytes(), Some(name.bytes()).filter(|name| !name.starts_with(b"*"))) {
        Ok(function) => one(function),
        Err(fault) => {
            let (message, step) = explain(&fault);
            call.results(&[Value::NIL, call.text(message), call.text(step)])
        }
    }
}

fn module_name(call: &Call) -> Outcome<Gc<Str>> {
    call.string(1).inspect(|&name| call.hold(Value::str(name)))
}

fn package_field(call: &Call, field: &str) -> Outcome<Value> {
    Ok(semantics::index(call.thread, call.state().package.get(), call.text(field))?)
}

fn search_in(call: &Call, field: &str, name: &[u8]) -> Outcome<Result<Vec<u8>, Vec<u8>>> {
    let path = semantics::to_str(call.thread, package_field(call, field)?);
    let path = path.ok_or_else(|| Fault::new(format_args!("'package.{field}' must be a string")))?;
    Ok(search(&replace(name, b".", MAIN_SEPARATOR_STR.as_bytes()), path.bytes()))
}

fn cannot_load(name: &[u8], file: &[u8], reason: &[u8]) -> Fault {
    Fault::of_bytes([b"error loading module '", name, b"' from file '", file, b"':\n\t", reason].concat())
}

fn search_preload(call: &Call) -> Outcome {
    let (name, preload) = (module_name(call)?, lua(call.thread).registry.get(call.text("_PRELOAD")));
    let loader = semantics::index(call.thread, preload, Value::str(name))?;
    if loader.is_nil() {
        return one(call.text([b"no field package.preload['", name.bytes(), b"']"].concat()));
    }
    call.results(&[loader, call.text(":preload:")])
}

fn search_lua(call: &Call) -> Outcome {
    let name = module_name(call)?;
    match search_in(call, "path", name.bytes())? {
        Ok(file) => {
            let loaded = loading::load_script(call.thread, Some(&file));
            let loader = loaded.map_err(|reason| cannot_load(name.bytes(), &file, &reason))?;
            call.results(&[Value::function(loader), call.text(file)])
        }
        Err(tried) => one(call.text(tried)),
    }
}

/// With `by_root`, looks in the library of the package that the module is part of.
fn search_c(call: &Call, by_root: bool) -> Outcome {
    let (thread, name) = (call.thread, module_name(call)?);
    let library = match memchr::memchr(b'.', name.bytes()) {
        Some(dot) if by_root => &name.bytes()[..dot],
        None if by_root => return Ok(Values::NONE),
        _ => name.bytes(),
    };
    let found = search_in(call, "cpath", library)?;
    let is_installed = found.is_ok() && lua(thread).extensions.linker.get().is_some();
    if name.bytes() == b"lfs" && !is_installed && thread.options().grants.contains(Grants::FILES | Grants::SYSTEM) {
        return call.results(&[lfs::LOADER.value(thread), call.text(":builtin:")]);
    }
    let file = match found {
        Ok(file) => file,
        Err(tried) => return one(call.text(tried)),
    };
    match link_opener(thread, &file, name.bytes()) {
        Ok(opener) => call.results(&[opener, call.text(file)]),
        Err(LinkFault::Function(_)) if by_root => {
            one(call.text([b"no module '", name.bytes(), b"' in file '", &file, b"'"].concat()))
        }
        Err(fault) => Err(cannot_load(name.bytes(), &file, explain(&fault).0)),
    }
}

/// What follows a hyphen in the module's name is left out of its function's. Before Lua 5.2 it was what came before.
fn link_opener(thread: &Thread, file: &[u8], module: &[u8]) -> Result<Value, LinkFault> {
    let find = |name: &[u8]| link(thread, file, Some(&[b"luaopen_", &replace(name, b".", b"_")[..]].concat()));
    let Some(hyphen) = memchr::memchr(b'-', module) else { return find(module) };
    match find(&module[..hyphen]) {
        Err(LinkFault::Function(_)) => find(&module[hyphen + 1..]),
        result => result,
    }
}

fn require(call: &Call) -> Outcome {
    let (thread, name) = (call.thread, module_name(call)?);
    let (key, loaded) = (Value::str(name), Value::object(lua(thread).loaded));
    let module = semantics::index(thread, loaded, key)?;
    if module.is_truthy() {
        return one(module);
    }
    let (loader, data) = find_loader(call, name)?;
    call.hold(data);
    let returned = semantics::call(thread, loader, &[key, data])?.first();
    if !returned.is_nil() {
        semantics::set_index(thread, loaded, key, returned)?;
    }
    let mut module = semantics::index(thread, loaded, key)?;
    if module.is_nil() {
        module = Value::TRUE;
        semantics::set_index(thread, loaded, key, module)?;
    }
    call.results(&[module, data])
}

fn find_loader(call: &Call, name: Gc<Str>) -> Outcome<(Value, Value)> {
    let searchers = package_field(call, "searchers")?.as_object();
    let searchers = searchers.ok_or_else(|| Fault::new("'package.searchers' must be a table"))?;
    call.hold(Value::object(searchers));
    let mut message = [b"module '", name.bytes(), b"' not found:"].concat();
    for searcher in (1..).map(|index| searchers.get_int(index)).take_while(|searcher| !searcher.is_nil()) {
        let results = semantics::call(call.thread, searcher, &[Value::str(name)])?;
        if results.first().as_function().is_some() {
            return Ok((results.first(), results.get(1)));
        }
        if let Some(reason) = semantics::to_str(call.thread, results.first()) {
            message.extend([b"\n\t", reason.bytes()].concat());
        }
    }
    Err(Fault::of_bytes(message))
}
