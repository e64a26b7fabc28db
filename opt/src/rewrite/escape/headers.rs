//! Virtual objects at a loop's header.
//!
//! The loop is copied in the hope that each object comes round virtual and unchanged. The back edge is then matched
//! against the header: it may bring other objects, as long as they correspond one to one. A mismatch teaches that a
//! field needs a parameter, or that an object must be allocated before the loop, and the loop is copied again. Lessons
//! are kept, so an inner loop does not learn them anew each time that its outer loop is copied.

use std::rc::Rc;

use perigord_graph::{Block, Value};
use rustc_hash::FxHashSet;

use super::{Content, Field, Object};
use crate::rewrite::{Edge, Path, Rewriter};

/// After this many attempts at a loop, every object is allocated before it.
const MAX_ATTEMPTS: u32 = 6;

/// What has been learned, by old header and old allocation.
#[derive(Default)]
pub(super) struct Lessons {
    hopeless: FxHashSet<Block>,
    real: FxHashSet<(Block, Value)>,
    varying: FxHashSet<(Block, Value, u32)>,
}

/// The state of matching one back edge.
struct Matching {
    old_header: Block,
    /// Pairs of an object at the header and the one that takes its place.
    pairs: Vec<(u32, u32)>,
    failed: bool,
    allocated: bool,
}

impl Rewriter<'_> {
    /// Before a loop, drops the dead objects and allocates those that cannot stay virtual.
    pub(in crate::rewrite) fn prepare_objects(&mut self, old_header: Block, entry: &mut Edge, attempt: u32) {
        if !self.escape.is_on {
            return;
        }
        if attempt >= MAX_ATTEMPTS {
            self.escape.lessons.hopeless.insert(old_header);
        }
        let mut roots = self.pinned(old_header, &entry.path);
        roots.extend(entry.arguments.iter().filter_map(|&argument| Some(self.address_in(argument)?.0)));
        self.keep_reachable(&mut entry.path, roots);
        let path = &mut entry.path;
        for index in 0..path.objects.slots.len() {
            let (slot, lessons) = (&path.objects.slots[index], &self.escape.lessons);
            if let Content::Virtual(object) = &slot.content
                && (lessons.hopeless.contains(&old_header) || lessons.real.contains(&(old_header, object.site)))
            {
                let address = self.address(slot.name, 0);
                self.materialize(path, address);
            }
        }
        entry.arguments.iter_mut().for_each(|argument| *argument = self.settled(path, *argument));
        for index in 0..path.objects.slots.len() {
            let Content::Virtual(object) = &path.objects.slots[index].content else { continue };
            if object.fields.iter().any(|field| self.address_in(field.value).is_some()) {
                let fields =
                    object.fields.iter().map(|&field| Field { value: self.settled(path, field.value), ..field });
                path.objects.slots[index].content =
                    Content::Virtual(Rc::new(Object { fields: fields.collect(), ..**object }));
            }
        }
        self.flush_charge(path);
    }

    /// The objects that values from before the loop still point to.
    fn pinned(&self, old_header: Block, path: &Path) -> Vec<u32> {
        let position = self.cfg.position(old_header);
        path.objects.slots.iter().filter(|slot| slot.live_until >= position).map(|slot| slot.name).collect()
    }

    /// Gives a parameter to each field that is known to vary. Returns the pinned objects.
    pub(in crate::rewrite) fn carry_objects(&mut self, old_header: Block, before: Block, path: &mut Path) -> Vec<u32> {
        for slot in &mut path.objects.slots {
            let Content::Virtual(object) = &mut slot.content else { continue };
            for index in 0..object.fields.len() {
                let Field { offset, value, .. } = object.fields[index];
                if self.address_in(value).is_none()
                    && self.escape.lessons.varying.contains(&(old_header, object.site, offset))
                {
                    Rc::make_mut(object).fields[index].value =
                        self.carry(path.block, before, value, self.out.kind(value));
                }
            }
        }
        self.pinned(old_header, path)
    }

    /// Makes the back edge's arguments real where the header's are. Returns what it passes for the fields that have
    /// parameters, or nothing if it does not match.
    pub(in crate::rewrite) fn match_objects(
        &mut self,
        old_header: Block,
        start: &Edge,
        latch: &mut Edge,
        pinned: &[u32],
    ) -> Option<Vec<Value>> {
        if !self.escape.is_on {
            return Some(Vec::new());
        }
        loop {
            let mut matching = Matching { old_header, pairs: Vec::new(), failed: false, allocated: false };
            for &name in pinned.iter().filter(|&&name| start.path.objects.get(name).is_some()) {
                let address = self.address(name, 0);
                self.match_value(&mut matching, &start.path, address, &mut latch.path, address);
            }
            for (&first, next) in start.arguments.iter().zip(&mut latch.arguments) {
                *next = self.match_value(&mut matching, &start.path, first, &mut latch.path, *next);
            }
            let mut passed = Vec::new();
            let mut done = 0;
            while let Some(&(name, successor)) = matching.pairs.get(done) {
                done += 1;
                let (Some(first), Some(next)) =
                    (start.path.objects.get(name), latch.path.objects.get(successor).cloned())
                else {
                    continue;
                };
                for (field, next) in first.fields.iter().zip(&next.fields) {
                    let value = self.match_value(&mut matching, &start.path, field.value, &mut latch.path, next.value);
                    if self.address_in(field.value).is_some() {
                        continue;
                    }
                    if self.out.block_of(field.value) == start.path.block {
                        passed.push((field.value, value));
                    } else if !self.is_same_word(latch.path.block, field.value, value) {
                        self.escape.lessons.varying.insert((old_header, first.site, field.offset));
                        matching.failed = true;
                    }
                }
            }
            if matching.failed {
                return None;
            }
            if !matching.allocated {
                passed.sort_unstable();
                return Some(passed.into_iter().map(|(_, value)| value).collect());
            }
        }
    }

    fn is_same_word(&self, block: Block, a: Value, b: Value) -> bool {
        a == b || self.out.known(block, a).is_some_and(|bits| self.out.known(block, b) == Some(bits))
    }

    /// Matches a value on the back edge with the one at the header, and returns it as it must be passed.
    fn match_value(
        &mut self,
        matching: &mut Matching,
        header: &Path,
        first: Value,
        latch: &mut Path,
        next: Value,
    ) -> Value {
        let successor = self.virtual_in(latch, next);
        let Some((name, offset)) = self.address_in(first) else {
            matching.allocated |= successor.is_some();
            return self.materialize(latch, next);
        };
        let object = header.objects.get(name).expect("a header's addresses are of virtual objects");
        if let Some((successor, _)) = successor.filter(|&(_, at)| at == offset) {
            match matching.pairs.iter().find(|pair| pair.0 == name || pair.1 == successor) {
                Some(&pair) if pair == (name, successor) => return next,
                None if latch.objects.get(successor).is_some_and(|next| next.has_layout_of(object)) => {
                    matching.pairs.push((name, successor));
                    return next;
                }
                _ => {}
            }
        }
        self.escape.lessons.real.insert((matching.old_header, object.site));
        matching.failed = true;
        next
    }
}
