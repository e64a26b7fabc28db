use std::cell::Cell;

use super::dump::{self, BadChunk};
use super::tree::{Chunk, Constant, ExprKind, FunctionId, StatKind};
use super::{parse, parse_within, short_source};

const SAMPLE: &[u8] = include_bytes!("sample.lua");
/// One for each format, written once. A change of format must keep reading them.
const FIRST_DUMP: &[u8] = include_bytes!("sample.dump");
const SAMPLE_DUMP: &[u8] = include_bytes!("sample-2.dump");

fn parsed(text: impl AsRef<[u8]>) -> Chunk {
    parse(text.as_ref(), b"=sample").unwrap()
}

#[track_caller]
fn check_error(text: &str, expected: &str) {
    let error = parse(text.as_bytes(), b"=s").unwrap_err();
    assert_eq!(format!("{}: {}", error.line, String::from_utf8_lossy(&error.message)), expected);
}

fn returned_constant(expression: &str) -> (Option<Constant>, Chunk) {
    let chunk = parsed(format!("local k <const> = 6 return {expression}"));
    let StatKind::Return(values) = &chunk.function(Chunk::MAIN).body.statements[0].kind else { panic!("not a return") };
    (values[0].constant(), chunk)
}

#[test]
fn errors_read_as_in_puc_lua() {
    check_error("break", "1: break outside loop at line 1");
    check_error("goto x\ndo ::x:: end", "2: no visible label 'x' for <goto> at line 1");
    check_error("do local a goto l end local x ::l:: x()", "1: <goto l> at line 1 jumps into the scope of local 'x'");
    check_error("::a::\r\ndo ::a:: end", "2: label 'a' already defined on line 1");
    check_error("local x <const> = 1\rfunction f() x = 2 end", "2: attempt to assign to const variable 'x'");
    check_error("function f() return ... end", "1: cannot use '...' outside a vararg function near '...'");
    check_error("x = {4\n\n", "3: '}' expected (to close '{' at line 1) near <eof>");
    check_error("x = 1 'a\\tb'", "1: unexpected symbol near ''a\tb''");
    check_error("x = 1 [==[\nab]==]", "2: unexpected symbol near '[==[ab]==]'");
    check_error("x = 'a\\u{11r'", "1: missing '}' near ''a\\u{11r'");
    check_error("x = '\\300z'", "1: decimal escape too large near ''\\300z'");
    check_error("x = 1print()", "1: malformed number near '1p'");
    check_error("a\u{1} = 1", "1: syntax error near '<\\1>'");
    check_error("(a) = 1", "1: syntax error near '='");
}

#[test]
fn limits_are_enforced() {
    check_error(&format!("return {}", "(".repeat(100_000)), "1: C stack overflow near '('");
    check_error(&format!("f(x{})", ",x".repeat(260)), "1: function or expression needs too many registers near 'x'");
    let expected = "1: too many local variables (limit is 200) in main function near ','";
    check_error(&format!("local a{}", ",a".repeat(300)), expected);
}

#[test]
fn numerals_fold_unless_they_fail_or_lose_a_sign() {
    assert_eq!(returned_constant("-k // 4 + (1 << 4)").0, Some(Constant::Int(14)));
    assert_eq!(returned_constant("2 ^ k % -5").0, Some(Constant::Float(-1.0)));
    for left in ["1 // 0", "1.5 | 1", "-0.0", "'a' .. 'b'", "'1' + 1", "1 < 2"] {
        assert_eq!(returned_constant(left).0, None, "{left}");
    }
}

#[test]
fn strings_are_decoded() {
    let cases: [(&str, &[u8]); 3] = [
        (r"'\65\x41\z   \u{7FF}\u{800}\u{7FFFFFFF}'", b"AA\xDF\xBF\xE0\xA0\x80\xFD\xBF\xBF\xBF\xBF\xBF"),
        ("[=[\r\na\r\n\n\rb]]\r]=]", b"a\n\nb]]\n"),
        ("'a\\\r\nb'", b"a\nb"),
    ];
    for (literal, expected) in cases {
        let (Some(Constant::String(id)), chunk) = returned_constant(literal) else { panic!("not a string") };
        assert_eq!(chunk.string(id), expected);
    }
}

#[test]
fn locals_know_their_uses_also_after_a_dump() {
    let chunk = parsed("local a, b, c, d; b = 1; return function() return c, function() d = 1 end end");
    for chunk in [&dump::read(&dump::write(&chunk, Chunk::MAIN, true)).unwrap(), &chunk] {
        let uses: Vec<_> =
            chunk.function(Chunk::MAIN).locals.iter().map(|local| (local.captured, local.assigned)).collect();
        assert_eq!(uses, [(false, false), (false, true), (true, false), (true, true)]);
    }
}

#[test]
fn long_chains_stay_shallow() {
    for link in [" + x", ".x", "()", " and x", ":m'a'[1]"] {
        let chunk = parsed(format!("return x{}", link.repeat(20_000)));
        let StatKind::Return(values) = &chunk.function(Chunk::MAIN).body.statements[0].kind else {
            panic!("not a return")
        };
        assert!(values[0].height < 100 && !matches!(values[0].kind, ExprKind::Chain(_)));
        dump::read(&dump::write(&chunk, Chunk::MAIN, false)).unwrap();
    }
}

