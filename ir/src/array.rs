//! Sees a buffer or a texture as one array of elements, so that a pass can move either.

use crate::{
    Channel, Expression, Format, Kernel, Op, Operands, Place, Scalar, Space, StorageAccess,
    TextureClass, TextureShape, TextureType, Type, Value, Variable, VariableDef, ViewDimension,
    builder::Builder, constant::KnownWords,
};

/// What is bound to a binding, as far as it is the same on every run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Bound {
    /// A buffer of so many bytes, and the first words in it.
    Buffer(u64, KnownWords),
    /// The mip levels of a texture that are bound, and how the device rounds what is stored to them.
    Texture(TextureShape, Rounding),
    /// A sampler.
    Sampler,
}

/// How a float is narrowed to a texel's channel. WebGPU leaves that to the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// To the nearer of the two neighbours.
    ToNearest,
    /// The same for a fraction, and toward zero for a half.
    TruncatedHalves,
    /// Toward zero for a half. A fraction is first cut to four more bits than it keeps, and a tie goes toward zero.
    Truncated,
}

/// A binding that is an array, a struct around one array, or one mip level of a texture in rows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ArrayView {
    /// The type of an element. A texel has only the channels of its format.
    pub(crate) element: Type,
    len: u32,
    layout: Layout,
    rounding: Rounding,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Layout {
    Buffer {
        /// The structs that are around the array.
        prefix: usize,
        stride: u32,
        /// Whether every byte that is bound belongs to a number.
        is_dense: bool,
    },
    Texture(ViewDimension, Format, [u32; 3]),
}

impl ArrayView {
    /// The view of a binding that is declared as `def`, if it is such an array.
    pub fn new(def: &VariableDef, bound: &Bound) -> Option<Self> {
        match (&def.ty, bound) {
            (Type::Texture(texture), &Bound::Texture(shape, rounding)) if shape.mip_levels == 1 => {
                let format = shape.format;
                let fits = texture.dimension == shape.dimension;
                let len = shape.size.into_iter().try_fold(1, u32::checked_mul)?;
                (fits && len <= i32::MAX as u32).then(|| Self {
                    element: Type::vector(format.channel().scalar(), format.channels() as u8),
                    len,
                    layout: Layout::Texture(shape.dimension, format, shape.size),
                    rounding,
                })
            }
            (ty, &Bound::Buffer(size, _)) if def.attributes.is_empty() => {
                let (mut ty, mut prefix) = (ty, 0);
                while let Type::Struct(of) = ty
                    && let [only] = &of.members[..]
                {
                    (ty, prefix) = (&only.ty, prefix + 1);
                }
                let Type::Array(array) = ty else { return None };
                let stride = u64::from(array.stride);
                let len = ty.part_count().map_or(size / stride, u64::from);
                let is_dense = len * array.element.packed_size() == size;
                (array.element.is_constructible() && len > 0).then_some(Self {
                    element: array.element.clone(),
                    len: i32::try_from(len).ok()?.cast_unsigned(),
                    layout: Layout::Buffer {
                        prefix,
                        stride: array.stride,
                        is_dense,
                    },
                    rounding: Rounding::ToNearest,
                })
            }
            _ => None,
        }
    }

    /// How many elements it has.
    #[expect(clippy::len_without_is_empty, reason = "it is never empty")]
    pub fn len(&self) -> u32 {
        self.len
    }

    /// Whether it is a texture.
    pub fn is_texture(&self) -> bool {
        matches!(self.layout, Layout::Texture(..))
    }

    /// Whether its elements hold every byte that is bound.
    pub fn is_dense(&self) -> bool {
        !matches!(
            self.layout,
            Layout::Buffer {
                is_dense: false,
                ..
            }
        )
    }

    /// Whether a pass can compute what a store would leave in it. Devices narrow integers as they like.
    pub fn can_move(&self) -> bool {
        let Layout::Texture(_, format, _) = self.layout else {
            return true;
        };
        match (format.channel(), format.widths()) {
            _ if format.without_srgb() != format => false,
            (_, [32, ..]) | (Channel::Float, [16, ..]) => true,
            (channel, [8 | 16, ..]) => matches!(channel, Channel::Unorm | Channel::Snorm),
            _ => false,
        }
    }

    /// Whether storing what was loaded leaves every bit as it was. A signed fraction has two forms of -1, and a float
    /// many of NaN.
    pub(crate) fn keeps_bits(&self) -> bool {
        !matches!(self.layout, Layout::Texture(_, format, _)
            if matches!(format.channel(), Channel::Snorm | Channel::Float))
    }

    /// Whether the two have the same elements, but for names and bitcasts.
    pub fn matches(&self, other: &Self) -> bool {
        self.ratio(other) == Some(1) && self.len == other.len
    }

