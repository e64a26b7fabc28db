//! Constructors that are data: a few bytes for each constant, in place of an expression and then a node.
//!
//! A table is [`Item::Open`], its fields in order, and [`Item::Close`]. A field is a constant or a table, with or without
//! a constant key before it, or else a *hole*, which stands for the next of the expression's ordinary fields. Only
//! [`Tables`] writes these bytes, so reading them checks nothing but its bounds.

use bumpalo::Bump;

use super::leb128::{from_signed, push_number, to_signed};
use super::scope::Scope;
use super::tree::{Constant, Expr, ExprKind, Field, StringId};

/// A constructor with more fields of its own is packed.
pub const MAX_PLAIN_FIELDS: usize = 120;
/// So is one with more fields in all, counting those of the constructors inside it.
const MAX_PLAIN_NESTED_FIELDS: usize = 1000;
/// A function with more constructors is a data file, and those that follow are packed unless they are in a loop.
const MAX_PLAIN_TABLES: usize = 500;
/// The most packed data of a chunk, so that a position fits in 32 bits with room to spare.
pub(super) const MAX_PACKED_BYTES: usize = 1 << 31;

const NIL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INT: u8 = 3;
const FLOAT: u8 = 4;
const STRING: u8 = 5;
const OPEN: u8 = 6;
const CLOSE: u8 = 7;
const HOLE: u8 = 8;
/// Added to the tag of a constant that is a key.
const KEY: u8 = 16;
/// Added to a tag that a line follows. Other items are on the line of the one before.
const NEW_LINE: u8 = 32;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item {
    Open { fields: usize, keyed: usize },
    Key(Constant),
    Value(Constant),
    Hole,
    Close,
}

/// Reads the items of a packed table.
pub struct Items<'a> {
    data: &'a [u8],
    at: usize,
    /// That of the latest item, unless it was a hole.
    pub line: u32,
}

impl<'a> Items<'a> {
    pub(super) fn new(data: &'a [u8], start: u32) -> Self {
        Items { data, at: start as usize, line: 0 }
    }

    #[inline(always)]
    fn byte(&mut self) -> u8 {
        self.at += 1;
        self.data[self.at - 1]
    }

    #[inline(always)]
    fn number(&mut self) -> u64 {
        let (mut number, mut shift) = (0, 0);
        loop {
            let byte = self.byte();
            number |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return number;
            }
            shift += 7;
        }
    }

    #[inline(always)]
    pub fn read(&mut self) -> Item {
        let tag = self.byte();
        if tag & NEW_LINE != 0 {
            self.line = self.number() as u32;
        }
        let constant = match tag % KEY {
            OPEN => return Item::Open { fields: self.number() as usize, keyed: self.number() as usize },
            CLOSE => return Item::Close,
            HOLE => return Item::Hole,
            FALSE => Constant::Bool(false),
            TRUE => Constant::Bool(true),
            INT => Constant::Int(to_signed(self.number())),
            FLOAT => Constant::Float(f64::from_bits(self.number().swap_bytes())),
            STRING => Constant::String(StringId(self.number() as u32)),
            _ => Constant::Nil,
        };
        if tag & KEY != 0 { Item::Key(constant) } else { Item::Value(constant) }
    }

    /// Whether the latest field was the last of its table.
    pub fn is_at_close(&self) -> bool {
        self.data[self.at] % KEY == CLOSE
    }
}

/// What decides whether the constructors of one function are packed.
#[derive(Default)]
pub(super) struct Census {
    tables: usize,
    fields: usize,
    /// How many packed constructors are open.
    packing: usize,
}

/// A constructor that is being read.
pub(super) struct OpenTable {
    line: u32,
    /// Where its fields start in [`Tables::fields`]. Once it is packed, only its holes are there.
    first_field: usize,
    fields: usize,
    keyed: usize,
    /// [`Census::fields`] as it began.
    fields_before: usize,
    /// Where its items start in [`Tables::items`], once it is packed.
    first_item: Option<usize>,
    /// The line of its latest item.
    item_line: u32,
}

/// Makes the constructors of a chunk, for the parser and for the reader of binary chunks.
#[derive(Default)]
pub(super) struct Tables<'a> {
    /// Of all the open constructors, outermost first.
    fields: Vec<Field<'a>>,
    items: Vec<u8>,
    /// The packed constructors that are complete, and where the last of them starts unless it has moved to its parent.
    pub(super) data: Vec<u8>,
    latest: Option<u32>,
}

impl<'a> Tables<'a> {
    pub(super) fn packed_bytes(&self) -> usize {
        self.items.len() + self.data.len()
    }

    pub(super) fn footprint(&self) -> usize {
        size_of_val(&self.fields[..]) + self.packed_bytes()
    }

    pub(super) fn open(&self, scope: &mut Scope<'_>, line: u32) -> OpenTable {
        scope.census.tables += 1;
        let (first_field, fields_before) = (self.fields.len(), scope.census.fields);
        OpenTable { line, first_field, fields: 0, keyed: 0, fields_before, first_item: None, item_line: line }
    }

