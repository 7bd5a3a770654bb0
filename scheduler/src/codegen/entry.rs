//! The generated kernel's own part: its bindings, its registers and its entry point.

use naga::{AddressSpace, BuiltIn, Handle, Type, TypeInner};

use super::declarations::Declarations;
use super::statements::StageWriter;
use super::{Binding, Branch, Code, ENTRY_POINT, Home, Placement, Program, Run, Stage, Window};
use crate::analysis::{Interval, Var};

/// The nine ids, in the order of [`Var`].
const IDS: [&str; Var::IDS] = [
    "global.x", "global.y", "global.z", "group.x", "group.y", "group.z", "local.x", "local.y",
    "local.z",
];

pub(super) fn write(program: &Program<'_>) -> String {
    let mut writer = Writer {
        program,
        declarations: Declarations::default(),
        code: Code::default(),
        first_register: 0,
    };
    writer.bindings();
    writer.entry_point();
    let directive = if writer.declarations.uses_f16 {
        "enable f16;\n\n"
    } else {
        ""
    };
    format!(
        "{directive}{}{}",
        writer.declarations.text, writer.code.text
    )
}

pub(super) fn register_name(register: usize) -> String {
    format!("r{register}")
}

/// The value in a column of the table for the current lane and turn.
pub(super) fn cell(program: &Program<'_>, column: usize) -> String {
    let row = match (program.table[column].lanes, program.table[column].turns) {
        (1, 1) => "0".to_owned(),
        (_, 1) => "row.x".to_owned(),
        (1, _) => "row.y".to_owned(),
        (_, turns) => format!("row.x * {turns}u + row.y"),
    };
    format!("table.column{column}[{row}].value")
}

pub(super) fn element_in(program: &Program<'_>, window: Window, index: &str) -> String {
    match window.start {
        Some(column) => format!(
            "binding{}[{} + {index}]",
            window.binding,
            cell(program, column)
        ),
        None => format!("binding{}[{index}]", window.binding),
    }
}

/// A number that is not a constant expression, so that dividing by it is never a compile error.
pub(super) fn runtime_number(declarations: &mut Declarations, value: u32) -> String {
    let function = declarations.intern(
        "fn",
        Some("number"),
        "(value: u32) -> u32 { return value; }\n".to_owned(),
    );
    format!("{function}({value}u)")
}

struct Writer<'a> {
    program: &'a Program<'a>,
    declarations: Declarations,
    code: Code,
    first_register: usize,
}

impl<'a> Writer<'a> {
    fn bindings(&mut self) {
        let storage = |writable| {
            if writable {
                "<storage, read_write>"
            } else {
                "<storage, read>"
            }
        };
        for (index, binding) in self.program.bindings.iter().enumerate() {
            let (space, ty) = match *binding {
                Binding::Array { element, writable } => (
                    storage(writable),
                    format!("array<{}>", self.declarations.element_name(element)),
                ),
                Binding::Same { like, writable } => {
                    match like.entry.module.global_variables[like.global].space {
                        AddressSpace::Handle => ("", self.declarations.type_of(like)),
                        AddressSpace::Uniform => ("<uniform>", self.declarations.type_of(like)),
                        _ => (storage(writable), self.declarations.type_of(like)),
                    }
                }
            };
            self.code.line(format!(
                "@group(0) @binding({index}) var{space} binding{index}: {ty};"
            ));
        }
        if self.program.table.is_empty() {
            return;
        }
        let mut body = String::from(" {\n");
        for (index, column) in self.program.table.iter().enumerate() {
            let (ty, size) = match column.like {
                Some(like) => (self.declarations.type_of(like), like.size()),
                None => ("u32".to_owned(), 4),
            };
            let rest = format!(" {{ @size({}) value: {ty} }}\n", size.next_multiple_of(16));
            let cell = self.declarations.intern("struct", Some("Cell"), rest);
            body += &format!(
                "    column{index}: array<{cell}, {}>,\n",
                column.lanes * column.turns
            );
        }
        let table = self
            .declarations
            .intern("struct", Some("Table"), body + "}\n");
        self.code.line(format!(
            "@group(0) @binding({}) var<uniform> table: {table};",
            self.program.bindings.len()
        ));
    }

