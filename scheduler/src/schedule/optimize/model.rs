//! The optimiser's view of a scope: tasks, and what is proved of each.

use std::rc::Rc;

use foldhash::HashMap;
use naga::valid::GlobalUse;
use naga::{AddressSpace, ArraySize, GlobalVariable, Handle, Module, Span, Type, TypeInner};
use smallvec::SmallVec;

use crate::analysis::{Entry, Footprint, Summary, Traits};
use crate::codegen::{Like, type_signature};
use crate::{device_facts::DeviceFacts, shader::KernelDef};

/// A task's place in its scope, where every task comes after those that it waits for.
pub(super) type TaskId = usize;

/// The device's limits on one kernel.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    /// The most bindings of each [`Kind`].
    pub bindings: [usize; Kind::COUNT],
    pub workgroup_bytes: u64,
    /// Threads in a workgroup that is one row.
    pub row_threads: u32,
    /// Workgroups along one axis.
    pub workgroups: u32,
    pub uniform_bytes: u64,
    pub storage_bytes: u64,
    /// Whether the driver may cut loops short, as Mesa's software driver does.
    pub caps_loops: bool,
}

impl Limits {
    pub fn of(device: &DeviceFacts) -> Self {
        let limits = &device.limits;
        // All kinds share one bind group.
        let share = limits.max_bindings_per_bind_group as usize / Kind::COUNT;
        // Where buffers have a joint limit, uniforms get what storage leaves of it, and at least a third.
        let spare = limits
            .max_buffers
            .saturating_sub(limits.max_storage_buffers);
        let uniforms = limits
            .max_uniform_buffers
            .min(spare.max(limits.max_buffers / 3));
        let bindings = [
            limits
                .max_storage_buffers
                .min(limits.max_buffers - uniforms),
            uniforms,
            limits.max_sampled_textures,
            limits.max_storage_textures,
            limits.max_samplers,
        ];
        Self {
            bindings: bindings.map(|most| share.min(most as usize)),
            workgroup_bytes: limits.max_workgroup_memory.into(),
            row_threads: limits.max_workgroup_size[0].min(limits.max_workgroup_invocations),
            workgroups: limits.max_workgroups_per_axis,
            uniform_bytes: limits.max_uniform_binding_size.min(64 << 10),
            // Starts and lengths must add up within a `u32`.
            storage_bytes: limits.max_storage_binding_size.min(u32::MAX.into()),
            caps_loops: device.software,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Resource {
    pub size: u64,
    /// Whether it is zeros, or anything, at the start of each run.
    pub scratch: bool,
    pub output: bool,
    /// Whether it may lie at an offset in a buffer that it shares.
    pub movable: bool,
    /// How often the whole schedule mentions it.
    pub uses: u32,
}

/// The kinds of binding that devices count apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Storage,
    Uniform,
    Texture,
    StorageTexture,
    Sampler,
}

impl Kind {
    pub const COUNT: usize = 5;
}

/// Equal for equal types, across modules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Signature(usize);

/// Variables of one family can share a binding: they have one type, or are arrays whose elements
/// differ by a bitcast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Family {
    Words(u8),
    Only(Kind, Signature),
}

/// The elements of a storage array that can be moved to a window or a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Elements {
    pub stride: u32,
    pub size: u32,
}

/// A variable with a binding, as one kernel uses it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Variable<'a> {
    pub like: Like<'a>,
    pub kind: Kind,
    pub signature: Signature,
    pub family: Family,
    pub elements: Option<Elements>,
    /// Whether its declaration must allow writing.
    pub written: bool,
    /// Whether it must stay read-only; see [`Traits::steering`].
    pub steers: bool,
}

pub(super) struct Kernel<'a> {
    pub entry: Entry<'a>,
    pub traits: &'a Traits,
    /// In the order of a launch's arguments.
    pub variables: Vec<Variable<'a>>,
}

