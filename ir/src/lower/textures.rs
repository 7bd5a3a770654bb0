//! The built-in functions on textures.
//!
//! All are checked. The IR has only those that a kernel can call with a texture that it can bind.

use std::{iter::Peekable, vec};

use super::{
    Lowerer,
    item::{Item, Stage, Term},
};
use crate::{
    Constant, Expression, Op, Operands, Place, Query, Result, Sample, SampleKind, Scalar, Span,
    StorageAccess, TextureClass, TextureType, Type, Value, Variable, ViewDimension,
    diagnostic::{bail, ensure},
    reflect::Uses,
};

/// The names of the functions, after `texture`.
const FUNCTIONS: [&str; 21] = [
    "Dimensions",
    "NumLayers",
    "NumLevels",
    "NumSamples",
    "Load",
    "Store",
    "Gather",
    "GatherCompare",
    "Sample",
    "SampleBias",
    "SampleCompare",
    "SampleCompareLevel",
    "SampleGrad",
    "SampleLevel",
    "SampleBaseClampToEdge",
    "AtomicAdd",
    "AtomicAnd",
    "AtomicMax",
    "AtomicMin",
    "AtomicOr",
    "AtomicXor",
];

pub(super) fn is_function(name: &str) -> bool {
    name.strip_prefix("texture")
        .is_some_and(|rest| FUNCTIONS.contains(&rest))
}

/// A call whose texture has been read from its arguments.
struct Call<'a> {
    name: &'a str,
    variable: Variable,
    texture: TextureType,
    rest: Peekable<vec::IntoIter<(Item, Span)>>,
}

impl Call<'_> {
    fn has_levels(&self) -> bool {
        use TextureClass::{Depth, Sampled};
        let class = self.texture.class;
        matches!(
            class,
            Sampled(_)
                | Depth {
                    multisampled: false
                }
        )
    }

    fn has_samples(&self) -> bool {
        use TextureClass::{Depth, Multisampled};
        let class = self.texture.class;
        matches!(class, Multisampled(_) | Depth { multisampled: true })
    }

    fn is_cube(&self) -> bool {
        use ViewDimension::{Cube, CubeArray};
        matches!(self.texture.dimension, Cube | CubeArray)
    }

    fn is_depth(&self) -> bool {
        matches!(self.texture.class, TextureClass::Depth { .. })
    }

    fn texel(&self) -> Type {
        Type::vector(self.texture.scalar(), if self.is_depth() { 1 } else { 4 })
    }
}

