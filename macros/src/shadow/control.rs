//! Expressions that steer control. Each path delivers its own value, so a path that diverges needs no type.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::ParseStream;
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Pat, Result, Token, UnOp};

use super::expression::element_type;
use super::pattern::{has_ref, last_name};
use super::{Code, Destination, Translator, dead, refuse, unwrap_parentheses};

/// A loop or a labelled block.
pub struct Target {
    label: Option<String>,
    exit: TokenStream,
    /// A block has none.
    next: Option<TokenStream>,
    destination: Destination,
    left: bool,
}

/// What a `for` loop runs over, and how.
struct Iteration<'a> {
    source: &'a Expr,
    explode: bool,
    reversed: bool,
    enumerated: bool,
    /// Whether `iter` was called, so that the items are references whatever the source is.
    borrowed: bool,
    copied: bool,
}

const ITERATION: &str =
    "partial code loops over a range, a slice or an array, with at most `iter`, `copied`, `enumerate` and then `rev`";

impl Iteration<'_> {
    fn of(source: &Expr) -> Result<Iteration<'_>> {
        let source = unwrap_parentheses(source);
        match source {
            Expr::Call(call)
                if call.args.len() == 1 && matches!(&*call.func, Expr::Path(f) if last_name(&f.path) == "explode") =>
            {
                return Ok(Iteration { explode: true, ..Iteration::of(&call.args[0])? });
            }
            Expr::MethodCall(call) => match (call.method.to_string().as_str(), Iteration::of(&call.receiver)) {
                ("into_iter", inner) => return inner,
                ("iter", inner) => return inner.map(|inner| Iteration { borrowed: true, ..inner }),
                ("copied", inner) => return inner.map(|inner| Iteration { copied: true, ..inner }),
                ("rev", inner) => return inner.map(|inner| Iteration { reversed: !inner.reversed, ..inner }),
                ("enumerate", Ok(inner)) if !inner.reversed && !matches!(inner.source, Expr::Range(_)) => {
                    return Ok(Iteration { enumerated: true, ..inner });
                }
                ("enumerate" | "map" | "filter" | "zip" | "skip" | "take" | "step_by" | "chain" | "cloned", _) => {
                    return refuse(&call.method, ITERATION);
                }
                _ => {}
            },
            _ => {}
        }
        Ok(Iteration { source, explode: false, reversed: false, enumerated: false, borrowed: false, copied: false })
    }
}

fn parse_matches(input: ParseStream) -> Result<(Expr, Pat, Option<Expr>)> {
    let subject = input.parse()?;
    input.parse::<Token![,]>()?;
    let pattern = Pat::parse_multi_with_leading_vert(input)?;
    let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse()).transpose()?;
    input.parse::<Option<Token![,]>>()?;
    Ok((subject, pattern, guard))
}

/// Whether an expression is translated as statements.
pub fn steers(expression: &Expr) -> bool {
    use Expr::*;
    match expression {
        Binary(binary) => matches!(binary.op, BinOp::And(_) | BinOp::Or(_)),
        If(_) | Match(_) | Block(_) | Unsafe(_) | Loop(_) | While(_) | ForLoop(_) | Macro(_) => true,
        other => matches!(other, Break(_) | Continue(_) | Return(_)),
    }
}

