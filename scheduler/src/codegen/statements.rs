//! Copies one launch's functions.

use foldhash::HashMap;
use naga::valid::FunctionInfo;
use naga::{
    AtomicFunction, Barrier, Block, Expression, Function, GlobalVariable, Handle, Statement,
    SwitchCase, SwitchValue,
};

use super::declarations::Declarations;
use super::expressions::Text;
use super::{Branch, Code, Program, Stage};

/// What the functions of one stage share.
pub(super) struct StageWriter<'a> {
    pub program: &'a Program<'a>,
    pub branch: &'a Branch<'a>,
    /// The number, in the whole kernel, of the branch's first register.
    pub first_register: usize,
    pub stage: &'a Stage<'a>,
    pub declarations: &'a mut Declarations,
    /// The stage's own copies of private and workgroup variables, in the order they were met.
    pub variables: Vec<(Handle<GlobalVariable>, String)>,
    pub functions: HashMap<Handle<Function>, Callee>,
}

/// A function that has been declared.
#[derive(Clone)]
pub(super) struct Callee {
    name: String,
    /// Whether it takes `row`, the lane and the turn. That is an argument and not a private
    /// variable so that browsers can see that it is uniform.
    takes_row: bool,
}

impl Callee {
    pub fn call(&self, mut arguments: Vec<String>) -> String {
        arguments.extend(self.takes_row.then(|| "row".to_owned()));
        format!("{}({})", self.name, arguments.join(", "))
    }
}

pub(super) struct FunctionWriter<'a, 'w> {
    pub stage: &'w mut StageWriter<'a>,
    pub function: &'a Function,
    pub info: &'a FunctionInfo,
    pub texts: Vec<Option<Text<'a>>>,
    pub code: Code,
    pub takes_row: bool,
    pub temporaries: u32,
}

impl<'a> StageWriter<'a> {
    /// Declares a function and all that it uses.
    pub fn function(&mut self, function: &'a Function, info: &'a FunctionInfo) -> Callee {
        let module = self.stage.entry.module;
        let mut writer = FunctionWriter {
            stage: self,
            function,
            info,
            texts: vec![None; function.expressions.len()],
            code: Code {
                text: String::new(),
                depth: 1,
            },
            takes_row: false,
            temporaries: 0,
        };
        for (handle, local) in function.local_variables.iter() {
            let ty = writer.stage.declarations.type_name(module, local.ty);
            // Some browsers do not zero a variable again in a loop unless they are told to.
            let init = local
                .init
                .map_or_else(|| format!("{ty}()"), |init| writer.value(init));
            writer
                .code
                .line(format!("var {}: {ty} = {init};", writer.local_name(handle)));
        }
        writer.block(&function.body);
        let FunctionWriter {
            code, takes_row, ..
        } = writer;
        let arguments = function
            .arguments
            .iter()
            .enumerate()
            .map(|(index, argument)| {
                format!(
                    "{}: {}",
                    argument_name(function, index),
                    self.declarations.type_name(module, argument.ty)
                )
            });
        let arguments: Vec<_> = arguments
            .chain(takes_row.then(|| "row: vec2<u32>".to_owned()))
            .collect();
        let result = function
            .result
            .as_ref()
            .map(|result| format!(" -> {}", self.declarations.type_name(module, result.ty)));
        let rest = format!(
            "({}){} {{\n{}}}\n",
            arguments.join(", "),
            result.unwrap_or_default(),
            code.text
        );
        Callee {
            name: self
                .declarations
                .intern("fn", function.name.as_deref(), rest),
            takes_row,
        }
    }
}

pub(super) fn argument_name(function: &Function, index: usize) -> String {
    format!(
        "{}_a{index}",
        function.arguments[index]
            .name
            .as_deref()
            .unwrap_or("unnamed")
    )
}

