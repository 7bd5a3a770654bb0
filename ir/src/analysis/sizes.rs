//! Traces values back to the words of a binding that they were loaded from, and finds the words that are sizes.

use smallvec::SmallVec;

use crate::{Expression, Kernel, Op, Place, Space, Statement, Value, Variable, walk};

/// The first byte of a place, if its indices are constant.
pub(crate) fn offset_of(kernel: &Kernel, place: &Place) -> Option<u64> {
    let offsets = kernel.steps(place).map(|(whole, index)| {
        let index = u32::try_from(kernel.integer(index)?).ok()?;
        Some(whole.part(index)?.1)
    });
    offsets.sum()
}

/// The variable and the byte that a value was loaded from, by itself or as a part of a larger one.
pub(crate) fn origin(kernel: &Kernel, mut value: Value) -> Option<(Variable, u64)> {
    let mut offset = 0;
    loop {
        match &kernel[value].expression {
            Expression::Load(place) => {
                return Some((place.variable, offset + offset_of(kernel, place)?));
            }
            Expression::Apply(Op::Extract, of) => {
                let index = u32::try_from(kernel.integer(of[1])?).ok()?;
                offset += kernel[of[0]].ty.part(index)?.1;
                value = of[0];
            }
            _ => return None,
        }
    }
}

/// The most inputs that one value is traced to.
const MOST_INPUTS: usize = 8;

/// What a value is computed from.
#[derive(Clone)]
enum Dependency {
    /// Constants, and these bytes of these bindings.
    Inputs(SmallVec<[(usize, u64); 2]>),
    /// Ids or loop counters as well.
    Position,
    Data,
}

/// The bindings, each with a byte in it, that a simplified kernel seems to use as sizes: those that it compares an id
/// or a loop's counter with, or multiplies one by.
pub fn size_inputs(kernel: &Kernel) -> Vec<(usize, u64)> {
    let ambient = kernel.values.iter().map(|def| match def.expression {
        Expression::BuiltIn(_) => Dependency::Position,
        _ => Dependency::Inputs(SmallVec::new()),
    });
    let (mut sources, mut found) = (Vec::from_iter(ambient), Vec::new());
    walk(&kernel.body, &mut |statement| {
        let Statement::Let(value) = *statement else {
            return;
        };
        let is_float = kernel[value].ty.scalar().is_some_and(|it| it.is_float());
        let input = origin(kernel, value).and_then(|(from, at)| Some((kernel.position(from)?, at)));
        sources[value.index()] = match (input, &kernel[value].expression) {
            (Some(input), _) => Dependency::Inputs(smallvec::smallvec![input]),
            (_, Expression::Size(..)) => Dependency::Inputs(SmallVec::new()),
            (_, Expression::Load(place))
                if kernel[place.variable].space == Space::Local && !is_float =>
            {
                Dependency::Position
            }
            (_, Expression::Apply(op, operands)) => {
                let (mut inputs, mut is_position, mut is_data) = (SmallVec::new(), false, false);
                for operand in operands {
                    match &sources[operand.index()] {
                        Dependency::Inputs(own) => inputs.extend(own.iter().copied()),
                        Dependency::Position => is_position = true,
                        Dependency::Data => is_data = true,
                    }
                }
                let scales = matches!(op, Op::Multiply | Op::Divide | Op::Remainder | Op::Clamp);
                if is_position && !is_data && (op.is_comparison() || (scales && !is_float)) {
                    found.extend(inputs.iter().copied());
                }
                match () {
                    () if is_data || inputs.len() > MOST_INPUTS || !keeps_positions(*op) => {
                        Dependency::Data
                    }
                    () if is_position => Dependency::Position,
                    () => Dependency::Inputs(inputs),
                }
            }
            _ => Dependency::Data,
        };
    });
    found.sort_unstable();
    found.dedup();
    found
}

/// Whether people compute indices with it, as opposed to hashes and geometry.
fn keeps_positions(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Add | Subtract | Multiply | Divide | Remainder | Negate | Min | Max | Clamp | Convert
    ) || matches!(op, Construct | Extract)
}
