//! Ctrl-C. The first one raises an error in the running script. A second, or one while no script runs, ends the
//! process, which is the way out of a built-in that never reaches a safepoint.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use perigord_runtime::Thread;
use signal_hook::consts::SIGINT;
use signal_hook::flag;

pub struct Interrupts {
    is_fatal: Arc<AtomicBool>,
}

impl Interrupts {
    /// If the handlers cannot be installed, Ctrl-C simply ends the process.
    pub fn install(thread: &Thread) -> Interrupts {
        let interrupts = Interrupts { is_fatal: Arc::new(AtomicBool::new(true)) };
        let _ = interrupts.listen(thread);
        interrupts
    }

    fn listen(&self, thread: &Thread) -> io::Result<()> {
        flag::register_conditional_default(SIGINT, self.is_fatal.clone())?;
        flag::register(SIGINT, self.is_fatal.clone())?;
        thread.interrupt_on_signal(SIGINT)
    }

    pub fn while_running<R>(&self, script: impl FnOnce() -> R) -> R {
        self.is_fatal.store(false, Ordering::SeqCst);
        let result = script();
        self.is_fatal.store(true, Ordering::SeqCst);
        result
    }
}
