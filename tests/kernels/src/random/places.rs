//! Chooses types, and parts of the values and variables that are in scope.

use std::rc::Rc;

use super::{
    Access, Expression, Generator, Name,
    types::{I32, Scalar, Type, U32},
};

impl Generator {
    pub(super) fn width(&mut self) -> u32 {
        self.pick(&[1, 1, 1, 2, 3, 4])
    }

    pub(super) fn numeric(&mut self) -> Scalar {
        use Scalar::*;
        self.pick(&[I32, I32, U32, U32, F32])
    }

    /// A type that a buffer can hold.
    pub(super) fn shareable_type(&mut self) -> Type {
        match self.number(0..=9) {
            0 => Type::Matrix(self.number(2..=4), self.number(2..=4)),
            1 => Type::Array(Rc::new(self.shareable_type()), self.number(1..=3)),
            2 if !self.structs.is_empty() => self.pick(&self.structs.clone()),
            _ => Type::Vector(self.numeric(), self.width()),
        }
    }

    pub(super) fn any_type(&mut self) -> Type {
        match self.chance(12) {
            true => Type::Vector(Scalar::Bool, self.width()),
            false => self.shareable_type(),
        }
    }

    /// One of the names that pass a test. Those that were declared last are the likeliest.
    pub(super) fn name(&mut self, test: impl Fn(&Name) -> bool) -> Option<Name> {
        let found: Vec<usize> = (0..self.names.len())
            .filter(|&at| test(&self.names[at]))
            .collect();
        let at = (!found.is_empty()).then(|| self.pick(&found).max(self.pick(&found)))?;
        Some(self.names[at].clone())
    }

    /// An index that is less than `length`.
    pub(super) fn index(&mut self, length: u32, depth: u32) -> Expression {
        let last = i64::from(length) - 1;
        let literal = |number| Expression::literal(number, "");
        match self.number(0..=if depth == 0 { 0 } else { 4 }) {
            0 | 1 => {
                let suffix = self.pick(&["", "i", "u"]);
                Expression::literal(self.number(0..=length - 1).into(), suffix)
            }
            2 => self.value(&U32, depth - 1).binary("%", literal(last + 1)),
            3 => Expression::call("min", [self.value(&U32, depth - 1), literal(last)]),
            _ => {
                let index = self.value(&I32, depth - 1);
                Expression::call("clamp", [index, literal(0), literal(last)])
            }
        }
    }

    /// The part of `whole` at `at`, or any other of the same type if `whole` is not a struct.
    fn step(&mut self, whole: Expression, ty: &Type, at: usize, depth: u32) -> Expression {
        match ty {
            Type::Struct(_) => whole.member(&format!("m{at}")),
            Type::Vector(..) if self.chance(60) => whole.member(&"xyzw"[at..=at]),
            _ => whole.index(&self.index(ty.parts().len() as u32, depth)),
        }
    }

    /// A part of the type `wanted`, which `ty` must hold.
    pub(super) fn part(
        &mut self,
        whole: Expression,
        ty: &Type,
        wanted: &Type,
        depth: u32,
    ) -> Expression {
        if ty == wanted {
            return whole;
        }
        let parts = ty.parts();
        let fitting: Vec<usize> = (0..parts.len())
            .filter(|&at| parts[at].0.holds(wanted))
            .collect();
        let at = self.pick(&fitting);
        let part = self.step(whole, ty, at, depth);
        self.part(part, &parts[at].0, wanted, depth)
    }

    /// The type of some part of `ty`, at any depth.
    pub(super) fn part_type(&mut self, ty: &Type) -> Type {
        let parts = ty.parts();
        let goes_on = if let Type::Vector(..) = ty { 40 } else { 75 };
        if parts.is_empty() || !self.chance(goes_on) {
            return ty.clone();
        }
        let (part, _) = self.pick(&parts);
        self.part_type(&part)
    }

    /// Something to store to, and its type.
    pub(super) fn target(&mut self) -> (Expression, Type) {
        let name = self.name(|name| name.access != Access::Read);
        let name = name.expect("a private variable is always in scope");
        let ty = self.part_type(&name.ty);
        (self.part(name.expression, &name.ty, &ty, 2), ty)
    }

    /// A pointer to a variable or to a part of one. WGSL has none to a vector's component.
    pub(super) fn pointer(&mut self, space: &'static str, wanted: &Type) -> Option<Expression> {
        let fits = |ty: &Type| match wanted {
            Type::Vector(_, 1) => {
                ty == wanted || matches!(ty, Type::Array(element, _) if **element == *wanted)
            }
            _ => ty.holds(wanted),
        };
        let name = self.name(|name| name.access == Access::Pointer(space) && fits(&name.ty))?;
        Some(self.part(name.expression, &name.ty, wanted, 1).unary("&"))
    }
}
