//! What is remembered of a Lua function besides its nodes: its syntax, and the meaning of each site.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use perigord_runtime::{CallTarget, Closure, Gc, Nodes, Str, Thread, Value};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::marks::{Mark, Probe};
use crate::event::Event;
use crate::syntax::short_source;
use crate::syntax::tree::{Chunk, Function, FunctionId, Local, LocalId, NO_LINE, StringId};

const TREE_BYTES_PER_SITE: usize = 64;
const MAX_EXPECTED_SITES: usize = 4096;

/// A chunk that has become functions.
pub(crate) struct Loaded {
    pub(crate) chunk: Arc<Chunk>,
    pub(crate) short_source: OnceCell<Rc<[u8]>>,
    /// The strings that nodes have needed so far. The chunk's unit keeps them alive.
    pub(crate) strings: Box<[Cell<Option<Gc<Str>>>]>,
    pub(crate) terminated: OnceCell<Box<Terminated>>,
}

/// The texts that have been asked for. Those for C have a zero after them.
#[derive(Default)]
pub(crate) struct Terminated {
    /// The source and its short form, which the chunk's unit keeps alive.
    source_strings: OnceCell<[Gc<Str>; 2]>,
    source: OnceCell<Box<[u8]>>,
    names: RefCell<FxHashSet<Box<[u8]>>>,
}

/// Where a function comes from, in the terms of `debug.getinfo`.
pub struct Definition<'a> {
    pub what: &'static str,
    pub source: &'a [u8],
    pub short_source: &'a [u8],
    pub first_line: Option<u32>,
    pub last_line: Option<u32>,
}

impl<'a> Definition<'a> {
    pub fn of(target: &'a CallTarget) -> Self {
        let Some(prototype) = Prototype::of(target) else {
            return Definition { what: "C", source: b"=[C]", short_source: b"[C]", first_line: None, last_line: None };
        };
        let (loaded, syntax) = (&prototype.loaded, prototype.syntax());
        let (what, last_line) = if syntax.first_line == 0 { ("main", 0) } else { ("Lua", syntax.last_line) };
        let (first_line, last_line) = (Some(syntax.first_line), Some(last_line));
        Definition { what, source: &loaded.chunk.source, short_source: loaded.short_source(), first_line, last_line }
    }
}

/// [`Definition::source`] and [`Definition::short_source`] as strings. The first may be as long as the chunk, so it is
/// made only once.
pub(crate) fn source_strings(thread: &Thread, target: &CallTarget) -> [Gc<Str>; 2] {
    let make = || {
        let Definition { source, short_source, .. } = Definition::of(target);
        [source, short_source].map(|text| Str::new(thread, text))
    };
    let Some(prototype) = Prototype::of(target) else { return make() };
    *prototype.loaded.terminated.get_or_init(Box::default).source_strings.get_or_init(|| {
        let strings = make();
        strings.iter().for_each(|&string| Nodes::of(thread, target.unit()).keep(Value::str(string)));
        strings
    })
}

/// Of the parameter with this number, from 1.
pub fn parameter_name(target: &CallTarget, number: i64) -> Option<&[u8]> {
    let (prototype, index) = (Prototype::of(target)?, usize::try_from(number).ok()?.checked_sub(1)?);
    Some(prototype.text(prototype.syntax().locals[..target.parameters()].get(index)?.name?))
}

/// Of the capture at this index.
pub fn upvalue_name(target: &CallTarget, index: usize) -> &[u8] {
    Prototype::of(target).map_or(b"", |prototype| {
        prototype.syntax().upvalues[index].name.map_or(b"(no name)", |name| prototype.text(name))
    })
}

impl Loaded {
    pub(crate) fn short_source(&self) -> &Rc<[u8]> {
        self.short_source.get_or_init(|| short_source(&self.chunk.source).into())
    }
}

/// The data of a Lua function's [`CallTarget`].
pub struct Prototype {
    pub(crate) loaded: Rc<Loaded>,
    pub(crate) id: FunctionId,
    /// Set when the nodes are built.
    pub(crate) sites: OnceCell<Box<Sites>>,
    /// Like [`Sites::probes`], for the nodes of its split copies.
    pub(crate) copied_probes: RefCell<Vec<(usize, Probe)>>,
    /// The code that partitions a list with this function as the order. The function's unit keeps it alive.
    pub(crate) partition: OnceCell<Gc<Closure>>,
}

/// The lists of a function of one line need no allocations of their own.
pub(crate) struct Sites {
    /// Site 0 is the function's entry.
    pub(crate) sites: SmallVec<[Site; 12]>,
    pub(crate) names: SmallVec<[Option<SiteName>; 12]>,
    /// For each local, the innermost one that is in scope where it is declared.
    pub(crate) outer_locals: Vec<Option<LocalId>>,
    /// What hooks hear of the node at each address.
    pub(crate) probes: SmallVec<[(usize, Probe); 2]>,
    pub(crate) marks: SmallVec<[Mark; 4]>,
    /// The lines that have code, in no order and with repeats.
    pub(crate) lines: SmallVec<[u32; 4]>,
}

impl Sites {
    /// With about the room that the function will need.
    pub(crate) fn for_function(function: &Function) -> Sites {
        let count = (function.tree_bytes / TREE_BYTES_PER_SITE).min(MAX_EXPECTED_SITES);
        Sites {
            sites: SmallVec::with_capacity(count),
            names: SmallVec::with_capacity(count),
            outer_locals: vec![None; function.locals.len()],
            probes: SmallVec::with_capacity(count / 4),
            marks: SmallVec::with_capacity(count / 3),
            lines: SmallVec::with_capacity(count / 3),
        }
    }

