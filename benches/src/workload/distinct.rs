//! Many kernels that no cache has seen, for timing compilation.

use super::{Dispatch, Expected, WORKGROUP, Workload, elementwise, salt};

/// `count` new kernels, each from one input to a buffer of its own. The first `live` of those
/// buffers are the outputs.
pub fn workload(count: usize, live: usize) -> (Workload, Expected) {
    let salts: Vec<u32> = (0..count).map(|_| salt()).collect();
    let source = |salt| {
        let expression = format!("(v ^ (v >> 7u)) * 1664525u + {salt}u");
        elementwise::source("u32", WORKGROUP, &expression)
    };
    let output = |&salt| {
        (0..WORKGROUP).map(move |v| (v ^ (v >> 7)).wrapping_mul(1_664_525).wrapping_add(salt))
    };
    let mut buffers = vec![None; count + 1];
    buffers[0] = Some((0..WORKGROUP).collect());
    let workload = Workload {
        name: "distinct kernels",
        kernels: salts.iter().map(source).collect(),
        bindings: &["input", "output"],
        threads: [WORKGROUP, 1],
        buffers,
        dispatches: (0..count)
            .map(|kernel| Dispatch {
                kernel,
                buffers: vec![0, kernel + 1],
                wave: 0,
            })
            .collect(),
        outputs: (1..=live).collect(),
        peer_arguments: Vec::new(),
    };
    (
        workload,
        Expected::Integers(salts[..live].iter().flat_map(output).collect()),
    )
}
