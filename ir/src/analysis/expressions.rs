//! The values of expressions: built-ins, sizes, and the parts of composites.

use super::executor::SymbolicExecutor;
use super::linear::{Interval, Linear, Var};
use super::memory::AccessKind;
use super::path::Path;
use super::symbolic::{Symbolic, integer_range, is_followed};
use crate::{BuiltIn, Expression, Op, Query, Type, Value, Variable};

impl SymbolicExecutor<'_> {
    /// What is known of an operand.
    pub fn value(&mut self, value: Value) -> Symbolic {
        if let Some(known) = &self.values[value.index()] {
            return known.clone();
        }
        let known = match self.kernel[value].expression {
            Expression::Constant(ref constant) => Symbolic::constant(constant),
            Expression::BuiltIn(built_in) => self.built_in(built_in),
            _ => Symbolic::Unknown,
        };
        self.values[value.index()].insert(known).clone()
    }

    /// The true value of an integer, after any wrapping.
    pub fn integer(&mut self, value: Value, path: &Path) -> Linear {
        self.lane(value, 0, path)
    }

    /// The true value of one component of a vector of integers.
    pub fn lane(&mut self, value: Value, lane: usize, path: &Path) -> Linear {
        let of_type = self.kernel[value].ty.scalar().and_then(integer_range);
        let of_type = of_type.unwrap_or(Interval::U32);
        match self.value(value).lane(lane) {
            Symbolic::Integer(form) => self.unknowns.unwrapped(form, of_type, path),
            _ => self.unknowns.opaque(of_type),
        }
    }

    /// An index, if it is the same for all on `path`.
    pub fn fixed_index(&mut self, index: Value, path: &Path) -> Option<usize> {
        let known = self.kernel.integer(index);
        let index = known.or_else(|| self.integer(index, path).as_constant())?;
        index.try_into().ok()
    }

    /// Computes the value of a `Let`.
    pub fn compute(&mut self, value: Value, path: &Path) {
        let def = &self.kernel[value];
        let known = match def.expression {
            Expression::Load(ref place) => self.load(place, &def.ty, def.span, path),
            Expression::Atomic(op, ref place, _) => {
                self.access_buffer(place, AccessKind::Atomic(op), def.span, path);
                None
            }
            _ if !is_followed(&def.ty) => None,
            Expression::Apply(Op::Construct, ref parts) => {
                let parts = parts.iter().map(|&part| self.value(part));
                Some(Symbolic::List(parts.collect()))
            }
            Expression::Apply(Op::Extract, ref operands) => self
                .fixed_index(operands[1], path)
                .map(|index| self.value(operands[0]).part(index).clone()),
            Expression::Apply(op, ref operands) => self.operate(op, operands, &def.ty, path),
            Expression::Size(variable, query) => self.size(variable, query, &def.ty),
            _ => None,
        };
        self.values[value.index()] = Some(match known {
            None | Some(Symbolic::Unknown) => self.unknowns.anything(&def.ty),
            Some(known) => known,
        });
    }

    fn built_in(&mut self, built_in: BuiltIn) -> Symbolic {
        let (size, counts) = (self.kernel.workgroup_size, self.facts.workgroups);
        // Where two ids are always equal, the global one stands for both.
        let id = |var: Var, extent: u32, other_extent: u32, axis| match (extent, other_extent) {
            (0 | 1, _) => Linear::default(),
            (_, 1) => Linear::unknown(Var::global(axis)),
            _ => Linear::unknown(var),
        };
        let local = |axis| id(Var::local(axis), size[axis], counts[axis].most, axis);
        let workgroup = |axis| id(Var::workgroup(axis), counts[axis].most, size[axis], axis);
        let global = |axis: usize| {
            let threads = size[axis].saturating_mul(counts[axis].most);
            id(Var::global(axis), threads, 1, axis)
        };
        let axes = match built_in {
            BuiltIn::GlobalInvocationId => [0, 1, 2].map(global),
            BuiltIn::WorkgroupId => [0, 1, 2].map(workgroup),
            BuiltIn::LocalInvocationId => [0, 1, 2].map(local),
            BuiltIn::NumWorkgroups => counts.map(|count| self.unknowns.opaque(count.interval())),
            BuiltIn::LocalInvocationIndex => {
                let row = local(1).plus(&local(2), size[1].into());
                return Symbolic::Integer(local(0).plus(&row, size[0].into()));
            }
            BuiltIn::SubgroupInvocationId
            | BuiltIn::SubgroupSize
            | BuiltIn::SubgroupId
            | BuiltIn::NumSubgroups => return self.unknowns.anything(&Type::U32),
        };
        Symbolic::List(axes.map(Symbolic::Integer).into())
    }

    fn size(&self, variable: Variable, query: Query, ty: &Type) -> Option<Symbolic> {
        let binding = self.kernel.position(variable)?;
        match (query, ty) {
            (Query::ArrayLength, _) => {
                let size = self.facts.binding(binding)?.size;
                self.kernel[variable]
                    .ty
                    .runtime_length(size)
                    .map(Symbolic::number)
            }
            (Query::Dimensions(level), &Type::Vector(_, axes))
                if level.is_none_or(|level| self.kernel.integer(level) == Some(0)) =>
            {
                let size = self.texture_size(binding)?.into_iter().take(axes.into());
                Some(Symbolic::List(size.map(Symbolic::number).collect()))
            }
            _ => None,
        }
    }
}
