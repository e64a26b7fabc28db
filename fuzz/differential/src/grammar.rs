//! A generator must be easy to extend, so each language is a file of weighted rules. This reads one.
//!
//! A file is a list of *sorts*. `sort NAME` opens one, and `sort NAME = TEXT` also gives the text that the shrinker may
//! put in its place. The texts of `lines NAME` stand on lines of their own, and may be deleted. `hidden NAME...` lists
//! the variables and marks that a nested function does not see. The rules of `turns NAME` are not drawn: programs take
//! them in turn, each as often as its weight for each word of its first list.
//!
//! A rule is indented by two spaces, and goes on in lines that are indented further. It starts with its weight. A `+`
//! after that says that the rule makes the program grow: it gets rarer with depth. Every cycle needs such a rule.
//! A `~` says the same of a rule that is cheap to compile, and counts less towards the size of the program.
//!
//! | In a rule | Stands for |
//! |---|---|
//! | `$sort`, `$sort{1,3}` | a text of that sort, or one to three |
//! | `` `a b c` `` | one of these words |
//! | `@sort`, `@=sort` | a variable in scope, or one that may be assigned; without one the rule is not chosen |
//! | `@+sort`, `@-sort` | a new variable that may be assigned, or may not |
//! | `@;` | nothing, but the new variables come into scope |
//! | `@1` to `@9` | the rule's first to ninth variable again |
//! | `@*sort{text %}` | that text for each such variable of the current function |
//! | `@:mark`, `@?mark` | nothing, but it puts a mark in scope, or needs one |
//! | `@(`, `@[`, `@)` | nothing, but a block or a function starts, or ends |
//! | `@_` | nothing, but the rule's whole text is written on one line |
//! | `@#` | the program's seed |

/// The size of a `+` rule. That of a `~` rule is 1.
const FULL_SIZE: u32 = 3;

pub struct Grammar {
    sorts: Vec<Sort>,
    pub hidden: Vec<&'static str>,
}

pub struct Sort {
    pub name: &'static str,
    pub is_line: bool,
    pub takes_turns: bool,
    pub simplest: Option<&'static str>,
    pub rules: Vec<Rule>,
}

pub struct Rule {
    /// Its line in the file, which is also its name.
    pub line: usize,
    pub weight: u32,
    /// What it adds to the size of a program. It is zero unless the rule grows.
    pub size: u32,
    pub items: Vec<Item>,
}