    /// How many of `other`'s elements make one of these: one, or a vector's scalars.
    pub(crate) fn ratio(&self, other: &Self) -> Option<u32> {
        let (Layout::Buffer { stride: a, .. }, Layout::Buffer { stride: b, .. }) =
            (&self.layout, &other.layout)
        else {
            return (self.layout == other.layout).then_some(1);
        };
        match (&self.element, &other.element) {
            (&Type::Vector(ours, width @ (2 | 4)), &Type::Scalar(theirs)) => {
                (ours.size() == 4 && theirs.size() == 4).then_some(width.into())
            }
            (ours, theirs) => (a == b && is_alike(ours, theirs)).then_some(1),
        }
    }

    /// How many constant indices come before an element's.
    pub(crate) fn prefix(&self) -> usize {
        match self.layout {
            Layout::Buffer { prefix, .. } => prefix,
            Layout::Texture(..) => 0,
        }
    }

    /// Its elements along each coordinate. A buffer has one coordinate.
    pub fn size(&self) -> [u32; 3] {
        match self.layout {
            Layout::Buffer { .. } => [self.len, 1, 1],
            Layout::Texture(_, _, size) => size,
        }
    }

    /// The indices of a place that lead into an element.
    pub(crate) fn rest<'p>(&self, place: &'p Place) -> &'p [Value] {
        match self.layout {
            Layout::Buffer { prefix, .. } => place.indices.get(prefix + 1..).unwrap_or(&[]),
            Layout::Texture(..) => &[],
        }
    }

    /// A texel's coordinates and layer, if it is plainly in the one mip level.
    pub(crate) fn texel<'p>(&self, kernel: &Kernel, place: &'p Place) -> Option<&'p [Value]> {
        let Layout::Texture(dimension, ..) = self.layout else {
            return None;
        };
        let (position, level) = place
            .indices
            .split_at(1 + usize::from(dimension.has_layers()));
        (level.iter().all(|&it| kernel.integer(it) == Some(0))).then_some(position)
    }

    /// Whether a place is an element, or a part of one.
    pub(crate) fn is_element(&self, kernel: &Kernel, place: &Place) -> bool {
        match self.layout {
            Layout::Buffer { prefix, .. } => place.indices.len() > prefix,
            Layout::Texture(..) => self.texel(kernel, place).is_some(),
        }
    }

    /// Whether a kernel uses `variable` only to load and store elements.
    pub(crate) fn is_used_by_elements(&self, kernel: &Kernel, variable: Variable) -> bool {
        let is_other = &mut |statement: &crate::Statement| match *statement {
            crate::Statement::Let(value)
                if !matches!(kernel[value].expression, Expression::Load(_)) =>
            {
                kernel[value]
                    .expression
                    .variables()
                    .any(|it| it == variable)
            }
            _ => (kernel.accessed(statement))
                .is_some_and(|place| place.variable == variable && !self.is_element(kernel, place)),
        };
        !kernel.body.iter().any(|statement| statement.any(is_other))
    }

    /// The coordinates of the element at a place, as `u32`s.
    pub(crate) fn coordinates(&self, b: &mut Builder, place: &Place) -> Operands {
        let indices: Operands = match self.texel(b, place) {
            Some([first, layer @ ..]) => b
                .parts(*first)
                .into_iter()
                .chain(layer.iter().copied())
                .collect(),
            _ => smallvec::smallvec![place.indices[self.prefix()]],
        };
        indices
            .into_iter()
            .map(|it| b.convert(it, Scalar::U32))
            .collect()
    }

    /// The index of the element at a place, counting row by row.
    pub(crate) fn index(&self, b: &mut Builder, place: &Place) -> Value {
        let coordinates = self.coordinates(b, place).into_iter().zip(self.size());
        let zero = b.literal(0_u32);
        coordinates
            .rev()
            .fold(zero, |outer, (at, size)| b.scaled(outer, size, at))
    }

    /// A declaration through which its elements can be loaded, or else stored.
    pub(crate) fn declaration(&self, name: &str, stores: bool) -> VariableDef {
        match self.layout {
            Layout::Buffer { stride, .. } => {
                let ty = Type::strided(self.element.clone(), crate::Length::Runtime, stride);
                VariableDef::new(
                    name,
                    if stores {
                        Space::Writable
                    } else {
                        Space::ReadOnly
                    },
                    ty,
                )
            }
            Layout::Texture(dimension, format, _) => {
                let class = match stores {
                    true => TextureClass::Storage(format, StorageAccess::Write),
                    false => TextureClass::Sampled(format.channel().scalar()),
                };
                VariableDef::new(
                    name,
                    Space::Handle,
                    Type::Texture(TextureType { dimension, class }),
                )
            }
        }
    }

    /// The place of an element in a variable that has this view's [declaration](Self::declaration).
    pub(crate) fn place(&self, b: &mut Builder, variable: Variable, index: Value) -> Place {
        let Layout::Texture(dimension, _, size) = self.layout else {
            return Place::from(variable).at(index);
        };
        let axes = b.unravel(index, size).map(|it| b.convert(it, Scalar::I32));
        let count = dimension.coordinates();
        let coordinates = b.construct(Type::vector(Scalar::I32, count), &axes[..count.into()]);
        let mut place = Place::from(variable).at(coordinates);
        place
            .indices
            .extend(dimension.has_layers().then_some(axes[2]));
        if !b[variable].is_writable() {
            place.indices.push(b.zero(&Type::I32));
        }
        place
    }

    /// The element that a loaded value stands for: a texel loses the channels that its format lacks.
    pub(crate) fn narrow(&self, b: &mut Builder, value: Value) -> Value {
        if !self.is_texture() {
            return value;
        }
        let parts = b.parts(value);
        b.construct(
            self.element.clone(),
            &parts[..self.element.components() as usize],
        )
    }

    /// The value that a load of an element gives.
    pub(crate) fn widen(&self, b: &mut Builder, element: Value) -> Value {
        let Some((scalar, _)) = self.element.lanes().filter(|_| self.is_texture()) else {
            return element;
        };
        let mut parts = b.parts(element);
        while parts.len() < 4 {
            parts.push(b.number(&Type::Scalar(scalar), u8::from(parts.len() == 3)));
        }
        b.construct(Type::Vector(scalar, 4), parts)
    }

    /// The element that a store of a value leaves: a texel is rounded and clamped as its format demands.
    pub(crate) fn rounded(&self, b: &mut Builder, value: Value) -> Value {
        let Layout::Texture(_, format, _) = self.layout else {
            return value;
        };
        let value = match (format.channel(), format.widths()[0]) {
            (_, 32) => value,
            (Channel::Float, _) => {
                let value = if self.rounding != Rounding::ToNearest {
                    truncated(b, value)
                } else {
                    value
                };
                let (parts, pair) = (b.parts(value), Type::Vector(Scalar::F32, 2));
                let halves = parts.chunks(2).flat_map(|half| {
                    let half = b.construct(pair.clone(), half);
                    let bits = b.apply(Op::Pack2x16Float, [half]);
                    let half = b.apply(Op::Unpack2x16Float, [bits]);
                    b.parts(half)
                });
                let halves: Operands = halves.collect();
                b.construct(b[value].ty.clone(), halves)
            }
            (channel, width) => {
                let is_signed = channel == Channel::Snorm;
                let (steps, ty) = (
                    (1 << (width - u32::from(is_signed))) - 1,
                    b[value].ty.clone(),
                );
                let [least, most] = [-i32::from(is_signed), 1].map(|bound| b.number(&ty, bound));
                let within = b.apply(Op::Clamp, [value, least, most]);
                let scaled = if self.rounding == Rounding::Truncated {
                    let finer = 16.0 * f64::from(steps + 1);
                    let cut = b.apply_number(Op::Multiply, within, finer);
                    let cut = b.apply(Op::Trunc, [cut]);
                    // A factor that is a little too small breaks the ties.
                    b.apply_number(Op::Multiply, cut, (f64::from(steps) - 6e-5) / finer)
                } else {
                    b.apply_number(Op::Multiply, within, steps)
                };
                let whole = b.apply(Op::Round, [scaled]);
                b.apply_number(Op::Divide, whole, steps)
            }
        };
        self.narrow(b, value)
    }
}

