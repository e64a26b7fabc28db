//! `collectgarbage`, whose options describe PUC Lua's two collectors, on a collector that is neither.

use perigord_runtime::{Collection, Value};

use crate::library::call::{Call, Outcome, ensure_allowed, one};

/// What a collection counts for. Its true cost follows the size of the heap, which differs from tier to tier.
const COLLECTION_WORK: usize = 256 * 1024;

#[derive(Clone, Copy)]
enum Request {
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
    let (collector, settings) = (call.thread.collector(), &call.state().collector);
    if collector.is_finalizing() {
        return one(Value::NIL);
    }
    if matches!(request, Request::Collect | Request::Step) {
        ensure_allowed(call.thread, COLLECTION_WORK)?;
    }
    let answer = match request {
        Request::Collect => {
            collector.collect(Collection::Full);
            Value::int(0)
        }
        Request::Step => {
            call.integer_or(2, 0)?;
            collector.collect(Collection::Full);
            Value::TRUE
        }
        Request::Count => Value::float(collector.bytes() as f64 / 1024.0),
        Request::SetStopped(stopped) => {
            collector.set_stopped(stopped);
            Value::int(0)
        }
        Request::IsRunning => Value::bool(!collector.is_stopped()),
        Request::SetPause => Value::int(settings.pause.replace(call.integer_or(2, 0)?)),
        Request::SetStepMultiplier => Value::int(settings.step_multiplier.replace(call.integer_or(2, 0)?)),
        Request::SetGenerational(generational) => {
            for (number, setting) in [(2, &settings.pause), (3, &settings.step_multiplier)] {
                if call.integer_or(number, 0)? != 0 && !generational {
                    setting.set(call.integer(number)?);
                }
            }
            collector.set_generational(generational);
            call.text(if settings.generational.replace(generational) { "generational" } else { "incremental" })
        }
    };
    if matches!(request, Request::SetPause | Request::SetGenerational(_)) {
        collector.set_growth(usize::try_from(settings.pause.get()).unwrap_or(0).saturating_sub(100));
    }
    one(answer)
}
