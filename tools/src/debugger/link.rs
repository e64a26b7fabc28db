//! What the thread that reads the client shares with the guest's thread.

use std::collections::{BTreeMap, VecDeque};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use perigord_runtime::Interrupter;
use perigord_runtime::instrument::{Role, Tagged};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::Launch;
use super::breakpoints::Breakpoint;
use super::output::Output;
use super::wire::{self, Answer, Request};

/// The protocol's number for the guest, whose coroutines are part of its one stack.
pub const THREAD: u32 = 1;
/// How long the end of a program waits for the client to take its leave.
const PARTING: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Link {
    /// With the number of the latest message.
    writer: Mutex<Option<(Box<dyn Write + Send>, u64)>>,
    state: Mutex<State>,
    changed: Condvar,
    /// Only a debugger that has the process to itself has this.
    pub output: OnceLock<Output>,
}

#[derive(Default)]
pub struct State {
    pub client: Client,
    pub sources: FxHashMap<PathBuf, SourceFile>,
    /// Whether the guest has yet to hear of a change to the breakpoints.
    pub has_news: bool,
    pub interrupter: Option<Interrupter>,
    pub has_engine: bool,
    pub waits_for_client: bool,
    /// Whether the guest takes requests.
    pub is_stopped: bool,
    pub requests: VecDeque<Request>,
    pub is_answering: bool,
    /// Why the guest should stop as soon as it can.
    pub wanted_stop: Option<&'static str>,
    pub launch: Option<Launch>,
    pub has_started: bool,
    /// Whether no client can come any more, or the program has ended.
    pub is_closed: bool,
}

/// What the present client has said.
#[derive(Default)]
pub struct Client {
    pub is_present: bool,
    pub is_configured: bool,
    pub line_shift: u32,
    pub column_shift: u32,
    pub stops_at_all_errors: bool,
    pub stops_at_uncaught_errors: bool,
}

#[derive(Default)]
pub struct SourceFile {
    /// The path as the client spells it.
    pub spelling: Option<PathBuf>,
    /// Once the file is loaded: the lines on which a statement starts, each with the last line of one that holds no other.
    lines: Option<BTreeMap<u32, u32>>,
    pub breakpoints: Vec<Arc<Breakpoint>>,
}

impl SourceFile {
    /// Takes the tags of a whole file, which may have changed since it was last loaded.
    pub fn load(&mut self, tags: &[Rc<Tagged>]) {
        let statements = tags.iter().filter(|tag| tag.role != Role::Function);
        let mut lines: BTreeMap<_, _> = statements.map(|tag| (tag.span.line, tag.span.end_line)).collect();
        let following: Vec<_> = lines.keys().skip(1).copied().chain([u32::MAX]).collect();
        for ((line, end), next) in lines.iter_mut().zip(following) {
            *end = if next <= *end { *line } else { *end };
        }
        self.lines = Some(lines);
    }

    /// The line that a breakpoint takes effect on: that of the statement which it is in, or else of the next.
    pub fn line_of(&self, breakpoint: &Breakpoint) -> Option<u32> {
        let (line, Some(lines)) = (breakpoint.line, &self.lines) else { return Some(breakpoint.line) };
        let within = lines.range(..=line).next_back().filter(|&(_, &end)| line <= end);
        within.or_else(|| lines.range(line..).next()).map(|(&line, _)| line)
    }
}

impl State {
    pub fn summon_guest(&self) {
        self.interrupter.iter().for_each(Interrupter::summon_instruments);
    }

    pub fn source(&self, file: &Path) -> Value {
        let path = self.sources.get(file).and_then(|source| source.spelling.as_deref()).unwrap_or(file);
        json!({"name": path.file_name().unwrap_or_default().to_string_lossy(), "path": path.to_string_lossy()})
    }

    pub fn describe(&self, source: &SourceFile, breakpoint: &Breakpoint) -> Value {
        let line = source.line_of(breakpoint);
        let fault = breakpoint.fault().or(line.is_none().then_some("there is no code on or after this line"));
        let line = line.unwrap_or(breakpoint.line).saturating_sub(self.client.line_shift);
        let mut description = json!({"id": breakpoint.id, "verified": fault.is_none(), "line": line});
        fault.into_iter().for_each(|fault| description["message"] = fault.into());
        description
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Link {
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Changes the state, and wakes whoever waits for that.
    pub fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let result = change(&mut self.state());
        self.changed.notify_all();
        result
    }

    pub fn wait_until(&self, is_ready: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        self.changed.wait_while(self.state(), |state| !is_ready(state)).unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wait_at_most(&self, time: Duration, is_ready: impl Fn(&State) -> bool) {
        drop(self.changed.wait_timeout_while(self.state(), time, |state| !is_ready(state)));
    }

    pub fn set_writer(&self, writer: Option<Box<dyn Write + Send>>) {
        *lock(&self.writer) = writer.map(|writer| (writer, 0));
    }

    /// A client that cannot be written to is told nothing more.
    fn send(&self, mut message: Value) {
        let mut slot = lock(&self.writer);
        let Some((writer, seq)) = &mut *slot else { return };
        *seq += 1;
        message["seq"] = (*seq).into();
        if writer.write_all(wire::frame(&message).as_bytes()).and_then(|()| writer.flush()).is_err() {
            *slot = None;
        }
    }

    pub fn respond(&self, request: &Request, answer: Answer) {
        let mut response = json!({"type": "response", "request_seq": request.seq, "command": request.command, "success": answer.is_ok()});
        match answer {
            Ok(Value::Null) => {}
            Ok(body) => response["body"] = body,
            Err(message) => response["message"] = message.into(),
        }
        self.send(response);
    }

    pub fn event(&self, name: &str, body: Value) {
        self.send(json!({"type": "event", "event": name, "body": body}));
    }

    /// Sends what the process has written so far, so that it comes before the next message.
    pub fn drain(&self) {
        self.output.get().inspect(|output| output.drain(self));
    }

    /// Tells the client that the program is over.
    pub fn end(&self, status: Option<i32>) {
        self.drain();
        status.inspect(|status| self.event("exited", json!({"exitCode": status})));
        self.event("terminated", json!({}));
        self.change(|state| state.is_closed = true);
        if self.output.get().is_some() {
            self.wait_at_most(PARTING, |state| !state.client.is_present);
        }
    }
}