    fn entry_point(&mut self) {
        let [x, y, z] = self.program.workgroup_size;
        let batched = self.program.branches[0].width.is_some();
        self.code.line("");
        self.code
            .line(format!("@compute @workgroup_size({x}, {y}, {z})"));
        self.code.line(format!("fn {ENTRY_POINT}("));
        if batched {
            self.code
                .line("    @builtin(workgroup_id) batched: vec3<u32>,");
        } else {
            self.code
                .line("    @builtin(global_invocation_id) global: vec3<u32>,");
            self.code
                .line("    @builtin(workgroup_id) group: vec3<u32>,");
        }
        self.code
            .line("    @builtin(local_invocation_id) local: vec3<u32>,");
        self.code
            .line("    @builtin(local_invocation_index) thread: u32,");
        if self
            .program
            .stages()
            .any(|stage| stage.workgroups.is_none())
        {
            self.code
                .line("    @builtin(num_workgroups) groups: vec3<u32>,");
        }
        self.code.line(") {");
        let mut start = 0;
        for branch in &self.program.branches {
            if let Some(width) = branch.width {
                let end = start + width * branch.lanes;
                self.code.line(format!(
                    "{}if batched.x < {end}u {{",
                    if start == 0 { "" } else { "} else " }
                ));
                self.code
                    .line(format!("let lane = (batched.x - {start}u) / {width}u;"));
                self.code.line(format!(
                    "let group = vec3((batched.x - {start}u) % {width}u, batched.yz);"
                ));
                self.code.line(format!(
                    "let global = group * vec3({x}u, {y}u, {z}u) + local;"
                ));
                start = end;
            } else {
                self.code.line("let lane = 0u;");
            }
            self.code.line("let row = vec2(lane, 0u);");
            self.branch(branch);
            self.first_register += branch.registers.len();
        }
        if batched {
            self.code.line("}");
        }
        self.code.line("}");
    }

    fn branch(&mut self, branch: &'a Branch<'a>) {
        let names = (self.first_register..).map(register_name);
        let registers: Vec<_> = names.zip(&branch.registers).collect();
        for (name, register) in &registers {
            let ty = self.declarations.element_name(register.element);
            self.declarations.text += &format!("var<private> {name}: {ty};\n");
            if let Some(home) = &register.home {
                self.open_register(name, home);
            }
        }
        self.declarations
            .text
            .extend((!registers.is_empty()).then_some('\n'));
        for (index, run) in branch.runs.iter().enumerate() {
            self.run(branch, run, index + 1 == branch.runs.len());
        }
        for (name, register) in &registers {
            if let Some(Home {
                window,
                store: true,
                ..
            }) = register.home
            {
                let element = element_in(self.program, window, &format!("{name}at"));
                self.code.line(format!(
                    "if {name}stored && {name}at < {}u {{ {element} = {name}; }}",
                    window.len
                ));
            }
        }
    }

    /// Works out which element an invocation owns, and loads it if the old value matters.
    fn open_register(&mut self, name: &str, home: &Home) {
        let Home {
            footprint, window, ..
        } = home;
        let stride = i128::from(home.stride);
        let terms = IDS
            .iter()
            .zip(footprint.factors)
            .filter(|term| term.1 != 0)
            .map(|(id, factor)| match factor / stride {
                1 => (*id).to_owned(),
                factor => format!("{id} * {}u", factor as u32),
            });
        let mut terms: Vec<_> = terms.collect();
        let first = footprint.own_bytes().low.div_euclid(stride) as u32;
        if first != 0 || terms.is_empty() {
            terms.push(runtime_number(&mut self.declarations, first));
        }
        self.code
            .line(format!("let {name}at = {};", terms.join(" + ")));
        if home.store {
            self.declarations.text += &format!("var<private> {name}stored: bool;\n");
        }
        if home.load {
            let mut tests = vec![format!("{name}at < {}u", window.len)];
            for axis in 0..3 {
                let by_global = footprint.pins(Var::global(axis));
                let ids = if by_global {
                    vec![Var::global(axis)]
                } else {
                    vec![Var::workgroup(axis), Var::local(axis)]
                };
                tests.extend(
                    ids.into_iter()
                        .map(|id| within(IDS[id.index()], footprint.ids[id.index()])),
                );
            }
            let element = element_in(self.program, *window, &format!("{name}at"));
            self.code.line(format!(
                "if {} {{ {name} = {element}; }}",
                tests.join(" && ")
            ));
        }
    }

    fn run(&mut self, branch: &'a Branch<'a>, run: &'a Run<'a>, last: bool) {
        let looped = run.turns > 1;
        if looped {
            self.code.line(format!(
                "for (var turn = 0u; turn < {}u; turn++) {{",
                run.turns
            ));
            self.code.line("let row = vec2(lane, turn);");
        }
        for (index, stage) in run.stages.iter().enumerate() {
            for &register in &stage.fresh {
                let ty = self
                    .declarations
                    .element_name(branch.registers[register].element);
                self.code.line(format!(
                    "{} = {ty}();",
                    register_name(self.first_register + register)
                ));
            }
            self.stage(branch, stage);
            if branch.barriers && (looped || !last || index + 1 < run.stages.len()) {
                self.code.line("storageBarrier();");
            }
        }
        if looped {
            self.code.line("}");
        }
    }

