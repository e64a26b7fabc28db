//! Executable pages on Windows, as on Unix, and their unwind tables.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::ptr::{null, with_exposed_provenance, with_exposed_provenance_mut};

use windows_sys::Win32::System::Diagnostics::Debug::{
    FlushInstructionCache, IMAGE_RUNTIME_FUNCTION_ENTRY, RtlAddFunctionTable, RtlDeleteFunctionTable,
};
use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_EXECUTE_READ, PAGE_NOACCESS, PAGE_READWRITE, VirtualAlloc, VirtualFree,
    VirtualProtect,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

pub struct Mapping {
    addresses: Range<usize>,
    /// The address of each table that the system has, by that of its code.
    tables: BTreeMap<usize, usize>,
}

fn check(succeeded: bool) -> io::Result<()> {
    if succeeded { Ok(()) } else { Err(io::Error::last_os_error()) }
}

impl Mapping {
    pub fn new(length: usize) -> io::Result<Mapping> {
        // SAFETY: the system chooses addresses that are free.
        let start =
            unsafe { VirtualAlloc(null(), length, MEM_RESERVE | MEM_COMMIT, PAGE_EXECUTE_READ) }.expose_provenance();
        check(start != 0).map(|()| Mapping { addresses: start..start + length, tables: BTreeMap::new() })
    }

    pub fn addresses(&self) -> Range<usize> {
        self.addresses.clone()
    }

    /// # Safety
    /// The code is in the mapping. It ends with its table, and then the number of the table's entries.
    pub unsafe fn register(&mut self, address: usize, length: usize) {
        let end = address + length - size_of::<u32>();
        // SAFETY: the caller's promise.
        unsafe {
            let count = with_exposed_provenance::<u32>(end).read();
            let table = end - count as usize * size_of::<IMAGE_RUNTIME_FUNCTION_ENTRY>();
            if RtlAddFunctionTable(with_exposed_provenance(table), count, address as u64) {
                self.tables.insert(address, table);
            }
        }
    }

    pub fn unregister(&mut self, address: usize) {
        // SAFETY: the system has the table.
        self.tables.remove(&address).map(|table| unsafe { RtlDeleteFunctionTable(with_exposed_provenance(table)) });
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        while let Some((&address, _)) = self.tables.first_key_value() {
            self.unregister(address);
        }
        // SAFETY: the mapping is its own.
        unsafe { VirtualFree(with_exposed_provenance_mut(self.addresses.start), 0, MEM_RELEASE) };
    }
}

pub struct Writer(Mapping);

impl Writer {
    pub fn new() -> io::Result<Writer> {
        Mapping::new(1).map(Writer)
    }

    /// # Safety
    /// The range's pages are in a [`Mapping`] of the caller's, and no other thread runs them.
    pub unsafe fn write(&self, range: &Range<usize>, write: impl FnOnce()) -> io::Result<()> {
        // SAFETY: nothing uses the trial's page, and the rest is the caller's promise.
        unsafe {
            let protect = |range: &Range<usize>, protection| {
                check(VirtualProtect(with_exposed_provenance(range.start), range.len().max(1), protection, &mut 0) != 0)
            };
            protect(&self.0.addresses, PAGE_NOACCESS)?;
            protect(&self.0.addresses, PAGE_EXECUTE_READ)?;
            protect(range, PAGE_READWRITE)?;
            write();
            protect(range, PAGE_EXECUTE_READ)?;
            check(FlushInstructionCache(GetCurrentProcess(), with_exposed_provenance(range.start), range.len()) != 0)
        }
    }
}
