//! What a language says about its nodes for the sake of tools. Nothing is kept unless the engine has such a tool.

use std::any::{Any, TypeId};
use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use perigord_macros::{Node, partial};
use rustc_hash::FxHashMap;

use crate::core::frame::Frame;
use crate::core::nodes::child::Child;
use crate::core::nodes::operand::Operand;
use crate::core::nodes::unit::{Nodes, Unit};
use crate::core::nodes::{Expression, Node, Statement};
use crate::core::value::Value;
use crate::core::values::Thrown;
use crate::thread::Thread;

/// A stretch of source text. Lines and columns count from 1, and columns in UTF-16 units, as editors do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// Of its first character.
    pub line: u32,
    /// Of its first character.
    pub column: u32,
    /// Of the place just after its last character.
    pub end_line: u32,
    /// Of the place just after its last character.
    pub end_column: u32,
}

/// Turns offsets in a text into [`Span`]s. A line ends with LF, CRLF or CR.
#[derive(Default)]
pub struct Lines {
    /// The offsets of all lines but the first.
    starts: Vec<usize>,
    /// The offsets of the bytes that take no column.
    narrow: Vec<usize>,
}

impl Lines {
    /// It does not read the text unless the engine [is instrumented](Thread::is_instrumented).
    pub fn of(thread: &Thread, text: &[u8]) -> Lines {
        let offsets = || 0..if thread.is_instrumented() { text.len() } else { 0 };
        let ends_line = |&at: &usize| text[at] == b'\n' || text[at] == b'\r' && text.get(at + 1) != Some(&b'\n');
        let is_narrow = |&at: &usize| text[at] & 0xc0 == 0x80 && text[at.saturating_sub(1)] < 0xf0;
        Lines {
            starts: offsets().filter(ends_line).map(|at| at + 1).collect(),
            narrow: offsets().filter(is_narrow).collect(),
        }
    }

    /// The span of a range of bytes.
    pub fn span(&self, bytes: Range<usize>) -> Span {
        let [(line, column), (end_line, end_column)] = [bytes.start, bytes.end].map(|offset| {
            let line = self.starts.partition_point(|&start| start <= offset);
            let start = line.checked_sub(1).map_or(0, |index| self.starts[index]);
            let width = |end: usize| end - self.narrow.partition_point(|&at| at < end);
            (line as u32 + 1, (width(offset) - width(start)) as u32 + 1)
        });
        Span { line, column, end_line, end_column }
    }
}

/// A variable that is in scope. Of two with one name, the later in a list hides the earlier.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Local {
    /// As the program spells it.
    pub name: Box<str>,
    /// Where its value is.
    pub storage: Storage,
}

/// Where the value of a [`Local`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Storage {
    /// In this slot of the frame, or in the [`Variable`](crate::Variable) that the slot holds.
    Slot(usize),
    /// In this [capture](crate::Closure::capture) of the running function.
    Capture(usize),
    /// In this [captured value](crate::Closure::value), which cannot be changed.
    CapturedValue(usize),
    /// Nowhere, since the language has put its value in place of its uses.
    Constant {
        /// For [`Debuggable::constant`](crate::instrument::Debuggable::constant).
        index: usize,
        /// Whether the running function declared it, and not one around that.
        is_own: bool,
    },
}

impl Local {
    /// One in a slot of the frame.
    pub fn in_slot(name: &str, slot: usize) -> Local {
        Local { name: name.into(), storage: Storage::Slot(slot) }
    }
}

/// What a tagged node is to a programmer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// A debugger stops before it, and coverage counts its line.
    Statement,
    /// The same, for the test of an `if` or a loop. Its two outcomes are branches.
    Condition,
    /// The body of a function, which runs once for each call.
    Function,
}

/// What a language has said about a node.
#[derive(Debug)]
#[non_exhaustive]
pub struct Tagged {
    /// What the node is.
    pub role: Role,
    /// Its text.
    pub span: Span,
    /// The [site](Frame::at) that a frame has just before it.
    pub site: u32,
    /// What is in scope there.
    pub locals: Rc<[Local]>,
}

