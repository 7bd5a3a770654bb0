//! Random statements. What they compute reaches the private variable `hash`, or a buffer.

use super::{
    Access, Expression, Generator, Name,
    types::{BOOL, I32, Scalar, Type, U32},
};

/// The operation of each atomic in the buffer `tallies`.
pub const TALLIES: [&str; 7] = ["Add", "Sub", "Min", "Max", "And", "Or", "Xor"];

impl Generator {
    /// Writes statements in a scope of their own, and then hashes what they have declared.
    pub(super) fn scope(&mut self, write: impl FnOnce(&mut Self)) {
        let (outer, context) = (self.names.len(), self.context.clone());
        write(self);
        for name in self.names.split_off(outer) {
            self.observe(name);
        }
        self.context = context;
    }

    /// Writes up to `most` statements, with blocks in them that nest up to `depth` deep.
    pub(super) fn statements(&mut self, most: u32, depth: u32) {
        for _ in 0..self.number(1..=most) {
            self.cost += self.context.turns;
            match self.number(0..=if depth == 0 { 9 } else { 15 }) {
                0..=2 => self.declaration(),
                3..=5 => self.assignment(),
                6 => self.atomic(),
                7 => match self.call(|_| true, 2) {
                    Some(call) => self.line(format_args!("{call};")),
                    None => self.assignment(),
                },
                8 | 9 => {
                    let condition = self.condition();
                    self.line(format_args!("if {condition} {{"));
                    self.block(0, 100);
                    self.line("}");
                }
                10 | 11 => self.branch(depth - 1),
                12 => self.switch(depth - 1),
                _ => self.repeat(depth - 1),
            }
        }
    }

    /// The inside of a block, which ends in a jump `percent` times in a hundred.
    fn block(&mut self, depth: u32, percent: u32) {
        self.scope(|this| this.statements(depth.min(1) + 1, depth));
        if !self.chance(percent) {
            return;
        }
        match self.number(0..=4) {
            0 | 1 if self.context.may_continue => self.line("continue;"),
            0..=3 if self.context.may_break => self.line("break;"),
            _ if self.context.may_return => self.leave(),
            _ => {}
        }
    }

    pub(super) fn leave(&mut self) {
        match self.context.result.clone() {
            Some(ty) => {
                let value = self.value(&ty, 2);
                self.line(format_args!("return {value};"));
            }
            None => self.line("return;"),
        }
    }

    /// A condition that is often false for some invocations and true for others.
    fn condition(&mut self) -> Expression {
        if self.chance(50) {
            return self.value(&BOOL, 3);
        }
        let text = format!("hash % {} == 1", self.number(2..=5));
        let varying = Expression::primary(format!("({text})"), false);
        varying.binary(self.pick(&["&&", "!="]), self.value(&BOOL, 1))
    }

    pub(super) fn observe(&mut self, name: Name) {
        let mut ty = name.ty.clone();
        let (scalar, width) = loop {
            match ty {
                Type::Vector(scalar, width) => break (scalar, width),
                _ => ty = self.pick(&ty.parts()).0,
            }
        };
        let mut value = self.part(name.expression, &name.ty, &ty, 0);
        if scalar == Scalar::F32 {
            value = Expression::call(Type::Vector(Scalar::I32, width), [value]);
        }
        let words = Expression::call(Type::Vector(Scalar::U32, width), [value]);
        match ["3", "5", "7", "11"][..width as usize].join(", ") {
            _ if width == 1 => self.line(format_args!("hash = hash * 31 + {words};")),
            weights => self.line(format_args!(
                "hash = hash * 31 + dot({words}, vec{width}u({weights}));"
            )),
        }
    }

    pub(super) fn declaration(&mut self) {
        let (name, ty) = (self.fresh("v"), self.any_type());
        match self.number(0..=9) {
            0 => {
                self.line(format_args!("var {name}: {ty};"));
                self.bring(name, ty, Access::Pointer("function"));
            }
            1 => {
                let value = self.literal(&ty);
                self.line(format_args!("const {name} = {value};"));
                self.bring_known(name, ty);
            }
            2 if let Some(pointer) = self.pointer("function", &ty) => {
                self.line(format_args!("let {name} = {pointer};"));
                self.bring(format!("(*{name})"), ty, Access::Pointer("function"));
            }
            choice => {
                let (keyword, access) = match choice % 2 {
                    0 => ("var", Access::Pointer("function")),
                    _ => ("let", Access::Read),
                };
                let value = self.value(&ty, 3);
                self.line(format_args!("{keyword} {name} = {value};"));
                self.bring(name, ty, access);
            }
        }
    }