#[test]
fn the_deepest_source_survives_a_dump() {
    for (open, close) in [("(", ")"), ("f(", ")"), ("(f(", "))")] {
        let tail = format!("{close}{}{}", ".x".repeat(100), " + x".repeat(100));
        let levels = 195 / close.len();
        let chunk = parsed(format!("return {}x{}", open.repeat(levels), tail.repeat(levels)));
        dump::read(&dump::write(&chunk, Chunk::MAIN, false)).unwrap();
    }
}

#[test]
fn the_sample_dump_keeps_its_meaning() {
    let written = dump::write(&parsed(SAMPLE), Chunk::MAIN, false);
    assert_eq!(written, SAMPLE_DUMP);
    assert_eq!(dump::write(&dump::read(SAMPLE_DUMP).unwrap(), Chunk::MAIN, false), SAMPLE_DUMP);
}

#[test]
fn the_first_format_differs_only_in_its_lines() {
    let stripped = |bytes| dump::write(&dump::read(bytes).unwrap(), Chunk::MAIN, true);
    assert_eq!(stripped(FIRST_DUMP), stripped(SAMPLE_DUMP));
}

#[test]
fn an_inner_function_is_dumped_alone() {
    let chunk = dump::read(&dump::write(&parsed(SAMPLE), FunctionId(1), true)).unwrap();
    assert_eq!(
        (chunk.functions.borrow_dependent().len(), chunk.function(Chunk::MAIN).upvalues.len(), &*chunk.source),
        (1, 3, &b"=?"[..])
    );
    assert!(!chunk.strings.iter().any(|text| text == b"grow" || text == b"count"));
}

#[test]
fn cut_changed_and_foreign_chunks_are_refused() {
    for length in 1..SAMPLE_DUMP.len() {
        assert_eq!(dump::read(&SAMPLE_DUMP[..length]).unwrap_err(), BadChunk::Truncated);
        let mut changed = SAMPLE_DUMP.to_vec();
        changed[length] ^= 0x10;
        assert!(dump::read(&changed).is_err());
    }
    assert_eq!(dump::read(&[&SAMPLE_DUMP[..31], b"\x01\x80"].concat()).unwrap_err(), BadChunk::FromPucLua);
    assert_eq!(dump::read(b"\x1BLJ\x02").unwrap_err(), BadChunk::FromLuaJit);
    assert_eq!(dump::read(&[&SAMPLE_DUMP[..39], b"\x09"].concat()).unwrap_err(), BadChunk::Version(9));
}

#[test]
fn a_forged_body_is_refused_or_well_formed() {
    let (_, body) = dump::unseal(SAMPLE_DUMP).unwrap();
    let mut refused = 0;
    for index in 0..body.len() {
        for byte in [0, 1, 7, 11, 12, 13, 17, 18, 0xFF] {
            let mut forged = body.to_vec();
            forged[index] = byte;
            match dump::read(&dump::seal(&forged)) {
                Ok(chunk) => drop(dump::read(&dump::write(&chunk, Chunk::MAIN, false)).unwrap()),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(refused > body.len());
}

#[test]
fn chunk_names_are_shortened() {
    assert_eq!(short_source(b"=stdin"), b"stdin");
    assert_eq!(short_source(b"x = 1"), b"[string \"x = 1\"]");
    assert_eq!(short_source(b"x = 1\n"), b"[string \"x = 1...\"]");
    assert_eq!(short_source(&[b'x'; 99]).len(), 59);
    assert!(short_source(&[b'@'; 99]).starts_with(b"...@"));
}

#[test]
fn a_packed_constructor_is_small_and_survives_a_dump() {
    let chunk = parsed(format!("return {{{}f()}}", "{-1, k = 'a',\n[2.5] = {\n}},\n".repeat(5000)));
    assert!(chunk.footprint < 5000 * 50, "{}", chunk.footprint);
    let written = dump::write(&chunk, Chunk::MAIN, false);
    let again = dump::read(&written).unwrap();
    assert!(again.footprint < 5000 * 50 && dump::write(&again, Chunk::MAIN, false) == written);
}

#[test]
fn every_kind_of_growth_asks_for_memory() {
    const LIMIT: usize = 256 * 1024;
    let kinds = [
        ("", "f() ", ""),
        ("return x", ".y", ""),
        ("return x", "+y", ""),
        ("function x", ".y", "() end"),
        ("return {", "{},", "}"),
        ("return {", "x,", "}"),
        ("if x then ", "elseif x then ", "end"),
        ("::a:: ", "goto a ", ""),
        ("", "x = function() end ", ""),
    ];
    for (start, middle, end) in kinds {
        let (text, most) = (format!("{start}{}{end}", middle.repeat(100_000)), Cell::new(0));
        let has_room = |bytes| {
            most.set(most.get().max(bytes));
            bytes <= LIMIT
        };
        assert_eq!(parse_within(text.as_bytes(), b"=s", None, &has_room).unwrap_err().message, b"not enough memory");
        let dumped = dump::write(&parsed(&text), Chunk::MAIN, true);
        assert_eq!(dump::read_within(&dumped, &has_room).unwrap_err(), BadChunk::Corrupt("not enough memory"));
        assert!(most.get() < 8 * LIMIT, "{middle}");
    }
}