#[derive(Default)]
pub(crate) struct Tags {
    file: OnceCell<Option<PathBuf>>,
    by_node: RefCell<FxHashMap<Identity, Vec<Rc<Tagged>>>>,
    /// Most statements have the same as the one before.
    latest_locals: RefCell<Rc<[Local]>>,
}

/// A node of no size has the address of its neighbour.
type Identity = (usize, TypeId);

fn identity(node: &dyn Node) -> Identity {
    (std::ptr::from_ref(node).addr(), (node as &dyn Any).type_id())
}

fn existing_file(path: &Path) -> Option<PathBuf> {
    dunce::canonicalize(path).ok().filter(|path| path.is_file())
}

impl Unit {
    /// The canonical path of the file that its tagged nodes came from, if there is one.
    pub fn file(&self) -> Option<&Path> {
        self.tags.get()?.file.get()?.as_deref()
    }

    pub(crate) fn tags_of(&self, node: &dyn Node) -> Vec<Rc<Tagged>> {
        self.tags.get().and_then(|tags| tags.by_node.borrow().get(&identity(node)).cloned()).unwrap_or_default()
    }
}

/// A node for a condition that is only a variable or a constant.
#[derive(Node)]
struct Tested(Operand);

#[partial]
impl Expression for Tested {
    fn evaluate(&self, frame: &Frame) -> Result<Value, Thrown> {
        self.0.evaluate(frame)
    }
}

impl Thread {
    /// Whether a tool wants nodes tagged. That never changes. A language that builds a function's nodes only when it first
    /// runs should then build them all at once.
    #[inline]
    pub fn is_instrumented(&self) -> bool {
        self.calls.is_instrumented.get()
    }
}

impl Nodes<'_> {
    /// Says which file the unit came from, if any, before anything is tagged. Otherwise that is the file which the unit's name
    /// leads to.
    pub fn set_file(self, path: Option<&Path>) {
        if self.thread().is_instrumented() {
            self.unit().tags.get_or_init(Box::default).file.get_or_init(|| existing_file(path?));
        }
    }

    /// Tags a statement that is no mere block. For an `if` or a `while`, tag the conditions instead.
    #[inline]
    pub fn tag_statement(
        self,
        statement: &Child<dyn Statement>,
        span: Span,
        site: u32,
        locals: impl FnOnce() -> Vec<Local>,
    ) {
        if self.thread().is_instrumented() {
            self.tag(statement.as_node(), Role::Statement, span, site, locals());
        }
    }

    /// Tags the test of an `if` or a loop, and gives the operand to use for it.
    #[inline]
    #[must_use]
    pub fn tag_condition(self, test: Operand, span: Span, site: u32, locals: impl FnOnce() -> Vec<Local>) -> Operand {
        if !self.thread().is_instrumented() {
            return test;
        }
        let node = test.as_node().unwrap_or_else(|| self.add(Tested(test)));
        self.tag(node.as_node(), Role::Condition, span, site, locals());
        Operand::node(Child::new(node))
    }

    /// Tags the body of a function, but not that of a whole script.
    #[inline]
    pub fn tag_function(self, body: &Child<dyn Statement>, span: Span) {
        if self.thread().is_instrumented() {
            self.tag(body.as_node(), Role::Function, span, 0, Vec::new());
        }
    }

    fn tag(self, node: &dyn Node, role: Role, span: Span, site: u32, locals: Vec<Local>) {
        let unit = self.unit();
        let tags = unit.tags.get_or_init(Box::default);
        tags.file.get_or_init(|| existing_file(Path::new(unit.name())));
        let mut latest = tags.latest_locals.borrow_mut();
        if **latest != locals {
            self.charge(size_of_val(&locals[..]));
            *latest = locals.into();
        }
        self.charge(2 * size_of::<Tagged>());
        let tagged = Rc::new(Tagged { role, span, site, locals: latest.clone() });
        tags.by_node.borrow_mut().entry(identity(node)).or_default().push(tagged);
    }
}
