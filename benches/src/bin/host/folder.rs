//! The folder example, against each of its stages alone with all the cores to itself.

use std::{collections::VecDeque, fs};

use kernelgraph_benches::{
    Result,
    measure::{median_of, seconds},
    report::{Goal, Table, Targets, duration, heading},
};
use kernelgraph_wgpu::{Device, Graph, Lifetime, TaskResult};
use rayon::prelude::*;

use crate::pipeline::{self, FILTERS, Photo};

const PHOTO: &[u8] = include_bytes!("../../../../examples/photo/rocket.jpg");
const SIZE: [u32; 2] = [640, 427];

pub fn compare(count: usize, workers: usize, targets: &mut Targets) -> Result<()> {
    let (device, folder, filter) = (Device::best()?, tempfile::tempdir()?, FILTERS[0]);
    heading(&format!("{count} photographs on {}", device.info().name));
    let photo = |index| Photo {
        from: folder.path().join(format!("{index}.jpg")),
        to: folder.path().join(format!("{index}.png")),
    };
    let photos: Vec<_> = (0..count).map(photo).collect();
    photos
        .iter()
        .try_for_each(|photo| fs::write(&photo.from, PHOTO))?;

    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(workers)
        .build()?;
    let blank = || vec![0; pipeline::bytes(SIZE)];
    let on_all_cores = |stage: &(dyn Fn(&mut Vec<u8>, &Photo) -> TaskResult + Sync)| {
        let all = || pool.install(|| photos.par_iter().try_for_each_init(blank, stage));
        median_of(3, || seconds(all))
    };
    let decode = on_all_cores(&|pixels, photo| pipeline::decode(&photo.from, SIZE, pixels))?;
    let mut decoded = blank();
    pipeline::decode(&photos[0].from, SIZE, &mut decoded)?;
    let (kernels, filtered) = device_alone(&device, &decoded, count, filter)?;
    let encode = on_all_cores(&|_, photo| pipeline::encode(&filtered, SIZE, &photo.to))?;
    let expected = fs::read(&photos[0].to)?;

    let graph = pipeline::graph(photos.clone(), SIZE, filter)?;
    let whole = median_of(3, || {
        photos
            .iter()
            .try_for_each(|photo| fs::write(&photo.to, []))?;
        let compiler = device
            .compiler()
            .workers(workers)
            .in_flight((2 * workers).min(32));
        let mut program = compiler.compile(&graph, ())?;
        seconds(|| {
            let runs: Vec<_> = photos.iter().map(|_| program.run()).collect();
            Ok(runs.into_iter().try_for_each(|run| run?.wait())?)
        })
    })?;
    if !photos
        .iter()
        .all(|photo| fs::read(&photo.to).is_ok_and(|saved| saved == expected))
    {
        return Err("the graph saved other images than its stages did".into());
    }
    let mut table = Table::new(["decode alone", "device alone", "encode alone", "one graph"]);
    table.row([decode, kernels, encode, whole].map(|all| duration(all / count as f64)));
    table.print();
    let slowest = decode.max(kernels).max(encode);
    targets.ratio(
        "the folder, over its slowest stage",
        whole / slowest,
        Goal::AtMost(1.15),
    );
    // Decoding and encoding share the cores, so no schedule can take much less than the two together.
    targets.ratio(
        "the folder, over its busiest resource",
        whole / kernels.max(decode + encode),
        Goal::AtMost(1.15),
    );
    Ok(())
}

/// Uploads, runs and reads back, a few images ahead.
fn device_alone(
    device: &Device,
    pixels: &[u8],
    count: usize,
    filter: &str,
) -> Result<(f64, Vec<u8>)> {
    let mut graph = Graph::new();
    let from = graph.buffer_from("from", pixels);
    let to = graph.buffer_with("to", pixels.len(), Lifetime::Uninitialized);
    pipeline::add_filter(&mut graph, from, to, SIZE, filter)?;
    let (mut program, mut last) = (device.compile(&graph, to)?, Vec::new());
    let mut all = || {
        let mut reads = VecDeque::new();
        for left in (0..count).rev() {
            program.write(from, pixels)?;
            program.run()?;
            reads.push_back(program.read(to));
            for read in reads.drain(..reads.len().saturating_sub(left.min(3))) {
                last = read.wait()?;
            }
        }
        Ok(())
    };
    Ok((median_of(3, || seconds(&mut all))?, last))
}
