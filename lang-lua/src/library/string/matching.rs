//! `find`, `match`, `gmatch` and `gsub`.

use std::cell::Cell;
use std::rc::Rc;

use perigord_runtime::{Arguments, CallTarget, Closure, Frame, Gc, Intrinsic, Meter, Node, Str, Thread, Thrown, Trace};
use perigord_runtime::{Tag, Value, Values, boundary, heap_type, partial};

use super::pattern_site::{PatternSite, Searched};
use super::start_offset;
use crate::library::buffer::Buffer;
use crate::library::builtin::{Builtin, builtin, closure_over};
use crate::library::call::{Call, Fault, Outcome, ensure_allowed, ensure_room, one, work};
use crate::semantics;
use crate::state::Type;
use crate::state::library::State;
use crate::text::pattern::{Capture, Captures, Pattern, PatternError, find_plain};

#[inline(always)]
fn compiled(thread: &Thread, text: Gc<Str>) -> Outcome<Rc<Pattern>> {
    let patterns = &State::of(thread).patterns;
    patterns.recent(text).or_else(|| patterns.get(thread, text)).ok_or(Fault::NoRoom)
}

/// None if a pattern that has not been used lately is seen to fail. Counted work must not depend on the cache, so under
/// a limit every pattern is run.
#[inline(always)]
fn compiled_for(thread: &Thread, text: Gc<Str>, subject: &[u8]) -> Outcome<Option<Rc<Pattern>>> {
    match State::of(thread).patterns.recent(text) {
        None => compiled_unless_hopeless(thread, text, subject),
        pattern => Ok(pattern),
    }
}

#[inline(never)]
fn compiled_unless_hopeless(thread: &Thread, text: Gc<Str>, subject: &[u8]) -> Outcome<Option<Rc<Pattern>>> {
    let is_hopeless = !thread.counts_work() && !Pattern::may_match(text.bytes(), subject);
    if is_hopeless { Ok(None) } else { compiled(thread, text).map(Some) }
}

impl From<PatternError> for Fault {
    fn from(error: PatternError) -> Fault {
        if error == PatternError::Stopped { Fault::Interrupted } else { Fault::new(error) }
    }
}

/// A successful match.
struct Found<'a> {
    thread: &'a Thread,
    subject: Gc<Str>,
    pattern: &'a Pattern,
    captures: &'a Captures,
}

impl Found<'_> {
    #[inline(always)]
    fn capture(&self, index: usize) -> Outcome<Value> {
        Ok(match self.pattern.capture(self.captures, index)? {
            Capture::Text(range) if range.len() == self.subject.len() => Value::str(self.subject),
            Capture::Text(range) => {
                ensure_room(self.thread, range.len())?;
                ensure_allowed(self.thread, range.len())?;
                Value::str(Str::new(self.thread, &self.subject.bytes()[range]))
            }
            Capture::Position(offset) => Value::int(offset as i64 + 1),
        })
    }

    /// Some values, then the captures.
    #[inline]
    fn after(&self, first: &[Value]) -> Outcome {
        let mut fault = None;
        let values = Values::from_fn(self.thread, first.len() + self.pattern.capture_count(), |index| {
            let value = first.get(index).map_or_else(|| self.capture(index - first.len()), |&value| Ok(value));
            value.map_err(|error| fault = Some(error)).unwrap_or_default()
        });
        fault.map_or(Ok(values), Err)
    }

    /// The captures, or the whole match if there are none.
    #[inline(always)]
    fn values(&self) -> Outcome {
        if self.pattern.capture_count() <= 1 { one(self.capture(0)?) } else { self.after(&[]) }
    }

    fn expand(&self, mut template: &[u8], out: &mut Buffer) -> Outcome<()> {
        while let Some(percent) = template.iter().position(|&byte| byte == b'%') {
            out.append(&template[..percent])?;
            match template.get(percent + 1) {
                Some(b'%') => out.push(b'%'),
                Some(b'0') => out.append(&self.subject.bytes()[self.captures.whole.clone()])?,
                Some(digit @ b'1'..=b'9') => match self.pattern.capture(self.captures, usize::from(digit - b'1'))? {
                    Capture::Text(range) => out.append(&self.subject.bytes()[range])?,
                    Capture::Position(offset) => crate::number::write_integer(out, offset as i64 + 1),
                },
                _ => return Err(Fault::new("invalid use of '%' in replacement string")),
            }
            template = &template[percent + 2..];
        }
        out.append(template)
    }
}

