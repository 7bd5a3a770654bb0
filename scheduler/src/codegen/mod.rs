//! Writes the WGSL of a kernel that does the work of several launches.
//!
//! The schedule decides everything and describes it as a [`Program`]. Each launch becomes a function,
//! copied from naga's IR with its buffer accesses redirected, and one entry point calls them in turn.

mod arithmetic;
mod declarations;
mod entry;
mod expressions;
mod registers;
mod statements;

use std::rc::Rc;

use naga::{GlobalVariable, Handle};

use crate::analysis::{Entry, Footprint};

pub(crate) use declarations::type_signature;

/// The name of a generated kernel's entry point.
pub(crate) const ENTRY_POINT: &str = "main";
/// The invocations that each thread of a spread branch runs.
pub(crate) const PARTS: u32 = 4;

/// A generated kernel. Binding `n` is `@group(0) @binding(n)`; the table, if any, comes last.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Program<'a> {
    pub workgroup_size: [u32; 3],
    pub bindings: Vec<Binding<'a>>,
    /// The columns of the one uniform that holds every value and offset, in order.
    pub table: Vec<Column<'a>>,
    /// Laid side by side along the x axis of the dispatch.
    pub branches: Vec<Branch<'a>>,
}

/// A variable of one of the user's kernels, which stands for its type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Like<'a> {
    pub entry: Entry<'a>,
    pub global: Handle<GlobalVariable>,
}

impl Like<'_> {
    /// The size of the variable's type.
    pub fn size(self) -> u32 {
        let module = self.entry.module;
        module.types[module.global_variables[self.global].ty]
            .inner
            .size(module.to_ctx())
    }
}

/// The element type of an array that several kernels use.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Element<'a> {
    /// An array of such elements.
    pub like: Like<'a>,
    /// Whether the kernels disagree on the scalar type, so that it is held as `u32` bits.
    pub as_bits: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Binding<'a> {
    /// Declared as the user's variable is, but for a storage buffer's access.
    Same { like: Like<'a>, writable: bool },
    /// An array in which [`Window`]s lie.
    Array {
        element: Element<'a>,
        writable: bool,
    },
}

/// One value for each lane or turn. Each takes a whole number of 16-byte cells.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Column<'a> {
    /// The type of the values, or `None` for `u32`.
    pub like: Option<Like<'a>>,
    /// 1 if all lanes share their values.
    pub lanes: u32,
    /// 1 if all turns share their values.
    pub turns: u32,
}

/// Part of a [`Binding::Array`], in elements.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Window {
    pub binding: usize,
    /// The column that holds its start, unless that is 0.
    pub start: Option<usize>,
    pub len: u32,
}

/// Code that `lanes` groups of workgroups run, each on its own data.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Branch<'a> {
    pub lanes: u32,
    /// Workgroups along x in one lane; `None` if the dispatch has only this lane.
    pub width: Option<u32>,
    pub registers: Vec<Register<'a>>,
    pub runs: Vec<Run<'a>>,
    /// Whether a barrier parts each stage from the next.
    pub barriers: bool,
    /// The axis along which each workgroup does the work of [`PARTS`] neighbours in turn. It loads
    /// the registers of all of them first.
    pub spread: Option<usize>,
}

/// An invocation's own element of an array, held in a variable.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Register<'a> {
    pub element: Element<'a>,
    /// `None` if the array needs no memory.
    pub home: Option<Home>,
}

/// Where a register is loaded from and stored to.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Home {
    pub window: Window,
    pub footprint: Rc<Footprint>,
    pub stride: u32,
    pub load: bool,
    pub store: bool,
}

/// Stages that are run `turns` times over.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Run<'a> {
    pub stages: Vec<Stage<'a>>,
    pub turns: u32,
}

/// One launch.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Stage<'a> {
    pub entry: Entry<'a>,
    pub placement: Placement,
    /// The launch's own workgroups, on the axes where they are not counted at run time.
    pub workgroups: [Option<u32>; 3],
    pub redirects: Vec<Redirect>,
    /// The registers that start from zero here.
    pub fresh: Vec<usize>,
}

/// Which threads of the generated kernel run a launch's invocations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Placement {
    /// Every thread runs the invocation with its global id.
    Everywhere,
    /// The same, in the launch's own workgroups only; the workgroup size is the launch's.
    Workgroups,
    /// The same, within the launch's own threads only.
    Threads,
    /// The first thread of workgroup `i` runs invocation `i`.
    FirstThreads,
    /// The threads of the only workgroup share the invocations between them.
    Folded,
}

/// What a variable with a binding has become.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Redirect {
    pub global: Handle<GlobalVariable>,
    pub source: Source,
    /// Whether every index into it is proved to be in bounds.
    pub in_bounds: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    /// A [`Binding::Same`].
    Binding(usize),
    Window(Window),
    /// One of the branch's registers, for an array of `len` elements.
    Register {
        register: usize,
        len: u32,
    },
    Column(usize),
}

impl<'a> Program<'a> {
    /// One kernel by itself, for any grid. Binding `n` is `globals[n]`.
    pub fn copy_of(entry: Entry<'a>, globals: &[Handle<GlobalVariable>]) -> Self {
        let bindings = globals.iter().map(|&global| {
            let access = entry.module.global_variables[global].space.access();
            Binding::Same {
                like: Like { entry, global },
                writable: access.contains(naga::StorageAccess::STORE),
            }
        });
        let redirects = globals
            .iter()
            .enumerate()
            .map(|(binding, &global)| Redirect {
                global,
                source: Source::Binding(binding),
                in_bounds: false,
            });
        let stages = vec![Stage {
            entry,
            placement: Placement::Everywhere,
            workgroups: [None; 3],
            redirects: redirects.collect(),
            fresh: Vec::new(),
        }];
        Self {
            workgroup_size: entry.workgroup_size(),
            bindings: bindings.collect(),
            table: Vec::new(),
            branches: vec![Branch {
                lanes: 1,
                width: None,
                registers: Vec::new(),
                runs: vec![Run { stages, turns: 1 }],
                barriers: false,
                spread: None,
            }],
        }
    }

    /// The stages as written out: one that is in a loop, or in several lanes, counts once.
    pub fn stages(&self) -> impl Iterator<Item = &Stage<'a>> {
        self.branches
            .iter()
            .flat_map(|branch| &branch.runs)
            .flat_map(|run| &run.stages)
    }

    /// With `for_opengl`, it spells out the arithmetic that WGSL defines and GLSL does not.
    pub fn to_wgsl(&self, for_opengl: bool) -> String {
        entry::write(self, for_opengl)
    }
}

/// Lines of code, indented by their braces.
#[derive(Default)]
struct Code {
    text: String,
    depth: usize,
}

impl Code {
    fn line(&mut self, line: impl AsRef<str>) {
        let line = line.as_ref();
        self.depth -= usize::from(line.starts_with('}'));
        self.text
            .extend(std::iter::repeat_n("    ", self.depth).chain([line, "\n"]));
        self.depth += usize::from(line.ends_with('{'));
    }
}