impl<'a> Kernel<'a> {
    pub fn new(def: &'a KernelDef, signatures: &mut HashMap<String, Signature>) -> Self {
        let (entry, traits) = (def.entry(), &def.prepared().traits);
        let variables = def.prepared().globals.iter().map(|&global| {
            let GlobalVariable { space, ty, .. } = entry.module.global_variables[global];
            let next = Signature(signatures.len());
            let signature = *signatures
                .entry(type_signature(entry.module, ty))
                .or_insert(next);
            let kind = match (space, &entry.module.types[ty].inner) {
                (AddressSpace::Uniform, _) => Kind::Uniform,
                (_, TypeInner::Sampler { .. }) => Kind::Sampler,
                (
                    _,
                    TypeInner::Image {
                        class: naga::ImageClass::Storage { .. },
                        ..
                    },
                ) => Kind::StorageTexture,
                (_, TypeInner::Image { .. }) => Kind::Texture,
                _ => Kind::Storage,
            };
            let atomic = has_atomic(entry.module, ty);
            let array = if atomic {
                None
            } else {
                array_of(entry.module, ty)
            };
            let stored = entry.info.get_entry_point(entry.index)[global]
                .intersects(GlobalUse::WRITE | GlobalUse::ATOMIC);
            Variable {
                like: Like { entry, global },
                kind,
                signature,
                family: array
                    .and_then(|array| array.1)
                    .map_or(Family::Only(kind, signature), Family::Words),
                elements: array.map(|array| array.0),
                written: stored || atomic,
                steers: traits.steering.contains(&global) && !is_declared_writable(space),
            }
        });
        Self {
            entry,
            variables: variables.collect(),
            traits,
        }
    }
}

fn is_declared_writable(space: AddressSpace) -> bool {
    space.access().contains(naga::StorageAccess::STORE)
}

fn has_atomic(module: &Module, ty: Handle<Type>) -> bool {
    match &module.types[ty].inner {
        TypeInner::Atomic(_) => true,
        TypeInner::Array { base, .. } => has_atomic(module, *base),
        TypeInner::Struct { members, .. } => {
            members.iter().any(|member| has_atomic(module, member.ty))
        }
        _ => false,
    }
}

/// A run-time-sized array's elements, and how many 32-bit numbers each is, if it is only that.
fn array_of(module: &Module, ty: Handle<Type>) -> Option<(Elements, Option<u8>)> {
    let TypeInner::Array {
        base,
        stride,
        size: ArraySize::Dynamic,
    } = module.types[ty].inner
    else {
        return None;
    };
    let element = &module.types[base].inner;
    let words = element
        .vector_size_and_scalar()
        .filter(|shape| shape.1.width == 4);
    let elements = Elements {
        stride,
        size: element.size(module.to_ctx()),
    };
    Some((elements, words.map(|shape| shape.0.map_or(1, u8::from))))
}

/// What is bound to a variable. Equal values, views and samplers have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Argument {
    Buffer {
        resource: usize,
        start: u64,
        size: u64,
    },
    Texture {
        resource: usize,
        id: usize,
    },
    /// A value or a sampler.
    Plain {
        id: usize,
    },
}

impl Argument {
    pub fn resource(self) -> Option<usize> {
        match self {
            Self::Buffer { resource, .. } | Self::Texture { resource, .. } => Some(resource),
            Self::Plain { .. } => None,
        }
    }
}

impl Variable<'_> {
    pub fn is_declared_writable(&self) -> bool {
        is_declared_writable(self.like.entry.module.global_variables[self.like.global].space)
    }

    /// The length of `argument` as an array that can move, if it is one.
    pub fn length(&self, argument: Argument) -> Option<u32> {
        let Argument::Buffer { size, .. } = argument else {
            return None;
        };
        u32::try_from(size / u64::from(self.elements?.stride))
            .ok()
            .filter(|&length| length > 0)
    }

    /// Whether `argument` can be reached through a binding of all of its resource, or of a pack.
    pub fn fits_window(&self, argument: Argument) -> bool {
        let aligned = |start: u64| {
            self.elements
                .is_some_and(|elements| start.is_multiple_of(elements.stride.into()))
        };
        self.length(argument).is_some()
            && matches!(argument, Argument::Buffer { start, .. } if aligned(start))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Grid {
    Fixed([u32; 3]),
    /// Follows counts that change between runs. Equal grids have equal ids.
    Counted(usize),
}

/// Which invocations touch the bytes of a binding.
#[derive(Clone)]
pub(super) enum Reach {
    Nothing,
    /// Each byte is touched by one at most.
    Exclusive(Rc<Footprint>),
    Shared,
}

impl Reach {
    pub fn join(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Nothing, reach) | (reach, Self::Nothing) => reach.clone(),
            (Self::Exclusive(a), Self::Exclusive(b)) if a == b => self.clone(),
            (Self::Exclusive(a), Self::Exclusive(b)) => a
                .join(b)
                .filter(Footprint::is_exclusive)
                .map_or(Self::Shared, |both| Self::Exclusive(Rc::new(both))),
            _ => Self::Shared,
        }
    }
}

