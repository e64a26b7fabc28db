//! Calls between host methods: inlined, folded, or left for compiled code to make.

use perigord_graph::{Effects, HostCall, Kind};
use perigord_method::{Body, Buffer, List, MethodGraph, MethodInfo, call_shim};
use perigord_runtime::options::PerformanceWarning;
use smallvec::SmallVec;

use super::paths::{Outcomes, Path, Run};
use super::states::Caller;
use super::step::LOWEST_ADDRESS;
use super::{Context, Error, Evaluated, Evaluator, Location, Outcome, Word};

/// The most bytes of native stack that nested host methods may take. The runtime gives a compilation 8 MB.
const MAX_STACK: usize = 3 << 20;
/// The most instructions that are evaluated for each value that the graph may have. It stops an unrolled loop or a
/// recursion that folds away completely.
const STEPS_PER_VALUE: usize = 200;
/// The most callers that an error names.
const MAX_NAMED_CALLERS: usize = 6;

impl Evaluator<'_> {
    pub(super) fn check_budget(&self) -> Evaluated {
        let limit = self.unit.size_limit;
        if self.builder.graph().ops.len() > limit || self.steps > limit.saturating_mul(STEPS_PER_VALUE) {
            return Err(Error::Bailout(format!("the graph passed its limit of {limit} values")));
        }
        // The evaluator itself is a local of the outermost call.
        if (std::ptr::from_ref(self) as usize).abs_diff(&raw const limit as usize) > MAX_STACK {
            return Err(Error::Bailout(format!("{} host methods are nested", self.callers.len())));
        }
        Ok(())
    }

    /// Adds the innermost methods to a failure's message.
    #[cold]
    pub(super) fn locate(&mut self, error: Error, graph: &MethodGraph, pc: u32) -> Error {
        let Error::Failure(mut message) = error else { return error };
        if message.matches("\n  at ").count() <= MAX_NAMED_CALLERS {
            message += &format!("\n  at {}", Location::new(graph.info, graph.lines[pc as usize]));
        }
        Error::Failure(message)
    }

    pub(super) fn inline(
        &mut self,
        method: &'static MethodInfo,
        arguments: &[Word],
        context: Context,
        outcomes: &mut Outcomes,
    ) -> Evaluated {
        self.check_budget()?;
        let graph = self.unit.methods.graph(method).map_err(Error::Failure)?;
        if arguments.len() != graph.parameters {
            return Err(self.failure(format!("{method:?} takes {} words, not {}", graph.parameters, arguments.len())));
        }
        let mut registers = self.register_file(&graph);
        registers[..arguments.len()].copy_from_slice(arguments);
        if let Some(recorder) = &mut self.unit.recorder {
            recorder.enter(&graph, arguments, self.callers.last().map_or(0, Caller::line));
        }
        let ran = self.run(&graph, Path { pc: 0, registers, context }, outcomes);
        self.unit.recorder.iter_mut().for_each(|recorder| recorder.leave());
        ran
    }

    /// Returns whether the path goes on.
    pub(super) fn call(
        &mut self,
        run: &mut Run,
        path: &mut Path,
        mut method: &'static MethodInfo,
        list: List,
    ) -> Evaluated<bool> {
        let graph = run.graph;
        let mut arguments = path.get_all(graph, list);
        let mut node = self.unit.node;
        if let Body::Virtual(resolver, _) = method.body
            && let Some(receiver) = self.all_trusted(&path.context, &arguments[..resolver.receiver_words])
            && receiver[0] != 0
        {
            // SAFETY: a constant receiver was reached from the root's arguments.
            method = unsafe { resolver.resolve(&receiver) };
            arguments.drain(1..resolver.receiver_words);
            if self.unit.tells_nodes_apart {
                node = receiver[0] as usize;
            }
        }
        match method.body {
            Body::Partial(_) => {}
            Body::Crossable(..) if self.unit.crosses_boundaries => {}
            Body::Intrinsic(intrinsic) => return self.intrinsic(graph, path, method, intrinsic, &arguments),
            Body::Boundary(effects) | Body::Crossable(effects, _) | Body::Virtual(_, effects) => {
                return self.call_host(graph, path, method, effects, &arguments).map(|()| true);
            }
            Body::Builtin(_) => unreachable!("a built-in is expanded in its caller's graph"),
        }
        // The callee is the only owner of the slots meanwhile, so that it can write them without a copy.
        let context =
            Context { slots: std::mem::replace(&mut path.context.slots, self.no_slots.clone()), ..path.context };
        let mut outcomes = Outcomes::new();
        self.callers.push(Caller::new(graph.clone(), path.pc, std::mem::take(&mut path.registers)));
        let outer = std::mem::replace(&mut self.unit.node, node);
        let inlined = self.inline(method, &arguments, context, &mut outcomes);
        self.unit.node = outer;
        path.registers = self.pop_caller();
        inlined?;
        let first = graph.written(path.pc).start as usize;
        let Some(last) = outcomes.pop() else { return Ok(false) };
        for Outcome { context, results } in outcomes {
            let mut other = self.fork(graph, path, path.pc + 1, context);
            other.registers[first..][..results.len()].copy_from_slice(&results);
            run.wait(other);
        }
        path.registers[first..][..last.results.len()].copy_from_slice(&last.results);
        (path.pc, path.context) = (path.pc + 1, last.context);
        Ok(true)
    }

    fn all_trusted(&self, context: &Context, words: &[Word]) -> Option<Buffer> {
        words.iter().map(|&word| self.trusted(context.block, word)).collect()
    }

    /// Makes the call at which the path stands here and now, and steps over it.
    pub(super) fn fold_call(&mut self, graph: &MethodGraph, path: &mut Path, method: &MethodInfo, mut words: Buffer) {
        let results = graph.written(path.pc);
        // SAFETY: constant arguments were reached from the root's, and the native method makes the same call.
        unsafe { call_shim(method, &mut words, results.len()) };
        results.zip(words).for_each(|(register, bits)| self.fold(graph, path, register, bits));
        path.pc += 1;
    }

    /// Adds the call at which the path stands to the graph, and steps over it.
    #[inline(never)]
    pub(super) fn call_host(
        &mut self,
        graph: &std::rc::Rc<MethodGraph>,
        path: &mut Path,
        method: &'static MethodInfo,
        effects: Effects,
        arguments: &[Word],
    ) -> Evaluated {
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
            && let Some(words) = self.all_trusted(&path.context, arguments)
            && !self.has_null(method, &words)
        {
            self.fold_call(graph, path, method, words);
            return Ok(());
        }
        let results = graph.written(path.pc);
        let kinds: SmallVec<[Kind; 4]> =
            results.clone().map(|register| graph.registers[register as usize].kind).collect();
        let call = HostCall {
            name: method.name,
            shim: method.shim as usize,
            arguments: arguments.iter().map(|&word| self.value(word, Kind::Word)).collect::<Evaluated<_>>()?,
            results: kinds.len() as u32,
            effects,
            state: effects.needs_state().then(|| self.call_state(graph, path)),
        };
        for (register, value) in results.zip(self.builder.call_host(path.context.block, call, &kinds)) {
            path.registers[register as usize] = self.word(value);
        }
        if let Body::Virtual(..) = method.body {
            let detail = || format!("{method:?} stays a virtual call, since its receiver is not a constant,");
            self.suspect_last(PerformanceWarning::Call, graph, path, detail);
        }
        if effects > Effects::Reads {
            path.context.replay = None;
        }
        path.pc += 1;
        Ok(())
    }

    /// Whether a heap reference among the arguments is no address, so that the call cannot really be reached.
    fn has_null(&mut self, method: &'static MethodInfo, words: &[u64]) -> bool {
        let pointers = self.unit.methods.heap_parameters(method);
        pointers.into_iter().any(|index| words[index] < LOWEST_ADDRESS)
    }
}
