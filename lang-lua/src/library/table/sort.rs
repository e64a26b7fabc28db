//! `table.sort`. The order in which it leaves equal elements is unspecified, yet programs' outputs depend on it. So
//! where ties can be told apart this is a quicksort that picks the pivots that PUC Lua picks: the median of the first,
//! middle and last elements.

use std::cell::RefCell;

use perigord_runtime::{CallNode, Closure, Frame, Gc, Meter, Object, Thread, Value, Values};

use super::list::{LENGTH, List, READ, WRITE};
use super::partition;
use crate::library::call::{Call, Fault, Outcome, ensure, work};
use crate::nodes::comparison::less_than;
use crate::semantics;
use crate::system;

/// In a range longer than this, the middle element is picked with the help of the salt.
const SALTED_RANGE: i64 = 100;
/// A split this lopsided suggests input made to defeat the pivots, and changes the salt.
const LOPSIDED: i64 = 128;

/// An order gets code of its own for a list of this length.
const MIN_COMPILED_LENGTH: i64 = 12;

/// Strings with more bytes than this in all are sorted by the loop that can be stopped.
const MAX_UNMETERED_BYTES: usize = 64 << 20;

pub fn sort(call: &Call) -> Outcome {
    let list = List::argument(call, 1, &[READ, WRITE, LENGTH])?;
    let length = list.length()?;
    if length > 1 {
        ensure(length < i32::MAX.into(), 1, "array too big")?;
        let order = call.optional(2, Call::function)?;
        let mut meter = Meter::new(call.thread);
        work(&mut meter, length as usize)?;
        if order.is_some() || list.plain().and_then(|table| sort_alike(call.thread, table)).is_none() {
            let frame = call.frame()?;
            let pivot = frame.top();
            (0..3).for_each(|_| frame.push(Value::NIL));
            let site = CallNode::new(0);
            let is_worth_code = length >= MIN_COMPILED_LENGTH && list.plain().is_some();
            let partition = order.filter(|_| is_worth_code).and_then(|order| partition::for_order(call.thread, order));
            let sorter = Sorter { list, order, partition, site: &site, frame, pivot, meter: RefCell::new(meter) };
            semantics::in_host(call.thread, || Ok(sorter.sort(1, length, 0)))??;
        }
    }
    Ok(Values::NONE)
}

/// Sorts a list of integers, of floats or of strings, whose equal elements cannot be told apart. None for any other.
fn sort_alike(thread: &Thread, table: Gc<Object>) -> Option<()> {
    let elements = || (1..=table.length() as i64).map(|index| table.get_int(index));
    let store = |(index, value)| table.set_int(thread, index, value);
    if let Some(mut integers) = elements().map(Value::as_int).collect::<Option<Vec<_>>>() {
        integers.sort_unstable();
        (1..).zip(integers.into_iter().map(Value::int)).for_each(store);
    } else if let Some(mut strings) = elements().map(Value::as_str).collect::<Option<Vec<_>>>() {
        let bytes = strings.iter().map(|string| string.len()).sum();
        if bytes > MAX_UNMETERED_BYTES || !thread.allows(bytes) {
            return None;
        }
        strings.sort_unstable_by(|left, right| left.bytes().cmp(right.bytes()));
        (1..).zip(strings.into_iter().map(Value::str)).for_each(store);
    } else {
        let is_ordered = |float: &f64| !float.is_nan() && float.to_bits() != (-0.0f64).to_bits();
        let mut floats = elements().map(|value| value.as_float().filter(is_ordered)).collect::<Option<Vec<_>>>()?;
        floats.sort_unstable_by(f64::total_cmp);
        (1..).zip(floats.into_iter().map(Value::float)).for_each(store);
    }
    Some(())
}

struct Sorter<'a> {
    list: List<'a>,
    order: Option<Gc<Closure>>,
    /// The order keeps it alive.
    partition: Option<Gc<Closure>>,
    /// The collector does not see it, so it may only learn of the order, which is held, and only if that has no node.
    site: &'a CallNode,
    frame: &'a Frame,
    /// The slot that holds the pivot. The next two hold the elements that may be swapped.
    pivot: usize,
    meter: RefCell<Meter<'a>>,
}

