//! One compilation, from partial evaluation to installed code or a refusal.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use crate::core::directives::{CAUTIOUS, OPTIMIZING, PROFILING};
use crate::core::function::counters::{Compilable, Tier};
use crate::core::function::target::CallTarget;
use crate::heap::pointer::Gc;
use crate::options::engine::CompilationFailureAction;
use crate::system::pool::{Outcome, Work, has_idle_compiler, has_spare_core};
use crate::system::requests::Request;
use crate::thread::Thread;
use crate::tiers::code::{Code, Status};
use crate::tiers::explain::Compiled;
use crate::tiers::guesses::Burst;
use crate::tiers::hooks::Witness;
use crate::tiers::stale::Staleness;
use crate::tiers::task::{Done, Task, contain};
use crate::tiers::{Job, Paused, Progress, Refusal, RunningLoop};

/// About what the back end's tables take for one place of deoptimization.
const BYTES_PER_SITE: usize = 256;

impl Thread {
    pub(crate) fn start_compilation(
        &self,
        target: Gc<CallTarget>,
        owner: &Compilable,
        tier: Tier,
        at: Option<RunningLoop>,
        background: bool,
    ) {
        let id = self.jit.codes.next_id.get() + 1;
        self.jit.codes.next_id.set(id);
        let word = if tier == Tier::First { PROFILING } else { OPTIMIZING };
        let place = at.map(|at| format!("the loop at line {} of ", self.any_language().line(&target, at.site)));
        let number = if tier == Tier::First { 1 } else { 2 };
        let is_stressed = Staleness::of(self, id).is_some_and(|stale| stale.is_cautious);
        let is_cautious = owner.is_cautious() || is_stressed && !owner.too_large_for_caution.get();
        let job = Job {
            target,
            running_loop: at,
            tier,
            tier_word: word | if is_cautious { CAUTIOUS } else { 0 },
            name: format!("{}{} #{id} tier {number}", place.unwrap_or_default(), *target),
            dump: self.options.compiler.dump_directory.as_ref().map(|directory| directory.join(format!("{id:04}"))),
            is_diagnosis: false,
            may_pause: background,
        };
        self.note_job(id, &job);
        let code = Rc::new(Code {
            id,
            name: job.name.clone(),
            target,
            owner,
            is_loop: owner.is_loop,
            tier,
            status: Cell::new(Status::Compiling),
            paused: Cell::new(None),
            evaluated: OnceCell::new(),
            references: RefCell::default(),
            heat: Arc::new(AtomicU64::new(if tier == Tier::Last { 4 } else { 1 })),
            installed: OnceCell::new(),
            on_stack: Cell::new(false),
            bytes: Cell::new(0),
            spare_guesses: Cell::new(0),
            burst: Burst::default(),
            job,
        });
        if !self.on_spare_segment(|| self.evaluate(&code, None)) {
            self.refuse(owner, &code.name, &Refusal::Bailout("the system has no memory to spare".into()));
        }
    }

    /// Notes that what is being compiled is still hot, and evaluates its next slice if that is due.
    pub(crate) fn continue_compilation(&self, owner: &Compilable) {
        let Some(code) = owner.compiling.get().and_then(|id| self.code(id)) else { return };
        code.heat.fetch_add(1, Ordering::Relaxed);
        match code.paused.take() {
            mut paused @ Some(_) if self.jit.pace.allows_evaluation() => {
                if !self.on_spare_segment(|| self.evaluate(&code, paused.take())) {
                    code.paused.set(paused);
                }
            }
            paused => code.paused.set(paused),
        }
    }

    fn evaluate(&self, code: &Rc<Code>, paused: Option<Paused>) {
        let (jit, job, owner, start) = (&self.jit, &code.job, code.owner(), Instant::now());
        let (Some(factory), Some(space)) = (jit.factory.get(), jit.space.get()) else { return };
        let compiler = jit.compiler.get_or_init(|| RefCell::new((factory.compiler)()));
        let prepare = || contain(|| compiler.borrow_mut().prepare(self, job, paused));
        let prepared = match Staleness::of(self, code.id) {
            Some(stale) => stale.forgetting(&job.target, prepare),
            None => prepare(),
        };
        let taken = start.elapsed();
        jit.pace.count(start, taken);
        self.statistics.borrow_mut().compile_time += taken;
        let mut prepared = match prepared {
            Ok(prepared) => prepared,
            Err(refusal) => {
                self.statistics.borrow_mut().compilations += 1;
                code.status.set(Status::Invalid);
                owner.compiling.set(None);
                return self.refuse_job(owner, job, &refusal);
            }
        };
        if self.options.engine.trace_compilation {
            let part = if let Progress::Paused(_) = prepared.progress { "a part of " } else { "" };
            tracing::info!(target: "engine", "evaluated {part}{} in {taken:.2?}", job.name);
        }
        prepared.references.push(job.target.address());
        code.references.replace(prepared.references);
        self.register_code(code, &prepared.watches);
        owner.compiling.set(Some(code.id));
        let (mut points, causes, finish) = match prepared.progress {
            Progress::Paused(paused) => return code.paused.set(Some(paused)),
            Progress::Evaluated { points, causes, finish } => (points, causes, finish),
        };
        code.bytes.set(points.shrink());
        let _ = code.evaluated.set((points, causes));
        let task = Task { id: code.id, finish, keeps_graph: jit.observer.borrow().is_some() };
        let emitter = space.borrow().emitter();
        let work = Work { heat: code.heat.clone(), run: Box::new(move || Box::new(task.run(&*emitter))) };
        // The first tier takes less time than evaluation did, and far less than what it would wait for.
        let would_wait = job.tier == Tier::First && has_spare_core() && !has_idle_compiler();
        let own_work = match jit.queue.get().filter(|_| job.may_pause && !would_wait) {
            Some(queue) => queue.push(work),
            None => Some(work),
        };
        if let Some(work) = own_work {
            let start = Instant::now();
            self.install((work.run)());
            jit.pace.count(start, start.elapsed());
        }
    }

