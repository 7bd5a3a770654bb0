//! Registers, spills and code size, from Vulkan drivers that tell them.

// wgpu has Vulkan on these systems alone.
cfg_select! {
    any(windows, target_os = "linux", target_os = "android", target_os = "freebsd") => {
        mod spirv;
        mod twin;
        use twin::ask_driver;
    }
    _ => {
        fn ask_driver(_: &Device, _: &DeviceCode, _: Failure) -> Result<Vec<Statistic>> {
            Ok(Vec::new())
        }
    }
}

use std::fmt;

use kernelgraph::{Error, ErrorKind, Graph, KernelRef, Result, internal::DeviceCode};
use serde::Serialize;

use crate::Device;

/// Makes an error of a kind and its cause.
type Failure<'a> = &'a (dyn Fn(ErrorKind, &dyn fmt::Display) -> Error + Sync);

/// What a driver says of a kernel's machine code. What it does not say is `None`.
///
/// wgpu keeps its pipelines to itself, so these come from a twin: the kernel as written, translated
/// with wgpu's options and compiled by the same driver. The pipeline that runs can differ where the
/// optimiser has rewritten the kernel or dropped its loop guard.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DriverStats {
    /// Registers for each invocation: vector registers, on hardware that also has scalar ones.
    pub registers: Option<u64>,
    /// Bytes for each invocation that did not fit in registers.
    pub spill_bytes: Option<u64>,
    /// Bytes of machine code.
    pub code_bytes: Option<u64>,
    /// Everything that the driver reported, in its own words.
    pub all: Vec<Statistic>,
}

/// One figure from a driver.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Statistic {
    /// The driver's name for it.
    pub name: String,
    /// The driver's explanation.
    pub description: String,
    /// The figure.
    pub value: StatisticValue,
}

/// The value of a [`Statistic`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum StatisticValue {
    /// Yes or no.
    Flag(bool),
    /// A whole number that may be negative.
    Signed(i64),
    /// A count or a size.
    Unsigned(u64),
    /// Any other number.
    Float(f64),
}

impl fmt::Display for StatisticValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(value) => value.fmt(f),
            Self::Signed(value) => value.fmt(f),
            Self::Unsigned(value) => value.fmt(f),
            Self::Float(value) => value.fmt(f),
        }
    }
}

impl DriverStats {
    /// Vulkan leaves the names to each driver. The first of each list is NVIDIA's, the rest Mesa's.
    fn new(all: Vec<Statistic>) -> Self {
        let find = |names: &[&str]| {
            let named = |statistic: &&Statistic| {
                names
                    .iter()
                    .any(|name| name.eq_ignore_ascii_case(&statistic.name))
            };
            match all.iter().find(named)?.value {
                StatisticValue::Unsigned(value) => Some(value),
                StatisticValue::Signed(value) => value.try_into().ok(),
                StatisticValue::Flag(_) | StatisticValue::Float(_) => None,
            }
        };
        Self {
            registers: find(&["Register Count", "VGPRs"]),
            // The driver sets a bit in the upper half of this figure, whatever the size.
            spill_bytes: find(&["Local Memory Size"]).map(|bytes| bytes & u64::from(u32::MAX)),
            code_bytes: find(&["Binary Size", "Code size"]),
            all,
        }
    }
}

impl Device {
    /// Compiles a twin of `kernel`'s pipeline, and returns what the driver says of it.
    ///
    /// This is `None` unless the device is a Vulkan one with `VK_KHR_pipeline_executable_properties`.
    /// Unlike [`kernel_info`](Self::kernel_info), each call takes as long as opening a device and
    /// compiling. It is an error if the kernel does not run on this device.
    pub fn driver_stats(
        &self,
        graph: &Graph,
        kernel: impl KernelRef,
    ) -> Result<Option<DriverStats>> {
        let info = self.kernel_info(graph, kernel)?;
        let failure = |kind, cause: &dyn fmt::Display| {
            Error::new(
                kind,
                format_args!(
                    "no driver statistics for kernel `{}` on {}: {cause}",
                    info.kernel, info.device
                ),
            )
        };
        if !info.is_supported() {
            let obstacles: Vec<_> = info.obstacles.iter().map(ToString::to_string).collect();
            return Err(failure(ErrorKind::Unsupported, &obstacles.join("; ")));
        }
        let code = kernel
            .find(graph.data())?
            .code()
            .print(self.gpu.facts.target())?;
        let all = ask_driver(self, &code, &failure)?;
        Ok((!all.is_empty()).then(|| DriverStats::new(all)))
    }
}

#[cfg(test)]
mod tests {
    use super::{DriverStats, Statistic, StatisticValue};

    fn figures(reported: &[(&str, u64)]) -> [Option<u64>; 3] {
        let statistic = |&(name, value): &(&str, u64)| Statistic {
            name: name.to_owned(),
            description: String::new(),
            value: StatisticValue::Unsigned(value),
        };
        let stats = DriverStats::new(reported.iter().map(statistic).collect());
        [stats.registers, stats.spill_bytes, stats.code_bytes]
    }

    #[test]
    fn reads_what_an_h100_reported() {
        let reported = [
            ("Register Count", 32),
            ("Binary Size", 207_360),
            ("Stack Size", 0),
            ("Local Memory Size", 68_719_478_464),
        ];
        assert_eq!(figures(&reported), [Some(32), Some(1728), Some(207_360)]);
    }

    #[test]
    fn guesses_nothing_from_other_names() {
        assert_eq!(
            figures(&[("VGPRs", 24), ("Spill Count", 3)]),
            [Some(24), None, None]
        );
    }
}
