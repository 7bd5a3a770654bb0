//! Follows each argument through a body's launches, and keeps it in a register or gives it a slot.

use std::sync::Arc;

use indexmap::IndexMap;

use super::body::{BindingSlot, SlotBinding, is_cell};
use super::kernel::{Elements, Signature, TypeFamily, Variable};
use super::model::{AccessPattern, Argument, Scope, TaskId};
use super::shape::Shape;
use kernelgraph_ir::analysis::Footprint;
use kernelgraph_ir::recipe::{Home, Register, StageInput};

/// The most bytes that an invocation holds in registers, and the most for one array.
const REGISTER_BYTES: u32 = 384;
const LARGEST_REGISTER: u32 = 64;

/// One argument's history through a body's stages.
pub(super) struct Trace {
    slot: BindingSlot,
    slot_binding: SlotBinding,
    reach: AccessPattern,
    stores_parts: bool,
    stages: (usize, usize),
    uses: u32,
    /// The number of uses of its resource in the schedule before the first here.
    earlier: u32,
    /// The same for the first write, and the number of uses here from that one on.
    from_write: Option<(u32, u32)>,
    pub source: StageInput,
}

pub(super) type Traces = IndexMap<(Argument, TypeFamily), Trace, foldhash::fast::RandomState>;

impl Trace {
    /// Where the one element is that each invocation keeps to, if it does.
    fn own_element(&self) -> Option<(&Arc<Footprint>, Elements)> {
        let (AccessPattern::Exclusive(footprint), Some(elements)) =
            (&self.reach, self.slot.variable.elements)
        else {
            return None;
        };
        footprint
            .is_one_element(elements.stride)
            .then_some((footprint, elements))
    }

    /// Whether a register must be loaded at the start, and whether it must be stored at the end.
    fn traffic(&self, scope: &Scope<'_>, resource: usize) -> (bool, bool) {
        let (resource, SlotBinding { whole, reads, .. }) =
            (&scope.resources[resource], self.slot_binding);
        let Some((before_write, from_write)) = self.from_write else {
            return (true, false);
        };
        // In a block that repeats, what one turn leaves is what the next one starts from.
        let starts_zero = resource.scratch && scope.once && self.earlier == 0;
        let last_use = if scope.once {
            before_write + from_write == resource.uses
        } else {
            whole && self.uses == resource.uses
        };
        (
            !whole && !starts_zero && (reads || self.stores_parts),
            !(resource.scratch && !resource.output && last_use),
        )
    }
}

pub(super) fn trace(scope: &Scope<'_>, members: &[(TaskId, bool)], shape: &Shape) -> Traces {
    let mut traces = Traces::with_capacity_and_hasher(members.len() + 2, Default::default());
    for (stage, &(task, on_first_threads)) in members.iter().enumerate() {
        let launch = scope.launch(task);
        for (at, (&(argument, earlier), &variable)) in launch
            .arguments
            .iter()
            .zip(&launch.kernel.variables)
            .enumerate()
        {
            if is_cell(&variable, argument) {
                continue;
            }
            let effect = &launch.proof.effects[at];
            let trace = traces
                .entry((argument, variable.family))
                .or_insert_with(|| Trace {
                    slot: BindingSlot {
                        variable,
                        length: variable.length(argument),
                        mixed_types: false,
                    },
                    slot_binding: SlotBinding {
                        argument,
                        reads: false,
                        whole: effect.whole,
                    },
                    reach: AccessPattern::Nothing,
                    stores_parts: false,
                    stages: (stage, stage),
                    uses: 0,
                    earlier,
                    from_write: None,
                    source: StageInput::Column,
                });
            trace.slot.mixed_types |= variable.signature != trace.slot.variable.signature;
            trace.slot.variable.written |= variable.written;
            trace.slot.variable.steers |= variable.steers;
            trace.slot_binding.reads |= effect.reads && !trace.slot_binding.whole;
            trace.reach = trace.reach.join(&shape.reach(launch, at, on_first_threads));
            trace.stores_parts |= effect.stores_parts;
            trace.stages.1 = stage;
            trace.uses += 1;
            if trace.slot.variable.written {
                trace.from_write.get_or_insert((earlier, 0)).1 += 1;
            }
        }
    }
    traces
}

