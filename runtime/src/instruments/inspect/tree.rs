//! A copy of a function's nodes, each with a source line, which outlives the engine and cannot change it.

use std::any::Any;
use std::fmt::{self, Display};

use rustc_hash::FxHashSet;

use crate::core::function::target::CallTarget;
use crate::core::nodes::Node;
use crate::core::nodes::part::Visitor;
use crate::core::profiles::reading::{Case, Reading, Recorded};
use crate::thread::Thread;

/// A node and those below it. Its `Display` is a line for each node and each state, indented.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeTree {
    /// The name of its type.
    pub name: &'static str,
    /// The field of its parent that holds it. It is empty for a function's body.
    pub field: &'static str,
    /// Its own line, if it or one of its parts has a field `line: u32` or `site: u32`. Otherwise the line of its first
    /// descendant that has one, or failing that, of the last node before it.
    pub line: u32,
    pub has_own_line: bool,
    pub states: Vec<State>,
    pub children: Vec<NodeTree>,
    pub(crate) address: usize,
}

/// A part of a node that has something to show.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct State {
    /// The name of its field.
    pub field: &'static str,
    pub reading: Reading,
    pub text: String,
}

impl NodeTree {
    pub(super) fn of(thread: &Thread, target: &CallTarget) -> NodeTree {
        NodeTree::copy(thread, target, true)
    }

    /// The nodes without their states.
    pub(crate) fn outline(thread: &Thread, target: &CallTarget) -> NodeTree {
        NodeTree::copy(thread, target, false)
    }

    fn copy(thread: &Thread, target: &CallTarget, with_states: bool) -> NodeTree {
        let body = target.body().as_node().without_probes();
        let (tree, on_path) = (NodeTree::leaf("", body), FxHashSet::default());
        let mut copier = Copier { thread, target, with_states, on_path, tree };
        body.visit(&mut copier);
        copier.tree.inherit_lines(&mut target.line());
        copier.tree
    }

    fn leaf(field: &'static str, node: &dyn Node) -> NodeTree {
        let address = std::ptr::from_ref(node).addr();
        NodeTree {
            name: node.name(),
            field,
            line: 0,
            has_own_line: false,
            states: Vec::new(),
            children: Vec::new(),
            address,
        }
    }

    fn inherit_lines(&mut self, last: &mut u32) {
        let line = self.iter().map(|node| node.line).find(|&line| line != 0).unwrap_or(*last);
        (self.line, *last) = (line, line);
        self.children.iter_mut().for_each(|child| child.inherit_lines(last));
    }

    /// It and all its descendants, parents first.
    pub fn iter(&self) -> impl Iterator<Item = &NodeTree> {
        let mut waiting = vec![self];
        std::iter::from_fn(move || waiting.pop().inspect(|node| waiting.extend(node.children.iter().rev())))
    }

    /// Those on this line.
    pub fn at_line(&self, line: u32) -> impl Iterator<Item = &NodeTree> {
        self.iter().filter(move |node| node.line == line)
    }

    /// The first whose type has this name.
    pub fn find(&self, name: &str) -> Option<&NodeTree> {
        self.iter().find(|node| node.name == name)
    }

    /// The state in its first field of this name.
    pub fn reading(&self, field: &str) -> Option<&Reading> {
        self.states.iter().find(|state| state.field == field).map(|state| &state.reading)
    }

    /// The names of its active [`#[specialize]`](macro@crate::specialize) cases.
    pub fn cases(&self) -> Vec<&'static str> {
        let cases = self.states.iter().flat_map(|state| match &state.reading {
            Reading::Cases(cases) => &cases[..],
            _ => &[],
        });
        cases.map(|&Case { name, .. }| name).collect()
    }

    pub(super) fn write(&self, f: &mut fmt::Formatter<'_>, depth: usize) -> fmt::Result {
        let (indent, colon) = ("  ".repeat(depth), if self.field.is_empty() { "" } else { ": " });
        write!(f, "{indent}{}{colon}{}", self.field, self.name)?;
        if self.has_own_line { writeln!(f, " @{}", self.line) } else { writeln!(f) }?;
        self.states.iter().try_for_each(|state| writeln!(f, "{indent}  {} = {}", state.field, state.text))?;
        self.children.iter().try_for_each(|child| child.write(f, depth + 1))
    }
}

impl Display for NodeTree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(f, 0)
    }
}

struct Copier<'a> {
    thread: &'a Thread,
    target: &'a CallTarget,
    with_states: bool,
    /// A node may refer to one above it.
    on_path: FxHashSet<usize>,
    /// The node whose parts are being visited.
    tree: NodeTree,
}

impl Visitor for Copier<'_> {
    fn child(&mut self, name: &'static str, node: &dyn Node, _: &dyn Any) {
        let node = node.without_probes();
        let parent = std::mem::replace(&mut self.tree, NodeTree::leaf(name, node));
        if self.on_path.insert(self.tree.address) {
            self.thread.on_large_stack(|| node.visit(self));
            self.on_path.remove(&self.tree.address);
        }
        let child = std::mem::replace(&mut self.tree, parent);
        self.tree.children.push(child);
    }

    fn state(&mut self, field: &'static str, state: &dyn Display) {
        if self.with_states {
            self.tree.states.push(State { field, reading: Reading::Other, text: state.to_string() });
        }
    }

    fn recorded(&mut self, field: &'static str, recorded: &dyn Recorded) {
        if self.with_states {
            self.tree.states.push(State { field, reading: recorded.read(), text: recorded.to_string() });
        }
    }

    fn site(&mut self, site: u32) {
        self.line(self.thread.any_language().line(self.target, site));
    }

    fn line(&mut self, line: u32) {
        if self.tree.line == 0 {
            (self.tree.line, self.tree.has_own_line) = (line, line != 0);
        }
    }
}
