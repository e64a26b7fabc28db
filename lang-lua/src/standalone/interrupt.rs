//! Ctrl-C. The first one raises an error in the running script. A second, or one while no script runs, ends the
//! process, which is the way out of a built-in that never reaches a safepoint.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use perigord_runtime::Interrupter;
use signal_hook::consts::SIGINT;
use signal_hook::flag;
use signal_hook::iterator::Signals;

/// The listening thread only waits and takes a lock.
const LISTENER_STACK_SIZE: usize = 64 << 10;

pub struct Interrupts {
    is_fatal: Arc<AtomicBool>,
}

impl Interrupts {
    /// If the handlers cannot be installed, Ctrl-C simply ends the process.
    pub fn install(interrupter: Interrupter) -> Interrupts {
        let interrupts = Interrupts { is_fatal: Arc::new(AtomicBool::new(true)) };
        let _ = interrupts.listen(interrupter);
        interrupts
    }

    /// An interrupter takes a lock, so a thread calls it rather than the signal handler.
    fn listen(&self, interrupter: Interrupter) -> io::Result<()> {
        flag::register_conditional_default(SIGINT, self.is_fatal.clone())?;
        flag::register(SIGINT, self.is_fatal.clone())?;
        let mut signals = Signals::new([SIGINT])?;
        let listener = std::thread::Builder::new().name("interrupts".into()).stack_size(LISTENER_STACK_SIZE);
        listener.spawn(move || signals.forever().for_each(|_| interrupter.interrupt())).map(drop)
    }

    pub fn while_running<R>(&self, script: impl FnOnce() -> R) -> R {
        self.is_fatal.store(false, Ordering::SeqCst);
        let result = script();
        self.is_fatal.store(true, Ordering::SeqCst);
        result
    }
}
