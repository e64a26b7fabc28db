//! Files that Lua and C share as a `FILE *`.

use std::cell::Cell;
use std::ffi::c_int;
use std::io::{self, SeekFrom};
use std::ptr::{self, NonNull};

use libc::FILE;
use perigord_lang_lua::extending::descriptors::{Borrowed, Owned};
use perigord_lang_lua::extending::{self, Buffering, Handle, Handover, SharedFile, Stream, errors};
use perigord_lang_lua::semantics;
use perigord_lang_lua::state::{Userdata, builtin};
use perigord_runtime::{Thrown, Value, Values};

use crate::state::State;
use crate::system::{self, flockfile, funlockfile, getc_unlocked};
use crate::types::CFunction;

/// How much is read first. Each further read doubles what there is.
const FIRST_READ: usize = 8192;

/// A `luaL_Stream`. C may change either field at any time.
#[repr(C)]
struct Record {
    file: Cell<*mut FILE>,
    close: Cell<Option<CFunction>>,
}

struct CFile {
    record: NonNull<Record>,
    origin: Origin,
}

#[derive(PartialEq)]
enum Origin {
    /// The record is in the block of the userdata that owns this, and goes at the same time.
    C,
    /// The record is a box of this file's.
    Lua,
    Standard,
}

pub fn adopt(Handover { source, readable, writable, is_text, buffering, unread }: Handover<'_>) -> Box<dyn SharedFile> {
    let open = |descriptor: Owned| {
        let mode = if readable && writable {
            c"r+"
        } else if readable {
            c"r"
        } else {
            c"w"
        };
        system::file_of(descriptor, mode, is_text)
    };
    let is_stderr = matches!(source, Handle::Standard(2));
    let (file, origin) = match source {
        Handle::Standard(number) => (system::standard_file(number), Origin::Standard),
        Handle::Owned(descriptor) => (open(descriptor), Origin::Lua),
        Handle::Closed => (ptr::null_mut(), Origin::Lua),
    };
    let record = Record { file: Cell::new(file), close: Cell::new((!file.is_null()).then_some(close_by_lua)) };
    let shared = CFile { record: Box::leak(Box::new(record)).into(), origin };
    // C's library chooses the same where Lua's has not been told otherwise.
    if let Some(buffering) = buffering.filter(|&buffering| buffering != Buffering::Full && !is_stderr) {
        let _ = shared.set_buffering(buffering);
    }
    for &byte in unread.iter().rev().filter(|_| !file.is_null()) {
        // SAFETY: the file is open.
        unsafe { libc::ungetc(byte.into(), file) };
    }
    Box::new(shared)
}

/// The `luaL_Stream` of a value that is a file.
pub fn record_of(value: Value) -> Option<*mut u8> {
    let stream = extending::stream(value)?;
    let mut stream = stream.borrow_mut();
    stream.share(adopt);
    stream.shared().map(SharedFile::record)
}

fn typed_record<'a>(file: Value) -> Option<&'a Record> {
    // SAFETY: it lives as long as the file, which each caller has as an argument.
    record_of(file).map(|record| unsafe { &*record.cast::<Record>() })
}

/// Makes a file of a userdata to which C has given the metatable of files.
pub fn attach(userdata: &Userdata) {
    let block = userdata.block().filter(|block| block.size() >= size_of::<Record>());
    if let Some(record) = block.and_then(|block| NonNull::new(block.start().cast())) {
        extending::attach_stream(userdata, Stream::of_shared(Box::new(CFile { record, origin: Origin::C })));
    }
}

pub fn close_by_c(state: &State, file: Value) -> Result<Values, Thrown> {
    let close = typed_record(file).and_then(|record| record.close.take()).expect("the file is C's to close");
    semantics::call(state.thread(), Value::function(state.make_function(close, 0)), &[file])
}

/// The `closef` of the files that Lua opens. Its caller has marked the file as closed already.
extern "C-unwind" fn close_by_lua(state: &State) -> c_int {
    state.attempt(|| {
        let file = state.value(1);
        typed_record(file).inspect(|record| record.close.set(Some(close_by_lua)));
        let close = *state.world().close_method.get_or_init(|| builtin(state.thread(), "close", extending::close_file));
        let results = state.operate(|thread| thread.call(close, &[file]))?;
        state.stack.push_all(results);
        Ok(results.len() as c_int)
    })
}

fn check(succeeded: bool) -> io::Result<()> {
    if succeeded { Ok(()) } else { Err(system::errno()) }
}

impl CFile {
    fn fields(&self) -> &Record {
        // SAFETY: see `Origin`.
        unsafe { self.record.as_ref() }
    }

    fn open_file(&self) -> io::Result<*mut FILE> {
        if self.is_closed() { Err(errors::from_number(errors::BAD_FILE)) } else { Ok(self.fields().file.get()) }
    }

