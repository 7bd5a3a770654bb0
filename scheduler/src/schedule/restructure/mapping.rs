//! Lists the ways to lay a launch's invocations on threads, and gives each launch the kernel for the one that is chosen.

use std::{rc::Rc, sync::Arc};

use foldhash::HashMap;
use kernelgraph_ir::{GridKernel, Mapping, Workload};

use super::{
    Restructurer,
    cost::{self, Demand, Time},
    launch::{Constants, Specialized},
};
use crate::{
    device_facts::DeviceFacts,
    graph::{Amount, Argument, Workgroups},
    schedule::{
        explain::Rewriting,
        pipelines::MOST_TURNS,
        tuning::{Choice, SiteKey, SiteKind},
        work::{Call, Waves, Work},
    },
    shader::KernelCode,
};

/// A launch with fewer loop turns than this in all its threads, and fewer threads, takes no longer than its dispatch.
const LEAST_WORK: u64 = 1 << 14;
/// The most statements that a thread's invocations may come to, and the most registers that they should take.
const MOST_STATEMENTS: usize = 5000;
const MOST_REGISTERS: f64 = 160.0;

/// Each specialised kernel's mapping, with the kernel and the workgroups for that. The first field holds its address.
pub(super) type Cache = HashMap<
    *const Specialized,
    (
        Rc<Specialized>,
        Option<(Mapping, Arc<KernelCode>, [u32; 3])>,
    ),
>;

/// The choices for one launch.
struct Options<'a> {
    specialized: &'a Specialized,
    device: &'a DeviceFacts,
    /// The axes whose length follows a count.
    counted: [bool; 3],
}

impl Options<'_> {
    fn as_written(&self) -> Time {
        let (it, size) = (self.specialized, self.specialized.kernel.workgroup_size);
        Demand::of_launch(it.workload(), it.extent(), &it.bound, &Mapping::plain(size))
            .time(self.device)
    }

    /// The launch as it is, and then each mapping that is worth a thought.
    fn candidates(&self) -> Vec<(Option<Mapping>, Time)> {
        let mut all = vec![(None, self.as_written())];
        let Some(grid) = self.specialized.grid() else {
            return all;
        };
        let is_fixed = self.counted == [false; 3];
        for cuts in 0..if is_fixed { 3 } else { 1 } {
            let base = Mapping {
                cuts,
                ..Mapping::plain([1; 3])
            };
            let Some(view) = base.view(grid) else { break };
            let workload = Workload::of(&view.kernel);
            self.add_for_view(base, &view, &workload, &mut all);
            let stride = |axis: usize| -> f64 {
                let accesses = workload.traffic.iter();
                accesses
                    .map(|it| it.times * f64::from(it.slope[axis]).min(128.0))
                    .sum()
            };
            for axis in (1..3)
                .filter(|&axis| is_fixed && view.extent[axis] >= 8 && stride(axis) < stride(0))
            {
                let (base, view) = (
                    Mapping {
                        first_axis: axis as u8,
                        ..base
                    },
                    view.transposed(axis),
                );
                self.add_for_view(base, &view, &Workload::of(&view.kernel), &mut all);
            }
        }
        all
    }

    fn add_for_view(
        &self,
        base: Mapping,
        view: &GridKernel,
        workload: &Workload,
        all: &mut Vec<(Option<Mapping>, Time)>,
    ) {
        let (statements, software) = (view.kernel.statement_count(), self.device.software);
        let memory = f64::from(self.device.limits.max_workgroup_memory);
        // A software device compiles slowly, and its barriers cost far more than they save.
        let most_parts =
            (MOST_STATEMENTS / statements.max(1)).clamp(1, if software { 4 } else { 64 }) as u32;
        let lanes = [1, 4, 16, 32, 64, 128, 256].into_iter();
        let lanes = lanes
            .filter(|&it| it == 1 || (!software && 2.0 * f64::from(it) <= workload.parallel_turns));
        let mut add_one = |mapping: Mapping| {
            let demand =
                Demand::of_launch(workload, view.extent, &self.specialized.bound, &mapping);
            let has_room = demand.workgroup_bytes <= memory && demand.registers <= MOST_REGISTERS;
            if has_room && self.allows(&mapping, view.extent) {
                all.push((Some(mapping), demand.time(self.device)));
            }
        };
        // Where unrolling makes too much code for a default, the same mapping without it may do.
        let mut add = |mapping: Mapping| {
            add_one(mapping);
            if mapping.unroll > 1 && cost::code_size(workload, &mapping) > cost::MOST_CODE {
                add_one(Mapping {
                    unroll: 1,
                    ..mapping
                });
            }
        };
        for lanes in lanes {
            for workgroup_size in workgroup_sizes(view.extent, lanes) {
                let most_parts = match lanes {
                    1 => most_parts,
                    _ => most_parts.min(if workload.has_parallel_stores { 1 } else { 4 }),
                };
                for parts in all_parts(view.extent, workgroup_size, most_parts) {
                    let body = statements * parts.into_iter().product::<u32>() as usize;
                    let is_long = !software
                        && workload.turns - workload.serial_turns >= 16.0 * f64::from(lanes);
                    let unroll = if is_long && body <= MOST_STATEMENTS / 2 {
                        4
                    } else {
                        1
                    };
                    let mapping = Mapping {
                        workgroup_size,
                        parts,
                        lanes,
                        unroll,
                        ..base
                    };
                    add(mapping);
                    if lanes > 1 {
                        add(Mapping {
                            adjacent_lanes: true,
                            ..mapping
                        });
                    } else if workload.private_bytes.is_some() && !software {
                        add(Mapping {
                            private_atomics: true,
                            ..mapping
                        });
                    }
                    for staged_turns in [8, 16, 32, 256] {
                        let staged = Mapping {
                            staged_turns,
                            ..mapping
                        };
                        let stages = workload
                            .traffic
                            .iter()
                            .any(|it| cost::staged_along(it, &staged).is_some());
                        if stages
                            && lanes == 1
                            && !software
                            && f64::from(2 * staged_turns) <= workload.parallel_turns
                        {
                            add(staged);
                        }
                    }
                }
            }
        }
    }

    /// Whether a mapping is sound in itself, and suits the device and the grid of a view with this extent.
    fn allows(&self, mapping: &Mapping, extent: [u32; 3]) -> bool {
        let (limits, size) = (&self.device.limits, mapping.workgroup_size);
        let is_sound = |numbers: &[u32], most: u32| {
            let product = numbers
                .iter()
                .fold(1_u32, |all, &one| all.saturating_mul(one));
            (1..=most).contains(&product)
        };
        let [x, y, z] = size;
        if !is_sound(&[x, y, z, mapping.lanes], limits.max_workgroup_invocations)
            || !is_sound(&mapping.parts, 64)
            || !is_sound(&[mapping.unroll], 16)
            || !mapping.lanes.is_power_of_two()
            || mapping.staged_turns > 1024
            || mapping.first_axis > 2
        {
            return false;
        }
        let threads = if mapping.lanes > 1 {
            [mapping.threads(), 1, 1]
        } else {
            size
        };
        let own = self.specialized.kernel.workgroup_size;
        (0..3).all(|axis| {
            // A count gives whole workgroups of the kernel's own size.
            let follows_count = (mapping.cuts, mapping.first_axis) == (0, 0)
                && mapping.tile()[axis].is_multiple_of(own[axis]);
            threads[axis] <= limits.max_workgroup_size[axis]
                && mapping.workgroups(extent)[axis] <= limits.max_workgroups_per_axis
                && (follows_count || !self.counted[axis])
        })
    }
}

