//! A launch on the interpreter, and its kernel at each stage of compiling.

use std::fmt::Debug;

use bytemuck::Pod;
use kernelgraph_ir::{
    Argument, Bound, InterpretOptions, Kernel, Module, Result, Rounding, Sampler, Target,
    TextureShape, interpret, legalize,
    passes::{KnownWords, bake, remove_dead_code, simplify, specialize},
    print,
};
use kernelgraph_test_kernels::{Program, writers};

/// The name, and the fields `opengl`, `browser` and `caps_loops`, of each target.
const TARGETS: [(&str, [bool; 3]); 4] = [
    ("OpenGL", [true, false, false]),
    ("a native device", [false; 3]),
    ("a browser", [false, true, false]),
    ("lavapipe", [false, false, true]),
];

/// A module with one entry point, and what is bound to its variables.
pub struct Launch {
    pub source: String,
    pub workgroups: [u32; 3],
    pub options: InterpretOptions,
    overrides: Vec<(String, f64)>,
    /// A variable's argument names the memory that has its own index.
    bound: Vec<(&'static str, Argument)>,
    memory: Vec<Vec<u8>>,
}

/// A kernel that must give the same results as the source.
#[derive(Clone)]
pub struct Stage {
    pub name: String,
    pub kernel: Kernel,
    pub arguments: Vec<Argument>,
}

impl From<&Program> for Launch {
    fn from(program: &Program) -> Self {
        let overrides = program.overrides.iter();
        let launch = Self {
            workgroups: [program.workgroups, 1, 1],
            overrides: overrides.map(|it| (it.0.into(), it.1)).collect(),
            ..Self::new(&program.source)
        };
        (program.buffers.iter()).fold(launch, |launch, it| launch.buffer(it.name, &it.words))
    }
}

impl Launch {
    pub fn new(source: &str) -> Self {
        Self {
            source: source.into(),
            workgroups: [1; 3],
            options: InterpretOptions::default(),
            overrides: Vec::new(),
            bound: Vec::new(),
            memory: Vec::new(),
        }
    }

    pub fn workgroups(self, workgroups: [u32; 3]) -> Self {
        Self { workgroups, ..self }
    }

    pub fn bind<T: Pod>(mut self, name: &'static str, argument: Argument, data: &[T]) -> Self {
        self.bound.push((name, argument));
        self.memory.push(bytemuck::cast_slice(data).into());
        self
    }

    pub fn buffer<T: Pod>(self, name: &'static str, data: &[T]) -> Self {
        let (memory, range) = (self.memory.len(), 0..size_of_val(data) as u64);
        self.bind(name, Argument::Buffer { memory, range }, data)
    }

    pub fn texture<T: Pod>(self, name: &'static str, shape: TextureShape, data: &[T]) -> Self {
        let argument = Argument::Texture {
            memory: self.memory.len(),
            shape,
            levels: 0..shape.mip_levels,
        };
        self.bind(name, argument, data)
    }

    pub fn sampler(self, name: &'static str, sampler: Sampler) -> Self {
        self.bind::<u8>(name, Argument::Sampler(sampler), &[])
    }

    fn position(&self, name: &str) -> usize {
        let found = self.bound.iter().position(|it| it.0 == name);
        found.unwrap_or_else(|| panic!("nothing is bound to `{name}`"))
    }

    pub fn lowered(&self) -> Stage {
        let (module, kernel) = read(&self.source, &self.overrides);
        let bindings = module.interface(0).bindings.iter();
        let arguments = bindings.map(|it| self.bound[self.position(&it.name)].1.clone());
        Stage {
            name: "lowering".into(),
            kernel,
            arguments: arguments.collect(),
        }
    }

    /// The kernel as it is lowered, after each pass, and after legalising and printing for each target.
    ///
    /// Half of the targets get the optimised kernel. `turn` chooses which half, and which words are baked.
    pub fn stages(&self, turn: usize) -> Vec<Stage> {
        let mut stages = self.optimized(turn);
        let ends = [stages[0].clone(), stages[stages.len() - 1].clone()];
        for target in 0..TARGETS.len() {
            stages.extend(self.printed(&ends[(turn + target) % 2], target));
        }
        stages
    }

    /// The kernel as it is lowered, and after each pass.
    pub fn optimized(&self, turn: usize) -> Vec<Stage> {
        let lowered = self.lowered();
        let pruned = lowered.then("removing dead code", remove_dead_code(&lowered.kernel));
        let simple = lowered.then("simplifying", simplify(&lowered.kernel));
        let baked = bake(&simple.kernel, &self.known_words(&simple, turn));
        let baked = baked.map(|(kernel, _)| simple.then("baking", kernel));
        let again = (baked.as_ref()).map(|it| it.then("simplifying", simplify(&it.kernel)));
        let special = specialize(&simple.kernel, self.workgroups, &self.bound(&simple, turn));
        let special = special.map(|kernel| simple.then("specialising", kernel));
        let stages = [lowered, pruned, simple].into_iter();
        stages.chain(special).chain(baked).chain(again).collect()
    }