    pub(crate) fn install(&self, outcome: Outcome) {
        let done = *outcome.downcast::<Done>().expect("only compilations go to the pool");
        self.statistics.borrow_mut().compilations += 1;
        self.statistics.borrow_mut().compile_time += done.time;
        // Anything that it depends on may have changed meanwhile.
        let Some(code) = self.code(done.id).filter(|code| code.status.get() == Status::Compiling) else { return };
        let (owner, Some(space)) = (code.owner(), self.jit.space.get()) else { return };
        owner.compiling.set(None);
        let installed = done.result.and_then(|mut machine| {
            let address = space.borrow_mut().install(&machine.bytes);
            let size = std::mem::take(&mut machine.bytes).len();
            Ok((address.map_err(|error| Refusal::Bailout(format!("no code memory: {error}")))?, size, machine))
        });
        let (address, size, machine) = match installed {
            Ok(installed) => installed,
            Err(refusal) => {
                code.status.set(Status::Invalid);
                return self.refuse_job(owner, &code.job, &refusal);
            }
        };
        if self.options.engine.trace_compilation {
            let (name, nodes, time) = (&code.name, done.nodes, done.time);
            tracing::info!(target: "engine", "compiled {name}: {nodes} nodes, {size} bytes at {address:#x}, {time:.2?}");
        }
        let (tier, nodes, time) = (code.tier, done.nodes, done.time);
        self.note_compiled(|| Compiled { name: code.name.clone(), tier, nodes, bytes: size, time });
        if let (Some(observer), Some(graph)) = (&*self.jit.observer.borrow(), &done.graph) {
            observer(&code.name, code.tier, graph);
        }
        if let Some(old) = self.code(owner.linked.replace(code.id)).filter(|old| old.status.get() == Status::Linked) {
            old.status.set(Status::Unlinked);
        }
        let sites = machine.sites.len();
        let _ = code.installed.set((address, machine));
        code.status.set(Status::Linked);
        owner.entry.set(address);
        owner.tier.set(Some(code.tier));
        owner.note_size(done.nodes);
        let stale = Staleness::of(self, code.id);
        code.spare_guesses.set(stale.map_or_else(|| owner.spare_guesses(self, tier), |stale| stale.spare_guesses));
        owner.wait(self);
        self.note_installed(&code, size);
        code.bytes.update(|points| points + size + sites * BYTES_PER_SITE);
        self.charge(code.bytes.get());
        self.collector().count_code(code.bytes.get());
        self.jit.codes.by_address.borrow_mut().insert(address, code);
    }

    fn refuse_job(&self, owner: &Compilable, job: &Job, refusal: &Refusal) {
        self.diagnose(job, refusal);
        self.refuse(owner, &job.name, refusal);
        // Caution compiles every path that never ran, which makes a graph many times as large.
        if job.tier_word & CAUTIOUS != 0 && matches!(refusal, Refusal::Bailout(_)) {
            owner.too_large_for_caution.set(true);
            owner.too_large.set(false);
            owner.wait(self);
        }
    }

    pub(crate) fn refuse(&self, owner: &Compilable, name: &str, refusal: &Refusal) {
        owner.give_up();
        self.note_refusal(name, refusal);
        let message = match refusal {
            Refusal::Failure(message) => format!("the compilation of {name} failed: {message}"),
            Refusal::Bailout(message) => {
                self.statistics.borrow_mut().bailouts += 1;
                if self.options.engine.trace_compilation {
                    tracing::info!(target: "engine", "gave up on {name}: {message}");
                }
                return;
            }
        };
        self.statistics.borrow_mut().failures += 1;
        match self.options.engine.compilation_failure_action {
            CompilationFailureAction::Silent if self.options.engine.trace_compilation => {
                tracing::info!(target: "engine", "{message}")
            }
            CompilationFailureAction::Silent => {}
            CompilationFailureAction::Print => eprintln!("{message}"),
            CompilationFailureAction::Diagnose => eprintln!("{message}{}", self.backtrace()),
            CompilationFailureAction::Throw => {
                self.jit.failure.set(Some(message));
                self.requests.add(Request::INTERRUPT);
            }
            CompilationFailureAction::ExitVM => {
                eprintln!("{message}");
                let _ = self.write_statistics();
                std::process::exit(255);
            }
        }
    }
}
