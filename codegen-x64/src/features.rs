//! What the processor offers beyond the x86-64 baseline.

use std::arch::x86_64::__cpuid;

/// The models of Intel's family 6, Skylake to Comet Lake, that have the jump conditional code erratum.
const MODELS_WITH_JUMP_ERRATUM: [u32; 7] = [0x4E, 0x55, 0x5E, 0x8E, 0x9E, 0xA5, 0xA6];

/// The default is the baseline.
#[derive(Clone, Copy, Debug, Default)]
pub struct Features {
    pub sse41: bool,
    pub avx: bool,
    pub bmi2: bool,
    /// The cache of decoded instructions skips any 32 bytes that a jump ends with or runs out of.
    pub jump_erratum: bool,
}

impl Features {
    pub fn detect() -> Features {
        let intel = __cpuid(0).ebx.to_le_bytes() == *b"Genu";
        let signature = __cpuid(1).eax;
        let (family, model) = (signature >> 8 & 0xF, (signature >> 4 & 0xF) | (signature >> 12 & 0xF0));
        Features {
            sse41: is_x86_feature_detected!("sse4.1"),
            avx: is_x86_feature_detected!("avx"),
            bmi2: is_x86_feature_detected!("bmi2"),
            jump_erratum: intel && family == 6 && MODELS_WITH_JUMP_ERRATUM.contains(&model),
        }
    }
}
