//! Turns a resolved tree into nodes: one call target for each function, and a slot for each local.

mod again;
mod declarations;
mod expressions;
mod statements;

use std::rc::Rc;

use perigord_runtime::host::Globals;
use perigord_runtime::instrument::{self, Lines};
use perigord_runtime::{Closure, Gc, Nodes, Signature, Str, Thread, Value};
use rustc_hash::FxHashMap;

pub use again::{Script, globals_of, rebuild};

use crate::error::{Error, SCRIPT};
use crate::nodes::variables::Place;
use crate::syntax::tree::{Local, LocalId, Name, Program, Variable};
use crate::syntax::{self, Mode};

/// About what the tree and the nodes take together for each token.
const BYTES_PER_TOKEN: usize = 128;

/// Parses a program and builds it, unless that would pass the limit on memory.
pub fn load(thread: &Thread, name: &str, text: &[u8], mode: Mode, globals: Gc<Globals>) -> Result<Gc<Closure>, Error> {
    let too_large = || Error::caught(thread, thread.exceed_memory_limit());
    // The caller has the text, and the script keeps a copy.
    let room = thread.limits().memory.unwrap_or(usize::MAX).checked_sub(2 * text.len()).ok_or_else(too_large)?;
    let source = Rc::new(Script { text: text.into(), lines: Lines::of(thread, text), mode, globals });
    let program = syntax::parse_within(&source.text, mode, room / BYTES_PER_TOKEN).ok_or_else(too_large)?;
    Ok(script(thread, name, &source, program.map_err(Error::Static)?))
}

/// The function that runs a program's top-level code.
pub fn script(thread: &Thread, source_name: &str, script: &Rc<Script>, program: Program<'_>) -> Gc<Closure> {
    let mut builder = Builder::new(Nodes::new(thread, source_name), script, &program.locals);
    builder.nodes.keep(Value::host(script.globals));
    builder.nodes.charge(script.text.len());
    let body = builder.block(&program.body);
    let signature = Signature { name: SCRIPT.into(), line: 1, slots: builder.most_slots, ..Signature::default() };
    let target = builder.nodes.target(signature, body);
    target.set_data(again::Declaration { script: script.clone(), name_address: 0 });
    Closure::new(thread, target)
}

/// Builds one function.
struct Builder<'a> {
    nodes: Nodes<'a>,
    script: &'a Rc<Script>,
    locals: &'a [Local<'a>],
    /// The locals that a statement here can use, for a debugger.
    visible: Vec<LocalId>,
    places: FxHashMap<LocalId, Place>,
    /// What `return;` gives in an initializer.
    returned_receiver: Option<LocalId>,
    /// The slots in use at this point of the function: the function itself, locals, and waiting operands.
    slots: usize,
    most_slots: usize,
    /// How many nested operations the expression being built lies under.
    depth: usize,
}

/// Where a variable's value is.
enum Storage {
    Slot(usize),
    Captured(Place),
    Global,
}

impl<'a> Builder<'a> {
    fn new(nodes: Nodes<'a>, script: &'a Rc<Script>, locals: &'a [Local<'a>]) -> Self {
        Builder {
            nodes,
            script,
            locals,
            visible: Vec::new(),
            places: FxHashMap::default(),
            returned_receiver: None,
            slots: 1,
            most_slots: 1,
            depth: 0,
        }
    }

    /// Gives a local the next slot.
    fn declare(&mut self, local: LocalId) -> usize {
        self.places.insert(local, Place::Slot(self.slots));
        self.visible.push(local);
        self.reserve(1)
    }

    /// Describes the first `count` of the visible locals.
    fn describe(&self, count: usize) -> Vec<instrument::Local> {
        let describe = |local: &LocalId| instrument::Local {
            name: self.locals[local.0].name.into(),
            storage: match self.places[local] {
                Place::Slot(slot) => instrument::Storage::Slot(slot),
                Place::Capture(index) => instrument::Storage::Capture(index),
            },
        };
        self.visible[..count].iter().map(describe).collect()
    }

    /// Returns the first of the slots.
    fn reserve(&mut self, count: usize) -> usize {
        self.slots += count;
        self.most_slots = self.most_slots.max(self.slots);
        self.slots - count
    }

    /// Builds something, and then takes back the slots that it declared or reserved.
    fn scoped<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let (slots, visible) = (self.slots, self.visible.len());
        let built = build(self);
        self.visible.truncate(visible);
        self.slots = slots;
        built
    }

    fn storage(&self, variable: &Variable<'_>) -> Storage {
        variable.local.map_or(Storage::Global, |local| self.storage_of_local(local))
    }

    fn storage_of_local(&self, local: LocalId) -> Storage {
        match self.places[&local] {
            Place::Slot(slot) if !self.locals[local.0].captured => Storage::Slot(slot),
            place => Storage::Captured(place),
        }
    }

    fn string(&self, text: impl AsRef<[u8]>) -> Gc<Str> {
        Str::new(self.nodes.thread(), text)
    }

    fn global(&self, name: Name<'_>) -> Gc<perigord_runtime::Variable> {
        self.script.globals.variable(self.nodes.thread(), name.text.as_bytes())
    }
}
