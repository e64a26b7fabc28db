//! What the library keeps between calls.

use std::cell::{Cell, LazyCell, OnceCell, RefCell};
use std::path::PathBuf;
use std::rc::{Rc, Weak};

use perigord_runtime::{CallTarget, Fields, Gc, Object, ObjectSite, Thread, Trace, Value, partial};

use super::lua;
use crate::number::Random;
use crate::system::locale::Locale;
use crate::system::stream::Stream;
use crate::text::pattern::{Captures, PatternCache};

#[derive(Default, Fields, Trace)]
pub(crate) struct State {
    pub(crate) files: Files,
    pub(crate) patterns: PatternCache,
    /// For matches that run no guest code while they need their captures.
    #[untraced]
    pub(crate) captures: LazyCell<Box<RefCell<Captures>>>,
    #[untraced]
    pub(crate) random: Random,
    #[untraced]
    pub(crate) locale: LazyCell<Box<RefCell<Locale>>>,
    #[untraced]
    pub(crate) collector: CollectorSettings,
    #[untraced]
    pub(crate) exit: Exit,
    pub(crate) spare_bytes: Cell<Vec<u8>>,
    pub(crate) package: Cell<Value>,
    /// The installation whose modules are searched first.
    #[untraced]
    pub(crate) prefix: OnceCell<PathBuf>,
    /// The host's function from a module's name to its text, or nil.
    pub(crate) module_loader: Cell<Value>,
    pub(crate) bound_loaders: [Cell<Option<Gc<CallTarget>>>; 4],
    pub(crate) raise_for_coroutine: Cell<Value>,
    pub(crate) integer_name: Cell<Value>,
    pub(crate) float_name: Cell<Value>,
    /// Where `debug.getinfo` makes its tables.
    pub(crate) info_site: OnceCell<ObjectSite>,
    /// The code of the functions that built-ins return.
    pub(crate) codes_steps: Cell<[Value; 2]>,
    pub(crate) gmatch_step: OnceCell<Gc<CallTarget>>,
    pub(crate) lines_step: Cell<Option<Gc<CallTarget>>>,
    pub(crate) wrapped_coroutine: OnceCell<Gc<CallTarget>>,
}

#[partial]
impl State {
    #[inline(always)]
    pub(crate) fn of(thread: &Thread) -> &State {
        &lua(thread).library
    }
}

pub type File = Rc<RefCell<Stream>>;

#[derive(Trace)]
pub struct Files {
    #[untraced]
    pub stdin: File,
    #[untraced]
    pub stdout: File,
    #[untraced]
    pub stderr: File,
    #[untraced]
    pub(crate) opened: RefCell<Vec<Weak<RefCell<Stream>>>>,
    pub(crate) metatable: Cell<Option<Gc<Object>>>,
    pub(crate) input: Cell<Value>,
    pub(crate) output: Cell<Value>,
}

impl Default for Files {
    fn default() -> Self {
        let [stdin, stdout, stderr] =
            [Stream::stdin(), Stream::stdout(), Stream::stderr()].map(RefCell::new).map(Rc::new);
        let (opened, metatable, input, output) = Default::default();
        Files { stdin, stdout, stderr, opened, metatable, input, output }
    }
}

/// What a program has set.
pub struct CollectorSettings {
    pub(crate) generational: Cell<bool>,
    pub(crate) pause: Cell<i64>,
    pub(crate) step_multiplier: Cell<i64>,
    pub(crate) step_size: Cell<i64>,
    /// 0 until it is set.
    pub(crate) minor_multiplier: Cell<i64>,
    pub(crate) major_multiplier: Cell<i64>,
    /// From the pause or the major multiplier, whichever was set last.
    pub(crate) growth: Cell<i64>,
}

/// The size of a step is a power of two. This is the usual exponent.
pub(crate) const STEP_SIZE: i64 = 13;

impl Default for CollectorSettings {
    fn default() -> Self {
        CollectorSettings {
            generational: Cell::new(true),
            pause: Cell::new(200),
            step_multiplier: Cell::new(100),
            step_size: Cell::new(STEP_SIZE),
            minor_multiplier: Cell::new(0),
            major_multiplier: Cell::new(100),
            growth: Cell::new(100),
        }
    }
}

#[derive(Default)]
pub struct Exit {
    /// Whether `run_to_end` waits at the bottom of the main stack.
    pub(crate) can_unwind: Cell<bool>,
    /// What `os.exit` was given, once it unwinds.
    pub(crate) status: Cell<Option<i32>>,
}
