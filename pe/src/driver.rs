//! One compilation from nodes to bytes.

use std::mem::take;
use std::path::Path;
use std::sync::Arc;

use perigord_graph::Graph;
use perigord_graph::abi::{Effort, Emitter};
use perigord_method::MethodCache;
use perigord_opt::inline::{Decision, Plan, Planner, Policies};
use perigord_runtime::Thread;
use perigord_runtime::options::{CompilerOptions, PerformanceWarning, Stage};
use perigord_runtime::tiers::{Cause, Compiler, Job, Paused, Prepared, Progress, Refusal};

use crate::callees::Functions;
use crate::evaluator::{Error, Unit};
use crate::insight::{Insight, Warnings};
use crate::settings;

/// The instructions of method graphs after which a job that may pause evaluates no further callee. They take about half a
/// millisecond.
const STEPS_PER_SLICE: usize = 40_000;

pub(crate) struct Driver {
    policies: Policies,
    /// These two are made with the options of the first compilation.
    methods: Option<MethodCache>,
    insight: Option<Arc<Insight>>,
}

/// A job between two slices.
struct Unfinished {
    unit: Unit,
    planner: Planner,
}

impl Compiler for Driver {
    fn prepare(&mut self, thread: &Thread, job: &Job, paused: Option<Paused>) -> Result<Prepared, Refusal> {
        let options = &thread.options().compiler;
        let insight = if job.is_diagnosis {
            Arc::new(Insight::new(&CompilerOptions::default()))
        } else {
            self.insight.get_or_insert_with(|| Arc::new(Insight::new(options))).clone()
        };
        let (mut unit, planner) = match paused.map(|paused| paused.downcast::<Unfinished>()) {
            Some(Ok(unfinished)) => (unfinished.unit, Some(unfinished.planner)),
            _ => (new_unit(thread, job, &insight), None),
        };
        let plan = match self.plan(thread, job, &mut unit, planner, &insight) {
            Ok(Err(planner)) => {
                let (watches, references) =
                    (unit.dependencies.drain().collect(), unit.references.iter().copied().collect());
                return Ok(Prepared {
                    progress: Progress::Paused(Box::new(Unfinished { unit, planner })),
                    watches,
                    references,
                });
            }
            Ok(Ok(plan)) => Ok(plan),
            Err(error) => Err(error),
        };

        let (positions, unfinished) = unit.recorder.take().map(|all| (all.table, all.unfinished)).unwrap_or_default();
        let (positions, dump, name) = (Arc::new(positions), job.dump.clone(), job.name.clone());
        let dump_graph = {
            let (positions, dump, name) = (positions.clone(), dump.clone(), name.clone());
            move |stage: &str, graph: &Graph| {
                write_dump(dump.as_deref(), stage, || format!("; {name}\n{}", positions.annotate(graph)).into())
            }
        };
        unfinished.map_or(Ok(()), |graph| dump_graph("unfinished.txt", &graph))?;
        let plan = plan.map_err(|error| match error {
            Error::Bailout(message) => Refusal::Bailout(message),
            Error::Failure(message) => Refusal::Failure(message),
        })?;

        let (garbage_is_observed, watch) = thread.garbage_is_observed();
        let mut settings = settings::optimizer(options, job.tier, garbage_is_observed);
        let effort = if settings.is_economical() { Effort::Quick } else { Effort::Thorough };
        if !garbage_is_observed && !settings.is_economical() {
            unit.dependencies.insert(watch);
        }
        settings.verify |= job.is_diagnosis;
        let (notes, wants_statistics) = (thread.notes(job), thread.options().engine.compilation_statistics);
        let finish = Box::new(move |emitter: &dyn Emitter| {
            dump_graph("evaluated.txt", plan.root())?;
            insight.expansion(Stage::PeTier, &name, &positions, plan.root(), None);
            let note = |stage, graph: &_| notes.iter().for_each(|notes| notes.graph(stage, graph));
            note("evaluated", plan.root());
            let inlined = plan.spliced();
            note("inlined", inlined.root());
            let mut graph = perigord_opt::optimize(inlined, &settings).map_err(|error| match error {
                perigord_opt::Error::TooLarge { .. } => Refusal::Bailout(error.to_string()),
                perigord_opt::Error::Invalid { .. } => Refusal::Failure(error.to_string()),
            })?;
            dump_graph("optimized.txt", &graph)?;
            note("optimized", &graph);
            insight.expansion(Stage::TruffleTier, &name, &positions, &graph, None);
            if wants_statistics {
                insight.count_operations(&graph);
            }
            insight.instrument(&positions, &mut graph);
            let mut machine = emitter.emit(&graph, effort).map_err(Refusal::Bailout)?;
            insight.expansion(Stage::LowTier, &name, &positions, &graph, Some(&take(&mut machine.lowered)));
            write_dump(dump.as_deref(), "bin", || machine.bytes.clone())?;
            Ok((graph, machine))
        });
        // A transfer is mostly in a profile, whose caller says more.
        let causes = unit.reasons.iter().map(|origin| origin.caller.unwrap_or(origin.at));
        let causes = causes.map(|at| Cause { method: at.method, file: at.file, line: at.line }).collect();
        Ok(Prepared {
            progress: Progress::Evaluated { points: unit.points, causes, finish },
            watches: unit.dependencies.into_iter().collect(),
            references: unit.references.into_iter().collect(),
        })
    }

