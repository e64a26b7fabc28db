//! The contents of a virtual object.
//!
//! Fields are sorted by offset, wider ones first. Two fields are disjoint, or else the later one lies inside the earlier
//! one and overrides those bytes, as a flag byte does in a header word. Words are little-endian.

use std::cmp::Reverse;

use perigord_graph::{Alias, BinaryOp, Block, Op, Value, Width};

use crate::Builder;

#[derive(Clone, Copy)]
pub(super) struct Field {
    pub offset: u32,
    pub width: Width,
    pub alias: Alias,
    pub value: Value,
}

impl Field {
    pub fn key(&self) -> (u32, Reverse<usize>) {
        (self.offset, Reverse(self.width.bytes()))
    }

    fn end(&self) -> u32 {
        self.offset + self.width.bytes() as u32
    }

    fn covers(&self, offset: u32, end: u32) -> bool {
        self.offset <= offset && end <= self.end()
    }
}

#[derive(Clone)]
pub(super) struct Object {
    /// The old allocation. It names the object in what is learned about loops.
    pub site: Value,
    pub size: u32,
    pub fields: Vec<Field>,
}

impl Object {
    /// Returns false, with nothing changed, for a store that is not aligned.
    pub fn write(&mut self, field: Field) -> bool {
        if !field.offset.is_multiple_of(field.width.bytes() as u32) {
            return false;
        }
        let start = self.fields.partition_point(|other| other.key() < field.key());
        let covered = self.fields[start..].iter().take_while(|other| other.end() <= field.end()).count();
        self.fields.splice(start..start + covered, [field]);
        true
    }

    /// What a load gives, unless that is part of a virtual address, or a mixture that is not constant. A word may come
    /// back in either kind.
    pub fn read(&self, out: &mut Builder, block: Block, offset: u32, width: Width) -> Option<Value> {
        let end = offset + width.bytes() as u32;
        let first = self.fields.partition_point(|field| field.offset < offset & !7);
        let near = self.fields[first..].iter().take_while(|field| field.offset < end);
        let overlapping = near.filter(|field| offset < field.end());
        match overlapping.clone().last() {
            Some(field) if field.covers(offset, end) && width.bytes() == 8 => Some(field.value),
            Some(field) if field.covers(offset, end) => {
                if matches!(out.graph().ops[field.value], Op::Virtual { .. }) {
                    return None;
                }
                let shifted = out.binary_with(block, BinaryOp::Shr, field.value, u64::from(offset - field.offset) * 8);
                Some(out.as_loaded(block, shifted, width))
            }
            _ => {
                let mut bytes = [0; 8];
                for field in overlapping {
                    let stored = out.known(block, field.value)?.to_le_bytes();
                    for at in field.offset.max(offset)..field.end().min(end) {
                        bytes[(at - offset) as usize] = stored[(at - field.offset) as usize];
                    }
                }
                Some(out.word(width.extend(u64::from_le_bytes(bytes))))
            }
        }
    }

    /// Makes a field like `like` explicit, without changing what the object holds. Returns whether that could be done.
    pub fn include(&mut self, out: &mut Builder, like: &Field) -> bool {
        let index = match self.fields.binary_search_by_key(&like.key(), Field::key) {
            Ok(index) => return self.fields[index].alias == like.alias,
            Err(index) => index,
        };
        let around = self.fields[..index].iter().rev().find(|field| field.covers(like.offset, like.end()));
        let bits = around
            .map_or(Some(0), |field| Some(out.graph().as_constant(field.value)? >> ((like.offset - field.offset) * 8)));
        bits.map(|bits| self.fields.insert(index, Field { value: out.word(like.width.extend(bits)), ..*like }))
            .is_some()
    }

    pub fn has_layout_of(&self, other: &Object) -> bool {
        let layout = |field: &Field| (field.key(), field.alias);
        self.size == other.size && self.fields.iter().map(layout).eq(other.fields.iter().map(layout))
    }
}
