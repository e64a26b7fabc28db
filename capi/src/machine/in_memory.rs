//! A `va_list` on Windows and on Apple silicon, where the arguments follow each other in memory, in a word each.

#[repr(transparent)]
pub struct Arguments(*const u64);

impl Arguments {
    pub(crate) fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(1);
        // SAFETY: only C makes a list, and it passes the arguments that it says it does.
        unsafe { self.0.wrapping_sub(1).read() }
    }

    pub(crate) fn float(&mut self) -> f64 {
        f64::from_bits(self.word())
    }
}
