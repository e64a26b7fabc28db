//! From a grammar and a seed to a program.
//!
//! Compiling is most of what a program costs, so programs are small. To make rare features meet all the same, each
//! program has tastes of its own: it never takes some rules, and takes others far more often.

use fastrand::Rng;

use crate::grammar::{Grammar, Item, Rule, Sort};
use crate::tree::{Node, Part};

/// The percentage of its weight that a growing rule keeps, by the number of such rules around it.
const GROWTH: [u32; 6] = [100, 100, 45, 20, 8, 3];
/// What a program's taste multiplies a rule's weight by.
const TASTES: [u32; 8] = [0, 0, 4, 4, 4, 4, 8, 32];
/// The size of most programs, and of one of `LARGE_ONE_IN`.
const USUAL_SIZE: std::ops::RangeInclusive<u32> = 4..=42;
const LARGE_SIZE: std::ops::RangeInclusive<u32> = 43..=160;
const LARGE_ONE_IN: u32 = 16;

/// One entry of a list of variables, which the shrinker may drop.
static LISTED: Sort = Sort::new("listed", Some(""));

/// A program, and the lines of the rules that made it. `marks` are in scope throughout, and `turn` counts the
/// programs of its kind that come before it.
pub fn program(grammar: &'static Grammar, seed: u64, turn: u64, marks: &[&'static str]) -> (Node, Vec<usize>) {
    let mut random = Rng::with_seed(seed);
    let size = if random.u32(..LARGE_ONE_IN) == 0 { LARGE_SIZE } else { USUAL_SIZE };
    let grows = grammar.rules().any(|rule| rule.size > 0);
    loop {
        let scope = marks.iter().map(|mark| Entry::mark(mark)).collect();
        let (random, taste) = (random.fork(), random.u64(..));
        let mut generator = Generator {
            grammar,
            seed,
            turn,
            random,
            taste,
            scope,
            blocks: Vec::new(),
            names: 0,
            size: 0,
            used: Vec::new(),
        };
        if let Some(node) = generator.expand("program", 0, *size.end())
            && (size.contains(&generator.size) || !grows)
        {
            return (node, generator.used);
        }
    }
}

/// A variable, or a mark, which has no name.
struct Entry {
    sort: &'static str,
    name: String,
    is_assignable: bool,
}

impl Entry {
    fn mark(sort: &'static str) -> Entry {
        Entry { sort, name: String::new(), is_assignable: false }
    }
}

struct Generator {
    grammar: &'static Grammar,
    seed: u64,
    turn: u64,
    random: Rng,
    taste: u64,
    scope: Vec<Entry>,
    /// Where each open block starts in `scope`, and whether it is a function.
    blocks: Vec<(usize, bool)>,
    names: u32,
    size: u32,
    used: Vec<usize>,
}

impl Generator {
    /// Gives up when the program outgrows `limit`, or no rule applies.
    fn expand(&mut self, sort: &str, depth: usize, limit: u32) -> Option<Node> {
        let sort = self.grammar.sort(sort)?;
        let (rule, mut first_word) = match sort.takes_turns {
            true => sort.in_turn(self.turn).map(|(rule, word)| (rule, Some(word)))?,
            false => (self.choose(sort, depth)?, None),
        };
        self.used.push(rule.line);
        self.size += rule.size;
        if self.size > limit {
            return None;
        }
        let (mut parts, mut named, mut declared) = (Vec::new(), Vec::<String>::new(), Vec::new());
        for item in &rule.items {
            match *item {
                Item::Text(text) => parts.push(Part::Text(text.to_owned())),
                Item::Word(ref words) => {
                    let index = first_word.take().unwrap_or_else(|| self.random.usize(..words.len()));
                    parts.push(Part::Text(words[index].to_owned()));
                }
                Item::Seed => parts.push(Part::Text(self.seed.to_string())),
                Item::Again(index) => parts.push(Part::Text(named.get(index)?.clone())),
                Item::Expand { sort, least, most } => {
                    for _ in 0..self.random.u32(least..=most) {
                        parts.push(Part::Node(self.expand(sort, depth + usize::from(rule.size > 0), limit)?));
                    }
                }
                Item::Use { sort, assigns } => {
                    let name = self.variable(sort, assigns, &named)?;
                    parts.push(Part::Text(name.clone()));
                    named.push(name);
                }
                Item::Declare { sort, is_assignable } => {
                    self.names += 1;
                    // The programs of a batch share their globals.
                    let name = format!("{sort}{}_{}", self.names, self.seed % 100);
                    parts.push(Part::Text(name.clone()));
                    named.push(name.clone());
                    declared.push(Entry { sort, name, is_assignable });
                }
                Item::Each { sort, pattern } => {
                    for entry in self.scope[self.function_start()..].iter().filter(|entry| entry.sort == sort) {
                        let text = Part::Text(pattern.replace('%', &entry.name));
                        parts.push(Part::Node(Node { sort: &LISTED, parts: vec![text], is_one_line: false }));
                    }
                }
                Item::Publish => self.scope.append(&mut declared),
                Item::Mark(mark) => self.scope.push(Entry::mark(mark)),
                Item::Need(_) | Item::OneLine => {}
                Item::Open { is_function } => self.blocks.push((self.scope.len(), is_function)),
                Item::Close => self.scope.truncate(self.blocks.pop()?.0),
            }
        }
        Some(Node { sort, parts, is_one_line: rule.items.iter().any(|item| matches!(item, Item::OneLine)) })
    }

    fn choose(&mut self, sort: &'static Sort, depth: usize) -> Option<&'static Rule> {
        let weigh = |rule: &Rule| {
            let growth = if rule.size > 0 { GROWTH.get(depth).copied().unwrap_or(0) } else { 100 };
            let taste = TASTES[Rng::with_seed(self.taste ^ rule.line as u64).usize(..TASTES.len())];
            // A rule that is not to the program's taste still serves when nothing else applies.
            if self.applies(rule) { u64::from(rule.weight * growth) * u64::from(taste * 100 + 1) } else { 0 }
        };
        let weights: Vec<u64> = sort.rules.iter().map(weigh).collect();
        let mut left = self.random.u64(..weights.iter().sum::<u64>().max(1));
        let index = weights.iter().position(|&weight| left.checked_sub(weight).map(|less| left = less).is_none())?;
        Some(&sort.rules[index])
    }

    fn applies(&self, rule: &Rule) -> bool {
        rule.items.iter().all(|item| match *item {
            Item::Use { sort, assigns } => self.visible(sort, assigns).next().is_some(),
            Item::Need(mark) => self.visible(mark, false).next().is_some(),
            _ => true,
        })
    }

    fn function_start(&self) -> usize {
        self.blocks.iter().rfind(|block| block.1).map_or(0, |block| block.0)
    }

    fn visible(&self, sort: &'static str, assigns: bool) -> impl Iterator<Item = &Entry> {
        let start = if self.grammar.hidden.contains(&sort) { self.function_start() } else { 0 };
        self.scope[start..].iter().filter(move |entry| entry.sort == sort && (entry.is_assignable || !assigns))
    }

    /// Favours the latest, so that results are used, and those that the rule has not `named`.
    fn variable(&mut self, sort: &'static str, assigns: bool, named: &[String]) -> Option<String> {
        let mut names: Vec<_> = self.visible(sort, assigns).map(|entry| entry.name.clone()).collect();
        if names.iter().any(|name| !named.contains(name)) {
            names.retain(|name| !named.contains(name));
        }
        let count = names.len().max(1);
        let index = self.random.usize(..count).max(self.random.usize(..count));
        names.into_iter().nth(index)
    }
}
