//! `collectgarbage`, whose options describe PUC Lua's two collectors, on a collector that is neither.

use perigord_runtime::{Collection, Thread, Value};

use crate::library::call::{Call, Outcome, ensure_allowed, one};
use crate::state::library::State;

/// What a collection counts for. Its true cost follows the size of the heap, which differs from tier to tier.
const COLLECTION_WORK: usize = 256 * 1024;

#[derive(Clone, Copy)]
pub enum Request {
    Collect,
    Count,
    Step,
    SetStopped(bool),
    IsRunning,
    SetPause,
    SetStepMultiplier,
    SetGenerational(bool),
}

const REQUESTS: &[(&str, Request)] = &[
    ("collect", Request::Collect),
    ("count", Request::Count),
    ("step", Request::Step),
    ("stop", Request::SetStopped(true)),
    ("restart", Request::SetStopped(false)),
    ("isrunning", Request::IsRunning),
    ("setpause", Request::SetPause),
    ("setstepmul", Request::SetStepMultiplier),
    ("generational", Request::SetGenerational(true)),
    ("incremental", Request::SetGenerational(false)),
];

pub fn collectgarbage(call: &Call) -> Outcome {
    let request = call.option(1, Some("collect"), REQUESTS)?;
    if matches!(request, Request::Collect | Request::Step) {
        ensure_allowed(call.thread, COLLECTION_WORK)?;
    }
    let mut numbers = [0; 2];
    for (index, number) in numbers.iter_mut().enumerate().take(request.numbers()) {
        *number = call.integer_or(2 + index, 0)?;
    }
    one(match (request, control(call.thread, request, numbers)) {
        (_, None) => Value::NIL,
        (Request::Count, Some(bytes)) => Value::float(bytes as f64 / 1024.0),
        (Request::Step | Request::IsRunning, Some(truth)) => Value::bool(truth != 0),
        (Request::SetGenerational(_), Some(was)) => call.text(if was != 0 { "generational" } else { "incremental" }),
        (_, Some(number)) => Value::int(number),
    })
}

impl Request {
    /// How many numbers it takes.
    pub fn numbers(self) -> usize {
        match self {
            Request::Step | Request::SetPause | Request::SetStepMultiplier => 1,
            Request::SetGenerational(_) => 2,
            _ => 0,
        }
    }
}

/// Gives bytes for a count, 1 for true, and for a setting what it was. A finalizer gets no answer.
pub fn control(thread: &Thread, request: Request, numbers: [i64; 2]) -> Option<i64> {
    let (collector, settings) = (thread.collector(), &State::of(thread).collector);
    if collector.is_finalizing() {
        return None;
    }
    let answer = match request {
        Request::Collect | Request::Step => {
            collector.collect(Collection::Full);
            matches!(request, Request::Step).into()
        }
        Request::Count => collector.bytes() as i64,
        Request::SetStopped(stopped) => {
            collector.set_stopped(stopped);
            0
        }
        Request::IsRunning => (!collector.is_stopped()).into(),
        Request::SetPause => settings.pause.replace(numbers[0]),
        Request::SetStepMultiplier => settings.step_multiplier.replace(numbers[0]),
        Request::SetGenerational(generational) => {
            for (number, setting) in numbers.into_iter().zip([&settings.pause, &settings.step_multiplier]) {
                if number != 0 && !generational {
                    setting.set(number);
                }
            }
            collector.set_generational(generational);
            settings.generational.replace(generational).into()
        }
    };
    if matches!(request, Request::SetPause | Request::SetGenerational(_)) {
        collector.set_growth(usize::try_from(settings.pause.get()).unwrap_or(0).saturating_sub(100));
    }
    Some(answer)
}
