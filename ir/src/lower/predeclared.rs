//! The types that WGSL itself names.

use super::{
    AddressSpace, Lowerer,
    item::{Item, PointerType, Stage, Term},
};
use crate::{
    Diagnostic, Feature, Format, Length, Op, Result, Scalar, Span, StorageAccess, TextureClass,
    TextureType, Type, ViewDimension,
    diagnostic::{bail, ensure},
    syntax::Symbol,
};

/// A few declarations that each name the last can stand for a type of any depth and size, and drivers write it out
/// in full. WGSL promises a depth of 15, and 1,023 members in a struct.
const DEEPEST_TYPE: u32 = 64;
const MOST_MEMBERS: u64 = 1 << 16;
const LARGEST_TYPE: u64 = i32::MAX as u64;

/// The vector or matrix that a name such as `vec3` or `mat2x4h` has the shape of, and the rest of the name.
pub(super) fn shape_named(name: &str) -> Option<(Type, &str)> {
    let (scalar, count) = (Scalar::AbstractInt, |digit: u8| digit - b'0');
    match *name.as_bytes() {
        [b'v', b'e', b'c', width @ b'2'..=b'4', ..] => {
            Some((Type::Vector(scalar, count(width)), &name[4..]))
        }
        [
            b'm',
            b'a',
            b't',
            columns @ b'2'..=b'4',
            b'x',
            rows @ b'2'..=b'4',
            ..,
        ] => {
            let (columns, rows) = (count(columns), count(rows));
            let matrix = Type::Matrix {
                scalar,
                columns,
                rows,
            };
            Some((matrix, &name[6..]))
        }
        _ => None,
    }
}

/// Whether a name is that of a type, or of `bitcast`, which a template list completes.
fn takes_template(name: &str) -> bool {
    matches!(shape_named(name), Some((_, "")))
        || matches!(
            name,
            "array" | "binding_array" | "atomic" | "ptr" | "bitcast"
        )
        || texture_named(name).is_some()
}

/// Why a name that the module does not declare cannot stand where it does.
pub(super) fn misuse(name: &str) -> String {
    const EXTENSIONS: [&str; 13] = [
        "acceleration_structure",
        "bufferArrayView",
        "bufferLength",
        "bufferView",
        "coop_mat",
        "coopLoad",
        "ray_query",
        "rayQuery",
        "RayDesc",
        "RayIntersection",
        "RAY_FLAG_",
        "RAY_QUERY_",
        "traceRay",
    ];
    if takes_template(name) {
        format!("`{name}` needs its type in `<>` here")
    } else if Op::named(name).is_some() {
        format!("`{name}` is a built-in function, which can only be called")
    } else if EXTENSIONS.iter().any(|start| name.starts_with(start)) {
        format!("`{name}` belongs to an extension of WGSL that kernelgraph lacks")
    } else {
        format!("no variable, function or type is called `{name}`")
    }
}

/// The kind and shape of a texture type that takes a template list. The kind is `storage_`, `multisampled_` or empty.
fn texture_named(name: &str) -> Option<(&str, ViewDimension)> {
    let rest = name.strip_prefix("texture_")?;
    let split = |kind| Some((kind, dimension(rest.strip_prefix(kind)?)?));
    ["storage_", "multisampled_", ""]
        .into_iter()
        .find_map(split)
}

fn dimension(name: &str) -> Option<ViewDimension> {
    use ViewDimension::*;
    let mut all = [D1, D2, D2Array, D3, Cube, CubeArray].into_iter();
    all.find(|one| one.name() == name)
}

/// The type that a name stands for with no template list.
fn plain_type(name: &str) -> Option<Type> {
    if let Some((shape, suffix)) = shape_named(name) {
        let scalar = match (suffix, &shape) {
            ("f", _) => Scalar::F32,
            ("h", _) => Scalar::F16,
            ("i", Type::Vector(..)) => Scalar::I32,
            ("u", Type::Vector(..)) => Scalar::U32,
            _ => return None,
        };
        return Some(shape.with_scalar(scalar));
    }
    let texture = |dimension, class| Type::Texture(TextureType { dimension, class });
    let depth = |multisampled| TextureClass::Depth { multisampled };
    Some(match name {
        "sampler" => Type::Sampler { comparison: false },
        "sampler_comparison" => Type::Sampler { comparison: true },
        "texture_external" => texture(ViewDimension::D2, TextureClass::External),
        "texture_depth_multisampled_2d" => texture(ViewDimension::D2, depth(true)),
        _ => match name.strip_prefix("texture_depth_") {
            Some(shape) => texture(dimension(shape)?, depth(false)),
            None => Type::Scalar(Scalar::CONCRETE.into_iter().find(|it| it.name() == name)?),
        },
    })
}

