//! The sum of three squares: `cargo run --example hello`.

use kernelgraph_wgpu::{Device, Graph, Result};

fn main() -> Result<()> {
    let mut graph = Graph::new();
    let ops = graph.module(include_str!("ops.wgsl"))?;
    let (square, sum) = (ops.kernel("square")?, ops.kernel("sum")?);
    let x = graph.buffer_from("x", &[1.0f32, 2.0, 3.0]);
    let (y, total) = (graph.buffer::<f32>("y", 3), graph.buffer::<f32>("total", 1));
    graph.add(square.threads(3).bind("input", x).bind("output", y))?;
    graph.add(sum.threads(1).bind("input", y).bind("output", total))?;
    let mut program = Device::best()?.compile(&graph, total)?;
    program.run()?;
    assert_eq!(program.read(total).wait()?, [14.0]);
    Ok(())
}
