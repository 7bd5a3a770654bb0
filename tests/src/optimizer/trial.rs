//! A graph with its right answers, run with and without the optimiser.

use kernelgraph_wgpu::{
    Buffer, Device, Executable, Graph, Kernel, Op, Optimize,
    internal::{Choice, Recipe, RewriteLevel},
};

/// Threads in most launches: too many to fold into one workgroup.
pub const N: u32 = 2048;

/// What every test kernel can use, beside its own declarations.
const PRELUDE: &str = "\
@group(0) @binding(0) var<storage> a: array<u32>;
@group(0) @binding(1) var<storage> b: array<u32>;
@group(0) @binding(2) var<storage, read_write> o: array<u32>;
@group(0) @binding(3) var<uniform> k: u32;";

/// A recipe that makes these choices wherever it can, and otherwise restructures nothing.
pub fn everywhere(graph: &Graph, choices: &[Choice]) -> Recipe {
    let none = [
        Choice::Inline(false),
        Choice::Tiles(None),
        Choice::Mapping(None),
    ];
    (none.iter().chain(choices)).fold(Recipe::DEFAULT, |recipe, &choice| {
        recipe.everywhere(graph.data(), || choice)
    })
}

#[derive(Default)]
pub struct Trial {
    pub graph: Graph,
    expected: Vec<(Buffer<u32>, Vec<u32>)>,
    buffers: usize,
}

impl Trial {
    fn name(&mut self) -> String {
        self.buffers += 1;
        format!("buffer{}", self.buffers - 1)
    }

    pub fn data(&mut self, values: impl IntoIterator<Item = u32>) -> Buffer<u32> {
        let name = self.name();
        self.graph
            .buffer_from(&name, &values.into_iter().collect::<Vec<_>>())
    }

    pub fn scratch(&mut self, len: u32) -> Buffer<u32> {
        let name = self.name();
        self.graph.buffer(&name, len as usize)
    }

    /// A kernel in workgroups of 64, whose body can use `i`, `id`, `group`, `groups` and `thread`.
    pub fn kernel(&mut self, body: &str) -> Kernel {
        self.kernel_with("", "64", body)
    }

    /// The body is on line 10, if `declarations` is one line.
    pub fn kernel_with(&mut self, declarations: &str, size: &str, body: &str) -> Kernel {
        let inputs = [
            ("group.", ", @builtin(workgroup_id) group: vec3u"),
            ("groups.", ", @builtin(num_workgroups) groups: vec3u"),
            ("thread", ", @builtin(local_invocation_index) thread: u32"),
        ];
        let inputs: String = inputs
            .into_iter()
            .filter(|input| body.contains(input.0))
            .map(|input| input.1)
            .collect();
        let source = format!(
            "{PRELUDE}\n{declarations}\n\n@compute @workgroup_size({size})\n\
             fn main(@builtin(global_invocation_id) id: vec3u{inputs}) {{\nlet i = id.x;\n{body}\n}}"
        );
        let module = self
            .graph
            .module(&source)
            .unwrap_or_else(|error| panic!("{error}\n{source}"));
        module.kernel("main").unwrap()
    }

    pub fn add(&mut self, op: Op) {
        self.graph.add(op).unwrap();
    }

    /// Adds a launch of `N` threads from `a` to a new buffer `o`, and returns that.
    pub fn map(&mut self, a: Buffer<u32>, body: &str) -> Buffer<u32> {
        let (kernel, o) = (self.kernel(body), self.scratch(N));
        self.add(kernel.threads(N).bind("a", a).bind("o", o));
        o
    }

    pub fn expect(&mut self, buffer: Buffer<u32>, len: u32, value: impl Fn(u32) -> u32) {
        self.expected.push((buffer, (0..len).map(value).collect()));
    }

    /// Compiles with fusing and batching alone, so that a test sees just what those do.
    pub fn compile(&self, device: &Device, optimize: Optimize) -> Executable {
        let outputs: Vec<_> = self.expected.iter().map(|expected| expected.0).collect();
        device
            .compiler()
            .optimize(optimize)
            .recipe(Recipe::of(RewriteLevel::Fused))
            .compile(&self.graph, outputs)
            .unwrap()
    }

    /// Compares each output with its right answer.
    pub async fn verify(&self, program: &mut Executable) {
        for (index, (buffer, expected)) in self.expected.iter().enumerate() {
            let found = program.read(*buffer).await.unwrap();
            if found != *expected {
                let at = found
                    .iter()
                    .zip(expected)
                    .position(|(a, b)| a != b)
                    .expect("equal lengths");
                panic!(
                    "output {index}[{at}] is {}, not {}\n{}",
                    found[at],
                    expected[at],
                    program.rewrites()
                );
            }
        }
        // Some kernels stray on purpose. Any other warning would be of a rewrite that failed.
        let warnings = program.warnings();
        assert!(
            warnings.iter().all(|it| it.contains("is out of bounds")),
            "{warnings:?}"
        );
    }

    /// Runs as written, by default, and with fusing and batching alone, which must take just so many dispatches.
    pub async fn check(&self, device: &Device, dispatches: usize) -> Executable {
        let mut programs =
            [Optimize::Off, Optimize::On].map(|optimize| self.compile(device, optimize));
        for program in &mut programs {
            program.run().unwrap();
            self.verify(program).await;
        }
        self.check_default(device).await;
        let [_, optimised] = programs;
        assert_eq!(
            optimised.stats().dispatches,
            dispatches as u64,
            "{}",
            optimised.rewrites()
        );
        optimised
    }

    /// Runs with the default choices, and returns that program.
    pub async fn check_default(&self, device: &Device) -> Executable {
        self.check_recipe(device, Recipe::DEFAULT).await
    }

    pub fn compile_with(&self, device: &Device, recipe: Recipe) -> Executable {
        let outputs: Vec<_> = self.expected.iter().map(|expected| expected.0).collect();
        let compiler = device.compiler().recipe(recipe);
        compiler.compile(&self.graph, outputs).unwrap()
    }

    async fn check_recipe(&self, device: &Device, recipe: Recipe) -> Executable {
        let mut program = self.compile_with(device, recipe);
        program.run().unwrap();
        self.verify(&mut program).await;
        program
    }

    /// Runs with these choices made everywhere, and returns the report of what was done.
    pub async fn check_with(&self, device: &Device, choices: &[Choice]) -> String {
        let program = self
            .check_recipe(device, everywhere(&self.graph, choices))
            .await;
        program.rewrites().to_string()
    }

    /// The same for nodes that must stay apart, for a reason with these words in it.
    pub async fn check_apart(&self, device: &Device, dispatches: usize, words: &str) {
        let rewrites = self.check(device, dispatches).await.rewrites().to_string();
        assert!(rewrites.contains(words), "{rewrites}");
    }
}
