//! Shell commands, as C's `system` and `popen` run them.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

pub fn shell(command: &[u8]) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.arg0("sh").arg("-c").arg(super::os_string(command));
    shell
}

/// How a command ended, in the words of `os.execute`.
pub fn ending(status: ExitStatus) -> (&'static str, i32) {
    match status.signal() {
        Some(signal) => ("signal", signal),
        None => ("exit", status.code().unwrap_or(-1)),
    }
}