impl Translator<'_> {
    /// Evaluates an expression, and sends its value to the destination.
    pub(super) fn run(&mut self, expression: &Expr, destination: &Destination) -> Result<Code> {
        let expression = unwrap_parentheses(expression);
        if !steers(expression) || self.is_closed(expression) {
            let value = self.value(expression)?;
            return Ok(Code::continuing(self.deliver(value, destination)));
        }
        match expression {
            Expr::If(conditional) => self.conditional(conditional, destination),
            Expr::Match(choice) => self.choice(choice, destination),
            Expr::Block(syn::ExprBlock { label: None, block, .. }) => self.block(block, destination),
            Expr::Block(syn::ExprBlock { label, block, .. }) => {
                let exit = self.temporary();
                let (body, left) =
                    self.within(label, quote!(#exit), None, destination, |this| this.block(block, destination))?;
                Ok(Code {
                    diverges: body.diverges && !left,
                    tokens: quote!(let #exit = __b.label(); #body __b.bind(#exit);),
                })
            }
            Expr::Unsafe(block) => {
                let Code { tokens, diverges } = self.block(&block.block, destination)?;
                Ok(Code { tokens: quote!(unsafe #tokens), diverges })
            }
            Expr::Loop(_) | Expr::While(_) | Expr::ForLoop(_) => self.repetition(expression, destination),
            Expr::Break(jump) => {
                let index = self.target(jump.label.as_ref(), expression)?;
                self.targets[index].left = true;
                let (exit, destination) = (self.targets[index].exit.clone(), self.targets[index].destination.clone());
                let value = self.run_optional(jump.expr.as_deref(), &destination)?;
                Ok(Code::diverging(quote!(#value __b.jump(#exit);)))
            }
            Expr::Continue(jump) => {
                let next = &self.targets[self.target(jump.label.as_ref(), expression)?].next;
                Ok(Code::diverging(quote!(__b.jump(#next);)))
            }
            Expr::Return(exit) => {
                Ok(Code::diverging(self.run_optional(exit.expr.as_deref(), &Destination::Return)?.tokens))
            }
            Expr::Macro(invocation) if last_name(&invocation.mac.path) != "matches" => {
                self.invocation(&invocation.mac, destination)
            }
            _ => {
                let (failed, end) = (self.temporary(), self.temporary());
                let test = self.scoped(|this| this.condition(expression, true, &quote!(#failed)))?;
                let [yes, no] = [true, false].map(|value| self.deliver(quote!(__b.boolean(#value)), destination));
                Ok(Code::continuing(quote! {
                    let (#failed, #end) = (__b.label(), __b.label());
                    { #test } #yes __b.jump_and_bind(#end, #failed); #no __b.bind(#end);
                }))
            }
        }
    }

    fn run_optional(&mut self, expression: Option<&Expr>, destination: &Destination) -> Result<Code> {
        match expression {
            Some(expression) => self.run(expression, destination),
            None => Ok(Code::continuing(self.deliver_unit(destination))),
        }
    }

    /// Statements that go on if the condition is `expected`, and otherwise jump.
    pub(super) fn condition(
        &mut self,
        condition: &Expr,
        expected: bool,
        otherwise: &TokenStream,
    ) -> Result<TokenStream> {
        match unwrap_parentheses(condition) {
            Expr::Unary(syn::ExprUnary { op: UnOp::Not(_), expr, .. }) if steers(unwrap_parentheses(expr)) => {
                self.condition(expr, !expected, otherwise)
            }
            Expr::Binary(syn::ExprBinary { op: op @ (BinOp::And(_) | BinOp::Or(_)), left, right, .. }) => {
                if matches!(op, BinOp::And(_)) == expected {
                    let (left, right) =
                        (self.condition(left, expected, otherwise)?, self.condition(right, expected, otherwise)?);
                    return Ok(quote!(#left #right));
                }
                let decided = self.temporary();
                let left = self.condition(left, !expected, &quote!(#decided))?;
                let right = self.condition(right, expected, otherwise)?;
                Ok(quote!(let #decided = __b.label(); #left #right __b.bind(#decided);))
            }
            Expr::Let(binding) => self.test(&binding.expr, &binding.pat, otherwise),
            Expr::Macro(invocation) if last_name(&invocation.mac.path) == "matches" => self.scoped(|this| {
                let (subject, pattern, guard) = invocation.mac.parse_body_with(parse_matches)?;
                let failed = this.temporary();
                let target = if expected { otherwise.clone() } else { quote!(#failed) };
                let test = this.test(&subject, &pattern, &target)?;
                let guard = guard.map(|guard| this.condition(&guard, true, &target)).transpose()?;
                Ok(match expected {
                    true => quote!({ #test #guard }),
                    false => {
                        quote!({ let #failed = __b.label(); #test #guard __b.jump_and_bind(#otherwise, #failed); })
                    }
                })
            }),
            condition => {
                let value = self.value(condition)?;
                Ok(quote!(__b.branch(#value, #expected, #otherwise);))
            }
        }
    }

    fn test(&mut self, subject: &Expr, pattern: &Pat, otherwise: &TokenStream) -> Result<TokenStream> {
        let (value, name) = (self.snapshot(subject, true)?, self.temporary());
        let (test, _) = self.pattern(pattern, &name, otherwise)?;
        Ok(quote!(let #name = #value; #test))
    }

    fn conditional(&mut self, conditional: &syn::ExprIf, destination: &Destination) -> Result<Code> {
        let (failed, end) = (self.temporary(), self.temporary());
        let (test, then) = self.scoped(|this| {
            Ok((
                this.condition(&conditional.cond, true, &quote!(#failed))?,
                this.block(&conditional.then_branch, destination)?,
            ))
        })?;
        let otherwise = self.run_optional(conditional.else_branch.as_ref().map(|branch| &*branch.1), destination)?;
        let tokens = match otherwise.tokens.is_empty() {
            true => quote!(let #failed = __b.label(); { #test #then } __b.bind(#failed);),
            false => quote! {
                let (#failed, #end) = (__b.label(), __b.label());
                { #test #then } __b.jump_and_bind(#end, #failed); #otherwise __b.bind(#end);
            },
        };
        Ok(Code { tokens, diverges: then.diverges && otherwise.diverges })
    }

    fn choice(&mut self, choice: &syn::ExprMatch, destination: &Destination) -> Result<Code> {
        let (value, subject, end) = (self.snapshot(&choice.expr, true)?, self.temporary(), self.temporary());
        let borrowed = choice.arms.iter().any(|arm| has_ref(&arm.pat));
        let (mut arms, mut diverges) = (TokenStream::new(), true);
        for (index, arm) in choice.arms.iter().enumerate() {
            let next = self.temporary();
            // rustc has checked that the arms are exhaustive.
            let failed = if index + 1 == choice.arms.len() { quote!(__s::Label::NEVER) } else { quote!(#next) };
            self.scoped(|this| {
                let (test, _) = this.pattern(&arm.pat, &subject, &failed)?;
                let guard = arm.guard.as_ref().map(|guard| this.condition(&guard.1, true, &failed)).transpose()?;
                let body = this.run(&arm.body, destination)?;
                diverges &= body.diverges;
                arms.extend(quote!({ let #next = __b.label(); #test #guard #body __b.jump_and_bind(#end, #next); }));
                Ok(())
            })?;
        }
        Ok(Code {
            tokens: quote!(let (#subject, #end) = (__b.subject(#value, #borrowed), __b.label()); #arms __b.bind(#end);),
            diverges,
        })
    }

    fn target(&self, label: Option<&syn::Lifetime>, jump: &Expr) -> Result<usize> {
        let label = label.map(ToString::to_string);
        let found = self
            .targets
            .iter()
            .rposition(|target| if label.is_some() { target.label == label } else { target.next.is_some() });
        found.map_or_else(|| refuse(jump, "there is no such loop here"), Ok)
    }

    /// Translates the inside of a loop or a labelled block, and says whether a `break` leaves it.
    fn within(
        &mut self,
        label: &Option<syn::Label>,
        exit: TokenStream,
        next: Option<TokenStream>,
        destination: &Destination,
        translate: impl FnOnce(&mut Self) -> Result<Code>,
    ) -> Result<(Code, bool)> {
        let label = label.as_ref().map(|label| label.name.to_string());
        self.targets.push(Target { label, exit, next, destination: destination.clone(), left: false });
        let code = self.scoped(translate)?;
        Ok((code, self.targets.pop().is_some_and(|target| target.left)))
    }

    fn repetition(&mut self, expression: &Expr, destination: &Destination) -> Result<Code> {
        let labels = self.temporary();
        let (exit, open) = (quote!(#labels.exit), quote!(let #labels = __b.loop_labels();));
        let (label, body, endless) = match expression {
            Expr::While(repetition) => (&repetition.label, &repetition.body, false),
            Expr::ForLoop(repetition) => (&repetition.label, &repetition.body, false),
            Expr::Loop(repetition) => (&repetition.label, &repetition.body, true),
            _ => return refuse(expression, "expected a loop"),
        };
        // What a `for` loop runs over is outside it, so a `break` there belongs to another loop.
        let (start, item) = match expression {
            Expr::ForLoop(repetition) => self.iteration(&repetition.expr, &labels, &open)?,
            _ => (quote!(#open __b.header();), TokenStream::new()),
        };
        let inner = if endless { destination } else { &Destination::Discard };
        let (code, left) = self.within(label, exit.clone(), Some(quote!(#labels.next)), inner, |this| {
            let head = match expression {
                Expr::While(repetition) => this.condition(&repetition.cond, true, &exit)?,
                Expr::ForLoop(repetition) => this.declare(&repetition.pat, item)?,
                _ => TokenStream::new(),
            };
            let body = this.block(body, &Destination::Discard)?;
            Ok(Code::continuing(quote!({ #start #head #body __b.end_loop(#labels); })))
        })?;
        let unit = (!endless).then(|| self.deliver_unit(destination));
        Ok(Code { tokens: quote!(#code #unit), diverges: endless && !left })
    }

    /// The statements that start a `for` loop, and its item.
    fn iteration(
        &mut self,
        source: &Expr,
        labels: &syn::Ident,
        open: &TokenStream,
    ) -> Result<(TokenStream, TokenStream)> {
        let Iteration { source, explode, reversed, enumerated, borrowed, copied } = Iteration::of(source)?;
        let count = |inclusive: bool| {
            let range = quote!(__s::Range { inclusive: #inclusive, reversed: #reversed, explode: #explode });
            quote!(#open let __count = __b.count(#labels, __low, __high, #range);)
        };
        if let Expr::Range(range) = source {
            let (Some(low), Some(high)) = (&range.start, &range.end) else {
                return refuse(range, "give this range both ends");
            };
            let (low, high, count) =
                (self.value(low)?, self.value(high)?, count(matches!(range.limits, syn::RangeLimits::Closed(_))));
            return Ok((quote!(let (__low, __high) = (#low, #high); #count), quote!(__count)));
        }
        let (count, ty, closed) = (count(false), element_type(quote!(__source), source.span()), self.is_closed(source));
        let native = if closed { quote!(#source) } else { quote!(__source.fake()) };
        let source = if closed { self.base(source)? } else { self.snapshot(source, borrowed)? };
        let start = quote!(let __source = #source; let ((__slice, __high), __low) = (__b.slice(__source.0), __b.constant(0usize)); #count);
        let mut item = quote!(__b.index(__slice, __count, false, #ty));
        if borrowed && !copied {
            item = quote!(__b.borrow(#item));
        } else if !copied {
            item = quote!(if false { __s::item_of(#native) } else { __b.coerce(#item.0) });
        }
        if enumerated {
            let ty = dead(quote!(__s::type_of((0usize, __item.fake()))));
            item = quote!({ let __item = #item; __b.construct(#ty, " 0 1", &[__count.0, __item.0]) });
        }
        Ok((start, item))
    }
}
