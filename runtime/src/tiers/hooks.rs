//! All that the tiers ask of the layers that stand on them. Each implements its trait for [`Thread`](crate::Thread).

use perigord_method::{Buffer, ResumePoint};

use crate::tiers::code::Code;
use crate::tiers::state::CompiledFrame;
use crate::tiers::{Job, Refusal};

/// Hears of each step in the life of a piece of code.
pub(crate) trait Witness {
    fn note_job(&self, id: u64, job: &Job);
    /// The code has just been installed, and has `size` bytes.
    fn note_installed(&self, code: &Code, size: usize);
    fn note_refusal(&self, name: &str, refusal: &Refusal);
    /// The code's status has not changed yet.
    fn note_discard(&self, code: &Code, reason: &str);
    fn note_deoptimization(&self, frame: &CompiledFrame, is_quiet: bool);
}

pub(crate) trait Shield {
    /// [`perigord_method::resume`], which catches a panic in the methods that a function of the host's has in flight.
    ///
    /// # Safety
    /// As for that function.
    unsafe fn resume_shielded(&self, point: ResumePoint, values: &[u64], frame: u64, results: Option<&[u64]>)
    -> Buffer;
}
