//! Writes a kernel as WGSL.
//!
//! The text is a small, dull subset of the language: one function, one operation to a line, no pointers but those
//! that built-ins take, and no constant expression but a constructor of literals.

mod constants;
mod declarations;
mod expressions;
mod names;
mod statements;

use std::{collections::BTreeSet, fmt};

use foldhash::{HashMap, HashSet};

use crate::{BuiltIn, Constant, Kernel, Label, Scalar, Span, Target, Type, Value, walk};
use names::Names;

/// A kernel as WGSL.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Printed {
    /// The text. Its entry point is `main`, and the kernel's binding `n` is `@group(0) @binding(n)`.
    pub source: String,
    /// For each line of the text, the user's source that it came from.
    pub spans: Vec<Span>,
}

impl Printed {
    fn line(&mut self, indent: usize, span: Span, text: impl fmt::Display) {
        use fmt::Write;
        self.source.extend(std::iter::repeat_n("    ", indent));
        writeln!(self.source, "{text}").expect("a string takes any text");
        self.spans.push(span);
    }

    fn append(&mut self, other: Self) {
        self.source += &other.source;
        self.spans.extend(other.spans);
    }
}

/// Writes a kernel that [`legalize`](crate::legalize) has made for the same target.
#[tracing::instrument(level = "debug", skip_all)]
pub fn print(kernel: &Kernel, target: Target) -> Printed {
    Printer::new(kernel, Some(target)).finish()
}

/// Text for people to read. It is WGSL but for labels, and it shows any kernel, legal or not.
impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Printer::new(self, None).finish().source)
    }
}

struct Printer<'a> {
    kernel: &'a Kernel,
    /// It is `None` if the text is only to be read.
    target: Option<Target>,

    /// Structs and constants.
    definitions: Printed,
    /// Bindings and workgroup variables.
    globals: Printed,
    /// The first statements, which compute what cannot be written as a literal.
    prologue: Printed,
    body: Printed,
    indent: usize,

    names: Names,
    /// What stands for each value as an operand.
    values: Vec<Option<String>>,
    variables: Vec<Option<String>>,
    labels: HashMap<Label, usize>,
    structs: HashMap<Type, String>,
    /// The private variable that holds each constant that is indexed at run time.
    tables: HashMap<Value, String>,
    /// The `let` that holds each constant that the device's compiler must not evaluate.
    opaque: HashMap<Constant, String>,

    is_used: Vec<bool>,
    scalars: HashSet<Scalar>,
    built_ins: BTreeSet<BuiltIn>,
    uses_subgroups: bool,
}

impl<'a> Printer<'a> {
    fn new(kernel: &'a Kernel, target: Option<Target>) -> Self {
        let mut is_used = vec![false; kernel.values.len()];
        walk(&kernel.body, &mut |statement| {
            let operands = kernel.operands(statement);
            operands.for_each(|operand| is_used[operand.index()] = true);
        });
        Self {
            kernel,
            target,
            definitions: Printed::default(),
            globals: Printed::default(),
            prologue: Printed::default(),
            body: Printed::default(),
            indent: 0,
            names: Names::default(),
            values: vec![None; kernel.values.len()],
            variables: vec![None; kernel.variables.len()],
            labels: HashMap::default(),
            structs: HashMap::default(),
            tables: HashMap::default(),
            opaque: HashMap::default(),
            is_used,
            scalars: HashSet::default(),
            built_ins: BTreeSet::new(),
            uses_subgroups: false,
        }
    }

    fn finish(mut self) -> Printed {
        let kernel = self.kernel;
        for (number, &binding) in kernel.bindings.iter().enumerate() {
            self.declare_global(binding, &format!("@group(0) @binding({number}) "));
        }
        self.block(&kernel.body);

        let (mut all, nowhere) = (Printed::default(), Span::default());
        for directive in self.directives() {
            all.line(0, nowhere, directive);
        }
        all.append(self.definitions);
        all.append(self.globals);
        let [x, y, z] = kernel.workgroup_size;
        let size = format_args!("@compute @workgroup_size({x}, {y}, {z})");
        all.line(0, nowhere, size);
        let parameters = self.built_ins.iter().map(|built_in| {
            let (name, ty) = (built_in.name(), built_in.ty());
            format!("@builtin({name}) {name}: {ty}")
        });
        let parameters = parameters.collect::<Vec<_>>().join(", ");
        all.line(0, nowhere, format_args!("fn main({parameters}) {{"));
        all.append(self.prologue);
        all.append(self.body);
        all.line(0, nowhere, '}');
        all
    }

    fn directives(&self) -> impl Iterator<Item = &'static str> + use<> {
        let has = |scalar| self.scalars.contains(&scalar);
        // Browsers require this extension, and naga refuses it.
        let subgroups = self.uses_subgroups && self.target.is_some_and(|target| target.browser);
        let directives = [
            (has(Scalar::F16), "enable f16;"),
            (has(Scalar::I16) || has(Scalar::U16), "enable wgpu_int16;"),
            (subgroups, "enable subgroups;"),
            (subgroups, "diagnostic(off, subgroup_uniformity);"),
        ];
        let needed = directives.into_iter().filter(|directive| directive.0);
        needed.map(|directive| directive.1)
    }

    fn line(&mut self, span: Span, text: impl fmt::Display) {
        self.body.line(self.indent, span, text);
    }
}
