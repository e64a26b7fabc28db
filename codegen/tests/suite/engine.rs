//! A runtime just large enough to run compiled code, which records what its hooks see.

use std::cell::{Cell, RefCell};
use std::mem::offset_of;
use std::rc::Rc;

use perigord_codegen::Settings;
use perigord_graph::abi::Effort;
use perigord_graph::abi::*;
use perigord_graph::{Graph, Op};

use crate::{code_space_with, destroy_volatile_registers};

/// What a deoptimized activation returns as its tag. The payload is the first word of its state.
pub const DEOPTIMIZED: u64 = 0xDE;
/// An address within a virtual object reads as this, times its index plus one, plus the offset.
pub const VIRTUAL: u64 = 1 << 40;
/// How many bytes the allocation hook makes available after the object.
const REFILL: usize = 96;
/// Those that record events.
pub const HOOKS: Hooks = Hooks { allocate, charge, remember, poll, deoptimize, interpret };

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A guard's reason, and the words of its state.
    Guard(u32, Vec<u64>),
    Poll(Vec<u64>),
    /// The states of the frames on the stack, newest first.
    Walk(Vec<Vec<u64>>),
    /// A deoptimization at a poll or a call: the words of its state, then any results.
    Resume(Vec<u64>),
    Interpret(Vec<u64>),
    Allocate(usize),
    Charge(usize),
    Remember(usize),
}

#[repr(C)]
pub struct Thread {
    pub cursor: Cell<usize>,
    pub limit: Cell<usize>,
    pub poll_limit: Cell<usize>,
    pub countdown: Cell<i64>,
    /// The address of `interpreter_frame`, whose second word is the exit.
    frame: Cell<usize>,
    interpreter_frame: [Cell<usize>; 2],
    arguments: [Cell<u64>; 2 * MAX_ARGUMENTS],
    pub events: RefCell<Vec<Event>>,
    pub poll_answer: Cell<bool>,
    /// Whether `walk` and the interpreter invalidate all code.
    pub invalidating: Cell<bool>,
    space: RefCell<Option<Box<dyn CodeSpace>>>,
    pub installed: RefCell<Vec<(usize, Rc<MachineCode>)>>,
    heap: RefCell<Vec<Vec<u64>>>,
}

/// Every combination that changes the code.
pub fn variants() -> [Settings; 2] {
    [false, true].map(|baseline| Settings { baseline, verify: true, stress: false })
}

impl Thread {
    pub fn new(settings: Settings) -> Box<Thread> {
        Thread::with_hooks(settings, HOOKS)
    }

    pub fn with_hooks(settings: Settings, hooks: Hooks) -> Box<Thread> {
        let thread = Box::new(Thread {
            cursor: Cell::new(0),
            limit: Cell::new(0),
            poll_limit: Cell::new(0),
            countdown: Cell::new(i64::MAX),
            frame: Cell::new(0),
            interpreter_frame: Default::default(),
            arguments: std::array::from_fn(|_| Cell::new(0)),
            events: RefCell::default(),
            poll_answer: Cell::new(false),
            invalidating: Cell::new(false),
            space: RefCell::new(None),
            installed: RefCell::default(),
            heap: RefCell::default(),
        });
        thread.frame.set(thread.interpreter_frame.as_ptr() as usize);
        let layout = ThreadLayout {
            address: thread.address(),
            size: size_of::<Thread>(),
            allocation_cursor: offset_of!(Thread, cursor) as i32,
            allocation_limit: offset_of!(Thread, limit) as i32,
            poll_limit: offset_of!(Thread, poll_limit) as i32,
            frame: offset_of!(Thread, frame) as i32,
            frame_exit: 8,
            arguments: offset_of!(Thread, arguments) as i32,
            far_arguments: thread.arguments[2 * NEAR_ARGUMENTS..].as_ptr() as usize,
            stress_countdown: offset_of!(Thread, countdown) as i32,
        };
        *thread.space.borrow_mut() = Some(code_space_with(layout, hooks, settings).unwrap());
        thread
    }

