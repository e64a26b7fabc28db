//! Finds the declaration that each name refers to, and what each function captures.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::error::{Place, StaticError};
use super::tree::{
    Arguments, Class, Expression, Function, FunctionKind, Link, Local, LocalId, Name, Program, Statement, Super,
    Variable,
};

pub fn resolve(mut body: Vec<Statement<'_>>) -> Result<Program<'_>, Vec<StaticError>> {
    let mut resolver = Resolver::default();
    resolver.statements(&mut body);
    if resolver.errors.is_empty() { Ok(Program { body, locals: resolver.locals }) } else { Err(resolver.errors) }
}

#[derive(Default)]
struct Resolver<'s> {
    locals: Vec<Local<'s>>,
    /// For each name, its declarations that are in scope, the innermost last.
    visible: HashMap<&'s str, Vec<Declaration>>,
    /// The names that each open scope declares. With none open, declarations are global.
    scopes: Vec<Vec<&'s str>>,
    functions: Vec<OpenFunction>,
    classes: Vec<OpenClass<'s>>,
    errors: Vec<StaticError>,
}

#[derive(Clone, Copy)]
struct Declaration {
    local: LocalId,
    scope_depth: usize,
    function_depth: usize,
    has_value: bool,
}

struct OpenFunction {
    kind: FunctionKind,
    captures: IndexSet<LocalId, RandomState>,
}

#[derive(Default)]
struct OpenClass<'s> {
    inherits: bool,
    in_value_initializer: bool,
    fields: IndexSet<&'s str, RandomState>,
}

fn is_this(expression: &Expression<'_>) -> bool {
    matches!(expression, Expression::Variable(variable) if variable.name.text == "this")
}

