//! Turns bodies that run side by side into one dispatch: its recipe, bindings and table.

use foldhash::HashMap;
use indexmap::IndexMap;

use super::body::{BindingSlot, FusedSequence, MOST_STAGES};
use super::kernel::{Kind, TypeFamily};
use super::model::{Argument, Grid, Limits, MOST_FUSED_WORK, MOST_WORK, Resource};
use crate::graph::Amount;
use kernelgraph_ir::recipe::{Binding, Branch, CELL_ALIGNMENT, Column, Location, Recipe, Window};

/// Browsers allow a struct about a thousand members.
const MOST_COLUMNS: usize = 1000;

/// What a generated kernel's binding is bound to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Target {
    /// The same as the user's variable.
    Exact(Argument),
    /// All of a resource, of which several ranges are used.
    Whole(usize),
    Pack(usize),
}

/// One entry of the table. Each starts on a multiple of [`CELL_ALIGNMENT`].
#[derive(Clone, Copy, Debug)]
pub(super) enum Cell {
    Value {
        argument: Argument,
        size: u32,
    },
    /// Where a range starts in its binding, in elements of `stride` bytes.
    Start {
        resource: usize,
        start: u64,
        stride: u32,
    },
}

impl Cell {
    pub fn size(&self) -> u32 {
        match self {
            Self::Value { size, .. } => size.next_multiple_of(CELL_ALIGNMENT),
            Self::Start { .. } => CELL_ALIGNMENT,
        }
    }
}

pub(super) struct Assembly {
    pub recipe: Recipe,
    pub grid: Grid,
    pub targets: Vec<Target>,
    pub table: Vec<Cell>,
}

/// Bodies of one form, whose slots lie in the same buffers.
pub(super) type Lanes<'b> = [&'b FusedSequence];

/// The pack that each resource lies in, if any.
pub(super) type PackOf<'p> = &'p dyn Fn(usize) -> Option<usize>;

struct Assembler<'p> {
    pack_of: PackOf<'p>,
    /// The written resources that are bound in several ways, which WebGPU allows of no two bindings.
    tangled: HashMap<usize, bool>,
    /// Each binding's slot speaks for all its uses.
    bindings: IndexMap<(Target, TypeFamily), BindingSlot, foldhash::fast::RandomState>,
    columns: Vec<Column>,
    table: Vec<Cell>,
}

/// On failure, says what there would be too much of.
pub(super) fn assemble(
    branches: &[&Lanes<'_>],
    pack_of: PackOf<'_>,
    resources: &[Resource],
    limits: &Limits,
) -> Result<Assembly, &'static str> {
    let forms = || branches.iter().map(|lanes| &lanes[0].form);
    let parted = forms().filter(|form| form.sequence.barriers);
    if forms().map(|form| form.stages()).sum::<usize>() > MOST_STAGES
        || parted.map(|form| form.stages()).sum::<usize>() > limits.parted_stages
    {
        return Err("much code");
    }
    if forms().map(|form| form.workgroup_bytes).sum::<u64>() > limits.workgroup_bytes {
        return Err("much workgroup memory");
    }
    let bodies = || branches.iter().copied().flatten();
    let heaviest = bodies().map(|body| body.heaviest).max().unwrap_or(0);
    let all: u128 = bodies().map(|body| body.work).sum();
    if all - u128::from(heaviest) > MOST_WORK.into()
        || bodies().any(|body| body.work - u128::from(body.heaviest) > MOST_FUSED_WORK.into())
    {
        return Err("much work for the system's watchdog");
    }
    let mut assembler = Assembler {
        pack_of,
        tangled: tangled(branches),
        bindings: IndexMap::default(),
        columns: Vec::new(),
        table: Vec::new(),
    };
    let places = branches
        .iter()
        .map(|lanes| assembler.bind(lanes))
        .collect::<Option<Vec<_>>>()
        .ok_or("many views of one buffer")?;
    let batched = branches.len() > 1 || branches[0].len() > 1;
    let written = branches
        .iter()
        .zip(places)
        .map(|(lanes, places)| assembler.branch(lanes, places, batched));
    let written: Vec<_> = written.collect();
    assembler.check(resources, limits)?;
    let first = &branches[0][0].form;
    let mut grid = first.grid;
    if batched {
        let widths = written
            .iter()
            .map(|branch| u64::from(branch.lanes) * u64::from(branch.width.unwrap_or(0)));
        let x = u32::try_from(widths.sum::<u64>())
            .ok()
            .filter(|&x| x <= limits.workgroups);
        grid.0[0] = Amount::Fixed(x.ok_or("many workgroups")?);
    }
    let bindings = assembler.bindings.values().map(|slot| Binding {
        like: slot.variable.like,
        as_bits: slot.mixed_types,
        writable: slot.variable.written,
    });
    let recipe = Recipe {
        workgroup_size: first.workgroup_size,
        bindings: bindings.collect(),
        table: assembler.columns,
        branches: written,
    };
    Ok(Assembly {
        recipe,
        grid,
        targets: assembler.bindings.keys().map(|key| key.0).collect(),
        table: assembler.table,
    })
}