#[derive(Default)]
pub(super) struct Layout {
    pub slots: Vec<BindingSlot>,
    pub slot_bindings: Vec<SlotBinding>,
    pub registers: Vec<Register>,
    /// For each stage, the registers that start from zero there.
    pub fresh: Vec<Vec<usize>>,
    /// The resources that need no memory.
    pub in_registers: Vec<usize>,
    register_bytes: u32,
    /// The registers with no home: each one's index, what it holds, and the last stage that needs it.
    reusable: Vec<(usize, (Signature, bool), usize)>,
}

impl Layout {
    /// Gives each trace of so many `stages` its source.
    pub fn new(scope: &Scope<'_>, traces: &mut Traces, stages: usize, shape: &Shape) -> Self {
        let mut layout = Self {
            fresh: vec![Vec::new(); stages],
            ..Self::default()
        };
        for trace in traces.values_mut() {
            let passed_on = stages > 1 && trace.from_write.is_some() && !shape.one_workgroup;
            let register = passed_on.then(|| layout.register(scope, trace));
            trace.source = register
                .flatten()
                .unwrap_or_else(|| StageInput::Slot(layout.bind(trace.slot, trace.slot_binding)));
        }
        layout
    }

    fn bind(&mut self, slot: BindingSlot, slot_binding: SlotBinding) -> usize {
        self.slots.push(slot);
        self.slot_bindings.push(slot_binding);
        self.slots.len() - 1
    }

    fn register(&mut self, scope: &Scope<'_>, trace: &Trace) -> Option<StageInput> {
        let Trace {
            slot, slot_binding, ..
        } = *trace;
        let (footprint, elements) = trace
            .own_element()
            .filter(|own| own.1.size <= LARGEST_REGISTER)?;
        let (len, index) = (slot.length?, slot_binding.argument.resource()?);
        let (load, store) = trace.traffic(scope, index);
        let register = |home| Register {
            like: slot.variable.like,
            as_bits: slot.mixed_types,
            home,
        };
        let register = if load || store {
            if trace.uses == 1 {
                return None;
            }
            let home = Home {
                slot: self.slots.len(),
                len,
                footprint: footprint.clone(),
                load,
                store,
            };
            let register = self.allocate(register(Some(home)), elements.size)?;
            let variable = Variable {
                written: store,
                ..slot.variable
            };
            self.bind(
                BindingSlot { variable, ..slot },
                SlotBinding {
                    reads: load,
                    ..slot_binding
                },
            );
            register
        } else {
            let register = self.temporary(trace, register(None), elements.size)?;
            self.in_registers.push(index);
            register
        };
        Some(StageInput::Register { register, len })
    }

    fn allocate(&mut self, register: Register, size: u32) -> Option<usize> {
        self.register_bytes =
            Some(self.register_bytes + size).filter(|&bytes| bytes <= REGISTER_BYTES)?;
        self.registers.push(register);
        Some(self.registers.len() - 1)
    }

    /// Reuses registers, which also makes the stages of a chain look alike.
    fn temporary(&mut self, trace: &Trace, register: Register, size: u32) -> Option<usize> {
        let holds = (trace.slot.variable.signature, register.as_bits);
        let (first, last) = trace.stages;
        let register = if let Some(free) = self
            .reusable
            .iter_mut()
            .find(|old| old.1 == holds && old.2 < first)
        {
            free.2 = last;
            free.0
        } else {
            let register = self.allocate(register, size)?;
            self.reusable.push((register, holds, last));
            register
        };
        self.fresh[first].push(register);
        Some(register)
    }
}
