//! Options that take several of a few words.

use std::fmt;
use std::marker::PhantomData;

use super::OptionValue;

/// One of the words of a [`Set`].
pub trait Member: Copy + PartialEq + 'static {
    /// Each member with its word. There are at most 32.
    const WORDS: &'static [(Self, &'static str)];
    /// The word that stands for an empty set in help.
    const NONE: &'static str;
    /// The members that `true` stands for.
    const USUAL: &'static [Self];
}

/// Comma-separated words, or one of `all`, `none`, `true` and `false`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Set<T>(u32, PhantomData<T>);

impl<T> Default for Set<T> {
    fn default() -> Self {
        Set(0, PhantomData)
    }
}

fn position<T: Member>(member: T) -> usize {
    T::WORDS.iter().position(|word| word.0 == member).expect("every member has a word")
}

impl<T: Member> Set<T> {
    /// Whether it has no member.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether it has this member.
    pub fn contains(self, member: T) -> bool {
        self.0 >> position(member) & 1 != 0
    }
}

impl<T: Member> FromIterator<T> for Set<T> {
    fn from_iter<I: IntoIterator<Item = T>>(members: I) -> Self {
        Set(members.into_iter().fold(0, |bits, member| bits | 1 << position(member)), PhantomData)
    }
}

impl<T: Member> OptionValue for Set<T> {
    const PLACEHOLDER: &'static str = "NAME,...";
    const BARE: Option<&'static str> = Some("true");

    fn parse(text: &str) -> Option<Self> {
        let find =
            |text: &str| T::WORDS.iter().find(|word| word.1.eq_ignore_ascii_case(text.trim())).map(|word| word.0);
        match text {
            "none" | "false" => Some(Set::default()),
            "true" => Some(T::USUAL.iter().copied().collect()),
            "all" => Some(T::WORDS.iter().map(|word| word.0).collect()),
            _ => text.split(',').map(find).collect(),
        }
    }

    fn show(&self) -> String {
        let words: Vec<_> = T::WORDS.iter().filter(|word| self.contains(word.0)).map(|word| word.1).collect();
        if words.is_empty() { T::NONE.to_owned() } else { words.join(",") }
    }

    fn accepted() -> String {
        let words: Vec<_> = T::WORDS.iter().map(|word| word.1).collect();
        format!("true, false, all, none, or a comma-separated list of {}", words.join(", "))
    }
}

/// A point in a compilation at which its graph can be looked at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Straight after partial evaluation.
    PeTier,
    /// After inlining and the optimizer.
    TruffleTier,
    /// After lowering.
    LowTier,
}

impl Member for Stage {
    const WORDS: &'static [(Self, &'static str)] =
        &[(Self::PeTier, "peTier"), (Self::TruffleTier, "truffleTier"), (Self::LowTier, "lowTier")];
    const NONE: &'static str = "false";
    const USUAL: &'static [Self] = &[Self::TruffleTier];
}

/// Something in an interpreter that makes its compiled code slow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PerformanceWarning {
    /// A host call that is not a boundary survives partial evaluation.
    Call,
    /// A type test that is not an exact comparison survives.
    Instanceof,
    /// A store may write any field.
    Store,
    /// A frame slot has different types on merging paths.
    FrameMerge,
    /// A target that is declared trivial is not.
    Trivial,
}

impl Member for PerformanceWarning {
    const WORDS: &'static [(Self, &'static str)] = &[
        (Self::Call, "call"),
        (Self::Instanceof, "instanceof"),
        (Self::Store, "store"),
        (Self::FrameMerge, "frame_merge"),
        (Self::Trivial, "trivial"),
    ];
    const NONE: &'static str = "none";
    const USUAL: &'static [Self] = &[Self::Call, Self::Instanceof, Self::Store, Self::FrameMerge, Self::Trivial];
}

impl fmt::Display for Stage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(Self::WORDS[position(*self)].1)
    }
}

impl fmt::Display for PerformanceWarning {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(Self::WORDS[position(*self)].1)
    }
}
