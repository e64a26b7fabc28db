use perigord_macros::specialize;

#[specialize(cases = Cases)]
impl NoFallback {
    #[case]
    fn integers(a: i64) -> i64 {}
}

#[specialize(cases = Cases, children(left, right))]
impl TooFewOperands {
    #[case]
    fn any(a: Value) -> Value {}
}

#[specialize(cases = Cases)]
impl ReplacesALaterCase {
    #[case(replaces(any))]
    fn integers(a: i64) -> i64 {}

    #[case]
    fn any(a: Value) -> Value {}
}

#[specialize(cases = Cases)]
impl TypedFallback {
    #[fallback]
    fn integers(a: i64) -> i64 {}
}

#[specialize(cases = Cases)]
impl NothingToLimit {
    #[case(limit = 2)]
    fn any(a: Value) -> Value {}
}

fn main() {}
