//! The interface of LuaFileSystem 1.8, which most Lua tools need. It serves where the C module is not to be had.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::{fs, io};

use perigord_runtime::{Gc, Object, Str, Thread, Value, Values};

use super::builtin::{Builtin, builtin, table_of, table_with_room};
use super::call::{Call, Fault, Outcome, ensure, one, with_userdata};
use super::io::file::{self, failure, report, report_done};
use crate::semantics::{self, create_userdata};
use crate::state::library::File;
use crate::state::lua;
use crate::system::errors::describe;
use crate::system::{Attributes, Lock, files, path};

const DIRECTORY: &str = "directory metatable";
const LOCK: &str = "lock metatable";

const FUNCTIONS: &[Builtin] = &[
    builtin!("attributes", |call| attributes(call, false)),
    builtin!("chdir", chdir),
    builtin!("currentdir", |call| report(call, std::env::current_dir().map(|path| path_value(call, &path)), None)),
    builtin!("dir", dir),
    builtin!("link", link),
    builtin!("lock", lock),
    builtin!("lock_dir", lock_dir),
    builtin!("mkdir", |call| report_done(call, files::make_directory(&path(call.string(1)?.bytes())), None)),
    builtin!("rmdir", |call| report_done(call, fs::remove_dir(path(call.string(1)?.bytes())), None)),
    builtin!("setmode", setmode),
    builtin!("symlinkattributes", |call| attributes(call, true)),
    builtin!("touch", touch),
    builtin!("unlock", |call| apply_lock(call, "unlock", Lock::Release, 2)),
];

const DIRECTORY_METHODS: &[Builtin] = &[builtin!("next", next_entry), builtin!("close", close_directory)];
const LOCK_METHODS: &[Builtin] = &[builtin!("free", free_lock)];

/// The loader that `package.preload` would hold, were this a C module. Like the original it also sets a global.
pub const LOADER: Builtin = builtin!("lfs", |call| {
    let library = Value::object(open(call.thread));
    semantics::set_index(call.thread, Value::object(lua(call.thread).globals), call.text("lfs"), library)?;
    one(library)
});

fn open(thread: &Thread) -> Gc<Object> {
    let library = table_with_room(thread, FUNCTIONS, 3);
    let text = |text| Value::str(Str::new(thread, text));
    for (name, methods) in [(DIRECTORY, DIRECTORY_METHODS), (LOCK, LOCK_METHODS)] {
        let (metatable, release) = (Object::new(thread), methods[methods.len() - 1].value(thread));
        metatable.define(thread, "__name", text(name));
        metatable.define(thread, "__index", Value::object(table_of(thread, methods)));
        metatable.define(thread, "__close", release);
        // A directory closes when it is dropped, but a lock file must go even if the program ends first.
        metatable.define(thread, "__gc", if name == LOCK { release } else { Value::NIL });
        lua(thread).registry.define(thread, name, Value::object(metatable));
    }
    library.define(thread, "_VERSION", text("LuaFileSystem 1.8.0"));
    library.define(thread, "_DESCRIPTION", text("The interface of LuaFileSystem, built into Perigord"));
    library.define(thread, "_COPYRIGHT", text("LuaFileSystem was designed by the Kepler Project"));
    library
}

fn metatable(call: &Call, name: &str) -> Outcome<Gc<Object>> {
    let metatable = lua(call.thread).registry.get(call.text(name)).as_object();
    metatable.ok_or_else(|| Fault::new(format_args!("the registry has lost the {name}")))
}

fn path_value(call: &Call, path: &Path) -> Value {
    call.text(path.as_os_str().as_encoded_bytes())
}

/// Fails as the functions do that give no error number.
fn refusal(call: &Call, message: impl AsRef<[u8]>) -> Outcome {
    call.results(&[Value::NIL, call.text(message)])
}

fn attributes(call: &Call, of_link: bool) -> Outcome {
    let name = call.string(1)?;
    let path = path(name.bytes());
    if of_link && call.get(2).as_str().is_some_and(|wanted| wanted.bytes() == b"target") {
        let target = path.read_link().map(|target| path_value(call, &target));
        return report(call, target, Some(b"could not obtain link target"));
    }
    let metadata = match if of_link { path.symlink_metadata() } else { path.metadata() } {
        Ok(metadata) => metadata,
        Err(error) => {
            return failure(
                call,
                &error,
                Some(&[b"cannot obtain information from file '", name.bytes(), b"'"].concat()),
            );
        }
    };
    let Attributes { kind, permissions, numbers } = files::attributes(&path, &metadata);
    let permissions: [u8; 9] =
        std::array::from_fn(|bit| if permissions & (0o400 >> bit) != 0 { b"rwx"[bit % 3] } else { b'-' });
    let numbers = numbers.into_iter().map(|(name, number)| (name, Value::int(number)));
    let mut fields: Vec<_> = [("mode", call.text(kind))].into_iter().chain(numbers).collect();
    fields.insert(1 + Attributes::BEFORE_PERMISSIONS, ("permissions", call.text(permissions)));
    if let Some(wanted) = call.get(2).as_str() {
        let found = fields.iter().find(|(name, _)| name.as_bytes() == wanted.bytes());
        return one(found.ok_or_else(|| Fault::new(format_args!("invalid attribute name '{}'", *wanted)))?.1);
    }
    let table = call.get(2).as_object().unwrap_or_else(|| Object::new(call.thread));
    let target = of_link.then(|| path.read_link().ok()).flatten().map(|path| ("target", path_value(call, &path)));
    fields.into_iter().chain(target).for_each(|(name, value)| table.define(call.thread, name, value));
    one(Value::object(table))
}

