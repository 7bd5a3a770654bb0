//! Where GLSL's layouts part from WGSL's. wgpu's OpenGL backend then reads the wrong bytes in silence.

use naga::{ArraySize, GlobalVariable, Handle, Module, Type, TypeInner, VectorSize};

/// Whether GLSL puts every number of a buffer variable where WGSL does. It has no `@align` or `@size`,
/// and in a uniform it pads each matrix column to 16 bytes.
pub(super) fn lays_out_alike(module: &Module, variable: &GlobalVariable) -> bool {
    let uniform = variable.space == naga::AddressSpace::Uniform;
    measure(module, variable.ty, if uniform { 16 } else { 1 }).is_some()
}

/// A type's alignment and size in GLSL, if its offsets are WGSL's. Aggregates are aligned to at least `least`.
fn measure(module: &Module, ty: Handle<Type>, least: u32) -> Option<(u32, u32)> {
    let padded = |size: VectorSize, width: u8| (size as u32).next_power_of_two() * u32::from(width);
    match module.types[ty].inner {
        TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => {
            Some((scalar.width.into(), scalar.width.into()))
        }
        TypeInner::Vector { size, scalar } => Some((
            padded(size, scalar.width),
            size as u32 * u32::from(scalar.width),
        )),
        TypeInner::Matrix {
            columns,
            rows,
            scalar,
        } => {
            let column = padded(rows, scalar.width);
            (column >= least).then_some((column, column * columns as u32))
        }
        TypeInner::Array { base, size, stride } => {
            let (alignment, item) = measure(module, base, least)?;
            let alignment = alignment.max(least);
            let len = match size {
                ArraySize::Constant(len) => len.get(),
                _ => 1,
            };
            (item.next_multiple_of(alignment) == stride).then_some((alignment, stride * len))
        }
        TypeInner::Struct { ref members, .. } => {
            let (mut widest, mut end) = (least, 0_u32);
            for member in members {
                let (alignment, size) = measure(module, member.ty, least)?;
                (end.next_multiple_of(alignment) == member.offset).then_some(())?;
                (widest, end) = (widest.max(alignment), member.offset + size);
            }
            Some((widest, end.next_multiple_of(widest)))
        }
        _ => Some((1, 0)),
    }
}
