use super::*;

fn memory() -> CodeMemory {
    CodeMemory::new(|_| {}).unwrap()
}

#[test]
fn released_neighbours_merge_and_are_reused() {
    let mut memory = memory();
    let [a, b, c, d] = [(); 4].map(|()| memory.install(&[1; 100]).unwrap());
    [a, c, b].into_iter().for_each(|address| memory.release(address));
    assert_eq!(memory.install(&[2; 3 * 128]).unwrap(), a);
    assert_eq!(memory.install(&[3]).unwrap(), d + 128);
}

#[test]
fn an_empty_chunk_is_unmapped() {
    let mut memory = memory();
    memory.install(&[1]).unwrap();
    let large = memory.install(&vec![1; 2 * CHUNK_SIZE + 1]).unwrap();
    assert_eq!(memory.chunks.len(), 2);
    memory.release(large);
    assert_eq!(memory.chunks.len(), 1);
}

#[test]
fn a_patch_must_lie_within_its_code() {
    let mut memory = memory();
    let address = memory.install(&[1; 64]).unwrap();
    assert!(memory.patch(address, &[(62, [2; 2])]).is_ok());
    assert!(memory.patch(address, &[(63, [2; 2])]).is_err());
    assert!(memory.patch(address + 1, &[(0, [2])]).is_err());
}

#[test]
fn code_beyond_the_limit_is_refused_until_some_is_released() {
    let mut memory = CodeMemory { limit: 2 * CHUNK_SIZE, ..memory() };
    let half = vec![1; CHUNK_SIZE / 2];
    let pieces = [(); 4].map(|()| memory.install(&half).unwrap());
    assert_eq!(memory.install(&[1]).unwrap_err().to_string(), "the limit of 2 MiB is reached");
    memory.release(pieces[2]);
    assert_eq!(memory.install(&half).unwrap(), pieces[2]);
}

#[test]
fn pieces_of_any_size_that_come_and_go_take_no_more_chunks() {
    let (mut memory, mut live, mut seed) = (memory(), Vec::new(), 1u64);
    let mut below = |bound: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % bound
    };
    // Over 30 MB pass through, of which about 0.6 are alive at a time.
    for _ in 0..5000 {
        let largest = 100 << below(10);
        let size = 1 + below(largest) + below(4000);
        live.push(memory.install(&vec![1; size]).unwrap());
        if live.len() > 80 {
            memory.release(live.swap_remove(below(81)));
        }
        assert!(memory.chunks.len() <= 2);
    }
}

#[test]
fn the_instruction_cache_is_told_of_all_that_was_written() {
    thread_local!(static TOLD: std::cell::RefCell<Vec<(usize, Vec<u8>)>> = Default::default());
    let tell = |code: &[u8]| TOLD.with_borrow_mut(|told| told.push((code.as_ptr() as usize, code.to_vec())));
    let mut memory = CodeMemory::new(tell).unwrap();
    let address = memory.install(&[1; 8]).unwrap();
    memory.patch(address, &[(6, [3]), (2, [2])]).unwrap();
    assert_eq!(TOLD.take(), [(address, vec![1; 8]), (address + 2, vec![2, 1, 1, 1, 3])]);
}

#[cfg(target_os = "linux")]
fn permissions(address: usize) -> Option<String> {
    std::fs::read_to_string("/proc/self/maps").unwrap().lines().find_map(|line| {
        let (range, rest) = line.split_once(' ')?;
        let (start, end) = range.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        range.contains(&address).then(|| rest[..3].to_owned())
    })
}

#[test]
#[cfg(target_os = "linux")]
fn installed_code_is_not_writable() {
    let mut memory = memory();
    assert_eq!(permissions(memory.install(&[1; 64]).unwrap()).unwrap(), "r-x");
}

/// qemu-user has no seccomp filters.
#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_refusal_of_executable_memory_harms_no_installed_code() {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W};

    /// Has this thread's `mprotect` fail whenever it asks for `PROT_EXEC`.
    fn give_up_executable_memory() {
        let step = |code: u32, k: u32, skipped_if_false| libc::sock_filter {
            code: code as u16,
            jt: 0,
            jf: skipped_if_false,
            k,
        };
        let arguments = std::mem::offset_of!(libc::seccomp_data, args) as u32;
        let mut filter = [
            step(BPF_LD | BPF_W | BPF_ABS, std::mem::offset_of!(libc::seccomp_data, nr) as u32, 0),
            step(BPF_JMP | BPF_JEQ, libc::SYS_mprotect as u32, 3),
            step(BPF_LD | BPF_W | BPF_ABS, arguments + 2 * 8, 0),
            step(BPF_JMP | BPF_JSET, libc::PROT_EXEC as u32, 1),
            step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EACCES as u32, 0),
            step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
        ];
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        // SAFETY: the kernel copies the program during the call, and both settings bind only this thread.
        unsafe {
            assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize), 0);
            assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER as usize, &raw const program), 0);
        }
    }

    let test = || {
        let (unused, mut early) = (memory(), memory());
        let address = early.install(&[1; 64]).unwrap();
        give_up_executable_memory();
        assert!(CodeMemory::new(|_| {}).is_err());
        for mut memory in [unused, early] {
            assert_eq!(memory.install(&[2; 64]).unwrap_err().kind(), io::ErrorKind::PermissionDenied);
            assert_eq!(permissions(address).unwrap(), "r-x");
        }
    };
    std::thread::spawn(test).join().unwrap();
}
