//! The ways in which a primitive can be expanded, and which of them suit a device.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    Feature,
    device_facts::DeviceFacts,
    graph::{Primitive, PrimitiveKind},
};

/// The threads in each workgroup, which is also the number of a sort's digits.
pub(super) const THREADS: u32 = 256;
/// The words of workgroup memory that a scan needs beside its tile.
const SCAN_WORDS: u32 = 280;
/// The polls after which a workgroup stops waiting, which take some tens of microseconds.
const POLLS: u32 = 64;
/// Up to this many keys leave part of a large device idle.
const FEW_KEYS: u32 = 1 << 21;

/// How a primitive's kernels work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PrimitiveVariant {
    /// The items that each thread takes at a time. It is odd, and at most 31.
    pub items: u32,
    /// Whether subgroups are used.
    pub subgroups: bool,
    /// For a scan in a single pass, how often it polls for an earlier tile before it works that out itself.
    pub polls: Option<u32>,
}

impl PrimitiveVariant {
    pub(super) fn tile(self) -> u32 {
        self.items * THREADS
    }

    /// The threads that rank a sort's keys together by votes, unless they use atomics.
    ///
    /// Each team has a count of each digit, so smaller ones would need too much memory.
    pub(super) fn voters(self, device: &DeviceFacts) -> Option<u32> {
        let [least, _] = lanes(device).filter(|_| self.subgroups)?;
        (least >= 8).then_some(least.min(32))
    }

    /// The rows of a sort's table of counts.
    pub(super) fn rows(self, device: &DeviceFacts) -> u32 {
        self.voters(device).map_or(16, |team| THREADS / team / 2)
    }

    /// Whether it can be used for `primitive` on `device`.
    pub(super) fn suits(self, primitive: &Primitive, device: &DeviceFacts) -> bool {
        let scans = matches!(primitive.kind, PrimitiveKind::Scan | PrimitiveKind::Compact);
        let words = match primitive.kind {
            _ if self.items > 31 || self.items.is_multiple_of(2) => return false,
            PrimitiveKind::Sort => THREADS * self.rows(device).max(self.items + 1),
            _ if scans => self.tile() + SCAN_WORDS,
            _ => 0,
        };
        // A user's function may branch, and a subgroup need not come together again after that.
        let has_subgroups = lanes(device).is_some() && primitive.function.is_none();
        // OpenGL may answer a poll from a cache for good. A compiler may round the fallback's total in another way, and
        // then floats would depend on timing.
        let can_poll = scans && !device.open_gl && !primitive.rounds();
        4 * words <= device.limits.max_workgroup_memory
            && (has_subgroups || !self.subgroups)
            && self.polls.is_none_or(|polls| can_poll && polls <= 1024)
    }

    /// Those that are worth measuring. The first is the default.
    pub(super) fn candidates(primitive: &Primitive, device: &DeviceFacts) -> Vec<Self> {
        // Shorter tiles let more workgroups run at once, which a scan needs, and a sort of few keys.
        let sizes = match primitive.kind {
            PrimitiveKind::Scan | PrimitiveKind::Compact => [11, 7, 15, 23],
            PrimitiveKind::Sort if primitive.len() <= FEW_KEYS => [11, 7, 15, 23],
            _ => [15, 11, 7, 23],
        };
        // A single pass reads less and waits more. It has not been seen to win, so it is left to tuning.
        let passes = [None, Some(POLLS)];
        let all = [true, false].into_iter().flat_map(|subgroups| {
            passes.into_iter().flat_map(move |polls| {
                sizes.map(|items| Self {
                    items,
                    subgroups,
                    polls,
                })
            })
        });
        all.filter(|it| it.suits(primitive, device)).collect()
    }
}

/// The least and greatest subgroup size, where kernels can use subgroups. Not every browser has `subgroup_id`.
pub(super) fn lanes(device: &DeviceFacts) -> Option<[u32; 2]> {
    let is_offered = device.features.contains(&Feature::Subgroups) && !device.browser;
    let is_usual = |size: &u32| size.is_power_of_two() && (4..=128).contains(size);
    (device.subgroup_sizes).filter(|sizes| is_offered && sizes.iter().all(is_usual))
}

impl fmt::Display for PrimitiveVariant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "tiles of {THREADS} threads × {}", self.items)?;
        f.write_str(if self.subgroups {
            ", with subgroups"
        } else {
            ""
        })?;
        f.write_str(self.polls.map_or("", |_| ", in a single pass"))
    }
}
