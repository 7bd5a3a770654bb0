//! The least that a page needs to run a graph. `index.html` calls it.
#![cfg(target_arch = "wasm32")]

use kernelgraph_wgpu::{Device, Graph};
use wasm_bindgen::prelude::*;

/// Adds up the squares of `values` on the GPU.
#[wasm_bindgen]
pub async fn sum_of_squares(values: Vec<f32>) -> Result<f32, JsError> {
    let mut graph = Graph::new();
    let ops = graph.module(include_str!("ops.wgsl"))?;
    let (square, sum) = (ops.kernel("square")?, ops.kernel("sum")?);
    let x = graph.buffer_from("x", &values);
    let squares = graph.buffer::<f32>("squares", values.len());
    let total = graph.buffer::<f32>("total", 1);
    let threads = u32::try_from(values.len())?;
    graph.add(
        square
            .threads(threads)
            .bind("input", x)
            .bind("output", squares),
    )?;
    graph.add(sum.threads(1).bind("input", squares).bind("output", total))?;

    let device = Device::request().await?;
    let mut program = device.compile(&graph, total)?;
    program.run()?;
    Ok(program.read(total).await?[0])
}