#[inline(always)]
fn search(
    thread: &Thread,
    subject: Gc<Str>,
    text: Gc<Str>,
    from: usize,
    results: impl Fn(&Found) -> Outcome,
) -> Outcome {
    let Some(rest) = subject.bytes().get(from..) else { return one(Value::NIL) };
    let Some(pattern) = compiled_for(thread, text, rest)? else { return one(Value::NIL) };
    let mut captures = State::of(thread).captures.borrow_mut();
    if !pattern.find(subject.bytes(), from, &mut captures, &mut Meter::new(thread))? {
        return one(Value::NIL);
    }
    results(&Found { thread, subject, pattern: &pattern, captures: &captures })
}

pub fn find(call: &Call) -> Outcome {
    let (subject, text) = (call.subject(1)?, call.subject(2)?);
    let from = start_offset(call.integer_or(3, 1)?, subject.len());
    find_from(call.thread, subject, text, from, call.get(4).is_truthy())
}

#[inline(always)]
fn find_from(thread: &Thread, subject: Gc<Str>, text: Gc<Str>, from: usize, plain: bool) -> Outcome {
    ensure_allowed(thread, text.len())?;
    if !plain && !Pattern::is_plain(text.bytes()) {
        return search(thread, subject, text, from, |found| {
            let whole = &found.captures.whole;
            let (first, last) = (Value::int(whole.start as i64 + 1), Value::int(whole.end as i64));
            match found.pattern.capture_count() {
                0 => Ok(Values::two(found.thread, first, last)),
                _ => found.after(&[first, last]),
            }
        });
    }
    let offset = subject.bytes().get(from..).and_then(|rest| find_plain(rest, text.bytes()));
    ensure_allowed(thread, offset.unwrap_or(subject.len().saturating_sub(from)))?;
    let Some(start) = offset.map(|offset| from + offset) else { return one(Value::NIL) };
    Ok(Values::two(thread, Value::int(start as i64 + 1), Value::int((start + text.len()) as i64)))
}

pub fn match_(call: &Call) -> Outcome {
    let (subject, text) = (call.subject(1)?, call.subject(2)?);
    match_from(call.thread, subject, text, start_offset(call.integer_or(3, 1)?, subject.len()))
}

#[inline(always)]
fn match_from(thread: &Thread, subject: Gc<Str>, text: Gc<Str>, from: usize) -> Outcome {
    ensure_allowed(thread, text.len())?;
    search(thread, subject, text, from, |found| found.values())
}

#[boundary(allocates)]
pub(super) fn find_without_frame(thread: &Thread, subject: Gc<Str>, text: Gc<Str>, from: usize, plain: bool) -> Values {
    thread.attempt(|| find_from(thread, subject, text, from, plain).ok())
}

#[boundary(allocates)]
pub(super) fn match_without_frame(thread: &Thread, subject: Gc<Str>, text: Gc<Str>, from: usize) -> Values {
    thread.attempt(|| match_from(thread, subject, text, from).ok())
}

/// Where a `gmatch` has got to.
#[derive(perigord_runtime::Fields, Trace)]
struct Progress {
    subject: Gc<Str>,
    text: Gc<Str>,
    pattern: Rc<Pattern>,
    from: Cell<usize>,
    /// Whether a match ended there.
    has_matched: Cell<bool>,
}
heap_type!(Progress);

#[partial]
impl Progress {
    #[inline(always)]
    fn previous_end(&self) -> Option<usize> {
        self.has_matched.get().then_some(self.from.get())
    }

    #[inline(always)]
    fn go_to(&self, end: usize) {
        self.from.set(end);
        self.has_matched.set(true);
    }
}

const STEP: Builtin = builtin!("gmatch iterator", |call| step(call.thread, call.frame()?.function()), node = Step);

pub fn step_target(thread: &Thread) -> Gc<CallTarget> {
    *State::of(thread).gmatch_step.get_or_init(|| STEP.target(thread, 1))
}

pub fn gmatch(call: &Call) -> Outcome {
    let (subject, text) = (call.subject(1)?, call.string(2)?);
    let from = start_offset(call.integer_or(3, 1)?, subject.len());
    let text = match text.bytes() {
        // Here a leading `^` stands for itself.
        [b'^', ..] => Str::of_byte(call.thread, b'%').concat(call.thread, text).ok_or(Fault::NoRoom)?,
        _ => text,
    };
    let (pattern, from) = (compiled(call.thread, text)?, Cell::new(from));
    let progress = call.thread.alloc_boxed(Progress { subject, text, pattern, from, has_matched: Cell::new(false) });
    one(closure_over(call.thread, step_target(call.thread), Value::host(progress)))
}

