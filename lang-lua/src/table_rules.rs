//! What Lua decides about the runtime's objects: which floats are integer keys, what `__mode` means, and which border is
//! the length of a table with holes.
//!
//! Any border would be right, but programs that copy a list with nils in it count on the one that PUC Lua finds, which
//! follows from how its array part grows. Reading the length must stay one load, so the elements are extended over the
//! holes when a key is added after them.

use perigord_runtime::{Object, ObjectRules, Thread, Value, Weakness};

/// Up to this key, the growth of PUC Lua's table is replayed.
const MAX_REPLAYED_KEY: usize = u64::BITS as usize;
/// Beyond it, only a key this near to the elements can extend them.
const MAX_GAP: usize = 8;
const MAX_SEARCHED_KEY: usize = 1 << 31;

pub(crate) fn table_rules() -> ObjectRules {
    let mut rules = ObjectRules::default();
    (rules.float_key, rules.weakness, rules.added_sparse_key) = (Value::integer_if_exact, weakness, span_holes);
    rules
}

fn weakness(mode: Value) -> Weakness {
    // Reading a long string would be work that no limit counts. PUC Lua ignores one too.
    let mode = mode.as_str().filter(|mode| mode.is_short());
    let letters = mode.as_ref().map_or(&[][..], |mode| mode.bytes());
    let has = |letter| letters.iter().take_while(|&&byte| byte != 0).any(|&byte| byte == letter);
    Weakness { keys: has(b'k'), values: has(b'v') }
}

fn span_holes(thread: &Thread, table: &Object, key: usize) {
    let (length, declared) = (table.length(), table.declared_length());
    if key > MAX_REPLAYED_KEY.max(length + MAX_GAP).max(declared) {
        return;
    }
    let entries = length + table.hashed_entries();
    let is_dense = 2 * entries > key;
    let has = |key: usize| !table.get_int(key as i64).is_nil();
    let border = if key <= length || key > declared && !is_dense {
        return;
    } else if key <= declared {
        border(declared, has)
    } else if key <= MAX_REPLAYED_KEY {
        let Some(keys) = keys_up_to(table, key) else { return };
        border(array_size(keys, declared), |key| key <= MAX_REPLAYED_KEY && keys >> (key - 1) & 1 != 0)
    } else if 2 * entries > key.next_power_of_two() {
        border(key.next_power_of_two(), has)
    } else {
        return;
    };
    // A search may leap over any number of holes, for which the elements should not grow.
    if border <= declared.max(key) {
        table.extend_elements(thread, border);
    }
}

/// A bit for each positive key. None if one is above `last`, or if they are among too many others to look for.
fn keys_up_to(table: &Object, last: usize) -> Option<u64> {
    let sparse = (table.hashed_entries() <= MAX_REPLAYED_KEY).then(|| table.sparse_keys())?;
    let mut keys = sparse.chain((1..=table.length()).filter(|&key| !table.get_int(key as i64).is_nil()));
    keys.try_fold(0, |keys, key| (key <= last).then(|| keys | 1 << (key - 1)))
}

/// The size of PUC Lua's array part, once these keys have been added in order. Whenever its hash part is full, it takes
/// the largest power of two that is more than half used.
fn array_size(keys: u64, mut size: usize) -> usize {
    let count_to = |key: usize| (keys << (MAX_REPLAYED_KEY - key)).count_ones() as usize;
    let (mut unseen, mut free_entries) = (keys, 0);
    while unseen != 0 {
        let key = unseen.trailing_zeros() as usize + 1;
        unseen &= unseen - 1;
        if key <= size {
            continue;
        }
        if free_entries > 0 {
            free_entries -= 1;
            continue;
        }
        let mut sizes = (0..=key.next_power_of_two().ilog2()).rev().map(|power| 1 << power);
        size = sizes.find(|&size| 2 * count_to(key.min(size)) > size).unwrap_or(0);
        let hashed = count_to(key) - if size == 0 { 0 } else { count_to(key.min(size)) };
        free_entries = if hashed == 0 { 0 } else { hashed.next_power_of_two() - hashed };
    }
    size
}

/// The border that PUC Lua finds with an array part of this size.
fn border(size: usize, has: impl Fn(usize) -> bool) -> usize {
    let (mut present, mut absent) = if size == 0 || has(size) { (size, size + 1) } else { (0, size) };
    if present == size {
        if !has(absent) {
            return size;
        }
        present = size.max(1);
        while present <= MAX_SEARCHED_KEY && has(2 * present) {
            present *= 2;
        }
        absent = 2 * present;
    } else if size > 1 && has(size - 1) {
        return size - 1;
    }
    while absent - present > 1 {
        let middle = present.midpoint(absent);
        if has(middle) { present = middle } else { absent = middle }
    }
    present
}
