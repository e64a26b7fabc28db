//! What the engine says about its compilations when asked: their statistics, a rebuilt frame, and why one failed.

use std::cell::{Cell, RefCell};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::core::frame::TAIL_CALLING;
use crate::core::function::counters::Tier;
use crate::core::function::target::CallTarget;
use crate::core::stack::Rebuilt;
use crate::core::statistics::Statistics;
use crate::core::value::{Tag, Value};
use crate::options::engine::CompilationFailureAction;
use crate::thread::Thread;
use crate::tiers::state::CompiledFrame;
use crate::tiers::task::contain;
use crate::tiers::{Job, Progress, Refusal};

/// Where a failure's dumps go when there is no `DumpDirectory`.
const DIAGNOSIS_DIRECTORY: &str = "perigord-dumps";
/// How many of the reasons for discarding code the statistics show.
const SHOWN_REASONS: usize = 10;

/// What `CompilationStatistics` needs beyond the counts that every engine keeps.
#[derive(Default)]
pub(crate) struct Ledger {
    compiled: RefCell<Vec<Compiled>>,
    reasons: RefCell<FxHashMap<String, usize>>,
    is_reported: Cell<bool>,
}

pub(crate) struct Compiled {
    pub(crate) name: String,
    pub(crate) tier: Tier,
    pub(crate) nodes: usize,
    pub(crate) bytes: usize,
    /// Of the optimizer and the back end.
    pub(crate) time: Duration,
}

fn spread(text: &mut String, what: &str, codes: &[&Compiled], measure: fn(&Compiled) -> usize) {
    let Some(largest) = codes.iter().max_by_key(|code| measure(code)) else { return };
    let (total, most) = (codes.iter().map(|code| measure(code)).sum::<usize>(), measure(largest));
    let _ =
        write!(text, "\n    {what}: {total} in all, {} on average, {most} in {}", total / codes.len(), largest.name);
}

fn show(value: Value) -> String {
    match value.tag() {
        Tag::Bool => (value.payload() != 0).to_string(),
        Tag::Int => (value.payload() as i64).to_string(),
        Tag::Float => format!("{:?}", f64::from_bits(value.payload())),
        tag if value.is_reference() => format!("{tag:?} at {:#x}", value.payload()),
        tag => format!("{tag:?}"),
    }
}

impl Thread {
    /// The source line of a site.
    #[doc(hidden)]
    pub fn line_of(&self, target: &CallTarget, site: u32) -> u32 {
        self.any_language().line(target, site)
    }

    pub(crate) fn note_compiled(&self, compiled: impl FnOnce() -> Compiled) {
        if self.options.engine.compilation_statistics {
            self.jit.ledger.compiled.borrow_mut().push(compiled());
        }
    }

    pub(crate) fn note_discarded(&self, target: &CallTarget, reason: &str) {
        if self.options.engine.compilation_statistics {
            *self.jit.ledger.reasons.borrow_mut().entry(format!("{target}: {reason}")).or_default() += 1;
        }
    }

    /// Prints, once, what the options ask for at exit.
    pub(crate) fn report_at_exit(&self) {
        if self.jit.ledger.is_reported.replace(true) {
            return;
        }
        if self.options.engine.compilation_statistics {
            tracing::info!(target: "engine", "{}", self.compilation_statistics());
        }
        if let Some(Ok(compiler)) = self.jit.compiler.get().map(RefCell::try_borrow) {
            compiler.report(self);
        }
    }

