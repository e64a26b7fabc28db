//! A process costs more than a program, so programs run in batches. The seed alone says which batch a program is in.

use std::ops::Range;
use std::sync::LazyLock;

use crate::generate;
use crate::grammar::Grammar;
use crate::tree::Node;

/// Each hundred seeds are cut into these batches.
const LAYOUT: [(Range<u64>, Language, Plan); 9] = [
    (0..25, Language::Lua, Plan::Mixed),
    (25..50, Language::Lua, Plan::Mixed),
    (50..70, Language::Lox, Plan::Mixed),
    (70..84, Language::Lua, Plan::Short),
    (84..91, Language::Lua, Plan::Worn),
    (91..94, Language::Lua, Plan::Long),
    (94..97, Language::Lox, Plan::Short),
    (97..99, Language::Lox, Plan::Worn),
    (99..100, Language::Lox, Plan::Long),
];
const PERIOD: u64 = 100;

/// What the programs of a batch do. All but the first are *trials*: they train one construct on one kind of input, and
/// then give it each other kind.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Plan {
    /// Statements of every kind, whose guesses break half way.
    Mixed,
    /// The training is just long enough for low thresholds.
    Short,
    /// The function's code is first discarded until it is cautious.
    Worn,
    /// The training is long enough for compilation to pay.
    Long,
}

impl Plan {
    pub const ALL: [Plan; 4] = [Plan::Mixed, Plan::Short, Plan::Worn, Plan::Long];

    pub fn name(self) -> &'static str {
        match self {
            Plan::Mixed => "mixed",
            Plan::Short => "short",
            Plan::Worn => "worn",
            Plan::Long => "long",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Language {
    Lua,
    Lox,
}

impl Language {
    pub fn grammar(self, plan: Plan) -> &'static Grammar {
        fn parse(text: &'static str) -> Grammar {
            Grammar::parse(text).unwrap_or_else(|error| panic!("a built-in grammar is wrong: {error}"))
        }
        static LUA: LazyLock<Grammar> = LazyLock::new(|| parse(include_str!("../grammars/lua.txt")));
        static LOX: LazyLock<Grammar> = LazyLock::new(|| parse(include_str!("../grammars/lox.txt")));
        static LUA_TRIALS: LazyLock<Grammar> = LazyLock::new(|| parse(include_str!("../grammars/lua-trials.txt")));
        static LOX_TRIALS: LazyLock<Grammar> = LazyLock::new(|| parse(include_str!("../grammars/lox-trials.txt")));
        match (self, plan) {
            (Language::Lua, Plan::Mixed) => &LUA,
            (Language::Lox, Plan::Mixed) => &LOX,
            (Language::Lua, _) => &LUA_TRIALS,
            (Language::Lox, _) => &LOX_TRIALS,
        }
    }

    /// What the programs of a batch share.
    fn prelude(self, plan: Plan) -> String {
        let (common, trials) = match self {
            Language::Lua => (include_str!("../grammars/prelude.lua"), include_str!("../grammars/trials.lua")),
            Language::Lox => (include_str!("../grammars/prelude.lox"), include_str!("../grammars/trials.lox")),
        };
        [common, if plan == Plan::Mixed { "" } else { trials }].concat()
    }

    pub fn extension(self) -> &'static str {
        match self {
            Language::Lua => "lua",
            Language::Lox => "lox",
        }
    }

    pub fn comment(self) -> &'static str {
        match self {
            Language::Lua => "--",
            Language::Lox => "//",
        }
    }
}

/// The batch that a seed is in.
pub struct Place {
    pub language: Language,
    pub plan: Plan,
    pub seeds: Range<u64>,
}

pub fn place(seed: u64) -> Place {
    let (offset, base) = (seed % PERIOD, seed - seed % PERIOD);
    let (range, language, plan) = LAYOUT.iter().find(|row| row.0.contains(&offset)).expect("the layout has no gap");
    Place { language: *language, plan: *plan, seeds: base + range.start..base + range.end }
}

/// The program of a seed, and the lines of the rules that made it.
pub fn program(seed: u64) -> (Node, Vec<usize>) {
    let Place { language, plan, seeds } = place(seed);
    let mark = match (language, plan) {
        // One finalizer, weak table or hook changes how all later code is compiled.
        (Language::Lua, Plan::Mixed) if seeds.start % PERIOD == 0 => "garbage",
        // An error ends the process.
        (Language::Lox, Plan::Mixed) if seed + 1 == seeds.end => "fails",
        _ => plan.name(),
    };
    let turn = seed / PERIOD * (seeds.end - seeds.start) + (seed - seeds.start);
    generate::program(language.grammar(plan), seed, turn, &[mark])
}

#[derive(Clone)]
pub struct Batch {
    pub language: Language,
    pub plan: Plan,
    pub programs: Vec<(u64, Node)>,
}

pub struct Source {
    pub language: Language,
    pub text: String,
    /// The first line of each program.
    pub starts: Vec<usize>,
}

impl Source {
    /// The text, with an empty loop that counts to `count` between the steps of each program.
    pub fn with_pause(&self, count: u32) -> String {
        self.text.replacen("cold_pause = 0", &format!("cold_pause = {count}"), 1)
    }
}

impl Batch {
    /// The seeds must be in one batch.
    pub fn generate(seeds: Range<u64>) -> Batch {
        let Place { language, plan, .. } = place(seeds.start);
        Batch { language, plan, programs: seeds.map(|seed| (seed, program(seed).0)).collect() }
    }

    pub fn source(&self) -> Source {
        let mut text = self.language.prelude(self.plan);
        let (mut starts, mut line) = (Vec::new(), text.lines().count() + 1);
        for (_, program) in &self.programs {
            starts.push(line);
            let start = text.len();
            program.write(&mut text);
            line += text[start..].matches('\n').count();
        }
        Source { language: self.language, text, starts }
    }
}
