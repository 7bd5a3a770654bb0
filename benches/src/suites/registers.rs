//! What the driver says of a light kernel, and of ones that keep ever more values alive.

use super::Bench;
use crate::Result;
use crate::report::{Table, heading, whole};
use crate::workload::WORKGROUP;

/// A kernel in which `values` floats all live through a loop.
fn source(values: usize) -> String {
    let each = |line: &dyn Fn(usize) -> String| (0..values).map(line).collect::<String>();
    let load = each(&|k| format!("var v{k} = data[id.x * {values}u + {k}u];\n"));
    let step = each(&|k| format!("v{k} = v{k} * v{} + 0.5;\n", (k + 1) % values));
    let store = each(&|k| format!("data[id.x * {values}u + {k}u] = v{k};\n"));
    format!(
        "@group(0) @binding(0) var<storage, read_write> data: array<f32>;
@compute @workgroup_size({WORKGROUP}) fn main(@builtin(global_invocation_id) id: vec3u) {{
{load} for (var round = 0u; round < arrayLength(&data); round++) {{ {step} }} {store} }}"
    )
}

pub fn run(bench: &Bench) -> Result<()> {
    heading("Driver statistics");
    let mut graph = kernelgraph_wgpu::Graph::new();
    let mut table = Table::new(["live floats", "registers", "spilled bytes", "code bytes"]);
    for values in [1, 96, 400] {
        let kernel = graph.module(&source(values))?.kernel("main")?;
        let Some(stats) = bench.device.driver_stats(&graph, kernel)? else {
            println!("This driver offers none.\n");
            return Ok(());
        };
        let figures = [
            Some(values as u64),
            stats.registers,
            stats.spill_bytes,
            stats.code_bytes,
        ];
        table.row(
            figures
                .map(|figure| figure.map_or("not told".to_owned(), |figure| whole(figure as f64))),
        );
    }
    table.print();
    Ok(())
}
