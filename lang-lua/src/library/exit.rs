//! The ways out of a program. Each must flush the files and write the engine's statistics, and `os.exit` may be asked to
//! close the state first.

use perigord_runtime::{Thread, Thrown, signals};

use crate::semantics;
use crate::state::library::State;

/// Runs a program, closes the state, and gives the exit status. `program` fails only when `os.exit` or a stop unwinds it,
/// or when there is no memory for it to start.
#[cfg(feature = "standalone")]
pub fn run_to_end(thread: &Thread, program: impl FnOnce() -> Result<i32, Thrown>) -> i32 {
    let exit = &State::of(thread).exit;
    exit.can_unwind.set(true);
    let outcome = program();
    exit.can_unwind.set(false);
    let status = outcome.unwrap_or_else(|thrown| {
        semantics::finish_unwinding(thread, thrown);
        if exit.status.get().is_none() && !thread.is_stopping() {
            eprintln!("{}", semantics::NO_MEMORY);
        }
        exit.status.get().unwrap_or(1)
    });
    close_state(thread);
    // A stop here is seen by the caller.
    let _ = save_output(thread);
    status
}

pub fn close_state(thread: &Thread) {
    thread.collector().finalize_all();
    State::of(thread).files.close_all();
}

/// Fails if the command's time ran out before all was written.
fn save_output(thread: &Thread) -> Result<(), Thrown> {
    let files = &State::of(thread).files;
    files.flush_all();
    // What was read ahead is left for the next process, if the input can seek.
    let _ = files.stdin.borrow_mut().flush();
    if let Err(error) = thread.write_statistics() {
        eprintln!("cannot write the statistics: {error}");
    }
    if signals::is_out_of_time() { thread.answer_signals() } else { Ok(()) }
}

/// `os.exit`. It returns only to unwind the main stack: for a stop, or so that its to-be-closed variables are closed.
pub fn request(thread: &Thread, status: i32, close: bool) -> Thrown {
    let state = State::of(thread);
    if close {
        if state.exit.can_unwind.get() && !thread.collector().is_finalizing() {
            state.exit.status.set(Some(status));
            return semantics::start_unwinding(thread);
        }
        close_state(thread);
    }
    thread.set_exit_status(status);
    save_output(thread).err().unwrap_or_else(|| std::process::exit(status))
}
