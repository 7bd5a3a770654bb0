//! What is placed as a whole: a live node outside blocks, with all that is live inside it.

use foldhash::HashMap;
use slotmap::SecondaryMap;
use smallvec::SmallVec;

use super::Site;
use crate::{
    Plan, Result,
    device_facts::DeviceFacts,
    ensure,
    graph::{Coverage, GraphData, KernelKey, NodeKey, NodeKind, Use},
    schedule::check_resource,
    shader::info::obstacles,
};

#[derive(Default)]
pub(super) struct Unit {
    /// The outermost comes first.
    pub nodes: SmallVec<[NodeKey; 1]>,
    pub uses: Vec<Use>,
    /// `None` until a device is chosen, and for a marker, which runs nowhere.
    pub site: Option<Site>,
    /// The devices to choose from.
    pub candidates: SmallVec<[usize; 2]>,
}

/// The units, each after all that it depends on.
pub(super) fn list(plan: &Plan, devices: &[&DeviceFacts]) -> Result<Vec<Unit>> {
    let graph = plan.graph().data();
    let order = plan.waves_in(None).into_iter().flatten();
    let indices: SecondaryMap<NodeKey, usize> = order.zip(0..).collect();
    let mut units: Vec<Unit> = (0..indices.len()).map(|_| Unit::default()).collect();
    for key in plan.live().map(|node| node.key) {
        let outermost = graph.ancestors(key).last();
        let unit = &mut units[indices[outermost.unwrap_or(key)]];
        let known = unit.uses.len();
        unit.nodes.push(key);
        graph.append_uses(&graph.nodes[key], &mut unit.uses);
        if outermost.is_some() {
            // The block may not run.
            for used in &mut unit.uses[known..] {
                used.coverage = Coverage::Partial;
            }
        }
    }
    let mut runs = HashMap::default();
    for unit in &mut units {
        let node = unit.nodes[0];
        settle(graph, unit, devices, &mut runs)
            .map_err(|error| error.in_node(graph.node_name(node)))?;
    }
    Ok(units)
}

/// Gives a unit its site, or the devices that can run it. `runs` remembers which kernel runs on which device.
fn settle(
    graph: &GraphData,
    unit: &mut Unit,
    devices: &[&DeviceFacts],
    runs: &mut HashMap<(KernelKey, usize), bool>,
) -> Result<()> {
    let resources = || (unit.uses.iter()).map(|used| &graph.resources[used.slice.resource]);
    let nodes = || unit.nodes.iter().map(|&node| &graph.nodes[node]);
    match graph.nodes[unit.nodes[0]].kind {
        NodeKind::Marker => return Ok(()),
        NodeKind::Host(_) => {
            unit.site = Some(Site::Host);
            return Ok(());
        }
        _ => {}
    }
    ensure!(
        !devices.is_empty(),
        NoDevice,
        "it needs a device, and the graph is compiled for none"
    );
    let mut pins = nodes().filter_map(|node| node.device).map(usize::from);
    if let Some(pin) = pins.next() {
        let other = pins.find(|&other| other != pin);
        ensure!(
            other.is_none(),
            Usage,
            "a block runs on one device, and this one has nodes pinned to {pin} and {}",
            other.unwrap_or(pin)
        );
        ensure!(
            pin < devices.len(),
            NoDevice,
            "it is pinned to device {pin}, and the last device given is number {}",
            devices.len() - 1
        );
        unit.site = Some(Site::Device(pin));
        return Ok(());
    }
    let fits = |&index: &usize| {
        let device = devices[index];
        resources().all(|resource| check_resource(resource, device).is_ok())
            && nodes().all(|node| match &node.kind {
                NodeKind::Launch(launch) => *runs
                    .entry((launch.kernel, index))
                    .or_insert_with(|| obstacles(&graph.kernels[launch.kernel], device).is_empty()),
                _ => true,
            })
    };
    unit.candidates = (0..devices.len()).filter(fits).collect();
    if unit.candidates.is_empty() {
        // Scheduling it there says what the device lacks.
        unit.candidates.push(0);
    }
    Ok(())
}
