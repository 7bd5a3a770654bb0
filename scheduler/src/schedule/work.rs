//! The form that the scheduling passes rewrite: waves of work over resources, with no memory yet.

use std::sync::Arc;

use slotmap::SlotMap;
use smallvec::SmallVec;

use super::explain::Rewriting;
use crate::{
    graph::{
        Amount, Argument, Control, Coverage, LaidOut, Lifetime, NodeKey, Primitive, ResourceDef,
        ResourceKey, Shape, Slice, Use, Workgroups,
    },
    shader::KernelCode,
};

/// Work in groups. All of a wave may run at once, and each wave follows the one before.
pub(crate) type Waves = Vec<Vec<Work>>;

/// The user's nodes that some work stands for. Work that the scheduler adds may have none.
pub type Nodes = SmallVec<[NodeKey; 2]>;

/// The graph's resources under their own keys, and the temporaries that passes add.
pub type Resources = SlotMap<ResourceKey, ResourceDef>;

#[derive(Clone, Debug)]
pub(crate) enum Work {
    Launch(Call),
    /// Sets each word of a slice. After the `gate` pass, only zeros into a buffer are left.
    Fill {
        target: Slice,
        word: u32,
        nodes: Nodes,
    },
    /// After the `gate` pass, only copies between two buffers or two textures are left.
    Copy {
        from: Slice,
        to: Slice,
        nodes: Nodes,
    },
    /// Two whole resources change places. After the `swaps` pass, only those that need no copy are left.
    Swap([Slice; 2], Nodes),
    /// The `primitives` pass turns it into launches.
    Primitive(Box<Primitive>, NodeKey),
    /// Made by the `gate` pass.
    Texels(TexelCopy, Nodes),
    /// After the `gate` pass, the body gates itself, and the flag only tells the host when it can stop.
    Block {
        control: Control,
        body: Waves,
        node: NodeKey,
    },
}

/// A launch of a user's kernel, a generated one or a built-in one.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub kernel: Arc<KernelCode>,
    pub workgroups: Workgroups,
    /// One for each of the kernel's bindings.
    pub arguments: Box<[Argument]>,
    pub nodes: Nodes,
    /// The most loop turns of one thread, if every loop that it can reach is proved to end.
    pub most_turns: Option<u64>,
    /// Present for a generated kernel.
    pub indirection: Option<Box<Indirection>>,
    /// What the optimiser did, if it made the kernel.
    pub rewriting: Option<Arc<Rewriting>>,
}

impl Call {
    /// Calls `visit` with each slice that it uses, and how.
    pub fn uses(&self, mut visit: impl FnMut(Use)) {
        match &self.indirection {
            Some(generated) => generated.uses.iter().copied().for_each(&mut visit),
            None => Use::of_arguments(&self.kernel.bindings, &self.arguments).for_each(&mut visit),
        }
        self.workgroups.counts_use().into_iter().for_each(visit);
    }

    /// Whether it reaches its resources through offsets that only the `memory` pass knows.
    pub fn binds_packs(&self) -> bool {
        self.indirection
            .as_ref()
            .is_some_and(|it| !it.starts.is_empty())
    }

    /// The position of the argument that is just this slice.
    pub fn position(&self, slice: Slice) -> Option<usize> {
        (self.arguments.iter())
            .position(|it| matches!(*it, Argument::Slice(own, _) if own == slice))
    }

    /// Its arguments, each with how much it is known to overwrite. It must bind no pack.
    pub fn direct_arguments(&self) -> impl Iterator<Item = Argument> {
        self.arguments
            .iter()
            .map(|argument| match (argument, &self.indirection) {
                (&Argument::Slice(slice, _), Some(generated)) => {
                    let used = generated.uses.iter().find(|used| used.slice == slice);
                    Argument::Slice(slice, used.map_or(Coverage::Partial, |used| used.coverage))
                }
                _ => argument.clone(),
            })
    }
}

/// How a generated kernel, which may bind whole packs, gets at the resources.
#[derive(Clone, Debug)]
pub(crate) struct Indirection {
    /// What it really uses.
    pub uses: Vec<Use>,
    /// The argument that holds its values and its `starts`, until the `memory` pass fills those in.
    pub table: Arc<LaidOut>,
    pub starts: Vec<Start>,
}

/// The word at byte `at` of a table: where byte `start` of `resource` lies, in elements of `stride` bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Start {
    pub at: usize,
    pub resource: ResourceKey,
    pub start: u64,
    pub stride: u32,
}

/// A copy between one mip level and a buffer whose rows are padded as WebGPU demands.
#[derive(Clone, Copy, Debug)]
pub struct TexelCopy {
    /// The mip level.
    pub texture: Slice,
    /// The padded rows.
    pub buffer: Slice,
    /// Whether the texture is the target.
    pub to_texture: bool,
}

/// What WebGPU pads the rows of a texture copy to.
pub const ROW_ALIGNMENT: u64 = 256;

