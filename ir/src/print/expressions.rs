//! Values and places. An operand is a name, a literal or a part of one, so precedence never matters.

use super::{Printer, names};
use crate::{
    AtomicOp, Constant, Expression, Op, Place, Query, Sample, SampleKind, Scalar, SubgroupOp, Type,
    Value, Variable,
};

impl Printer<'_> {
    /// What stands for a value as an operand.
    pub(super) fn value(&mut self, value: Value) -> String {
        if let Some(text) = &self.values[value.index()] {
            return text.clone();
        }
        let text = match &self.kernel[value].expression {
            Expression::Constant(constant) => self.constant(constant),
            &Expression::BuiltIn(built_in) => {
                self.built_ins.insert(built_in);
                self.uses_subgroups |= built_in.is_of_subgroups();
                built_in.name().into()
            }
            // Only a kernel that fails to verify has one, and its text helps to find the fault.
            _ => format!("undefined{}", value.index()),
        };
        self.values[value.index()].insert(text).clone()
    }

    pub(super) fn values(&mut self, values: &[Value]) -> Vec<String> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    /// Computes a value here.
    pub(super) fn compute(&mut self, value: Value) {
        let def = &self.kernel[value];
        self.scalars.extend(def.ty.scalar());
        let mut text = self.expression(&def.expression, &def.ty);
        match def.expression {
            Expression::Apply(Op::Extract, ref of) => {
                // A part of a table stays in the table until its numbers are read.
                let in_table = self.tables.contains_key(&of[0]) && def.ty.lanes().is_none();
                if in_table {
                    self.tables.insert(value, text.clone());
                }
                if in_table || (def.name.is_none() && self.kernel.constant(of[1]).is_some()) {
                    return self.values[value.index()] = Some(text);
                }
            }
            // Some devices have 64-bit atomics only where the result is dropped.
            Expression::Atomic(..) if !self.is_used[value.index()] => {
                return self.line(def.span, format_args!("{text};"));
            }
            // The type of WGSL's own result has no name, so no variable could hold it.
            Expression::Atomic(AtomicOp::CompareExchange, ..) if self.target.is_some() => {
                let own = self.names.unnamed();
                self.line(def.span, format_args!("let {own} = {text};"));
                text = format!("{}({own}.old_value, {own}.exchanged)", self.ty(&def.ty));
            }
            _ => {}
        }
        let name = match &def.name {
            Some(name) => self.names.like(name),
            None => self.names.unnamed(),
        };
        self.line(def.span, format_args!("let {name} = {text};"));
        self.values[value.index()] = Some(name);
    }

    fn expression(&mut self, expression: &Expression, ty: &Type) -> String {
        match *expression {
            Expression::Constant(_) | Expression::BuiltIn(_) => {
                unreachable!("no statement computes an ambient value")
            }
            Expression::Apply(op, ref operands) => self.operation(op, operands, ty),
            Expression::Load(ref place) => match self.kernel[place.variable].ty {
                Type::Texture(_) => format!("textureLoad({})", self.texel(place)),
                _ if self.is_atomic(place) => format!("atomicLoad(&{})", self.place(place)),
                _ => self.place(place),
            },
            Expression::UniformLoad(ref place) => {
                format!("workgroupUniformLoad(&{})", self.place(place))
            }
            Expression::Atomic(op, ref place, ref operands) => {
                let name = op.name().unwrap_or("atomicUpdate");
                let (place, operands) = (self.place(place), self.values(operands).join(", "));
                format!("{name}(&{place}, {operands})")
            }
            Expression::Size(variable, query) => self.size(variable, query),
            Expression::Sample(ref sample) => self.sample(sample),
            Expression::Subgroup(op, ref operands) => self.subgroup(op, operands),
        }
    }

    fn operation(&mut self, op: Op, operands: &[Value], ty: &Type) -> String {
        if let (Op::Extract, &[whole, index]) = (op, operands) {
            let base = self.table(whole).unwrap_or_else(|| self.value(whole));
            return base + &self.selector(&self.kernel[whole].ty, index);
        }
        let mut texts = self.values(operands);
        if self.target.is_some()
            && let Some((at, constant)) = self.checked_operand(op, operands)
        {
            texts[at] = self.opaque(&constant);
        }
        let list = texts.join(", ");
        match op {
            Op::Construct | Op::Convert => format!("{}({list})", self.ty(ty)),
            Op::Bitcast => format!("bitcast<{}>({list})", self.ty(ty)),
            Op::Negate | Op::Not | Op::Complement => format!("{}{list}", op.name()),
            Op::Significand => format!("frexp({list}).fract"),
            Op::Exponent => format!("frexp({list}).exp"),
            _ if op.is_infix() => format!("{} {} {}", texts[0], op.name(), texts[1]),
            _ => format!("{}({list})", op.name()),
        }
    }

    /// The constant operand that a compiler would check, and might refuse though it is harmless at run time.
    fn checked_operand(&self, op: Op, operands: &[Value]) -> Option<(usize, Constant)> {
        let constant = |at: usize| self.kernel.constant(operands[at]);
        let at = match op {
            Op::Smoothstep => constant(0).map(|_| 1)?,
            Op::Clamp | Op::ExtractBits => constant(1).map(|_| 2)?,
            Op::InsertBits => constant(2).map(|_| 3)?,
            Op::Ldexp => 1,
            Op::Divide | Op::Remainder => {
                let scalar = self.kernel[operands[1]].ty.scalar()?;
                let mut divisors = constant(1)?.components();
                divisors
                    .any(|bits| scalar.decode(bits) == 0.0)
                    .then_some(1)?
            }
            _ => return None,
        };
        Some((at, constant(at)?.clone()))
    }

    fn subgroup(&mut self, op: SubgroupOp, operands: &[Value]) -> String {
        use SubgroupOp::*;
        self.uses_subgroups = true;
        let mut texts = self.values(operands);
        // A constant id or distance past any subgroup's size is refused.
        if self.target.is_some()
            && matches!(op, Shuffle | ShuffleXor | ShuffleUp | ShuffleDown)
            && let Some(constant) = self.kernel.constant(operands[1])
        {
            texts[1] = self.opaque(constant);
        }
        format!("{}({})", op.name(), texts.join(", "))
    }

    fn size(&mut self, variable: Variable, query: Query) -> String {
        let name = self.variable(variable);
        match query {
            Query::ArrayLength => match &self.kernel[variable].ty {
                Type::Struct(of) => {
                    let last = of.members.len() - 1;
                    let member = names::member(&of.members[last].name, last);
                    format!("arrayLength(&{name}.{member})")
                }
                _ => format!("arrayLength(&{name})"),
            },
            Query::Dimensions(None) => format!("textureDimensions({name})"),
            Query::Dimensions(Some(level)) => {
                format!("textureDimensions({name}, {})", self.value(level))
            }
            Query::Levels => format!("textureNumLevels({name})"),
            Query::Layers => format!("textureNumLayers({name})"),
        }
    }

    fn sample(&mut self, sample: &Sample) -> String {
        let mut texts = vec![self.variable(sample.texture), self.variable(sample.sampler)];
        texts.extend(self.values(&sample.operands));
        // naga's GLSL writer panics on an offset that is built from one number.
        if let Some(offset) = &sample.offset {
            let axes = offset
                .components()
                .map(|bits| self.scalar(Scalar::I32, bits));
            let axes = axes.collect::<Vec<_>>().join(", ");
            texts.push(format!("{}({axes})", offset.ty()));
        }
        let list = texts.join(", ");
        match sample.kind {
            SampleKind::Level => format!("textureSampleLevel({list})"),
            SampleKind::Gradient => format!("textureSampleGrad({list})"),
            SampleKind::Gather(channel) => format!("textureGather({channel}, {list})"),
        }
    }

    pub(super) fn is_atomic(&self, place: &Place) -> bool {
        self.kernel[place.variable].ty.has_atomic()
            && matches!(self.kernel.place_type(place), Type::Atomic(_))
    }

    pub(super) fn place(&mut self, place: &Place) -> String {
        let mut text = self.variable(place.variable);
        for (whole, index) in self.kernel.steps(place) {
            text += &self.selector(&whole, index);
        }
        text
    }

    /// A texture and a texel's indices, as the first arguments of a load or a store.
    pub(super) fn texel(&mut self, place: &Place) -> String {
        let texture = self.variable(place.variable);
        format!("{texture}, {}", self.values(&place.indices).join(", "))
    }

    fn selector(&mut self, whole: &Type, index: Value) -> String {
        match (whole, self.kernel.integer(index).map(|at| at as usize)) {
            (Type::Struct(of), Some(at)) => format!(".{}", names::member(&of.members[at].name, at)),
            (Type::Vector(..), Some(at @ 0..4)) => [".x", ".y", ".z", ".w"][at].into(),
            _ => format!("[{}]", self.value(index)),
        }
    }
}
