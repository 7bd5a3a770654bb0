//! Finds the distinct kernels that the work runs, and prints each for the device.

use std::sync::Arc;

use foldhash::{HashSet, fast::RandomState};
use indexmap::IndexMap;
use kernelgraph_ir::{LOOP_CAP, Target};

use super::work::{Call, Waves, Work, walk};
use crate::{
    Error, Result,
    device_facts::DeviceFacts,
    error,
    graph::NodeKey,
    shader::{
        DeviceCode, KernelCode,
        info::{has_room_for_buffers, limit_obstacles, refuse},
    },
};

/// The most loop turns of one invocation that are safe from Mesa's cap, with some to spare.
pub(super) const MOST_TURNS: u64 = LOOP_CAP as u64 - 535;

/// A kernel for the backend to compile.
#[derive(Clone, Debug)]
pub struct Pipeline {
    /// The kernel.
    pub kernel: Arc<KernelCode>,
    /// What the device is given.
    pub code: Arc<DeviceCode>,
    /// Whether every loop that this schedule's launches can reach is proved to end.
    pub loops_end: bool,
    /// The nodes that it runs, if it is rewritten.
    nodes: Vec<NodeKey>,
}

/// The rewritten kernels that a device has refused. Their nodes run as written.
#[derive(Clone, Debug, Default)]
pub struct Refused {
    pub(super) nodes: HashSet<NodeKey>,
    pub(super) warnings: Vec<String>,
}

impl Refused {
    /// Notes that the device refused a pipeline. It returns the error if that was not rewritten, and so has nothing to
    /// give way to.
    pub fn add(&mut self, pipeline: &Pipeline, error: Error) -> Result<()> {
        self.add_nodes(&pipeline.nodes, error)
    }

    fn add_nodes(&mut self, nodes: &[NodeKey], error: Error) -> Result<()> {
        if nodes.is_empty() {
            return Err(error);
        }
        self.nodes.extend(nodes);
        self.warnings
            .push(format!("some nodes run as written, because {error}"));
        Ok(())
    }
}

/// The pipelines, each by the address of its kernel.
pub(super) type Pipelines = IndexMap<*const KernelCode, Pipeline, RandomState>;

/// All launches of one kernel.
struct Launches<'a> {
    kernel: &'a Arc<KernelCode>,
    most_turns: Option<u64>,
    rewritten_nodes: Vec<NodeKey>,
}

/// Prints every kernel. It returns `None` if a rewritten one does not suit the device, and adds that to `refused`.
#[tracing::instrument(name = "print_pipelines", level = "debug", skip_all)]
pub(super) fn print(
    waves: &Waves,
    device: &DeviceFacts,
    refused: &mut Refused,
) -> Result<Option<Pipelines>> {
    let mut all: IndexMap<_, Launches<'_>, RandomState> = IndexMap::default();
    walk(waves, &mut |work| {
        if let Work::Launch(Call {
            kernel,
            most_turns,
            nodes,
            ..
        }) = work
        {
            let launches = all.entry(Arc::as_ptr(kernel)).or_insert(Launches {
                kernel,
                most_turns: Some(0),
                rewritten_nodes: Vec::new(),
            });
            launches.most_turns = launches.most_turns.zip(*most_turns).map(|(a, b)| a.max(b));
            launches
                .rewritten_nodes
                .extend(nodes.iter().filter(|_| kernel.is_rewritten()));
        }
    });
    let (count, mut pipelines) = (all.len(), Pipelines::default());
    for (address, launches) in all {
        match launches.print(device) {
            Ok(code) => {
                let pipeline = Pipeline {
                    kernel: launches.kernel.clone(),
                    code,
                    loops_end: launches.most_turns.is_some(),
                    nodes: launches.rewritten_nodes,
                };
                pipelines.insert(address, pipeline);
            }
            Err(error) => refused.add_nodes(&launches.rewritten_nodes, error)?,
        }
    }
    Ok((pipelines.len() == count).then_some(pipelines))
}

impl Launches<'_> {
    fn print(&self, device: &DeviceFacts) -> Result<Arc<DeviceCode>> {
        let kernel = self.kernel;
        refuse(&kernel.name, &limit_obstacles(kernel, device), device)?;
        let print = |caps_loops| {
            let code = kernel.print(Target {
                caps_loops,
                ..device.target()
            });
            code.map_err(|error| error.context(format_args!("kernel `{}`", kernel.name)))
        };
        // lavapipe has the name of llvmpipe too. A browser does not say what its software device is.
        let is_mesa = device.software && (device.browser || device.name.contains("llvmpipe"));
        if !is_mesa || self.most_turns.is_some_and(|turns| turns <= MOST_TURNS) {
            let code = print(false)?;
            if !is_mesa || code.suits_mesa {
                return Ok(code);
            }
        }
        let code = print(true)?;
        if !code.reports_cut_loops || has_room_for_buffers(1, &kernel.bindings, &device.limits) {
            return Ok(code);
        }
        Err(error!(
            Unsupported,
            "kernel `{}` binds all the buffers that {} allows, and needs one more to report a loop that the driver \
             cuts short after {LOOP_CAP} turns; bind one fewer, or give its loops constant bounds",
            kernel.name,
            device.name
        ))
    }
}
