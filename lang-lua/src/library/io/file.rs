//! Files as Lua values, and the list through which all of them are flushed when the program ends.
//!
//! A file that is collected closes because its stream is dropped. It needs no finalizer, which would make every loop
//! in the program account for its garbage.

use std::cell::RefCell;
use std::io;
use std::process::ExitStatus;
use std::rc::{Rc, Weak};

use perigord_runtime::{Collection, Thread, Value, signals};

use crate::library::call::{Call, Fault, Outcome, one, with_userdata};
use crate::semantics::create_userdata;
use crate::state::library::{File, Files, State};
use crate::state::{Extension, Userdata, extension};
use crate::system::stream::Stream;
use crate::system::{self, process};

/// What an open file counts for towards the next collection, in bytes: about its buffer.
pub const FOOTPRINT: usize = 8192;

impl Files {
    /// Failures go unreported, as when a C program exits.
    pub fn flush_all(&self) {
        let opened = self.opened.borrow();
        for file in opened.iter().filter_map(Weak::upgrade) {
            let _ = file.borrow_mut().flush();
        }
        self.flush_standard();
    }

    pub fn flush_standard(&self) {
        for file in [&self.stdout, &self.stderr] {
            let _ = file.borrow_mut().flush();
        }
    }

    /// Closes what the program opened, newest first, and so waits for the commands of its pipes.
    pub fn close_all(&self) {
        for file in self.opened.take().iter().rev().filter_map(Weak::upgrade) {
            let _ = file.borrow_mut().close();
        }
    }

    /// Hands C's library the standard streams, since C code uses them unasked, and all that has output to lose if it exits.
    pub fn share_all(&self, extension: &dyn Extension) {
        let opened = self.opened.borrow();
        let written = opened.iter().filter_map(Weak::upgrade).filter(|file| file.borrow().is_writable());
        for file in written.chain([&self.stdin, &self.stdout, &self.stderr].map(Rc::clone)) {
            extension.share(&mut file.borrow_mut());
        }
    }

    pub(super) fn wrap(&self, thread: &Thread, file: File) -> Value {
        let userdata = create_userdata(thread, file, None);
        // Unlike `set_metatable`, this registers no finalizer.
        let made = userdata.as_host::<Userdata>().expect("it was just made");
        made.metatable.set(thread, made, self.metatable.get());
        userdata
    }
}

/// Opens a file. If descriptors have run out, collects the files that the program has let go of and tries again.
pub fn open(thread: &Thread, open: impl Fn() -> io::Result<Stream>) -> io::Result<Value> {
    let mut stream = open().or_else(|error| match system::errors::number(&error) {
        system::errors::TOO_MANY_FILES if !thread.collector().is_finalizing() => {
            thread.collector().collect(Collection::Full);
            open()
        }
        _ => Err(error),
    })?;
    if let Some(extension) = extension(thread).filter(|_| stream.is_writable()) {
        extension.share(&mut stream);
    }
    let (files, file) = (&State::of(thread).files, Rc::new(RefCell::new(stream)));
    let mut opened = files.opened.borrow_mut();
    if opened.len() == opened.capacity() {
        opened.retain(|file| file.upgrade().is_some_and(|file| !file.borrow().is_closed()));
    }
    opened.push(Rc::downgrade(&file));
    thread.charge(FOOTPRINT);
    Ok(files.wrap(thread, file))
}

pub fn of(value: Value) -> Option<File> {
    with_userdata(value, File::clone)
}

/// An argument that is a file, open or not.
pub fn argument(call: &Call, number: usize) -> Outcome<File> {
    of(call.get(number)).ok_or_else(|| call.expected(number, "FILE*"))
}

pub fn open_argument(call: &Call, number: usize) -> Outcome<File> {
    let file = argument(call, number)?;
    if file.borrow().is_closed() { Err(Fault::new("attempt to use a closed file")) } else { Ok(file) }
}

/// The three results that tell of a failure. The message starts with the subject, if there is one.
#[cold]
pub fn failure(call: &Call, error: &io::Error, subject: Option<&[u8]>) -> Outcome {
    if signals::should_stop_waiting() {
        return Err(Fault::Interrupted);
    }
    let reason = system::errors::describe(error);
    let message = subject.map_or_else(|| reason.clone().into_bytes(), |name| [name, b": ", reason.as_bytes()].concat());
    call.results(&[Value::NIL, call.text(message), Value::int(system::errors::number(error).into())])
}

/// The value, or the results that tell of the failure.
#[inline]
pub fn report(call: &Call, result: io::Result<Value>, subject: Option<&[u8]>) -> Outcome {
    result.map_or_else(|error| failure(call, &error, subject), one)
}

pub fn report_done(call: &Call, result: io::Result<()>, subject: Option<&[u8]>) -> Outcome {
    report(call, result.map(|()| Value::TRUE), subject)
}

pub fn report_ending(call: &Call, status: ExitStatus) -> Outcome {
    let (how, code) = process::ending(status);
    call.results(&[if status.success() { Value::TRUE } else { Value::NIL }, call.text(how), Value::int(code.into())])
}
