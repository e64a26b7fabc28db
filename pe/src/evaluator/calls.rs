//! Calls between host methods: inlined, folded, or left for compiled code to make.

use std::sync::Arc;

use perigord_graph::{Effects, HostCall, Kind};
use perigord_method::{Body, Buffer, InFlight, List, MethodGraph, MethodInfo, call_shim};
use perigord_runtime::options::PerformanceWarning;
use smallvec::SmallVec;

use super::step::LOWEST_ADDRESS;
use super::{Error, Evaluated, Evaluator, Location, Word};

/// The most host methods that may be in flight at once.
const MAX_NESTED_METHODS: usize = 8192;
/// The most callers that an error names.
const MAX_NAMED_CALLERS: usize = 6;

/// One call of a method.
#[derive(Clone, Copy)]
pub(super) struct Method<'a> {
    pub graph: &'a Arc<MethodGraph>,
    /// Where its window of registers begins.
    pub base: usize,
    /// The address of the innermost node that is running, if nodes are told apart.
    pub node: usize,
    pub pc: u32,
    /// The lowest position at which another path waits.
    pub turn_ends: u32,
    /// How many waiting paths, returned paths and loops belong to its callers.
    pub waiting: u32,
    pub returned: u32,
    pub loops: u32,
    /// While it waits for a call: its description, and the number of open words before its own.
    pub described: Option<(InFlight, u32)>,
}

impl<'a> Method<'a> {
    pub fn root(graph: &'a Arc<MethodGraph>) -> Method<'a> {
        let turn_ends = u32::MAX;
        Method { graph, base: 0, node: 0, pc: 0, turn_ends, waiting: 0, returned: 0, loops: 0, described: None }
    }

    pub fn line(&self) -> u32 {
        self.graph.lines[self.pc as usize]
    }

    pub fn location(&self) -> Location {
        Location::new(self.graph.info, self.line())
    }
}

impl<'a> Evaluator<'a> {
    /// Adds the innermost methods to a failure's message.
    #[cold]
    pub(super) fn locate(&self, error: Error) -> Error {
        let Error::Failure(mut message) = error else { return error };
        for method in [&self.method].into_iter().chain(self.callers.iter().rev().take(MAX_NAMED_CALLERS)) {
            message += &format!("\n  at {}", method.location());
        }
        Error::Failure(message)
    }

