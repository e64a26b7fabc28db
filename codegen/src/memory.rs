//! Executable memory, which is never writable at the same time.
//!
//! Code is cut from large mappings, since a process may have only so many. A write makes the pages around it writable
//! and then executable again. That is safe because the only thread that runs this code is the one that is writing.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use memmap2::{MmapOptions, MmapRaw};

/// The size of a mapping, unless one function needs more.
const CHUNK_SIZE: usize = 1 << 20;
/// Code starts on a cache line, so an encoder can align its loops.
const CODE_ALIGNMENT: usize = 64;

struct Chunk {
    mapping: MmapRaw,
    /// The lengths of the unused ranges, none adjacent, by address.
    free: BTreeMap<usize, usize>,
}

impl Chunk {
    fn addresses(&self) -> Range<usize> {
        let start = self.mapping.as_mut_ptr().expose_provenance();
        start..start + self.mapping.len()
    }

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

/// One engine's machine code.
pub struct CodeMemory {
    chunks: Vec<Chunk>,
    /// The size of each installed piece, by address.
    installed: BTreeMap<usize, usize>,
    synchronize: fn(Range<usize>),
}

impl CodeMemory {
    /// `synchronize` makes the processor's instruction cache see a range that was written.
    pub fn new(synchronize: fn(Range<usize>)) -> CodeMemory {
        CodeMemory { chunks: Vec::new(), installed: BTreeMap::new(), synchronize }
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

    /// Maps a chunk, and takes its first `size` bytes.
    fn grow(&mut self, size: usize) -> io::Result<usize> {
        let mapping = MmapOptions::new().len(size.next_multiple_of(CHUNK_SIZE)).map_anon()?.make_exec()?;
        let mut chunk = Chunk { mapping: mapping.into(), free: BTreeMap::new() };
        let Range { start, end } = chunk.addresses();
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
        protect(&written, libc::PROT_READ | libc::PROT_WRITE)?;
        for (offset, bytes) in patches {
            let (to, bytes) = (std::ptr::with_exposed_provenance_mut(address + *offset as usize), bytes.as_ref());
            // SAFETY: the range was checked to lie in a piece of our own mapping, which is writable now and to which
            // Rust holds no reference.
            unsafe { std::ptr::copy_nonoverlapping(bytes.as_ptr(), to, bytes.len()) };
        }
        protect(&written, libc::PROT_READ | libc::PROT_EXEC)?;
        (self.synchronize)(written);
        Ok(())
    }

    /// Frees what `install` returned. A chunk that becomes empty is unmapped, unless it is the only one.
    pub fn release(&mut self, address: usize) {
        let Some(size) = self.installed.remove(&address) else { return };
        let Some(index) = self.chunks.iter().position(|chunk| chunk.addresses().contains(&address)) else { return };
        self.chunks[index].give_back(address, size);
        if self.chunks.len() > 1 && self.installed.range(self.chunks[index].addresses()).next().is_none() {
            self.chunks.remove(index);
        }
    }
}

/// Changes the protection of the pages that hold a range of a chunk.
fn protect(range: &Range<usize>, protection: libc::c_int) -> io::Result<()> {
    // SAFETY: `sysconf` has no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let start = range.start / page * page;
    // SAFETY: chunks are whole pages, so these hold only this engine's code, none of which runs during the call.
    match unsafe { libc::mprotect(std::ptr::with_exposed_provenance_mut(start), range.end - start, protection) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn released_neighbours_merge_and_are_reused() {
        let mut memory = CodeMemory::new(|_| {});
        let [a, b, c, d] = [(); 4].map(|()| memory.install(&[1; 100]).unwrap());
        [a, c, b].into_iter().for_each(|address| memory.release(address));
        assert_eq!(memory.install(&[2; 3 * 128]).unwrap(), a);
        assert_eq!(memory.install(&[3]).unwrap(), d + 128);
    }

    #[test]
    fn an_empty_chunk_is_unmapped() {
        let mut memory = CodeMemory::new(|_| {});
        memory.install(&[1]).unwrap();
        let large = memory.install(&vec![1; 2 * CHUNK_SIZE + 1]).unwrap();
        assert_eq!(memory.chunks.len(), 2);
        memory.release(large);
        assert_eq!(memory.chunks.len(), 1);
    }

    #[test]
    fn a_patch_must_lie_within_its_code() {
        let mut memory = CodeMemory::new(|_| {});
        let address = memory.install(&[1; 64]).unwrap();
        assert!(memory.patch(address, &[(62, [2; 2])]).is_ok());
        assert!(memory.patch(address, &[(63, [2; 2])]).is_err());
        assert!(memory.patch(address + 1, &[(0, [2])]).is_err());
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn installed_code_is_not_writable() {
        let mut memory = CodeMemory::new(|_| {});
        let address = memory.install(&[1; 64]).unwrap();
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let permissions = maps.lines().find_map(|line| {
            let (range, rest) = line.split_once(' ')?;
            let (start, end) = range.split_once('-')?;
            let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
            range.contains(&address).then_some(&rest[..3])
        });
        assert_eq!(permissions, Some("r-x"));
    }
}
