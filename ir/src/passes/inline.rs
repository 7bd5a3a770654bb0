//! Computes a producer's elements where a consumer loads them, so that they need no memory and no dispatch.
//!
//! Condition: the producer does nothing but store to one array, each invocation at the element that its id names.
//! Its inputs are the same when the consumer runs, and the consumer does not write them. What the producer leaves
//! unwritten holds zeros.

use super::{
    IdRanges, checked,
    redirect::{reinterpret, store_as},
    simplify_integers,
};
use crate::{
    ArrayView, BuiltIn, Expression, GridKernel, Kernel, Op, Operands, Place, Space, Statement,
    Type, Value, Variable,
    builder::Builder,
    copy::{Copier, Rewrite},
    walk,
};

/// A coordinate as a constant, and a factor for each axis of the id.
#[derive(Clone, Copy, Default, PartialEq)]
struct Affine {
    constant: i64,
    factors: [i64; 3],
}

/// A kernel whose results can be computed one by one, wherever they are wanted.
pub struct Producer<'a> {
    grid: &'a GridKernel,
    output: Variable,
    view: &'a ArrayView,
    coordinates: Vec<Affine>,
}

impl<'a> Producer<'a> {
    /// `view` is that of the binding at `output`. It is `None` if the kernel does not meet the condition.
    pub fn new(grid: &'a GridKernel, output: usize, view: &'a ArrayView) -> Option<Self> {
        let kernel = &grid.kernel;
        let output = kernel.bindings[output];
        let (mut all, mut is_pure) = (Vec::new(), view.can_move());
        walk(
            &kernel.body,
            &mut |statement| match (statement, kernel.accessed(statement)) {
                (Statement::Store(..), Some(place)) if place.variable == output => {
                    all.push(coordinates(kernel, view, place));
                }
                (_, Some(place)) if kernel[place.variable].space != Space::Local => {
                    is_pure &= place.variable != output
                        && !kernel.has_effect(statement)
                        && !kernel[place.variable].ty.has_atomic();
                }
                _ => {}
            },
        );
        let coordinates = all.first()?.clone()?;
        let agree = all.iter().all(|other| other.as_ref() == Some(&coordinates));
        let is_named = |axis: usize| {
            let naming = coordinates.iter().filter(|it| it.factors[axis] != 0);
            naming.count() == usize::from(grid.extent[axis] > 1)
        };
        let is_invertible =
            (0..3).all(is_named) && coordinates.iter().all(|it| it.is_radix(grid.extent));
        (is_pure && agree && is_invertible && view.is_used_by_elements(kernel, output)).then_some(
            Self {
                grid,
                output,
                view,
                coordinates,
            },
        )
    }

    /// A specialised consumer with this producer in place of its loads from the binding at `input`, whose view is given.
    ///
    /// Its bindings are the consumer's and then the producer's. It is `None` if the consumer does more with that
    /// binding than load elements of a like type.
    #[tracing::instrument(level = "trace", skip_all)]
    pub fn inline_into(
        &self,
        consumer: &Kernel,
        workgroups: [u32; 3],
        input: usize,
        view: &ArrayView,
    ) -> Option<Kernel> {
        let (ratio, old) = (view.ratio(self.view)?, consumer.bindings[input]);
        if !view.is_used_by_elements(consumer, old)
            || consumer.assigned(&consumer.body).contains(&old)
        {
            return None;
        }
        let (mut b, mut copier) = consumer.start_copy();
        let (input, mut producer) = (b.bindings[input], Copier::new(&self.grid.kernel));
        for &binding in &self.grid.kernel.bindings {
            producer.map(binding, b.binding(self.grid.kernel[binding].clone()));
        }
        let mut pass = |b: &mut Builder, expression: Expression, ty: Type| {
            let Some(place) = expression.place().filter(|it| it.variable == input) else {
                return b.emit(expression, ty);
            };
            let mut position = view.coordinates(b, place);
            let first = b.apply_number(Op::Multiply, position[0], ratio);
            let parts = (0..ratio).map(|part| {
                position[0] = b.apply_number(Op::Add, first, part);
                let element = self.element(b, producer.sibling(), &position);
                match view.element.lanes().filter(|_| ratio > 1) {
                    Some((scalar, _)) => reinterpret(b, element, &Type::Scalar(scalar)),
                    None => reinterpret(b, element, &view.element),
                }
            });
            let parts: Operands = parts.collect();
            let element = b.construct(view.element.clone(), parts);
            let element = view.widen(b, element);
            view.rest(place)
                .iter()
                .fold(element, |whole, &index| b.extract(whole, index))
        };
        copier.statements(&mut b, &mut pass, &consumer.body);
        let ranges = IdRanges::of_launch(consumer.workgroup_size, workgroups);
        Some(simplify_integers(
            &checked("inlining a producer", b.finish()),
            &ranges,
        ))
    }