    fn compilation_statistics(&self) -> String {
        let Statistics { compilations, bailouts, failures, deoptimizations, invalidations, compile_time, .. } =
            self.statistics();
        let mut text = format!(
            "compilation statistics:\n  compilations: {compilations}\n  bailouts: {bailouts}\n  failures: {failures}\n  \
             deoptimizations: {deoptimizations}\n  invalidations: {invalidations}\n  time: {compile_time:.2?}, of which \
             {:.2?} in partial evaluation",
            self.jit.pace.total()
        );
        let compiled = self.jit.ledger.compiled.borrow();
        for (number, tier) in [(1, Tier::First), (2, Tier::Last)] {
            let codes: Vec<_> = compiled.iter().filter(|code| code.tier == tier).collect();
            let _ = write!(text, "\n  installed in tier {number}: {}", codes.len());
            spread(&mut text, "graph nodes", &codes, |code| code.nodes);
            spread(&mut text, "bytes", &codes, |code| code.bytes);
            spread(&mut text, "microseconds after evaluation", &codes, |code| code.time.as_micros() as usize);
        }
        let reasons = self.jit.ledger.reasons.borrow();
        let mut reasons: BinaryHeap<_> = reasons.iter().map(|(reason, &count)| (count, Reverse(reason))).collect();
        for (count, Reverse(reason)) in std::iter::from_fn(|| reasons.pop()).take(SHOWN_REASONS) {
            let _ = write!(text, "\n  discarded {count} of {reason}");
        }
        text
    }

    /// Shows the activations that the interpreter is about to take over, newest first.
    pub(crate) fn trace_frame(&self, frame: &CompiledFrame, rebuilt: &Rebuilt) {
        let (mut text, limit) = (String::new(), self.options.compiler.trace_stack_trace_limit as usize);
        for (index, activation) in rebuilt.activations.iter().enumerate().rev().take(limit) {
            let (point, Some(function)) = (frame.point(index), activation.slots[0].as_function()) else { continue };
            let (target, Some(method)) = (function.target(), point.methods().next()) else { continue };
            let (source, line) = (target.unit(), self.line_of(&target, point.site & !TAIL_CALLING));
            let (name, file, host_line) =
                (method.graph.info.name, method.graph.info.file, method.graph.lines[method.pc as usize]);
            let line = if line == 0 { target.line() } else { line };
            let _ = write!(
                text,
                "\n    {} ({}:{line}) resumes in {name} ({file}:{host_line})",
                target.name(),
                source.name()
            );
            for (slot, &value) in activation.slots.iter().enumerate().skip(1) {
                let _ = write!(text, "\n      slot {slot} = {}", show(value));
            }
        }
        tracing::info!(target: "engine", "deoptimized a frame of {}{text}", frame.code.name);
    }

    /// If the options ask for it, makes a failed compilation again with dumps on, and says where they are. Its code, if
    /// there is any this time, is not installed.
    pub(crate) fn diagnose(&self, job: &Job, refusal: &Refusal) {
        let (options, jit) = (&self.options, &self.jit);
        let is_wanted = options.compiler.diagnose_failure
            || options.engine.compilation_failure_action == CompilationFailureAction::Diagnose;
        let (true, Refusal::Failure(message), Some(compiler), Some(space)) =
            (is_wanted, refusal, jit.compiler.get(), jit.space.get())
        else {
            return;
        };
        let base = options.compiler.dump_directory.clone().unwrap_or(PathBuf::from(DIAGNOSIS_DIRECTORY));
        let directory = base.join(format!("failure-{}-{}", std::process::id(), self.statistics().failures + 1));
        let retry = Job { dump: Some(directory.join("retry")), is_diagnosis: true, may_pause: false, ..job.clone() };
        let emitter = space.borrow().emitter();
        let run = || match compiler.borrow_mut().prepare(self, &retry, None)?.progress {
            Progress::Evaluated { finish, .. } => finish(&*emitter),
            Progress::Paused(_) => unreachable!("the job may not pause"),
        };
        let again = match self.on_own_segment(|| contain(run)) {
            Ok(_) => "it succeeded".to_owned(),
            Err(Refusal::Bailout(message) | Refusal::Failure(message)) => message,
        };
        let text = format!("{}: {message}\n\nThe guest was{}\n\nOn the retry: {again}\n", job.name, self.backtrace());
        let written =
            std::fs::create_dir_all(&directory).and_then(|()| std::fs::write(directory.join("failure.txt"), text));
        match written {
            Ok(()) => eprintln!("the dumps of the failed compilation of {} are in {}", job.name, directory.display()),
            Err(error) => eprintln!("cannot write the dumps of {} to {}: {error}", job.name, directory.display()),
        }
    }
}
