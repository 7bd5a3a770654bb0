//! The generated kernel's own part: its bindings and its entry point.

use naga::{AddressSpace, BuiltIn, Handle, Type, TypeInner};

use super::declarations::Declarations;
use super::registers::register_name;
use super::statements::StageWriter;
use super::{Binding, Branch, Code, ENTRY_POINT, PARTS, Placement, Program, Run, Stage, Window};

pub(super) fn write(program: &Program<'_>, for_opengl: bool) -> String {
    let mut writer = Writer {
        program,
        declarations: Declarations::default(),
        code: Code::default(),
        first_register: 0,
    };
    writer.declarations.for_opengl = for_opengl;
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

pub(super) struct Writer<'a> {
    pub program: &'a Program<'a>,
    pub declarations: Declarations,
    pub code: Code,
    /// The number, in the whole kernel, of the current branch's first register.
    pub first_register: usize,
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
            .any(|stage| stage.workgroups.contains(&None))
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
        self.declare_registers(branch);
        if let Some(axis) = branch.spread {
            self.load_ahead(branch, axis);
            self.open_part(axis);
        }
        self.load_registers(branch);
        for (index, run) in branch.runs.iter().enumerate() {
            self.run(branch, run, index + 1 == branch.runs.len());
        }
        self.store_registers(branch);
        if branch.spread.is_some() {
            self.code.line("}");
        }
    }

    /// Opens a loop over a thread's invocations. Neighbouring threads keep neighbouring ids.
    pub fn open_part(&mut self, axis: usize) {
        let (mut tile, mut step) = (self.program.workgroup_size, [0; 3]);
        (step[axis], tile[axis]) = (tile[axis], tile[axis] * PARTS);
        let [tile, step] = [tile, step].map(vector);
        self.code
            .line(format!("for (var part = 0u; part < {PARTS}u; part++) {{"));
        self.code.line(format!(
            "let global = group * {tile} + part * {step} + local;"
        ));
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
        let size = stage.entry.workgroup_size();
        let threads = [0, 1, 2].map(|axis| Some(stage.workgroups[axis]? * size[axis]));
        let (opening, global) = match stage.placement {
            Placement::Everywhere => return (None, "global".to_owned()),
            Placement::Workgroups => (
                format!("if all(group < {}) {{", bound(stage.workgroups)),
                "global".to_owned(),
            ),
            Placement::Threads => (
                format!("if all(global < {}) {{", bound(threads)),
                "global".to_owned(),
            ),
            Placement::FirstThreads => (
                format!("if thread == 0u && all(group < {}) {{", bound(threads)),
                "group".to_owned(),
            ),
            Placement::Folded => {
                let [x, y, z] =
                    threads.map(|threads| threads.expect("only fixed grids are folded"));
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
                let axes = stage.workgroups.iter().zip("xyz".chars());
                let axes = axes.map(|(count, axis)| {
                    count.map_or(format!("groups.{axis}"), |count| format!("{count}u"))
                });
                format!("vec3({})", axes.collect::<Vec<_>>().join(", "))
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

/// A bound that no id reaches on the axes where there is none.
fn bound(limits: [Option<u32>; 3]) -> String {
    vector(limits.map(|limit| limit.unwrap_or(u32::MAX)))
}
