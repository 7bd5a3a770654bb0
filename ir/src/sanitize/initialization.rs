//! Follows which bytes have been written. That shows reads of uninitialised memory, and a false `overwrites`.

use std::ops::Range;

use super::{ByteMask, Fault, FaultKind, describe, fault::Faults};
use crate::{
    Expression, Kernel, Place, Statement, Type, Variable,
    interpret::{Lane, Machine},
    walk,
};

pub(super) struct Initialization<'a> {
    /// By memory, for those that may have uninitialised bytes.
    written: Vec<Option<&'a mut ByteMask>>,
    promises: Vec<Promise>,
}

/// A binding that the launch is said to overwrite.
struct Promise {
    variable: Variable,
    len: u64,
    stored: ByteMask,
}

impl<'a> Initialization<'a> {
    pub fn new(
        kernel: &Kernel,
        written: Vec<Option<&'a mut ByteMask>>,
        overwrites: &[(usize, u64)],
    ) -> Self {
        let promise = |&(binding, len): &(usize, u64)| Promise {
            variable: kernel.bindings[binding],
            len,
            stored: ByteMask::new(len.next_multiple_of(4)),
        };
        Self {
            written,
            promises: overwrites.iter().map(promise).collect(),
        }
    }

    pub fn check(
        &mut self,
        machine: &Machine<'_>,
        statement: &Statement,
        active: &[Lane],
        faults: &mut Faults<'_>,
    ) {
        let kernel = machine.kernel;
        let mut report = |lane, what: &dyn Fn() -> String| {
            let describe = |_: &_| what().into();
            faults.add(
                FaultKind::Uninitialized,
                kernel.span(statement),
                machine,
                lane,
                describe,
            );
        };
        if let Some(place) = kernel.accessed(statement) {
            if let Statement::Let(_) = statement {
                self.read(machine, place, active, |lane, is_partly_written| {
                    report(lane, &|| {
                        let part = if is_partly_written { "part of " } else { "" };
                        format!(
                            "reads `{}`, {part}which nothing has written",
                            describe::place(machine, place, lane)
                        )
                    });
                });
            }
            if kernel.written(statement).is_some() {
                self.write(machine, place);
            }
        } else if let Statement::Let(value) = *statement
            && let Expression::Sample(sample) = &kernel[value].expression
            && let Some((mask, start)) = self.mask(machine, sample.texture)
        {
            for taps in machine.sampled.chunk_by(|a, b| a.0 == b.0) {
                if !taps
                    .iter()
                    .all(|tap| mask.contains(start + tap.1..start + tap.1 + 1))
                {
                    let name = &kernel[sample.texture].name;
                    report(taps[0].0, &|| {
                        format!("samples a texel of `{name}`, which nothing has written")
                    });
                }
            }
        }
    }

    /// The mask of a variable's memory, and where in it the variable starts.
    fn mask(&mut self, machine: &Machine<'_>, variable: Variable) -> Option<(&mut ByteMask, u64)> {
        let (memory, bytes) = machine.memory.bound_bytes(variable)?;
        Some((self.written[memory].as_mut()?, bytes.start))
    }

    fn read(
        &mut self,
        machine: &Machine<'_>,
        place: &Place,
        active: &[Lane],
        mut report: impl FnMut(Lane, bool),
    ) {
        let Some((mask, start)) = self.mask(machine, place.variable) else {
            return;
        };
        let (ty, size) = (machine.kernel.place_type(place), machine.access_size(place));
        let is_padded = ty.packed_size() < size;
        for (&lane, offset) in active.iter().zip(&machine.offsets) {
            let Some(first) = offset.map(|offset| start + offset) else {
                continue;
            };
            let holds_data = |byte| !(is_padded && ty.is_padding(byte - first));
            if mask.gaps(first..first + size).flatten().any(holds_data) {
                report(
                    lane,
                    mask.gaps(first..first + size).next() != Some(first..first + size),
                );
            }
        }
    }

    fn write(&mut self, machine: &Machine<'_>, place: &Place) {
        let insert = |mask: &mut ByteMask, start: u64| {
            let size = machine.access_size(place);
            for offset in machine.offsets.iter().flatten() {
                mask.insert(start + offset..start + offset + size);
            }
        };
        if let Some((mask, start)) = self.mask(machine, place.variable) {
            insert(mask, start);
        }
        if let Some(promise) = (self.promises.iter_mut()).find(|it| it.variable == place.variable) {
            insert(&mut promise.stored, 0);
        }
    }

    /// Reports each promise that the whole launch has not kept.
    pub fn check_overwrites(&self, machine: &Machine<'_>, faults: &mut Faults<'_>) {
        let kernel = machine.kernel;
        for promise in &self.promises {
            let def = &kernel[promise.variable];
            let holds_data = |gap: &Range<u64>| gap.clone().any(|byte| !def.ty.is_padding(byte));
            let Some(gap) = promise.stored.gaps(0..promise.len).find(holds_data) else {
                continue;
            };
            let mut span = None;
            walk(&kernel.body, &mut |statement| {
                if kernel
                    .written(statement)
                    .is_some_and(|it| it.variable == promise.variable)
                {
                    span.get_or_insert(kernel.span(statement));
                }
            });
            let message = format!(
                "`overwrites` names `{}`, but the launch does not write {}",
                def.name,
                describe_gap(machine, promise.variable, gap)
            );
            faults.push(Fault::new(
                FaultKind::Overwrites,
                span.unwrap_or(def.span),
                None,
                message,
            ));
        }
    }
}

fn describe_gap(machine: &Machine<'_>, variable: Variable, gap: Range<u64>) -> String {
    match &machine.kernel[variable].ty {
        Type::Texture(_) => {
            let shape = machine.memory.shape(variable);
            let texel = gap.start / u64::from(shape.format.texel_size());
            let [width, height, _] = shape.size.map(u64::from);
            let [x, y, z] = [
                texel % width,
                texel / width % height,
                texel / width / height,
            ];
            format!("its texel ({x}, {y}, {z})")
        }
        Type::Array(array)
            if [gap.start, gap.end]
                .iter()
                .all(|it| it % u64::from(array.stride) == 0) =>
        {
            let stride = u64::from(array.stride);
            format!("its elements {}..{}", gap.start / stride, gap.end / stride)
        }
        _ => format!("its bytes {gap:?}"),
    }
}