impl<'s> Resolver<'s> {
    fn statements(&mut self, statements: &mut [Statement<'s>]) {
        for statement in statements {
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &mut Statement<'s>) {
        match statement {
            Statement::At(_, statement) => self.statement(statement),
            Statement::Expression(value) | Statement::Print { value, .. } => self.expression(value),
            Statement::Var(variable, value) => self.declare(variable, |resolver| resolver.expression(value)),
            Statement::Fun(variable, function) => self.declare(variable, |resolver| resolver.function(function)),
            Statement::Class(class) => {
                let mut variable = class.variable;
                self.declare(&mut variable, |resolver| resolver.class(class));
                class.variable = variable;
            }
            Statement::Block(statements) => self.in_scope(|resolver| resolver.statements(statements)),
            Statement::If { arms, otherwise } => {
                for (condition, body) in arms {
                    self.expression(&mut condition.test);
                    self.statement(body);
                }
                if let Some(otherwise) = otherwise {
                    self.statement(otherwise);
                }
            }
            Statement::While { condition, body, .. } => {
                self.expression(&mut condition.test);
                self.statement(body);
            }
            Statement::Result(value) => self.expression(value),
            Statement::Return { value, line } => self.return_statement(value.as_mut(), *line),
        }
    }

    fn return_statement(&mut self, value: Option<&mut Expression<'s>>, line: u32) {
        let keyword = Name { text: "return", line };
        match self.functions.last().map(|function| function.kind) {
            None => self.report(keyword, "Can't return from top-level code."),
            Some(FunctionKind::Initializer | FunctionKind::ValueInitializer) if value.is_some() => {
                self.report(keyword, "Can't return a value from an initializer.");
            }
            Some(_) => {}
        }
        if let Some(value) = value {
            self.expression(value);
        }
    }

    fn class(&mut self, class: &mut Class<'s>) {
        self.classes.push(OpenClass { inherits: class.superclass.is_some(), ..OpenClass::default() });
        self.in_scope(|resolver| {
            if let Some(superclass) = &mut class.superclass {
                if superclass.named.name.text == class.variable.name.text {
                    resolver.report(superclass.named.name, "A class can't inherit from itself.");
                } else if class.is_value {
                    resolver.report(superclass.named.name, "A value class can't inherit.");
                } else {
                    resolver.look_up(&mut superclass.named);
                }
                resolver.declare(&mut superclass.holder, |_| {});
            }
            for method in &mut class.methods {
                let open = resolver.classes.last_mut().expect("pushed above");
                open.in_value_initializer = method.kind == FunctionKind::ValueInitializer;
                resolver.function(method);
            }
        });
        class.fields = self.classes.pop().expect("pushed above").fields.into_iter().collect();
    }

    fn function(&mut self, function: &mut Function<'s>) {
        let kind = function.kind;
        self.functions.push(OpenFunction { kind, captures: IndexSet::default() });
        self.in_scope(|resolver| {
            for parameter in function.this.iter_mut().chain(&mut function.parameters) {
                resolver.declare(parameter, |_| {});
            }
            for statement in &mut function.body {
                let statement = if let Statement::At(_, bare) = statement { bare } else { statement };
                match statement {
                    Statement::Expression(Expression::Set { object, name, value }) if is_this(object) => {
                        resolver.set(object, *name, value, kind == FunctionKind::ValueInitializer);
                    }
                    _ => resolver.statement(statement),
                }
            }
        });
        function.captures = self.functions.pop().expect("pushed above").captures.into_iter().collect();
    }

    fn set(&mut self, object: &mut Expression<'s>, name: Name<'s>, value: &mut Expression<'s>, builds_value: bool) {
        if let Some(class) = self.classes.last_mut().filter(|_| is_this(object)) {
            class.fields.insert(name.text);
        }
        match object {
            Expression::Variable(this) if builds_value => self.look_up(this),
            _ => self.expression(object),
        }
        self.expression(value);
    }

    fn expression(&mut self, expression: &mut Expression<'s>) {
        match expression {
            Expression::Nil | Expression::Bool(_) | Expression::Number(_) | Expression::String(_) => {}
            Expression::Variable(variable) if variable.name.text == "this" => self.this(variable),
            Expression::Variable(variable) => self.look_up(variable),
            Expression::Assign(variable, value) => {
                self.expression(value);
                self.look_up(variable);
                if let Some(LocalId(local)) = variable.local {
                    self.locals[local].assigned = true;
                }
            }
            Expression::Not(operand) | Expression::Negate { operand, .. } => self.expression(operand),
            Expression::Chain(first, links) => {
                self.expression(first);
                for link in links {
                    match link {
                        Link::Binary { right, .. } | Link::And(right) | Link::Or(right) => self.expression(right),
                        Link::Call(arguments) | Link::Invoke(_, arguments) => self.arguments(arguments),
                        Link::Get(_) => {}
                    }
                }
            }
            Expression::Set { object, name, value } => self.set(object, *name, value, false),
            Expression::Super(access) => self.super_access(access),
        }
    }

    fn arguments(&mut self, arguments: &mut Arguments<'s>) {
        for argument in &mut arguments.values {
            self.expression(argument);
        }
    }

    fn this(&mut self, this: &mut Variable<'s>) {
        match self.classes.last() {
            None => self.report(this.name, "Can't use 'this' outside of a class."),
            Some(OpenClass { in_value_initializer: true, .. }) => self.report(
                this.name,
                "In a value class's initializer, 'this' can only be used to assign a field at the top level.",
            ),
            Some(_) => self.look_up(this),
        }
    }

    fn super_access(&mut self, access: &mut Super<'s>) {
        match self.classes.last() {
            None => self.report(access.class.name, "Can't use 'super' outside of a class."),
            Some(OpenClass { inherits: false, .. }) => {
                self.report(access.class.name, "Can't use 'super' in a class with no superclass.");
            }
            Some(_) => {
                self.look_up(&mut access.class);
                self.look_up(&mut access.this);
            }
        }
        if let Some(arguments) = &mut access.call {
            self.arguments(arguments);
        }
    }

    fn in_scope(&mut self, resolve: impl FnOnce(&mut Self)) {
        self.scopes.push(Vec::new());
        resolve(self);
        for name in self.scopes.pop().expect("pushed above") {
            self.visible.entry(name).or_default().pop();
        }
    }

    /// Brings a variable into scope, and resolves what gives it its first value.
    fn declare(&mut self, variable: &mut Variable<'s>, initializer: impl FnOnce(&mut Self)) {
        let name = variable.name;
        let (scope_depth, function_depth) = (self.scopes.len(), self.functions.len());
        let Some(scope) = self.scopes.last_mut() else { return initializer(self) };
        scope.push(name.text);
        if self.innermost(name).is_some_and(|other| other.scope_depth == scope_depth) {
            self.report(name, "Already a variable with this name in this scope.");
        }
        let local = LocalId(self.locals.len());
        self.locals.push(Local { name: name.text, ..Local::default() });
        variable.local = Some(local);
        let declaration = Declaration { local, scope_depth, function_depth, has_value: false };
        self.visible.entry(name.text).or_default().push(declaration);
        initializer(self);
        self.innermost(name).expect("declared above").has_value = true;
    }

    fn innermost(&mut self, name: Name<'s>) -> Option<&mut Declaration> {
        self.visible.get_mut(name.text)?.last_mut()
    }

    fn look_up(&mut self, variable: &mut Variable<'s>) {
        let Some(&mut Declaration { local, function_depth, has_value, .. }) = self.innermost(variable.name) else {
            return;
        };
        variable.local = Some(local);
        let inner_functions = &mut self.functions[function_depth..];
        if inner_functions.is_empty() {
            if !has_value {
                self.report(variable.name, "Can't read local variable in its own initializer.");
            }
            return;
        }
        self.locals[local.0].captured = true;
        for function in inner_functions {
            function.captures.insert(local);
        }
    }

    fn report(&mut self, name: Name<'s>, message: &str) {
        let place = Place::Token(name.text.to_owned());
        self.errors.push(StaticError { line: name.line, place, message: message.to_owned() });
    }
}
