//! The cost model: how long a dispatch should take. It only ranks choices, so it need not be exact.
//!
//! WebGPU does not say how large a device is. So a GPU is modelled as a large one and as a small one. The default is
//! the choice that is quickest on the large one, among those that do not lose on the small one.

use std::{iter::Sum, ops::Add};

use kernelgraph_ir::{Bound, Mapping, Traffic, TrafficKind, Workload, tiling::Tiling};

use crate::device_facts::DeviceFacts;

/// The share of its time that a rewrite must save to be the default, as the model may be wrong by about that.
const LEAST_GAIN: f64 = 0.1;
/// The share that it may lose on a small GPU.
const MOST_LOSS: f64 = 0.05;

/// The operations that a default may add to a kernel's code. A driver takes about 0.1 ms to compile each.
pub(super) const MOST_CODE: f64 = 240.0;

/// A software device takes milliseconds to compile each operation of a kernel with barriers. A thousand runs must
/// repay that, so each is charged these nanoseconds.
const SOFTWARE_COMPILING: f64 = 2_500.0;

const WARP: f64 = 32.0;
const CACHE_LINE: f64 = 128.0;
/// The operations that go with an access to a buffer: its address, and the check of its bounds.
const ACCESS: f64 = 4.0;

/// Rates are for all cores together, in a nanosecond. Delays are in nanoseconds.
struct Machine {
    cores: f64,
    operations: f64,
    /// The cache lines that warps can touch.
    lines: f64,
    bytes: f64,
    workgroups: f64,
    dispatch: f64,
    /// What one thread waits for memory, for a loop's turn, for an operation and at a barrier.
    memory_delay: f64,
    turn_delay: f64,
    operation_delay: f64,
    barrier_delay: f64,
    /// The operations that a barrier costs each thread.
    barrier: f64,
    /// The time of an atomic update where all are to one cache line.
    atomic: f64,
    /// The limits on a dispatch's time combine as a norm of this order: the higher, the more the greatest hides the rest.
    overlap: f64,
}

/// Fitted to an NVIDIA H100.
const LARGE_GPU: Machine = Machine {
    cores: 132.0,
    operations: 25_000.0,
    lines: 224.0,
    bytes: 2_800.0,
    workgroups: 1.5,
    dispatch: 2_400.0,
    memory_delay: 700.0,
    turn_delay: 45.0,
    operation_delay: 2.0,
    barrier_delay: 40.0,
    barrier: 2.0,
    atomic: 1.8,
    overlap: 3.0,
};

/// From the published rates of integrated GPUs.
const SMALL_GPU: Machine = Machine {
    cores: 8.0,
    operations: 1_000.0,
    lines: 12.0,
    bytes: 70.0,
    workgroups: 0.15,
    dispatch: 5_000.0,
    ..LARGE_GPU
};

/// Fitted to lavapipe on two cores. A thread there waits for nothing, as nothing else could run meanwhile.
const CPU: Machine = Machine {
    cores: 2.0,
    operations: 12.0,
    lines: 0.03,
    bytes: 20.0,
    workgroups: 0.01,
    dispatch: 40_000.0,
    memory_delay: 0.0,
    turn_delay: 0.0,
    operation_delay: 0.0,
    barrier_delay: 0.0,
    barrier: 90.0,
    atomic: 10.0,
    overlap: 1.0,
};

/// Nanoseconds on the device that is expected, and on a small one.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Time {
    pub expected: f64,
    small: f64,
    /// The operations in its largest kernel. Kernels compile side by side.
    code: f64,
}

impl Time {
    /// Whether it is surely less than `other`, and does not take much longer to compile.
    pub fn beats(self, other: Self) -> bool {
        self.expected <= other.expected * (1.0 - LEAST_GAIN)
            && self.small <= other.small * (1.0 + MOST_LOSS)
            && self.code <= other.code + MOST_CODE
    }
}

