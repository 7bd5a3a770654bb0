//! What a graph demands of a texture's shape and format.

use kernelgraph_ir::{Format, TextureShape, UnknownFormat, ViewDimension};

use crate::{Error, Result, ensure, error::unknown_name};

impl From<UnknownFormat> for Error {
    fn from(UnknownFormat(name): UnknownFormat) -> Self {
        let known = Format::ALL.iter().map(|format| format.name());
        unknown_name("texture format", &name, known)
    }
}

/// Refuses a size or a number of mip levels that no device allows.
pub(super) fn check_shape(shape: &TextureShape) -> Result<()> {
    let [width, height, depth] = shape.size;
    ensure!(
        !shape.size.contains(&0),
        Binding,
        "its size is {width} × {height} × {depth}, and no side can be 0"
    );
    let (levels, most) = (shape.mip_levels, most_mips(shape));
    ensure!(
        (1..=most).contains(&levels),
        Binding,
        "it has {levels} mip levels, and its size allows 1 to {most}"
    );
    Ok(())
}

/// The number of mip levels down to a single texel.
pub(crate) fn most_mips(shape: &TextureShape) -> u32 {
    let [width, height, depth] = shape.size;
    let depth = if shape.dimension == ViewDimension::D3 {
        depth
    } else {
        1
    };
    width.max(height).max(depth).max(1).ilog2() + 1
}
