//! Keys and signals, on a pseudo-terminal and on pipes.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::process::Sandbox;

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

fn until(what: impl Fn() -> String, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "waited in vain for {}", what());
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// A child that does not outlive a failed test.
struct Running(Child);

impl Running {
    fn until_it_waits(&self) {
        let state = || std::fs::read_to_string(format!("/proc/{}/stat", self.0.id())).unwrap();
        until(state, || state().contains(") S "));
    }

    fn status(&mut self) -> ExitStatus {
        until(|| "the end".into(), || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

struct Terminal {
    master: File,
    child: Running,
    /// What has been shown since the last thing that was expected.
    shown: String,
    _folder: Sandbox,
}

impl Terminal {
    fn run(words: &[&str]) -> Terminal {
        Terminal::run_with(words, |_| {})
    }

    fn run_with(words: &[&str], adjust: impl FnOnce(&mut Command)) -> Terminal {
        let open = |path: &str| File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path).unwrap();
        let master = open("/dev/ptmx");
        // SAFETY: the calls are on an open descriptor, and the last gives a new one.
        let slave = unsafe {
            libc::fcntl(master.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK);
            assert_eq!(libc::unlockpt(master.as_raw_fd()), 0);
            let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
            File::from_raw_fd(libc::ioctl(master.as_raw_fd(), libc::TIOCGPTPEER, flags))
        };
        let folder = Sandbox::new();
        let mut command = folder.command();
        command.args(words).env("TERM", "xterm").env("PATH", "/usr/bin:/bin");
        command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        adjust(&mut command);
        // SAFETY: the closure only makes system calls.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                libc::ioctl(libc::STDERR_FILENO, libc::TIOCSCTTY, 0);
                Ok(())
            })
        };
        Terminal { master, child: Running(command.spawn().unwrap()), shown: String::new(), _folder: folder }
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }

    fn expect(&mut self, text: &str) -> &mut Self {
        let start = Instant::now();
        while !self.shown.contains(text) {
            assert!(start.elapsed() < PATIENCE, "no {text:?} in {:?}", self.shown);
            let mut bytes = [0; 4096];
            match self.master.read(&mut bytes) {
                Ok(count) => self.shown += &String::from_utf8_lossy(&bytes[..count]),
                Err(_) => std::thread::sleep(Duration::from_millis(2)),
            }
        }
        self.shown = self.shown.split_once(text).unwrap().1.to_owned();
        self
    }

    fn once_it_waits(&mut self) -> &mut Self {
        self.child.until_it_waits();
        self
    }

    fn resize(&mut self, columns: u16) -> &mut Self {
        let size = libc::winsize { ws_row: 24, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the request reads a `winsize`.
        assert_eq!(unsafe { libc::ioctl(self.master.as_raw_fd(), libc::TIOCSWINSZ, &raw const size) }, 0);
        self
    }

    fn code(&mut self) -> Option<i32> {
        self.child.status().code()
    }
}

#[test]
fn ctrl_c_stops_an_entry_and_the_repl_goes_on() {
    for (language, spin, message, sum) in [
        ("lua", "x = 6 print(x * 111) while true do end\r", "interrupted!", "x * 7\r"),
        ("lox", "var x = 6; print x * 111; while (true) {}\r", "Interrupted.", "x * 7\r"),
    ] {
        let mut terminal = Terminal::run(&["--language", language]);
        for _ in 0..2 {
            terminal.expect("> ").press(spin).expect("666").press(CTRL_C).expect(message);
        }
        terminal.expect("> ").press("dropped").expect("dropped").press(CTRL_C).expect("\n").expect("> ");
        assert_eq!(terminal.press(sum).expect("42").expect("> ").press(CTRL_D).code(), Some(0), "{language}");
    }
}

#[test]
fn ctrl_c_stops_a_pattern_that_backtracks() {
    let mut terminal = Terminal::run(&["lua"]);
    terminal.expect("> ").press("s, p = ('a'):rep(60), ('a*'):rep(30) .. 'b' print(6 * 7)\r").expect("42");
    for search in ["s:find(p)", "s:match(p)", "s:gmatch(p)()", "s:gsub(p, '')"] {
        terminal.expect("> ").press(&format!("print(6 * 111) {search}\r")).expect("666");
        // A key that came before the search began would be answered by the call.
        std::thread::sleep(Duration::from_millis(50));
        terminal.press(CTRL_C).expect("interrupted!");
    }
    assert_eq!(terminal.expect("> ").press("#s * 7\r").expect("420").expect("> ").press(CTRL_D).code(), Some(0));
}

#[test]
fn lines_that_are_typed_ahead_are_kept() {
    for (language, lines) in [("lua", "x = 6\rx = x * 7\rx * 101\r"), ("lox", "var x = 6;\rx = x * 7;\rx * 101\r")] {
        Terminal::run(&["--language", language]).expect("> ").press(lines).expect("4242");
    }
}