    pub fn address(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    pub fn stubs(&self) -> Stubs {
        self.space.borrow().as_ref().unwrap().stubs()
    }

    pub fn emit(&self, graph: &Graph) -> Result<MachineCode, String> {
        self.emit_with(graph, Effort::Thorough)
    }

    fn emit_with(&self, graph: &Graph, effort: Effort) -> Result<MachineCode, String> {
        self.space.borrow().as_ref().unwrap().emitter().emit(graph, effort)
    }

    pub fn install(&self, graph: &Graph) -> usize {
        self.install_with(graph, Effort::Thorough)
    }

    pub fn install_with(&self, graph: &Graph, effort: Effort) -> usize {
        let code = self.emit_with(graph, effort).unwrap_or_else(|error| panic!("{error}\n{graph:#}"));
        let address = self.space.borrow_mut().as_mut().unwrap().install(&code.bytes).unwrap();
        self.installed.borrow_mut().push((address, code.into()));
        address
    }

    /// Compiles a graph's text, in which a host call names `mix` or `walk`.
    pub fn compile(&self, text: &str) -> usize {
        self.install(&parse(text))
    }

    /// Passes the thread as the function's word.
    pub fn call(&self, entry: usize, words: &[u64]) -> (u64, u64) {
        let stubs = self.stubs();
        let mut direct = vec![0; 2 * stubs.register_arguments];
        direct.iter_mut().zip(words).for_each(|(slot, &word)| *slot = word);
        self.arguments.iter().zip(words).skip(direct.len()).for_each(|(slot, &word)| slot.set(word));
        // SAFETY: the code was compiled for this thread, and the tests' graphs touch only memory that they are given.
        let pair = unsafe {
            (stubs.enter)(self.address(), entry, self.address(), direct.as_ptr().cast(), words.len().div_ceil(2))
        };
        (pair.tag, pair.payload)
    }

    pub fn take_events(&self) -> Vec<Event> {
        self.events.take()
    }

    fn record(&self, event: Event) {
        self.events.borrow_mut().push(event);
        destroy_volatile_registers();
    }

    /// The compiled frames from the exit up. Only the first can have registers, which a hook was given.
    pub fn frames(&self, registers: Option<*const u64>) -> impl Iterator<Item = Frame> {
        let frame_at = |sp: usize, registers| {
            let (address, installed) = (peek(sp - 8) as usize, self.installed.borrow());
            let (start, code) =
                installed.iter().find(|(start, code)| address.wrapping_sub(*start) < code.bytes.len())?;
            let site = code.sites.binary_search_by_key(&(address - start), |site| site.offset as usize);
            Some(Frame { code: code.clone(), site: site.expect("a return address names a site"), sp, registers })
        };
        let newest = frame_at(self.interpreter_frame[1].get(), registers);
        std::iter::successors(newest, move |frame| frame_at(frame.sp + frame.code.frame_size as usize, None))
    }

    fn walk(&self) {
        self.record(Event::Walk(self.frames(None).map(|frame| frame.words()).collect()));
        if self.invalidating.get() {
            for (address, code) in self.installed.borrow().iter() {
                self.space.borrow_mut().as_mut().unwrap().patch(*address, &code.invalidation).unwrap();
            }
        }
    }
}

pub fn parse(text: &str) -> Graph {
    let mut graph: Graph = text.parse().unwrap_or_else(|error| panic!("{error:?}\n{text}"));
    for op in graph.ops.values_mut() {
        if let Op::CallHost(call) = op {
            call.shim = if call.name == "walk" { walk as *const () } else { mix as *const () } as usize;
        }
    }
    graph
}

pub fn peek(address: usize) -> u64 {
    // SAFETY: the addresses come from side tables and from compiled code, which are what is being tested.
    unsafe { *(address as *const u64) }
}

/// A frame of compiled code that is stopped at a site.
pub struct Frame {
    code: Rc<MachineCode>,
    site: usize,
    sp: usize,
    registers: Option<*const u64>,
}

impl Frame {
    pub fn site(&self) -> &Site {
        &self.code.sites[self.site]
    }

