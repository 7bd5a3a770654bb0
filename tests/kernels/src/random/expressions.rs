//! Random expressions of a given type.

use rand::Rng;

use super::{
    Expression, Generator, Helper,
    types::{BOOL, F32, I32, Scalar, Type, U32},
};

/// The most statements that one call may run, with the loops around it. Mesa ends loops after 65,535 turns in all.
const DEAREST_CALL: u32 = 250;

impl Generator {
    /// An expression that is nested about `depth` deep.
    pub(super) fn value(&mut self, ty: &Type, depth: u32) -> Expression {
        if depth == 0 || self.chance(15) {
            return self.leaf(ty, depth);
        }
        let depth = depth - 1;
        if self.chance(25)
            && let Some(call) = self.call(|it| it.result.as_ref() == Some(ty), depth)
        {
            return call;
        }
        match *ty {
            Type::Vector(scalar, width) if self.chance(25) => self.shuffle(scalar, width, depth),
            Type::Vector(Scalar::Bool, width) => self.truth(width, depth),
            Type::Vector(Scalar::F32, width) => self.float(width, depth),
            Type::Vector(scalar, width) => self.integer(scalar, width, depth),
            Type::Matrix(columns, rows) if self.chance(30) => {
                self.apply("transpose", &[&Type::Matrix(rows, columns)], depth)
            }
            _ if self.chance(50) => self.leaf(ty, depth),
            _ => self.construct(ty, |this, part| this.value(part, depth.min(1))),
        }
    }

    /// An expression that is neither a const-expression nor an override-expression.
    fn unknown(&mut self, scalar: Scalar, width: u32, depth: u32) -> Expression {
        let ty = Type::Vector(scalar, width);
        let value = self.value(&ty, depth);
        if !value.known {
            return value;
        }
        let own = Expression::call(Type::Vector(scalar, 1), [Expression::primary("n", false)]);
        value.binary("+", own)
    }

    fn leaf(&mut self, ty: &Type, depth: u32) -> Expression {
        match self.name(|name| name.ty.holds(ty)) {
            Some(name) if self.chance(85) => self.part(name.expression, &name.ty, ty, depth.min(1)),
            _ => self.literal(ty),
        }
    }

    pub(super) fn literal(&mut self, ty: &Type) -> Expression {
        match *ty {
            _ if self.chance(8) => Expression::call(ty, []),
            BOOL => Expression::primary(self.chance(50), true),
            F32 => Expression::literal(i64::from(self.number(0..=16)) - 8, ".0f"),
            U32 => Expression::literal(self.word().into(), "u"),
            I32 => match self.word().cast_signed() {
                i32::MIN => Expression::primary("i32(-2147483648)", true),
                number => Expression::literal(number.into(), "i"),
            },
            _ => self.construct(ty, Self::literal),
        }
    }

    /// The bits of an integer, which is often small or at an edge.
    pub(super) fn word(&mut self) -> u32 {
        match self.number(0..=9) {
            0..=3 => self.number(0..=9),
            4 => self.number(1..=9).wrapping_neg(),
            5 => self.pick(&[31, 32, 255, 0x7fff_ffff, 0x8000_0000, u32::MAX]),
            _ => self.rng.random(),
        }
    }

    fn construct(
        &mut self,
        ty: &Type,
        mut part: impl FnMut(&mut Self, &Type) -> Expression,
    ) -> Expression {
        let parts: Vec<_> = ty.parts().iter().map(|it| part(self, &it.0)).collect();
        Expression::call(ty, parts)
    }

    fn apply(&mut self, name: impl ToString, types: &[&Type], depth: u32) -> Expression {
        let arguments: Vec<_> = types.iter().map(|ty| self.value(ty, depth)).collect();
        Expression::call(name.to_string(), arguments)
    }

