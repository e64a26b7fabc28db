//! Windows.

#[cfg(all(feature = "late-clipboard", target_env = "gnu"))]
mod clipboard;
pub mod console;
mod listeners;
pub(super) mod pages;
pub mod redirect;
pub(super) mod signals;

/// There is no `fork`, and no signal goes to a thread.
pub(super) mod process {
    pub(crate) fn watch_for_forks() {}

    pub(crate) fn with_signals_blocked<R>(body: impl FnOnce() -> R) -> R {
        body()
    }
}
