//! `collectgarbage`. Its options describe PUC Lua's two collectors, and tune one that is both generational and incremental.

use perigord_runtime::{Collection, Thread, Tuning, Value};

use crate::library::call::{Call, Outcome, ensure_allowed, one};
use crate::state::library::{CollectorSettings, STEP_SIZE, State};

/// What a collection counts for. Its true cost follows the size of the heap, which differs from tier to tier.
const COLLECTION_WORK: usize = 256 * 1024;
/// The bytes that a step scans for each byte of allocation that it stands for.
const STEP_RATIO: usize = 8;
const MAX_STEP_SIZE: i64 = 40;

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
    let mut numbers = [0; 3];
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
            Request::SetGenerational(true) => 2,
            Request::SetGenerational(false) => 3,
            _ => 0,
        }
    }
}

/// Gives bytes for a count, 1 for true, and for a setting what it was. A finalizer gets no answer.
pub fn control(thread: &Thread, request: Request, numbers: [i64; 3]) -> Option<i64> {
    let (collector, settings) = (thread.collector(), &State::of(thread).collector);
    if collector.is_finalizing() {
        return None;
    }
    let answer = match request {
        Request::Collect => {
            collector.collect(Collection::Full);
            0
        }
        Request::Step => {
            let bytes = if numbers[0] > 0 { (numbers[0] as usize).saturating_mul(1024) } else { settings.step_bytes() };
            collector.step(bytes.saturating_mul(STEP_RATIO * collector.tuning().speed) / 100).into()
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
            let incremental = [&settings.pause, &settings.step_multiplier, &settings.step_size];
            let multipliers = [&settings.minor_multiplier, &settings.major_multiplier];
            let chosen = if generational { &multipliers[..] } else { &incremental };
            numbers.into_iter().zip(chosen).filter(|&(number, _)| number != 0).for_each(|(number, it)| it.set(number));
            if generational {
                settings.growth.set(settings.major_multiplier.get());
            }
            collector.set_generational(generational);
            settings.generational.replace(generational).into()
        }
    };
    if matches!(request, Request::SetPause | Request::SetGenerational(false)) {
        settings.growth.set(settings.pause.get().saturating_sub(100));
    }
    if matches!(request, Request::SetPause | Request::SetStepMultiplier | Request::SetGenerational(_)) {
        collector.tune(settings.tuning());
    }
    Some(answer)
}

impl CollectorSettings {
    fn step_bytes(&self) -> usize {
        1 << self.step_size.get().clamp(0, MAX_STEP_SIZE)
    }

    fn tuning(&self) -> Tuning {
        let percent = |number: i64| usize::try_from(number).unwrap_or(0);
        let mut tuning = Tuning::default();
        tuning.growth = percent(self.growth.get());
        tuning.nursery = Some(percent(self.minor_multiplier.get())).filter(|&percent| percent != 0);
        tuning.speed = percent(self.step_multiplier.get());
        tuning.slice = (100 * self.step_bytes()) >> STEP_SIZE;
        tuning
    }
}