impl Sorter<'_> {
    /// Recursion takes the smaller side, so it is at most 31 deep.
    fn sort(&self, mut low: i64, mut high: i64, mut salt: u32) -> Outcome<()> {
        while low < high {
            self.order_pair(low, high, false)?;
            if high - low == 1 {
                break;
            }
            let quarter = (high - low) / 4;
            let is_salted = high - low >= SALTED_RANGE && salt != 0;
            let middle = if is_salted { low + quarter + i64::from(salt) % (2 * quarter) } else { (low + high) / 2 };
            if !self.order_pair(middle, low, true)? {
                // The middle element is still held.
                let (held, last) = (self.frame.get(self.pivot + 1), self.hold(2, high)?);
                if self.precedes(last, held)? {
                    self.swap(middle, high)?;
                }
            }
            if high - low == 2 {
                break;
            }
            let split = self.partition(low, middle, high)?;
            let smaller = (split - low).min(high - split);
            if split - low < high - split {
                self.sort(low, split - 1, salt)?;
                low = split + 1;
            } else {
                self.sort(split + 1, high, salt)?;
                high = split - 1;
            }
            if (high - low) / LOPSIDED > smaller {
                // A count of steps must repeat, and bounds the harm of such input too.
                let counts_steps = self.frame.thread().limits().steps.is_some();
                salt = if counts_steps {
                    salt.wrapping_mul(0x9e37_79b9).wrapping_add(high as u32)
                } else {
                    system::entropy() as u32
                };
            }
        }
        Ok(())
    }

    /// Returns where the pivot ends. The elements at the two ends stop the scans, if the order is a valid one.
    fn partition(&self, low: i64, middle: i64, high: i64) -> Outcome<i64> {
        let (pivot, left, right, last) = (self.hold(1, middle)?, low + 1, high - 2, high - 1);
        self.frame.set(self.pivot, pivot);
        self.hold(2, last)?;
        self.swap(middle, last)?;
        let split = match self.order.zip(self.partition) {
            Some((order, partition)) => {
                let [left, right, last] = [left, right, last].map(Value::int);
                let arguments = [Value::function(order), self.list.value, pivot, left, right, last];
                let results = self.frame.thread().call(partition, &arguments)?;
                self.frame.set(self.pivot + 1, results.get(1));
                results.first().as_int()
            }
            None => self.cross(pivot, left, right, last)?,
        };
        let split = split.ok_or_else(|| Fault::new("invalid order function for sorting"))?;
        self.list.set(last, self.frame.get(self.pivot + 1))?;
        self.list.set(split, pivot)?;
        Ok(split)
    }

    /// What [`partition::for_order`] does, for any list and order. The element at the split is the first that is held.
    fn cross(&self, pivot: Value, mut left: i64, mut right: i64, last: i64) -> Outcome<Option<i64>> {
        loop {
            while self.precedes(self.hold(1, left)?, pivot)? {
                if left == last {
                    return Ok(None);
                }
                left += 1;
            }
            while self.precedes(pivot, self.hold(2, right)?)? {
                if right < left {
                    return Ok(None);
                }
                right -= 1;
            }
            if right < left {
                return Ok(Some(left));
            }
            self.swap(left, right)?;
            (left, right) = (left + 1, right - 1);
        }
    }

    /// Swaps two elements if they are out of order, and says whether it did.
    fn order_pair(&self, first: i64, second: i64, is_first_later: bool) -> Outcome<bool> {
        let held = (self.hold(1, first)?, self.hold(2, second)?);
        let (later, earlier) = if is_first_later { held } else { (held.1, held.0) };
        let is_reversed = self.precedes(later, earlier)?;
        if is_reversed {
            self.swap(first, second)?;
        }
        Ok(is_reversed)
    }

    /// Reads an element, and holds it as the first or the second.
    #[inline(always)]
    fn hold(&self, place: usize, index: i64) -> Outcome<Value> {
        self.list.get(index).inspect(|&element| self.frame.set(self.pivot + place, element))
    }

    /// Writes back the two that are held, each in the other's place, whatever the order has stored there meanwhile.
    #[inline]
    fn swap(&self, first: i64, second: i64) -> Outcome<()> {
        self.list.set(first, self.frame.get(self.pivot + 2))?;
        self.list.set(second, self.frame.get(self.pivot + 1))
    }

    #[inline]
    fn precedes(&self, left: Value, right: Value) -> Outcome<bool> {
        let thread = self.frame.thread();
        Ok(match self.order {
            Some(order) if order.target().is_native() => {
                work(&mut self.meter.borrow_mut(), 1)?;
                thread.call(order, &[left, right])?.first().is_truthy()
            }
            Some(order) => {
                let window = self.frame.top();
                [Value::function(order), left, right].into_iter().for_each(|value| self.frame.push(value));
                self.site.call(self.frame, window, order, Values::NONE)?.is_truthy()
            }
            None => {
                work(&mut self.meter.borrow_mut(), 1 + left.as_str().map_or(0, |text| text.len() / 64))?;
                less_than(thread, left, right)?
            }
        })
    }
}
