//! The words of the language, and how messages spell them.

use super::tree::StringId;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token {
    Name(StringId),
    String(StringId),
    Int(i64),
    Float(f64),
    /// A keyword or an operator.
    Fixed(Fixed),
    /// A byte that starts no token.
    Stray(u8),
    Eof,
}

macro_rules! fixed_tokens {
    (keywords { $($keyword:ident $word:literal)* } operators { $($operator:ident $sign:literal)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(super) enum Fixed { $($keyword,)* $($operator,)* }

        impl Fixed {
            pub(super) fn spelling(self) -> &'static str {
                let bytes: &[u8] = match self { $(Self::$keyword => $word,)* $(Self::$operator => $sign,)* };
                str::from_utf8(bytes).expect("tokens are ASCII")
            }

            pub(super) fn keyword(word: &[u8]) -> Option<Fixed> {
                match word {
                    $($word => Some(Self::$keyword),)*
                    _ => None,
                }
            }
        }
    };
}

fixed_tokens! {
    keywords {
        And b"and" Break b"break" Do b"do" Else b"else" Elseif b"elseif" End b"end" False b"false" For b"for"
        Function b"function" Goto b"goto" If b"if" In b"in" Local b"local" Nil b"nil" Not b"not" Or b"or"
        Repeat b"repeat" Return b"return" Then b"then" True b"true" Until b"until" While b"while"
    }
    operators {
        Plus b"+" Minus b"-" Star b"*" Slash b"/" DoubleSlash b"//" Percent b"%" Caret b"^" Hash b"#" Ampersand b"&"
        Tilde b"~" Bar b"|" ShiftLeft b"<<" ShiftRight b">>" Equal b"==" NotEqual b"~=" LessEqual b"<="
        GreaterEqual b">=" Less b"<" Greater b">" Assign b"=" OpenParen b"(" CloseParen b")" OpenBrace b"{"
        CloseBrace b"}" OpenBracket b"[" CloseBracket b"]" DoubleColon b"::" Semicolon b";" Colon b":" Comma b","
        Dot b"." Concat b".." Ellipsis b"..."
    }
}
