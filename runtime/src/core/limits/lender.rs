//! A host that accounts for an engine's memory itself. The engine takes its memory from the system as ever, and has the
//! host vouch for as much. A refusal is like the system's: the engine collects, asks again, and then raises the language's
//! error.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

use crate::thread::Thread;

/// It is called in the middle of an allocation, so it must not use the engine.
pub trait Lender {
    /// Brings the loan up to at least `bytes`, if it will. Returns the size of the loan.
    fn grow(&self, bytes: usize) -> usize;
    /// Takes back what it can of the loan beyond `bytes`. Returns the size of the loan.
    fn shrink(&self, bytes: usize) -> usize;
}

#[derive(Default)]
pub(super) struct Loan {
    lender: OnceCell<Rc<dyn Lender>>,
    size: Cell<usize>,
    /// The memory in use after the latest collection.
    kept: Cell<usize>,
}

impl Thread {
    /// Only the first call has an effect.
    #[doc(hidden)]
    pub fn borrow_memory_from(&self, lender: Rc<dyn Lender>) {
        self.limiter.loan.lender.get_or_init(|| lender);
        self.watch_loan();
    }

    /// Has the loan cover the memory in use, or else the next safepoint see to that.
    #[doc(hidden)]
    #[inline]
    pub fn watch_loan(&self) {
        if self.limiter.loan.lender.get().is_some() && !self.loan_is_enough() {
            self.note_shortage();
        }
    }

    /// Asks for its last byte again, since the lender may no longer grant what it once did.
    pub(super) fn renew_loan(&self) -> bool {
        let loan = &self.limiter.loan;
        loan.lender.get().inspect(|lender| loan.size.set(lender.shrink(self.memory_on_loan().saturating_sub(1))));
        self.loan_is_enough()
    }

    fn loan_is_enough(&self) -> bool {
        self.loan_covers(self.memory_on_loan())
    }

    /// Garbage is left out, since the asker cannot wait for a collection.
    pub(super) fn loan_has_room(&self, bytes: usize) -> bool {
        self.loan_covers(self.limiter.loan.kept.get().saturating_add(bytes))
    }

    pub(super) fn repay_loan(&self) {
        let (loan, bytes) = (&self.limiter.loan, self.memory_on_loan());
        if let Some(lender) = loan.lender.get() {
            loan.kept.set(bytes);
            loan.size.set(lender.shrink(bytes));
            self.watch_loan();
        }
    }

    fn memory_on_loan(&self) -> usize {
        self.collector().bytes() + self.outside_memory()
    }

    fn loan_covers(&self, bytes: usize) -> bool {
        let loan = &self.limiter.loan;
        let Some(lender) = loan.lender.get().filter(|_| bytes > loan.size.get()) else { return true };
        loan.size.set(lender.grow(bytes));
        bytes <= loan.size.get()
    }
}