    /// Gives `read` the open file, locked and with no error or end remembered.
    fn reading<T>(&self, read: impl FnOnce(*mut FILE) -> io::Result<T>) -> io::Result<T> {
        let file = self.open_file()?;
        // SAFETY: the file is open.
        unsafe {
            flockfile(file);
            system::clearerr(file);
            let result = read(file).and_then(|result| check(libc::ferror(file) == 0).map(|()| result));
            funlockfile(file);
            result
        }
    }
}

fn reserve(out: &mut Vec<u8>, more: usize) -> io::Result<()> {
    out.try_reserve(more).map_err(|_| errors::from_number(errors::NO_MEMORY))
}

// Each call of C's library below is given a file that is open, and buffers of the sizes that it is told.
impl SharedFile for CFile {
    fn record(&self) -> *mut u8 {
        self.record.as_ptr().cast()
    }

    fn is_closed_by_c(&self) -> bool {
        !self.is_closed()
            && self.fields().close.get().is_some_and(|close| !ptr::fn_addr_eq(close, close_by_lua as CFunction))
    }

    fn is_closed(&self) -> bool {
        self.fields().close.get().is_none() || self.fields().file.get().is_null()
    }

    fn descriptor(&self) -> io::Result<Borrowed<'_>> {
        // SAFETY: see above.
        unsafe { system::descriptor_of(self.open_file()?) }
    }

    fn close(&self) -> io::Result<()> {
        if self.is_closed() || self.is_closed_by_c() || self.origin == Origin::Standard {
            return Ok(());
        }
        self.fields().close.set(None);
        // SAFETY: see above.
        check(unsafe { libc::fclose(self.fields().file.get()) } == 0)
    }

    fn set_buffering(&self, buffering: Buffering) -> io::Result<()> {
        let mode = match buffering {
            Buffering::None => libc::_IONBF,
            Buffering::Line => libc::_IOLBF,
            Buffering::Full => libc::_IOFBF,
        };
        // SAFETY: see above.
        check(unsafe { libc::setvbuf(self.open_file()?, ptr::null_mut(), mode, FIRST_READ) } == 0)
    }

    fn set_text(&self, is_text: bool) {
        // SAFETY: see above.
        self.open_file().into_iter().for_each(|file| unsafe { system::set_text(file, is_text) });
    }

    fn seek(&self, to: SeekFrom) -> io::Result<u64> {
        let (offset, whence) = match to {
            SeekFrom::Start(offset) => (offset as i64, libc::SEEK_SET),
            SeekFrom::Current(offset) => (offset, libc::SEEK_CUR),
            SeekFrom::End(offset) => (offset, libc::SEEK_END),
        };
        let file = self.open_file()?;
        // SAFETY: see above.
        unsafe { check(system::seek(file, offset, whence) == 0).map(|()| system::tell(file) as u64) }
    }

    fn write(&self, bytes: &[u8]) -> io::Result<()> {
        // SAFETY: see above.
        check(unsafe { libc::fwrite(bytes.as_ptr().cast(), 1, bytes.len(), self.open_file()?) } == bytes.len())
    }

    fn flush(&self) -> io::Result<()> {
        // SAFETY: see above.
        check(unsafe { libc::fflush(self.open_file()?) } == 0)
    }

    fn peek(&self) -> io::Result<Option<u8>> {
        // SAFETY: see above.
        self.reading(|file| Ok(u8::try_from(unsafe { libc::ungetc(getc_unlocked(file), file) }).ok()))
    }

    fn read(&self, out: &mut Vec<u8>, mut count: usize) -> io::Result<()> {
        self.reading(|file| {
            while count > 0 {
                let wanted = count.min(out.len().max(FIRST_READ));
                reserve(out, wanted)?;
                // SAFETY: see above.
                let got = unsafe { libc::fread(out.spare_capacity_mut().as_mut_ptr().cast(), 1, wanted, file) };
                // SAFETY: so many more have been written.
                unsafe { out.set_len(out.len() + got) };
                count = if got < wanted { 0 } else { count - got };
            }
            Ok(())
        })
    }

    fn read_line(&self, out: &mut Vec<u8>, limit: usize) -> io::Result<()> {
        self.reading(|file| {
            // SAFETY: see above.
            while let Ok(byte) = u8::try_from(unsafe { getc_unlocked(file) }) {
                reserve(out, 1)?;
                out.push(byte);
                if byte == b'\n' || out.len() >= limit {
                    break;
                }
            }
            Ok(())
        })
    }
}

impl Drop for CFile {
    fn drop(&mut self) {
        if self.origin != Origin::C {
            // Nobody is left to hear of a failure.
            let _ = self.close();
            // SAFETY: see `Origin`.
            drop(unsafe { Box::from_raw(self.record.as_ptr()) });
        }
    }
}
