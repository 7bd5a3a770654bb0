//! A random program as plain data: a graph, and a script of calls to make on it.

use std::{fmt, ops::Range};

use kernelgraph_wgpu::{Device, Lifetime};

/// Every texture is this wide and high. Its rows need padding in a copy.
pub const TEXTURE: [usize; 2] = [13, 5];
pub const TEXELS: usize = TEXTURE[0] * TEXTURE[1];
/// The greatest value of each count: one of threads, one of iterations.
pub const COUNT_LIMITS: [u32; 2] = [256, 3];
pub const FIRST_COUNTS: [u32; 2] = [100, 2];
pub const FIRST_PARAMETERS: [u32; 2] = [7, 90];

#[derive(Clone, Debug, Default)]
pub struct Spec {
    pub resources: Vec<Memory>,
    /// The top-level nodes of each phase.
    pub phases: Vec<Vec<Node>>,
    /// Explicit edges between node numbers. Those that close a cycle are refused, which must do no harm.
    pub edges: Vec<(usize, usize)>,
    pub outputs: Vec<usize>,
    pub script: Vec<Call>,
    /// What to spread it over, if its nodes have places.
    pub devices: Vec<Device>,
}

/// A buffer or a texture of `u32`s.
#[derive(Clone, Debug)]
pub struct Memory {
    pub role: Role,
    pub len: usize,
    pub lifetime: Lifetime,
    /// What its first contents are made from, if it has any.
    pub seed: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Data,
    /// Holds workgroup counts at words 1 and 5: up to 3 along x, and 0 or 1 along y and z.
    Control,
    Texture,
    /// What a probe gives. It is not declared.
    Probe,
}

/// Some words of a resource.
#[derive(Clone)]
pub struct Span {
    pub resource: usize,
    pub words: Range<usize>,
}

impl fmt::Debug for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "r{}[{:?}]", self.resource, self.words)
    }
}

#[derive(Clone, Debug)]
pub struct Node {
    pub number: usize,
    pub work: Work,
    pub keep: bool,
    pub place: Place,
    /// For a loop with an index, how many blocks are around it.
    pub index: Option<usize>,
    /// The resource to probe just after this node, and the one that stands for the probe.
    pub probe: Option<(usize, usize)>,
}

#[derive(Clone, Copy, Debug)]
pub enum Place {
    Anywhere,
    Device(usize),
    Host,
}

#[derive(Clone, Debug)]
pub enum Work {
    Launch(Launch),
    Clear(Span),
    Copy(Span, Span),
    Swap(Span, Span),
    /// With its operands, of which the first is as long as any that goes item by item, and its count.
    Primitive(Primitive, Vec<Span>, Option<Size>),
    Block(Block, Vec<Node>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    Sum,
    Scan,
    Compact,
    Sort,
}

#[derive(Clone, Debug)]
pub enum Block {
    Repeat(Number),
    While(Span, Number),
    If(Span),
    /// The body as a subgraph, with a port for each resource that it uses.
    Instance,
}

#[derive(Clone, Debug)]
pub struct Launch {
    pub kernel: Kernel,
    pub size: Size,
    pub inputs: Vec<Span>,
    pub output: Span,
    pub k: Number,
    pub promises_whole: bool,
}

#[derive(Clone, Debug)]
pub enum Size {
    Threads(Number),
    Indirect(Span),
}

#[derive(Clone, Copy, Debug)]
pub enum Number {
    Constant(u32),
    Parameter(usize),
    Count(usize),
    /// Half of a count, rounded up.
    Half(usize),
    /// The index of the loop that has this many blocks around it.
    Index(usize),
}

/// An entry point of `kernels.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    Fill,
    Unguarded,
    Zip,
    Update,
    Accumulate,
    Gather,
    Sparse,
    Prefix,
    Peek,
    Tally,
    Reduce,
    Decide,
    CountDown,
    Paint,
    Scan,
}

