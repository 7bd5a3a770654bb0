//! Conjugate gradients as a graph that loops on the device until it converges.

use bytemuck::{Pod, Zeroable};
use kernelgraph_wgpu::{Buffer, Device, Executable, Graph, Module, Op, Optimize, Result};

use crate::matrix::Matrix;

/// The kernels' workgroup size.
pub const WORKGROUP: usize = 256;

/// When to stop.
#[derive(Clone, Copy)]
pub struct Stop {
    /// The residual's length, as a fraction of the right-hand side's.
    pub tolerance: f32,
    pub max_iterations: u32,
}

/// How the search stands. The fields are described in `solver.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Status {
    pub running: u32,
    pub iterations: u32,
    pub residual: f32,
    pub previous: f32,
    pub goal: f32,
    pub curvature: f32,
}

pub struct Solution {
    pub x: Vec<f32>,
    pub status: Status,
}

/// A compiled solver for `A x = b`.
pub struct Solver {
    pub program: Executable,
    x: Buffer<f32>,
    status: Buffer<Status>,
}

impl Solver {
    pub fn new(
        device: &Device,
        a: &Matrix,
        b: &[f32],
        stop: Stop,
        optimize: Optimize,
    ) -> Result<Self> {
        let mut graph = Graph::new();
        let kernels = graph.named_module("solver.wgsl", include_str!("solver.wgsl"))?;
        let rows = a.rows();
        let row_starts = graph.buffer_from("row_starts", &a.row_starts);
        let entries = graph.buffer_from("entries", &a.entries);
        let b = graph.buffer_from("b", b);
        let [x, r, p, ap] = ["x", "r", "p", "ap"].map(|name| graph.buffer::<f32>(name, rows));
        let status = graph.buffer::<Status>("status", 1);

        // A kernel ignores the bindings that it does not use, so all can be given the same ones.
        let launch = |name| -> Result<Op> {
            let op = kernels.kernel(name)?.threads(rows);
            let op = op.bind("rows", rows).bind("tolerance", stop.tolerance);
            let op = op.bind("row_starts", row_starts).bind("entries", entries);
            let op = op.bind("x", x).bind("r", r).bind("p", p).bind("ap", ap);
            Ok(op.bind("status", status))
        };
        let (p_dot_ap, curvature) = dot(&mut graph, &kernels, "curvature", [p, ap], rows)?;
        let (r_dot_r, residual) = dot(&mut graph, &kernels, "residual", [r, r], rows)?;
        let multiply = vec![launch("multiply")?];
        let advance = vec![launch("advance")?.bind("terms", curvature)];
        let turn = [r_dot_r, vec![launch("turn")?.bind("terms", residual)]].concat();

        graph.add(Op::copy(b, r))?;
        for op in turn.clone() {
            graph.add(op)?;
        }
        let iteration = [multiply, p_dot_ap, advance, turn].concat();
        graph.add(Op::repeat_while(status, stop.max_iterations, iteration))?;

        let program = device
            .compiler()
            .optimize(optimize)
            .compile(&graph, (x, status))?;
        Ok(Self { program, x, status })
    }

    /// Starts from zero, as scratch buffers do on every run.
    pub fn solve(&mut self) -> Result<Solution> {
        self.program.run()?;
        let (x, status) = (self.program.read(self.x), self.program.read(self.status));
        Ok(Solution {
            x: x.wait()?,
            status: status.wait()?[0],
        })
    }
}

/// The nodes that reduce a dot product to at most as many terms as one workgroup can add, and those terms.
fn dot(
    graph: &mut Graph,
    kernels: &Module,
    name: &str,
    [left, right]: [Buffer<f32>; 2],
    rows: usize,
) -> Result<(Vec<Op>, Buffer<f32>)> {
    let len = rows.div_ceil(WORKGROUP);
    let sums = graph.buffer(name, len);
    let products = kernels
        .kernel("partial_dot")?
        .threads(rows)
        .bind("rows", rows);
    let products = products
        .bind("left", left)
        .bind("right", right)
        .bind("sums", sums);
    if len <= WORKGROUP {
        return Ok((vec![products], sums));
    }
    let total = graph.buffer(&format!("{name}/total"), 1);
    Ok((vec![products, Op::sum(sums, total)], total))
}

#[test]
fn a_check_finds_nothing() -> crate::Result<()> {
    let stop = Stop {
        tolerance: 1e-4,
        max_iterations: 100,
    };
    let solver = Solver::new(
        &Device::best()?,
        &Matrix::poisson(17)?,
        &[1.0; 289],
        stop,
        Optimize::On,
    )?;
    let report = solver
        .program
        .plan()
        .graph()
        .check((solver.x, solver.status))?;
    assert!(report.findings.is_empty(), "{report}");
    assert_eq!(report.read(solver.status)?[0].running, 0);
    Ok(())
}
