//! Gives each distinct name or literal of a chunk one id, so that the resolver compares integers.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::tree::StringId;

/// Ordinary code has a new string for about this many bytes, until it starts to repeat itself.
const SOURCE_BYTES_PER_STRING: usize = 24;
const MAX_EXPECTED_STRINGS: usize = 400;

/// Strings, end to end.
#[derive(Debug, Default)]
pub struct Texts {
    bytes: Vec<u8>,
    /// Where each starts, and where the last one ends.
    bounds: Vec<usize>,
}

impl Texts {
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    #[inline]
    pub fn get(&self, id: StringId) -> &[u8] {
        let index = id.0 as usize;
        &self.bytes[self.bounds[index]..self.bounds[index + 1]]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.bounds.windows(2).map(|bounds| &self.bytes[bounds[0]..bounds[1]])
    }

    pub(super) fn footprint(&self) -> usize {
        self.bytes.len() + size_of_val(&self.bounds[..])
    }
}

pub(super) struct Strings {
    key: RandomState,
    /// The hash is kept beside the id, so that growing touches no text.
    ids: HashTable<(u32, StringId)>,
    texts: Texts,
}

fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Strings {
    pub(super) fn for_source_of(length: usize) -> Self {
        let count = (length / SOURCE_BYTES_PER_STRING).clamp(14, MAX_EXPECTED_STRINGS);
        let mut texts = Texts { bytes: Vec::with_capacity(8 * count), bounds: Vec::with_capacity(count + 1) };
        texts.bounds.push(0);
        Strings { key: RandomState::default(), ids: HashTable::with_capacity(count), texts }
    }

    pub(super) fn intern(&mut self, text: &[u8]) -> StringId {
        let mut hasher = self.key.build_hasher();
        hasher.write(text);
        let (hash, texts) = (hasher.finish() as u32, &mut self.texts);
        let matches = |&(other, id): &(u32, StringId)| other == hash && texts.get(id) == text;
        match self.ids.entry(spread(hash), matches, |&(hash, _)| spread(hash)) {
            Entry::Occupied(entry) => entry.get().1,
            Entry::Vacant(entry) => {
                let id = StringId(texts.len() as u32);
                texts.bytes.extend_from_slice(text);
                texts.bounds.push(texts.bytes.len());
                entry.insert((hash, id));
                id
            }
        }
    }

    pub(super) fn text(&self, id: StringId) -> &[u8] {
        self.texts.get(id)
    }

    pub(super) fn footprint(&self) -> usize {
        self.texts.footprint() + self.ids.allocation_size()
    }

    pub(super) fn into_texts(self) -> Texts {
        self.texts
    }
}