impl Add for Time {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            expected: self.expected + other.expected,
            small: self.small + other.small,
            code: self.code.max(other.code),
        }
    }
}

impl Sum for Time {
    fn sum<I: Iterator<Item = Self>>(times: I) -> Self {
        times.fold(Self::default(), Add::add)
    }
}

/// The default among some candidates, of which the first changes nothing.
pub(super) fn best<T: Copy>(candidates: &[(T, Time)]) -> T {
    let better = candidates.iter().filter(|it| it.1.beats(candidates[0].1));
    let best = better.min_by(|a, b| a.1.expected.total_cmp(&b.1.expected));
    best.unwrap_or(&candidates[0]).0
}

/// What a dispatch asks of a device.
#[derive(Clone, Copy, Default)]
pub(super) struct Demand {
    workgroups: f64,
    threads: f64,
    pub workgroup_bytes: f64,
    pub registers: f64,
    /// The operations in its kernel's code.
    code: f64,
    /// The bytes that pass to and from memory.
    bytes: f64,
    /// The atomic updates, each divided by the cache lines that they are spread over.
    contention: f64,
    /// The rest is for one thread. Lines count for its whole warp.
    operations: f64,
    accesses: f64,
    lines: f64,
    memory_waits: f64,
    turns: f64,
    barriers: f64,
    /// How many of its operations can overlap.
    overlap: f64,
}

impl Demand {
    pub fn time(&self, device: &DeviceFacts) -> Time {
        if device.software {
            // A CPU loads element by element, wherever they lie.
            let time = Self {
                lines: self.accesses,
                ..*self
            }
            .time_on(&CPU);
            let time = time + self.code * self.barriers.min(1.0) * SOFTWARE_COMPILING;
            return Time {
                expected: time,
                small: time,
                code: self.code,
            };
        }
        Time {
            expected: self.time_on(&LARGE_GPU),
            small: self.time_on(&SMALL_GPU),
            code: self.code,
        }
    }

    /// The operations of all its threads.
    pub fn work(&self) -> f64 {
        self.workgroups * self.threads * self.operations
    }

    fn time_on(&self, machine: &Machine) -> f64 {
        let per_core = (self.workgroups / machine.cores).ceil();
        let warps = per_core * machine.cores * (self.threads / WARP).ceil();
        let room = [
            2048.0 / self.threads,
            65_536.0 / (self.registers * self.threads),
            100_000.0 / self.workgroup_bytes.max(1.0),
        ];
        let resident = room.into_iter().fold(32.0, f64::min).floor().max(1.0);
        let delay = self.memory_waits * machine.memory_delay
            + self.turns * machine.turn_delay
            + self.barriers * machine.barrier_delay
            + self.operations * machine.operation_delay / self.overlap;
        let limits = [
            warps * WARP * (self.operations + self.barriers * machine.barrier) / machine.operations,
            warps * self.lines / machine.lines,
            self.bytes / machine.bytes,
            self.workgroups / machine.workgroups,
            self.contention * machine.atomic,
            (per_core / resident).max(1.0) * delay,
        ];
        let powers = limits.into_iter().map(|it| it.powf(machine.overlap));
        machine.dispatch + powers.sum::<f64>().powf(machine.overlap.recip())
    }

    /// A copy of so many bytes.
    pub fn of_copy(bytes: u64) -> Self {
        Self {
            workgroups: (bytes as f64 / 4096.0).ceil(),
            threads: 256.0,
            registers: 32.0,
            bytes: 2.0 * bytes as f64,
            operations: 32.0,
            accesses: 8.0,
            lines: 8.0,
            memory_waits: 1.0,
            overlap: 1.0,
            ..Self::default()
        }
    }

