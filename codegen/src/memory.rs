//! Executable memory, which is never writable at the same time.
//!
//! Code is cut from large mappings, since a process may have only so many. A write makes the pages around it writable
//! and then executable again. That is safe because the only thread that runs this code is the one that is writing.

#[cfg_attr(unix, path = "memory/unix.rs")]
#[cfg_attr(windows, path = "memory/windows.rs")]
mod system;

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use self::system::{Mapping, Writer};

/// The size of a mapping, unless one function needs more. It is a multiple of every page size.
const CHUNK_SIZE: usize = 1 << 20;
/// The most that one engine maps for code. A compilation that finds no room within it is a bailout.
const MAX_CODE_MEMORY: usize = 256 << 20;
/// Code starts on a cache line, so an encoder can align its loops.
const CODE_ALIGNMENT: usize = 64;

struct Chunk {
    mapping: Mapping,
    /// The lengths of the unused ranges, none adjacent, by address.
    free: BTreeMap<usize, usize>,
}

impl Chunk {
    fn take(&mut self, size: usize) -> Option<usize> {
        let (&address, &length) = self.free.iter().find(|&(_, &length)| length >= size)?;
        self.free.remove(&address);
        if length > size {
            self.free.insert(address + size, length - size);
        }
        Some(address)
    }

    fn give_back(&mut self, address: usize, size: usize) {
        let size = size + self.free.remove(&(address + size)).unwrap_or(0);
        match self.free.range_mut(..address).next_back() {
            Some((&start, length)) if start + *length == address => *length += size,
            _ => _ = self.free.insert(address, size),
        }
    }
}

/// One engine's machine code. Dropping it unmaps all of that.
pub(crate) struct CodeMemory {
    chunks: Vec<Chunk>,
    /// The size of each installed piece, by address.
    installed: BTreeMap<usize, usize>,
    writer: Writer,
    limit: usize,
    synchronize: fn(&[u8]),
}

impl CodeMemory {
    /// `synchronize` makes the processor's instruction cache see what was written.
    pub fn new(synchronize: fn(&[u8])) -> io::Result<CodeMemory> {
        let writer = Writer::new()?;
        Ok(CodeMemory { chunks: Vec::new(), installed: BTreeMap::new(), writer, limit: MAX_CODE_MEMORY, synchronize })
    }

    pub fn install(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let size = bytes.len().max(1).next_multiple_of(CODE_ALIGNMENT);
        let address = match self.chunks.iter_mut().find_map(|chunk| chunk.take(size)) {
            Some(address) => address,
            None => self.grow(size)?,
        };
        self.installed.insert(address, size);
        self.patch(address, &[(0, bytes)]).inspect_err(|_| self.release(address))?;
        Ok(address)
    }

    /// Tells the system's unwinder of the table that ends what `install` returned, where the target makes one.
    pub fn register(&mut self, address: usize, length: usize) {
        // SAFETY: the code has just been installed, and `release` or the drop of its mapping withdraws the table.
        self.chunks
            .iter_mut()
            .filter(|it| it.mapping.addresses().contains(&address))
            .for_each(|it| unsafe { it.mapping.register(address, length) });
    }

    /// Maps a chunk, and takes its first `size` bytes.
    fn grow(&mut self, size: usize) -> io::Result<usize> {
        let length = size.next_multiple_of(CHUNK_SIZE);
        if self.chunks.iter().map(|chunk| chunk.mapping.addresses().len()).sum::<usize>() + length > self.limit {
            let message = format!("the limit of {} MiB is reached", self.limit >> 20);
            return Err(io::Error::new(io::ErrorKind::OutOfMemory, message));
        }
        let mut chunk = Chunk { mapping: Mapping::new(length)?, free: BTreeMap::new() };
        let Range { start, end } = chunk.mapping.addresses();
        if start + size < end {
            chunk.free.insert(start + size, end - start - size);
        }
        self.chunks.push(chunk);
        Ok(start)
    }

    /// Writes bytes at offsets into what `install` returned.
    pub fn patch(&mut self, address: usize, patches: &[(u32, impl AsRef<[u8]>)]) -> io::Result<()> {
        let Some(start) = patches.iter().map(|patch| patch.0 as usize).min() else { return Ok(()) };
        let end = patches.iter().map(|(offset, bytes)| *offset as usize + bytes.as_ref().len()).fold(start, usize::max);
        if self.installed.get(&address).is_none_or(|&size| end > size) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a patch lies outside the installed code"));
        }
        let written = address + start..address + end;
        let write = || {
            for (offset, bytes) in patches {
                let (to, bytes) = (std::ptr::with_exposed_provenance_mut(address + *offset as usize), bytes.as_ref());
                // SAFETY: the range was checked to lie in a piece of our own mapping, which is writable now and to which
                // Rust holds no reference.
                unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), to, bytes.len()) };
            }
        };
        // SAFETY: chunks are whole pages, so those around the range hold only this engine's code. That runs only on
        // this thread. The range stays mapped, readable and unchanged while `self` is borrowed.
        let code = unsafe {
            self.writer.write(&written, write)?;
            std::slice::from_raw_parts(std::ptr::with_exposed_provenance(written.start), written.len())
        };
        (self.synchronize)(code);
        Ok(())
    }

    /// Frees what `install` returned. A chunk that becomes empty is unmapped, unless it is the only one.
    pub fn release(&mut self, address: usize) {
        let Some(size) = self.installed.remove(&address) else { return };
        let Some(index) = self.chunks.iter().position(|chunk| chunk.mapping.addresses().contains(&address)) else {
            return;
        };
        self.chunks[index].mapping.unregister(address);
        self.chunks[index].give_back(address, size);
        if self.chunks.len() > 1 && self.installed.range(self.chunks[index].mapping.addresses()).next().is_none() {
            self.chunks.remove(index);
        }
    }
}

#[cfg(test)]
mod tests;
