//! Finds texels, and samples them by WebGPU's rules. Filters have full precision, which no device's have.

use std::cell::RefCell;

use smallvec::SmallVec;

use super::{Lane, Machine, memory::Address};
use crate::{AddressMode, Sample, SampleKind, Scalar, TextureShape, Type};

/// The byte offset of a texel, if it is in bounds. Its third coordinate is its depth or its layer.
pub(super) fn offset(shape: &TextureShape, position: [u32; 3], level: u32) -> Option<u64> {
    let [width, height, depth] = shape.mip_size(level).map(u64::from);
    let [x, y, z] = position.map(u64::from);
    (level < shape.mip_levels && x < width && y < height && z < depth).then(|| {
        let texel = (z * height + y) * width + x;
        shape.bytes(0..level.into()) + texel * u64::from(shape.format.texel_size())
    })
}

fn wrap(address: AddressMode, index: i64, size: u32) -> u32 {
    let size = i64::from(size);
    (match address {
        AddressMode::Clamp => index.clamp(0, size - 1),
        AddressMode::Repeat => index.rem_euclid(size),
        AddressMode::Mirror => {
            let index = index.rem_euclid(2 * size);
            index.min(2 * size - 1 - index)
        }
    }) as u32
}

/// One lane's look-up in a texture.
struct Lookup<'a> {
    machine: &'a Machine<'a>,
    sample: &'a Sample,
    lane: Lane,
    shape: TextureShape,
    /// The axes along which it filters: 2 or 3.
    axes: usize,
    layer: u32,
    read: RefCell<TexelOffsets>,
}

/// The byte offsets of the texels that a look-up has read.
type TexelOffsets = SmallVec<[u64; 16]>;

impl Machine<'_> {
    /// The bits of the four numbers that one lane samples, and the texels that they came from.
    pub(super) fn sample(&self, sample: &Sample, lane: Lane) -> ([u32; 4], TexelOffsets) {
        let Type::Texture(ty) = self.kernel[sample.texture].ty else {
            unreachable!("only a texture is sampled");
        };
        let shape = self.memory.shape(sample.texture);
        let layer = ty.dimension.has_layers().then(|| {
            let layer = sample.operands[1];
            let scalar = self.kernel[layer].ty.scalar().expect("an integer");
            scalar.integer(self.registers.scalar(layer, lane))
        });
        let lookup = Lookup {
            machine: self,
            sample,
            lane,
            shape,
            axes: ty.dimension.coordinates().into(),
            layer: layer.unwrap_or(0).clamp(0, (shape.size[2] - 1).into()) as u32,
            read: RefCell::default(),
        };
        let last = sample.operands.len() - 1;
        let numbers = match sample.kind {
            SampleKind::Level => lookup.filtered(lookup.float(last, 0)),
            SampleKind::Gradient => {
                let scale = lookup.length(last - 1).max(lookup.length(last));
                lookup.filtered(scale.log2())
            }
            SampleKind::Gather(channel) => {
                let [(x, _), (y, _), _] = lookup.position(0, 0.5);
                [[0, 1], [1, 1], [1, 0], [0, 0]]
                    .map(|[right, down]| lookup.texel([x + right, y + down, 0], 0))
                    .map(|texel| texel[usize::from(channel)])
            }
        };
        (numbers, lookup.read.into_inner())
    }
}

impl Lookup<'_> {
    fn float(&self, operand: usize, axis: usize) -> f64 {
        let operand = self.sample.operands[operand];
        Scalar::F32.float(self.machine.registers.get(operand, self.lane)[axis])
    }

    /// The length of a gradient, in texels of the first level.
    fn length(&self, operand: usize) -> f64 {
        (0..self.axes)
            .map(|axis| self.float(operand, axis) * f64::from(self.shape.size[axis]))
            .fold(0.0, f64::hypot)
    }

    /// Along each axis, the texel that is `back` texels before the coordinates, and how far into it that is.
    fn position(&self, level: u32, back: f64) -> [(i64, f64); 3] {
        let (size, mut position) = (self.shape.mip_size(level), [(0, 0.0); 3]);
        for axis in 0..self.axes {
            let along = self.float(0, axis) * f64::from(size[axis]) - back;
            let offset = (self.sample.offset.as_ref()).map_or(0, |it| it.component(axis) as i32);
            let index = i64::from(along.floor() as i32) + i64::from(offset);
            position[axis] = (index, along - along.floor());
        }
        position
    }

    fn texel(&self, indices: [i64; 3], level: u32) -> [u32; 4] {
        let (memory, format) = (&self.machine.memory, self.shape.format);
        let (mode, size) = (
            memory.sampler(self.sample.sampler).address,
            self.shape.mip_size(level),
        );
        let mut position = [self.layer; 3];
        for axis in 0..self.axes {
            position[axis] = wrap(mode, indices[axis], size[axis]);
        }
        let address = Address {
            variable: self.sample.texture,
            lane: self.lane,
            offset: offset(&self.shape, position, level).expect("wrapped coordinates"),
        };
        self.read.borrow_mut().push(address.offset);
        format.decode(memory.read(address, format.texel_size()))
    }

    /// The texel at a level of detail, which may lie between two mip levels.
    fn filtered(&self, detail: f64) -> [u32; 4] {
        let detail = detail.max(0.0).min(f64::from(self.shape.mip_levels - 1));
        if !self.machine.memory.sampler(self.sample.sampler).linear {
            let level = (detail - 0.5).ceil() as u32;
            return self.texel(self.position(level, 0.0).map(|axis| axis.0), level);
        }
        let mut sum = [0.0; 4];
        let sides = |(index, fraction): (i64, f64)| {
            // A texel with no weight may not exist, or may be infinite.
            [(index, 1.0 - fraction), (index + 1, fraction)]
                .into_iter()
                .filter(|side| side.1 != 0.0)
        };
        for (level, of_level) in sides((detail as i64, detail.fract())) {
            let [across, down, deep] = self.position(level as u32, 0.5);
            for (z, of_z) in sides(deep) {
                for (y, of_y) in sides(down) {
                    for (x, of_x) in sides(across) {
                        let weight = of_level * of_z * of_y * of_x;
                        for (sum, bits) in sum.iter_mut().zip(self.texel([x, y, z], level as u32)) {
                            *sum += weight * f64::from(f32::from_bits(bits));
                        }
                    }
                }
            }
        }
        sum.map(|channel| (channel as f32).to_bits())
    }
}
