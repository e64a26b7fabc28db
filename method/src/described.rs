//! Functions are described by code, at first need. As statics, the descriptions would be tens of thousands of pointers
//! for the loader to relocate at every start.

use std::sync::atomic::{AtomicPtr, Ordering};

use crate::reflect::TypeFn;
use crate::{Body, MethodInfo, Shim};

/// A program that compiles much describes one or two thousand functions.
const CHAINS: usize = 1024;

struct Link {
    key: [usize; 2],
    info: MethodInfo,
    next: AtomicPtr<Link>,
}

/// Links are only ever appended. There is no lock, which a `fork` could leave held.
static DESCRIBED: [AtomicPtr<Link>; CHAINS] = [const { AtomicPtr::new(std::ptr::null_mut()) }; CHAINS];

/// What `describe` returns, at the same address every time.
#[doc(hidden)]
#[inline(always)]
pub fn described(describe: fn() -> MethodInfo) -> &'static MethodInfo {
    // Without a compiler nothing asks, and so the linker drops every shadow and shim.
    if cfg!(any(feature = "graphs", debug_assertions)) { look_up(describe) } else { no_graphs() }
}

#[cold]
#[inline(never)]
fn no_graphs() -> ! {
    panic!("a release build has method graphs only with a compiler")
}

#[inline(never)]
fn look_up(describe: fn() -> MethodInfo) -> &'static MethodInfo {
    interned([describe as usize, 0], &describe)
}

/// The same, for a description that follows from an address and a number.
pub(crate) fn interned(key: [usize; 2], describe: &dyn Fn() -> MethodInfo) -> &'static MethodInfo {
    let mut slot = &DESCRIBED[key[0] / 16 % CHAINS];
    loop {
        // SAFETY: a link is complete before it is published, and is never freed.
        match unsafe { slot.load(Ordering::Acquire).as_ref() } {
            Some(link) if link.key == key => return &link.info,
            Some(link) => slot = &link.next,
            None => append(slot, key, describe()),
        }
    }
}

#[cold]
fn append(slot: &AtomicPtr<Link>, key: [usize; 2], info: MethodInfo) {
    let link = Box::into_raw(Box::new(Link { key, info, next: AtomicPtr::default() }));
    if slot.compare_exchange(std::ptr::null_mut(), link, Ordering::Release, Ordering::Relaxed).is_err() {
        // SAFETY: another thread came first, so nothing else has seen this link.
        drop(unsafe { Box::from_raw(link) });
    }
}

impl MethodInfo {
    /// The parameters come by value, since a reference to them would be promoted to a static.
    #[doc(hidden)]
    #[inline(never)]
    pub fn new<const N: usize>(
        name: &'static str,
        file: &'static str,
        line: u32,
        shim: Shim,
        body: Body,
        parameters: [TypeFn; N],
        result: TypeFn,
    ) -> MethodInfo {
        MethodInfo { name, file, line, shim, body, parameters: Box::leak(Box::new(parameters)), result }
    }
}

#[cfg(test)]
mod tests {
    use crate::{conversion, to_words};

    #[test]
    fn each_function_has_one_description_on_every_thread() {
        let both = || [conversion(|word: u64| word + 1), conversion(|word: u64| word * 2)];
        let (here, there) = (both(), std::thread::spawn(both).join().unwrap());
        for ((here, there), expected) in here.into_iter().zip(there).zip([6, 10]) {
            let mut words = to_words(&5u64);
            // SAFETY: the function takes one word, and gives one.
            unsafe { (here.shim)(words.as_mut_ptr()) };
            assert!(std::ptr::eq(here, there) && words == [expected]);
        }
    }
}
