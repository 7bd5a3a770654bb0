//! A prefix sum as a subgraph. It knows nothing of sorting.

use kernelgraph_wgpu::{Graph, Lifetime, Result};

/// The values that one workgroup scans.
const BLOCK: usize = 1024;

/// Replaces each of the `len` numbers at the port `values` with the wrapping sum of those before it.
pub fn prefix_sum(len: usize) -> Result<Graph> {
    let mut graph = Graph::new();
    let kernels = graph.named_module("prefix_sum.wgsl", include_str!("prefix_sum.wgsl"))?;
    let blocks = len.div_ceil(BLOCK);
    let values = graph.port::<u32>("values", len);
    let totals = graph.buffer_with::<u32>("totals", blocks, Lifetime::Uninitialized);
    let launch = |name| -> Result<_> {
        let op = kernels.kernel(name)?.workgroups(blocks).name(name);
        Ok(op.bind("values", values).bind("totals", totals))
    };

    graph.add(launch("scan_blocks")?)?;
    if blocks > 1 {
        // The blocks' totals are the same problem, 1,024 times smaller.
        graph.add(
            prefix_sum(blocks)?
                .instance()
                .name("totals")
                .bind("values", totals),
        )?;
        graph.add(launch("add_totals")?)?;
    }
    Ok(graph)
}
