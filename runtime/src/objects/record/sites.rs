//! Caches for the nodes that make and read records. Each makes the layout a constant, behind one check.

use std::cell::Cell;

use perigord_macros::{Fields, Flat, Part, partial};
use perigord_method::raw::stable;

use crate::core::directives::{explode, in_interpreter, is_constant, unexpected};
use crate::core::frame::Frame;
use crate::core::nodes::part::{Part, Visitor};
use crate::core::value::Value;
use crate::core::values::Values;
use crate::heap::pointer::{Gc, Weak};
use crate::objects::object::Object;
use crate::objects::record::Record;
use crate::objects::record::layout::{Layout, RecordClass};
use crate::objects::string::Str;
use crate::thread::Thread;

/// A site that sees more layouts handles the others in a call.
const MAX_SEEN: usize = 3;

#[derive(Default, Fields)]
struct SeenLayouts {
    layouts: [Weak<Layout>; MAX_SEEN],
    misses: Cell<u8>,
}

#[partial]
impl SeenLayouts {
    /// Whether a miss should be remembered. If so, compiled code has been left.
    #[inline]
    fn learns(&self) -> bool {
        let learns = usize::from(stable(&self.misses)) <= MAX_SEEN;
        if learns {
            unexpected();
        }
        learns
    }

    #[boundary(writes)]
    #[cold]
    fn remember(&self, thread: &Thread, layout: Gc<Layout>) {
        // Old code misses what is known by now.
        if self.layouts.iter().any(|known| known.is(layout)) {
            return;
        }
        if let Some(free) = self.layouts.get(usize::from(self.misses.get())) {
            free.set(thread, Some(layout));
        }
        self.misses.set(self.misses.get().saturating_add(1));
    }
}

// SAFETY: it shows every reference and every child that it holds.
unsafe impl Part for SeenLayouts {
    fn visit(&self, name: &'static str, visitor: &mut dyn Visitor) {
        if self.misses.get() > 0 {
            self.layouts.visit(name, visitor);
            visitor.state(name, &format_args!("{} of {MAX_SEEN} layouts", self.misses.get()));
        }
    }
}

/// A place that makes records.
#[derive(Default, Fields, Part)]
pub struct RecordSite(SeenLayouts);

#[partial]
impl RecordSite {
    /// Pops the slots from `start` up into a record. They are the class's fields, [`MAX_FLAT_FIELDS`] at most.
    ///
    /// [`MAX_FLAT_FIELDS`]: super::MAX_FLAT_FIELDS
    pub fn make(&self, frame: &Frame, class: Gc<RecordClass>, start: usize) -> Gc<Record> {
        let (thread, count) = (frame.thread(), frame.top() - start);
        'layouts: for seen in explode(&self.0.layouts) {
            let Some(layout) = seen.get() else { continue };
            if layout.class != class || layout.fields.len() != count {
                continue;
            }
            for index in explode(0..count) {
                if !layout.fits(index, frame.get(start + index)) {
                    continue 'layouts;
                }
            }
            let record = Record::allocate(thread, layout);
            for index in explode(0..count) {
                record.set_field(layout, index, frame.get(start + index));
            }
            frame.truncate(start);
            return record;
        }
        let learns = self.0.learns();
        let record = RecordSite::make_slowly(thread, class, Values::pop(frame, start));
        if learns {
            self.0.remember(thread, record.layout);
        }
        record
    }

    #[boundary(allocates)]
    fn make_slowly(thread: &Thread, class: Gc<RecordClass>, fields: Values) -> Gc<Record> {
        Record::new(thread, class, &fields.iter().collect::<smallvec::SmallVec<[Value; 8]>>())
    }
}

/// What a name means in a record.
#[derive(Clone, Copy, Flat)]
#[flat(control)]
pub enum Member {
    Field(Value),
    /// No field has the name. These are the class's [methods](RecordClass::methods).
    Missing(Gc<Object>),
}

/// A place that reads a record's field by a constant name.
#[derive(Default, Fields, Part)]
pub struct RecordRead(SeenLayouts);

#[partial]
impl RecordRead {
    /// The field of this name, or else the methods to look in.
    pub fn find(&self, thread: &Thread, record: Gc<Record>, name: Gc<Str>) -> Member {
        for seen in explode(&self.0.layouts) {
            if let Some(layout) = seen.get()
                && record.layout == layout
            {
                return RecordRead::member(thread, record, layout, name);
            }
        }
        if self.0.learns() {
            self.0.remember(thread, record.layout);
        }
        RecordRead::member(thread, record, record.layout, name)
    }

    #[inline]
    fn member(thread: &Thread, record: Gc<Record>, layout: Gc<Layout>, name: Gc<Str>) -> Member {
        match layout.class.index_of(name) {
            None => Member::Missing(layout.class.methods()),
            Some(index) if in_interpreter() || is_constant(index) => Member::Field(record.field(thread, layout, index)),
            Some(index) => Member::Field(record.get(thread, index)),
        }
    }
}
