//! The guest's side of the debugger: where it stops, and how it goes on.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use perigord_runtime::instrument::{self, Instrument};
use perigord_runtime::observe::{Event, Observer};
use perigord_runtime::{CallTarget, Gc, Root, Str, Thread, Thrown, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::json;

use super::breakpoints::{Breakpoint, Piece};
use super::client::RESUMING;
use super::frames::{Call, Expressions};
use super::halts;
use super::inspection::Inspection;
use super::link::{Link, State, THREAD};
use super::values::{self, MAX_TEXT};

/// How long the script's output may wait in a buffer.
const FLUSH_INTERVAL: Duration = Duration::from_millis(100);
/// A pause waits for a statement for this many safepoints. A loop may have none.
const PATIENCE: u32 = 100;
const INTERRUPTED: &str = "interrupted";

type ByLine = FxHashMap<u32, Vec<Arc<Breakpoint>>>;

/// Where the guest stops next, breakpoints aside.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Nowhere,
    /// At any statement, for this reason.
    Anywhere(&'static str),
    /// At a statement of a function that is running now, with at most this many calls on the stack.
    Within(usize),
}

pub struct Session {
    link: Arc<Link>,
    /// A debugger serves the first engine that is made with it.
    is_chosen: bool,
    breakpoints: RefCell<FxHashMap<PathBuf, ByLine>>,
    step: Cell<Step>,
    /// Whether the guest runs for the debugger, which must then not stop it.
    is_busy: Cell<bool>,
    safepoints_waited: Cell<u32>,
    /// The latest error that was stopped at, and the depth of its stack.
    latest_error: RefCell<Option<(Root, usize)>>,
    expressions: Expressions,
}

impl Session {
    pub fn new(link: Arc<Link>) -> Session {
        let is_chosen = !std::mem::replace(&mut link.state().has_engine, true);
        let (breakpoints, is_busy, safepoints_waited, latest_error, expressions) = Default::default();
        let step = Cell::new(Step::Nowhere);
        Session { link, is_chosen, breakpoints, step, is_busy, safepoints_waited, latest_error, expressions }
    }

    fn busily<R>(&self, work: impl FnOnce() -> R) -> R {
        let was_busy = self.is_busy.replace(true);
        let result = work();
        self.is_busy.set(was_busy);
        result
    }

    fn flush(&self, thread: &Thread) {
        thread.debuggable().inspect(|language| language.flush(thread));
        self.link.drain();
    }

    fn arm(&self, thread: &Thread, function: Gc<CallTarget>, everywhere: bool) {
        let (breakpoints, unit) = (self.breakpoints.borrow(), function.unit());
        if let Some(lines) = unit.file().map(|file| breakpoints.get(file)) {
            halts::arm(thread, function, |line| everywhere || lines.is_some_and(|lines| lines.contains_key(&line)));
        }
    }

    fn take_news(&self) -> bool {
        let mut state = self.link.state();
        let has_news = std::mem::take(&mut state.has_news);
        if has_news {
            let mut all = self.breakpoints.borrow_mut();
            all.clear();
            for (file, source) in &state.sources {
                for (line, it) in source.breakpoints.iter().filter_map(|it| Some((source.line_of(it)?, it))) {
                    all.entry(file.clone()).or_default().entry(line).or_default().push(it.clone());
                }
            }
        }
        has_news
    }

    /// Arms the probes that the breakpoints and the step need, and disarms the rest.
    fn go_on(&self, thread: &Thread, step: Step) {
        let steps = (self.step.replace(step), step);
        let is_alike = matches!(steps, (Step::Nowhere, Step::Nowhere) | (Step::Anywhere(_), Step::Anywhere(_)));
        if self.take_news() || !is_alike {
            let running = thread.all_activations().filter(|_| matches!(step, Step::Within(_)));
            let running: FxHashSet<_> = running.map(|call| call.target().address()).collect();
            for function in thread.collector().targets() {
                self.arm(thread, function, matches!(step, Step::Anywhere(_)) || running.contains(&function.address()));
            }
        }
    }

    /// Tells the client's side where the statements of new functions are, and the client which breakpoints that has moved.
    fn publish_lines(&self, thread: &Thread, functions: &[Gc<CallTarget>]) {
        let mut spans = FxHashMap::<PathBuf, Vec<_>>::default();
        for &function in functions.iter().filter(|function| function.original().is_none()) {
            let unit = function.unit();
            let Some(spans) = unit.file().map(|file| spans.entry(file.to_owned()).or_default()) else { continue };
            instrument::places(thread, function, |place| spans.extend(place.tags()));
        }
        let mut moved = Vec::new();
        self.link.change(|state| {
            for (file, tags) in spans {
                let mut source = state.sources.remove(&file).unwrap_or_default();
                let before: Vec<_> = source.breakpoints.iter().map(|it| state.describe(&source, it)).collect();
                source.load(&tags);
                let after = source.breakpoints.iter().map(|it| state.describe(&source, it));
                moved.extend(after.zip(before).filter_map(|(after, before)| (after != before).then_some(after)));
                state.has_news |= !source.breakpoints.is_empty();
                state.sources.insert(file, source);
                state.interrupter.get_or_insert_with(|| thread.interrupter());
            }
        });
        for breakpoint in moved {
            self.link.event("breakpoint", json!({"reason": "changed", "breakpoint": breakpoint}));
        }
    }

    /// The guest is about to run the first statement on a line.
    pub fn arrive(&self, thread: &Thread, line: u32) -> Result<(), Thrown> {
        let Some(unit) = thread.activations().next().map(|call| call.target().unit()).filter(|_| !self.is_busy.get())
        else {
            return Ok(());
        };
        let here = unit.file().and_then(|file| self.breakpoints.borrow().get(file)?.get(&line).cloned());
        let hit: Vec<_> = here.iter().flatten().filter(|it| self.stops(thread, it, line)).map(|it| it.id).collect();
        let reason = match self.step.get() {
            Step::Anywhere(reason @ "entry") => reason,
            _ if !hit.is_empty() => "breakpoint",
            Step::Anywhere(reason) => reason,
            Step::Within(depth) if thread.all_activations().nth(depth).is_none() => "step",
            _ => return Ok(()),
        };
        self.stop(thread, json!({"reason": reason, "hitBreakpointIds": hit}), Some(line), None);
        thread.safepoint()
    }

    /// A condition that fails to run stops the guest, so that its author hears of it.
    fn stops(&self, thread: &Thread, breakpoint: &Breakpoint, line: u32) -> bool {
        let evaluate =
            |text| self.busily(|| self.expressions.value(thread, Call::at(thread, 0, Some(line)).as_ref(), text));
        let say = |text: String| {
            self.flush(thread);
            self.link.event("output", json!({"category": "console", "output": text + "\n"}));
        };
        match breakpoint.condition().map(|condition| (condition, evaluate(condition))) {
            Some((_, Ok(value))) if !value.is_truthy() => return false,
            Some((condition, Err(error))) => {
                say(format!("the condition '{condition}' on line {line} failed: {error}"));
                return true;
            }
            _ if !breakpoint.hit() => return false,
            _ => {}
        }
        let Some(pieces) = breakpoint.log_message() else { return true };
        let texts = pieces.into_iter().map(|piece| match piece {
            Piece::Text(text) => text.to_owned(),
            Piece::Expression(text) => {
                evaluate(text).map_or_else(|error| format!("<{error}>"), |it| values::plain(thread, it))
            }
        });
        say(texts.collect());
        false
    }

    /// Answers the client until it lets the guest go on, or goes away. `line` is that of a statement which is about to run.
    fn stop(&self, thread: &Thread, mut event: serde_json::Value, line: Option<u32>, error: Option<(Value, bool)>) {
        let step = thread.off_the_clock(|| {
            self.flush(thread);
            let is_heard = self.link.change(|state| {
                (state.is_stopped, state.wanted_stop) = (state.client.is_present, None);
                state.is_stopped
            });
            if !is_heard {
                return Step::Nowhere;
            }
            (event["threadId"], event["allThreadsStopped"]) = (THREAD.into(), true.into());
            self.link.event("stopped", event);
            self.busily(|| self.converse(thread, Inspection::new(thread, &self.link, &self.expressions, line, error)))
        });
        self.safepoints_waited.set(0);
        self.go_on(thread, step);
        self.link.state().wanted_stop.inspect(|_| thread.interrupter().summon_instruments());
    }

    fn converse(&self, thread: &Thread, mut inspection: Inspection<'_>) -> Step {
        loop {
            let mut state = self.link.wait_until(|state| !state.requests.is_empty() || !state.is_stopped);
            let Some(request) = state.requests.pop_front() else { return Step::Nowhere };
            let resumes = RESUMING.contains(&request.command.as_str());
            state.is_answering = !resumes;
            drop(state);
            if !resumes {
                // A pause may have struck while an expression was being compiled.
                let is_paused = || self.link.state().wanted_stop.is_some();
                let answer =
                    inspection.answer(&request).map_err(|fault| if is_paused() { INTERRUPTED.into() } else { fault });
                self.flush(thread);
                // A pause that follows a resumption stands.
                self.link.change(|it| {
                    (it.is_answering, it.wanted_stop) = (false, it.wanted_stop.filter(|_| !it.is_stopped))
                });
                self.link.respond(&request, answer);
                continue;
            }
            self.link.respond(
                &request,
                Ok(json!((request.command == "continue").then(|| json!({"allThreadsContinued": true})))),
            );
            let depth = thread.all_activations().skip_while(|call| call.target().is_native()).count();
            return match request.command.as_str() {
                "stepIn" => Step::Anywhere("step"),
                "next" => Step::Within(depth),
                "stepOut" => Step::Within(depth.saturating_sub(1)),
                _ => Step::Nowhere,
            };
        }
    }

    /// Whether an error is the one that was stopped at, on its way out. A language may have put a position before it.
    fn is_passed_on(&self, thread: &Thread, error: Value) -> bool {
        let depth = thread.all_activations().count();
        self.latest_error.replace(Some((Root::new(thread, error), depth))).is_some_and(|(old, old_depth)| {
            let texts = error.as_str().zip(old.get().as_str());
            depth < old_depth
                && (error.is_identical(old.get()) || texts.is_some_and(|(new, old)| new.bytes().ends_with(old.bytes())))
        })
    }
}

impl Instrument for Session {
    fn on_functions(&self, thread: &Thread, functions: &[Gc<CallTarget>]) {
        self.publish_lines(thread, functions);
        if self.link.state().interrupter.is_some() {
            thread.off_the_clock(|| {
                let is_ready = |state: &State| !state.waits_for_client || state.client.is_configured || state.is_closed;
                self.link.wait_until(is_ready).waits_for_client = false;
            });
        }
        if self.link.state().has_news {
            self.go_on(thread, self.step.get());
        }
        let everywhere = matches!(self.step.get(), Step::Anywhere(_));
        let has_breakpoints =
            |function: &CallTarget| function.unit().file().is_some_and(|it| self.breakpoints.borrow().contains_key(it));
        functions
            .iter()
            .filter(|it| everywhere || has_breakpoints(it))
            .for_each(|&it| self.arm(thread, it, everywhere));
    }

    fn on_summons(&self, thread: &Thread) -> Result<(), Thrown> {
        let (wanted, is_present, has_news) = self.link.change(|it| (it.wanted_stop, it.client.is_present, it.has_news));
        if self.is_busy.get() {
            if wanted != Some("pause") && is_present {
                return Ok(());
            }
            // The evaluation may catch the error.
            thread.interrupter().summon_instruments();
            return Err(thread.throw(Value::str(Str::new(thread, INTERRUPTED))));
        }
        match wanted {
            Some(reason @ "pause") if self.safepoints_waited.replace(self.safepoints_waited.get() + 1) >= PATIENCE => {
                self.stop(thread, json!({"reason": reason}), None, None);
            }
            Some(reason) => {
                self.go_on(thread, Step::Anywhere(reason));
                if reason == "pause" {
                    thread.interrupter().summon_instruments();
                }
            }
            None if !is_present => self.go_on(thread, Step::Nowhere),
            None if has_news => self.go_on(thread, self.step.get()),
            None => {}
        }
        Ok(())
    }

    fn on_error(&self, thread: &Thread, error: Value, is_caught: &dyn Fn() -> bool) {
        let (all, uncaught) = {
            let client = &self.link.state().client;
            (client.stops_at_all_errors, client.stops_at_uncaught_errors)
        };
        if self.is_busy.get() || !(all || uncaught) {
            return;
        }
        let is_caught = is_caught();
        if (all || !is_caught) && !self.is_passed_on(thread, error) {
            let text = values::shorten(values::plain(thread, error), MAX_TEXT);
            let event = json!({"reason": "exception", "description": "Paused on an error", "text": text});
            self.stop(thread, event, None, Some((error, is_caught)));
        }
    }
}

impl Observer for Session {
    fn observe(&self, thread: &Thread, event: &Event<'_>) {
        let owns_process = self.link.output.get().is_some();
        match event {
            _ if !self.is_chosen => {}
            Event::Sample if owns_process => _ = thread.debuggable().inspect(|language| language.flush(thread)),
            // Otherwise the command knows the status, and has more to print.
            Event::Finished if !owns_process || thread.exit_status().is_some() => self.link.end(thread.exit_status()),
            _ => {}
        }
    }

    fn sampling_interval(&self) -> Option<Duration> {
        self.link.output.get().map(|_| FLUSH_INTERVAL)
    }

    fn instrument(&self) -> Option<&dyn Instrument> {
        self.is_chosen.then_some(self)
    }
}