impl Kernel {
    /// Its entry point, the bindings that it only reads, and the one that it writes.
    pub fn signature(self) -> (&'static str, &'static [&'static str], &'static str) {
        match self {
            Self::Fill => ("fill", &[], "out"),
            Self::Unguarded => ("unguarded", &["a"], "out"),
            Self::Zip => ("zip", &["a", "b"], "out"),
            Self::Update => ("update", &[], "out"),
            Self::Accumulate => ("accumulate", &["a"], "out"),
            Self::Gather => ("gather", &["a"], "out"),
            Self::Sparse => ("sparse", &["a"], "out"),
            Self::Prefix => ("prefix", &[], "out"),
            Self::Peek => ("peek", &["unwritten"], "out"),
            Self::Tally => ("tally", &["a"], "counters"),
            Self::Reduce => ("reduce", &["a"], "out"),
            Self::Decide => ("decide", &["a"], "out"),
            Self::CountDown => ("count_down", &[], "out"),
            Self::Paint => ("paint", &["a"], "canvas"),
            Self::Scan => ("scan", &["image"], "out"),
        }
    }

    pub fn workgroup_size(self) -> u32 {
        match self {
            Self::Decide | Self::CountDown => 1,
            Self::Update => 32,
            _ => 64,
        }
    }
}

/// A call on the executables. Nothing waits until the script ends.
#[derive(Clone, Debug)]
pub enum Call {
    /// Runs a phase, and reads every output.
    Run(usize),
    /// Writes words made from a seed.
    Write(Span, u32),
    Read(Span),
    SetParameter(usize, u32),
    SetCount(usize, u32),
    Swap(usize, usize),
}

impl Spec {
    pub fn whole(&self, resource: usize) -> Span {
        Span {
            resource,
            words: 0..self.resources[resource].len,
        }
    }
}

impl Memory {
    /// `len` words that suit this resource. Some are 0, so that flags go both ways.
    pub fn words(&self, seed: u32, len: usize) -> Vec<u32> {
        let word = |index: u32| {
            let mixed = (index + seed).wrapping_mul(0x9e37_79b9).rotate_left(9);
            match self.role {
                Role::Control => u32::from(!mixed.is_multiple_of(4)),
                _ if mixed.is_multiple_of(5) => 0,
                _ => mixed,
            }
        };
        (0..len as u32).map(word).collect()
    }
}

impl Node {
    pub fn name(&self) -> String {
        format!("n{}", self.number)
    }

    pub fn body(&self) -> &[Node] {
        match &self.work {
            Work::Block(_, body) => body,
            _ => &[],
        }
    }

    /// This node and all within it, in program order.
    pub fn subtree(&self) -> Vec<&Node> {
        let inner = self.body().iter().flat_map(Node::subtree);
        [self].into_iter().chain(inner).collect()
    }

    /// What the node itself uses, and whether it writes it.
    pub fn uses(&self) -> Vec<(&Span, bool)> {
        match &self.work {
            Work::Launch(launch) => {
                let counts = match &launch.size {
                    Size::Indirect(counts) => Some(counts),
                    Size::Threads(_) => None,
                };
                let reads = launch.inputs.iter().chain(counts).map(|span| (span, false));
                reads.chain([(&launch.output, true)]).collect()
            }
            Work::Clear(target) => vec![(target, true)],
            Work::Copy(from, to) => vec![(from, false), (to, true)],
            Work::Swap(a, b) => vec![(a, true), (b, true)],
            Work::Primitive(kind, operands, count) => {
                let reads = match kind {
                    Primitive::Sort => 0,
                    Primitive::Sum | Primitive::Scan => 1,
                    Primitive::Compact => 2,
                };
                let count = match count {
                    Some(Size::Indirect(word)) => Some((word, false)),
                    _ => None,
                };
                operands
                    .iter()
                    .enumerate()
                    .map(|(at, span)| (span, at >= reads))
                    .chain(count)
                    .collect()
            }
            Work::Block(Block::While(flag, _) | Block::If(flag), _) => vec![(flag, false)],
            Work::Block(..) => Vec::new(),
        }
    }
}