    /// `objects` are the addresses of the site's virtual objects.
    pub fn read(&self, source: Source, objects: &[u64]) -> u64 {
        let read = |source| self.read(source, objects);
        match source {
            Source::Constant(index) => self.code.constants[index as usize],
            Source::Register(index) => {
                peek(self.registers.expect("a call's state has no register") as usize + 8 * index as usize)
            }
            Source::Stack(offset) => peek(self.sp + offset as usize),
            Source::Recipe(index) => match self.code.recipes[index as usize] {
                Recipe::Unary(op, a) => op.apply(read(a)),
                Recipe::Binary(op, a, b) => op.apply(read(a), read(b)),
                Recipe::Virtual { index, offset } => objects[index as usize].wrapping_add(offset as u64),
            },
        }
    }

    /// The words of its state, then the fields of its virtual objects, then any results.
    fn words(&self) -> Vec<u64> {
        let site = self.site();
        let objects: Vec<_> = (1..=site.objects.len() as u64).map(|number| VIRTUAL * number).collect();
        let fields = site.objects.iter().flat_map(|object| &object.fields).map(|field| &field.2);
        let results = match &site.kind {
            SiteKind::Call(results) if self.registers.is_some() => &results[..],
            _ => &[],
        };
        let sources = site.frames.iter().flat_map(|frame| &frame.1).chain(fields).chain(results);
        sources.map(|&source| self.read(source, &objects)).collect()
    }
}

fn thread<'a>(address: usize) -> &'a Thread {
    // SAFETY: compiled code passes the thread that it was made for, which outlives the call.
    unsafe { &*(address as *const Thread) }
}

pub fn mixed(a: u64, b: u64) -> [u64; 2] {
    [a.wrapping_mul(31).wrapping_add(b), a ^ b]
}

// A host function of two words that gives two.
perigord_graph::host_function! {
    pub fn mix(buffer: &mut [u64; 2]) {
        *buffer = mixed(buffer[0], buffer[1]);
        destroy_volatile_registers();
    }
}

// A host function that takes the thread and a word, walks the stack, and gives the word plus one.
perigord_graph::host_function! {
    pub fn walk(buffer: &mut [u64; 2]) {
        thread(buffer[0] as usize).walk();
        buffer[0] = buffer[1].wrapping_add(1);
    }
}

perigord_graph::host_function! {
    fn allocate(address: usize, size: usize) -> usize {
        let thread = thread(address);
        let mut block = vec![0; (size + REFILL) / 8];
        let object = block.as_mut_ptr() as usize;
        thread.heap.borrow_mut().push(block);
        thread.cursor.set(object + size);
        thread.limit.set(object + size + REFILL);
        thread.record(Event::Allocate(size));
        object
    }
}

perigord_graph::host_function! {
    fn charge(address: usize, size: usize) {
        thread(address).record(Event::Charge(size));
    }
}

perigord_graph::host_function! {
    fn remember(address: usize, object: usize) {
        thread(address).record(Event::Remember(object));
    }
}

perigord_graph::host_function! {
    fn poll(address: usize, registers: *const u64) -> bool {
        let thread = thread(address);
        let frame = thread.frames(Some(registers)).next().unwrap();
        assert_eq!(frame.site().kind, SiteKind::Poll);
        thread.record(Event::Poll(frame.words()));
        thread.poll_answer.get()
    }
}

perigord_graph::host_function! {
    fn deoptimize(address: usize, registers: *const u64) -> Pair {
        let thread = thread(address);
        let frame = thread.frames(Some(registers)).next().unwrap();
        let words = frame.words();
        let payload = words.first().copied().unwrap_or(0);
        thread.record(match frame.site().kind {
            SiteKind::Guard(reason) => Event::Guard(reason.0, words),
            _ => Event::Resume(words),
        });
        Pair { tag: DEOPTIMIZED, payload }
    }
}

// Gives the number of arguments and the sum of their words.
perigord_graph::host_function! {
    fn interpret(address: usize, function: usize, count: usize) -> Pair {
        let thread = thread(address);
        let words: Vec<_> = thread.arguments[..2 * count].iter().map(Cell::get).collect();
        let payload = words.iter().fold(0, |sum: u64, &word| sum.wrapping_add(word));
        thread.record(Event::Interpret([function as u64].into_iter().chain(words).collect()));
        thread.walk();
        Pair { tag: count as u64, payload }
    }
}
