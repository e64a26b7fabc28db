//! What `luac` does with its words. It writes Perigord's binary chunks.

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use perigord_runtime::options::Options;
use perigord_runtime::{Engine, Thread, Value};

use super::{VERSION, complain};
use crate::chunk;
use crate::library::loading::load_script;
use crate::state::Lua;
use crate::system::errors::describe;
use crate::system::path;

const DEFAULT_OUTPUT: &[u8] = b"luac.out";
const OPTIONS: &str = "Available options are:
  -o name  output to file 'name' (default is \"luac.out\")
  -p       parse only
  -s       strip debug information
  -v       show version information
  --       stop handling options
  -        stop handling options and process stdin";

#[derive(Default)]
struct Request {
    output: Option<Vec<u8>>,
    only_parses: bool,
    strips: bool,
    shows_version: bool,
    inputs: Vec<Vec<u8>>,
}

/// The first word is the program's name.
pub fn main(options: Options, words: Vec<OsString>) -> ExitCode {
    let mut words = words.into_iter().map(OsString::into_encoded_bytes);
    let program = String::from_utf8_lossy(&words.next().unwrap_or_default()).into_owned();
    let usage = |problem| format!("{problem}\nusage: {program} [options] [filenames]\n{OPTIONS}").into_bytes();
    let outcome = parse(words).map_err(usage).and_then(|request| {
        if request.shows_version {
            write(b"-", format!("{VERSION}\n").as_bytes())?;
        }
        Engine::new(options, None, Lua::new).run(|thread| compile(thread, &request))
    });
    outcome.map_or_else(
        |message| {
            complain([program.as_bytes(), b": ", &message].concat());
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn parse(words: impl Iterator<Item = Vec<u8>>) -> Result<Request, String> {
    let (mut request, mut words) = (Request::default(), words.peekable());
    while let Some(word) = words.next_if(|word| word.starts_with(b"-") && word != b"-") {
        match &word[..] {
            b"--" => break,
            b"-o" => {
                let name = words.next().filter(|name| name == b"-" || name.first().is_some_and(|&first| first != b'-'));
                request.output = Some(name.ok_or("'-o' needs argument")?);
            }
            b"-p" => request.only_parses = true,
            b"-s" => request.strips = true,
            b"-v" => request.shows_version = true,
            b"-l" => return Err("'-l' lists bytecode, and Perigord has none".to_owned()),
            other => return Err(format!("unrecognized option '{}'", String::from_utf8_lossy(other))),
        }
    }
    request.inputs.extend(words);
    if request.inputs.is_empty() && request.only_parses {
        request.inputs.push(DEFAULT_OUTPUT.into());
    }
    if request.inputs.is_empty() && !request.shows_version {
        Err("no input files given".to_owned())
    } else {
        Ok(request)
    }
}

fn compile(thread: &Thread, request: &Request) -> Result<(), Vec<u8>> {
    let dump = |function| chunk::dump(thread, function, request.strips).expect("a chunk is a Lua function");
    let mut chunks = Vec::new();
    for input in &request.inputs {
        let function = load_script(thread, Some(&input[..]).filter(|&input| input != b"-"))?;
        chunks.extend((!request.only_parses).then(|| dump(function)));
        thread.collector().collect_if_due();
    }
    let whole = match chunks.len() {
        0 => return Ok(()),
        1 => chunks.remove(0),
        _ => dump(chunk::load(thread, &run_in_turn(&chunks), b"=(luac)", b"t", Value::NIL)?),
    };
    write(request.output.as_deref().unwrap_or(DEFAULT_OUTPUT), &whole)
}

/// The text of a program that runs each of these binary chunks.
fn run_in_turn(chunks: &[Vec<u8>]) -> Vec<u8> {
    let call = |chunk: &Vec<u8>| format!("load('{}', nil, 'b', _ENV)()\n", chunk.escape_ascii());
    ["local load = load\n".to_owned()].into_iter().chain(chunks.iter().map(call)).collect::<String>().into_bytes()
}

fn write(name: &[u8], bytes: &[u8]) -> Result<(), Vec<u8>> {
    let to_stdout = || std::io::stdout().write_all(bytes).and_then(|()| std::io::stdout().flush());
    let written = if name == b"-" { to_stdout() } else { std::fs::write(path(name), bytes) };
    written.map_err(|error| [b"cannot write ", name, b": ", describe(&error).as_bytes()].concat())
}
