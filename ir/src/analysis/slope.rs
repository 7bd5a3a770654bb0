//! Estimates how far each value moves when an id or a loop's counter goes up by one. It guides choices, and proves nothing.

use crate::{BuiltIn, Expression, Kernel, Op, Place, Space, Statement, Type, Value, walk};

/// A move for each of the id's three axes, and then for the counter.
pub(crate) type Slope = [f32; 4];

/// The slope of what jumps about, as an index that is computed from data does.
const SCATTERED: f32 = 1e6;

/// The bytes that are taken for a texel, and the texels in a row.
const TEXEL: f32 = 8.0;
const ROW: f32 = 1024.0;

pub(crate) struct Slopes<'k> {
    kernel: &'k Kernel,
    values: Vec<Slope>,
}

impl<'k> Slopes<'k> {
    /// `counters` are the values that count as the loop's counter.
    pub fn of(kernel: &'k Kernel, id: BuiltIn, counters: &[Value]) -> Self {
        let mut this = Self {
            kernel,
            values: vec![[0.0; 4]; kernel.values.len()],
        };
        let mut locals = vec![[0.0; 4]; kernel.variables.len()];
        walk(&kernel.body, &mut |statement| match *statement {
            Statement::Declare(variable, value) => locals[variable.index()] = this.get(value),
            Statement::Store(ref place, value, _) if this.get(value) != [0.0; 4] => {
                locals[place.variable.index()] = this.get(value);
            }
            Statement::Let(value) => {
                let mut slope = match (kernel.id_component(value), &kernel[value].expression) {
                    (Some((found, axis)), _) => {
                        std::array::from_fn(|at| f32::from(found == id && at == axis))
                    }
                    (_, Expression::Load(place))
                        if kernel[place.variable].space == Space::Local =>
                    {
                        locals[place.variable.index()]
                    }
                    (_, expression) => this.derive(expression),
                };
                if counters.contains(&value) {
                    slope[3] = 1.0;
                }
                this.values[value.index()] = slope;
            }
            _ => {}
        });
        this
    }

    fn get(&self, value: Value) -> Slope {
        self.values[value.index()]
    }

    fn derive(&self, expression: &Expression) -> Slope {
        let steepest = |at: usize| {
            let operands = expression.operands().map(|one| self.get(one)[at].abs());
            operands.fold(0.0, f32::max)
        };
        let number = |value: Value| {
            let constant = self.kernel.constant(value)?;
            Some(constant.ty().scalar()?.decode(constant.component(0)).abs() as f32)
        };
        let scaled = match expression {
            Expression::Apply(Op::Multiply, of) => number(of[1]).or(number(of[0])),
            Expression::Apply(Op::Divide, of) => number(of[1]).map(|by| by.max(1.0).recip()),
            Expression::Apply(Op::ShiftLeft | Op::ShiftRight, _) => None,
            Expression::Apply(..) => Some(1.0),
            _ => None,
        };
        std::array::from_fn(|at| (steepest(at) * scaled.unwrap_or(SCATTERED)).min(SCATTERED))
    }

    /// The slope of a place's address, in bytes.
    pub fn address(&self, place: &Place) -> Slope {
        let kernel = self.kernel;
        let terms: Vec<(Value, f32)> = match (&kernel[place.variable].ty, place.indices.first()) {
            (Type::Texture(_), Some(&at)) => match &kernel[at].expression {
                Expression::Apply(Op::Construct, axes) => {
                    let pitches = [TEXEL, TEXEL * ROW, TEXEL * ROW * ROW];
                    axes.iter().copied().zip(pitches).collect()
                }
                _ => vec![(at, TEXEL)],
            },
            _ => {
                let stride = |ty: Type| ty.sequence().map_or(0.0, |array| array.stride as f32);
                let steps = kernel.steps(place);
                steps.map(|(whole, index)| (index, stride(whole))).collect()
            }
        };
        std::array::from_fn(|at| {
            let moves = terms.iter().map(|term| self.get(term.0)[at] * term.1);
            moves.sum()
        })
    }
}
