//! Compiled code counts on a boundary having no more effects than it declares. So a boundary sets a ceiling while it runs,
//! and whatever has an effect looks at that first.

use std::cell::Cell;

use perigord_graph::Effects;

thread_local! {
    // No stack is switched under a ceiling, so it can belong to the thread.
    static CEILING: Cell<Effects> = const { Cell::new(Effects::Guest) };
}

/// Puts the earlier ceiling back when it is dropped.
pub struct Ceiling(Effects);

impl Ceiling {
    #[inline(always)]
    pub fn lower(effects: Effects) -> Ceiling {
        Ceiling(CEILING.replace(if effects < CEILING.get() { effects } else { CEILING.get() }))
    }

    /// For another engine, of which the running code knows nothing.
    #[inline(always)]
    pub fn lift() -> Ceiling {
        Ceiling(CEILING.replace(Effects::Guest))
    }

    #[inline(always)]
    pub fn allows(effects: Effects) -> bool {
        effects <= CEILING.get()
    }

    /// Panics if the boundary that is running declares less.
    #[inline(always)]
    pub fn require(effects: Effects, action: &'static str) {
        if !Ceiling::allows(effects) {
            refuse(effects, action);
        }
    }
}

#[cold]
#[inline(never)]
fn refuse(needed: Effects, action: &str) -> ! {
    let [declared, needed] = [CEILING.get(), needed].map(|effects| format!("{effects:?}").to_lowercase());
    panic!("a `#[boundary({declared})]` function {action}: declare it `#[boundary({needed})]`");
}

impl Drop for Ceiling {
    #[inline(always)]
    fn drop(&mut self) {
        CEILING.replace(self.0);
    }
}