impl Lowerer<'_> {
    /// What a name that the module does not declare stands for.
    pub(super) fn predeclared(&mut self, name: Symbol, list: Vec<(Item, Span)>) -> Result<Item> {
        let (text, span) = (&self.module.syntax[name], self.b.span);
        if list.is_empty() {
            let Some(ty) = plain_type(text) else {
                return Ok(Item::Word(name));
            };
            ty.scalar().map(|it| self.use_scalar(it)).transpose()?;
            return Ok(Item::Type(ty));
        }
        let ty = match (text, shape_named(text), &list[..]) {
            (_, Some((shape, "")), [scalar]) => {
                let is_vector = matches!(shape, Type::Vector(..));
                let scalar = self.scalar_argument(scalar, |it| is_vector || it.is_float())?;
                shape.with_scalar(scalar)
            }
            ("array", _, [element, length @ ..]) if length.len() < 2 => {
                let element = self.type_argument(element)?;
                let length = length.first().map(|length| self.length(length));
                self.array(element, length.unwrap_or(Ok(Length::Runtime))?)?
            }
            ("binding_array", _, [element, length @ ..]) if length.len() < 2 => {
                length.first().map(|it| self.length(it)).transpose()?;
                let element = Item::Type(self.type_argument(element)?);
                return Ok(Item::BindingArray(element.into()));
            }
            ("atomic", _, [scalar]) => self.atomic_type(scalar)?,
            ("bitcast", _, [to]) => return self.type_argument(to).map(Item::Bitcast),
            ("ptr", _, [space, ty, access @ ..]) if access.len() < 2 => {
                let access = access.first().map(|it| self.word(it)).transpose()?;
                let space = AddressSpace::named(self.word(space)?, access);
                let space = space.map_err(|why| Diagnostic::new(span, why))?;
                let ty = self.type_argument(ty)?;
                self.check_storable(&ty, space)?;
                return Ok(Item::PointerType(PointerType { space, ty }));
            }
            _ => match self.texture_type(text, &list)? {
                Some(texture) => Type::Texture(texture),
                None if takes_template(text) || plain_type(text).is_some() => {
                    bail!(span, "`{text}` has the wrong number of arguments in `<>`")
                }
                None => bail!(span, "{}", misuse(text)),
            },
        };
        Ok(Item::Type(ty))
    }

    /// Notes the feature that a scalar type needs.
    pub(super) fn use_scalar(&mut self, scalar: Scalar) -> Result<()> {
        let (feature, directive) = match scalar {
            Scalar::F16 => (Feature::F16, Some("f16")),
            Scalar::I16 | Scalar::U16 => (Feature::Int16, Some("wgpu_int16")),
            Scalar::I64 | Scalar::U64 => (Feature::Int64, None),
            Scalar::F64 => (Feature::F64, None),
            _ => return Ok(()),
        };
        if let Some(directive) = directive.filter(|_| !self.module.enabled.contains(feature)) {
            bail!(
                self.b.span,
                "{scalar} needs `enable {directive};` at the top of the module"
            );
        }
        self.need(feature);
        Ok(())
    }

    fn type_argument(&mut self, (item, span): &(Item, Span)) -> Result<Type> {
        self.at(*span, |this| this.as_type(item.clone()))
    }

    fn scalar_argument(
        &mut self,
        argument: &(Item, Span),
        fits: impl Fn(Scalar) -> bool,
    ) -> Result<Scalar> {
        match self.type_argument(argument)? {
            Type::Scalar(scalar) if fits(scalar) => Ok(scalar),
            ty => bail!(argument.1, "this type cannot be made of {ty}"),
        }
    }

    fn atomic_type(&mut self, argument: &(Item, Span)) -> Result<Type> {
        let fits = |it: Scalar| it == Scalar::F32 || (it.is_integer() && it.size() >= 4);
        let scalar = self.scalar_argument(argument, fits)?;
        match scalar {
            Scalar::F32 => self.need(Feature::Float32Atomics),
            Scalar::I64 | Scalar::U64 => self.need(Feature::Int64Atomics),
            _ => {}
        }
        Ok(Type::Atomic(scalar))
    }

    fn length(&mut self, (item, span): &(Item, Span)) -> Result<Length> {
        self.at(*span, |this| {
            let term = this.term(item.clone())?;
            let is_integer = matches!(this.ty(&term), Type::Scalar(it) if it.is_integer());
            ensure!(
                is_integer && term.stage() < Stage::Runtime,
                *span,
                "an array's length must be an integer that constants and overrides decide"
            );
            match term {
                Term::Computed(..) => Ok(Length::Override),
                Term::Known(length, _) => match length.as_integer().unwrap_or(0) {
                    length @ ..1 => bail!(
                        *span,
                        "an array's length is {length}, and must be 1 or more"
                    ),
                    length => Ok(Length::Fixed(u32::try_from(length).unwrap_or(u32::MAX))),
                },
            }
        })
    }

    pub(super) fn array(&mut self, element: Type, length: Length) -> Result<Type> {
        let is_sized = !element.contents().unsized_part;
        ensure!(is_sized, self.b.span, "an array cannot hold {element}");
        let ty = Type::array(element, length);
        self.check_size(&ty, ty.size()).map(|()| ty)
    }

    pub(super) fn check_size(&self, ty: &Type, bytes: u64) -> Result<()> {
        let (contents, span) = (ty.contents(), self.b.span);
        ensure!(
            contents.depth <= DEEPEST_TYPE && contents.members <= MOST_MEMBERS,
            span,
            "a type can be {DEEPEST_TYPE} deep, and have {MOST_MEMBERS} members with nested structs written out"
        );
        let fits = bytes <= LARGEST_TYPE;
        ensure!(fits, span, "a type must be smaller than 2 GiB");
        Ok(())
    }

    /// Checks that a variable in `space` can have the type `ty`.
    pub(super) fn check_storable(&self, ty: &Type, space: AddressSpace) -> Result<()> {
        use AddressSpace::*;
        let is_handle = matches!(ty, Type::Texture(_) | Type::Sampler { .. });
        let is_bound = matches!(space, Uniform | Storage | WritableStorage | Immediate);
        let is_storage = matches!(space, Storage | WritableStorage);
        let has_override = matches!(ty, Type::Array(it) if it.length == Length::Override);
        let why = if is_handle != (space == Handle) {
            "textures and samplers have no address space, and other variables at module scope need one"
        } else if ty.runtime_array().is_some() && !is_storage {
            "an array with no length can only be in `storage`"
        } else if has_override && space != Workgroup {
            "an array whose length is an override can only be in `workgroup`"
        } else if ty.has_atomic() && !is_storage && space != Workgroup {
            "an atomic can only be in `storage` or `workgroup`"
        } else if is_bound && ty.contents().has(Scalar::Bool) {
            "a buffer cannot hold a bool, so use a u32"
        } else {
            return Ok(());
        };
        bail!(self.b.span, "{ty} cannot be stored here: {why}")
    }

    fn texture_type(&mut self, name: &str, list: &[(Item, Span)]) -> Result<Option<TextureType>> {
        let Some((kind, dimension)) = texture_named(name) else {
            return Ok(None);
        };
        let is_texel = |it| matches!(it, Scalar::F32 | Scalar::I32 | Scalar::U32);
        let class = match (kind, list) {
            ("", [ty]) => TextureClass::Sampled(self.scalar_argument(ty, is_texel)?),
            ("multisampled_", [ty]) => {
                TextureClass::Multisampled(self.scalar_argument(ty, is_texel)?)
            }
            ("storage_", [format, access]) => self.storage_class(format, access)?,
            _ => return Ok(None),
        };
        Ok(Some(TextureType { dimension, class }))
    }

    fn storage_class(
        &mut self,
        format: &(Item, Span),
        access: &(Item, Span),
    ) -> Result<TextureClass> {
        use StorageAccess::*;
        let (name, mode) = (self.word(format)?, self.word(access)?);
        let Some(&format) = Format::ALL.iter().find(|it| it.name() == name) else {
            bail!(
                format.1,
                "`{name}` is not a texel format that kernelgraph has"
            );
        };
        let Some(access) = [Read, Write, ReadWrite, Atomic]
            .into_iter()
            .find(|it| it.name() == mode)
        else {
            bail!(access.1, "expected `read`, `write` or `read_write`");
        };
        if format.widths()[0] == 16 && name.ends_with("norm") {
            self.need(Feature::Norm16Textures);
        }
        if access == Atomic {
            self.need(Feature::TextureAtomics);
        }
        Ok(TextureClass::Storage(format, access))
    }
}

impl<'a> Lowerer<'a> {
    /// An address space, an access mode or a texel format.
    fn word(&self, (item, span): &(Item, Span)) -> Result<&'a str> {
        match *item {
            Item::Word(symbol) => Ok(&self.module.syntax[symbol]),
            _ => bail!(
                *span,
                "expected an address space, an access mode or a texel format; a declaration may hide it"
            ),
        }
    }
}
