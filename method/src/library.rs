//! The graphs that have been built, in a table that any thread can read and extend. It takes no lock, so none can be
//! held across a `fork`.

use std::sync::Arc;

use once_cell::race::OnceBox;

use crate::{MethodGraph, MethodInfo};

/// A language has about a thousand methods, and a run uses half of them.
const BUCKETS: usize = 1024;

struct Entry {
    method: usize,
    graph: Arc<MethodGraph>,
    next: OnceBox<Entry>,
}

pub struct Library {
    buckets: [OnceBox<Entry>; BUCKETS],
    /// Whether its graphs include `debug_assert!`s.
    pub(crate) keeps_assertions: bool,
}

impl Library {
    pub(crate) fn new(keeps_assertions: bool) -> Arc<Library> {
        Arc::new(Library { buckets: [const { OnceBox::new() }; BUCKETS], keeps_assertions })
    }

    /// The one that serves every engine of the process.
    pub(crate) fn shared(keeps_assertions: bool) -> Arc<Library> {
        static LIBRARIES: [OnceBox<Arc<Library>>; 2] = [const { OnceBox::new() }; 2];
        LIBRARIES[usize::from(keeps_assertions)].get_or_init(|| Box::new(Library::new(keeps_assertions))).clone()
    }

    #[inline]
    fn bucket(&self, method: usize) -> &OnceBox<Entry> {
        &self.buckets[((method as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - BUCKETS.ilog2())) as usize]
    }

    #[inline]
    pub fn get(&self, method: &'static MethodInfo) -> Option<&Arc<MethodGraph>> {
        let method = std::ptr::from_ref(method).addr();
        let mut entry = self.bucket(method).get()?;
        while entry.method != method {
            entry = entry.next.get()?;
        }
        Some(&entry.graph)
    }

    /// If another thread has been faster, its graph stays.
    pub(crate) fn insert(&self, graph: MethodGraph) -> &Arc<MethodGraph> {
        let (method, graph) = (std::ptr::from_ref(graph.info).addr(), Arc::new(graph));
        let mut link = self.bucket(method);
        loop {
            let entry = link.get_or_init(|| Box::new(Entry { method, graph: graph.clone(), next: OnceBox::new() }));
            if entry.method == method {
                return &entry.graph;
            }
            link = &entry.next;
        }
    }
}
