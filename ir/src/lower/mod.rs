//! Checks WGSL, and lowers it to the kernel IR.
//!
//! One stack machine does both. When a module is loaded it goes through each declaration once, with no values for
//! overrides and without entering calls, and the IR that it writes is thrown away. To lower an entry point it runs
//! again, with the overrides' values and with each call inlined.

mod access;
mod atomic_composites;
mod builtins;
mod calls;
mod constants;
mod constructors;
mod control;
mod conversions;
mod declarations;
mod entry_point;
mod findings;
mod functions;
mod item;
mod locals;
mod memory;
mod module;
mod operators;
mod pointer_functions;
mod predeclared;
mod short_circuit;
#[cfg(test)]
mod tests;
mod textures;

pub(crate) use constants::Tables;
pub(crate) use declarations::{Checked, Global, Meaning, check};
pub(crate) use entry_point::{kernel, override_values, shape};
pub(crate) use findings::Root;
pub(crate) use item::AddressSpace;
pub use module::{Interface, Module, Override, Shape};

use foldhash::HashMap;

use self::{
    calls::Frame,
    control::Control,
    findings::Findings,
    item::{Item, Stage, Term},
};
use crate::{
    Constant, Diagnostic, Result, Scalar, Span, Type,
    builder::Builder,
    diagnostic::{bail, ensure},
    syntax::{Code, Instruction, Symbol},
};

struct Lowerer<'a> {
    module: &'a Module,
    /// It is `Some` while a declaration is checked, and `None` while a kernel is lowered.
    findings: Option<Findings>,
    b: Builder,
    stack: Vec<(Item, Span)>,
    /// The functions that are being lowered, the innermost last.
    frames: Vec<Frame<'a>>,
    controls: Vec<Control>,
    /// How deeply the blocks that are open will nest.
    depth: usize,
    /// What each variable and override has become, by the index of its declaration.
    globals: HashMap<usize, Item>,
    /// Whether a constant or an override keeps this code from running, so that its constants may fail.
    is_skipped: bool,
    /// Whether each `let`, argument and result keeps a value of its own, which nothing is folded through.
    is_for_debugging: bool,
    tables: Tables,
}

impl<'a> Lowerer<'a> {
    fn new(module: &'a Module, findings: Option<Findings>, tables: Tables) -> Self {
        Self {
            module,
            findings,
            b: Builder::new([1; 3]),
            stack: Vec::new(),
            frames: Vec::new(),
            controls: Vec::new(),
            depth: 0,
            globals: HashMap::default(),
            is_skipped: false,
            is_for_debugging: false,
            tables,
        }
    }

    /// Runs a frame and all that it calls.
    fn run(&mut self, frame: Frame<'a>) -> Result<()> {
        self.frames.push(frame);
        while let Some(frame) = self.frames.last_mut() {
            match frame.code.next() {
                Some(at) => {
                    let (instruction, span) = self.module.syntax.code[at];
                    self.b.span = span;
                    self.step(instruction)?;
                }
                None => self.leave(),
            }
        }
        Ok(())
    }

    /// Evaluates an expression or a type outside any function. Errors about the result then point at it.
    fn evaluate(&mut self, code: &Code) -> Result<Item> {
        self.run(Frame::outside(code))?;
        Ok(self.pop())
    }

