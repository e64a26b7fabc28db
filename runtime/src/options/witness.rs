//! How a command learns that a limit stopped a script, whatever the language makes of that error.

use std::sync::{Arc, Mutex, PoisonError};

/// Holds the message of the last limit that was reached.
#[derive(Clone, Debug, Default)]
pub struct StopWitness(Arc<Mutex<Option<String>>>);

impl StopWitness {
    pub(crate) fn record(&self, message: String) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(message);
    }

    /// Gives the message, and forgets it.
    pub fn take(&self) -> Option<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl PartialEq for StopWitness {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