    #[inline]
    pub(super) fn add(&mut self, scope: &mut Scope<'_>, table: &mut OpenTable, field: Field<'a>) {
        scope.census.fields += 1;
        table.fields += 1;
        table.keyed += usize::from(field.key.is_some());
        if table.first_item.is_none() {
            let census = &scope.census;
            if table.fields <= MAX_PLAIN_FIELDS
                && census.fields - table.fields_before <= MAX_PLAIN_NESTED_FIELDS
                && census.packing == 0
                && (census.tables <= MAX_PLAIN_TABLES || scope.loops > 0)
            {
                return self.fields.push(field);
            }
            self.start_packing(&mut scope.census, table);
        }
        self.pack(field, &mut table.item_line);
    }

    fn start_packing(&mut self, census: &mut Census, table: &mut OpenTable) {
        census.packing += 1;
        table.first_item = Some(self.items.len());
        for field in self.fields.split_off(table.first_field) {
            self.pack(field, &mut table.item_line);
        }
    }

    pub(super) fn close(
        &mut self,
        scope: &mut Scope<'_>,
        table: OpenTable,
        end_line: u32,
        arena: &'a Bump,
    ) -> Expr<'a> {
        let fields = &*arena.alloc_slice_copy(&self.fields[table.first_field..]);
        self.fields.truncate(table.first_field);
        let kind = table.first_item.map_or(ExprKind::Table(fields), |first_item| {
            scope.census.packing -= 1;
            let start = self.data.len() as u32;
            push_open(&mut self.data, table.line, table.fields, table.keyed);
            self.data.extend_from_slice(&self.items[first_item..]);
            push_tag(&mut self.data, CLOSE, end_line, &mut { table.item_line });
            self.items.truncate(first_item);
            self.latest = Some(start);
            ExprKind::Packed { start, holes: fields }
        });
        let mut expr = Expr::new(kind, table.line);
        expr.set_use_line(end_line);
        expr
    }

    fn pack(&mut self, field: Field<'a>, line: &mut u32) {
        let is_data = match field.value.kind {
            ExprKind::Constant(_) | ExprKind::Table(_) => true,
            ExprKind::Packed { start, .. } => self.latest == Some(start),
            _ => false,
        };
        // A key that a table refuses is left to the hole, which has a site for the error.
        let is_valid = |key: &Constant| match *key {
            Constant::Float(float) => !float.is_nan(),
            other => other != Constant::Nil,
        };
        match field.key.map(|key| (key.constant().filter(is_valid), key.line)) {
            None if is_data => {}
            Some((Some(key), key_line)) if is_data => self.push_constant(KEY, key, key_line, line),
            _ => {
                self.items.push(HOLE);
                return self.fields.push(field);
            }
        }
        match field.value.kind {
            ExprKind::Constant(constant) => self.push_constant(0, constant, field.value.line, line),
            ExprKind::Table(fields) => {
                let keyed = fields.iter().filter(|field| field.key.is_some()).count();
                push_open(&mut self.items, field.value.line, fields.len(), keyed);
                *line = field.value.line;
                fields.iter().for_each(|&field| self.pack(field, line));
                push_tag(&mut self.items, CLOSE, field.value.use_line(), line);
            }
            ExprKind::Packed { start, holes } => {
                self.items.extend_from_slice(&self.data[start as usize..]);
                self.data.truncate(start as usize);
                self.fields.extend_from_slice(holes);
                // Its last line may be too far down for the expression to know, so the next item gives its own.
                (self.latest, *line) = (None, u32::MAX);
            }
            _ => unreachable!("anything else is a hole"),
        }
    }

    #[inline]
    fn push_constant(&mut self, role: u8, constant: Constant, at: u32, line: &mut u32) {
        let (tag, number) = match constant {
            Constant::Nil => (NIL, None),
            Constant::Bool(truth) => (if truth { TRUE } else { FALSE }, None),
            Constant::Int(int) => (INT, Some(from_signed(int))),
            // The low bytes of a round number are zero.
            Constant::Float(float) => (FLOAT, Some(float.to_bits().swap_bytes())),
            Constant::String(id) => (STRING, Some(id.0.into())),
        };
        push_tag(&mut self.items, tag | role, at, line);
        if let Some(number) = number {
            push_number(&mut self.items, number);
        }
    }
}

#[inline]
fn push_tag(out: &mut Vec<u8>, tag: u8, at: u32, line: &mut u32) {
    if std::mem::replace(line, at) == at {
        return out.push(tag);
    }
    out.push(tag | NEW_LINE);
    push_number(out, at.into());
}

/// It always gives its line, so that its bytes can be moved.
fn push_open(out: &mut Vec<u8>, line: u32, fields: usize, keyed: usize) {
    out.push(OPEN | NEW_LINE);
    [line.into(), fields as u64, keyed as u64].into_iter().for_each(|number| push_number(out, number));
}