#[inline]
fn step(thread: &Thread, iterator: Gc<Closure>) -> Outcome {
    let progress = iterator.capture(0).get().as_host::<Progress>();
    let progress = progress.ok_or_else(|| Fault::new("the state of this iterator was replaced"))?;
    let Progress { subject, pattern, from, .. } = &*progress;
    let (from, mut captures) = (from.get(), State::of(thread).captures.borrow_mut());
    if from > subject.len()
        || !pattern.find_next(subject.bytes(), from, progress.previous_end(), &mut captures, &mut Meter::new(thread))?
    {
        return Ok(Values::NONE);
    }
    let values = Found { thread, subject: *subject, pattern, captures: &captures }.values()?;
    progress.go_to(captures.whole.end);
    Ok(values)
}

#[boundary(writes)]
fn step_without_frame(thread: &Thread, iterator: Gc<Closure>) -> Values {
    thread.attempt(|| step(thread, iterator).ok())
}

#[derive(Default, Node)]
struct Step {
    pattern: PatternSite,
}

#[partial]
impl Intrinsic for Step {
    fn call(&self, frame: &Frame, arguments: Arguments) -> Result<Values, Thrown> {
        let iterator = arguments.function(frame);
        if let Some(progress) = iterator.capture(0).get().as_host::<Progress>() {
            let (texts, place) = ((progress.subject, progress.text), (progress.from.get(), progress.previous_end()));
            match self.pattern.search(frame, texts, place, false, false) {
                Searched::Found(values, end) => {
                    progress.go_to(end);
                    return Ok(values);
                }
                Searched::Absent => return Ok(Values::NONE),
                Searched::Declined => {}
            }
        }
        Ok(step_without_frame(frame.thread(), iterator))
    }
}

pub fn gsub(call: &Call) -> Outcome {
    let (subject, text) = (call.subject(1)?, call.string(2)?);
    let limit = call.integer_or(4, i64::MAX)?;
    let replacement = match call.get(3).tag() {
        Tag::Str | Tag::Object | Tag::Function => call.get(3),
        Tag::Int | Tag::Float => Value::str(call.string(3)?),
        _ => return Err(call.expected(3, "string/function/table")),
    };
    call.hold(Value::str(subject));
    let bytes = subject.bytes();
    let Some(pattern) = compiled_for(call.thread, text, bytes)? else {
        return Ok(Values::two(call.thread, Value::str(subject), Value::int(0)));
    };
    let (mut out, mut captures) = (Buffer::new(call.thread), Captures::default());
    let mut meter = Meter::new(call.thread);
    // `out` stands for the subject up to `copied`, and stays unused until something is really replaced.
    let (mut count, mut end, mut copied, mut changed) = (0, None, 0, false);
    while count < limit && pattern.find_next(bytes, end.unwrap_or(0), end, &mut captures, &mut meter)? {
        let found = Found { thread: call.thread, subject, pattern: &pattern, captures: &captures };
        let value = replacement_for(call, &found, replacement)?;
        if value.is_truthy() {
            out.append(&bytes[copied..captures.whole.start])?;
            if let Some(template) = replacement.as_str() {
                work(&mut meter, template.len())?;
                found.expand(template.bytes(), &mut out)?;
            } else if !out.append_value(value)? {
                return Err(Fault::new(format_args!("invalid replacement value (a {})", Type::of(value).name())));
            }
            (copied, changed) = (captures.whole.end, true);
        }
        (count, end) = (count + 1, Some(captures.whole.end));
        if pattern.is_anchored() {
            break;
        }
    }
    if !changed {
        return Ok(Values::two(call.thread, Value::str(subject), Value::int(count)));
    }
    out.append(&bytes[copied..])?;
    Ok(Values::two(call.thread, out.finish()?, Value::int(count)))
}

#[inline]
fn replacement_for(call: &Call, found: &Found, replacement: Value) -> Outcome<Value> {
    if let Some(table) = replacement.as_object() {
        let key = found.capture(0)?;
        let value = table.get(key);
        if !value.is_nil() || table.class().is_none() {
            return Ok(value);
        }
        call.frame()?;
        Ok(semantics::index(call.thread, replacement, key)?)
    } else if replacement.tag() == Tag::Function {
        call.frame()?;
        Ok(semantics::call_with(call.thread, replacement, &[], found.values()?)?.first())
    } else {
        Ok(replacement)
    }
}
