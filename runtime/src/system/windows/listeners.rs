//! Ctrl-C and Ctrl-Break as interrupts, under the numbers that C gives them.

use std::io;
use std::sync::Mutex;

use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT};
use windows_sys::core::BOOL;

use super::signals::Handling;
use crate::system::process::lock;
use crate::system::requests::{Interrupter, Requests};

const SIGINT: i32 = 2;
const SIGBREAK: i32 = 21;

/// Each with its event, and the address of its engine's requests.
static LISTENERS: Mutex<Vec<(u32, usize, Interrupter)>> = Mutex::new(Vec::new());
static HANDLING: Mutex<Option<Handling>> = Mutex::new(None);

extern "system" fn handle(event: u32) -> BOOL {
    let interrupters: Vec<_> = lock(&LISTENERS).iter().filter(|it| it.0 == event).map(|it| it.2.clone()).collect();
    interrupters.iter().for_each(Interrupter::interrupt);
    (!interrupters.is_empty()).into()
}

impl Requests {
    pub(crate) fn listen_for(&self, signal: i32) -> io::Result<()> {
        let event = match signal {
            SIGINT => CTRL_C_EVENT,
            SIGBREAK => CTRL_BREAK_EVENT,
            _ => return Err(io::Error::new(io::ErrorKind::InvalidInput, "only SIGINT and SIGBREAK can be interrupts")),
        };
        lock(&LISTENERS).push((event, std::ptr::from_ref(self).addr(), self.interrupter.clone()));
        lock(&HANDLING).get_or_insert_with(|| Handling::new(handle));
        self.listens_for_signals.set(true);
        Ok(())
    }

    pub(crate) fn stop_listening_for_signals(&self) {
        if self.listens_for_signals.take() {
            lock(&LISTENERS).retain(|it| it.1 != std::ptr::from_ref(self).addr());
        }
    }
}