/// Workgroups of 64 to 256 threads that fill x first, as far as the grid reaches.
fn workgroup_sizes(extent: [u32; 3], lanes: u32) -> Vec<[u32; 3]> {
    let mut sizes = Vec::new();
    for threads in [256, 128, 64]
        .into_iter()
        .filter(|&it| it >= lanes && (lanes == 1 || it > 64))
    {
        let volume = threads / lanes;
        for width in [32, 16, volume] {
            let fit = |room: u32, axis: usize| room.min(extent[axis].next_power_of_two());
            let x = fit(width.min(volume), 0);
            let y = fit(volume / x, 1);
            let size = [x, y, fit(volume / x / y, 2)];
            if (size.iter().product::<u32>() == volume || width == volume) && !sizes.contains(&size)
            {
                sizes.push(size);
            }
        }
    }
    sizes
}

/// The invocations to a thread that leave few threads idle.
fn all_parts(extent: [u32; 3], size: [u32; 3], most: u32) -> Vec<[u32; 3]> {
    let along = |axis: usize| {
        let most_on_axis = if extent[1..] == [1, 1] { 16 } else { 8 };
        let counts = [1, 2, 4, 8, 16].into_iter();
        counts.filter(move |&it| it == 1 || (it <= most_on_axis && it * size[axis] <= extent[axis]))
    };
    let all = along(2).flat_map(|z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])));
    all.filter(|parts| parts.iter().product::<u32>() <= most && parts.contains(&1))
        .collect()
}