    /// A launch of `extent` invocations, laid on threads by a mapping.
    pub fn of_launch(
        workload: &Workload,
        extent: [u32; 3],
        bound: &[Bound],
        mapping: &Mapping,
    ) -> Self {
        let (lanes, parts) = (f64::from(mapping.lanes), copies(mapping, 0b111));
        // A thread's invocations in neighbouring rows of a stencil have many of their loads in common.
        let is_like = |a: &Traffic, b: &Traffic| {
            a.binding == b.binding && a.slope == b.slope && a.kind == TrafficKind::Load
        };
        let is_stencil = workload.traffic.iter().any(|a| {
            workload
                .traffic
                .iter()
                .filter(|b| is_like(a, b))
                .nth(2)
                .is_some()
        });
        let shared = if is_stencil {
            0.7 + 0.3 / copies(mapping, 0b110)
        } else {
            1.0
        };
        let own = |axes: u8| {
            let (all, parallel) = (
                workload.operations[usize::from(axes)],
                workload.parallel_operations[usize::from(axes)],
            );
            (all - parallel + parallel / lanes) * copies(mapping, axes) * shared
        };
        let turns = workload.turns / lanes;
        let mut demand = Self {
            workgroups: mapping
                .workgroups(extent)
                .map(f64::from)
                .into_iter()
                .product(),
            threads: mapping.threads().into(),
            code: code_size(workload, mapping),
            registers: 24.0 + workload.variables as f64 * parts,
            bytes: (0..bound.len())
                .map(|at| bytes_moved(workload, extent, at, &bound[at]))
                .sum(),
            operations: 8.0
                + (0..8).map(own).sum::<f64>()
                + turns
                + workload.serial_turns * (parts - 1.0),
            overlap: if workload.serial_turns > 0.0 {
                1.0
            } else {
                parts.min(3.0)
            },
            ..Self::default()
        };
        let mut in_flight = 0.0;
        for access in &workload.traffic {
            let count = access.times * copies(mapping, access.axes)
                / if access.is_parallel { lanes } else { 1.0 };
            demand.add(
                access,
                count
                    * if access.kind == TrafficKind::Load {
                        shared
                    } else {
                        1.0
                    },
                mapping,
                extent,
                &bound[access.binding],
            );
            if access.kind == TrafficKind::Load {
                in_flight += copies(mapping, access.axes) * access.bytes / 4.0;
                let is_scattered = access.slope.iter().any(|&it| it >= 1e6);
                demand.memory_waits = demand.memory_waits.max(1.0 + f64::from(is_scattered));
                demand.turns = if access.times > 1.0 {
                    turns + workload.serial_turns * (parts - 1.0)
                } else {
                    demand.turns
                };
            }
        }
        demand.registers += in_flight.min(48.0) / 2.0;
        demand.with_cooperation(workload, mapping)
    }

    /// Adds what it costs the threads of a workgroup to stage loads, combine totals and gather atomics.
    fn with_cooperation(self, workload: &Workload, mapping: &Mapping) -> Self {
        let (mut demand, lanes, parts) = (self, f64::from(mapping.lanes), copies(mapping, 0b111));
        if mapping.staged_turns > 0 {
            let chunks = workload.parallel_turns / f64::from(mapping.staged_turns);
            demand.barriers += 2.0 * chunks;
            demand.turns = demand.turns / f64::from(mapping.unroll) + 6.0 * chunks;
            demand.operations *= 1.0 + 0.3 / f64::from(mapping.unroll);
        }
        if mapping.lanes > 1 {
            let (totals, rounds) = (
                workload.accumulators as f64 * parts,
                1.0 + (lanes.log2() / 2.0).ceil(),
            );
            demand.barriers += rounds;
            demand.operations += 12.0 * totals + 4.0 * rounds;
            demand.lines += 4.0 * totals;
            demand.accesses += 4.0 * totals;
            demand.workgroup_bytes += 16.0 / 3.0 * totals * demand.threads;
        }
        if let Some(bytes) = workload.private_bytes.filter(|_| mapping.private_atomics) {
            let cells = bytes as f64 / 4.0;
            demand.workgroup_bytes += bytes as f64;
            demand.barriers += 2.0;
            demand.operations += 16.0 * (cells / demand.threads).ceil();
            demand.contention +=
                demand.workgroups * cells.min(demand.threads * parts) / cells.max(8.0);
        }
        demand
    }