fn chdir(call: &Call) -> Outcome {
    let name = call.string(1)?;
    match std::env::set_current_dir(path(name.bytes())) {
        Ok(()) => one(Value::TRUE),
        Err(error) => {
            refusal(call, format!("Unable to change working directory to '{}'\n{}\n", *name, describe(&error)))
        }
    }
}

fn link(call: &Call) -> Outcome {
    let (old, new) = (call.string(1)?, call.string(2)?);
    let (old, new) = (path(old.bytes()), path(new.bytes()));
    report_done(call, if call.get(3).is_truthy() { files::symlink(&old, &new) } else { fs::hard_link(old, new) }, None)
}

fn touch(call: &Call) -> Outcome {
    let (name, access) = (call.string(1)?, call.optional(2, Call::float)?.unwrap_or(0.0) as i64);
    let times = Some([access, call.integer_or(3, access)?]).filter(|_| call.count() > 1);
    report_done(call, files::touch(&path(name.bytes()), times), None)
}

fn open_file(call: &Call, function: &str) -> Outcome<File> {
    let file = file::argument(call, 1)?;
    if file.borrow().is_closed() { Err(Fault::new(format_args!("{function}: closed file"))) } else { Ok(file) }
}

fn setmode(call: &Call) -> Outcome {
    let file = open_file(call, "setmode")?;
    let is_text = call.option(2, None, &[("binary", false), ("text", true)])?;
    let was_text = file.borrow_mut().set_text(is_text);
    call.results(&[Value::TRUE, call.text(if was_text { "text" } else { "binary" })])
}

fn lock(call: &Call) -> Outcome {
    open_file(call, "lock")?;
    let operation = match call.string(2)?.bytes().first() {
        Some(b'r') => Lock::Shared,
        Some(b'w') => Lock::Exclusive,
        Some(b'u') => Lock::Release,
        _ => return Err(Fault::new("lock: invalid mode")),
    };
    apply_lock(call, "lock", operation, 3)
}

/// `range` is the number of the argument at which the start and the length come.
fn apply_lock(call: &Call, function: &str, operation: Lock, range: usize) -> Outcome {
    let file = open_file(call, function)?;
    if (call.integer_or(range, 0)?, call.integer_or(range + 1, 0)?) != (0, 0) {
        return refusal(call, "only a whole file can be locked");
    }
    let stream = file.borrow();
    match stream.descriptor().and_then(|descriptor| files::lock(descriptor, operation)) {
        Ok(()) => one(Value::TRUE),
        Err(error) => refusal(call, describe(&error)),
    }
}

struct Directory(RefCell<Option<Box<dyn Iterator<Item = Vec<u8>>>>>);

fn dir(call: &Call) -> Outcome {
    let (name, metatable) = (call.string(1)?, metatable(call, DIRECTORY)?);
    let entries = files::names(&path(name.bytes()));
    let entries =
        Box::new(entries.map_err(|error| Fault::new(format!("cannot open {}: {}", *name, describe(&error))))?);
    let directory = create_userdata(call.thread, Directory(RefCell::new(Some(entries))), Some(metatable));
    call.thread.charge(file::FOOTPRINT);
    let next = semantics::index(call.thread, directory, call.text("next"))?;
    call.results(&[next, directory, Value::NIL, directory])
}

fn next_entry(call: &Call) -> Outcome {
    let step = |Directory(entries): &Directory| {
        let mut entries = entries.borrow_mut();
        ensure(entries.is_some(), 1, "closed directory")?;
        match entries.as_mut().and_then(Iterator::next) {
            Some(name) => one(call.text(name)),
            None => {
                *entries = None;
                Ok(Values::NONE)
            }
        }
    };
    with_userdata(call.get(1), step).ok_or_else(|| call.expected(1, DIRECTORY))?
}

fn close_directory(call: &Call) -> Outcome {
    let close = |Directory(entries): &Directory| drop(entries.take());
    with_userdata(call.get(1), close).map(|()| Values::NONE).ok_or_else(|| call.expected(1, DIRECTORY))
}

/// The path of a lock file, until it is removed.
struct DirectoryLock(RefCell<Option<PathBuf>>);

fn lock_dir(call: &Call) -> Outcome {
    let (lock_file, metatable) = (path(call.string(1)?.bytes()).join("lockfile.lfs"), metatable(call, LOCK)?);
    if let Err(error) = files::make_lock_file(&lock_file) {
        return refusal(call, describe(&error));
    }
    let lock = create_userdata(call.thread, DirectoryLock(RefCell::new(Some(lock_file))), Some(metatable));
    one(lock)
}

fn free_lock(call: &Call) -> Outcome {
    let free = |DirectoryLock(path): &DirectoryLock| drop::<Option<io::Result<()>>>(path.take().map(fs::remove_file));
    with_userdata(call.get(1), free).map(|()| Values::NONE).ok_or_else(|| call.expected(1, LOCK))
}
