//! A host's writer is called from the middle of a built-in, where nothing may unwind and the guest cannot be entered.

use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use perigord_runtime::host::drop_quietly;

use super::Engine;

pub(super) struct Guarded {
    pub(super) engine: Engine,
    pub(super) writer: Box<dyn Write>,
    pub(super) needs_flush: bool,
}

impl Guarded {
    fn guard<R>(&mut self, action: impl FnOnce(&mut dyn Write) -> io::Result<R>) -> io::Result<R> {
        let (state, writer) = (self.engine.state(), &mut *self.writer);
        let (locked, was_sealed) = (state.lock(), state.is_sealed.replace(true));
        let attempt = || catch_unwind(AssertUnwindSafe(|| action(writer)));
        let outcome = match locked.thread().filter(|thread| thread.is_running()) {
            Some(thread) => thread.on_guarded_stack(Ok(Err(io::ErrorKind::OutOfMemory.into())), attempt),
            None => attempt(),
        };
        state.is_sealed.set(was_sealed);
        outcome.unwrap_or_else(|payload| {
            if let Some(thread) = locked.thread() {
                thread.stop_for_panic(payload);
            }
            Err(io::Error::other("the host's stream panicked"))
        })
    }
}

impl Write for Guarded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.needs_flush = true;
        self.engine.state().has_unflushed_output.set(true);
        self.guard(|writer| despite_signals(|| writer.write(bytes)))
    }

    fn flush(&mut self) -> io::Result<()> {
        if !std::mem::take(&mut self.needs_flush) {
            return Ok(());
        }
        self.guard(|writer| despite_signals(|| writer.flush()))
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        let writer = std::mem::replace(&mut self.writer, Box::new(io::sink()));
        let _ = self.guard(|_| {
            drop_quietly(writer);
            Ok(())
        });
    }
}

fn despite_signals<R>(mut action: impl FnMut() -> io::Result<R>) -> io::Result<R> {
    loop {
        match action() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}
