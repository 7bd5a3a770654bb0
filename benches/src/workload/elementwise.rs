//! Sixteen different element-wise kernels in a row, over a square of floats.

use rayon::prelude::*;

use super::{Dispatch, Expected, WORKGROUP, Workload};

/// An expression of `v` in WGSL, and the same in Rust.
type Stage = (&'static str, fn(f32) -> f32);

const STAGES: [Stage; 16] = [
    ("v * 1.5", |v| v * 1.5),
    ("v - 0.75", |v| v - 0.75),
    ("abs(v)", f32::abs),
    ("v * v + 0.25", |v| v * v + 0.25),
    ("sqrt(v)", f32::sqrt),
    ("1.0 - v", |v| 1.0 - v),
    ("max(v, 0.125)", |v| v.max(0.125)),
    ("v * (2.0 - v)", |v| v * (2.0 - v)),
    ("v + 0.5", |v| v + 0.5),
    ("1.0 / v", |v| 1.0 / v),
    ("min(v, 1.25)", |v| v.min(1.25)),
    ("-v", |v| -v),
    ("v * 0.5 + 1.0", |v| v * 0.5 + 1.0),
    ("v * v * v", |v| v * v * v),
    ("clamp(v, 0.0625, 0.875)", |v| v.clamp(0.0625, 0.875)),
    ("v * v * (3.0 - 2.0 * v)", |v| v * v * (3.0 - 2.0 * v)),
];

/// The sixteen stages over `side` × `side` floats. A grid of one row would pass WebGPU's limit on
/// workgroups per axis.
pub fn workload(side: u32) -> Workload {
    let (input, output, scratch) = (0, 1, [2, 3]);
    let dispatch = |stage: usize| {
        let from = if stage == 0 {
            input
        } else {
            scratch[(stage - 1) % 2]
        };
        let to = if stage == STAGES.len() - 1 {
            output
        } else {
            scratch[stage % 2]
        };
        Dispatch {
            kernel: stage,
            buffers: vec![from, to],
            wave: stage,
        }
    };
    let data = (0..side * side).map(|i| start(i).to_bits()).collect();
    Workload {
        name: "element-wise",
        kernels: STAGES
            .iter()
            .map(|(expression, _)| source("f32", side, expression))
            .collect(),
        bindings: &["input", "output"],
        threads: [side, side],
        buffers: vec![Some(data), None, None, None],
        dispatches: (0..STAGES.len()).map(dispatch).collect(),
        outputs: vec![output],
        peer_arguments: vec!["elementwise".to_owned(), side.to_string()],
    }
}

/// The output of [`workload`], which is the same after every run.
pub fn expected(side: u32) -> Expected {
    let through_stages = |i| STAGES.iter().fold(start(i), |v, (_, stage)| stage(v));
    Expected::Floats(
        (0..side * side)
            .into_par_iter()
            .map(through_stages)
            .collect(),
    )
}

/// A kernel that stores `expression` for each `v` in rows of `width` elements.
pub fn source(element: &str, width: u32, expression: &str) -> String {
    format!(
        "@group(0) @binding(0) var<storage, read> input: array<{element}>;
@group(0) @binding(1) var<storage, read_write> output: array<{element}>;

const WIDTH = {width}u;

@compute @workgroup_size({WORKGROUP})
fn main(@builtin(global_invocation_id) id: vec3u) {{
    let i = id.y * WIDTH + id.x;
    let v = input[i];
    output[i] = {expression};
}}
"
    )
}

fn start(index: u32) -> f32 {
    (index % 1021) as f32 / 1024.0
}
