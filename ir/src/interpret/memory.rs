//! The bytes behind each variable, in WGSL's layouts.

use std::ops::Range;

use super::{Argument, LARGEST_STATE, Lane};
use crate::{
    Diagnostic, Kernel, Result, Sampler, Space, Span, TextureClass, TextureShape, TextureType,
    Type, Variable, VariableDef, ViewDimension,
    diagnostic::{bail, ensure},
};

/// Where a variable's bytes are.
#[derive(Clone, Copy, Default)]
struct Region {
    /// One of the caller's memories, or else the workgroup's own.
    memory: Option<usize>,
    start: usize,
    end: usize,
    /// The distance from one lane's copy to the next's. It is zero unless the variable is local.
    stride: usize,
}

/// A byte of a variable, as one lane sees it.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub variable: Variable,
    pub lane: Lane,
    pub offset: u64,
}

pub(crate) struct Memory<'a> {
    bound: Vec<&'a mut [u8]>,
    /// The workgroup variables, and then the local ones.
    own: Vec<u8>,
    workgroup_size: usize,
    regions: Vec<Region>,
    arguments: Vec<Option<&'a Argument>>,
}

impl<'a> Memory<'a> {
    pub fn new(kernel: &Kernel, given: &'a [Argument], bound: Vec<&'a mut [u8]>) -> Result<Self> {
        let (wanted, count) = (kernel.bindings.len(), given.len());
        ensure!(
            wanted == count,
            Span::default(),
            "the kernel has {wanted} bindings, and is given {count} arguments"
        );
        let mut regions = vec![Region::default(); kernel.variables.len()];
        let mut arguments = vec![None; kernel.variables.len()];
        for (&binding, argument) in kernel.bindings.iter().zip(given) {
            let def = &kernel[binding];
            regions[binding.index()] = bind(def, argument, &bound).map_err(|error| {
                Diagnostic::new(def.span, format_args!("`{}` {error}", def.name))
            })?;
            arguments[binding.index()] = Some(argument);
        }
        let (used, mut end) = (kernel.used_variables(), 0_u64);
        let mut allocate = |space: Space, copies: u32| {
            for &variable in used.iter().filter(|&&one| kernel[one].space == space) {
                let (start, size) = (end, kernel[variable].ty.size());
                end = size.saturating_mul(copies.into()).saturating_add(start);
                ensure!(
                    end <= LARGEST_STATE,
                    kernel[variable].span,
                    "one workgroup's variables need more than the interpreter's {LARGEST_STATE} bytes"
                );
                regions[variable.index()] = Region {
                    memory: None,
                    start: start as usize,
                    end: end as usize,
                    stride: if copies > 1 { size as usize } else { 0 },
                };
            }
            Ok(end as usize)
        };
        Ok(Self {
            bound,
            workgroup_size: allocate(Space::Workgroup, 1)?,
            own: vec![0; allocate(Space::Local, kernel.threads())?],
            regions,
            arguments,
        })
    }

    pub fn start_workgroup(&mut self) {
        self.own[..self.workgroup_size].fill(0);
    }

    /// A variable's bytes, and the distance from one lane's copy to the next's.
    #[inline]
    pub(super) fn bytes(&mut self, variable: Variable) -> (&mut [u8], usize) {
        let region = self.regions[variable.index()];
        let all = match region.memory {
            Some(memory) => &mut *self.bound[memory],
            None => &mut self.own[..],
        };
        (&mut all[region.start..region.end], region.stride)
    }

    /// The memory that is bound to a variable, and its bytes there.
    pub fn bound_bytes(&self, variable: Variable) -> Option<(usize, Range<u64>)> {
        let region = self.regions[variable.index()];
        Some((region.memory?, region.start as u64..region.end as u64))
    }

    /// The `size` bytes at an address, which must be in bounds.
    #[inline]
    pub(super) fn read(&self, address: Address, size: u32) -> &[u8] {
        match self.locate(address, size) {
            (Some(memory), range) => &self.bound[memory][range],
            (None, range) => &self.own[range],
        }
    }

