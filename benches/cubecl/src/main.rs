//! The benchmark's workloads in CubeCL on wgpu, captured once and replayed.
//!
//! `benches/src/sides/peer.rs` describes the protocol and checks the outputs.

use std::error::Error;
use std::io::Write;
use std::time::Instant;

use cubecl::prelude::*;
use cubecl::server::Handle;

type Outcome<T> = std::result::Result<T, Box<dyn Error>>;

const WORKGROUP: u32 = 256;
const LANE_WORDS: u32 = 4096;
const STAGES: usize = 16;

#[cube(launch_unchecked)]
fn step_lane(a: &[u32], b: &[u32], o: &mut [u32], #[comptime] rounds: u32) {
    let mut v = a[ABSOLUTE_POS] + b[ABSOLUTE_POS];
    #[unroll(rounds == 1)]
    for _ in 0..rounds {
        v = (v ^ (v >> 7u32)) * 1664525u32 + 1013904223u32;
    }
    o[ABSOLUTE_POS] = v;
}

#[cube(launch_unchecked)]
fn one_stage(input: &[f32], output: &mut [f32], #[comptime] stage: usize) {
    let v = input[ABSOLUTE_POS];
    output[ABSOLUTE_POS] = match stage {
        0 => v * 1.5,
        1 => v - 0.75,
        2 => v.abs(),
        3 => v * v + 0.25,
        4 => v.sqrt(),
        5 => 1.0 - v,
        6 => v.max(0.125),
        7 => v * (2.0 - v),
        8 => v + 0.5,
        9 => 1.0 / v,
        10 => v.min(1.25),
        11 => -v,
        12 => v * 0.5 + 1.0,
        13 => v * v * v,
        14 => v.max(0.0625).min(0.875),
        _ => v * v * (3.0 - 2.0 * v),
    };
}

/// One run's launches, and the buffers that hold its outputs.
struct Work {
    launch: Box<dyn Fn(&Client)>,
    outputs: Vec<Handle>,
}

fn shape(client: &Client, lanes: usize, steps: usize, rounds: u32, coupled: usize) -> Work {
    let start = |lane| {
        let words: Vec<u32> = (0..LANE_WORDS).map(|i| i + lane as u32).collect();
        client.create_from_slice(u32::as_bytes(&words))
    };
    let sides: [Vec<Handle>; 2] = [(); 2].map(|()| (0..lanes).map(start).collect());
    let outputs = sides[steps % 2].clone();
    let launch = move |client: &Client| {
        for step in 0..steps {
            let (from, to) = (&sides[step % 2], &sides[(step + 1) % 2]);
            for lane in 0..lanes {
                // SAFETY: every buffer holds a word for each thread, and the loop ends.
                unsafe {
                    let whole = |handle: &Handle| {
                        BufferArg::from_raw_parts(handle.clone(), LANE_WORDS as usize)
                    };
                    step_lane::launch_unchecked(
                        client,
                        CubeCount::Static(LANE_WORDS / WORKGROUP, 1, 1),
                        CubeDim::new_1d(WORKGROUP),
                        whole(&from[lane]),
                        whole(&from[(lane + coupled) % lanes]),
                        whole(&to[lane]),
                        rounds,
                    );
                }
            }
        }
    };
    Work {
        launch: Box::new(launch),
        outputs,
    }
}

fn elementwise(client: &Client, side: u32) -> Work {
    let count = side as usize * side as usize;
    let start: Vec<f32> = (0..count).map(|i| (i % 1021) as f32 / 1024.0).collect();
    let input = client.create_from_slice(f32::as_bytes(&start));
    let [output, scratch @ ..] = [(); 3].map(|()| client.empty(4 * count));
    let outputs = vec![output.clone()];
    let launch = move |client: &Client| {
        for stage in 0..STAGES {
            let from = if stage == 0 {
                &input
            } else {
                &scratch[(stage - 1) % 2]
            };
            let to = if stage == STAGES - 1 {
                &output
            } else {
                &scratch[stage % 2]
            };
            // SAFETY: every buffer holds a float for each thread.
            unsafe {
                one_stage::launch_unchecked(
                    client,
                    CubeCount::Static(side / WORKGROUP, side, 1),
                    CubeDim::new_1d(WORKGROUP),
                    BufferArg::from_raw_parts(from.clone(), count),
                    BufferArg::from_raw_parts(to.clone(), count),
                    stage,
                );
            }
        }
    };
    Work {
        launch: Box::new(launch),
        outputs,
    }
}

fn serve(client: &Client, work: &Work) -> Outcome<()> {
    let mut graph = None;
    let mut out = std::io::stdout().lock();
    for request in std::io::stdin().lines() {
        let request = request?;
        let Some((runs, samples)) = request.split_once(' ') else {
            let mut bytes = Vec::new();
            for output in &work.outputs {
                bytes.extend_from_slice(&client.read_one(output.clone())?);
            }
            writeln!(out, "{}", bytes.len())?;
            out.write_all(&bytes)?;
            out.flush()?;
            continue;
        };
        let runs: usize = runs.parse()?;
        for _ in 0..samples.parse::<usize>()? {
            let start = Instant::now();
            for _ in 0..runs {
                match &graph {
                    // Capturing takes one real run, which stands for the first that is asked.
                    None => {
                        client.graph_prepare()?;
                        (work.launch)(client);
                        cubecl::future::block_on(client.sync())?;
                        client.start_capture()?;
                        (work.launch)(client);
                        graph = Some(client.stop_capture()?);
                    }
                    // SAFETY: `work` keeps the buffers alive, and only this thread uses them.
                    Some(graph) => unsafe { graph.replay()? },
                }
            }
            cubecl::future::block_on(client.sync())?;
            write!(out, "{:.9} ", start.elapsed().as_secs_f64())?;
        }
        writeln!(out)?;
    }
    Ok(())
}

fn main() -> Outcome<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let client = cubecl::Device::Wgpu(Default::default()).client();
    let work = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["nodes", "shape", lanes, steps, rounds, coupled] => shape(
            &client,
            lanes.parse()?,
            steps.parse()?,
            rounds.parse()?,
            coupled.parse()?,
        ),
        ["nodes", "elementwise", side] => elementwise(&client, side.parse()?),
        _ => {
            return Err(
                "usage: nodes shape LANES STEPS ROUNDS COUPLED | nodes elementwise SIDE".into(),
            );
        }
    };
    serve(&client, &work)
}
