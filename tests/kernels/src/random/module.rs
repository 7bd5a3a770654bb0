//! A random module's declarations, its entry point and its inputs.

use std::rc::Rc;

use super::{
    Access, Context, Generator, Helper,
    statements::TALLIES,
    types::{BOOL, F32, I32, Member, Scalar, Struct, Type, U32},
};
use crate::{Buffer, Program};

const STORAGE: &str = "storage";

impl Generator {
    pub(super) fn module(mut self) -> Program {
        let shapes = [
            [1, 1, 1],
            [8, 1, 1],
            [5, 1, 1],
            [4, 3, 1],
            [2, 2, 3],
            [36, 1, 1],
        ];
        let (shape, workgroups): ([u32; 3], _) = (self.pick(&shapes), self.number(1..=3));
        let threads: u32 = shape.iter().product();
        let overrides = self.constants(shape[0]);
        let [settings, _, row, cell] = [true, false, false, false].map(|it| self.structure(it));
        let (rows, total) = (self.number(1..=4), threads * workgroups);
        let declared = [
            (
                "<uniform>",
                "settings",
                settings.to_string(),
                settings.size(),
            ),
            (
                "<storage>",
                "rows",
                format!("array<{row}>"),
                rows * row.stride(),
            ),
            ("", "cells", format!("array<{cell}>"), total * cell.stride()),
            ("", "hashes", "array<u32>".into(), total * 4),
            ("", "mail", "array<i32>".into(), total * 4),
            (
                "",
                "tallies",
                "array<Tally>".into(),
                TALLIES.len() as u32 * 8,
            ),
        ];
        self.line("struct Tally { m0: atomic<u32>, m1: atomic<i32> }");
        let mut buffers = Vec::new();
        for (at, (space, name, ty, size)) in declared.into_iter().enumerate() {
            let space = Some(space).filter(|it| !it.is_empty());
            let space = space.unwrap_or("<storage, read_write>");
            self.line(format_args!(
                "@group(0) @binding({at}) var{space} {name}: {ty};"
            ));
            buffers.push(self.buffer(name, size, [&settings, &row, &cell].get(at).copied()));
        }
        buffers[0].value = Some(settings.read(&buffers[0].words));
        self.bring("settings", settings, Access::Read);
        self.bring("rows[n % arrayLength(&rows)]", row, Access::Read);
        self.line("var<private> n: u32;");
        self.line("var<private> hash = 17u;");
        self.bring("n", U32, Access::Read);
        self.bring("hash", U32, Access::Read);
        for _ in 0..2 {
            let name = self.fresh("p");
            let ty = self.private(&name);
            self.bring(name, ty, Access::Write);
        }
        let kept = self.private("kept");
        for _ in 0..self.number(0..=3) {
            self.helper(&kept, &cell);
        }
        self.bring("kept", kept, Access::Pointer("private"));
        self.bring("cells[n]", cell, Access::Pointer(STORAGE));
        self.entry_point(shape);
        Program {
            source: self.source,
            workgroups,
            overrides,
            buffers,
        }
    }

    /// Declares overrides and constants, and returns the values that a launch gives.
    fn constants(&mut self, width: u32) -> Vec<(&'static str, f64)> {
        self.line("override width: u32;");
        self.line("override gain = 3i;");
        self.line("override bias: f32 = -2;");
        self.line("override flag = false;");
        self.line("override derived = gain * 2 + i32(flag);");
        for (name, ty) in [
            ("gain", I32),
            ("bias", F32),
            ("flag", BOOL),
            ("derived", I32),
        ] {
            self.bring_known(name, ty);
        }
        for _ in 0..2 {
            let (name, ty) = (self.fresh("C"), self.any_type());
            let value = self.literal(&ty);
            self.line(format_args!("const {name} = {value};"));
            self.bring_known(name, ty);
        }
        let mut given = vec![("gain", -7.0), ("bias", 5.0), ("flag", 1.0)];
        given.retain(|_| self.chance(50));
        given.push(("width", width.into()));
        given
    }

