//! The standalone interpreter's command line. Options run in the order given, so it is read into a list of actions.

use perigord_runtime::options::ENVIRONMENT_VARIABLE;

/// What an option asks to be done before the script runs.
#[derive(Debug, PartialEq, Eq)]
pub enum Action<'a> {
    Execute(&'a [u8]),
    Require { global: &'a [u8], module: &'a [u8] },
    EnableWarnings,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Request<'a> {
    pub actions: Vec<Action<'a>>,
    pub interactive: bool,
    pub version: bool,
    pub ignore_environment: bool,
    /// The index of the script among the words.
    pub script: Option<usize>,
}

pub const OPTIONS: &str = "Available options are:
  -e stat   execute string 'stat'
  -i        enter interactive mode after executing 'script'
  -l mod    require library 'mod' into global 'mod'
  -l g=mod  require library 'mod' into global 'g'
  -v        show version information
  -E        ignore environment variables
  -W        turn warnings on
  --        stop handling options
  -         stop handling options and execute stdin";

/// The first word is the program's name. The error says which option is wrong.
pub fn parse(words: &[Vec<u8>]) -> Result<Request<'_>, String> {
    let mut request = Request::default();
    let mut rest = words.iter().enumerate().skip(1);
    while let Some((index, word)) = rest.next() {
        match &word[..] {
            b"--" => return Ok(Request { script: rest.next().map(|(index, _)| index), ..request }),
            b"-i" => (request.interactive, request.version) = (true, true),
            b"-v" => request.version = true,
            b"-E" => request.ignore_environment = true,
            b"-W" => request.actions.push(Action::EnableWarnings),
            [b'-', letter @ (b'e' | b'l'), attached @ ..] => {
                let next = || rest.next().map(|(_, next)| &next[..]).filter(|next| !next.starts_with(b"-"));
                let argument = Some(attached).filter(|attached| !attached.is_empty()).or_else(next);
                let argument = argument.ok_or_else(|| format!("'-{}' needs argument", char::from(*letter)))?;
                request.actions.push(if *letter == b'e' { Action::Execute(argument) } else { require(argument) });
            }
            [b'-', _, ..] => return Err(unrecognized(&String::from_utf8_lossy(word))),
            _ => return Ok(Request { script: Some(index), ..request }),
        }
    }
    Ok(request)
}

/// Lua has no long options, so one was meant for Perigord.
fn unrecognized(word: &str) -> String {
    let hint = if word.starts_with("--engine.") || word.starts_with("--compiler.") || word.starts_with("--param") {
        format!("; write 'perigord {word} lua', or put it in {ENVIRONMENT_VARIABLE}")
    } else if word.strip_prefix("--").is_some_and(|name| name.len() > 1) {
        format!("; Perigord's own options go before 'lua', as in 'perigord {word} lua'")
    } else {
        String::new()
    };
    format!("unrecognized option '{word}'{hint}")
}

/// Without `=`, the global is the module's name up to any version suffix.
fn require(argument: &[u8]) -> Action<'_> {
    match (memchr::memchr(b'=', argument), memchr::memchr(b'-', argument)) {
        (Some(at), _) => Action::Require { global: &argument[..at], module: &argument[at + 1..] },
        (None, suffix) => Action::Require { global: &argument[..suffix.unwrap_or(argument.len())], module: argument },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(line: &str) -> Vec<Vec<u8>> {
        line.split(' ').map(|word| word.into()).collect()
    }

    #[test]
    fn options_end_at_the_script() {
        let words = split("lua -ex=1 -l json-v2 -W -- -e y");
        let actions = vec![
            Action::Execute(b"x=1"),
            Action::Require { global: b"json", module: b"json-v2" },
            Action::EnableWarnings,
        ];
        assert_eq!(parse(&words), Ok(Request { actions, script: Some(6), ..Request::default() }));
        assert_eq!(parse(&split("lua - -x")).unwrap().script, Some(1));
    }

    #[test]
    fn a_bad_option_is_named() {
        assert_eq!(parse(&split("lua -e -i")).unwrap_err(), "'-e' needs argument");
        assert_eq!(parse(&split("lua -iv")).unwrap_err(), "unrecognized option '-iv'");
    }
}
