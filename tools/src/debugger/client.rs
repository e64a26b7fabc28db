//! The thread that reads a client. It answers what needs no guest, and passes on the rest.

use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use perigord_runtime::signals;
use serde::Deserialize;
use serde_json::Value::Null;
use serde_json::json;

use super::Launch;
use super::breakpoints::{Breakpoint, Wish};
use super::link::{Client, Link, THREAD};
use super::wire::{self, Answer, Received, Request};

/// How long breakpoints wait for the program to load, so that the answer has their true lines.
const LOADING: Duration = Duration::from_secs(2);
/// How long a program that is told to end may take.
const ENDING: Duration = Duration::from_secs(1);

/// The requests that let a stopped guest go on.
pub const RESUMING: [&str; 4] = ["continue", "next", "stepIn", "stepOut"];
const INSPECTING: [&str; 6] = ["stackTrace", "scopes", "variables", "setVariable", "evaluate", "exceptionInfo"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Initialize {
    lines_start_at1: Option<bool>,
    columns_start_at1: Option<bool>,
    path_format: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Start {
    program: Option<PathBuf>,
    args: Option<Vec<String>>,
    cwd: Option<PathBuf>,
    stop_on_entry: Option<bool>,
    no_debug: Option<bool>,
}

#[derive(Deserialize)]
struct SetBreakpoints {
    source: Source,
    breakpoints: Option<Vec<Wish>>,
}

#[derive(Deserialize)]
struct Source {
    path: PathBuf,
}

#[derive(Deserialize)]
struct SetExceptionBreakpoints {
    filters: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Disconnect {
    terminate_debuggee: Option<bool>,
}

struct Conversation<'a> {
    link: &'a Link,
    latest_id: u64,
    has_begun: bool,
    has_launched: bool,
    /// Whether the program is only to run.
    is_passive: bool,
    ends_program: bool,
}

/// Returns when the client has gone. A strict reader hangs up on what is not the protocol, such as a web page's request.
pub fn serve(link: &Link, input: impl Read, is_strict: bool) {
    link.change(|state| state.client.is_present = true);
    let mut conversation = Conversation {
        link,
        latest_id: 0,
        has_begun: false,
        has_launched: false,
        is_passive: false,
        ends_program: false,
    };
    let (mut input, mut length) = (BufReader::new(input), None);
    while let Some(received) = wire::receive(&mut input, &mut length) {
        match received {
            Received::Request(request) => {
                if !conversation.handle(request) {
                    break;
                }
            }
            Received::Malformed(request, fault) => link.respond(&request, Err(fault)),
            Received::Unframed(fault) => {
                link.respond(&Request::default(), Err(fault));
                if is_strict {
                    break;
                }
            }
        }
    }
    if conversation.ends_program {
        conversation.end_program();
    }
    link.change(|state| {
        state.sources.values_mut().for_each(|source| (source.spelling, source.breakpoints) = Default::default());
        (state.client, state.has_news, state.is_stopped, state.wanted_stop) = (Client::default(), true, false, None);
        state.waits_for_client &= !conversation.has_begun;
        state.summon_guest();
    });
}

fn canonical(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

impl Conversation<'_> {
    fn owns_process(&self) -> bool {
        self.link.output.get().is_some()
    }

    /// Returns whether the client stays.
    fn handle(&mut self, request: Request) -> bool {
        let (link, command) = (self.link, request.command.as_str());
        let answer = match command {
            "initialize" => self.initialize(&request),
            "launch" | "attach" => self.start(&request),
            "setBreakpoints" => self.set_breakpoints(&request),
            "setExceptionBreakpoints" => self.set_exception_breakpoints(&request),
            "threads" => Ok(json!({"threads": [{"id": THREAD, "name": "main"}]})),
            "configurationDone" | "pause" => Ok(Null),
            "terminate" if self.owns_process() => Ok(Null),
            "disconnect" => request.arguments().map(|Disconnect { terminate_debuggee }| {
                self.ends_program = self.has_launched && terminate_debuggee != Some(false);
                Null
            }),
            _ if RESUMING.contains(&command) || INSPECTING.contains(&command) => return self.pass_on(request),
            _ => Err(format!("'{command}' is not supported")),
        };
        let succeeded = answer.is_ok();
        link.respond(&request, answer);
        // What a request sets off comes after its response.
        match command {
            _ if !succeeded => {}
            "initialize" => link.event("initialized", json!({})),
            "launch" => link.change(|state| state.has_started = true),
            "configurationDone" => link.change(|state| state.client.is_configured = true),
            "pause" => link.change(|state| {
                // For a guest that is stopped, it only ends an evaluation.
                if !state.is_stopped || state.is_answering || !state.requests.is_empty() {
                    state.wanted_stop = Some("pause");
                    state.summon_guest();
                }
            }),
            "terminate" => self.end_program(),
            "disconnect" => return false,
            _ => {}
        }
        true
    }

    fn pass_on(&self, request: Request) -> bool {
        let refused = self.link.change(|state| {
            if !state.is_stopped {
                return Some(request);
            }
            state.is_stopped = !RESUMING.contains(&request.command.as_str());
            state.requests.push_back(request);
            None
        });
        refused.inspect(|request| self.link.respond(request, Err("the program is not stopped".into())));
        true
    }

    fn initialize(&mut self, request: &Request) -> Answer {
        let arguments: Initialize = request.arguments()?;
        if arguments.path_format.is_some_and(|format| format != "path") {
            return Err("the only 'pathFormat' is \"path\"".into());
        }
        self.has_begun = true;
        let client = &mut self.link.state().client;
        client.line_shift = u32::from(arguments.lines_start_at1 == Some(false));
        client.column_shift = u32::from(arguments.columns_start_at1 == Some(false));
        Ok(json!({
            "supportsConfigurationDoneRequest": true,
            "supportsConditionalBreakpoints": true,
            "supportsHitConditionalBreakpoints": true,
            "supportsLogPoints": true,
            "supportsEvaluateForHovers": true,
            "supportsSetVariable": true,
            "supportsExceptionInfoRequest": true,
            "supportsDelayedStackTraceLoading": true,
            "supportsTerminateRequest": self.owns_process(),
            "supportTerminateDebuggee": self.owns_process(),
            "exceptionBreakpointFilters": [
                {"filter": "uncaught", "label": "Uncaught errors", "default": true},
                {"filter": "all", "label": "All errors"},
            ],
        }))
    }

    fn start(&mut self, request: &Request) -> Answer {
        let Start { program, args, cwd, stop_on_entry, no_debug } = request.arguments()?;
        match (request.command == "launch", self.owns_process()) {
            (true, true) if self.has_launched => return Err("a program has been launched already".into()),
            (true, true) => {
                let launch = Launch::new(program.ok_or("'launch' needs a 'program'")?, args.unwrap_or_default(), cwd)?;
                let spelling = std::path::absolute(&launch.program).unwrap_or_default();
                let mut state = self.link.state();
                state.sources.entry(canonical(&spelling)).or_default().spelling.get_or_insert(spelling);
                (state.launch, self.has_launched) = (Some(launch), true);
            }
            (true, false) => return Err("the host runs this program; use 'attach'".into()),
            (false, true) => return Err("there is no program to attach to; use 'launch'".into()),
            (false, false) => {}
        }
        self.is_passive = no_debug == Some(true);
        self.link.change(|state| {
            if self.is_passive {
                state.sources.values_mut().for_each(|source| source.breakpoints.clear());
                (state.client.stops_at_all_errors, state.client.stops_at_uncaught_errors) = (false, false);
                state.client.is_configured = true;
            } else if stop_on_entry == Some(true) {
                state.wanted_stop = Some("entry");
                state.summon_guest();
            }
        });
        Ok(Null)
    }

    fn set_breakpoints(&mut self, request: &Request) -> Answer {
        let SetBreakpoints { source: Source { path }, breakpoints } = request.arguments()?;
        if self.has_launched {
            self.link.wait_at_most(LOADING, |state| state.interrupter.is_some() || state.is_closed);
        }
        let (file, mut state) = (canonical(&path), self.link.state());
        let line_shift = state.client.line_shift;
        let source = state.sources.entry(file.clone()).or_default();
        // One that has not changed keeps its number and its hits.
        let mut old = std::mem::take(&mut source.breakpoints);
        old.sort_by_key(|breakpoint| breakpoint.wish.line);
        let new = breakpoints.into_iter().flatten().map(|wish| {
            let on_line = old[old.partition_point(|it| it.wish.line < wish.line)..].first();
            on_line.filter(|it| it.wish == wish).cloned().unwrap_or_else(|| {
                self.latest_id += 1;
                Arc::new(Breakpoint::new(self.latest_id, wish, line_shift))
            })
        });
        let new: Vec<_> = new.collect();
        let is_idle = self.is_passive || !file.is_file();
        (source.breakpoints, source.spelling) = (if is_idle { Vec::new() } else { new.clone() }, Some(path));
        let described = new.iter().map(|it| match is_idle {
            true if self.is_passive => json!({"verified": false, "message": "the program runs without debugging"}),
            true => json!({"verified": false, "message": "there is no such file"}),
            false => state.describe(&state.sources[&file], it),
        });
        let answer = json!({"breakpoints": described.collect::<Vec<_>>()});
        state.has_news = true;
        state.summon_guest();
        Ok(answer)
    }

    fn set_exception_breakpoints(&self, request: &Request) -> Answer {
        let SetExceptionBreakpoints { filters } = request.arguments()?;
        if let Some(unknown) = filters.iter().find(|&name| name != "all" && name != "uncaught") {
            return Err(format!("unknown filter '{unknown}'; there are 'all' and 'uncaught'"));
        }
        let (client, has) =
            (&mut self.link.state().client, |name| !self.is_passive && filters.iter().any(|it| it == name));
        (client.stops_at_all_errors, client.stops_at_uncaught_errors) = (has("all"), has("uncaught"));
        Ok(Null)
    }

    /// The guest is stopped as by a limit, so that its files are flushed, unless it waits in the system.
    fn end_program(&self) {
        self.link.change(|state| {
            state.interrupter.iter().for_each(|interrupter| interrupter.stop());
            (state.is_stopped, state.waits_for_client) = (false, false);
        });
        self.link.wait_at_most(ENDING, |state| state.is_closed);
        if !self.link.state().is_closed {
            self.link.event("terminated", json!({}));
            signals::exit_at_once(1);
        }
    }
}
