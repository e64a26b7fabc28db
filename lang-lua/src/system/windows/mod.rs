//! Windows. Lua's strings are UTF-8 to it.

pub mod descriptors;
pub mod errors;
pub mod files;

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::os::windows::ffi::OsStringExt;
use std::sync::LazyLock;
use std::time::Instant;

/// A byte that is not UTF-8 becomes half of a surrogate pair, so that different names stay different.
pub fn os_string(bytes: &[u8]) -> Cow<'_, OsStr> {
    let units = bytes
        .utf8_chunks()
        .flat_map(|it| it.valid().encode_utf16().chain(it.invalid().iter().map(|&byte| 0xdc00 | u16::from(byte))));
    OsString::from_wide(&units.collect::<Vec<_>>()).into()
}

pub fn start_clock() {
    processor_time();
}

/// C's `clock` is the wall's here. It starts as the first `os` library is opened.
pub fn processor_time() -> f64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_micros() as f64 / 1e6
}

pub mod process {
    use std::io;
    use std::os::windows::process::CommandExt;
    use std::process::{Child, Command, ExitStatus};
    use std::time::Duration;

    use perigord_runtime::signals;

    /// The longest that a child's end goes unnoticed.
    const MAX_POLLING_INTERVAL: Duration = Duration::from_millis(10);

    pub fn shell(command: &[u8]) -> Command {
        let mut shell = Command::new(std::env::var_os("COMSPEC").unwrap_or("cmd.exe".into()));
        shell.arg("/c").raw_arg(crate::system::os_string(command));
        shell
    }

    pub fn run(command: &[u8]) -> io::Result<ExitStatus> {
        signals::leaving_keys_to_child(|| wait(shell(command).spawn()?))
    }

    pub fn wait(mut child: Child) -> io::Result<ExitStatus> {
        let mut interval = Duration::from_millis(1);
        loop {
            match child.try_wait()? {
                Some(status) => return Ok(status),
                None if signals::is_out_of_time() => return Err(io::ErrorKind::Interrupted.into()),
                None => std::thread::sleep(interval),
            }
            interval = MAX_POLLING_INTERVAL.min(interval * 5 / 4);
        }
    }

    pub fn ending(status: ExitStatus) -> (&'static str, i32) {
        ("exit", status.code().unwrap_or(-1))
    }
}

pub mod modules {
    use std::path::Path;

    const PATH: &str = r"!\lua\?.lua;!\lua\?\init.lua;!\?.lua;!\?\init.lua;!\..\share\lua\5.4\?.lua;!\..\share\lua\5.4\?\init.lua;.\?.lua;.\?\init.lua";
    const C_PATH: &str = r"!\?.dll;!\..\lib\lua\5.4\?.dll;!\loadall.dll;.\?.dll";

    /// These find an installation's modules by themselves.
    pub fn default_paths(_prefix: Option<&Path>) -> [Vec<u8>; 2] {
        [PATH, C_PATH].map(Into::into)
    }

    pub fn program_directory() -> Option<Vec<u8>> {
        Some(std::env::current_exe().ok()?.parent()?.as_os_str().as_encoded_bytes().to_vec())
    }
}
