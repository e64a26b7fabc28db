//! Any serde type, to and from tables.

use std::collections::BTreeMap;
use std::fmt::Debug;

use perigord::{DeserializeOptions, Engine, Language, SerializeOptions, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::engines::eval;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Shape {
    Dot,
    Circle(f64),
    Line(i32, i32),
    Box { width: u8 },
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Drawing {
    title: Option<String>,
    shapes: Vec<Shape>,
    empty: Vec<u8>,
    layers: BTreeMap<i64, (Option<bool>, char)>,
}

#[test]
fn every_kind_of_type_comes_back_in_both_languages() {
    let shapes = vec![Shape::Dot, Shape::Circle(2.0), Shape::Line(-1, 1), Shape::Box { width: 255 }];
    let layers = BTreeMap::from([(1, (None, 'é')), (2, (Some(false), 'x'))]);
    let drawing = Drawing { title: None, shapes, empty: Vec::new(), layers };
    for language in [Language::Lua, Language::Lox] {
        let engine = Engine::builder().language(language).build().unwrap();
        assert_eq!(engine.from_value::<Drawing>(engine.to_value(&drawing).unwrap()).unwrap(), drawing);
    }
}

#[track_caller]
fn comes_back<T: Debug + PartialEq + Serialize + DeserializeOwned>(value: T) {
    for language in [Language::Lua, Language::Lox] {
        let engine = Engine::builder().language(language).build().unwrap();
        let back = engine.to_value(&value).and_then(|made| engine.from_value::<T>(made));
        assert_eq!(back.as_ref().map_err(ToString::to_string), Ok(&value), "{language:?}");
    }
}

/// All that a table cannot say for itself.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Awkward {
    empty: Vec<String>,
    gaps: Vec<Option<i32>>,
    no_entries: BTreeMap<String, i32>,
    numbered: BTreeMap<i64, Option<f64>>,
    unit: (),
    #[serde(default = "some_port")]
    port: Option<u16>,
}

fn some_port() -> Option<u16> {
    Some(80)
}

fn awkward() -> Awkward {
    let numbered = BTreeMap::from([(1, Some(2.0)), (2, None)]);
    Awkward { gaps: vec![None, Some(2), None], numbered, ..Awkward::default() }
}

#[test]
fn nothing_and_emptiness_come_back() {
    comes_back(awkward());
    comes_back(((), None::<i32>, [0_u8; 0]));
    comes_back(());
    comes_back(vec![(); 2]);
    comes_back(Ok::<(), String>(()));
    comes_back(Ok::<Option<i32>, String>(None));
    comes_back(BTreeMap::from([("key".to_owned(), None::<i32>)]));
    comes_back(BTreeMap::from([(None, 1), (Some(true), 2)]));
    comes_back(json!({ "a": [], "b": {}, "c": null, "d": [[], {}, [1, null, 3], [1, null]] }));
}

#[test]
fn tagged_and_flattened_types_come_back() {
    macro_rules! representation {
        ($($attribute:meta)?) => {{
            #[derive(Debug, PartialEq, Serialize, Deserialize)]
            $(#[$attribute])?
            enum Message {
                Ping,
                Job { arguments: Vec<String>, retries: Option<u8>, count: i32 },
                Wrapped(Awkward),
            }
            let job = Message::Job { arguments: vec![], retries: None, count: 3 };
            comes_back(vec![job, Message::Ping, Message::Wrapped(awkward())]);
        }};
    }
    representation!();
    representation!(serde(tag = "type"));
    representation!(serde(tag = "type", content = "value"));
    representation!(serde(untagged));

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Flat {
        name: Option<String>,
        #[serde(flatten)]
        inner: Awkward,
    }
    comes_back(Flat { name: None, inner: awkward() });
}

#[test]
fn scripts_see_missing_fields_and_null_elements() {
    let engine = Engine::new();
    engine.globals().set("null", engine.null()).unwrap();
    engine.globals().set("data", engine.to_value(&awkward()).unwrap()).unwrap();
    assert!(eval::<bool>(&engine, "data.port == nil and #data.gaps == 3 and data.gaps[1] == null"));
    let changed: Awkward = engine.from_value(eval(&engine, "data.port = 8; data.gaps[2] = null; return data")).unwrap();
    assert_eq!((changed.port, changed.gaps), (Some(8), vec![None; 3]));

    engine.globals().set("array", engine.array_metatable().unwrap()).unwrap();
    let made: serde_json::Value = engine.from_value(eval(&engine, "{ setmetatable({}, array), {}, null }")).unwrap();
    assert_eq!(made, json!([[], {}, null]));
}

#[test]
fn a_table_of_the_wrong_shape_is_an_error() {
    type Pair = (Option<i32>, Option<i32>);
    #[derive(Debug, Deserialize)]
    struct Settings {
        _name: Option<String>,
    }
    let engine = Engine::new();
    for source in ["{ x = 1, y = 2 }", "{ 1, x = 2 }", "{ 1, 2, 3 }", "{ [3] = 1 }", "{ [0] = 1 }", "{}"] {
        assert!(engine.from_value::<Pair>(eval(&engine, source)).is_err(), "{source}");
    }
    assert_eq!(engine.from_value::<Pair>(eval(&engine, "{ [2] = 5 }")).unwrap(), (None, Some(5)));
    assert!(engine.from_value::<Settings>(eval(&engine, "{ 'name' }")).is_err());
    assert!(engine.from_value::<Settings>(engine.to_value(&[0; 0]).unwrap()).is_err());
    assert!(engine.from_value::<Vec<i32>>(engine.to_value(&BTreeMap::from([(1, 1)])).unwrap()).is_err());
}

#[test]
fn a_table_describes_itself() {
    let engine = Engine::new();
    let json: serde_json::Value =
        engine.from_value(eval(&engine, "{ a = { 1, 2.5, 'x' }, b = {}, c = true }")).unwrap();
    assert_eq!(json.to_string(), r#"{"a":[1,2.5,"x"],"b":{},"c":true}"#);
}

#[test]
fn an_error_names_the_path() {
    let engine = Engine::new();
    let error = |source| engine.from_value::<Drawing>(eval(&engine, source)).unwrap_err().to_string();
    assert_eq!(
        error("{ shapes = { 'Dot', { Box = { width = 256 } } } }"),
        "shapes[2].Box.width: invalid value: integer `256`, expected u8"
    );
    assert_eq!(
        error("{ shapes = { a = 'Dot' } }"),
        "shapes: invalid type: a table with keys or gaps, expected a sequence"
    );
    assert_eq!(error("{ title = print }"), "title: invalid type: function, expected a string");
    assert_eq!(error("{ unknown = print }"), "missing field `shapes`");
}

#[test]
fn cycles_and_explosions_are_refused() {
    let engine = Engine::new();
    let error = |source| engine.from_value::<serde_json::Value>(eval(&engine, source)).unwrap_err().to_string();
    assert!(error("local t = {}; t.t = t; return t").ends_with("or in a cycle"));
    assert!(error("local t = ('x'):rep(1e6); for i = 1, 100 do t = { t, t } end; return t").ends_with("too large"));
}

#[test]
fn some_of_nothing_comes_back() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Change {
        Patch { name: Option<Option<String>>, flag: Option<()> },
    }
    comes_back(Some(()));
    comes_back(vec![None, Some(None), Some(Some(None)), Some(Some(Some(1)))]);
    comes_back(BTreeMap::from([(None, Some(json!(null))), (Some(()), None)]));
    comes_back([Change::Patch { name: Some(None), flag: None }, Change::Patch { name: None, flag: Some(()) }]);
    for language in [Language::Lua, Language::Lox] {
        let engine = Engine::builder().language(language).build().unwrap();
        let made = engine.to_value(&Some(())).unwrap();
        assert!(!engine.display(&made).unwrap().is_empty());
        assert_eq!(engine.from_value::<serde_json::Value>(made).unwrap(), json!(null));
    }
}

#[test]
fn both_directions_have_the_same_limit_on_depth() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Tree {
        Leaf,
        Wrapped(Box<Tree>),
        Named { inner: Box<Tree> },
        List(Vec<Tree>),
    }
    let engine = Engine::new();
    type Layer = fn(Tree) -> Tree;
    let layers: [(usize, Layer); 3] = [
        (128, |inner| Tree::Wrapped(inner.into())),
        (128, |inner| Tree::Named { inner: inner.into() }),
        (64, |inner| Tree::List(vec![inner])),
    ];
    for (most, layer) in layers {
        let tree = |depth| (0..depth).fold(Tree::Leaf, |inner, _| layer(inner));
        comes_back(tree(most));
        assert!(engine.to_value(&tree(most + 1)).unwrap_err().message().contains("more than 128 deep"));
    }

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Count(Option<Box<Count>>);
    let count = |number| (0..number).fold(Count(None), |rest, _| Count(Some(rest.into())));
    comes_back(count(128));
    assert!(engine.to_value(&count(129)).is_err());
    let error = engine.from_value::<Count>(eval(&engine, "5")).unwrap_err();
    assert_eq!(error.message(), "options are nested more than 128 deep");
}

#[test]
fn values_serialize_as_they_would_be_read() {
    use perigord::{DeserializeOptions, Value};

    let engine = perigord::Engine::new();
    engine.globals().set("object", engine.create_ser_any_userdata([1, 2]).unwrap()).unwrap();
    let value = |source: &str| engine.load(source).eval::<Value>().unwrap();
    let json =
        |source, options| serde_json::to_string(&value(source).to_serializable(options)).map_err(|it| it.to_string());
    let (usual, cyclic) =
        (DeserializeOptions::new(), "local t = { f = print, list = { 1, print, 2 } } t.t = t return t");
    assert_eq!(serde_json::to_string(&value("{ b = { 1, 'x' }, a = object }")).unwrap(), r#"{"b":[1,"x"],"a":[1,2]}"#);
    let sorted = usual.sort_keys(true).encode_empty_tables_as_array(true);
    assert_eq!(json("{ b = {}, a = 0.5, [10] = 1, [9] = 2 }", sorted).unwrap(), r#"{"9":2,"10":1,"a":0.5,"b":[]}"#);
    assert!(json(cyclic, usual).unwrap_err().contains("function"));
    assert!(json(cyclic, usual.deny_unsupported_types(false)).unwrap_err().contains("in a cycle"));
    let lenient = usual.deny_unsupported_types(false).deny_recursive_tables(false);
    assert_eq!(json(cyclic, lenient).unwrap(), r#"{"list":[1,2]}"#);

    let table = engine.create_table().unwrap();
    table.set(1, engine.create_ser_any_userdata(table.clone()).unwrap()).unwrap();
    assert!(serde_json::to_string(&table).unwrap_err().to_string().contains("in a cycle"));
}

#[test]
fn options_choose_what_stands_for_nothing() {
    #[derive(serde::Serialize)]
    struct Record {
        field: Option<u8>,
        list: Vec<Option<u8>>,
    }
    let (engine, usual) = (perigord::Engine::new(), SerializeOptions::new());
    let look = |options| {
        let value = engine.to_value_with(&Record { field: None, list: vec![None] }, options).unwrap();
        let script =
            "local r = ...; return type(r.field) .. ' ' .. type(r.list[1]) .. ' ' .. type(getmetatable(r.list))";
        engine.load(script).call::<String>(value).unwrap()
    };
    assert_eq!(look(usual), "nil userdata boolean");
    assert_eq!(look(usual.serialize_none_to_null(true)), "userdata userdata boolean");
    assert_eq!(look(usual.serialize_none_to_null(false).set_array_metatable(false)), "nil nil nil");
}

#[test]
fn nesting_has_a_limit_in_every_shape() {
    #[derive(Serialize)]
    struct Chain(Option<Box<Chain>>);
    let engine = Engine::new();
    let mut chain = (0..100_000).fold(Chain(None), |rest, _| Chain(Some(Box::new(rest))));
    assert_eq!(engine.to_value(&chain).unwrap_err().message(), "options are nested more than 128 deep");
    while let Some(rest) = chain.0 {
        chain = *rest;
    }
    let to_value = |limit| engine.to_value_with(&[[[0; 0]]], SerializeOptions::new().recursion_limit(limit));
    let from_value = |limit| {
        engine.from_value_with::<serde_json::Value>(to_value(3)?, DeserializeOptions::new().recursion_limit(limit))
    };
    assert!(to_value(2).is_err() && from_value(2).is_err() && from_value(3).is_ok());
}

#[test]
fn large_whole_floats_and_mixed_tables_are_read() {
    let engine = Engine::new();
    assert_eq!(engine.from_value::<u64>(Value::Number(1e19)).unwrap(), 10_u64.pow(19));
    assert_eq!(engine.from_value::<i128>(Value::Number(-1e20)).unwrap(), -(10_i128.pow(20)));
    assert_eq!(engine.from_value::<i64>(Value::Number(i64::MIN as f64)).unwrap(), i64::MIN);
    assert!(engine.from_value::<u64>(Value::Number(u64::MAX as f64)).is_err());

    let json = |table, detects| {
        let options = DeserializeOptions::new().detect_mixed_tables(detects);
        serde_json::to_string(&eval::<Value>(&engine, table).to_serializable(options)).unwrap()
    };
    assert_eq!([json("{1, a = 2}", false), json("{a = 2}", false)], ["[1]", r#"{"a":2}"#]);
    assert_eq!([json("{1, a = 2}", true), json("{[3] = 1}", true)], [r#"{"1":1,"a":2}"#, "[null,null,1]"]);
    assert_eq!(json("{[10] = 1}", true), r#"{"10":1}"#);
}