/// What a launch does with one argument.
pub(super) struct Effect {
    pub reach: Reach,
    pub reads: bool,
    /// Whether some store leaves part of an array's element as it was.
    pub stores_parts: bool,
    pub whole: bool,
    pub span: Span,
}

/// What is proved of all launches of one kernel with the same sizes and constants.
pub(super) struct Proof {
    pub effects: Vec<Effect>,
    pub loops_end: bool,
    pub turns: u64,
    pub cost: u64,
}

impl Proof {
    pub fn new(kernel: &Kernel<'_>, summary: &Summary) -> Self {
        let effects = kernel.variables.iter().map(|variable| {
            let Some(usage) = summary.usage(variable.like.global) else {
                let is_buffer = matches!(variable.kind, Kind::Storage | Kind::Uniform);
                let span = kernel
                    .entry
                    .module
                    .global_variables
                    .get_span(variable.like.global);
                let reach = if is_buffer {
                    Reach::Nothing
                } else {
                    Reach::Shared
                };
                return Effect {
                    reach,
                    reads: !is_buffer,
                    stores_parts: false,
                    whole: false,
                    span,
                };
            };
            let footprint = usage.exclusive.clone().map(|own| {
                if kernel.traits.sees_workgroups {
                    own
                } else {
                    own.in_any_workgroup()
                }
            });
            Effect {
                reach: footprint.map_or(Reach::Shared, |footprint| {
                    Reach::Exclusive(Rc::new(footprint))
                }),
                reads: usage.reads,
                stores_parts: variable
                    .elements
                    .is_some_and(|elements| usage.least_store < elements.size),
                whole: usage.whole,
                span: usage.span,
            }
        });
        Self {
            effects: effects.collect(),
            loops_end: summary.endless_loop.is_none(),
            turns: summary.turns,
            cost: summary.cost.min(1 << 40),
        }
    }
}

/// A launch that can be rewritten.
#[derive(Clone)]
pub(super) struct Launch<'a> {
    pub kernel: Rc<Kernel<'a>>,
    pub proof: Rc<Proof>,
    pub grid: Grid,
    /// Each argument, and how many uses of its resource come before it in the schedule.
    pub arguments: Vec<(Argument, u32)>,
}

#[derive(Clone)]
pub(super) struct Task<'a> {
    /// `None` for work that runs as it is.
    pub launch: Option<Launch<'a>>,
    /// The tasks that it waits for, and whether the user asked for that order.
    pub after: SmallVec<[(TaskId, bool); 2]>,
}

/// One block of tasks, and what the passes need to know around it.
#[derive(Clone, Copy)]
pub(super) struct Scope<'s, 'a> {
    pub tasks: &'s [Task<'a>],
    /// Whether it runs exactly once in a run.
    pub once: bool,
    pub resources: &'s [Resource],
    pub limits: &'s Limits,
}

impl<'s, 'a> Scope<'s, 'a> {
    /// What a dispatch here counts for: one in a block is saved many times over.
    pub fn weight(&self) -> usize {
        if self.once { 1 } else { 16 }
    }

    pub fn launch(&self, task: TaskId) -> &'s Launch<'a> {
        self.tasks[task]
            .launch
            .as_ref()
            .expect("only launches are rewritten")
    }
}