    /// Runs the invocation that stores the element at `position`, and returns what it would have left there.
    fn element(&self, b: &mut Builder, mut copier: Copier<'_>, position: &[Value]) -> Value {
        let (mut id, mut exists) = ([b.literal(0_u32); 3], Vec::new());
        for ((affine, &at), size) in self.coordinates.iter().zip(position).zip(self.view.size()) {
            exists.push(b.apply_number(Op::Less, at, size));
            let mut rest = b.apply_number(Op::Subtract, at, affine.constant as f64);
            for axis in affine.axes().into_iter().rev() {
                let factor = affine.factors[axis] as f64;
                id[axis] = b.apply_number(Op::Divide, rest, factor);
                rest = b.apply_number(Op::Remainder, rest, factor);
                exists.push(b.apply_number(Op::Less, id[axis], self.grid.extent[axis]));
            }
            exists.push(b.apply_number(Op::Equal, rest, 0));
        }
        let (exists, zero) = (b.all(exists), b.zero(&self.view.element));
        let mut pass = Capture {
            output: copier.variable(b, self.output),
            view: self.view,
            cell: b.declare("element", zero),
        };
        copier.set_id(b, id);
        b.when(exists, |b| copier.inline(b, &mut pass));
        b.load(pass.cell)
    }
}

/// Sends the stores to a producer's output to a local variable.
struct Capture<'a> {
    output: Variable,
    view: &'a ArrayView,
    cell: Variable,
}

impl Rewrite for Capture<'_> {
    fn store(&mut self, b: &mut Builder, place: Place, value: Value) {
        if place.variable != self.output {
            return b.store(place, value);
        }
        let mut cell = Place::from(self.cell);
        cell.indices.extend_from_slice(self.view.rest(&place));
        let (value, always) = (self.view.rounded(b, value), b.literal(true));
        store_as(b, cell, value, always);
    }
}

fn coordinates(kernel: &Kernel, view: &ArrayView, place: &Place) -> Option<Vec<Affine>> {
    let indices = match view.texel(kernel, place) {
        Some([first, layer @ ..]) => match &kernel[*first].expression {
            Expression::Apply(Op::Construct, axes) => [&axes[..], layer].concat(),
            _ => return None,
        },
        _ => vec![*place.indices.get(view.prefix())?],
    };
    indices
        .into_iter()
        .map(|it| Affine::of(kernel, it, 0))
        .collect()
}

impl Affine {
    fn of(kernel: &Kernel, value: Value, depth: u32) -> Option<Self> {
        const DEEPEST: u32 = 12;
        let mut affine = Self::default();
        (depth < DEEPEST && matches!(kernel[value].ty, Type::U32 | Type::I32)).then_some(())?;
        match (&kernel[value].expression, kernel.id_component(value)) {
            (Expression::Constant(_), _) => {
                affine.constant = (kernel.integer(value)? as i32).into()
            }
            (_, Some((BuiltIn::GlobalInvocationId, axis))) => affine.factors[axis] = 1,
            (Expression::Apply(op, of), _) => {
                let operand = |at: usize| Self::of(kernel, of[at], depth + 1);
                affine = match op {
                    Op::Convert => operand(0)?,
                    Op::Add => operand(0)?.plus(operand(1)?, 1)?,
                    Op::Subtract => operand(0)?.plus(operand(1)?, -1)?,
                    Op::Multiply => affine.plus(operand(0)?, kernel.integer(of[1])? as i64)?,
                    _ => return None,
                };
            }
            _ => return None,
        }
        Some(affine)
    }

    fn plus(self, other: Self, factor: i64) -> Option<Self> {
        let add = |a: i64, b: i64| Some(i32::try_from(a + b * factor).ok()?.into());
        let [x, y, z] = [0, 1, 2].map(|axis| add(self.factors[axis], other.factors[axis]));
        Some(Self {
            constant: add(self.constant, other.constant)?,
            factors: [x?, y?, z?],
        })
    }

    /// The axes that it depends on, by rising factor.
    fn axes(&self) -> Vec<usize> {
        let mut axes = Vec::from_iter((0..3).filter(|&axis| self.factors[axis] != 0));
        axes.sort_by_key(|&axis| self.factors[axis]);
        axes
    }

    /// Whether the ids are its digits in a mixed radix, and it never wraps.
    fn is_radix(&self, extent: [u32; 3]) -> bool {
        let reach = self.axes().into_iter().try_fold(0, |reach, axis| {
            let factor = self.factors[axis];
            (factor > reach).then(|| reach + factor * (i64::from(extent[axis]) - 1))
        });
        reach.is_some_and(|reach| reach + self.constant.abs() <= i32::MAX.into())
    }
}
