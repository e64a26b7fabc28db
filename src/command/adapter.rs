//! `--dap`: the command as a debug adapter, whose client names the script.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::ArgMatches;
use perigord_tools::{Debugger, Launch};

use super::arguments::Settings;
use super::{USAGE_ERROR, complain};

/// Runs the operands, or with `--dap` the script and the arguments that a client launches.
pub fn or_directly(
    matches: &ArgMatches,
    mut settings: Settings,
    operands: Vec<OsString>,
    run: impl FnOnce(Settings, Vec<OsString>) -> Result<ExitCode, String>,
) -> Result<ExitCode, String> {
    if !matches.get_flag("dap") {
        return run(settings, operands);
    } else if let Some(first) = operands.first() {
        return Err(format!("unexpected '{}'; with --dap, the client's 'launch' names the script", first.display()));
    }
    let debugger = Debugger::for_command().map_err(|error| format!("cannot start the debugger: {error}"))?;
    let Some(Launch { program, args }) = debugger.launch() else { return Ok(ExitCode::SUCCESS) };
    // These two would not be taken for files.
    let program = if program == *"-" || program == *"lua" { std::path::Path::new(".").join(program) } else { program };
    settings.tools.debugger = Some(debugger.clone());
    let operands = [program.into()].into_iter().chain(args.into_iter().map(Into::into));
    let code = run(settings, operands.collect()).unwrap_or_else(|message| {
        complain(&message);
        ExitCode::from(USAGE_ERROR)
    });
    debugger.finish((0..=u8::MAX).find(|&status| code == ExitCode::from(status)).unwrap_or(1).into());
    Ok(code)
}