/// Floats without the bits that a half has no room for. One that is finite stays so.
fn truncated(b: &mut Builder, floats: Value) -> Value {
    let ty = b[floats].ty.clone();
    let bits = b.bitcast(floats, ty.with_scalar(Scalar::U32));
    let exponent = b.apply_number(Op::And, bits, 0x7f80_0000);
    let is_finite = b.apply_number(Op::NotEqual, exponent, 0x7f80_0000);
    let kept = b.apply_number(Op::And, bits, 0xffff_e000_u32);
    let (kept, [least, most]) = (
        b.bitcast(kept, ty.clone()),
        [-65_504, 65_504].map(|it| b.number(&ty, it)),
    );
    let within = b.apply(Op::Clamp, [kept, least, most]);
    b.apply(Op::Select, [floats, within, is_finite])
}

/// Whether two types have their numbers at the same bytes, and differ only in names and 32-bit bitcasts.
fn is_alike(a: &Type, b: &Type) -> bool {
    match (a, b, a.lanes().zip(b.lanes())) {
        _ if a == b => true,
        (.., Some((a, b))) => a.1 == b.1 && a.0.size() == 4 && b.0.size() == 4,
        (Type::Struct(a), Type::Struct(b), _) if a.members.len() == b.members.len() => {
            let mut pairs = a.members.iter().zip(&b.members);
            pairs.all(|(a, b)| a.offset == b.offset && is_alike(&a.ty, &b.ty))
        }
        _ => false,
    }
}