#[test]
fn ctrl_c_ends_a_read_even_as_the_last_thing_that_a_script_does() {
    for read in [
        "io.read()",
        "io.read('n')",
        "for _ in io.lines() do end",
        "io.open('/dev/tty'):read('a')",
        "dofile()",
        "debug.debug()",
    ] {
        let mut terminal = Terminal::run(&["lua", "-e", &format!("print('ready') {read}")]);
        assert_eq!(
            terminal.expect("ready").once_it_waits().press(CTRL_C).expect("nterrupted").code(),
            Some(1),
            "{read}"
        );
    }
}

#[test]
fn ctrl_c_ends_a_write_to_a_full_pipe() {
    for write in ["io.write(text)", "print(text)", "io.stdout:write(text):flush()"] {
        let script = format!(
            "local text = ('x'):rep(1 << 20) io.stderr:write('ready')
             xpcall(function() {write} end, function(message) io.stdout:setvbuf('no') io.stderr:write(message) end) os.exit(7)"
        );
        let mut terminal = Terminal::run_with(&["lua", "-e", &script], |command| {
            command.stdout(Stdio::piped());
        });
        assert_eq!(
            terminal.expect("ready").once_it_waits().press(CTRL_C).expect("interrupted!").code(),
            Some(7),
            "{write}"
        );
    }
}

#[test]
fn ctrl_c_during_a_command_is_the_commands() {
    let script =
        "for i = 1, 2 do print(os.execute('echo ready; exec sleep 100')) end print('spinning') while true do end";
    let mut terminal = Terminal::run(&["lua", "-e", script]);
    for _ in 0..2 {
        terminal.expect("ready").press(CTRL_C).expect("nil\tsignal\t2");
    }
    assert_eq!(terminal.expect("spinning").press(CTRL_C).expect("interrupted!").code(), Some(1));
}

#[test]
fn a_second_ctrl_c_ends_a_script_that_caught_the_first() {
    let script = "while true do print(pcall(function() print('ready') while true do end end)) end";
    let mut terminal = Terminal::run(&["lua", "-e", script]);
    terminal.expect("ready").press(CTRL_C).expect("interrupted!").press(CTRL_C);
    assert_eq!(terminal.child.status().signal(), Some(libc::SIGINT));
}

#[test]
fn resizing_the_window_fails_no_read() {
    let mut terminal = Terminal::run(&[]);
    terminal.expect("> ").once_it_waits().resize(70).press("print(6 * 7) return io.read():upper()\r").expect("42");
    terminal.once_it_waits().resize(60).once_it_waits().press("word\r").expect("WORD");
}

#[test]
fn unread_input_is_left_for_the_next_process() {
    for ending in ["", "os.exit()", "os.exit(0, true)", "error()"] {
        let folder = Sandbox::new().with("lines", "one\ntwo\n");
        let input = File::open(folder.0.path().join("lines")).unwrap();
        folder.finish(
            folder.command().args(["lua", "-e", &format!("io.read() {ending}")]).stdin(input.try_clone().unwrap()),
        );
        assert_eq!(std::io::read_to_string(input).unwrap(), "two\n", "{ending}");
    }
}

#[test]
fn an_inherited_ignoring_of_sigpipe_is_kept_and_passed_on() {
    let script = "io.stderr:write(select(2, io.write(('x'):rep(1 << 20))), select(2, os.execute('kill -PIPE $$')))";
    let (folder, (reader, writer)) = (Sandbox::new(), std::io::pipe().unwrap());
    drop(reader);
    let mut command = folder.command();
    // SAFETY: the closure makes one system call.
    unsafe {
        command.args(["lua", "-e", script]).stdout(writer).pre_exec(|| {
            libc::signal(libc::SIGPIPE, libc::SIG_IGN);
            Ok(())
        })
    };
    assert_eq!(folder.finish(&mut command).summary(), (0, "", "Broken pipeexit0"));
}

#[test]
fn the_time_limit_waits_for_no_full_pipe() {
    let folder = Sandbox::new()
        .with("print.lua", "while true do print('1234567') end")
        .with("last.lua", "io.write(('x'):rep(1 << 20))")
        .with("print.lox", "while (true) print 1234567;");
    for script in ["print.lua", "last.lua", "print.lox"] {
        let (_unread, writer) = std::io::pipe().unwrap();
        let mut command = folder.command();
        command.args(["--time-limit=300ms", script]).stdout(writer.try_clone().unwrap()).stderr(writer);
        assert_eq!(Running(command.spawn().unwrap()).status().code(), Some(1), "{script}");
    }
}

#[test]
fn the_time_limit_saves_the_output_of_a_script_that_waits() {
    for wait in ["io.read()", "os.execute('exec cat >/dev/null 2>&1')", "io.popen('exec cat 2>&1'):read()"] {
        let folder = Sandbox::new().with("a.lua", format!("io.write('saved') {wait}"));
        let (reader, _open) = std::io::pipe().unwrap();
        let outcome = folder.finish(folder.command().args(["--time-limit=500ms", "a.lua"]).stdin(reader));
        assert_eq!((outcome.status, &*outcome.stdout), (Some(1), "saved"), "{wait}: {outcome:?}");
        assert!(outcome.stderr.ends_with("a.lua:1: time limit exceeded\n"), "{wait}: {outcome:?}");
    }
}