    /// Declares a struct. One for a uniform buffer keeps that address space's stricter rules.
    fn structure(&mut self, is_uniform: bool) -> Type {
        let members = (0..self.number(2..=5)).map(|_| self.member(is_uniform));
        let of = Struct {
            members: members.collect(),
            name: self.fresh("S"),
        };
        self.line(of.declaration());
        let ty = Type::Struct(Rc::new(of));
        if ty.size() <= 128 {
            self.structs.push(ty.clone());
        }
        ty
    }

    fn member(&mut self, is_uniform: bool) -> Member {
        let mut ty = self.shareable_type();
        let (mut align, mut size) = (None, None);
        if is_uniform && !matches!(ty, Type::Vector(..) | Type::Matrix(..)) {
            // Its elements have a multiple of 16 bytes, and hold nothing that has further rules.
            let element = match self.number(0..=2) {
                0 => Type::Vector(self.numeric(), self.number(3..=4)),
                1 => Type::Matrix(self.pick(&[2, 4]), self.number(2..=4)),
                _ => self.padded_struct(),
            };
            (ty, align) = (Type::Array(element.into(), self.number(1..=3)), Some(16));
        }
        if self.chance(15) {
            align = Some(
                ty.align()
                    .max(self.pick(&[8, 16, 32]).max(align.unwrap_or(0))),
            );
        }
        if self.chance(15) {
            size = Some(ty.size() + 4 * self.number(0..=5));
        }
        Member { ty, align, size }
    }

    fn padded_struct(&mut self) -> Type {
        let types = [self.numeric(), Scalar::F32].map(|it| Type::Vector(it, self.width()));
        let [first, mut last] = types;
        if self.chance(50) {
            last = Type::Matrix(self.number(2..=4), 2);
        }
        let members = [(first, Some(16)), (last, None)].map(|(ty, align)| Member {
            ty,
            align,
            size: None,
        });
        let of = Struct {
            name: self.fresh("S"),
            members: members.into(),
        };
        self.line(of.declaration());
        Type::Struct(Rc::new(of))
    }

    /// Random contents for `size` bytes, which hold integers or else elements of a given type.
    fn buffer(&mut self, name: &'static str, size: u32, element: Option<&Type>) -> Buffer {
        let mut buffer = Buffer::new(name, (0..size / 4).map(|_| self.word()).collect());
        if let Some(ty) = element {
            for offset in (0..size).step_by(ty.stride() as usize) {
                ty.mark_floats(offset, &mut buffer.floats);
            }
        }
        for (word, _) in (buffer.words.iter_mut().zip(&buffer.floats)).filter(|pair| *pair.1) {
            *word = (self.number(0..=16) as f32 - 8.0).to_bits();
        }
        buffer
    }

    fn private(&mut self, name: &str) -> Type {
        let ty = self.any_type();
        match self.literal(&ty) {
            value if self.chance(60) => self.line(format_args!("var<private> {name} = {value};")),
            _ => self.line(format_args!("var<private> {name}: {ty};")),
        }
        ty
    }

    /// Declares a function. It reaches `kept` and `cells` only through a pointer, which so has no alias.
    fn helper(&mut self, kept: &Type, cell: &Type) {
        let (name, outer) = (self.fresh("f"), self.names.len());
        let pointer = match self.number(0..=5) {
            0 => Some(("private", kept.clone())),
            1 => Some((STORAGE, self.part_type(cell))),
            2 | 3 => Some(("function", self.pick(&[I32, Type::Vector(Scalar::U32, 3)]))),
            _ => None,
        };
        let mut list = Vec::new();
        if let Some((space, ty)) = &pointer {
            let access = if *space == STORAGE {
                ", read_write"
            } else {
                ""
            };
            list.push(format!("at: ptr<{space}, {ty}{access}>"));
            self.bring("(*at)", ty.clone(), Access::Pointer(space));
        }
        let parameters: Vec<Type> = (0..self.number(0..=2)).map(|_| self.any_type()).collect();
        for (at, ty) in parameters.iter().enumerate() {
            list.push(format!("a{at}: {ty}"));
            self.bring(format!("a{at}"), ty.clone(), Access::Read);
        }
        let result = [
            None,
            Some(self.any_type()),
            Some(U32),
            Some(I32),
            Some(BOOL),
        ];
        let result = self.pick(&result);
        let arrow = result
            .as_ref()
            .map_or(String::new(), |ty| format!(" -> {ty}"));
        self.line(format_args!("fn {name}({}){arrow} {{", list.join(", ")));
        self.cost = 1;
        self.context = Context {
            may_return: true,
            result: result.clone(),
            turns: 1,
            ..Context::default()
        };
        self.scope(|this| this.statements(3, 2));
        self.leave();
        self.line("}");
        self.names.truncate(outer);
        self.helpers.push(Helper {
            name,
            pointer,
            parameters,
            result,
            cost: self.cost,
        });
    }

