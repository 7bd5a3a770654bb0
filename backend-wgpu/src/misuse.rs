//! Mistakes that the compiler catches. Each stands beside the line that it should have been, which must compile.

macro_rules! misuse {
    ($(#[$doc:meta])* $name:ident: $right:literal, not $wrong:literal) => {
        $(#[$doc])*
        #[doc = misuse!(@example "no_run", $right)]
        #[doc = misuse!(@example "compile_fail", $wrong)]
        struct $name;
    };
    (@example $mode:literal, $line:literal) => {
        concat!(
            "```", $mode, "\n#![deny(unused_must_use)]\nuse kernelgraph_wgpu::*;\nlet mut graph = Graph::new();\n",
            "let (kernel, x) = (graph.kernel(\"main\")?, graph.buffer_from(\"x\", &[1.0f32]));\n",
            "let mut program = Device::best()?.compile(&graph, x)?;\n",
            $line, "\nOk::<(), Error>(())\n```"
        )
    };
}

misuse! {
    /// Data of another type than the buffer's.
    WrongElement: "program.write(x, &[1.0f32])?;", not "program.write(x, &[1u32])?;"
}
misuse! {
    /// A host task that writes what it declared as a read.
    UndeclaredWrite: "graph.add(Op::host((), x, |(), x, _| Ok(x.fill(0.0))))?;",
    not "graph.add(Op::host(x, (), |x, (), _| Ok(x.fill(0.0))))?;"
}
misuse! {
    /// A node that is described and never added.
    NeverAdded: "graph.add(kernel.threads(1))?;", not "kernel.threads(1);"
}
misuse! {
    /// A grid with four axes.
    FourAxes: "graph.add(kernel.threads([1, 2, 3]))?;", not "graph.add(kernel.threads([1, 2, 3, 4]))?;"
}
misuse! {
    /// Part of a buffer as an output.
    RangeAsOutput: "graph.plan(x)?;", not "graph.plan(x.range(..1))?;"
}