pub enum Item {
    Text(&'static str),
    Expand { sort: &'static str, least: u32, most: u32 },
    Word(Vec<&'static str>),
    Use { sort: &'static str, assigns: bool },
    Declare { sort: &'static str, is_assignable: bool },
    Publish,
    Again(usize),
    Each { sort: &'static str, pattern: &'static str },
    Mark(&'static str),
    Need(&'static str),
    Open { is_function: bool },
    Close,
    OneLine,
    Seed,
}

impl Sort {
    pub const fn new(name: &'static str, simplest: Option<&'static str>) -> Sort {
        Sort { name, is_line: false, takes_turns: false, simplest, rules: Vec::new() }
    }

    /// The rule whose turn it is, and the index of the word to take from its first list.
    pub fn in_turn(&self, turn: u64) -> Option<(&Rule, usize)> {
        let words = |rule: &Rule| {
            rule.items.iter().find_map(|item| if let Item::Word(words) = item { Some(words.len()) } else { None })
        };
        let round = self.rules.iter().flat_map(|rule| {
            (0..rule.weight).flat_map(move |_| (0..words(rule).unwrap_or(1)).map(move |word| (rule, word)))
        });
        let round: Vec<_> = round.collect();
        round.get(turn.checked_rem(round.len() as u64)? as usize).copied()
    }
}

impl Grammar {
    pub fn parse(text: &'static str) -> Result<Grammar, String> {
        let mut grammar = Grammar { sorts: Vec::new(), hidden: Vec::new() };
        for (number, line) in (1..).zip(text.lines()) {
            grammar.add_line(number, line).ok_or_else(|| format!("line {number} is malformed: {line}"))?;
        }
        for rule in grammar.rules() {
            for item in &rule.items {
                if let Item::Expand { sort, .. } = item
                    && grammar.sort(sort).is_none()
                {
                    return Err(format!("line {} names the unknown sort {sort}", rule.line));
                }
            }
        }
        Ok(grammar)
    }

    pub fn sort(&self, name: &str) -> Option<&Sort> {
        self.sorts.iter().find(|sort| sort.name == name)
    }

    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.sorts.iter().flat_map(|sort| &sort.rules)
    }

    fn add_line(&mut self, number: usize, line: &'static str) -> Option<()> {
        let body = line.trim();
        if body.is_empty() || line.starts_with('#') {
            return Some(());
        }
        if line.starts_with("   ") {
            let items = &mut self.sorts.last_mut()?.rules.last_mut()?.items;
            items.push(Item::Text("\n"));
            return parse_items(body, items);
        }
        let (head, rest) = body.split_once(' ').unwrap_or((body, ""));
        match head {
            "hidden" => self.hidden.extend(rest.split_whitespace()),
            "lines" => self.sorts.push(Sort { is_line: true, ..Sort::new(rest, Some("")) }),
            "turns" => self.sorts.push(Sort { takes_turns: true, ..Sort::new(rest, None) }),
            "sort" => {
                let (name, simplest) = rest.split_once(" =").map_or((rest, None), |(a, b)| (a, Some(b.trim())));
                self.sorts.push(Sort::new(name, simplest));
            }
            _ => {
                let weight = head.trim_end_matches(['+', '~']).parse().ok().filter(|&weight| weight > 0)?;
                let mut items = Vec::new();
                parse_items(rest, &mut items)?;
                let size = if head.ends_with('+') { FULL_SIZE } else { head.ends_with('~').into() };
                self.sorts.last_mut()?.rules.push(Rule { line: number, weight, size, items });
            }
        }
        Some(())
    }
}

fn parse_items(mut rest: &'static str, items: &mut Vec<Item>) -> Option<()> {
    while !rest.is_empty() {
        let item = if eat(&mut rest, "$") {
            let sort = name(&mut rest)?;
            let (least, most) = if eat(&mut rest, "{") { until(&mut rest, '}')?.split_once(',')? } else { ("1", "1") };
            let (least, most) = (least.parse().ok()?, most.parse().ok()?);
            (least <= most).then_some(Item::Expand { sort, least, most })?
        } else if eat(&mut rest, "`") {
            Item::Word(until(&mut rest, '`')?.split(' ').collect())
        } else if eat(&mut rest, "@") {
            directive(&mut rest)?
        } else {
            let text;
            (text, rest) = rest.split_at(rest.find(['$', '`', '@']).unwrap_or(rest.len()));
            Item::Text(text)
        };
        items.push(item);
    }
    Some(())
}

fn directive(rest: &mut &'static str) -> Option<Item> {
    if let Some(sort) = name(rest) {
        return Some(Item::Use { sort, assigns: false });
    }
    let sign = rest.chars().next()?;
    *rest = &rest[sign.len_utf8()..];
    Some(match sign {
        '=' => Item::Use { sort: name(rest)?, assigns: true },
        '+' | '-' => Item::Declare { sort: name(rest)?, is_assignable: sign == '+' },
        ';' => Item::Publish,
        '1'..='9' => Item::Again(sign as usize - '1' as usize),
        '*' => Item::Each { sort: name(rest)?, pattern: until(rest, '}')?.strip_prefix('{')? },
        ':' => Item::Mark(name(rest)?),
        '?' => Item::Need(name(rest)?),
        '(' | '[' => Item::Open { is_function: sign == '[' },
        ')' => Item::Close,
        '_' => Item::OneLine,
        '#' => Item::Seed,
        _ => return None,
    })
}

fn eat(rest: &mut &'static str, prefix: &str) -> bool {
    rest.strip_prefix(prefix).map(|after| *rest = after).is_some()
}

fn until(rest: &mut &'static str, end: char) -> Option<&'static str> {
    let (before, after) = rest.split_once(end)?;
    *rest = after;
    Some(before)
}

fn name(rest: &mut &'static str) -> Option<&'static str> {
    let name;
    (name, *rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_lowercase()).unwrap_or(rest.len()));
    (!name.is_empty()).then_some(name)
}