    pub(crate) fn footprint(&self) -> usize {
        let Sites { sites, names, outer_locals, probes, marks, lines } = self;
        let for_errors = size_of_val(&sites[..]) + size_of_val(&names[..]) + size_of_val(&outer_locals[..]);
        for_errors + size_of_val(&probes[..]) + size_of_val(&marks[..]) + size_of_val(&lines[..])
    }
}

pub(crate) struct Site {
    pub(crate) line: u32,
    pub(crate) innermost_local: Option<LocalId>,
    pub(crate) operation: Operation,
    pub(crate) is_tail_call: bool,
    /// Where the names of its operands are in [`Sites::names`].
    pub(crate) names: std::ops::Range<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Other,
    Call,
    Event(Event),
}

#[derive(Clone, Copy)]
pub(crate) enum SiteName {
    Local(StringId),
    Upvalue(Option<StringId>),
    Constant(StringId),
    Method(StringId),
    Global(Option<StringId>),
    Field(Option<StringId>),
    IntegerIndex,
    ForIterator,
}

/// How the program referred to a value, as in `global 'print'`.
pub struct Name {
    pub kind: &'static str,
    pub text: Vec<u8>,
}

/// Where a function's variables are in its frame.
#[derive(Clone, Copy)]
pub(crate) struct Layout {
    parameters: usize,
    pub(crate) is_vararg: bool,
    pub(crate) has_cycles: bool,
}

impl Layout {
    #[inline]
    pub(crate) fn of(function: &Function) -> Layout {
        let has_cycles = function.labels.iter().any(|label| label.heads_loop);
        Layout { parameters: function.parameters.into(), is_vararg: function.is_vararg, has_cycles }
    }

    pub(crate) fn vararg_slot(self) -> usize {
        1 + self.parameters
    }

    /// The slot in which a `goto` notes its label for the head of a loop.
    pub(crate) fn label_slot(self) -> usize {
        self.vararg_slot() + usize::from(self.is_vararg)
    }

    /// The slot of the local, or of the temporary, that has this many before it.
    pub(crate) fn slot(self, position: usize) -> usize {
        if position < self.parameters { 1 + position } else { self.top(position) }
    }

    /// The frame's top between statements, with this many locals in scope.
    pub(crate) fn top(self, locals: usize) -> usize {
        self.label_slot() + usize::from(self.has_cycles) + locals.saturating_sub(self.parameters)
    }
}

impl Prototype {
    #[inline]
    pub fn of(target: &CallTarget) -> Option<&Prototype> {
        target.data()
    }

    /// A copy of the name that ends in a zero, and lasts as long as the function.
    pub fn terminated(&self, name: &[u8]) -> *const u8 {
        let (mut names, name) =
            (self.loaded.terminated.get_or_init(Box::default).names.borrow_mut(), [name, &[0]].concat());
        if !names.contains(&name[..]) {
            names.insert(name[..].into());
        }
        names.get(&name[..]).expect("it was just added").as_ptr()
    }

    /// The same for the name of its chunk.
    pub fn terminated_source(&self) -> *const u8 {
        let source = &self.loaded.terminated.get_or_init(Box::default).source;
        source.get_or_init(|| [&self.loaded.chunk.source[..], &[0]].concat().into()).as_ptr()
    }

    #[inline]
    pub(crate) fn syntax(&self) -> &Function<'_> {
        self.loaded.chunk.function(self.id)
    }

    pub(crate) fn text(&self, id: StringId) -> &[u8] {
        self.loaded.chunk.string(id)
    }

    pub(crate) fn site(&self, site: u32) -> Option<&Site> {
        self.sites.get()?.sites.get((site & !(super::IN_PCALL | super::IN_XPCALL)) as usize)
    }

    pub(crate) fn line_at(&self, site: u32) -> Option<u32> {
        Some(self.site(site).map_or(self.syntax().first_line, |site| site.line))
            .filter(|&line| line != NO_LINE && !self.loaded.chunk.stripped)
    }

    /// The locals in scope, innermost first.
    #[inline]
    pub(crate) fn locals_at(&self, site: u32) -> impl Iterator<Item = &Local> {
        let outer = |local: &LocalId| self.sites.get()?.outer_locals[local.0 as usize];
        let (innermost, function) = (self.site(site).and_then(|site| site.innermost_local), self.syntax());
        std::iter::successors(innermost, outer).map(|id| function.local(id))
    }

    /// The name of an operand, if the site is such an operation.
    pub(crate) fn operand_name(&self, site: u32, operation: Operation, operand: usize) -> Option<Name> {
        let site = self.site(site)?;
        if let (Operation::Call, Operation::Event(event)) = (operation, site.operation) {
            return Some(Name { kind: "metamethod", text: event.key()[2..].into() });
        }
        let index = site.names.clone().nth(operand).filter(|_| site.operation == operation)?;
        let spelled = |id: Option<StringId>| id.map_or(&b"?"[..], |id| self.text(id));
        let (kind, text) = match self.sites.get()?.names[index as usize]? {
            SiteName::Local(id) => ("local", self.text(id)),
            SiteName::Upvalue(id) => ("upvalue", spelled(id)),
            SiteName::Constant(id) => ("constant", self.text(id)),
            SiteName::Method(id) => ("method", self.text(id)),
            SiteName::Global(id) => ("global", spelled(id)),
            SiteName::Field(id) => ("field", spelled(id)),
            SiteName::IntegerIndex => ("field", &b"integer index"[..]),
            SiteName::ForIterator => ("for iterator", &b"for iterator"[..]),
        };
        Some(Name { kind, text: text.into() })
    }
}
