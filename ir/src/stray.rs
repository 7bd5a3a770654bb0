//! An index that is out of bounds. The analysis, the interpreter and a device all describe one in this way.

use std::fmt;

use crate::{Kernel, Place, TextureType, Value};

/// What an index counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Axis {
    /// The elements of an array, the columns of a matrix or the components of a vector.
    Index,
    X,
    Y,
    Z,
    Layer,
    Level,
}

impl Axis {
    /// Each number that picks a texel, as a value and a component of it. The level is first, as the sizes follow it.
    pub fn of_texel(
        texture: TextureType,
        place: &Place,
    ) -> impl Iterator<Item = (Self, Value, usize)> {
        let (indices, layers) = (&place.indices, texture.dimension.has_layers());
        let level = indices.get(1 + usize::from(layers));
        let coordinates = [Self::X, Self::Y, Self::Z].into_iter().zip(0..);
        let coordinates = coordinates.take(texture.dimension.coordinates().into());
        (level.map(|&level| (Self::Level, level, 0)).into_iter())
            .chain(coordinates.map(|(axis, at)| (axis, indices[0], at)))
            .chain(layers.then(|| (Self::Layer, indices[1], 0)))
    }
}

/// An access out of bounds. It prints as what a thread does: ``reads `a` at index 64, and its length is 64``.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stray {
    name: String,
    writes: bool,
    axis: Axis,
    index: i128,
    length: u64,
}

impl Stray {
    /// It is `None` if the index is in bounds.
    pub(crate) fn new(
        name: &str,
        writes: bool,
        axis: Axis,
        index: i128,
        length: u64,
    ) -> Option<Self> {
        (!(0..length.into()).contains(&index)).then(|| Self {
            name: name.to_owned(),
            writes,
            axis,
            index,
            length,
        })
    }

    /// What to call an array or a vector that is not in a variable.
    pub(crate) fn name_of_value(kernel: &Kernel, value: Value) -> String {
        match &kernel[value].name {
            Some(name) => format!("`{name}`"),
            None => format!("this `{}`", kernel[value].ty),
        }
    }
}

impl fmt::Display for Stray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, measure) = match self.axis {
            Axis::Index => ("index", "length"),
            Axis::X => ("x =", "width"),
            Axis::Y => ("y =", "height"),
            Axis::Z => ("z =", "depth"),
            Axis::Layer => ("layer", "number of layers"),
            Axis::Level => ("mip level", "number of levels"),
        };
        let verb = if self.writes { "writes" } else { "reads" };
        write!(f, "{verb} {} at {what} {}", self.name, self.index)?;
        // An unsigned index that went below zero is easier to know by its signed value.
        if self.index >= 0xFFFF_0000 {
            write!(f, " (which is {} wrapped)", self.index as i32)?;
        }
        write!(f, ", and its {measure} is {}", self.length)
    }
}