    /// Adds an access that each thread makes `count` times.
    fn add(
        &mut self,
        access: &Traffic,
        count: f64,
        mapping: &Mapping,
        extent: [u32; 3],
        bound: &Bound,
    ) {
        let lines = lines_of_warp(access, mapping);
        self.accesses += count * (access.bytes / 4.0).max(1.0);
        if let Some(along) = staged_along(access, mapping) {
            let (sharers, words) = (self.threads / along, access.bytes / 4.0);
            let is_broadcast = access.axes & 1 == 0;
            self.operations += count * (words / 4.0 + 2.0 * ACCESS / sharers);
            self.lines += count * (words * if is_broadcast { 0.4 } else { 0.8 } + 4.0 / sharers);
            let turns = f64::from(mapping.staged_turns + 1);
            let per_turn = copies(mapping, access.axes) * access.bytes;
            self.workgroup_bytes += per_turn * along * turns;
            return;
        }
        self.operations += count * ACCESS;
        self.lines += count * lines;
        if access.kind == TrafficKind::Atomic && !mapping.private_atomics {
            let updates = extent.map(f64::from).into_iter().product::<f64>() * access.times;
            let is_one_cell = access.slope == [0.0; 4];
            // Drivers combine a warp's updates of one cell.
            self.contention += updates
                / if is_one_cell {
                    WARP
                } else {
                    (size(bound) / CACHE_LINE).max(1.0)
                };
        }
    }

    /// Some steps in tiles. Each has its workload, and whether it is the same as an earlier one.
    pub fn of_tiles<'a>(
        tiling: &Tiling,
        steps: impl Iterator<Item = (&'a Workload, bool)>,
        bytes: f64,
    ) -> Self {
        let threads = f64::from(tiling.threads);
        let mut demand = Self {
            workgroups: tiling.tiles.map(f64::from).into_iter().product(),
            threads,
            registers: 32.0,
            bytes,
            memory_waits: 2.0,
            overlap: 1.0,
            ..Self::default()
        };
        for window in &tiling.windows {
            let rounds = (f64::from(window.volume()) / threads).ceil();
            let words = rounds * window.bytes() as f64 / f64::from(window.volume()) / 4.0;
            let transfers = f64::from(u8::from(window.is_loaded) + u8::from(window.is_stored));
            demand.workgroup_bytes += window.bytes() as f64;
            demand.code += rounds * 6.0 * transfers;
            demand.operations += rounds * (2.0 + 16.0 * transfers);
            demand.lines += words * (1.0 + 3.0 * transfers);
            demand.accesses += words * (1.0 + 2.0 * transfers);
        }
        for ((workload, is_repeated), invocations) in steps.zip(tiling.invocations()) {
            let rounds = (f64::from(invocations) / threads).ceil();
            let accesses: f64 = workload.traffic.iter().map(|it| it.times).sum();
            let words: f64 = workload
                .traffic
                .iter()
                .map(|it| it.times * it.bytes / 4.0)
                .sum();
            // A repeated step's indices are computed once.
            let indices = workload.index_operations + 3.0 * accesses + 4.0;
            let data = workload.total_operations() - workload.index_operations + accesses + 2.0;
            demand.operations += rounds * (data + if is_repeated { 0.0 } else { indices });
            demand.lines += rounds * words;
            demand.accesses += rounds * words;
            demand.code += if is_repeated {
                0.0
            } else {
                rounds * workload.code_size()
            };
            demand.barriers += 2.0;
            demand.overlap = rounds.min(2.0);
            demand.registers = demand
                .registers
                .max(24.0 + rounds * (accesses + 2.0))
                .min(128.0);
        }
        // Tiles save so many dispatches that they are worth a longer compile.
        demand.code /= 2.5;
        demand
    }
}

