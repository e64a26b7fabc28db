//! Definitions for the Lua Language Server.

use std::collections::HashMap;

use perigord::{Definitions, Engine, Result, UserData, Variadic};

/// A place.
#[derive(Clone, UserData)]
#[userdata(name = "Place")]
struct Point {
    /// East of the origin,
    /// in metres.
    x: f64,
}

/// Things, by name.
///
/// There is one.
#[derive(UserData)]
struct World {
    #[userdata(name = "all-places")]
    places: HashMap<String, Vec<Option<Point>>>,
}

#[perigord::methods]
impl World {
    /// An empty one.
    fn new() -> Self {
        World { places: HashMap::new() }
    }

    fn end(&self, _engine: &Engine, near: &Point, r#in: &str, _rest: Variadic<i64>) -> Result<(bool, &str)> {
        Ok((near.x > 0.0 && r#in.is_empty(), ""))
    }

    #[userdata(operator = Len)]
    fn count(&self) -> usize {
        self.places.len()
    }
}

const EXPECTED: &str = r#"---@meta

do
--- A place.
---@class Place
---@field x number East of the origin, in metres.
local Place = {}
end

do
--- Things, by name.
---
--- There is one.
---@class World
---@field ["all-places"] table<string, (Place?)[]>
---@operator len: integer
local World = {}

--- An empty one.
---@return World
function World.new() end

---@param near Place
---@param _in string
---@param ... integer
---@return boolean
---@return string
World["end"] = function(self, near, _in, ...) end
end

--- The one.
---@type World
world = nil

--- Writes a line.
---@param text string
---@param argument2 integer?
function log(text, argument2) end
"#;

#[test]
fn types_and_comments_become_annotations() {
    let mut definitions = Definitions::new();
    definitions.global::<World>("world", "The one.").function::<(String, Option<u8>), ()>(
        "log",
        &["text"],
        "Writes a line.",
    );
    assert_eq!(definitions.to_string(), EXPECTED);
    let engine = Engine::new();
    engine.load(definitions.proxy::<World>("World").to_string()).exec().unwrap();
    assert!(engine.load("World.new and not World['end']").eval::<bool>().unwrap());
}