    fn assignment(&mut self) {
        let (target, ty) = self.target();
        let is_integer = matches!(ty, Type::Vector(Scalar::I32 | Scalar::U32, _));
        if matches!(ty, I32 | U32) && self.chance(15) {
            let op = self.pick(&["++", "--"]);
            self.line(format_args!("{target}{op};"));
        } else if is_integer && self.chance(50) {
            let op = self.integer_operator();
            let value = self.right_operand(op, &ty, 2);
            self.line(format_args!("{target} {op}= {value};"));
        } else {
            let value = self.value(&ty, 3);
            self.line(format_args!("{target} = {value};"));
        }
    }

    fn atomic(&mut self) {
        if self.context.may_count && self.chance(50) {
            let value = self.value(&U32, 2);
            return self.line(format_args!("atomicAdd(&count, {value});"));
        }
        let at = self.number(0..=TALLIES.len() as u32 - 1);
        let (member, ty) = self.pick(&[("m0", U32), ("m1", I32)]);
        let (op, value) = (TALLIES[at as usize], self.value(&ty, 2));
        self.line(format_args!(
            "atomic{op}(&tallies[{at}].{member}, {value});"
        ));
    }

    fn branch(&mut self, depth: u32) {
        let condition = self.condition();
        self.line(format_args!("if {condition} {{"));
        self.block(depth, 25);
        while self.chance(25) {
            let condition = self.condition();
            self.line(format_args!("}} else if {condition} {{"));
            self.block(0, 25);
        }
        if self.chance(50) {
            self.line("} else {");
            self.block(depth, 25);
        }
        self.line("}");
    }

    fn switch(&mut self, depth: u32) {
        let (ty, mut selectors) = match self.chance(50) {
            true => (U32, vec!["0", "1u", "2", "1 + 2", "default"]),
            false => (I32, vec!["0", "1i", "-1", "2", "-3", "default"]),
        };
        let selector = self.value(&ty, 2).binary("%", Expression::literal(5, ""));
        self.line(format_args!("switch {selector} {{"));
        let may_break = std::mem::replace(&mut self.context.may_break, true);
        while !selectors.is_empty() {
            let count = self.number(1..=selectors.len() as u32);
            let mut take =
                || selectors.remove(self.number(1..=selectors.len() as u32) as usize - 1);
            let listed: Vec<&str> = (0..count).map(|_| take()).collect();
            self.line(format_args!("case {} {{", listed.join(", ")));
            self.block(depth, 30);
            self.line("}");
        }
        self.context.may_break = may_break;
        self.line("}");
    }

    fn repeat(&mut self, depth: u32) {
        let (i, most) = (self.fresh("i"), self.number(2..=4));
        let end = match self.chance(50) {
            true => Expression::literal(most.into(), "u"),
            false => {
                (self.value(&U32, 1)).binary("%", Expression::literal(i64::from(most) + 1, ""))
            }
        };
        let (outer, context) = (self.names.len(), self.context.clone());
        (self.context.may_break, self.context.may_continue) = (true, true);
        self.context.turns *= most;
        // The header runs its calls on every turn.
        self.cost += self.context.turns;
        self.bring(&i, U32, Access::Read);
        match self.number(0..=4) {
            0 => self.line(format_args!("for (var {i} = 0u; {i} < {end}; {i}++) {{")),
            1 => self.line(format_args!("for (var {i} = {end}; {i} > 0; {i} -= 1) {{")),
            2 => {
                self.line(format_args!("var {i} = 0u;"));
                self.line(format_args!("while {i} < {end} {{"));
                self.line(format_args!("{i} += 1;"));
            }
            _ => {
                self.plain_loop(&i, &end, depth);
                self.names.truncate(outer);
                return self.context = context;
            }
        }
        self.scope(|this| this.statements(3, depth));
        self.line("}");
        self.names.truncate(outer);
        self.context = context;
    }

    /// A `loop` whose `continuing` block uses values of its body.
    fn plain_loop(&mut self, i: &str, end: &Expression, depth: u32) {
        let last = self.fresh("last");
        self.line(format_args!("var {i} = 0u;"));
        self.line("loop {");
        self.line(format_args!("let {last} = {i} + 1 >= {end};"));
        let breaks_first = self.chance(30);
        if breaks_first {
            self.line(format_args!("if {last} {{ break; }}"));
        }
        // No `continue` may skip the declaration of what `continuing` uses.
        self.declaration();
        let early = self.names.last().expect("a declaration").clone();
        self.scope(|this| this.statements(3, depth));
        self.line("continuing {");
        self.scope(|this| {
            this.context.may_break = false;
            (this.context.may_continue, this.context.may_return) = (false, false);
            this.statements(2, depth.min(1));
        });
        self.observe(early);
        self.line(format_args!("{i}++;"));
        if !breaks_first {
            let sooner = self.condition();
            let condition = Expression::primary(last, false).binary("||", sooner);
            self.line(format_args!("break if {condition};"));
        }
        self.line("}");
        self.line("}");
    }
}
