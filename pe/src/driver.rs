//! One compilation from nodes to bytes.

use std::mem::take;
use std::path::Path;

use perigord_graph::abi::Emitter;
use perigord_method::MethodCache;
use perigord_opt::inline::{self, Plan, Policies};
use perigord_runtime::Thread;
use perigord_runtime::compiled::{Cause, Compiler, Job, Prepared, Refusal, Tier};

use crate::callees::Functions;
use crate::evaluator::{Error, Unit};
use crate::settings;

#[derive(Default)]
pub(crate) struct Driver {
    methods: MethodCache,
    policies: Policies,
}

impl Compiler for Driver {
    fn prepare(&mut self, thread: &Thread, job: &Job) -> Result<Prepared, Refusal> {
        let options = &thread.options().compiler;
        let (address, size_limit) = (std::ptr::from_ref(thread) as usize, options.maximum_graal_graph_size as usize);
        let mut unit = Unit::new(take(&mut self.methods), address, job.tier_word, size_limit);
        unit.tells_nodes_apart = thread.notes(job).is_some();
        let plan = self.plan(thread, job, &mut unit);
        self.methods = take(&mut unit.methods);
        let plan = plan.map_err(|error| match error {
            Error::Bailout(message) => Refusal::Bailout(message),
            Error::Failure(message) => Refusal::Failure(message),
        })?;

        let (garbage_is_observed, watch) = thread.garbage_is_observed();
        if !garbage_is_observed && (job.tier == Tier::Last || !options.first_tier_use_economy) {
            unit.dependencies.insert(watch);
        }
        let settings = settings::optimizer(options, job.tier, garbage_is_observed);
        let (dump, name) = (job.dump.clone(), job.name.clone());
        let notes = thread.notes(job);
        let finish = Box::new(move |emitter: &dyn Emitter| {
            write_dump(dump.as_deref(), "evaluated.txt", || format!("; {name}\n{}", plan.root()).into())?;
            let note = |stage, graph: &_| notes.iter().for_each(|notes| notes.graph(stage, graph));
            note("evaluated", plan.root());
            let inlined = plan.splice();
            note("inlined", &inlined);
            let graph = perigord_opt::optimize(inlined, &settings).map_err(|error| match error {
                perigord_opt::Error::TooLarge { .. } => Refusal::Bailout(error.to_string()),
                perigord_opt::Error::Invalid { .. } => Refusal::Failure(error.to_string()),
            })?;
            write_dump(dump.as_deref(), "optimized.txt", || format!("; {name}\n{graph}").into())?;
            note("optimized", &graph);
            let machine = emitter.emit(&graph).map_err(Refusal::Bailout)?;
            write_dump(dump.as_deref(), "bin", || machine.bytes.clone())?;
            Ok((graph, machine))
        });
        // A transfer is mostly in a profile, whose caller says more.
        let causes = unit.reasons.iter().map(|origin| origin.caller.unwrap_or(origin.at));
        Ok(Prepared {
            causes: causes.map(|at| Cause { method: at.method, file: at.file, line: at.line }).collect(),
            points: unit.points,
            watches: unit.dependencies.into_iter().collect(),
            references: unit.references.into_iter().collect(),
            finish,
        })
    }
}

impl Driver {
    fn plan(&self, thread: &Thread, job: &Job, unit: &mut Unit) -> Result<Plan, Error> {
        let options = &thread.options().compiler;
        let tier = settings::optimizer(options, job.tier, false).tier;
        let policy = self.policies.select(Some(&settings::policy_name(options, job.tier)), tier).map_err(Error::Failure)?;
        let mut functions = Functions { thread, unit, failure: None, wants_trivial: policy.name() == "TrivialOnly" };
        let (graph, root) = functions.root(job)?;
        let (plan, decisions) = inline::plan(graph, root, &mut functions, &*policy, &settings::limits(options));
        let is_traced = |in_graph| options.trace_inlining_details || options.trace_inlining && in_graph;
        for decision in decisions.iter().filter(|decision| is_traced(decision.is_in_graph)) {
            tracing::info!(target: "engine", "inlining into {}: {decision}", job.name);
        }
        crate::notes::write(thread, job, functions.unit, &decisions);
        functions.failure.map_or(Ok(plan), Err)
    }
}

fn write_dump(stem: Option<&Path>, extension: &str, content: impl FnOnce() -> Vec<u8>) -> Result<(), Refusal> {
    let Some(path) = stem.map(|stem| stem.with_extension(extension)) else { return Ok(()) };
    path.parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(&path, content()))
        .map_err(|error| Refusal::Failure(format!("cannot write {}: {error}", path.display())))
}