impl Work {
    pub fn nodes(&self) -> &[NodeKey] {
        match self {
            Self::Launch(Call { nodes, .. })
            | Self::Fill { nodes, .. }
            | Self::Copy { nodes, .. }
            | Self::Swap(_, nodes)
            | Self::Texels(_, nodes) => nodes,
            Self::Block { node, .. } | Self::Primitive(_, node) => std::slice::from_ref(node),
        }
    }

    /// Calls `visit` with each slice that it names, a block's body included, and with whether that is written.
    /// A launch that [binds packs](Call::binds_packs) must not have the resources in those changed.
    pub fn each_slice(&mut self, visit: &mut impl FnMut(&mut Slice, bool)) {
        match self {
            Self::Launch(call) => {
                for (argument, binding) in call.arguments.iter_mut().zip(&call.kernel.bindings) {
                    if let Argument::Slice(slice, _) = argument {
                        visit(slice, binding.access.writes());
                    }
                }
                if let Workgroups::Indirect(counts) = &mut call.workgroups {
                    visit(counts, false);
                }
                if let Some(generated) = &mut call.indirection {
                    for used in &mut generated.uses {
                        visit(&mut used.slice, used.access.writes());
                    }
                }
            }
            Self::Fill { target, .. } => visit(target, true),
            Self::Copy { from, to, .. } => {
                visit(from, false);
                visit(to, true);
            }
            Self::Swap(sides, _) => sides.iter_mut().for_each(|side| visit(side, true)),
            Self::Primitive(primitive, _) => primitive
                .slices_mut()
                .for_each(|(slice, is_written)| visit(slice, is_written)),
            Self::Texels(copy, _) => {
                visit(&mut copy.texture, copy.to_texture);
                visit(&mut copy.buffer, !copy.to_texture);
            }
            Self::Block { control, body, .. } => {
                control.flag.iter_mut().for_each(|flag| visit(flag, false));
                body.iter_mut()
                    .flatten()
                    .for_each(|work| work.each_slice(visit));
            }
        }
    }

    /// Calls `visit` with what this work itself uses: for a block, its flag and not its body.
    pub fn uses(&self, mut visit: impl FnMut(Use)) {
        let mut copy = |from, to| {
            [Use::read(from), Use::overwrite(to)]
                .into_iter()
                .for_each(&mut visit)
        };
        match *self {
            Self::Copy { from, to, .. }
            | Self::Texels(
                TexelCopy {
                    texture: to,
                    buffer: from,
                    to_texture: true,
                },
                _,
            )
            | Self::Texels(
                TexelCopy {
                    texture: from,
                    buffer: to,
                    to_texture: false,
                },
                _,
            ) => copy(from, to),
            Self::Launch(ref call) => call.uses(visit),
            Self::Primitive(ref primitive, _) => primitive
                .uses()
                .filter(|it| !it.slice.is_empty())
                .for_each(visit),
            Self::Swap(sides, _) => sides.map(Use::update).into_iter().for_each(visit),
            Self::Fill { target, .. } => visit(Use::overwrite(target)),
            Self::Block { control, .. } => control.flag.into_iter().map(Use::read).for_each(visit),
        }
    }
}

/// Calls `visit` with all work in order, each block before its body.
pub(crate) fn walk<'a>(waves: &'a [Vec<Work>], visit: &mut impl FnMut(&'a Work)) {
    for work in waves.iter().flatten() {
        visit(work);
        if let Work::Block { body, .. } = work {
            walk(body, visit);
        }
    }
}

/// Has `expand` turn each piece of work into a sequence. The sequences of one wave run side by side.
pub(crate) fn side_by_side(waves: Waves, mut expand: impl FnMut(Work, &mut Vec<Work>)) -> Waves {
    let (mut result, mut sequence) = (Waves::with_capacity(waves.len()), Vec::new());
    for wave in waves {
        let first = result.len();
        for work in wave {
            expand(work, &mut sequence);
            result.resize_with(result.len().max(first + sequence.len()), Vec::new);
            result[first..]
                .iter_mut()
                .zip(sequence.drain(..))
                .for_each(|(wave, work)| wave.push(work));
        }
    }
    result
}

/// Adds a buffer of the scheduler's own, and returns all of it.
pub(crate) fn temporary(
    resources: &mut Resources,
    name: &str,
    size: u64,
    lifetime: Lifetime,
) -> Slice {
    let shape = Shape::Buffer {
        size,
        element_size: 4,
        number: None,
    };
    Slice {
        resource: resources.insert(ResourceDef::new(name, shape, lifetime)),
        start: 0,
        end: size,
    }
}

/// Gives a temporary a new size, and returns all of it.
pub(crate) fn resize(resources: &mut Resources, slice: Slice, words: usize) -> Slice {
    let end = 4 * words as u64;
    resources[slice.resource].shape = Shape::Buffer {
        size: end,
        element_size: 4,
        number: None,
    };
    Slice { end, ..slice }
}

/// A grid of `count` workgroups along x.
pub(crate) fn row_of(count: u32) -> Workgroups {
    Workgroups::Direct([count, 1, 1].map(Amount::Fixed))
}
