//! What a client may ask of a guest that is stopped.

use perigord_runtime::instrument::{Members, Storage};
use perigord_runtime::observe::Position;
use perigord_runtime::{Root, Thread, Value};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::frames::{Call, Expressions, language, statement_of};
use super::link::Link;
use super::values::{self, MAX_LONG_TEXT, MAX_TEXT};
use super::wire::{Answer, Request};

/// The most frames or variables in one answer. The rest of a list is behind its last entry.
const MAX_PAGE: usize = 10_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StackTrace {
    start_frame: Option<usize>,
    levels: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Scopes {
    frame_id: usize,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
enum Filter {
    Indexed,
    Named,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Variables {
    variables_reference: usize,
    filter: Option<Filter>,
    start: Option<usize>,
    count: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SetVariable {
    variables_reference: usize,
    name: String,
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Evaluate {
    expression: String,
    frame_id: Option<usize>,
}

/// What has variables. The number is that of the frame in which a new value for one is evaluated.
#[derive(Clone)]
struct Container(Contents, Option<usize>);

#[derive(Clone)]
enum Contents {
    Locals {
        are_captured: bool,
    },
    /// The members of a value, but for the first so many.
    Members(Root, usize),
}

pub struct Inspection<'a> {
    thread: &'a Thread,
    link: &'a Link,
    expressions: &'a Expressions,
    line: Option<u32>,
    /// With whether it will be caught.
    error: Option<(Value, bool)>,
    /// The protocol numbers them from 1, as it does frames.
    containers: Vec<Container>,
}

/// How many members are the elements of a sequence, and how many are not.
fn sizes(members: Members<'_>) -> (usize, usize) {
    let (mut first, mut indexed, mut named) = (None, 0, 0);
    for (key, _) in members {
        let is_next = |index: i64| named == 0 && index == *first.get_or_insert(index.clamp(0, 1)) + indexed as i64;
        *if key.as_int().is_some_and(is_next) { &mut indexed } else { &mut named } += 1;
    }
    (indexed, named)
}

impl<'a> Inspection<'a> {
    pub fn new(
        thread: &'a Thread,
        link: &'a Link,
        expressions: &'a Expressions,
        line: Option<u32>,
        error: Option<(Value, bool)>,
    ) -> Self {
        Inspection { thread, link, expressions, line, error, containers: Vec::new() }
    }

    pub fn answer(&mut self, request: &Request) -> Answer {
        match request.command.as_str() {
            "stackTrace" => Ok(self.stack_trace(&request.arguments()?)),
            "scopes" => self.scopes(request.arguments::<Scopes>()?.frame_id),
            "variables" => self.variables(&request.arguments()?),
            "setVariable" => self.set_variable(&request.arguments()?),
            "evaluate" => self.evaluate(&request.arguments()?),
            _ => {
                let (error, is_caught) = self.error.ok_or("the program has not stopped at an error")?;
                let mode = if is_caught { "always" } else { "unhandled" };
                Ok(json!({"exceptionId": "error", "description": values::plain(self.thread, error), "breakMode": mode}))
            }
        }
    }

    fn stack_trace(&self, &StackTrace { start_frame, levels }: &StackTrace) -> Json {
        let (thread, state) = (self.thread, self.link.state());
        let calls = || (1_usize..).zip(thread.all_activations()).filter(|(_, call)| !call.target().is_native());
        let levels = levels.filter(|&levels| levels != 0).unwrap_or(MAX_PAGE).min(MAX_PAGE);
        let frames = calls().skip(start_frame.unwrap_or(0)).take(levels).map(|(id, call)| {
            let (target, unit) = (call.target(), call.target().unit());
            let next = self.line.filter(|_| id == 1).and_then(|line| statement_of(thread, &call, Some(line)));
            let in_call = || (Position::line_of_site(thread, &target, call.site()), 1);
            let (line, column) = next.map_or_else(in_call, |tag| (tag.span.line, tag.span.column));
            let (line, column) = (line.saturating_sub(state.client.line_shift), column - state.client.column_shift);
            match unit.file() {
                Some(file) => json!({"id": id, "name": target.name(), "source": state.source(file), "line": line, "column": column}),
                None => {
                    let name = Position::of_site(thread, &target, call.site()).to_string();
                    json!({"id": id, "name": name, "line": 0, "column": 0, "presentationHint": "subtle"})
                }
            }
        });
        json!({"stackFrames": frames.collect::<Vec<_>>(), "totalFrames": calls().count()})
    }

    fn call(&self, frame: Option<usize>) -> Result<Option<Call<'a>>, String> {
        let find = |id: usize| Call::at(self.thread, id.checked_sub(1)?, self.line);
        frame.map(|id| find(id).ok_or_else(|| format!("there is no frame {id}"))).transpose()
    }

    fn number(&mut self, container: Container) -> usize {
        self.containers.push(container);
        self.containers.len()
    }

    fn container(&self, number: usize) -> Result<Container, String> {
        let found = number.checked_sub(1).and_then(|index| self.containers.get(index));
        found.cloned().ok_or_else(|| format!("there is no variables reference {number}; each lasts for one stop"))
    }

    fn members(&self, value: Value) -> Option<Members<'a>> {
        self.thread.debuggable()?.members(self.thread, value)
    }

    fn scopes(&mut self, id: usize) -> Answer {
        let (thread, frame) = (self.thread, Some(id));
        let call = self.call(frame)?;
        let globals = thread.debuggable().map(|it| it.globals(thread, call.as_ref().map(Call::activation).as_ref()));
        let all = [
            ("Locals", Contents::Locals { are_captured: false }),
            ("Captured", Contents::Locals { are_captured: true }),
            ("Globals", Contents::Members(Root::new(thread, globals.unwrap_or_default()), 0)),
        ];
        let mut scopes = all.map(|(name, contents)| {
            json!({"name": name, "variablesReference": self.number(Container(contents, frame)), "expensive": false})
        });
        scopes[0]["presentationHint"] = "locals".into();
        Ok(json!({"scopes": scopes}))
    }

    /// The fields that a variable shares with the result of an evaluation.
    fn describe(&mut self, value: Value, frame: Option<usize>, (field, most): (&str, usize)) -> Json {
        let thread = self.thread;
        let mut description = json!({field: values::literal(thread, value, most), "variablesReference": 0});
        thread.debuggable().inspect(|language| description["type"] = language.type_name(thread, value).into());
        if let Some((indexed, named)) = self.members(value).map(sizes) {
            description["variablesReference"] =
                self.number(Container(Contents::Members(Root::new(thread, value), 0), frame)).into();
            (description["indexedVariables"], description["namedVariables"]) = (indexed.into(), named.into());
        }
        description
    }

    fn variables(&mut self, &Variables { variables_reference, filter, start, count }: &Variables) -> Answer {
        let (thread, Container(contents, frame)) = (self.thread, self.container(variables_reference)?);
        let (start, count) = (start.unwrap_or(0), count.filter(|&count| count != 0).unwrap_or(usize::MAX));
        let mut rest = None;
        let entries: Vec<_> = match contents {
            Contents::Locals { are_captured } => {
                let call = self.call(frame)?.filter(|_| filter != Some(Filter::Indexed));
                let all =
                    call.iter().flat_map(|call| call.locals.iter().filter_map(|local| Some((local, call.get(local)?))));
                let chosen = all.filter(|(local, _)| {
                    matches!(local.storage, Storage::Slot(_) | Storage::Constant { is_own: true, .. }) != are_captured
                });
                chosen.skip(start).take(count).map(|(local, value)| (local.name.to_string(), value)).collect()
            }
            Contents::Members(holder, skipped) => {
                let (indexed, named) = self.members(holder.get()).map(sizes).unwrap_or_default();
                let first =
                    start.saturating_add(if filter == Some(Filter::Named) { indexed.max(skipped) } else { skipped });
                let end = first.saturating_add(count).min(if filter == Some(Filter::Indexed) {
                    indexed
                } else {
                    indexed + named
                });
                let page = end.saturating_sub(first).min(MAX_PAGE);
                let members = self.members(holder.get()).into_iter().flatten().skip(first).take(page);
                rest = Some((end.saturating_sub(first) - page, holder, first.saturating_add(page)))
                    .filter(|rest| rest.0 > 0);
                members.map(|(key, value)| (values::name(thread, key), value)).collect()
            }
        };
        let variables = entries.into_iter().map(|(name, value)| {
            let mut variable = self.describe(value, frame, ("value", MAX_TEXT));
            variable["name"] = name.into();
            variable
        });
        let mut variables: Vec<_> = variables.collect();
        if let Some((left, holder, skipped)) = rest {
            let number = self.number(Container(Contents::Members(holder, skipped), frame));
            variables.push(json!({"name": "…", "value": format!("{left} more"), "variablesReference": number}));
        }
        Ok(json!({"variables": variables}))
    }

    fn set_variable(&mut self, SetVariable { variables_reference, name, value }: &SetVariable) -> Answer {
        let (thread, Container(contents, frame)) = (self.thread, self.container(*variables_reference)?);
        let (call, missing) = (self.call(frame)?, || format!("there is no variable '{name}'"));
        let value = self.expressions.value(thread, call.as_ref(), value)?;
        if let Contents::Members(holder, _) = contents {
            let mut keys = self.members(holder.get()).into_iter().flatten().map(|(key, _)| key);
            let key = keys.find(|&key| values::name(thread, key) == *name).ok_or_else(missing)?;
            if !language(thread)?.set_member(thread, holder.get(), key, value) {
                return Err(format!("'{name}' cannot be changed"));
            }
        } else {
            let call = call.ok_or_else(missing)?;
            call.set(call.locals.iter().find(|local| *local.name == **name).ok_or_else(missing)?, value)?;
        }
        Ok(self.describe(value, frame, ("value", MAX_TEXT)))
    }

    fn evaluate(&mut self, Evaluate { expression, frame_id }: &Evaluate) -> Answer {
        let thread = self.thread;
        Ok(match &self.expressions.run(thread, self.call(*frame_id)?.as_ref(), expression)?[..] {
            [value] => self.describe(value.get(), *frame_id, ("result", MAX_LONG_TEXT)),
            several => {
                let texts: Vec<_> =
                    several.iter().take(MAX_PAGE).map(|it| values::literal(thread, it.get(), MAX_TEXT)).collect();
                json!({"result": values::shorten(texts.join(", "), MAX_LONG_TEXT), "variablesReference": 0})
            }
        })
    }
}