    fn entry_point(&mut self, [width, height, depth]: [u32; 3]) {
        let (threads, tile) = (width * height * depth, self.any_type());
        self.line(format_args!(
            "var<workgroup> tile: array<{tile}, width * {}>;",
            height * depth
        ));
        self.line("var<workgroup> count: atomic<u32>;");
        self.line("var<workgroup> common_value: i32;");
        // The work is in a function of its own, so that `hash` is stored even after an early return.
        self.line("fn work(lane: u32, local: vec3u, id: vec3u) {");
        self.cost = 0;
        self.context = Context {
            turns: 1,
            ..Context::default()
        };
        self.bring("lane", U32, Access::Read);
        for name in ["local", "id"] {
            self.bring(name, Type::Vector(Scalar::U32, 3), Access::Read);
        }
        self.line("var total = array<i32, 2>(i32(n), 1);");
        self.line("var triple = id;");
        let function = Access::Pointer("function");
        self.bring("total", Type::Array(I32.into(), 2), function);
        self.bring("triple", Type::Vector(Scalar::U32, 3), function);
        if self.chance(50) {
            self.exchanges(threads, &tile);
        }
        self.context.may_return = true;
        self.scope(|this| (0..4).for_each(|_| this.statements(3, 3)));
        for name in self.names.clone() {
            if name.access != Access::Read {
                self.observe(name);
            }
        }
        self.line("}");
        self.line(format_args!(
            "@compute @workgroup_size(width, {height}, {depth})"
        ));
        self.line("fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u,");
        self.line("        @builtin(local_invocation_id) local: vec3u, @builtin(global_invocation_id) id: vec3u) {");
        self.line(format_args!("n = group.x * {threads} + lane;"));
        self.line("work(lane, local, id);");
        self.line("hashes[n] = hash;");
        self.line("}");
    }

    /// Invocations write their own parts of shared memory, and read others' after a barrier.
    fn exchanges(&mut self, threads: u32, tile: &Type) {
        let is_loop = self.chance(40);
        if is_loop {
            self.line("for (var turn = 0u; turn < 1 + arrayLength(&rows) % 3; turn++) {");
        }
        self.scope(|this| {
            this.context.turns = if is_loop { 3 } else { 1 };
            // Reading first shows whether workgroup memory starts as zeros.
            let first = this.number(0..=1);
            for phase in first..first + 2 {
                this.scope(|this| match phase % 2 {
                    0 => this.writing_phase(tile),
                    _ => this.reading_phase(threads, tile),
                });
                this.line("workgroupBarrier();");
                this.line("storageBarrier();");
            }
        });
        if is_loop {
            self.line("}");
        }
    }

    fn writing_phase(&mut self, tile: &Type) {
        self.context.may_count = true;
        self.bring("tile[lane]", tile.clone(), Access::Write);
        self.bring("mail[n]", I32, Access::Write);
        let (own, first) = (self.value(tile, 2), self.value(&I32, 2));
        self.line(format_args!("if hash % 4 != 0 {{ tile[lane] = {own}; }}"));
        self.line(format_args!("if lane == 0 {{ common_value += {first}; }}"));
        self.statements(3, 2);
    }

    fn reading_phase(&mut self, threads: u32, tile: &Type) {
        let (name, step) = (self.fresh("u"), self.number(1..=7));
        let other = format!("(lane + {step}) % {threads}");
        if self.chance(50) {
            self.line(format_args!(
                "let {name} = workgroupUniformLoad(&common_value);"
            ));
            self.bring(name, I32, Access::Read);
        }
        self.bring("atomicLoad(&count)", U32, Access::Read);
        self.bring(format!("mail[n - lane + {other}]"), I32, Access::Read);
        self.bring(format!("tile[{other}]"), tile.clone(), Access::Read);
        self.statements(2, 2);
    }
}
