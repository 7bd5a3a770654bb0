//! Kernels that naga accepts and a browser's compiler refuses.

use kernelgraph_tests::Case;
use kernelgraph_wgpu::{Device, Graph, Result};

pub const CASES: &[Case] = &[
    Case {
        name: "compiler_errors::divergent_barrier",
        run: |device| Box::pin(is_refused(device, DIVERGENT_BARRIER, "uniform")),
    },
    Case {
        name: "compiler_errors::aliased_pointers",
        run: |device| Box::pin(is_refused(device, ALIASED_POINTERS, "alias")),
    },
];

const DIVERGENT_BARRIER: &str = "
@group(0) @binding(0) var<storage, read_write> o: array<u32>;
@compute @workgroup_size(4)
fn suspect(@builtin(local_invocation_index) i: u32) {
    if i < 2u { workgroupBarrier(); }
    o[i] = 1u;
}";

const ALIASED_POINTERS: &str = "
@group(0) @binding(0) var<storage, read_write> o: array<u32>;
fn add(to: ptr<function, u32>, other: ptr<function, u32>) { *to += *other; }
@compute @workgroup_size(4)
fn suspect(@builtin(local_invocation_index) i: u32) {
    var v = i;
    add(&v, &v);
    o[i] = v;
}";

const SOUND: &str = "
@group(0) @binding(0) var<storage, read_write> o: array<u32>;
@compute @workgroup_size(4)
fn sound(@builtin(local_invocation_index) i: u32) { o[i] = i + 1u; }";

/// Everything that waits gives the browser's message with the kernel's name, each time it is
/// compiled, and the device still works afterwards.
async fn is_refused(device: &Device, source: &str, cause: &str) -> Result<()> {
    let mut graph = Graph::new();
    let (suspect, sound) = (
        graph.module(source)?.kernel("suspect")?,
        graph.module(SOUND)?.kernel("sound")?,
    );
    let (bad, good) = (
        graph.buffer::<u32>("bad", 4),
        graph.buffer::<u32>("good", 4),
    );
    graph.add(suspect.threads(4).name("first").bind("o", bad))?;
    graph.add(sound.threads(4).name("second").bind("o", good))?;

    let check = |what: &str, result: Result<()>| {
        let message = result.expect_err(what).to_string();
        assert!(
            message.contains("suspect") && message.contains(cause),
            "{what}: {message}"
        );
    };
    check("ready", device.compile(&graph, bad)?.ready().await);
    for _ in 0..2 {
        let mut program = device.compile(&graph, bad)?;
        let (run, read) = (program.run()?, program.read(bad));
        check("read", read.await.map(drop));
        check("run", run.await);
    }

    let mut program = device.compile(&graph, good)?;
    program.run()?;
    assert_eq!(program.read(good).await?, [1, 2, 3, 4]);
    Ok(())
}
