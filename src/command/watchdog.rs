//! The last resort of the time limit, for a script that waits in the system, where no limit is checked.
//!
//! First the wait is made to fail, so that the script stops in the usual way and flushes what it can. If that has not
//! ended the process, nothing more is waited for: not even standard error, which may be a full pipe.

use std::sync::mpsc;
use std::thread::{Builder, sleep};
use std::time::{Duration, Instant};

use perigord_runtime::{Stop, signals};

use super::arguments::Settings;
use super::limits::STOPPED;

/// How long after the limit output may still wait for its reader.
const GRACE: Duration = Duration::from_millis(250);
/// How long the script then has to end by itself.
const LAST_CHANCE: Duration = Duration::from_millis(550);
/// A signal that comes just before a wait does not end it, so they keep coming.
const INTERVAL: Duration = Duration::from_millis(50);
const STACK_SIZE: usize = 128 * 1024;

/// It is not for a debugger's run, whose stops do not count towards the limit.
pub fn start(name: &'static str, settings: &Settings) -> Result<(), String> {
    let Some(time) = settings.options.limits.time.filter(|_| settings.tools.debugger.is_none()) else { return Ok(()) };
    let watcher = Builder::new().stack_size(STACK_SIZE).spawn(move || watch(name, time));
    watcher.map(drop).map_err(|error| format!("cannot keep the time limit: {error}"))
}

fn watch(name: &'static str, limit: Duration) {
    sleep(limit.saturating_add(GRACE));
    let start = Instant::now();
    while start.elapsed() < LAST_CHANCE {
        signals::run_out_of_time();
        sleep(INTERVAL);
    }
    let (done, waiting) = mpsc::channel();
    let _ = Builder::new().stack_size(STACK_SIZE).spawn(move || {
        super::complain(&format_args!("{name}: {}", Stop::TimeLimit));
        let _ = done.send(());
    });
    let _ = waiting.recv_timeout(2 * INTERVAL);
    signals::exit_at_once(STOPPED);
}