    /// The same, to overwrite.
    #[inline]
    pub(super) fn write(&mut self, address: Address, size: u32) -> &mut [u8] {
        match self.locate(address, size) {
            (Some(memory), range) => &mut self.bound[memory][range],
            (None, range) => &mut self.own[range],
        }
    }

    #[inline]
    fn locate(&self, address: Address, size: u32) -> (Option<usize>, Range<usize>) {
        let region = self.regions[address.variable.index()];
        let start = region.start + address.lane * region.stride + address.offset as usize;
        (region.memory, start..start + size as usize)
    }

    /// The elements in a buffer's run-time array.
    pub fn array_length(&self, kernel: &Kernel, buffer: Variable) -> u64 {
        let Some(Argument::Buffer { range, .. }) = self.arguments[buffer.index()] else {
            unreachable!("only a buffer has a run-time array");
        };
        let length = kernel[buffer].ty.runtime_length(range.end - range.start);
        length.expect("a run-time array")
    }

    /// The shape of the mip levels that are bound. A texture's offsets count from the first of them.
    pub fn shape(&self, texture: Variable) -> TextureShape {
        let Some(Argument::Texture { shape, levels, .. }) = self.arguments[texture.index()] else {
            unreachable!("a texture's argument was checked");
        };
        TextureShape {
            size: shape.mip_size(levels.start),
            mip_levels: levels.end - levels.start,
            ..*shape
        }
    }

    pub fn sampler(&self, variable: Variable) -> Sampler {
        let Some(&Argument::Sampler(sampler)) = self.arguments[variable.index()] else {
            unreachable!("a sampler's argument was checked");
        };
        sampler
    }
}

/// Checks that an argument suits a variable. An error's message goes on from the variable's name.
fn bind(def: &VariableDef, argument: &Argument, bound: &[&mut [u8]]) -> Result<Region> {
    let (span, ty) = (def.span, &def.ty);
    let (memory, Range { start, end }) = match (argument, ty) {
        (Argument::Sampler(_), Type::Sampler { comparison: false }) => return Ok(Region::default()),
        (Argument::Buffer { memory, range }, _) if def.space.is_buffer() => {
            let (size, least) = (range.end.saturating_sub(range.start), ty.size());
            ensure!(
                size >= least,
                span,
                "needs {least} bytes, and is given {size}"
            );
            (*memory, range.clone())
        }
        (
            Argument::Texture {
                memory,
                shape,
                levels,
            },
            &Type::Texture(texture),
        ) if suits(texture, shape) => {
            let count = shape.mip_levels.min(u32::BITS);
            ensure!(
                !levels.is_empty() && levels.end <= count,
                span,
                "is given the mip levels {levels:?} of a texture with {count}"
            );
            let [start, end] = [levels.start, levels.end].map(|end| shape.bytes(0..end.into()));
            (*memory, start..end)
        }
        _ => bail!(span, "has the type {ty}, and cannot take {argument:?}"),
    };
    let size = bound.get(memory).map_or(0, |bytes| bytes.len());
    ensure!(
        end <= size as u64,
        span,
        "is given the bytes {start}..{end} of memory {memory}, which has {size}"
    );
    Ok(Region {
        memory: Some(memory),
        start: start as usize,
        end: end as usize,
        stride: 0,
    })
}

fn suits(texture: TextureType, shape: &TextureShape) -> bool {
    use ViewDimension::{D2, D2Array, D3};
    let has_format = match texture.class {
        TextureClass::Sampled(scalar) => scalar == shape.format.channel().scalar(),
        TextureClass::Storage(format, _) => format == shape.format,
        TextureClass::Multisampled(_) | TextureClass::Depth { .. } | TextureClass::External => {
            false
        }
    };
    let dimensions = (texture.dimension, shape.dimension);
    has_format
        && matches!(dimensions, (D2 | D2Array, D2 | D2Array) | (D3, D3))
        && !shape.size.contains(&0)
}
