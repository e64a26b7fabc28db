//! From a function's syntax to its nodes, when it first runs.

mod assignments;
mod blocks;
mod expressions;
mod jumps;
mod logic;
mod loops;
pub(crate) mod probes;
mod sites;
mod slots;
mod statements;
mod tables;
mod tags;

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use perigord_runtime::{
    CallTarget, Flow, Frame, Gc, Node, Nodes, Signature, Statement, Str, Thread, Thrown, Value, partial,
    transfer_to_interpreter,
};
use smallvec::SmallVec;

use crate::inspect::{Layout, Loaded, Prototype, Sites};
use crate::nodes::packed::constant_value;
use crate::state::lua;
use crate::syntax::tree::{Constant, Function, FunctionId, LocalId, StringId};

/// About what nodes and sites take for each byte of a syntax tree. They are counted as they are made, but building passes
/// no safepoint, so it asks first.
const NODE_BYTES_PER_TREE_BYTE: usize = 3;

/// The target of a function, which has no nodes yet. `name` is for the engine's traces.
pub(crate) fn target(nodes: Nodes<'_>, loaded: &Rc<Loaded>, id: FunctionId, name: &[u8]) -> Gc<CallTarget> {
    let function = loaded.chunk.function(id);
    let signature = Signature {
        name: String::from_utf8_lossy(name).into(),
        line: function.first_line,
        parameters: function.parameters.into(),
        variadic: function.is_vararg,
        captures: function.upvalues.len(),
        slots: slots::bound(function),
        ..Signature::default()
    };
    nodes.charge(size_of::<Prototype>() + name.len());
    let target = nodes.target(signature, nodes.statement(Unbuilt {}));
    target.set_data(Prototype {
        loaded: loaded.clone(),
        id,
        sites: OnceCell::new(),
        copied_probes: Default::default(),
        partition: OnceCell::new(),
    });
    if nodes.thread().is_instrumented() {
        ensure_nodes(nodes.thread(), target);
    }
    target
}

/// Builds the nodes of a Lua function, unless it has them.
pub(crate) fn ensure_nodes(thread: &Thread, target: Gc<CallTarget>) {
    let Some(prototype) = Prototype::of(&target).filter(|prototype| prototype.sites.get().is_none()) else { return };
    let mut builder = Builder::new(Nodes::of(thread, target.unit()), prototype);
    let body = thread.on_large_stack(|| builder.function_body());
    target.replace_body(thread, body);
    builder.nodes.charge(builder.sites.footprint());
    prototype.sites.get_or_init(|| builder.sites);
    lua(thread).hooks.register(thread, target);
}

/// Builds the nodes of a function again, for a copy of it, and returns whether the copy may be used.
pub(crate) fn rebuild(thread: &Thread, copy: Gc<CallTarget>) -> bool {
    let Some(prototype) = Prototype::of(&copy) else { return false };
    let functions = copy.unit().targets().len();
    let mut builder = Builder::new(Nodes::of(thread, copy.unit()), prototype);
    let body = builder.function_body();
    // The closures that a copy made would have other targets, and so pollute the sites that call them.
    if copy.unit().targets().len() > functions {
        return false;
    }
    copy.replace_body(thread, body);
    prototype.copied_probes.borrow_mut().extend(builder.sites.probes);
    lua(thread).hooks.register(thread, copy);
    true
}

/// The body of a function that has never run.
#[derive(Node)]
struct Unbuilt {}

#[partial]
impl Statement for Unbuilt {
    fn execute(&self, frame: &Frame) -> Result<Flow, Thrown> {
        transfer_to_interpreter();
        self.build_and_run(frame)
    }
}

#[partial]
impl Unbuilt {
    #[boundary]
    fn build_and_run(&self, frame: &Frame) -> Result<Flow, Thrown> {
        let target = frame.function().target();
        let tree_bytes = Prototype::of(&target).map_or(0, |prototype| prototype.syntax().tree_bytes);
        if !frame.thread().has_room(tree_bytes * NODE_BYTES_PER_TREE_BYTE) {
            return Err(frame.thread().out_of_memory());
        }
        ensure_nodes(frame.thread(), target);
        target.body().execute(frame)
    }
}

struct Builder<'a> {
    nodes: Nodes<'a>,
    loaded: &'a Rc<Loaded>,
    function: &'a Function<'a>,
    layout: Layout,
    sites: Box<Sites>,
    innermost_local: Option<LocalId>,
    /// How many to-be-closed scopes are open, those of generic `for` loops included.
    closing_scopes: u32,
    labels: Vec<blocks::LabelState>,
    trail: sites::Trail,
    blocks: SmallVec<[jumps::OpenBlock; 8]>,
    loops: Vec<jumps::OpenLoop>,
    /// Whether what runs after the current statement may start with a jump.
    jump_follows: bool,
    /// The registers that PUC Lua's latest instruction would clear, if it could still take more.
    nils: Option<Range<usize>>,
}

impl<'a> Builder<'a> {
    fn new(nodes: Nodes<'a>, prototype: &'a Prototype) -> Self {
        let function = prototype.syntax();
        Builder {
            nodes,
            loaded: &prototype.loaded,
            function,
            layout: Layout::of(function),
            sites: Box::new(Sites::for_function(function)),
            innermost_local: None,
            closing_scopes: 0,
            labels: vec![Default::default(); function.labels.len()],
            trail: Default::default(),
            blocks: SmallVec::new(),
            loops: Vec::new(),
            jump_follows: false,
            nils: None,
        }
    }

    fn thread(&self) -> &'a Thread {
        self.nodes.thread()
    }

    fn slot(&self, local: LocalId) -> usize {
        self.layout.slot(self.function.local(local).position.into())
    }

    /// The frame's top before the next statement.
    fn top(&self) -> usize {
        self.layout.top(self.local_count())
    }

    fn local_count(&self) -> usize {
        self.innermost_local.map_or(0, |local| usize::from(self.function.local(local).position) + 1)
    }

    /// Equal literals of a chunk are one string, however long.
    fn string(&self, id: StringId) -> Gc<Str> {
        let known = &self.loaded.strings[id.0 as usize];
        known.get().unwrap_or_else(|| {
            let string = Str::new(self.thread(), self.loaded.chunk.string(id));
            self.nodes.keep(Value::str(string));
            known.set(Some(string));
            string
        })
    }

    fn constant(&self, constant: Constant) -> Value {
        constant_value(constant, |id| self.string(id))
    }
}