    fn step(&mut self, instruction: Instruction) -> Result<()> {
        use Instruction as I;
        let span = self.b.span;
        let item = match instruction {
            I::Literal(scalar, bits) => self.literal(scalar, bits)?.into(),
            I::Local(local) => self.frame().locals[local as usize].clone(),
            I::Global(symbol, arguments) => self.global(symbol, arguments)?,
            I::Load => self.load()?,
            I::Duplicate => self.stack[self.stack.len() - 1].0.clone(),
            I::AddressOf => self.address_of()?,
            I::Dereference => self.dereference()?,
            I::Index => self.index()?,
            I::Member(name) => self.member(&self.module.syntax[name])?,
            I::Unary(op) => self.terms(1).and_then(|it| self.unary(op, it))?.into(),
            I::Binary(op) => self.terms(2).and_then(|it| self.binary(op, it))?.into(),
            I::ShortCircuit(op) => return self.start_short_circuit(op),
            I::EndShortCircuit => self.end_short_circuit()?.into(),
            I::Call {
                arguments,
                is_statement,
            } => return self.call(arguments, is_statement),
            I::Declare {
                keyword,
                name,
                local,
                has_type,
                has_value,
            } => {
                let name = &self.module.syntax[name];
                let item = self.declare(keyword, name, has_type, has_value)?;
                self.frame().locals[local as usize] = item;
                return Ok(());
            }
            I::Assign => return self.assign(),
            I::Increment(op) => return self.increment(op),
            I::Ignore => return self.ignore(),
            I::Assert => return self.assert(),
            I::If => return self.start_if(),
            I::Then => return self.then(),
            I::Else => return self.otherwise(),
            I::EndIf => return self.end_if(),
            I::Switch => return self.start_switch(),
            I::Case { values, is_default } => return self.start_case(values, is_default),
            I::EndCase => return self.end_case(),
            I::EndSwitch => return self.end_switch(),
            I::Loop => return self.start_loop(),
            I::Continuing => return self.start_continuing(),
            I::EndLoop => return self.end_loop(),
            I::BreakIf(when) => return self.break_if(when),
            I::Break | I::Continue => return self.jump(matches!(instruction, I::Break)),
            I::Return(has_value) => return self.give_back(has_value),
            I::Discard => return self.for_fragments("discard"),
        };
        self.stack.push((item, span));
        Ok(())
    }

    fn frame(&mut self) -> &mut Frame<'a> {
        self.frames.last_mut().expect("code runs in a frame")
    }

    /// Takes the top of the stack. Errors then point at it.
    fn pop(&mut self) -> Item {
        let (item, span) = self.stack.pop().expect("the parser gives every operand");
        self.b.span = span;
        item
    }

    /// Takes the top of the stack, and leaves errors pointing at the instruction.
    fn take(&mut self) -> Item {
        let span = self.b.span;
        let item = self.pop();
        self.b.span = span;
        item
    }

    /// Takes `count` items, each with its source.
    fn operands(&mut self, count: u32) -> Vec<(Item, Span)> {
        self.stack.split_off(self.stack.len() - count as usize)
    }

    fn terms(&mut self, count: u32) -> Result<Vec<Term>> {
        let operands = self.operands(count);
        self.all_terms(operands)
    }

    fn all_terms(&self, operands: Vec<(Item, Span)>) -> Result<Vec<Term>> {
        let term = |(item, span)| {
            self.term(item)
                .map_err(|error| Diagnostic { span, ..error })
        };
        operands.into_iter().map(term).collect()
    }

    /// Does something whose errors are to point at `span`.
    fn at<T>(&mut self, span: Span, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = std::mem::replace(&mut self.b.span, span);
        let result = work(self);
        self.b.span = outer;
        result
    }

    fn literal(&mut self, scalar: Scalar, bits: u64) -> Result<Term> {
        self.use_scalar(scalar)?;
        let constant = Constant::splat(&Type::Scalar(scalar), bits);
        Ok(Term::Known(constant, Stage::Const))
    }

    fn global(&mut self, symbol: Symbol, arguments: u32) -> Result<Item> {
        let (module, span) = (self.module, self.b.span);
        let (name, arguments) = (&module.syntax[symbol], self.operands(arguments));
        let Some(index) = module.find(symbol) else {
            return self.predeclared(symbol, arguments);
        };
        ensure!(arguments.is_empty(), span, "`{name}` takes nothing in `<>`");
        if let Some(item) = self.globals.get(&index) {
            return Ok(item.clone());
        }
        // A kernel's variables and overrides are made before its body, so only checking meets new ones.
        let item = match &module.checked[index].meaning {
            Meaning::Item(item) => return Ok(item.clone()),
            Meaning::Function(_) => return Ok(Item::Function(index)),
            Meaning::Override(scalar, _) => {
                let value = self.unknown(Type::Scalar(*scalar));
                Term::Computed(value, Stage::Override).into()
            }
            Meaning::Variable(global) => {
                let variable = self.b.variable(global.def.clone());
                self.set_root(variable, Root::Global(index));
                match self.reference_to(variable, global.space) {
                    element if global.is_array => Item::BindingArray(element.into()),
                    item => item,
                }
            }
            Meaning::Nothing => bail!(span, "`{name}` names nothing"),
        };
        self.globals.insert(index, item.clone());
        Ok(item)
    }
}
