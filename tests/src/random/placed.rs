//! Spreads a random program over the host and some devices, which must not change what it means.

use kernelgraph_wgpu::{Device, Op, Optimize, Region, Result};
use rand::{Rng, SeedableRng, rngs::SmallRng};

use super::{
    EVERYTHING, PHASED, PLAIN, build::Built, first_fault, generate, model::invoke, seeds, shrink,
    spec::*,
};

/// Checks programs with host tasks and pins against the model. Some have phases, which share a state.
pub async fn check_random_placements(devices: &[Device]) -> Result<()> {
    for seed in 0..seeds(30) {
        let mix = [
            PLAIN,
            EVERYTHING,
            PHASED,
            super::SWAPPED,
            super::SWAPPED_IN_PHASES,
            super::PRIMITIVES,
        ][seed as usize % 6];
        let mut spec = generate((4 + devices.len() as u64) << 32 | seed, mix);
        let mut rng = SmallRng::seed_from_u64(seed);
        // The last of three phases has no places, so with one device it is not placed at all.
        for phase in spec.phases.iter_mut().take(2) {
            scatter(phase, devices.len() as u32, &mut rng);
        }
        spec.devices = devices.to_vec();
        let options = (Optimize::On, seed % 4 == 3);
        if let Some(fault) = first_fault(&devices[0], &spec, options).await {
            let (spec, fault) = shrink(&devices[0], spec, fault, options).await;
            panic!("seed {seed}: {fault}\n{spec:?}");
        }
    }
    Ok(())
}

fn scatter(nodes: &mut [Node], devices: u32, rng: &mut SmallRng) {
    for node in nodes {
        if rng.random_bool(0.5) {
            node.place = Place::Device(rng.random_range(0..devices) as usize);
        }
        let on_host = rng.random_bool(0.35);
        match &mut node.work {
            Work::Block(Block::Instance, body) => scatter(body, devices, rng),
            Work::Clear(_) | Work::Copy(..) if on_host => node.place = Place::Host,
            Work::Launch(launch) if on_host => {
                if matches!(launch.size, Size::Indirect(_)) {
                    launch.size = Size::Threads(Number::Count(0));
                }
                node.place = Place::Host;
            }
            _ => {}
        }
    }
}

/// A host task that does what the node would on a device.
pub fn host_task(node: &Node, built: &Built) -> Op {
    let mut reads: Vec<Region> = node
        .uses()
        .iter()
        .map(|used| built.region(used.0))
        .collect();
    let (write, work) = (reads.pop().unwrap(), node.work.clone());
    let reads = (reads, built.parameters.to_vec(), built.counts.to_vec());
    Op::host(reads, write, move |(reads, parameters, counts), out, _| {
        let number = |number| match number {
            Number::Constant(value) => Ok(value),
            Number::Parameter(index) => u32::try_from(parameters[index]),
            Number::Count(index) => Ok(counts[index]),
            Number::Half(index) => Ok(counts[index].div_ceil(2)),
            Number::Index(_) => unreachable!("no host task is in a loop"),
        };
        let out: &mut [u32] = bytemuck::cast_slice_mut(out);
        let input = |index| -> &[u32] {
            reads
                .get(index)
                .map_or(&[], |bytes: &&[u8]| bytemuck::cast_slice(bytes))
        };
        match work {
            Work::Clear(_) => out.fill(0),
            Work::Copy(..) => out.copy_from_slice(input(0)),
            Work::Launch(Launch {
                kernel,
                size: Size::Threads(threads),
                k,
                ..
            }) => {
                let (groups, k) = (
                    number(threads)?.div_ceil(kernel.workgroup_size()),
                    number(k)?,
                );
                for thread in 0..groups * kernel.workgroup_size() {
                    invoke(kernel, thread, groups, k, (input(0), input(1)), out);
                }
            }
            _ => unreachable!("it was not put on the host"),
        }
        Ok(())
    })
}
