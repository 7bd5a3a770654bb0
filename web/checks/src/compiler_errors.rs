//! Kernels that run natively and are refused in a browser.

use kernelgraph_tests::Case;
use kernelgraph_wgpu::{Device, Graph, Result};

pub const CASES: &[Case] = &[
    Case {
        name: "compiler_errors::divergent_barrier",
        run: |device| Box::pin(is_refused(device, DIVERGENT_BARRIER, "uniform")),
    },
    Case {
        name: "compiler_errors::deep_source",
        run: |device| Box::pin(deep_source_runs_or_is_refused(device)),
    },
];

const DIVERGENT_BARRIER: &str = "
@group(0) @binding(0) var<storage, read_write> o: array<u32>;
@compute @workgroup_size(4)
fn suspect(@builtin(local_invocation_index) i: u32) {
    if i < 2u { workgroupBarrier(); }
    o[i] = 1u;
}";

const SOUND: &str = "
@group(0) @binding(0) var<storage, read_write> o: array<u32>;
@compute @workgroup_size(4)
fn sound(@builtin(local_invocation_index) i: u32) { o[i] = i + 1u; }";

/// Everything that waits gives the browser's message with the kernel's name, so does compiling the
/// kernel again, and the device still works afterwards.
async fn is_refused(device: &Device, source: &str, cause: &str) -> Result<()> {
    let mut graph = Graph::new();
    let suspect = graph.module(source)?.kernel("suspect")?;
    let sound = graph.module(SOUND)?.kernel("sound")?;
    let (bad, good) = (
        graph.buffer::<u32>("bad", 4),
        graph.buffer::<u32>("good", 4),
    );
    graph.add(suspect.threads(4).name("first").bind("o", bad))?;
    graph.add(sound.threads(4).name("second").bind("o", good))?;

    let check = |what: &str, result: Result<()>| {
        let message = result.expect_err(what).to_string();
        assert!(
            message.contains("`suspect`") && message.contains(cause),
            "{what}: {message}"
        );
    };
    let mut program = device.compile(&graph, bad)?;
    let (ready, run, read) = (program.finish(), program.run()?, program.read(bad));
    check("read", read.await.map(drop));
    check("run", run.await);
    check("ready", ready.await);
    check("compile", device.compile(&graph, bad).map(drop));

    let mut program = device.compile(&graph, good)?;
    program.run()?;
    assert_eq!(program.read(good).await?, [1, 2, 3, 4]);
    Ok(())
}

/// The stack cannot grow here, and to overflow it would stop the module.
async fn deep_source_runs_or_is_refused(device: &Device) -> Result<()> {
    let sum =
        |operator: &str, ends: &str| SOUND.replace("i + 1u", &(["i"; 2000].join(operator) + ends));
    let mut graph = Graph::new();
    let nested = graph.module(&sum(" + (", &")".repeat(1999)));
    let refusal = nested.map(drop).expect_err("too deep");
    assert!(refusal.to_string().contains("deep"), "{refusal}");

    let kernel = graph.module(&sum(" + ", ""))?.kernel("sound")?;
    let output = graph.buffer::<u32>("output", 4);
    graph.add(kernel.threads(4).bind("o", output))?;
    let mut program = device.compile(&graph, output)?;
    program.run()?;
    assert_eq!(program.read(output).await?, [0, 2000, 4000, 6000]);
    Ok(())
}
