use super::tree::{Local, LocalId, Statement};
use super::*;

fn errors(text: &str) -> Vec<String> {
    parse(text.as_bytes(), Mode::Script).err().unwrap_or_default().iter().map(ToString::to_string).collect()
}

#[test]
fn parsing_goes_on_after_an_error() {
    assert_eq!(
        errors("var 1;\r\n(a) = 2;\rprint é;\nfun f( {"),
        [
            "[line 1] Error at '1': Expect variable name.",
            "[line 2] Error at '=': Invalid assignment target.",
            "[line 3] Error: Unexpected character.",
            "[line 3] Error at ';': Expect expression.",
            "[line 4] Error at '{': Expect parameter name.",
        ]
    );
}

#[test]
fn deep_nesting_is_one_error() {
    for (open, close) in [("(", ")"), ("{", "}"), ("-", ""), ("a=", ""), ("f(", ")"), ("if(a)", ""), ("fun f(){", "}")]
    {
        let errors = errors(&format!("{}a{};", open.repeat(100_000), close.repeat(100_000)));
        assert!(matches!(&errors[..], [only] if only.ends_with("Can't nest more than 200 levels deep.")), "{open}");
    }
}

#[test]
fn repetition_is_not_nesting() {
    for link in [" + a", " or a", ".b", "()", ".b(a)", "; else if (a) a"] {
        assert_eq!(errors(&format!("if (a) a{};", link.repeat(100_000))), [""; 0], "{link}");
    }
}

#[test]
fn captures_pass_through_the_functions_between() {
    let program = parse(b"{ var a; var b; var c; fun f() { fun g() { b = a; f(); } } }", Mode::Script).unwrap();
    let facts = program.locals.iter().map(|&Local { captured, assigned, .. }| (captured, assigned));
    assert_eq!(facts.collect::<Vec<_>>(), [(true, false), (true, true), (false, false), (true, false), (false, false)]);
    let [Statement::Block(block)] = &program.body[..] else { panic!("{program:?}") };
    let Some(Statement::Fun(_, f)) = block.last().map(Statement::bare) else { panic!("{block:?}") };
    assert_eq!(f.captures, [0, 1, 3].map(LocalId));
}

#[test]
fn value_is_a_keyword_only_before_class() {
    assert_eq!(errors("var value = 1; value = value; value class P { init(x) { this.x = x; } }"), [""; 0]);
    assert_eq!(errors("value class P < Q {}"), ["[line 1] Error at 'Q': A value class can't inherit."]);
    for misuse in ["print this;", "this.y = this.x;", "if (true) this.x = 1;", "fun f() { this.x = 1; }"] {
        let errors = errors(&format!("value class P {{ init() {{ {misuse} }} }}"));
        assert!(matches!(&errors[..], [only] if only.contains("'this' can only be used")), "{misuse}");
    }
}

#[test]
fn a_prompt_prints_expressions_and_waits_for_unfinished_text() {
    assert!(matches!(parse(b"1 + 2", Mode::Interactive).unwrap().body[0].bare(), Statement::Print { .. }));
    let is_unfinished = |text| parse(text, Mode::Interactive).unwrap_err().iter().all(StaticError::is_unfinished);
    assert!(is_unfinished(b"fun f() {") && is_unfinished(b"print \"a") && !is_unfinished(b"print );"));
}