/// About the operations in the code of a mapped kernel.
pub(super) fn code_size(workload: &Workload, mapping: &Mapping) -> f64 {
    let [outside, inside] = workload.code.map(|by_axes| {
        (0..8)
            .map(|axes: u8| by_axes[usize::from(axes)] * copies(mapping, axes))
            .sum::<f64>()
    });
    // A split loop has a copy of its body for the last turns, and a staged one loads each chunk.
    let copies_of_body = f64::from(mapping.unroll) + f64::from(mapping.lanes > 1);
    let combining =
        workload.accumulators as f64 * copies(mapping, 0b111) * f64::from(mapping.lanes.ilog2());
    let staged = workload.traffic.iter().filter_map(|access| {
        let rounds = f64::from(mapping.staged_turns) * staged_along(access, mapping)?
            / f64::from(mapping.threads());
        Some(3.0 * rounds.ceil() * copies(mapping, access.axes))
    });
    outside + inside * copies_of_body + combining + staged.sum::<f64>()
}

/// How many of a thread's invocations compute their own copy of what depends on these axes.
fn copies(mapping: &Mapping, axes: u8) -> f64 {
    let parts = (0..3)
        .filter(|axis| axes >> axis & 1 == 1)
        .map(|axis| mapping.parts[axis]);
    parts.map(f64::from).product()
}

/// The threads that need different elements, if a mapping stages this access.
pub(super) fn staged_along(access: &Traffic, mapping: &Mapping) -> Option<f64> {
    let size = mapping.workgroup_size;
    let mut axes = (0..3).filter(|&axis| access.axes >> axis & 1 == 1 && size[axis] > 1);
    let along = axes.next().map_or(1, |axis| size[axis]);
    let is_shared = axes.next().is_none() && mapping.threads() >= 4 * along;
    let is_in_loop =
        access.is_parallel && access.kind == TrafficKind::Load && access.slope[3] > 0.0;
    (mapping.staged_turns > 0 && is_in_loop && is_shared).then_some(along.into())
}

/// The cache lines that one warp touches at an access.
fn lines_of_warp(access: &Traffic, mapping: &Mapping) -> f64 {
    /// Indices that come from data seldom all lie apart.
    const MOST_SCATTERED: f64 = 8.0;
    let lanes = (mapping.lanes, access.slope[3]);
    let [x, y, z] = [0, 1, 2].map(|axis| (mapping.workgroup_size[axis], access.slope[axis]));
    let (mut left, mut span, mut rows) = (WARP, access.bytes, 1.0);
    for (threads, slope) in if mapping.adjacent_lanes {
        [lanes, x, y, z]
    } else {
        [x, y, z, lanes]
    } {
        let (threads, slope) = (left.min(threads.into()), f64::from(slope));
        left /= threads;
        match slope {
            ..=CACHE_LINE => span += (threads - 1.0) * slope,
            1e6.. => rows *= threads.min(MOST_SCATTERED),
            _ => rows *= threads,
        }
    }
    rows * (span / CACHE_LINE).ceil()
}

pub(super) fn size(bound: &Bound) -> f64 {
    match bound {
        Bound::Buffer(bytes, _) => *bytes as f64,
        Bound::Texture(shape, _) => shape.bytes(0..1) as f64,
        Bound::Sampler => 0.0,
    }
}

/// What a launch loads and stores of one binding, with caches that hold all that is used again.
pub(super) fn bytes_moved(
    workload: &Workload,
    extent: [u32; 3],
    binding: usize,
    bound: &Bound,
) -> f64 {
    let invocations: f64 = extent.map(f64::from).into_iter().product();
    let moved = [true, false].map(|loads| {
        let own = workload.traffic.iter();
        let own = own.filter(|it| it.binding == binding && (it.kind == TrafficKind::Load) == loads);
        (invocations * own.map(|it| it.times * it.bytes).sum::<f64>()).min(size(bound))
    });
    moved[0] + moved[1]
}
