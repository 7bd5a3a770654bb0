//! Spreads a random program over the host and some devices, which must not change what it means.

use kernelgraph_wgpu::{Device, Op, Optimize, Region, Result};
use rand::{Rng, SeedableRng, rngs::SmallRng};

use super::{EVERYTHING, PLAIN, first_fault, generate, model::invoke, seeds, shrink, spec::*};

/// Checks programs with host tasks and pins against the model.
pub async fn check_random_placements(devices: &[Device]) -> Result<()> {
    for seed in 0..seeds(24) {
        let mix = if seed % 2 == 0 { PLAIN } else { EVERYTHING };
        let mut spec = generate((4 + devices.len() as u64) << 32 | seed, mix);
        let mut rng = SmallRng::seed_from_u64(seed);
        scatter(&mut spec.phases[0], devices.len() as u32, &mut rng);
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
            // A host task sees no parameters.
            Work::Launch(launch) if on_host => {
                if !matches!(launch.size, Size::Threads(Number::Constant(_))) {
                    launch.size = Size::Threads(Number::Constant(FIRST_COUNTS[0]));
                }
                if !matches!(launch.k, Number::Constant(_)) {
                    launch.k = Number::Constant(FIRST_PARAMETERS[0]);
                }
                node.place = Place::Host;
            }
            _ => {}
        }
    }
}

/// A host task that does what the node would on a device.
pub fn host_task(node: &Node, region: impl Fn(&Span) -> Region) -> Op {
    let mut reads: Vec<Region> = node.uses().iter().map(|used| region(used.0)).collect();
    let (write, work) = (reads.pop().unwrap(), node.work.clone());
    Op::host(reads, write, move |reads, out, _| {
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
                size: Size::Threads(Number::Constant(threads)),
                k: Number::Constant(k),
                ..
            }) => {
                let groups = threads.div_ceil(kernel.workgroup_size());
                for thread in 0..groups * kernel.workgroup_size() {
                    invoke(kernel, thread, groups, k, (input(0), input(1)), out);
                }
            }
            _ => unreachable!("it was not put on the host"),
        }
        Ok(())
    })
}
