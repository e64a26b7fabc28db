//! Arithmetic on 64-bit words. Every operation is total, and `apply` is its definition: folding, deoptimization and
//! the back ends all agree with it, except in the sign and payload of a NaN that an operation produces.

/// The register class of a value. A boolean is the word 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Word,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// Truncates to the width, which is narrower than a word, and extends again.
    Extend(crate::Width),
    IntToFloat,
    /// Truncates and saturates; NaN gives 0.
    FloatToInt,
    FloatToBits,
    BitsToFloat,
    FloatNeg,
    FloatAbs,
    FloatSqrt,
    FloatFloor,
    FloatCeil,
}

impl UnaryOp {
    pub const ALL_BUT_EXTEND: [UnaryOp; 9] = {
        use UnaryOp::*;
        [IntToFloat, FloatToInt, FloatToBits, BitsToFloat, FloatNeg, FloatAbs, FloatSqrt, FloatFloor, FloatCeil]
    };

    #[inline]
    pub fn apply(self, word: u64) -> u64 {
        let float = f64::from_bits(word);
        match self {
            UnaryOp::Extend(width) => width.extend(word),
            UnaryOp::IntToFloat => (word as i64 as f64).to_bits(),
            UnaryOp::FloatToInt => float as i64 as u64,
            UnaryOp::FloatToBits | UnaryOp::BitsToFloat => word,
            UnaryOp::FloatNeg => (-float).to_bits(),
            UnaryOp::FloatAbs => float.abs().to_bits(),
            UnaryOp::FloatSqrt => float.sqrt().to_bits(),
            UnaryOp::FloatFloor => float.floor().to_bits(),
            UnaryOp::FloatCeil => float.ceil().to_bits(),
        }
    }

    #[inline]
    pub fn operand_kind(self) -> Kind {
        match self {
            UnaryOp::Extend(_) | UnaryOp::IntToFloat | UnaryOp::BitsToFloat => Kind::Word,
            _ => Kind::Float,
        }
    }

    #[inline]
    pub fn result_kind(self) -> Kind {
        match self {
            UnaryOp::Extend(_) | UnaryOp::FloatToInt | UnaryOp::FloatToBits => Kind::Word,
            _ => Kind::Float,
        }
    }
}

/// Integer arithmetic wraps. A shift uses the low six bits of its count. Division truncates, and by zero it gives 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    UnsignedDiv,
    UnsignedRem,
    And,
    Or,
    Xor,
    Shl,
    /// Shifts zeros in.
    Shr,
    /// Shifts the sign in.
    Sar,
    Eq,
    Ne,
    Lt,
    Le,
    UnsignedLt,
    UnsignedLe,
    /// Whether the signed sum does not fit.
    AddOverflows,
    SubOverflows,
    MulOverflows,
    FloatAdd,
    FloatSub,
    FloatMul,
    FloatDiv,
    /// False when either operand is NaN, as are the next two.
    FloatEq,
    FloatLt,
    FloatLe,
}

impl BinaryOp {
    #[rustfmt::skip]
    pub const ALL: [BinaryOp; 29] = {
        use BinaryOp::*;
        [
            Add, Sub, Mul, Div, Rem, UnsignedDiv, UnsignedRem, And, Or, Xor, Shl, Shr, Sar, Eq, Ne, Lt, Le, UnsignedLt,
            UnsignedLe, AddOverflows, SubOverflows, MulOverflows, FloatAdd, FloatSub, FloatMul, FloatDiv, FloatEq,
            FloatLt, FloatLe,
        ]
    };

    #[inline]
    pub fn apply(self, a: u64, b: u64) -> u64 {
        let (i, j) = (a as i64, b as i64);
        let (x, y) = (f64::from_bits(a), f64::from_bits(b));
        match self {
            BinaryOp::Add => a.wrapping_add(b),
            BinaryOp::Sub => a.wrapping_sub(b),
            BinaryOp::Mul => a.wrapping_mul(b),
            BinaryOp::Div | BinaryOp::Rem | BinaryOp::UnsignedDiv | BinaryOp::UnsignedRem if b == 0 => 0,
            BinaryOp::Div => i.wrapping_div(j) as u64,
            BinaryOp::Rem => i.wrapping_rem(j) as u64,
            BinaryOp::UnsignedDiv => a / b,
            BinaryOp::UnsignedRem => a % b,
            BinaryOp::And => a & b,
            BinaryOp::Or => a | b,
            BinaryOp::Xor => a ^ b,
            BinaryOp::Shl => a.wrapping_shl(b as u32),
            BinaryOp::Shr => a.wrapping_shr(b as u32),
            BinaryOp::Sar => i.wrapping_shr(b as u32) as u64,
            BinaryOp::Eq => u64::from(a == b),
            BinaryOp::Ne => u64::from(a != b),
            BinaryOp::Lt => u64::from(i < j),
            BinaryOp::Le => u64::from(i <= j),
            BinaryOp::UnsignedLt => u64::from(a < b),
            BinaryOp::UnsignedLe => u64::from(a <= b),
            BinaryOp::AddOverflows => u64::from(i.checked_add(j).is_none()),
            BinaryOp::SubOverflows => u64::from(i.checked_sub(j).is_none()),
            BinaryOp::MulOverflows => u64::from(i.checked_mul(j).is_none()),
            BinaryOp::FloatAdd => (x + y).to_bits(),
            BinaryOp::FloatSub => (x - y).to_bits(),
            BinaryOp::FloatMul => (x * y).to_bits(),
            BinaryOp::FloatDiv => (x / y).to_bits(),
            BinaryOp::FloatEq => u64::from(x == y),
            BinaryOp::FloatLt => u64::from(x < y),
            BinaryOp::FloatLe => u64::from(x <= y),
        }
    }

    /// Whether the result is a boolean.
    #[inline]
    pub fn is_condition(self) -> bool {
        use BinaryOp::*;
        matches!(self, Eq | Ne | Lt | Le | UnsignedLt | UnsignedLe | FloatEq | FloatLt | FloatLe)
            || matches!(self, AddOverflows | SubOverflows | MulOverflows)
    }

    #[inline]
    pub fn operand_kind(self) -> Kind {
        use BinaryOp::*;
        match self {
            FloatAdd | FloatSub | FloatMul | FloatDiv | FloatEq | FloatLt | FloatLe => Kind::Float,
            _ => Kind::Word,
        }
    }

    #[inline]
    pub fn result_kind(self) -> Kind {
        if self.is_condition() { Kind::Word } else { self.operand_kind() }
    }
}