impl Restructurer<'_> {
    fn options<'s>(&'s self, specialized: &'s Specialized, counted: [bool; 3]) -> Options<'s> {
        Options {
            specialized,
            device: self.device,
            counted,
        }
    }

    /// How long a launch with a fixed grid should take by itself, once it is mapped.
    pub(super) fn time_alone(&self, specialized: &Specialized) -> Time {
        *specialized.time.get_or_init(|| {
            let options = self.options(specialized, [false; 3]);
            let threads: f64 = specialized.extent().map(f64::from).into_iter().product();
            if threads * specialized.workload().turns.max(1.0) <= 4.0 * LEAST_WORK as f64 {
                return options.as_written();
            }
            cost::best(&Vec::from_iter(
                options.candidates().into_iter().map(|it| (it.1, it.1)),
            ))
        })
    }

    pub(super) fn map_launches(&mut self, waves: &mut Waves) {
        for work in waves.iter_mut().flatten() {
            match work {
                Work::Block { body, .. } => self.map_launches(body),
                Work::Launch(call) => _ = self.map_launch(call),
                _ => {}
            }
        }
    }

    fn map_launch(&mut self, call: &mut Call) -> Option<()> {
        let Workgroups::Direct(axes) = call.workgroups else {
            return None;
        };
        let size = call.kernel.ir.workgroup_size;
        let threads = axes
            .map(|it| it.max(self.graph))
            .into_iter()
            .chain(size)
            .map(u64::from);
        let work = threads.fold(
            call.most_turns.unwrap_or(u64::MAX).max(1),
            u64::saturating_mul,
        );
        // A thread's invocations share Mesa's cap on loops.
        let is_capped =
            self.device.software && call.most_turns.is_none_or(|it| it > MOST_TURNS / 65);
        let key = SiteKey::new(self.graph, *call.nodes.last()?, SiteKind::Mapping);
        let is_light = work < LEAST_WORK && self.options.recipe().get(key).is_none();
        if is_light || is_capped || !GridKernel::suits(&call.kernel.ir) {
            return None;
        }
        let specialized = self.specialized(call, Constants::Shared)?;
        if !self.mapped.contains_key(&Rc::as_ptr(&specialized)) {
            let counted = axes.map(|axis| matches!(axis, Amount::Variable { .. }));
            let mapped = self.decide_mapping(key, call, &specialized, counted);
            self.mapped
                .insert(Rc::as_ptr(&specialized), (specialized.clone(), mapped));
        }
        let (mapping, kernel, workgroups) = self.mapped[&Rc::as_ptr(&specialized)].1.clone()?;
        call.workgroups = Workgroups::Direct([0, 1, 2].map(|axis| match axes[axis] {
            Amount::Fixed(_) => Amount::Fixed(workgroups[axis]),
            Amount::Variable { count, divisor } => Amount::Variable {
                count,
                divisor: divisor * (mapping.tile()[axis] / size[axis]),
            },
        }));
        let counts = specialized.counts.clone().map(Argument::Value);
        call.arguments = call.arguments.iter().cloned().chain(counts).collect();
        let parts = u64::from(mapping.parts.into_iter().product::<u32>());
        // Staging and private atomics add short loops of their own.
        call.most_turns = call.most_turns.map(|it| {
            it.saturating_add(1)
                .saturating_mul(2 * parts)
                .saturating_add(512)
        });
        let mut rewriting = Rewriting::of(call);
        rewriting.changes.push(mapping.to_string());
        rewriting.is_coarsened = parts > 1;
        (call.kernel, call.rewriting) = (kernel, Some(Arc::new(rewriting)));
        Some(())
    }

    fn decide_mapping(
        &mut self,
        key: SiteKey,
        call: &Call,
        specialized: &Specialized,
        counted: [bool; 3],
    ) -> Option<(Mapping, Arc<KernelCode>, [u32; 3])> {
        let (grid, device) = (specialized.grid()?, self.device);
        let options = Options {
            specialized,
            device,
            counted,
        };
        let candidates = options.candidates().into_iter();
        let candidates = candidates.map(|(mapping, time)| (Choice::Mapping(mapping), time));
        let is_allowed = |choice: &Choice| match choice {
            Choice::Mapping(Some(mapping)) => {
                mapping.first_axis < 3
                    && mapping
                        .view(grid)
                        .is_some_and(|view| options.allows(mapping, view.extent))
            }
            other => *other == Choice::Mapping(None),
        };
        let Choice::Mapping(Some(chosen)) =
            self.choose(key, &call.nodes, candidates.collect(), is_allowed)
        else {
            return None;
        };
        let view = chosen.view(grid)?;
        // Staging needs a constant loop, and the room that the model only estimates.
        let unstaged = (chosen.staged_turns > 0).then_some(Mapping {
            staged_turns: 0,
            ..chosen
        });
        [chosen].into_iter().chain(unstaged).find_map(|mapping| {
            let kernel = self.generated(mapping.build(&view)?)?;
            Some((mapping, kernel, mapping.workgroups(view.extent)))
        })
    }
}