fn tangled(branches: &[&Lanes<'_>]) -> HashMap<usize, bool> {
    let mut seen: HashMap<usize, ((Argument, TypeFamily), bool, bool)> = HashMap::default();
    for body in branches.iter().copied().flatten() {
        for (slot, slot_binding) in body.form.slots.iter().zip(&body.slot_bindings) {
            if let Argument::Buffer { resource, .. } = slot_binding.argument {
                let view = (slot_binding.argument, slot.variable.family);
                let (first, several, written) =
                    seen.entry(resource).or_insert((view, false, false));
                *several |= *first != view;
                *written |= slot.variable.written;
            }
        }
    }
    seen.into_iter()
        .map(|(resource, (_, several, written))| (resource, several && written))
        .collect()
}

impl Assembler<'_> {
    /// Finds where each slot lies.
    fn bind(&mut self, lanes: &Lanes<'_>) -> Option<Vec<Location>> {
        let slots = lanes[0].form.slots.iter().enumerate();
        let places = slots.map(|(at, slot)| {
            let arguments = || {
                lanes
                    .iter()
                    .map(move |body| body.slot_bindings[at].argument)
            };
            let argument = lanes[0].slot_bindings[at].argument;
            let varies = arguments().any(|other| other != argument);
            let target = match argument {
                Argument::Buffer { resource, .. } => match (self.pack_of)(resource) {
                    Some(pack) => Target::Pack(pack),
                    None if varies || self.tangled[&resource] => Target::Whole(resource),
                    None => Target::Exact(argument),
                },
                _ => Target::Exact(argument),
            };
            let windowed = target != Target::Exact(argument);
            let entry = self.bindings.entry((target, slot.variable.family));
            let binding = entry.index();
            let shared = entry.or_insert(*slot);
            shared.mixed_types |=
                slot.mixed_types || shared.variable.signature != slot.variable.signature;
            shared.variable.written |= slot.variable.written;
            shared.variable.steers |= slot.variable.steers;
            if !windowed {
                return Some(Location {
                    binding,
                    window: None,
                });
            }
            let count = if varies { lanes.len() } else { 1 };
            for argument in arguments().take(count) {
                let Argument::Buffer {
                    resource, start, ..
                } = argument
                else {
                    return None;
                };
                let stride = slot
                    .variable
                    .elements
                    .filter(|_| slot.variable.fits_window(argument))?
                    .stride;
                self.table.push(Cell::Start {
                    resource,
                    start,
                    stride,
                });
            }
            self.columns.push(Column {
                like: None,
                lanes: count as u32,
                turns: 1,
            });
            let window = Some(Window {
                start: self.columns.len() - 1,
                len: slot.length?,
            });
            Some(Location { binding, window })
        });
        places.collect()
    }

    fn add_column(&mut self, lanes: &Lanes<'_>, column: usize) {
        let (like, size) = lanes[0].form.columns[column];
        let varies = lanes
            .iter()
            .any(|body| body.values[column] != lanes[0].values[column]);
        let rows = &lanes[..if varies { lanes.len() } else { 1 }];
        let turns = rows
            .iter()
            .map(|body| body.values[column].len())
            .max()
            .unwrap_or(1);
        for body in rows {
            let values = body.values[column].iter().cycle().take(turns);
            self.table
                .extend(values.map(|&argument| Cell::Value { argument, size }));
        }
        self.columns.push(Column {
            like: Some(like),
            lanes: rows.len() as u32,
            turns: turns as u32,
        });
    }

    fn branch(&mut self, lanes: &Lanes<'_>, slots: Vec<Location>, batched: bool) -> Branch {
        let form = &lanes[0].form;
        let first_column = self.columns.len();
        (0..form.columns.len()).for_each(|column| self.add_column(lanes, column));
        Branch {
            sequence: form.sequence.clone(),
            slots,
            first_column,
            lanes: lanes.len() as u32,
            width: form.grid.counts()[0].filter(|_| batched),
        }
    }

    /// Whether some mip level is bound as a storage texture and also in another way, which WebGPU forbids.
    fn mixes_texture_usages(&self) -> bool {
        let views = self.bindings.iter().filter_map(|(key, slot)| match key.0 {
            Target::Exact(Argument::Texture {
                resource, levels, ..
            }) => Some((resource, levels, slot.variable.kind)),
            _ => None,
        });
        let views: Vec<_> = views.collect();
        views.iter().enumerate().any(|(at, a)| {
            views[..at].iter().any(|b| {
                let overlap = a.0 == b.0 && a.1[0] < b.1[1] && b.1[0] < a.1[1];
                overlap && [a.2, b.2].contains(&Kind::StorageTexture)
            })
        })
    }

    fn check(&self, resources: &[Resource], limits: &Limits) -> Result<(), &'static str> {
        let mut counts = [0; Kind::COUNT];
        counts[Kind::Uniform as usize] = usize::from(!self.columns.is_empty());
        let mut families = HashMap::default();
        for (&(target, family), slot) in &self.bindings {
            counts[slot.variable.kind as usize] += 1;
            if let Target::Whole(resource) = target {
                let aliased = self.tangled[&resource]
                    && *families.entry(resource).or_insert(family) != family;
                if aliased || resources[resource].size > limits.storage_bytes {
                    return Err("many views of one buffer");
                }
            }
            if (slot.variable.steers && slot.variable.written)
                || (slot.mixed_types && slot.length.is_none())
            {
                return Err("many views of one buffer");
            }
        }
        if counts
            .iter()
            .zip(limits.bindings)
            .any(|(&count, most)| count > most)
        {
            return Err("many bindings for the device");
        }
        if self.mixes_texture_usages() {
            return Err("many views of one texture");
        }
        let table_bytes: u64 = self.table.iter().map(|cell| u64::from(cell.size())).sum();
        if table_bytes > limits.uniform_bytes || self.columns.len() > MOST_COLUMNS {
            Err("many values")
        } else {
            Ok(())
        }
    }
}