impl Lowerer<'_> {
    /// Calls a texture function, and returns its result if it has one.
    pub(super) fn texture_function(
        &mut self,
        name: &str,
        arguments: Vec<(Item, Span)>,
    ) -> Result<Option<Value>> {
        let (mut rest, span) = (arguments.into_iter().peekable(), self.b.span);
        let is_channel = |it: &(Item, _)| name == "textureGather" && matches!(it.0, Item::Term(_));
        let channel = rest.next_if(is_channel).map(|(item, at)| {
            self.at(at, |this| {
                match this.constant_integer(&this.term(item)?)? {
                    channel @ 0..4 => Ok(channel as u8),
                    _ => bail!(at, "a channel is 0, 1, 2 or 3"),
                }
            })
        });
        let channel = channel.transpose()?;
        let Some((variable, &Type::Texture(texture))) = self.handle(rest.next()) else {
            bail!(span, "`{name}` takes a texture first");
        };
        let mut call = Call {
            name,
            variable,
            texture,
            rest,
        };
        let result = match &name["texture".len()..] {
            "Load" => Some(self.load_texel(&mut call)?),
            what if what == "Store" || what.starts_with("Atomic") => self
                .store_texel(&mut call, what != "Store")
                .map(|()| None)?,
            what if what == "Dimensions" || what.starts_with("Num") => {
                Some(self.query(&mut call, what)?)
            }
            what => Some(self.sample(&mut call, what, channel)?),
        };
        match call.rest.next() {
            Some((_, at)) => bail!(at, "`{name}` of {texture} takes fewer arguments"),
            None => Ok(result),
        }
    }

    fn handle(&self, argument: Option<(Item, Span)>) -> Option<(Variable, &Type)> {
        match argument?.0 {
            Item::Handle(variable) => Some((variable, &self.b[variable].ty)),
            _ => None,
        }
    }

    fn allow(&self, call: &Call<'_>, fits: bool) -> Result<()> {
        let Call { name, texture, .. } = call;
        ensure!(fits, self.b.span, "`{name}` cannot take {texture}");
        Ok(())
    }

    /// Reads the next argument, which is `what`.
    fn argument<T>(
        &mut self,
        call: &mut Call<'_>,
        what: &str,
        read: impl FnOnce(&mut Self, Term) -> Result<T>,
    ) -> Result<T> {
        let Some((item, span)) = call.rest.next() else {
            bail!(
                self.b.span,
                "`{}` of {} also needs {what}",
                call.name,
                call.texture
            );
        };
        self.at(span, |this| this.term(item).and_then(|it| read(this, it)))
    }

    fn typed(&mut self, call: &mut Call<'_>, what: &str, ty: &Type) -> Result<Value> {
        self.argument(call, what, |this, term| this.value_as(term, ty))
    }

    /// An argument of `width` integers, signed or not.
    fn integers(&mut self, call: &mut Call<'_>, what: &str, width: u8) -> Result<Value> {
        self.argument(call, what, |this, term| match this.ty(&term).lanes() {
            Some((Scalar::U32, own)) if own == width => this.value(term),
            _ => this.value_as(term, &Type::vector(Scalar::I32, width)),
        })
    }

    fn layer(&mut self, call: &mut Call<'_>) -> Result<Option<Value>> {
        let has_layers = call.texture.dimension.has_layers();
        let layer = has_layers.then(|| self.integers(call, "a layer", 1));
        layer.transpose()
    }

    fn texel_place(&mut self, call: &mut Call<'_>) -> Result<Place> {
        let at = self.integers(call, "coordinates", call.texture.dimension.coordinates())?;
        let mut place = Place::from(call.variable).at(self.b.convert(at, Scalar::I32));
        place.indices.extend(self.layer(call)?);
        Ok(place)
    }

    fn load_texel(&mut self, call: &mut Call<'_>) -> Result<Value> {
        let class = call.texture.class;
        let is_readable = !matches!(class, TextureClass::Storage(_, StorageAccess::Write));
        self.allow(call, is_readable && !call.is_cube())?;
        let mut place = self.texel_place(call)?;
        if call.has_levels() {
            place = place.at(self.integers(call, "a mip level", 1)?);
        } else if call.has_samples() {
            self.integers(call, "a sample's index", 1)?;
        }
        self.note(call.variable, Uses::READ);
        Ok(self.b.emit(Expression::Load(place), call.texel()))
    }

    fn store_texel(&mut self, call: &mut Call<'_>, is_atomic: bool) -> Result<()> {
        let class = call.texture.class;
        let has_atomics = matches!(class, TextureClass::Storage(_, StorageAccess::Atomic));
        self.allow(
            call,
            call.texture.is_writable() && (has_atomics || !is_atomic),
        )?;
        let place = self.texel_place(call)?;
        let (width, uses) = match is_atomic {
            true => (1, Uses::UPDATE),
            false => (4, Uses::WRITE),
        };
        let value = self.typed(call, "a value", &Type::vector(call.texture.scalar(), width))?;
        self.note(call.variable, uses);
        self.b.store(place, value);
        Ok(())
    }

    fn query(&mut self, call: &mut Call<'_>, what: &str) -> Result<Value> {
        let dimension = call.texture.dimension;
        self.note(call.variable, Uses::MEASURE);
        let (query, width, fits) = match what {
            "NumLayers" => (Query::Layers, 1, dimension.has_layers()),
            "NumLevels" => (Query::Levels, 1, call.has_levels()),
            "NumSamples" => {
                let fits = self.allow(call, call.has_samples());
                return fits.map(|()| self.unknown(Type::U32));
            }
            _ => {
                let has_level = call.has_levels() && call.rest.peek().is_some();
                let level = has_level.then(|| self.integers(call, "a mip level", 1));
                let width = dimension.coordinates() - u8::from(call.is_cube());
                (Query::Dimensions(level.transpose()?), width, true)
            }
        };
        self.allow(call, fits)?;
        let size = Expression::Size(call.variable, query);
        Ok(self.b.emit(size, Type::vector(Scalar::U32, width)))
    }

    fn sample(&mut self, call: &mut Call<'_>, what: &str, channel: Option<u8>) -> Result<Value> {
        let (compares, gathers) = (what.contains("Compare"), what.starts_with("Gather"));
        let (is_depth, dimension) = (call.is_depth(), call.texture.dimension);
        let is_float = call.texture.class == TextureClass::Sampled(Scalar::F32);
        let is_flat = dimension.coordinates() == 2 || call.is_cube();
        let fits = match what {
            "SampleBaseClampToEdge" => {
                let is_video = call.texture.class == TextureClass::External;
                dimension == ViewDimension::D2 && (is_float || is_video)
            }
            "Gather" => call.has_levels() && is_flat && channel.is_some() != is_depth,
            "SampleBias" | "SampleGrad" => is_float && dimension != ViewDimension::D1,
            _ => (is_depth && call.has_levels()) || (is_float && !compares),
        };
        self.allow(call, fits)?;
        let wanted = Type::Sampler {
            comparison: compares,
        };
        let sampler = match self.handle(call.rest.next()) {
            Some((sampler, ty)) if *ty == wanted => sampler,
            _ => bail!(
                self.b.span,
                "`{}` takes a {wanted} after its texture",
                call.name
            ),
        };
        self.note_sampling(call.variable, sampler);
        let position = Type::vector(Scalar::F32, dimension.coordinates());
        let mut operands = Operands::from_elem(self.typed(call, "coordinates", &position)?, 1);
        operands.extend(self.layer(call)?);
        let kind = self.sample_kind(call, what, channel, &mut operands)?;
        let has_offset = !call.is_cube() && what != "SampleBaseClampToEdge";
        let offset = (has_offset && call.rest.peek().is_some()).then(|| self.offset(call));
        let offset = offset.transpose()?;
        let ty = match gathers {
            true => Type::Vector(call.texture.scalar(), 4),
            false => call.texel(),
        };
        let Some(kind) = kind.filter(|_| !is_depth) else {
            return Ok(self.unknown(ty));
        };
        let sample = Sample {
            texture: call.variable,
            sampler,
            kind,
            operands,
            offset,
        };
        Ok(self.b.emit(Expression::Sample(Box::new(sample)), ty))
    }

    /// Reads the arguments that follow the layer. It is `None` for what the IR lacks.
    fn sample_kind(
        &mut self,
        call: &mut Call<'_>,
        what: &str,
        channel: Option<u8>,
        operands: &mut Operands,
    ) -> Result<Option<SampleKind>> {
        if matches!(what, "Sample" | "SampleBias" | "SampleCompare") {
            self.for_fragments(call.name)?;
        }
        let position = self.b[operands[0]].ty.clone();
        Ok(match what {
            "Sample" => None,
            "Gather" => channel.map(SampleKind::Gather),
            "SampleLevel" if call.is_depth() => {
                self.integers(call, "a mip level", 1).map(|_| None)?
            }
            "SampleLevel" => {
                operands.push(self.typed(call, "a mip level", &Type::F32)?);
                Some(SampleKind::Level)
            }
            "SampleGrad" => {
                operands.push(self.typed(call, "two gradients", &position)?);
                operands.push(self.typed(call, "a second gradient", &position)?);
                Some(SampleKind::Gradient)
            }
            "SampleBaseClampToEdge" => {
                operands[0] = self.clamp_to_edge(call.variable, operands[0]);
                operands.push(self.b.zero(&Type::F32));
                Some(SampleKind::Level)
            }
            "SampleBias" => self.typed(call, "a bias", &Type::F32).map(|_| None)?,
            _ => self.typed(call, "a depth", &Type::F32).map(|_| None)?,
        })
    }

    /// Keeps coordinates half a texel inside a texture's edges.
    fn clamp_to_edge(&mut self, texture: Variable, position: Value) -> Value {
        let (b, ty) = (&mut self.b, Type::Vector(Scalar::F32, 2));
        let size = Expression::Size(texture, Query::Dimensions(None));
        let size = b.emit(size, ty.with_scalar(Scalar::U32));
        let (size, half, one) = (
            b.convert(size, Scalar::F32),
            b.number(&ty, 0.5),
            b.number(&ty, 1),
        );
        let low = b.apply(Op::Divide, [half, size]);
        let high = b.apply(Op::Subtract, [one, low]);
        b.apply(Op::Clamp, [position, low, high])
    }

    fn offset(&mut self, call: &mut Call<'_>) -> Result<Constant> {
        let ty = Type::vector(Scalar::I32, call.texture.dimension.coordinates());
        let is_small = |bits| (-8..=7).contains(&Scalar::I32.integer(bits));
        self.argument(call, "an offset", |this, term| {
            match this.convert(term, &ty)? {
                Term::Known(offset, Stage::Const) if offset.components().all(is_small) => {
                    Ok(offset)
                }
                _ => bail!(this.b.span, "an offset must be a constant from -8 to 7"),
            }
        })
    }
}
