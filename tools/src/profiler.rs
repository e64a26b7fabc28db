//! The sampling profiler's two outputs: a table for a terminal, and a file for speedscope.

use std::cell::RefCell;
use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexSet;
use perigord_runtime::Thread;
use perigord_runtime::observe::{Event, Execution, Observer, Position, Tier};
use serde_json::{Value, json};

use crate::samples::{Frame, INTERVAL, Samples, Time, milliseconds};
use crate::{on_one_line, print, save};

const MAX_FUNCTIONS: usize = 20;
const MAX_LINES: usize = 10;

pub struct Profiler {
    prints: bool,
    speedscope: Option<PathBuf>,
    samples: RefCell<Samples>,
}

impl Profiler {
    pub fn new(prints: bool, speedscope: Option<PathBuf>) -> Profiler {
        Profiler { prints, speedscope, samples: RefCell::new(Samples::new()) }
    }
}

impl Observer for Profiler {
    fn observe(&self, thread: &Thread, event: &Event<'_>) {
        match event {
            Event::Sample => self.samples.borrow_mut().take(thread),
            Event::Finished => {
                if self.prints {
                    print(&table(&self.samples.borrow()));
                }
                if let Some(path) = &self.speedscope {
                    save(path, &speedscope(&self.samples.borrow()).to_string());
                }
            }
            _ => {}
        }
    }

    fn sampling_interval(&self) -> Option<Duration> {
        Some(INTERVAL)
    }

    fn wants_activities(&self) -> bool {
        true
    }
}

fn table(samples: &Samples) -> String {
    let all = samples.total();
    if all.is_zero() {
        return format!("CPU profile: no samples; one is taken every {INTERVAL:?}, at a call or in a loop\n");
    }
    let share = |part: Duration, whole: Duration| 100.0 * part.div_duration_f64(whole.max(Duration::from_nanos(1)));
    let mut text = format!("CPU profile: {:.1} ms\n", milliseconds(all));
    let mut section = |title: &str, rows: Vec<(String, Time)>| {
        let _ = writeln!(text, "\n   self ms    self   total | interpreted  compiled  inlined | {title}");
        for (name, Time { own, total, compiled, inlined }) in rows {
            let [interpreted, compiled, inlined] =
                [own - compiled - inlined, compiled, inlined].map(|part| share(part, own));
            let (time, own, total, name) = (milliseconds(own), share(own, all), share(total, all), on_one_line(&name));
            let _ = write!(text, "{time:10.1} {own:6.1}% {total:6.1}% | ");
            let _ = writeln!(text, "{interpreted:10.0}% {compiled:8.0}% {inlined:7.0}% | {name}");
        }
    };
    let functions = samples.by(|frame| Some(frame.function)).into_iter().take(MAX_FUNCTIONS);
    let title = |start: &Position| match start.line {
        0 => format!("{} ({})", start.function, start.source),
        _ => start.to_string(),
    };
    section("function", functions.map(|(function, time)| (title(&samples.functions[function]), time)).collect());
    let lines = samples.by(|frame| (frame.line != 0).then_some((frame.function, frame.line)));
    let lines = lines.into_iter().filter(|(_, time)| !time.own.is_zero());
    let name = |function: usize, line| {
        let start = &samples.functions[function];
        format!("{}:{line} in {}", start.source, start.function)
    };
    section("line", lines.take(MAX_LINES).map(|((function, line), time)| (name(function, line), time)).collect());
    text
}

/// A function has a frame for each way in which it ran.
fn speedscope(samples: &Samples) -> Value {
    let mut kinds = IndexSet::new();
    let mut number = |frame: &Frame| kinds.insert_full((frame.function, frame.execution)).0;
    let stacks: Vec<_> = samples
        .sequence
        .iter()
        .map(|&(stack, _)| samples.stacks.keys()[stack].iter().rev().map(&mut number).collect::<Vec<_>>())
        .collect();
    let frames = kinds.iter().map(|&(function, execution)| {
        let how = match execution {
            Execution::Interpreted => "interpreted",
            Execution::Compiled(Tier::First) => "tier 1",
            Execution::Compiled(Tier::Last) => "tier 2",
            Execution::Inlined(_) => "inlined",
        };
        let start = &samples.functions[function];
        json!({"name": format!("{} [{how}]", start.function), "file": *start.source, "line": start.line})
    });
    let frames: Vec<_> = frames.collect();
    let weights: Vec<_> = samples.sequence.iter().map(|&(_, time)| milliseconds(time)).collect();
    json!({
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": concat!("perigord ", env!("CARGO_PKG_VERSION")),
        "shared": {"frames": frames},
        "profiles": [{
            "type": "sampled",
            "name": "guest",
            "unit": "milliseconds",
            "startValue": 0,
            "endValue": weights.iter().sum::<f64>(),
            "samples": stacks,
            "weights": weights,
        }],
    })
}
