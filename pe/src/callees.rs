//! Evaluates guest functions: the root of a compilation, and the callees that the inliner asks for.

use perigord_graph::{Graph, Op, Target};
use perigord_method::{MethodCache, MethodInfo};
use perigord_opt::inline::{Callees, TargetInfo};
use perigord_runtime::tiers::{Callee, Job};
use perigord_runtime::{CallTarget, Inlining, Thread};

use crate::evaluator::{Argument, Entry, Error, Unit, evaluate};
use crate::insight::Warnings;

pub(crate) struct Functions<'a> {
    pub(crate) thread: &'a Thread,
    pub(crate) unit: &'a mut Unit,
    pub(crate) methods: &'a mut MethodCache,
    /// The value of [`Unit::steps`] beyond which no further callee is evaluated in this slice.
    pub(crate) pause_at: usize,
    /// A fault in a callee is one in the compilation, though the inliner could go on without it.
    pub(crate) failure: Option<Error>,
    /// Whether the policy takes only trivial callees.
    pub(crate) wants_trivial: bool,
    pub(crate) warnings: Warnings<'a>,
}

impl Functions<'_> {
    /// The job's graph, and the target by which its own calls name it.
    pub(crate) fn root(&mut self, job: &Job) -> Result<(Graph, Target), Error> {
        let callee = Callee::of(job.target);
        let graph = match job.running_loop {
            None => self.function(callee)?,
            Some(running) => {
                let entry = Entry::Loop { slots: running.slots, top: self.thread.loop_top_address() };
                self.evaluate(&job.target, running.root(job.target), entry)?
            }
        };
        // A loop is not what a call of its function runs.
        Ok((graph, self.unit.target(if job.running_loop.is_some() { 0 } else { callee.word() })))
    }

    fn function(&mut self, callee: Callee) -> Result<Graph, Error> {
        let function = callee.constant_function().map(|(function, watch)| {
            self.unit.references.insert(function);
            self.unit.dependencies.extend(watch);
            function as u64
        });
        let entry = Entry::Function { parameters: callee.parameters(), function, tag: Callee::FUNCTION_TAG };
        let graph = self.evaluate(&callee.target, callee.root(), entry).inspect_err(|error| {
            if let Error::Bailout(_) = error {
                callee.note_too_large();
            }
        })?;
        if graph.ops.values().any(|op| matches!(op, Op::CallGuest(_))) {
            callee.note_call();
        }
        Ok(graph)
    }

    fn evaluate(
        &mut self,
        target: &CallTarget,
        (method, words): (&'static MethodInfo, Vec<u64>),
        entry: Entry,
    ) -> Result<Graph, Error> {
        let arguments: Vec<_> = words.into_iter().map(Argument::Constant).chain([Argument::Frame]).collect();
        self.unit.recorder.iter_mut().for_each(|recorder| recorder.table.begin_function(self.thread, target));
        // SAFETY: the runtime gave the words, and no guest code runs during a compilation.
        let mut graph = unsafe { evaluate(self.unit, self.methods, method, &arguments, entry) }?;
        self.unit.recorder.iter().for_each(|recorder| self.warnings.examine(recorder, &graph));
        perigord_opt::convert_evaluated_branches(&mut graph);
        Ok(graph)
    }

    /// Whether any function that has been called directly might be inlined.
    pub(crate) fn has_candidates(&self, root: &Graph) -> bool {
        root.ops.values().any(|op| match op {
            Op::CallGuest(call) => call.target.is_some_and(|target| !self.is_excluded(target)),
            _ => false,
        })
    }

    fn is_excluded(&self, target: Target) -> bool {
        let Some(callee) = self.callee(target) else { return false };
        let hint = callee.inlining();
        hint == Inlining::Never
            || callee.is_too_large()
            || self.wants_trivial
                && !matches!(hint, Inlining::Trivial | Inlining::Forced)
                && !callee.may_be_trivial(self.thread)
            || !self.thread.options().compiler.inline_only.admits(callee.target.name())
    }

    pub(crate) fn callee(&self, target: Target) -> Option<Callee> {
        let word = self.unit.targets[target.0 as usize];
        // SAFETY: any word but a loop's is the root's own, or a trusted constant of a call in this compilation.
        (word != 0).then(|| unsafe { Callee::from_word(word) })
    }
}

impl Callees for Functions<'_> {
    fn expand(&mut self, target: Target) -> Option<Graph> {
        match self.function(self.callee(target)?) {
            Ok(graph) => return Some(graph),
            Err(Error::Bailout(_)) => {}
            Err(failure) => self.failure = Some(failure),
        }
        None
    }

    fn wants_pause(&mut self) -> bool {
        self.unit.steps > self.pause_at
    }

    fn describe(&mut self, target: Target) -> TargetInfo {
        let Some(callee) = self.callee(target) else { return TargetInfo::default() };
        let (name, hint) = (callee.target.name(), callee.inlining());
        TargetInfo {
            name: name.into(),
            declared: matches!(hint, Inlining::Declared | Inlining::Trivial),
            trivial: hint == Inlining::Trivial,
            intrinsic: callee.is_built_in(),
            forced: hint == Inlining::Forced || self.thread.forces_inlining(name),
            never: self.is_excluded(target),
            previous_size: callee.previous_size(),
            own_size: callee.first_tier_size(),
            call_sites: 0,
        }
    }
}
