//! Shell commands, as C's `system` and `popen` run them.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};

use perigord_runtime::signals;
use rustix::io::Errno;
use rustix::process::{Pid, WaitOptions, waitpid};

pub fn shell(command: &[u8]) -> Command {
    // Rust gives every child the default action, where C passes on the one that was inherited.
    let prelude: &[u8] = if signals::inherits_ignored_sigpipe() { b"trap '' PIPE; " } else { b"" };
    let mut shell = Command::new("/bin/sh");
    shell.arg0("sh").arg("-c").arg(crate::system::os_string(&[prelude, command].concat()));
    shell
}

pub fn run(command: &[u8]) -> io::Result<ExitStatus> {
    signals::leaving_keys_to_child(|| wait(shell(command).spawn()?))
}

/// Ctrl-C reaches the child too, so only the end of the command's time ends this wait.
pub fn wait(child: Child) -> io::Result<ExitStatus> {
    loop {
        let options = if signals::is_out_of_time() { WaitOptions::NOHANG } else { WaitOptions::empty() };
        match waitpid(Some(Pid::from_child(&child)), options) {
            Err(Errno::INTR) => {}
            ended => return Ok(ExitStatus::from_raw(ended?.ok_or(Errno::INTR)?.1.as_raw())),
        }
    }
}

/// How a command ended, in the words of `os.execute`.
pub fn ending(status: ExitStatus) -> (&'static str, i32) {
    match status.signal() {
        Some(signal) => ("signal", signal),
        None => ("exit", status.code().unwrap_or(-1)),
    }
}
