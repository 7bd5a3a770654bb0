//! Refuses data whose Rust number type is a slip: `1.0` is an `f64` and `1` an `i32`, unless something says otherwise.

use std::fmt::Display;

use kernelgraph_ir::{Channel, Format, Scalar, Type};

use super::{Element, Graph, Resource, ResourceDef, Shape};
use crate::{Result, ensure};

/// The primitive type that a resource's elements are, or are arrays of.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HostNumber {
    pub name: &'static str,
    pub size: usize,
    is_reinterpreted: bool,
}

impl HostNumber {
    pub(super) fn of<T>() -> Option<Self> {
        // Only the name tells of arrays of every length and depth: `[[f64; 4]; 4]`.
        let name = std::any::type_name::<T>().trim_start_matches('[');
        let name = name.split(';').next()?;
        let size = match name {
            "u8" | "i8" => 1,
            "u16" | "i16" => 2,
            "u32" | "i32" | "f32" => 4,
            "u64" | "i64" | "f64" => 8,
            "usize" | "isize" => size_of::<usize>(),
            _ => return None,
        };
        Some(Self {
            name,
            size,
            is_reinterpreted: false,
        })
    }

    /// Whether it can be meant for a type that `holds` some scalars. People pack anything into the types left out.
    fn suits(self, holds: impl Fn(Scalar) -> bool) -> bool {
        let holds_integer = |least_size: usize| {
            let mut integers = Scalar::CONCRETE.into_iter().filter(|it| it.is_integer());
            integers.any(|it| it.size() as usize >= least_size && holds(it))
        };
        match self.name {
            _ if self.is_reinterpreted => true,
            "f64" => holds(Scalar::F64),
            "usize" | "isize" => holds_integer(self.size),
            "i32" | "i64" | "u64" => holds_integer(0),
            _ => true,
        }
    }
}

impl Graph {
    /// Says that the bytes of `resource` are meant to be taken as another type of number.
    ///
    /// Without it, [`add`](Self::add) refuses what would only give garbage: `f64` where no `f64` is wanted, `usize` where
    /// narrower integers are, and `i32` or 64-bit integers where only floats are. Bytes, `u32`, `f32`, structs and a graph
    /// file's resources need no such word.
    pub fn reinterpret(&mut self, resource: impl Into<Resource>) -> Result<()> {
        let key = self.data.resource_key(resource.into())?;
        if let Some(number) = &mut self.edit().resources[key].host_number {
            number.is_reinterpreted = true;
        }
        Ok(())
    }
}

impl ResourceDef {
    /// Checks that it can be taken as the type `wanted`, which `holds` some scalars.
    #[inline]
    fn check_numbers(&self, wanted: impl Display, holds: impl Fn(Scalar) -> bool) -> Result<()> {
        let Some(number) = self.host_number else {
            return Ok(());
        };
        ensure!(
            number.suits(holds),
            Binding,
            "`{}` holds {}, and would be taken as {wanted}; give its numbers a type, as in `1.0_f32` or `1_u32`, or call \
             `Graph::reinterpret` if its bytes are meant",
            self.name,
            number.name
        );
        Ok(())
    }

    /// Checks that a shader can take it as a `ty`.
    #[inline]
    pub(super) fn check_bound_as(&self, ty: &Type) -> Result<()> {
        self.check_numbers(ty, |scalar| has_scalar(ty, scalar))
    }

    /// Checks that it can be taken as a flag or as counts.
    pub(super) fn check_counts(&self) -> Result<()> {
        self.check_numbers(Scalar::U32.name(), |scalar| scalar == Scalar::U32)
    }

    /// Checks that it can be taken as texels. Channels that are not floats may come packed in any integer.
    pub(super) fn check_texels(&self, format: Format) -> Result<()> {
        let held = match format.channel() {
            Channel::Float => Scalar::F32,
            _ => Scalar::U32,
        };
        self.check_numbers(format, |scalar| scalar == held)
    }

    /// Checks that it can be copied to `target`.
    pub(super) fn check_copied_to(&self, target: &Self) -> Result<()> {
        match target.shape {
            // A texture holds what its format says, whatever it was filled from.
            _ if self.texture().is_some() => Ok(()),
            Shape::Texture(shape) => self.check_texels(shape.format),
            Shape::Buffer {
                number: Some(float @ (Element::F16 | Element::F32)),
                ..
            } => self.check_numbers(float.name(), |scalar| scalar == Scalar::F32),
            Shape::Buffer { .. } => Ok(()),
        }
    }
}

fn has_scalar(ty: &Type, scalar: Scalar) -> bool {
    match ty {
        Type::Array(array) => has_scalar(&array.element, scalar),
        Type::Struct(of) => of.members.iter().any(|it| has_scalar(&it.ty, scalar)),
        _ => ty.scalar() == Some(scalar),
    }
}
