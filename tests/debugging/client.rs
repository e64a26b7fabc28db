//! A client of the Debug Adapter Protocol.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

/// Only a test that would hang waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Client {
    pub writer: Box<dyn Write>,
    incoming: Receiver<Value>,
    events: VecDeque<Value>,
    seq: u64,
    /// The output events so far, without their categories or carriage returns.
    pub output: String,
}

fn read_message(reader: &mut impl BufRead) -> Option<Value> {
    let mut header = String::new();
    reader.read_line(&mut header).ok().filter(|&count| count > 0)?;
    let mut body = vec![0; header.strip_prefix("Content-Length: ").unwrap().trim().parse::<usize>().unwrap() + 2];
    reader.read_exact(&mut body).ok()?;
    Some(serde_json::from_slice(&body).unwrap())
}

impl Client {
    /// It has been initialized.
    pub fn new(reader: impl Read + Send + 'static, writer: impl Write + 'static) -> Client {
        let ((sender, incoming), mut reader) = (channel(), BufReader::new(reader));
        std::thread::spawn(move || std::iter::from_fn(|| read_message(&mut reader)).try_for_each(|it| sender.send(it)));
        let mut client =
            Client { writer: Box::new(writer), incoming, events: VecDeque::new(), seq: 0, output: String::new() };
        assert_eq!(client.ask("initialize", json!({"adapterID": "test"}))["supportsLogPoints"], true);
        client.event("initialized");
        client
    }

    /// Gives a response, and keeps an event.
    fn receive(&mut self) -> Option<Value> {
        let message =
            self.incoming.recv_timeout(PATIENCE).unwrap_or_else(|error| panic!("{error}, after {:?}", self.output));
        match message["event"].as_str() {
            Some("output") => self.output += &message["body"]["output"].as_str().unwrap().replace('\r', ""),
            Some(_) => self.events.push_back(message),
            None => return Some(message),
        }
        None
    }

    pub fn response(&mut self) -> Value {
        std::iter::repeat_with(|| self.receive()).flatten().next().unwrap()
    }

    pub fn send(&mut self, command: &str, arguments: Value) {
        self.seq += 1;
        let text = json!({"seq": self.seq, "type": "request", "command": command, "arguments": arguments}).to_string();
        write!(self.writer, "Content-Length: {}\r\n\r\n{text}", text.len()).unwrap();
    }

    pub fn try_ask(&mut self, command: &str, arguments: Value) -> Result<Value, String> {
        self.send(command, arguments);
        let mut response = self.response();
        assert_eq!((&response["request_seq"], &response["command"]), (&json!(self.seq), &json!(command)));
        if response["success"] == true {
            Ok(response["body"].take())
        } else {
            Err(response["message"].as_str().unwrap().into())
        }
    }

    pub fn ask(&mut self, command: &str, arguments: Value) -> Value {
        self.try_ask(command, arguments).unwrap_or_else(|message| panic!("{command}: {message}"))
    }

    /// The body of the next event that is no news of a breakpoint, which must have this name.
    pub fn event(&mut self, name: &str) -> Value {
        loop {
            match self.events.pop_front() {
                Some(mut event) if event["event"] == name => return event["body"].take(),
                Some(event) => assert_eq!(event["event"], "breakpoint", "{event}, after {:?}", self.output),
                None => assert_eq!(self.receive(), None),
            }
        }
    }

    pub fn set_breakpoints(&mut self, path: &Path, breakpoints: Value) -> Value {
        self.ask("setBreakpoints", json!({"source": {"path": path}, "breakpoints": breakpoints}))["breakpoints"].take()
    }

    /// Makes a request, and waits for a stop: its reason, then the function and line of each frame.
    pub fn stop_after(&mut self, command: &str) -> String {
        self.ask(command, json!({"threadId": 1}));
        let reason = self.event("stopped")["reason"].take();
        let frames =
            self.frames().into_iter().map(|frame| format!(" {}:{}", frame["name"].as_str().unwrap(), frame["line"]));
        reason.as_str().unwrap().to_owned() + &frames.collect::<String>()
    }

    pub fn frames(&mut self) -> Vec<Value> {
        self.ask("stackTrace", json!({"threadId": 1}))["stackFrames"].as_array().unwrap().clone()
    }

    /// The reference of a frame's scope.
    pub fn scope(&mut self, frame: usize, scope: usize) -> Value {
        let id = self.frames()[frame]["id"].take();
        self.ask("scopes", json!({"frameId": id}))["scopes"][scope]["variablesReference"].take()
    }

    pub fn variables(&mut self, arguments: Value) -> String {
        let variables = self.ask("variables", arguments)["variables"].take();
        let texts =
            variables.as_array().unwrap().iter().map(|it| [&it["name"], &it["value"]].map(|it| it.as_str().unwrap()));
        texts.map(|pair| pair.join("=")).collect::<Vec<_>>().join(" ")
    }

    pub fn variables_in(&mut self, frame: usize, scope: usize) -> String {
        let reference = self.scope(frame, scope);
        self.variables(json!({"variablesReference": reference}))
    }

    pub fn evaluate(&mut self, frame: usize, text: &str) -> Result<Value, String> {
        let id = self.frames()[frame]["id"].take();
        self.try_ask("evaluate", json!({"expression": text, "frameId": id}))
    }

    pub fn show(&mut self, frame: usize, text: &str) -> String {
        self.evaluate(frame, text).unwrap()["result"].as_str().unwrap().into()
    }
}