impl<'a> FunctionWriter<'a, '_> {
    fn block(&mut self, block: &'a Block) {
        block.iter().for_each(|statement| self.statement(statement));
    }

    fn braced(&mut self, opening: impl AsRef<str>, block: &'a Block) {
        self.code.line(opening);
        self.block(block);
        self.code.line("}");
    }

    fn statement(&mut self, statement: &'a Statement) {
        match *statement {
            Statement::Emit(ref range) => range.clone().for_each(|handle| self.emit(handle)),
            // Every name is unique, so a bare block scopes nothing that matters.
            Statement::Block(ref block) if !ends_in_jump(block) => self.block(block),
            Statement::Block(ref block) => self.braced("{", block),
            Statement::If {
                condition,
                ref accept,
                ref reject,
            } => self.branch(condition, accept, reject),
            Statement::Switch {
                selector,
                ref cases,
            } => self.switch(selector, cases),
            Statement::Loop {
                ref body,
                ref continuing,
                break_if,
            } => self.repeat(body, continuing, break_if),
            Statement::Break => self.code.line("break;"),
            Statement::Continue => self.code.line("continue;"),
            Statement::Return { value: Some(value) } => {
                let value = self.value(value);
                self.code.line(format!("return {value};"));
            }
            // naga also puts a bare return where a function with a result cannot get to.
            Statement::Return { value: None } if self.function.result.is_some() => {}
            Statement::Return { value: None } => self.code.line("return;"),
            Statement::ControlBarrier(kinds) => {
                let calls = [
                    (Barrier::STORAGE, "storage"),
                    (Barrier::WORK_GROUP, "workgroup"),
                    (Barrier::TEXTURE, "texture"),
                ];
                for (_, name) in calls.into_iter().filter(|call| kinds.contains(call.0)) {
                    self.code.line(format!("{name}Barrier();"));
                }
            }
            Statement::Store { pointer, value } => self.store(pointer, value),
            Statement::ImageStore {
                image,
                coordinate,
                array_index,
                value,
            } => {
                let arguments = self.values(
                    [image, coordinate]
                        .into_iter()
                        .chain(array_index)
                        .chain([value]),
                );
                self.code
                    .line(format!("textureStore({});", arguments.join(", ")));
            }
            Statement::Atomic {
                pointer,
                fun,
                value,
                result,
            } => {
                let compare = if let AtomicFunction::Exchange { compare } = fun {
                    compare
                } else {
                    None
                };
                let arguments = self.values([pointer].into_iter().chain(compare).chain([value]));
                self.effect(
                    result,
                    format!("atomic{}({})", atomic_name(fun), arguments.join(", ")),
                );
            }
            Statement::WorkGroupUniformLoad { pointer, result } => {
                let call = format!("workgroupUniformLoad({})", self.value(pointer));
                self.effect(Some(result), call);
            }
            Statement::Call {
                function,
                ref arguments,
                result,
            } => {
                let callee = self.callee(function);
                self.takes_row |= callee.takes_row;
                let call = callee.call(self.values(arguments.iter().copied()));
                self.effect(result, call);
            }
            _ => unreachable!("a kernel with an obstacle is never rewritten"),
        }
    }

    fn callee(&mut self, function: Handle<Function>) -> Callee {
        if !self.stage.functions.contains_key(&function) {
            let entry = self.stage.stage.entry;
            let callee = self
                .stage
                .function(&entry.module.functions[function], &entry.info[function]);
            self.stage.functions.insert(function, callee);
        }
        self.stage.functions[&function].clone()
    }

    fn effect(&mut self, result: Option<Handle<Expression>>, call: String) {
        match result {
            Some(result) => self.bind(result, &call),
            None => self.code.line(call + ";"),
        }
    }

    fn branch(&mut self, condition: Handle<Expression>, accept: &'a Block, reject: &'a Block) {
        let condition = self.value(condition);
        if accept.is_empty() {
            return self.braced(format!("if !{condition} {{"), reject);
        }
        self.code.line(format!("if {condition} {{"));
        self.block(accept);
        if reject.is_empty() {
            self.code.line("}")
        } else {
            self.braced("} else {", reject)
        }
    }

    fn switch(&mut self, selector: Handle<Expression>, cases: &'a [SwitchCase]) {
        let selector = self.value(selector);
        self.code.line(format!("switch {selector} {{"));
        for shared in cases.split_inclusive(|case| !case.fall_through) {
            let labels = shared.iter().map(|case| match case.value {
                SwitchValue::I32(value) => value.to_string(),
                SwitchValue::U32(value) => format!("{value}u"),
                SwitchValue::Default => "default".to_owned(),
            });
            let labels = labels.collect::<Vec<_>>().join(", ");
            self.braced(format!("case {labels}: {{"), &shared[shared.len() - 1].body);
        }
        self.code.line("}");
    }

    fn repeat(
        &mut self,
        body: &'a Block,
        continuing: &'a Block,
        break_if: Option<Handle<Expression>>,
    ) {
        self.code.line("loop {");
        self.block(body);
        if !continuing.is_empty() || break_if.is_some() {
            self.code.line("continuing {");
            self.block(continuing);
            if let Some(condition) = break_if {
                let condition = self.value(condition);
                self.code.line(format!("break if {condition};"));
            }
            self.code.line("}");
        }
        self.code.line("}");
    }
}

fn ends_in_jump(block: &Block) -> bool {
    block.last().is_some_and(Statement::is_terminator)
}

fn atomic_name(function: AtomicFunction) -> &'static str {
    match function {
        AtomicFunction::Add => "Add",
        AtomicFunction::Subtract => "Sub",
        AtomicFunction::And => "And",
        AtomicFunction::InclusiveOr => "Or",
        AtomicFunction::ExclusiveOr => "Xor",
        AtomicFunction::Min => "Min",
        AtomicFunction::Max => "Max",
        AtomicFunction::Exchange { compare: None } => "Exchange",
        AtomicFunction::Exchange { compare: Some(_) } => "CompareExchangeWeak",
    }
}