    fn graph_of(&mut self, method: &'static MethodInfo) -> Evaluated<&'a Arc<MethodGraph>> {
        if let Some(graph) = self.library.get(method) {
            return Ok(graph);
        }
        self.methods.graph(method).map_err(Error::Failure)?;
        Ok(self.library.get(method).expect("the cache fills this library"))
    }

    /// Whether a method's window has room, and nothing else needs to know of the call.
    #[inline(always)]
    pub(super) fn may_enter_at_once(&self, callee: &MethodGraph, base: usize) -> bool {
        base + callee.registers.len() <= self.registers.len()
            && self.callers.len() < MAX_NESTED_METHODS
            && self.unit.steps <= self.last_step
            && self.unit.recorder.is_none()
    }

    /// Begins a method whose arguments are in its window.
    #[inline(always)]
    pub(super) fn push_method(&mut self, graph: &'a Arc<MethodGraph>, base: usize, node: usize) {
        self.unit.steps += graph.code.len();
        self.callers.push(self.method);
        let (waiting, returned) = (self.waiting.len() as u32, self.returned.len() as u32);
        self.method = Method { base, node, waiting, returned, loops: self.loops.len() as u32, ..Method::root(graph) };
    }

    /// Makes the innermost caller the innermost method. It stands at its call.
    #[inline(always)]
    pub(super) fn pop_method(&mut self) {
        if self.loops.len() > self.method.loops as usize {
            self.loops.truncate(self.method.loops as usize);
        }
        self.method = self.callers.pop().expect("only the root has no caller");
        if let Some((_, open)) = self.method.described.take() {
            self.open.truncate(open as usize);
        }
        if let Some(recorder) = &mut self.unit.recorder {
            recorder.leave();
        }
    }

    /// Ends the path in its method. It goes on in the caller once the method's other paths have ended.
    pub(super) fn return_with(&mut self, list: List) -> Evaluated {
        let results = self.get_all(list);
        let Some(&caller) = self.callers.last() else { return self.leave(&results) };
        // The caller's description leaves out the registers of the results, so they may be written meanwhile.
        let first = caller.base + caller.graph.written(caller.pc).start as usize;
        self.registers[first..][..results.len()].copy_from_slice(&results);
        let context = self.take_context();
        let path = self.path_in(&caller, caller.pc + 1, context);
        self.returned.push(path);
        Ok(())
    }

    /// Returns whether the path goes on.
    pub(super) fn call(&mut self, mut method: &'static MethodInfo, list: List) -> Evaluated<bool> {
        let (mut arguments, mut node) = (self.get_all(list), self.method.node);
        if let Body::Virtual(resolver, _) = method.body
            && let Some(receiver) = self.all_trusted(&arguments[..resolver.receiver_words])
            && receiver[0] != 0
        {
            // SAFETY: a constant receiver was reached from the root's arguments.
            method = unsafe { resolver.resolve(&receiver) };
            (1..resolver.receiver_words).for_each(|_| _ = arguments.remove(1));
            if self.unit.tells_nodes_apart {
                node = receiver[0] as usize;
            }
        }
        match method.body {
            Body::Partial(_) => {}
            Body::Crossable(..) if self.unit.crosses_boundaries => {}
            Body::Intrinsic(intrinsic) => return self.intrinsic(method, intrinsic, &arguments),
            Body::Boundary(effects) | Body::Crossable(effects, _) | Body::Virtual(_, effects) => {
                return self.call_host(method, effects, &arguments).map(|()| true);
            }
            Body::Builtin(_) => unreachable!("a built-in is expanded in its caller's graph"),
        }
        let graph = self.graph_of(method)?;
        if arguments.len() != graph.parameters {
            return Err(self.failure(format!("{method:?} takes {} words, not {}", graph.parameters, arguments.len())));
        }
        if self.callers.len() >= MAX_NESTED_METHODS {
            return Err(Error::Bailout(format!("{} host methods are nested", self.callers.len())));
        }
        let base = self.method.base + self.method.graph.registers.len();
        if base + graph.registers.len() > self.registers.len() {
            self.registers.resize(2 * (base + graph.registers.len()), Word::Known(0));
        }
        self.registers[base..].iter_mut().zip(&arguments).for_each(|(register, &word)| *register = word);
        if let Some(recorder) = &mut self.unit.recorder {
            recorder.enter(graph, &arguments, self.method.line());
        }
        self.push_method(graph, base, node);
        Ok(true)
    }

    fn all_trusted(&self, words: &[Word]) -> Option<Buffer> {
        let mut trusted = Buffer::new();
        for &word in words {
            trusted.push(self.trusted(word)?);
        }
        Some(trusted)
    }

    /// Makes the call at which the path stands here and now, and steps over it.
    pub(super) fn fold_call(&mut self, method: &MethodInfo, mut words: Buffer) {
        let results = self.method.graph.written(self.method.pc);
        // SAFETY: constant arguments were reached from the root's, and the native method makes the same call.
        unsafe { call_shim(method, &mut words, results.len()) };
        results.zip(words).for_each(|(to, bits)| self.set_loaded(to, bits));
        self.method.pc += 1;
    }

    /// Adds the call at which the path stands to the graph, and steps over it.
    #[inline(never)]
    pub(super) fn call_host(&mut self, method: &'static MethodInfo, effects: Effects, arguments: &[Word]) -> Evaluated {
        if arguments.contains(&Word::Frame) {
            let cause = match method.body {
                Body::Virtual(..) => {
                    "whose receiver is not a constant: reach a child through `Child`, and loop with `explode`"
                }
                _ => "which is a boundary: pass it the thread and the values that it needs",
            };
            return Err(self.failure(format!("the frame reaches {method:?}, {cause}")));
        }
        if effects == Effects::Pure
            && let Some(words) = self.all_trusted(arguments)
            && !self.has_null(method, &words)
        {
            self.fold_call(method, words);
            return Ok(());
        }
        let graph = self.method.graph;
        let results = graph.written(self.method.pc);
        let kinds: SmallVec<[Kind; 4]> =
            results.clone().map(|register| graph.registers[register as usize].kind).collect();
        let call = HostCall {
            name: method.name,
            shim: method.shim as usize,
            arguments: arguments.iter().map(|&word| self.value(word, Kind::Word)).collect::<Evaluated<_>>()?,
            results: kinds.len() as u32,
            effects,
            state: effects.needs_state().then(|| self.call_state()),
        };
        for (register, value) in results.zip(self.builder.call_host(self.context.block, call, &kinds)) {
            self.set(register, self.word(value));
        }
        if let Body::Virtual(..) = method.body {
            let detail = || format!("{method:?} stays a virtual call, since its receiver is not a constant,");
            self.suspect_last(PerformanceWarning::Call, detail);
        }
        if effects > Effects::Reads {
            self.context.replay = None;
        }
        self.method.pc += 1;
        Ok(())
    }

    /// Whether a heap reference among the arguments is no address, so that the call cannot really be reached.
    fn has_null(&mut self, method: &'static MethodInfo, words: &[u64]) -> bool {
        let pointers = self.methods.heap_parameters(method);
        pointers.into_iter().any(|index| words[index] < LOWEST_ADDRESS)
    }
}
