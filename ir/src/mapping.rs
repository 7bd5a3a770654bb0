//! Describes how a grid's invocations are laid on threads, and builds that kernel.

use std::{array, fmt};

use serde::{Deserialize, Serialize};

use crate::{
    BuiltIn, GridKernel, Kernel, Op,
    passes::{self, Hoisting, IdRanges, checked, simplify_integers},
    tiling::product,
};

/// Threads that run in lockstep on most GPUs, and whose accesses are best next to each other.
const WARP: u32 = 32;

/// Every choice of how one launch's invocations run. None changes what they compute, but for the rounding of floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Mapping {
    /// How many times the grid's last axis is cut into [rows](GridKernel::row_length).
    pub cuts: u8,
    /// The axis that then takes the place of x, along which neighbouring threads lie.
    pub first_axis: u8,
    /// The threads of a workgroup along each axis, not counting `lanes`.
    pub workgroup_size: [u32; 3],
    /// The invocations that each thread runs along each axis. They share the loads that they have in common.
    pub parts: [u32; 3],
    /// The threads that share each long loop's turns.
    pub lanes: u32,
    /// Whether those threads are neighbours.
    pub adjacent_lanes: bool,
    /// The turns of a loop whose shared loads are staged in workgroup memory at once, or 0.
    pub staged_turns: u32,
    /// Whether each workgroup gathers its atomic updates in workgroup memory.
    pub private_atomics: bool,
    /// The turns of an innermost loop that are written out.
    pub unroll: u32,
}

impl Mapping {
    /// One invocation to a thread, in workgroups of this size.
    pub fn plain(workgroup_size: [u32; 3]) -> Self {
        Self {
            cuts: 0,
            first_axis: 0,
            workgroup_size,
            parts: [1; 3],
            lanes: 1,
            adjacent_lanes: false,
            staged_turns: 0,
            private_atomics: false,
            unroll: 1,
        }
    }

    /// The threads in a workgroup.
    pub fn threads(&self) -> u32 {
        self.workgroup_size.into_iter().product::<u32>() * self.lanes
    }

    /// The invocations that one workgroup runs along each axis.
    pub fn tile(&self) -> [u32; 3] {
        array::from_fn(|axis| self.workgroup_size[axis] * self.parts[axis])
    }

    /// The workgroups that a [view](Self::view) of this extent takes.
    pub fn workgroups(&self, extent: [u32; 3]) -> [u32; 3] {
        array::from_fn(|axis| extent[axis].div_ceil(self.tile()[axis]))
    }

    /// The grid with its axes cut and exchanged, if it allows that.
    pub fn view(&self, grid: &GridKernel) -> Option<GridKernel> {
        let cut = |view: GridKernel, _| view.in_rows(view.row_length()?);
        let view = (0..self.cuts).try_fold(grid.clone(), cut)?;
        Some(match self.first_axis {
            0 => view,
            axis => view.transposed(axis.into()),
        })
    }

    /// The kernel for a [view](Self::view), with the same bindings. It is `None` if a pass finds its condition unmet.
    pub fn build(&self, view: &GridKernel) -> Option<Kernel> {
        let size = self.workgroup_size;
        // Where a warp spans an axis, a thread's invocations lie a workgroup apart, so that neighbours stay neighbours.
        let spacing = array::from_fn(|axis| match size[..axis].iter().product::<u32>() < WARP {
            true => size[axis],
            false => 1,
        });
        let coarse = (self.parts != [1; 3]).then(|| passes::coarsen(view, self.parts, spacing));
        let grid = coarse.as_ref().unwrap_or(view);
        let kernel = match self.lanes {
            1 => in_workgroups(grid, size),
            // A loop that stores for several invocations no longer shows that its turns are independent.
            _ if passes::parallel_loops(&grid.kernel).len()
                < passes::parallel_loops(&view.kernel).len() =>
            {
                return None;
            }
            lanes => passes::split(grid, size, lanes, self.adjacent_lanes)?,
        };
        let ranges = IdRanges::of_launch(kernel.workgroup_size, self.workgroups(view.extent));
        let mut kernel = simplify_integers(&kernel, &ranges);
        if self.staged_turns > 0 {
            kernel = simplify_integers(&passes::stage(&kernel, self.staged_turns)?, &ranges);
        }
        if self.private_atomics {
            kernel = passes::privatize(&kernel)?;
        }
        if self.unroll > 1 {
            kernel = simplify_integers(&passes::unroll_partly(&kernel, self.unroll), &ranges);
        }
        Some(passes::hoist(&kernel, Hoisting::Tests))
    }
}

/// One invocation to a thread.
#[tracing::instrument(level = "trace", skip_all)]
fn in_workgroups(grid: &GridKernel, size: [u32; 3]) -> Kernel {
    let (mut b, mut copier) = grid.kernel.start_copy();
    b.kernel.workgroup_size = size;
    let [group, local] = [BuiltIn::WorkgroupId, BuiltIn::LocalInvocationId].map(|id| b.id(id));
    let id: [_; 3] = array::from_fn(|axis| b.scaled(group[axis], size[axis], local[axis]));
    let within = [0, 1, 2].map(|axis| b.apply_number(Op::Less, id[axis], grid.extent[axis]));
    let within = b.all(within);
    copier.set_id(&mut b, id);
    b.when(within, |b| copier.statements(b, &mut (), &grid.kernel.body));
    checked("mapping", b.finish())
}

/// What it does, in words.
impl fmt::Display for Mapping {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let threads = if self.lanes > 1 {
            [self.threads(), 1, 1]
        } else {
            self.workgroup_size
        };
        write!(f, "workgroups of {}", product(threads))?;
        if self.cuts > 0 {
            f.write_str(", over the flat index cut into rows")?;
        }
        if let Some(axis) = ["y", "z"].get(usize::from(self.first_axis).wrapping_sub(1)) {
            write!(f, ", with neighbouring threads along {axis}")?;
        }
        if self.parts != [1; 3] {
            write!(f, ", {} invocations to a thread", product(self.parts))?;
        }
        if self.lanes > 1 {
            write!(f, ", loops split over {} threads", self.lanes)?;
            f.write_str(if self.adjacent_lanes {
                " side by side"
            } else {
                ""
            })?;
        }
        if self.staged_turns > 0 {
            write!(
                f,
                ", shared loads staged {} turns at a time",
                self.staged_turns
            )?;
        }
        if self.private_atomics {
            f.write_str(", atomics gathered in workgroup memory")?;
        }
        if self.unroll > 1 {
            write!(f, ", loops unrolled {} times", self.unroll)?;
        }
        Ok(())
    }
}
