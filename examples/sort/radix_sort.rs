//! A radix sort as a subgraph, which uses the prefix sum once for each byte of a key.

use kernelgraph_wgpu::{Graph, Lifetime, Result};

use crate::prefix_sum::prefix_sum;

/// The keys that one workgroup takes.
const TILE: usize = 4096;
const DIGITS: usize = 256;

/// Sorts the `len` numbers at the port `keys`, in place.
pub fn radix_sort(len: usize) -> Result<Graph> {
    let mut graph = Graph::new();
    let kernels = graph.named_module("radix_sort.wgsl", include_str!("radix_sort.wgsl"))?;
    let tiles = len.div_ceil(TILE);
    let mut from = graph.port::<u32>("keys", len);
    let mut to = graph.buffer_with::<u32>("spare", len, Lifetime::Uninitialized);
    let table = graph.buffer_with::<u32>("table", DIGITS * tiles, Lifetime::Uninitialized);
    let scan = prefix_sum(DIGITS * tiles)?;

    for byte in 0..4 {
        let launch = |name| -> Result<_> {
            let op = kernels
                .kernel(name)?
                .workgroups(tiles)
                .name(format!("byte{byte}/{name}"));
            Ok(op
                .bind("shift", 8 * byte)
                .bind("keys", from)
                .bind("table", table))
        };
        graph.add(launch("count")?)?;
        graph.add(
            scan.instance()
                .name(format!("byte{byte}/scan"))
                .bind("values", table),
        )?;
        graph.add(launch("scatter")?.bind("sorted", to))?;
        // After four passes the keys are back at the port.
        (from, to) = (to, from);
    }
    Ok(graph)
}

#[test]
fn a_check_finds_nothing() -> Result<()> {
    let (mut graph, mut data) = (
        Graph::new(),
        Vec::from_iter((0..4100_u32).map(|i| i.wrapping_mul(0x9E37_79B9))),
    );
    let keys = graph.buffer_from("keys", &data);
    graph.add(radix_sort(data.len())?.instance().bind("keys", keys))?;
    let report = graph.check(keys)?;
    data.sort_unstable();
    assert!(
        report.findings.is_empty() && report.read(keys)? == data,
        "{report}"
    );
    Ok(())
}