    fn infix(&mut self, ops: &[&'static str], types: [&Type; 2], depth: u32) -> Expression {
        let [left, right] = types.map(|ty| self.value(ty, depth));
        left.binary(self.pick(ops), right)
    }

    /// A call of a helper that passes a test, if there is one that can be called here.
    pub(super) fn call(
        &mut self,
        test: impl Fn(&Helper) -> bool,
        depth: u32,
    ) -> Option<Expression> {
        let turns = self.context.turns;
        let is_cheap =
            |it: &Helper| it.cost * turns <= DEAREST_CALL && self.cost < 4 * DEAREST_CALL;
        let fitting = self.helpers.iter().filter(|it| test(it) && is_cheap(it));
        let fitting: Vec<Helper> = fitting.cloned().collect();
        let helper = (!fitting.is_empty()).then(|| self.pick(&fitting))?;
        let mut arguments = Vec::new();
        if let Some((space, ty)) = &helper.pointer {
            arguments.push(self.pointer(space, ty)?);
        }
        self.cost += helper.cost * turns;
        arguments.extend(helper.parameters.iter().map(|ty| self.value(ty, depth)));
        let call = Expression::call(helper.name, arguments);
        Some(Expression::primary(call, false))
    }

    /// Moves components about, whatever their type.
    fn shuffle(&mut self, scalar: Scalar, width: u32, depth: u32) -> Expression {
        let of = |width| Type::Vector(scalar, width);
        let ty = &of(width);
        match self.number(0..=5) {
            0 => self.apply("select", &[ty, ty, &BOOL], depth),
            1 => self.apply(
                "select",
                &[ty, ty, &Type::Vector(Scalar::Bool, width)],
                depth,
            ),
            2 => {
                let (from, letters) = (self.number(2..=4), self.pick(&[b"xyzw", b"rgba"]));
                let letters = &letters[..from as usize];
                let swizzle: String = (0..width).map(|_| self.pick(letters) as char).collect();
                self.value(&of(from), depth).member(&swizzle)
            }
            3 => {
                let whole = Type::Array(ty.clone().into(), self.number(1..=3));
                let array = self.value(&whole, depth);
                self.part(array, &whole, ty, depth)
            }
            4 if width > 1 => {
                let first = self.number(1..=width - 1);
                self.apply(ty, &[&of(first), &of(width - first)], depth)
            }
            _ => self.apply(ty, &[&of(1)], depth),
        }
    }

    fn truth(&mut self, width: u32, depth: u32) -> Expression {
        let ty = &Type::Vector(Scalar::Bool, width);
        let numbers = &Type::Vector(self.numeric(), width);
        match self.number(0..=9) {
            0 => self.value(ty, depth).unary("!"),
            1 => self.infix(&["&", "|", "==", "!="], [ty, ty], depth),
            2 => self.apply(ty, &[numbers], depth),
            3 if width == 1 => {
                let (name, width) = (self.pick(&["all", "any"]), self.width());
                self.apply(name, &[&Type::Vector(Scalar::Bool, width)], depth)
            }
            4 | 5 if width == 1 => self.infix(&["&&", "||"], [ty, ty], depth),
            _ => self.infix(&["<", "<=", ">", ">=", "==", "!="], [numbers; 2], depth),
        }
    }

    /// A positive const-expression of abstract integers.
    fn abstract_integer(&mut self, depth: u32) -> Expression {
        if depth == 0 {
            return Expression::literal(self.number(1..=9).into(), "");
        }
        let [left, right] = [depth - 1, 0].map(|depth| self.abstract_integer(depth));
        left.binary(self.pick(&["+", "*", "|", "<<"]), right)
    }

    /// What can follow an integer and `op` without an error in a const-expression.
    pub(super) fn right_operand(&mut self, op: &str, ty: &Type, depth: u32) -> Expression {
        let &Type::Vector(scalar, width) = ty else {
            unreachable!("an integer is a scalar or a vector");
        };
        let (is_shift, is_bitwise) = (op.len() == 2, "&|^".contains(op));
        let width = match is_shift || is_bitwise || self.chance(70) {
            true => width,
            false => 1,
        };
        match op {
            _ if is_shift && width == 1 && self.chance(60) => {
                Expression::literal(self.number(0..=31).into(), "")
            }
            _ if is_shift => self.unknown(Scalar::U32, width, depth),
            _ if width == 1 && self.chance(25) => {
                let depth = self.number(0..=2);
                self.abstract_integer(depth)
            }
            "/" | "%" => self.unknown(scalar, width, depth),
            _ => self.value(&Type::Vector(scalar, width), depth),
        }
    }

    pub(super) fn integer_operator(&mut self) -> &'static str {
        self.pick(&["+", "+", "-", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"])
    }

    fn integer(&mut self, scalar: Scalar, width: u32, depth: u32) -> Expression {
        let (ty, is_signed) = (&Type::Vector(scalar, width), scalar == Scalar::I32);
        let other = if is_signed { Scalar::U32 } else { Scalar::I32 };
        match self.number(0..=19) {
            0 if is_signed => self.value(ty, depth).unary("-"),
            1 => self.value(ty, depth).unary("~"),
            2 | 3 => {
                let from = self.pick(&[other, other, Scalar::F32, Scalar::Bool]);
                self.apply(ty, &[&Type::Vector(from, width)], depth)
            }
            4 => self.apply(
                format!("bitcast<{ty}>"),
                &[&Type::Vector(other, width)],
                depth,
            ),
            5 => {
                let names = [
                    "abs",
                    "countOneBits",
                    "countLeadingZeros",
                    "countTrailingZeros",
                    "firstLeadingBit",
                    "firstTrailingBit",
                    "reverseBits",
                ];
                let name = self.pick(&names);
                self.apply(name, &[ty], depth)
            }
            6 => {
                let name = self.pick(&["min", "max"]);
                self.apply(name, &[ty, ty], depth)
            }
            7 => {
                let [value, low] = [(); 2].map(|()| self.value(ty, depth));
                Expression::call("clamp", [value, low, self.unknown(scalar, width, 0)])
            }
            8 => {
                let (name, count) = self.pick(&[("extractBits", 1), ("insertBits", 2)]);
                let mut arguments: Vec<_> = (0..count).map(|_| self.value(ty, depth)).collect();
                for limit in [35, 19] {
                    let any = self.unknown(Scalar::U32, 1, 0);
                    arguments.push(any.binary("%", Expression::literal(limit, "")));
                }
                Expression::call(name, arguments)
            }
            9 if width == 1 => {
                let vector = &Type::Vector(scalar, self.number(2..=4));
                self.apply("dot", &[vector, vector], depth)
            }
            10 if *ty == U32 => self.apply("pack4xU8", &[&Type::Vector(scalar, 4)], depth),
            _ => {
                let op = self.integer_operator();
                let left = match op {
                    "<<" => self.unknown(scalar, width, depth),
                    _ => self.value(ty, depth),
                };
                left.binary(op, self.right_operand(op, ty, depth))
            }
        }
    }

    fn float(&mut self, width: u32, depth: u32) -> Expression {
        let ty = &Type::Vector(Scalar::F32, width);
        let inner = self.number(2..=4);
        let vector = &Type::Vector(Scalar::F32, inner);
        let unbounded = match self.number(0..=9) {
            0 => return self.value(ty, depth).unary("-"),
            1 => {
                let (name, count) = self.pick(&[("abs", 1), ("sign", 1), ("min", 2), ("step", 2)]);
                return self.apply(name, &[ty; 2][..count], depth);
            }
            2 | 3 => {
                let integer = self.value(&Type::Vector(Scalar::I32, width), depth);
                return Expression::call(ty, [integer.binary("%", Expression::literal(9, ""))]);
            }
            4 => {
                let name = self.pick(&["floor", "ceil", "trunc", "round"]);
                let quarter = Expression::primary("0.25", true);
                return Expression::call(name, [self.value(ty, depth).binary("*", quarter)]);
            }
            5 | 6 if width == 1 => self.apply("dot", &[vector, vector], depth),
            5 => self.infix(&["*"], [&Type::Matrix(inner, width), vector], depth),
            6 => self.infix(&["*"], [vector, &Type::Matrix(width, inner)], depth),
            7 if width > 1 => {
                let [left, right] = [Type::Matrix(inner, width), Type::Matrix(2, inner)];
                let matrix = match self.number(0..=2) {
                    0 => self.infix(&["*"], [&left, &right], depth),
                    1 => self.infix(&["*"], [&F32, &left], depth),
                    _ => self.infix(&["+", "-"], [&left, &left], depth),
                };
                matrix.index(&self.index(2, depth))
            }
            _ => {
                let right = self.pick(&[ty, &F32]);
                let product = self.infix(&["*", "-"], [ty, right], depth);
                product.binary(self.pick(&["+", "-"]), self.value(ty, depth))
            }
        };
        let [low, high] = [-64, 64].map(|it| Expression::call(ty, [Expression::literal(it, "")]));
        Expression::call("clamp", [unbounded, low, high])
    }
}
