//! What a graph's [`Place`]s mean: which line of which host method made an instruction, for which node of which guest
//! function. The table holds no pointer into the guest's heap, so any thread may read it.

use std::any::Any;
use std::fmt::{self, Display};
use std::sync::Arc;

use perigord_graph::{Graph, Place};
use perigord_method::MethodInfo;
use perigord_runtime::inspect::{Reading, Recorded};
use perigord_runtime::{CallTarget, Node, Thread, Visitor};
use rustc_hash::FxHashMap;

use crate::evaluator::Location;

/// A line of the guest's source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Guest {
    pub function: Arc<str>,
    pub source: Arc<str>,
    pub line: u32,
}

impl Display for Guest {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} ({}:{})", self.function, self.source, self.line)
    }
}

/// A node as it was at the compilation.
#[derive(Clone, Debug)]
pub struct NodeInfo {
    pub address: usize,
    pub name: &'static str,
    /// Its active cases.
    pub states: String,
    pub(crate) guest: Guest,
    /// None for the entry that stands for the function itself.
    pub(crate) parent: Option<u32>,
}

/// One expansion of a host method.
#[derive(Clone, Copy)]
pub(crate) struct Scope {
    pub(crate) parent: Option<u32>,
    pub(crate) method: &'static MethodInfo,
    /// The line of the parent's method that called it.
    pub(crate) called_at: u32,
    pub(crate) node: u32,
}

/// The positions of one compilation. It is empty unless an option needs it.
#[derive(Default)]
pub struct Table {
    pub(crate) nodes: Vec<NodeInfo>,
    pub(crate) scopes: Vec<Scope>,
    /// A scope, and a line of its method.
    pub(crate) positions: Vec<(u32, u32)>,
    /// The nodes of the function that is being evaluated, by address.
    pub(crate) addresses: FxHashMap<usize, u32>,
    /// That function's own entry among the nodes.
    pub(crate) function: u32,
}

impl Table {
    pub(crate) fn scope(&self, place: Place) -> u32 {
        self.positions[place.position as usize].0
    }

    pub(crate) fn node_index(&self, place: Place) -> u32 {
        self.scopes[self.scope(place) as usize].node
    }

    pub fn guest(&self, place: Place) -> &Guest {
        &self.nodes[self.node_index(place) as usize].guest
    }

    pub fn host(&self, place: Place) -> Location {
        let (scope, line) = self.positions[place.position as usize];
        Location::new(self.scopes[scope as usize].method, line)
    }

    /// The host methods that waited for the place's own, innermost first.
    pub(crate) fn callers(&self, place: Place) -> impl Iterator<Item = Location> {
        let first = self.scopes[self.scope(place) as usize];
        let parent = |scope: &Scope| scope.parent.map(|parent| self.scopes[parent as usize]);
        std::iter::successors(Some(first), parent)
            .filter_map(move |scope| Some(Location::new(parent(&scope)?.method, scope.called_at)))
    }

    /// None for a function's entry and exit.
    pub fn node(&self, place: Place) -> Option<&NodeInfo> {
        Some(&self.nodes[self.node_index(place) as usize]).filter(|node| node.parent.is_some())
    }

    /// The graph's text, with the positions of each instruction in a comment.
    pub fn annotate(&self, graph: &Graph) -> String {
        graph.to_annotated_string(&|place| {
            let Guest { source, line, .. } = self.guest(place);
            format!("{source}:{line} {}", self.host(place))
        })
    }

    /// Lists the nodes of the function that is evaluated next.
    pub(crate) fn begin_function(&mut self, thread: &Thread, target: &CallTarget) {
        let guest = Guest { function: target.name().into(), source: target.unit().name().into(), line: target.line() };
        self.function = self.nodes.len() as u32;
        self.addresses.clear();
        self.nodes.push(NodeInfo { address: 0, name: "CallTarget", states: String::new(), guest, parent: None });
        let mut lister = Lister { current: self.function, table: self, thread, target, line: None };
        lister.child("body", target.body().as_node(), &());
        // What knows no line, and has no child that does, is where its parent is.
        for index in self.function as usize..self.nodes.len() {
            if let (0, Some(parent)) = (self.nodes[index].guest.line, self.nodes[index].parent) {
                self.nodes[index].guest.line = self.nodes[parent as usize].guest.line;
            }
        }
    }
}

struct Lister<'a> {
    table: &'a mut Table,
    thread: &'a Thread,
    target: &'a CallTarget,
    current: u32,
    /// The current node's, as far as it is known.
    line: Option<u32>,
}

impl Visitor for Lister<'_> {
    fn child(&mut self, _: &'static str, node: &dyn Node, _: &dyn Any) {
        let (index, address, parent) = (self.table.nodes.len(), std::ptr::from_ref(node).addr(), self.current);
        let guest = self.table.nodes[parent as usize].guest.clone();
        self.table.nodes.push(NodeInfo {
            address,
            name: node.name(),
            states: String::new(),
            guest,
            parent: Some(parent),
        });
        // A node of no size has no address of its own.
        if size_of_val(node) > 0 {
            self.table.addresses.insert(address, index as u32);
        }
        let outer = self.line.take();
        self.current = index as u32;
        node.visit(self);
        self.table.nodes[index].guest.line = self.line.unwrap_or(0);
        (self.current, self.line) = (parent, outer.or(self.line));
    }

    fn recorded(&mut self, _: &'static str, cases: &dyn Recorded) {
        let Reading::Cases(_) = cases.read() else { return };
        let states = &mut self.table.nodes[self.current as usize].states;
        *states += &format!("{}{cases}", if states.is_empty() { "" } else { "; " });
    }

    fn site(&mut self, site: u32) {
        self.line = Some(self.thread.line_of(self.target, site));
    }

    fn line(&mut self, line: u32) {
        self.line = Some(line);
    }
}
