//! The compiled patterns of one engine. Sites share them, since patterns are often passed as arguments.
//!
//! A small table finds a recent pattern by the address of its text, and a large one finds the others by their bytes. When
//! that is full, a newcomer displaces entries at random. So the share of hits falls gradually as a program uses more patterns.

use std::cell::{Cell, OnceCell, RefCell};
use std::hash::BuildHasher;
use std::rc::Rc;

use indexmap::IndexMap;
use perigord_runtime::{Gc, OutsideBytes, Str, Thread, Trace};

use super::Pattern;

const RECENT: usize = 128;
/// A longer text is not held among the recent ones.
const MAX_RECENT_LENGTH: usize = 1024;
/// What the large table may take, in bytes.
const MAX_FOOTPRINT: usize = 16 << 20;
/// Under a limit on memory, it takes at most one part in this many.
const LIMIT_SHARE: usize = 16;
/// Once it has this many patterns it admits only one in so many, so those that are used once mostly pass it by.
const ADMITTED_AT_ONCE: usize = 256;
const ADMITS_ONE_IN: usize = 8;

type Slot = RefCell<Option<(Gc<Str>, Rc<Pattern>)>>;

#[derive(Default, Trace)]
pub struct PatternCache {
    /// Many engines never match a pattern.
    recent: OnceCell<Box<[Slot; RECENT]>>,
    /// They refer to no object, so the collector need not visit each.
    #[untraced]
    known: RefCell<IndexMap<Box<[u8]>, Rc<Pattern>, foldhash::fast::RandomState>>,
    footprint: Cell<usize>,
    counted: OutsideBytes,
    draws: Cell<u64>,
}

impl PatternCache {
    #[inline(always)]
    fn slot(&self, text: Gc<Str>) -> &Slot {
        let recent = self.recent.get_or_init(|| Box::new([const { RefCell::new(None) }; RECENT]));
        &recent[text.address() / size_of::<usize>() % RECENT]
    }

    /// The pattern, if it has been used lately.
    #[inline(always)]
    pub fn recent(&self, text: Gc<Str>) -> Option<Rc<Pattern>> {
        self.slot(text).borrow().as_ref().filter(|(cached, _)| *cached == text).map(|(_, pattern)| pattern.clone())
    }

    /// Finds or compiles the pattern. None if [there is no room](Thread::has_room).
    #[inline(never)]
    pub fn get(&self, thread: &Thread, text: Gc<Str>) -> Option<Rc<Pattern>> {
        let known = self.known.borrow().get(text.bytes()).cloned();
        let pattern = known.or_else(|| self.compile(thread, text.bytes()))?;
        if text.len() <= MAX_RECENT_LENGTH {
            self.slot(text).replace(Some((text, pattern.clone())));
        }
        Some(pattern)
    }

    fn compile(&self, thread: &Thread, text: &[u8]) -> Option<Rc<Pattern>> {
        let pattern = thread.has_room(Pattern::most_bytes(text.len())).then(|| Rc::new(Pattern::new(text)))?;
        pattern.charge(thread);
        let mut known = self.known.borrow_mut();
        if known.len() >= ADMITTED_AT_ONCE && self.draw(ADMITS_ONE_IN) != 0 {
            return Some(pattern);
        }
        let most = thread.limits().memory.map_or(MAX_FOOTPRINT, |limit| MAX_FOOTPRINT.min(limit / LIMIT_SHARE));
        let size = text.len() + pattern.footprint();
        if size <= most {
            let mut footprint = self.footprint.get() + size;
            while footprint > most {
                let index = self.draw(known.len());
                let (text, pattern) = known.swap_remove_index(index).expect("the excess is that of some entry");
                footprint -= text.len() + pattern.footprint();
            }
            known.insert(text.into(), pattern.clone());
            self.footprint.set(footprint);
            self.counted.set(thread, footprint);
        }
        Some(pattern)
    }

    /// An arbitrary number below the limit, which is the same in every run.
    fn draw(&self, limit: usize) -> usize {
        self.draws.update(|draws| draws + 1);
        foldhash::quality::FixedState::default().hash_one(self.draws.get()) as usize % limit
    }
}
