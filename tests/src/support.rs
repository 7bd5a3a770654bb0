//! What the tests share: a graph with the kernels of `ops.wgsl`, and a way to expect an error.

use kernelgraph_wgpu::{
    Binding, Buffer, Device, ErrorKind, Executable, Graph, Grid, Kernel, Op, Result,
};

/// The source of the shared kernels.
pub const OPS: &str = include_str!("ops.wgsl");

/// Describes launches of the shared kernels. Those with no grid have one workgroup of 64 threads.
#[derive(Clone)]
pub struct Ops(kernelgraph_wgpu::Module);

/// An empty graph with the shared kernels loaded.
pub fn graph() -> (Graph, Ops) {
    let mut graph = Graph::new();
    let module = graph.named_module("ops.wgsl", OPS).unwrap();
    (graph, Ops(module))
}

/// Anything that can be bound.
pub trait Bound: Into<Binding> {}
impl<T: Into<Binding>> Bound for T {}

impl Ops {
    /// One of the shared kernels.
    pub fn kernel(&self, name: &str) -> Kernel {
        self.0.kernel(name).unwrap()
    }

    fn writing(&self, name: &str, output: impl Bound) -> Op {
        self.kernel(name).workgroups(1).bind("output", output)
    }

    /// `output[i] = value`
    pub fn fill(&self, output: impl Bound, value: impl Bound) -> Op {
        self.writing("fill", output).bind("value", value)
    }

    /// `output[i] = input[i] * value`
    pub fn scale(&self, input: impl Bound, value: impl Bound, output: impl Bound) -> Op {
        let op = self.writing("scale", output);
        op.bind("input", input).bind("value", value)
    }

    /// `output[i] = input[i] + other[i]`
    pub fn add(&self, input: impl Bound, other: impl Bound, output: impl Bound) -> Op {
        let op = self.writing("add", output);
        op.bind("input", input).bind("other", other)
    }

    /// `output[i] += value`
    pub fn increase(&self, output: impl Bound, value: impl Bound) -> Op {
        self.writing("increase", output).bind("value", value)
    }

    /// `output[index] = index + 10`
    pub fn mark(&self, output: impl Bound, index: u32) -> Op {
        self.writing("mark", output).bind("value", index)
    }

    /// `output[0]` is the sum of `input`.
    pub fn sum(&self, input: impl Bound, output: impl Bound) -> Op {
        self.writing("sum", output).bind("input", input)
    }

    /// `output[0] = input[0]`, with `input` bound to a `read_write` variable.
    pub fn peek(&self, input: impl Bound, output: impl Bound) -> Op {
        self.writing("peek", output).bind("unwritten", input)
    }

    /// Adds the number of threads that run, in workgroups of 4, to `counter`.
    pub fn tally(&self, threads: impl Into<Grid>, counter: impl Bound) -> Op {
        let op = self.kernel("tally").threads(threads);
        op.bind("counter", counter)
    }

    /// Takes 1 from `flag[0]`, down to 0.
    pub fn count_down(&self, flag: impl Bound) -> Op {
        self.writing("count_down", flag)
    }
}

/// Runs once more, and reads a buffer.
pub async fn next<T: bytemuck::Pod + Send>(
    program: &mut Executable,
    output: Buffer<T>,
) -> Result<Vec<T>> {
    program.run()?;
    program.read(output).await
}

/// Compiles for one output, runs once, and reads it.
pub async fn evaluate<T: bytemuck::Pod + Send>(
    device: &Device,
    graph: &Graph,
    output: Buffer<T>,
) -> Result<Vec<T>> {
    next(&mut device.compile(graph, output)?, output).await
}

/// Asserts that `result` is an error of this kind, whose message has all of `words`.
#[track_caller]
pub fn assert_error<T>(result: Result<T>, kind: ErrorKind, words: &[&str]) {
    let Err(error) = result else {
        panic!("expected a {kind:?} error with {words:?}, and got none");
    };
    let message = error.to_string();
    assert_eq!(error.kind(), kind, "{message}");
    for word in words {
        assert!(message.contains(word), "`{word}` is not in: {message}");
    }
}