    fn report(&self, thread: &Thread) {
        if let Some(methods) = self.methods.as_ref().filter(|_| thread.options().engine.compilation_statistics) {
            tracing::info!(target: "engine", "graphs of host methods built: {}", methods.built());
            self.insight.iter().for_each(|insight| insight.report_operations());
        }
        self.insight.iter().for_each(|insight| insight.report());
    }
}

impl Driver {
    pub(crate) fn new(policies: Policies) -> Driver {
        Driver { policies, methods: None, insight: None }
    }

    /// Gives the planner back if the slice ends before the plan is made.
    fn plan(
        &mut self,
        thread: &Thread,
        job: &Job,
        unit: &mut Unit,
        planner: Option<Planner>,
        insight: &Insight,
    ) -> Result<Result<Plan, Planner>, Error> {
        let options = &thread.options().compiler;
        // A method graph also finishes deoptimized activations, so no assumption may be folded into the graph itself.
        let shares_graphs = options.encoded_graph_cache && !options.parse_pe_graphs_with_assumptions;
        let make = if shares_graphs { MethodCache::shared } else { MethodCache::new };
        let methods = self.methods.get_or_insert_with(|| make(!options.exclude_assertions));
        if !shares_graphs && planner.is_none() {
            methods.clear();
        }
        // What a recorder has found would be lost in a pause.
        let pause_at = if job.may_pause && unit.recorder.is_none() { unit.steps + STEPS_PER_SLICE } else { usize::MAX };
        let tier = settings::optimizer(options, job.tier, false).tier;
        let policy =
            self.policies.select(settings::policy_name(options, job.tier).as_deref(), tier).map_err(Error::Failure)?;
        let (wants_trivial, warnings) = (policy.name() == "TrivialOnly", Warnings::new(options, &job.name));
        let mut functions = Functions { thread, unit, methods, pause_at, failure: None, wants_trivial, warnings };
        let planner = match planner {
            Some(planner) => planner,
            None => {
                let (graph, root) = functions.root(job)?;
                // With nothing to decide or to report, even the cleaning is left to the background.
                let is_watched =
                    insight.reports_decisions() || thread.notes(job).is_some() || functions.unit.recorder.is_some();
                if !is_watched && !functions.has_candidates(&graph) {
                    return Ok(Ok(graph.into()));
                }
                Planner::new(graph, root)
            }
        };
        let (plan, decisions) = match planner.plan(&mut functions, &*policy, &settings::limits(options)) {
            Ok(planned) => planned,
            Err(planner) => return functions.failure.map_or(Ok(Err(planner)), Err),
        };
        let describe = |decision: &Decision| Some(functions.callee(decision.target?)?.target.to_string());
        insight.decided(&job.name, &decisions, describe);
        let untrue: Vec<_> =
            decisions.iter().filter(|decision| decision.is_falsely_trivial).filter_map(describe).collect();
        for callee in untrue {
            let detail = format!("{callee} is declared trivial, but has a call or a loop, or is large");
            functions.warnings.raise(PerformanceWarning::Trivial, &detail);
        }
        crate::notes::write(thread, job, functions.unit, &decisions);
        let Some(failure) = functions.failure.or(functions.warnings.error.map(Error::Failure)) else {
            return Ok(Ok(plan));
        };
        if let Some(recorder) = &mut unit.recorder {
            recorder.unfinished.get_or_insert_with(|| plan.root().clone());
        }
        Err(failure)
    }
}

fn new_unit(thread: &Thread, job: &Job, insight: &Insight) -> Unit {
    let options = &thread.options().compiler;
    let mut unit =
        Unit::new(std::ptr::from_ref(thread) as usize, job.tier_word, options.maximum_graal_graph_size as usize);
    unit.crosses_boundaries = options.inline_across_truffle_boundary;
    unit.tells_nodes_apart = thread.notes(job).is_some();
    unit.recorder = (job.is_diagnosis || insight.needs_positions()).then(Box::default);
    unit
}

fn write_dump(stem: Option<&Path>, extension: &str, content: impl FnOnce() -> Vec<u8>) -> Result<(), Refusal> {
    let Some(path) = stem.map(|stem| stem.with_extension(extension)) else { return Ok(()) };
    path.parent()
        .map_or(Ok(()), std::fs::create_dir_all)
        .and_then(|()| std::fs::write(&path, content()))
        .map_err(|error| Refusal::Failure(format!("cannot write {}: {error}", path.display())))
}
