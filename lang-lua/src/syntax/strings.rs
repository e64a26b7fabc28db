//! Gives each distinct name or literal of a chunk one id, so that the resolver compares integers.

use std::borrow::Cow;

use foldhash::HashMap;

use super::tree::StringId;

#[derive(Default)]
pub(super) struct Strings<'a> {
    ids: HashMap<Cow<'a, [u8]>, StringId>,
    texts: Vec<Box<[u8]>>,
}

impl<'a> Strings<'a> {
    pub(super) fn intern(&mut self, text: impl Into<Cow<'a, [u8]>>) -> StringId {
        *self.ids.entry(text.into()).or_insert_with_key(|text| {
            self.texts.push(Box::from(&**text));
            StringId(self.texts.len() as u32 - 1)
        })
    }

    pub(super) fn text(&self, id: StringId) -> &[u8] {
        &self.texts[id.0 as usize]
    }

    pub(super) fn into_texts(self) -> Vec<Box<[u8]>> {
        self.texts
    }
}
