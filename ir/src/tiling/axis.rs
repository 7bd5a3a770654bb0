//! The two ways to cut one axis into tiles. A tile's length follows from its scale, a power of two.

use super::{
    Shared, Step, TileRange,
    reach::{Reach, Touch},
};
use crate::analysis::gcd;

/// No tile holds a halo this wide.
const WIDEST_HALO: i64 = 1 << 12;

pub(super) struct Cut {
    /// The invocations of each step, and the cells of each shared array.
    extents: Vec<u32>,
    sizes: Vec<u32>,
    kind: Kind,
}

enum Kind {
    /// Each grid and array has the same number of granules, and a tile has `scale` of them.
    Blocks {
        granules: u32,
        least: u32,
        /// The ids in a granule of each step.
        ids: Vec<u32>,
    },
    /// A tile runs `scale` invocations of each step, of which `margin` before and after are its neighbours'.
    Halo {
        margin: [u32; 2],
        /// How far each step's own cell lies past its id.
        shifts: Vec<u32>,
        /// How far before and after its own cell any step reads each array.
        reaches: Vec<[u32; 2]>,
        /// The cells that the tiles must own between them.
        len: u32,
        wraps: bool,
    },
}

impl Cut {
    /// The ways that are legal: blocks always are, if only as one. A halo may be.
    pub fn all(steps: &[Step<'_>], shared: &[Shared], touches: &[Touch], axis: usize) -> Vec<Self> {
        let extents = Vec::from_iter(steps.iter().map(|step| step.grid.extent[axis]));
        let padded = Vec::from_iter(steps.iter().map(|step| step.padded[axis]));
        let sizes = Vec::from_iter(shared.iter().map(|it| it.layout.size[axis]));
        let blocks =
            [&extents, &padded].map(|extents| Self::blocks(extents, &sizes, touches, axis));
        let blocks = blocks.into_iter().min_by_key(|it| it.0).map(|it| it.1);
        let ring = extents.iter().chain(&sizes).all(|&it| it == extents[0]);
        let halos = [false, true].into_iter().filter(|&wraps| ring || !wraps);
        let halos =
            halos.filter_map(|wraps| Self::with_halo(&extents, shared, touches, axis, wraps));
        let halo = halos.min_by_key(|it| it.0).map(|it| it.1);
        let cut = |kind| Self {
            extents: extents.clone(),
            sizes: sizes.clone(),
            kind,
        };
        blocks.into_iter().chain(halo).map(cut).collect()
    }

    /// The blocks, after the most ids that the smallest one has.
    fn blocks(extents: &[u32], sizes: &[u32], touches: &[Touch], axis: usize) -> (u64, Kind) {
        let granules = extents.iter().chain(sizes).copied().fold(0, gcd);
        let ids = Vec::from_iter(extents.iter().map(|extent| extent / granules));
        let block = |it: &Touch| it.reach[axis].block([ids[it.step], sizes[it.shared] / granules]);
        let least = touches.iter().map(block).max().unwrap_or(1);
        let most_ids = u64::from(ids.iter().copied().max().unwrap_or(1));
        let kind = Kind::Blocks {
            granules,
            least,
            ids,
        };
        (most_ids * u64::from(least.min(granules)), kind)
    }

    /// The halo, after the cells that it takes.
    fn with_halo(
        extents: &[u32],
        shared: &[Shared],
        touches: &[Touch],
        axis: usize,
        wraps: bool,
    ) -> Option<(i64, Kind)> {
        let distances = |reach: &Reach| if wraps { reach.round } else { reach.straight };
        let (mut shifts, mut margin) = (vec![0; extents.len()], [0_i64; 2]);
        // How far around the tile each array must be right, for the steps that follow.
        let (mut needs, mut reaches) = (
            vec![[0_i64; 2]; shared.len()],
            vec![[0_i64; 2]; shared.len()],
        );
        let widen = |a: [i64; 2], b: [i64; 2]| [a[0].max(b[0]), a[1].max(b[1])];
        for step in touches.chunk_by(|a, b| a.step == b.step).rev() {
            let writes = || step.iter().filter(|it| it.writes);
            let shift = writes().next().map_or(0, |it| it.reach[axis].straight[0]);
            let is_own = writes().all(|it| it.reach[axis].straight == [shift; 2]);
            (is_own && (0..WIDEST_HALO).contains(&shift) && !(wraps && shift > 0)).then_some(())?;
            shifts[step[0].step] = shift as u32;
            let own = writes().map(|it| needs[it.shared]).fold([0; 2], widen);
            margin = widen(margin, own);
            for read in step.iter().filter(|it| !it.writes) {
                let [low, high] = distances(&read.reach[axis]);
                let reach = [shift - low, high - shift];
                reaches[read.shared] = widen(reaches[read.shared], reach);
                needs[read.shared] =
                    widen(needs[read.shared], [own[0] + reach[0], own[1] + reach[1]]);
            }
        }
        let [before, after] = reaches.iter().copied().fold([0; 2], widen);
        let cells = margin[0] + margin[1] + before + after;
        let ends = extents
            .iter()
            .zip(&shifts)
            .map(|(extent, shift)| extent + shift);
        let stored = shared
            .iter()
            .filter(|it| it.is_stored)
            .map(|it| it.layout.size[axis]);
        let kind = Kind::Halo {
            margin: margin.map(|it| it as u32),
            len: ends.chain(stored).max()?,
            shifts,
            reaches: reaches
                .into_iter()
                .map(|it| it.map(|side| side as u32))
                .collect(),
            wraps,
        };
        (cells < WIDEST_HALO).then_some((cells, kind))
    }

    pub fn steps(&self) -> usize {
        self.extents.len()
    }

    /// The invocations that a tile repeats of its neighbours'.
    pub fn halo(&self) -> u32 {
        match self.kind {
            Kind::Blocks { .. } => 0,
            Kind::Halo { margin, .. } => margin[0] + margin[1],
        }
    }

    pub fn least_scale(&self) -> u32 {
        match self.kind {
            Kind::Blocks { least, .. } => least,
            // A tile owns at least a quarter of its length.
            Kind::Halo { .. } => (self.halo() + self.halo().div_ceil(3))
                .max(1)
                .next_power_of_two(),
        }
    }

    /// The axis with the least rank is the next to grow.
    pub fn rank(&self, scale: u32, axis: usize) -> u64 {
        let TileRange { len, stride, .. } = self.step(0, scale);
        let weight = match (len > stride, axis) {
            (true, _) => 1,
            (false, 0) => 2,
            (false, _) => 32,
        };
        u64::from(len) * weight
    }

    /// The cells that a tile owns. A tile that would hold the whole axis is cut down to it.
    fn own(&self, scale: u32) -> u32 {
        match self.kind {
            Kind::Blocks { granules, .. } => scale.min(granules),
            Kind::Halo { margin, len, .. } => (scale - margin[0] - margin[1]).min(len),
        }
    }

    pub fn tiles(&self, scale: u32) -> u32 {
        let (Kind::Blocks { granules: len, .. } | Kind::Halo { len, .. }) = self.kind;
        len.div_ceil(self.own(scale))
    }

    /// The invocations that a tile runs of a step.
    pub fn step(&self, step: usize, scale: u32) -> TileRange {
        let (own, end) = (self.own(scale), self.extents[step]);
        match self.kind {
            Kind::Blocks { ref ids, .. } => TileRange::block(own * ids[step], end),
            Kind::Halo {
                margin,
                ref shifts,
                wraps,
                ..
            } => TileRange {
                stride: own,
                before: margin[0] + shifts[step],
                len: margin[0] + own + margin[1],
                halo: margin[0],
                end,
                wraps,
            },
        }
    }

    /// The cells that a tile holds of a shared array.
    pub fn window(&self, shared: usize, scale: u32) -> TileRange {
        let (own, end) = (self.own(scale), self.sizes[shared]);
        match self.kind {
            Kind::Blocks { granules, .. } => TileRange::block(own * (end / granules), end),
            Kind::Halo {
                margin,
                ref reaches,
                wraps,
                ..
            } => {
                let [before, after] = [0, 1].map(|side| margin[side] + reaches[shared][side]);
                let len = before + own + after;
                TileRange {
                    stride: own,
                    before,
                    // A window that went all the way round would hold some cells twice, so it is made not to fit.
                    len: if wraps && len > end { u32::MAX } else { len },
                    halo: before,
                    end,
                    wraps,
                }
            }
        }
    }
}

impl TileRange {
    fn block(len: u32, end: u32) -> Self {
        Self {
            stride: len,
            before: 0,
            len,
            halo: 0,
            end,
            wraps: false,
        }
    }
}
