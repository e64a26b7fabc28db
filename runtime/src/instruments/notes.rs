//! Observers speak of guest lines, while compiled code knows only addresses and resume points. This translates.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use perigord_graph::Graph;
use perigord_graph::abi::{Site, SiteKind};
use perigord_method::PointWord;
use rustc_hash::FxHashMap;

use crate::core::function::closure::Closure;
use crate::core::function::target::CallTarget;
use crate::heap::pointer::Gc;
use crate::instruments::inspect::tree::NodeTree;
use crate::instruments::observe::{
    CodeSite, Compilation, Deoptimization, Event, InlinedCall, Installed, Position, Reason,
};
use crate::thread::Thread;
use crate::tiers::code::{Code, Status};
use crate::tiers::hooks::Witness;
use crate::tiers::state::CompiledFrame;
use crate::tiers::{Job, Refusal};

/// What the compiler tells observers about one compilation, from either thread.
#[derive(Clone)]
pub struct Notes {
    wants_graphs: bool,
    written: Arc<Mutex<Written>>,
}

#[derive(Default)]
struct Written {
    graphs: Vec<(&'static str, Graph)>,
    calls: Vec<InlinedCall>,
    /// The name and position of the node of each [`Cause`](crate::tiers::Cause).
    nodes: Vec<Option<(&'static str, Position)>>,
    /// The last reason for which the code was discarded.
    fate: String,
}

impl Notes {
    fn written(&self) -> MutexGuard<'_, Written> {
        self.written.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn graph(&self, stage: &'static str, graph: &Graph) {
        if self.wants_graphs {
            self.written().graphs.push((stage, graph.clone()));
        }
    }

    pub fn calls(&self, calls: impl Iterator<Item = InlinedCall>) {
        self.written().calls = calls.collect();
    }

    /// Finds the node at each of these addresses, one for each cause, among the nodes of `targets`.
    pub fn causes(
        &self,
        thread: &Thread,
        targets: impl Iterator<Item = Gc<CallTarget>>,
        nodes: impl Iterator<Item = usize>,
    ) {
        let trees: Vec<_> = targets.map(|target| (target, NodeTree::outline(thread, &target))).collect();
        let all = trees.iter().flat_map(|(target, tree)| tree.iter().map(move |node| (node.address, (target, node))));
        let all: FxHashMap<_, _> = all.collect();
        let found = nodes.map(|address| all.get(&address));
        self.written().nodes =
            found.map(|found| found.map(|(target, node)| (node.name, Position::new(target, node.line)))).collect();
    }
}

/// The compilations that observers were told of, by name.
#[derive(Default)]
pub(crate) struct Notebook(RefCell<FxHashMap<String, Rc<(Compilation, Notes)>>>);

impl Thread {
    fn noted(&self, name: &str) -> Option<Rc<(Compilation, Notes)>> {
        self.observers.notebook.0.borrow().get(name).cloned()
    }

    /// Where the compiler writes what it knows of the job, if the engine is observed.
    #[doc(hidden)]
    pub fn notes(&self, job: &Job) -> Option<Notes> {
        self.noted(&job.name).map(|noted| noted.1.clone())
    }

    /// The line of the innermost activation whose function is known without running the code.
    fn position_of(&self, code: &Code, site: &Site) -> Position {
        let points = site.frames.iter().map(|(point, _)| code.points().get(*point));
        let known = points.enumerate().rev().find_map(|(index, point)| match point.slots.first()?[1] {
            _ if index == 0 => Some((code.target, point.site)),
            // SAFETY: slot 0 holds a closure, and code is discarded before one of its constants is freed.
            PointWord::Constant(word) => {
                Some((unsafe { Gc::<Closure>::from_address(word as usize) }.target(), point.site))
            }
            _ => None,
        });
        known.map_or_else(|| Position::new(&code.target, 0), |(target, site)| Position::of_site(self, &target, site))
    }
}

/// What a guard checks, and the position of its node.
fn guess_at(code: &Code, site: &Site, notes: &Notes) -> Option<(Reason, Option<Position>)> {
    let SiteKind::Guard(reason) = site.kind else { return None };
    let cause = code.cause(reason);
    let (node, position) = notes.written().nodes.get(reason.0 as usize).cloned().flatten().unzip();
    let node = node.unwrap_or("a node");
    Some((Reason::Guess { node, method: cause.method, file: cause.file, line: cause.line }, position))
}

impl Witness for Thread {
    fn note_job(&self, id: u64, job: &Job) {
        if !self.is_observed() {
            return;
        }
        let compilation = Compilation {
            id,
            name: job.name.clone(),
            target: job.target.address(),
            position: match job.running_loop {
                Some(running) => Position::of_site(self, &job.target, running.site),
                None => Position::new(&job.target, 0),
            },
            is_loop: job.running_loop.is_some(),
            tier: job.tier,
        };
        self.announce(&Event::Compiling(&compilation));
        let notes = Notes { wants_graphs: self.wants_graphs(), written: Arc::default() };
        self.observers.notebook.0.borrow_mut().insert(job.name.clone(), Rc::new((compilation, notes)));
    }

    fn note_installed(&self, code: &Code, size: usize) {
        let (Some(noted), Some((address, machine))) = (self.noted(&code.name), code.installed.get()) else { return };
        let sites = machine.sites.iter().map(|site| {
            let (guess, position) = guess_at(code, site, &noted.1).unzip();
            let position = position.flatten().unwrap_or_else(|| self.position_of(code, site));
            CodeSite { offset: site.offset, position, guess }
        });
        let sites = sites.collect();
        let mut written = noted.1.written();
        let (graphs, calls) = (std::mem::take(&mut written.graphs), std::mem::take(&mut written.calls));
        drop(written);
        // SAFETY: installed code is readable, and nothing patches or frees it during the event.
        let bytes = unsafe { std::slice::from_raw_parts(*address as *const u8, size) };
        self.announce(&Event::Installed(&noted.0, &Installed { address: *address, bytes, sites, graphs, calls }));
    }

    fn note_refusal(&self, name: &str, refusal: &Refusal) {
        let (Refusal::Bailout(message) | Refusal::Failure(message)) = refusal;
        if let Some(noted) = self.noted(name) {
            noted.1.written().graphs.clear();
            self.announce(&Event::Refused(&noted.0, message));
        }
    }

    fn note_discard(&self, code: &Code, reason: &str) {
        if let Some(noted) = self.noted(&code.name).filter(|_| code.status.get() != Status::Invalid) {
            reason.clone_into(&mut noted.1.written().fate);
            noted.1.written().graphs.clear();
            if code.status.get() != Status::Unlinked {
                self.announce(&Event::Discarded(&noted.0, reason));
            }
        }
    }

    fn note_deoptimization(&self, frame: &CompiledFrame, is_quiet: bool) {
        let Some(noted) = self.noted(&frame.code.name) else { return };
        let (reason, position) = match guess_at(&frame.code, frame.site(), &noted.1) {
            _ if self.jit.stress_countdown.get() < 0 => (Reason::Stress, None),
            Some(_) if is_quiet => (Reason::BetterCode, None),
            Some(guess) => guess,
            None if frame.code.status.get() == Status::Invalid => {
                (Reason::Invalidated(noted.1.written().fate.clone()), None)
            }
            None => (Reason::Safepoint, None),
        };
        let innermost = frame.activations() - 1;
        let position =
            position.unwrap_or_else(|| Position::of_site(self, &frame.target(innermost), frame.point(innermost).site));
        self.announce(&Event::Deoptimized(&noted.0, &Deoptimization { position, reason }));
    }
}
