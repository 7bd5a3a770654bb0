//! Finds indices that are out of bounds: into variables, textures, and arrays or vectors that are values.

use super::{FaultKind, fault::Faults};
use crate::{
    Expression, Op, Place, Statement, Type, Value,
    interpret::{Lane, Machine},
    stray::{Axis, Stray},
};

pub(super) fn check(
    machine: &Machine<'_>,
    statement: &Statement,
    active: &[Lane],
    faults: &mut Faults<'_>,
) {
    let kernel = machine.kernel;
    let mut report = |lane, stray: &dyn Fn() -> Option<Stray>| {
        let describe = |_: &_| {
            stray()
                .expect("an index is out of bounds")
                .to_string()
                .into()
        };
        faults.add(
            FaultKind::OutOfBounds,
            kernel.span(statement),
            machine,
            lane,
            describe,
        );
    };
    if let Some(place) = kernel
        .accessed(statement)
        .filter(|it| !it.indices.is_empty())
    {
        let writes = kernel.written(statement).is_some();
        let lanes = active.iter().zip(&machine.offsets);
        for (&lane, _) in lanes.filter(|(_, offset)| offset.is_none()) {
            report(lane, &|| in_place(machine, place, writes, lane));
        }
    } else if let Statement::Let(value) = *statement
        && let Expression::Apply(Op::Extract, of) = &kernel[value].expression
        && kernel.constant(of[1]).is_none()
    {
        let length = kernel[of[0]].ty.part_count().unwrap_or(0).into();
        for &lane in active {
            if machine.registers.scalar(of[1], lane) >= length {
                let name = Stray::name_of_value(kernel, of[0]);
                let index = integer(machine, of[1], 0, lane);
                report(lane, &|| {
                    Stray::new(&name, false, Axis::Index, index, length)
                });
            }
        }
    }
}

fn integer(machine: &Machine<'_>, value: Value, component: usize, lane: Lane) -> i128 {
    let scalar = machine.kernel[value].ty.scalar().expect("an integer");
    scalar.integer(machine.registers.get(value, lane)[component])
}

/// The first of a place's indices that is out of bounds for one lane.
fn in_place(machine: &Machine<'_>, place: &Place, writes: bool, lane: Lane) -> Option<Stray> {
    let kernel = machine.kernel;
    let mut name = format!("`{}`", kernel[place.variable].name);
    let Type::Texture(texture) = kernel[place.variable].ty else {
        return kernel.steps(place).find_map(|(whole, index)| {
            let runtime = || machine.memory.array_length(kernel, place.variable);
            let length = whole.part_count().map_or_else(runtime, u64::from);
            Stray::new(
                &name,
                writes,
                Axis::Index,
                integer(machine, index, 0, lane),
                length,
            )
        });
    };
    let shape = machine.memory.shape(place.variable);
    let mut size = shape.size;
    Axis::of_texel(texture, place).find_map(|(axis, value, component)| {
        let index = integer(machine, value, component, lane);
        let length = match axis {
            Axis::Level => {
                size = shape.mip_size(index as u32);
                shape.mip_levels
            }
            Axis::Layer => size[2],
            _ => size[component],
        };
        let stray = Stray::new(&name, writes, axis, index, length.into());
        if axis == Axis::Level && index != 0 {
            name = format!("mip level {index} of {name}");
        }
        stray
    })
}