    fn stage(&mut self, branch: &'a Branch<'a>, stage: &'a Stage<'a>) {
        let entry = stage.entry;
        let mut writer = StageWriter {
            program: self.program,
            branch,
            first_register: self.first_register,
            stage,
            declarations: &mut self.declarations,
            variables: Vec::new(),
            functions: Default::default(),
        };
        let callee = writer.function(entry.function(), entry.info.get_entry_point(entry.index));
        let variables = writer.variables;
        let (opening, global) = self.placement(stage);
        let guarded = opening.map(|opening| self.code.line(opening)).is_some();
        for (global, name) in variables {
            let global = &entry.module.global_variables[global];
            let start = match global.init {
                _ if global.space != AddressSpace::Private => continue,
                Some(init) => self.declarations.constant(entry.module, init),
                None => self.declarations.type_name(entry.module, global.ty) + "()",
            };
            self.code.line(format!("{name} = {start};"));
        }
        let arguments = entry.function().arguments.iter();
        let arguments = arguments
            .map(|argument| self.input(stage, &global, argument.binding.as_ref(), argument.ty))
            .collect();
        self.code.line(callee.call(arguments) + ";");
        if guarded {
            self.code.line("}");
        }
    }

    /// The block that a stage's call stands in, if any, and its global id there.
    fn placement(&self, stage: &Stage<'_>) -> (Option<String>, String) {
        let counts = stage.workgroups.unwrap_or_default();
        let size = stage.entry.workgroup_size();
        let threads @ [x, y, z] = [0, 1, 2].map(|axis| counts[axis] * size[axis]);
        let (opening, global) = match stage.placement {
            Placement::Everywhere => return (None, "global".to_owned()),
            Placement::Workgroups => (
                format!("if all(group < {}) {{", vector(counts)),
                "global".to_owned(),
            ),
            Placement::Threads => (
                format!("if all(global < {}) {{", vector(threads)),
                "global".to_owned(),
            ),
            Placement::FirstThreads => (
                format!("if thread == 0u && all(group < {}) {{", vector(threads)),
                "vec3(group.x, 0u, 0u)".to_owned(),
            ),
            Placement::Folded => {
                let step: u32 = self.program.workgroup_size.iter().product();
                (
                    format!("for (var n = thread; n < {}u; n += {step}u) {{", x * y * z),
                    format!("vec3(n % {x}u, n / {x}u % {y}u, n / {}u)", x * y),
                )
            }
        };
        (Some(opening), global)
    }

    fn input(
        &mut self,
        stage: &Stage<'_>,
        global: &str,
        binding: Option<&naga::Binding>,
        ty: Handle<Type>,
    ) -> String {
        let module = stage.entry.module;
        match (
            binding.and_then(naga::Binding::to_built_in),
            &module.types[ty].inner,
        ) {
            (Some(BuiltIn::GlobalInvocationId), _) => global.to_owned(),
            (Some(BuiltIn::WorkGroupId), _) => "group".to_owned(),
            (Some(BuiltIn::LocalInvocationId), _) => "local".to_owned(),
            (Some(BuiltIn::LocalInvocationIndex), _) => "thread".to_owned(),
            (Some(BuiltIn::NumWorkGroups), _) => {
                stage.workgroups.map_or("groups".to_owned(), vector)
            }
            (None, TypeInner::Struct { members, .. }) => {
                let parts: Vec<_> = members
                    .iter()
                    .map(|member| self.input(stage, global, member.binding.as_ref(), member.ty))
                    .collect();
                format!(
                    "{}({})",
                    self.declarations.type_name(module, ty),
                    parts.join(", ")
                )
            }
            _ => unreachable!("any other input is an obstacle"),
        }
    }
}

fn vector([x, y, z]: [u32; 3]) -> String {
    format!("vec3({x}u, {y}u, {z}u)")
}

fn within(id: &str, range: Interval) -> String {
    match range {
        Interval { low, high } if low == high => format!("{id} == {low}u"),
        Interval { low: 0, high } => format!("{id} <= {high}u"),
        Interval { low, high } => format!("{id} >= {low}u && {id} <= {high}u"),
    }
}
