//! Sorts numbers on the device with subgraphs, and compares the result with `sort_unstable`.
//!
//! It is a lesson on subgraphs. To sort in a program of your own, use the built-in `Op::sort`.

mod prefix_sum;
mod radix_sort;

use std::{error::Error, process::ExitCode, time::Instant};

use clap::Parser;
use kernelgraph_wgpu::{Device, Graph, Lifetime, Optimize};
use rand::{Rng, SeedableRng, rngs::SmallRng};

/// Sorts u32 keys of several kinds on the device, and checks each result on the host.
#[derive(Parser)]
struct Arguments {
    /// How many keys to sort
    #[arg(default_value = "1000000")]
    lengths: Vec<usize>,
    /// Does not fuse or batch kernels, or share memory
    #[arg(long)]
    no_optimize: bool,
}

/// Makes a key from random bits and its position.
type Pattern = fn(u32, u32) -> u32;

const PATTERNS: [(&str, Pattern); 4] = [
    ("equal", |_, _| u32::MAX),
    ("reversed", |_, position| !position),
    ("few values", |random, _| random & 0x8001_0180),
    ("random", |random, _| random),
];

fn main() -> ExitCode {
    let result = run(&Arguments::parse());
    result
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    let device = Device::best()?;
    let optimize = if arguments.no_optimize {
        Optimize::Off
    } else {
        Optimize::On
    };
    let mut random = SmallRng::seed_from_u64(1);
    println!("device: {}", device.info().name);
    for &len in &arguments.lengths {
        let mut graph = Graph::new();
        let keys = graph.buffer_with::<u32>("keys", len, Lifetime::Persistent);
        graph.add(
            radix_sort::radix_sort(len)?
                .instance()
                .name("sort")
                .bind("keys", keys),
        )?;
        let mut program = device.compiler().optimize(optimize).compile(&graph, keys)?;
        println!("{len} keys, {} dispatches", program.stats().dispatches);
        // Some drivers finish compiling in the first run.
        program.run()?.wait()?;

        for (name, pattern) in PATTERNS {
            let mut data: Vec<_> = (0..len as u32)
                .map(|i| pattern(random.random(), i))
                .collect();
            program.write(keys, &data)?;
            program.finish().wait()?;
            let start = Instant::now();
            program.run()?.wait()?;
            let on_device = start.elapsed();

            let start = Instant::now();
            data.sort_unstable();
            let on_host = start.elapsed();
            if program.read(keys).wait()? != data {
                return Err(format!("{len} keys, {name}: the device's order is wrong").into());
            }
            println!("  {name:10}  same order  device {on_device:9.2?}  host {on_host:9.2?}");
        }
    }
    Ok(())
}