    /// What each binding is given.
    fn bound(&self, stage: &Stage, turn: usize) -> Vec<Bound> {
        let pairs = stage.arguments.iter().zip(self.known_words(stage, turn));
        let bound = pairs.map(|(argument, words)| match argument {
            Argument::Buffer { range, .. } => Bound::Buffer(range.end - range.start, words),
            Argument::Texture { shape, .. } => Bound::Texture(*shape, Rounding::ToNearest),
            Argument::Sampler(_) => Bound::Sampler,
        });
        bound.collect()
    }

    /// Most words of each buffer that the kernel cannot write.
    fn known_words(&self, stage: &Stage, turn: usize) -> Vec<KnownWords> {
        let pairs = stage.kernel.bindings.iter().zip(&stage.arguments);
        let known = pairs.map(|(&binding, argument)| match argument {
            Argument::Buffer { memory, range } if !stage.kernel[binding].is_writable() => {
                let bytes = &self.memory[*memory][range.start as usize..range.end as usize];
                let words = bytes.as_chunks().0.iter().zip(turn..);
                let known = words.map(|(&word, at)| (at % 5 != 4).then_some(word));
                known.map(|word| word.map(u32::from_le_bytes)).collect()
            }
            _ => Vec::new(),
        });
        known.collect()
    }

    /// A kernel legalised for one of the targets, and its text read back. naga must take that text too.
    pub fn printed(&self, stage: &Stage, target: usize) -> [Stage; 2] {
        let (name, [opengl, browser, caps_loops]) = TARGETS[target % TARGETS.len()];
        let target = Target {
            opengl,
            browser,
            caps_loops,
        };
        let kernel = self.checked(stage, legalize(&stage.kernel, target));
        let mut legal = stage.then(&format!("legalising for {name}"), kernel);
        let (memory, range) = (self.memory.len(), 0..4);
        let report = Argument::Buffer { memory, range };
        legal.arguments.resize(legal.kernel.bindings.len(), report);

        let text = print(&legal.kernel, target).source;
        let (module, kernel) = read(&text, &[]);
        // naga lacks some of what a browser is given for optional features, such as the bitcasts of `f16`.
        if (!browser || module.features().is_empty())
            && let Err(error) = writers::check(&text)
        {
            panic!("{}\n{text}\nafter {}: {error}", self.source, legal.name);
        }
        let mut reread = legal.then("printing", kernel);
        let used = module.interface(0).bindings.iter();
        let arguments = used.map(|it| legal.arguments[it.binding as usize].clone());
        reread.arguments = arguments.collect();
        [legal, reread]
    }

    pub fn try_run(&self, stage: &Stage) -> Result<Vec<Vec<u8>>> {
        let mut memory = self.memory.clone();
        memory.push(vec![0; 4]);
        let (kernel, arguments) = (&stage.kernel, &stage.arguments);
        interpret(
            kernel,
            self.workgroups,
            arguments,
            &mut memory,
            self.options,
        )?;
        assert_eq!(memory.pop(), Some(vec![0; 4]), "no loop was cut short");
        Ok(memory)
    }

    /// The contents of everything that is bound, after a run.
    pub fn run(&self, stage: &Stage) -> Vec<Vec<u8>> {
        self.checked(stage, self.try_run(stage))
    }

    /// The contents of one variable, after a run.
    pub fn result<T: Pod>(&self, stage: &Stage, name: &str) -> Vec<T> {
        bytemuck::pod_collect_to_vec(&self.run(stage)[self.position(name)])
    }

    /// Checks the contents of a variable after a run, at every stage.
    #[track_caller]
    pub fn expect<T: Pod + PartialEq + Debug>(&self, name: &str, expected: &[T]) {
        for stage in [0, 1].into_iter().flat_map(|turn| self.stages(turn)) {
            let (found, kernel) = (self.result::<T>(&stage, name), &stage.kernel);
            assert_eq!(found, expected, "after {}:\n{kernel}", stage.name);
        }
    }

    fn checked<T>(&self, stage: &Stage, result: Result<T>) -> T {
        let (source, name) = (&self.source, &stage.name);
        result.unwrap_or_else(|error| panic!("{source}\n{}\nafter {name}: {error}", stage.kernel))
    }
}

impl Stage {
    fn then(&self, step: &str, kernel: Kernel) -> Self {
        Self {
            name: format!("{}, {step}", self.name),
            kernel,
            arguments: self.arguments.clone(),
        }
    }
}

fn read(source: &str, overrides: &[(String, f64)]) -> (Module, Kernel) {
    let read = Module::parse(source).and_then(|it| Ok((it.lower(0, overrides)?, it)));
    match read {
        Ok((kernel, module)) => (module, kernel),
        Err(error) => panic!("{source}\n{}", error.render("test.wgsl", source)),
    }
}
