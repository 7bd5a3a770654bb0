//! Computes values, and moves numbers between them and places.

use super::{Lane, Machine, Stop, memory::Address, texture};
use crate::{
    AtomicOp, Diagnostic, Expression, Place, Query, Space, Span, Type, Value, Variable, eval,
};

impl Machine<'_> {
    pub(super) fn compute(&mut self, value: Value, active: &[Lane]) -> Result<(), Stop> {
        let kernel = self.kernel;
        if let Some(place) = kernel[value].expression.place() {
            self.resolve(place, active, kernel[value].span)?;
        }
        match kernel[value].expression {
            Expression::Constant(_) | Expression::BuiltIn(_) => {}
            Expression::Apply(op, ref operands) => {
                self.registers.apply(kernel, value, op, operands, active);
            }
            Expression::Load(ref place) | Expression::UniformLoad(ref place) => {
                self.load(value, place.variable, active);
            }
            Expression::Atomic(op, ref place, ref operands) => {
                self.atomic(value, op, place.variable, operands, active);
            }
            Expression::Size(variable, query) => {
                for &lane in active {
                    let size = self.size(variable, query, lane);
                    self.registers.set(value, lane, &size.map(u64::from));
                }
            }
            Expression::Sample(ref sample) => {
                self.sampled.clear();
                for &lane in active {
                    let (texel, offsets) = self.sample(sample, lane);
                    self.sampled
                        .extend(offsets.into_iter().map(|offset| (lane, offset)));
                    self.registers.set(value, lane, &texel.map(u64::from));
                }
            }
            Expression::Subgroup(op, ref operands) => self.subgroup(value, op, operands, active),
        }
        Ok(())
    }

    /// Fills `self.offsets` with where a place is for each active lane.
    fn resolve(&mut self, place: &Place, active: &[Lane], span: Span) -> Result<(), Stop> {
        let (def, registers) = (&self.kernel[place.variable], &self.registers);
        self.offsets.clear();
        if let Type::Texture(ty) = def.ty {
            let shape = self.memory.shape(place.variable);
            self.offsets.extend(active.iter().map(|&lane| {
                let mut numbers = (place.indices.iter())
                    .flat_map(|&index| registers.get(index, lane))
                    .map(|&bits| bits as u32);
                let mut position = [0; 3];
                let axes = ty.dimension.coordinates() + u8::from(ty.dimension.has_layers());
                position[..axes.into()].fill_with(|| numbers.next().unwrap_or(0));
                texture::offset(&shape, position, numbers.next().unwrap_or(0))
            }));
        } else {
            self.offsets.resize(active.len(), Some(0));
        }
        for (whole, index) in self.kernel.steps(place) {
            let stride = whole.sequence().map(|array| u64::from(array.stride));
            let count = whole.part_count().map_or_else(
                || self.memory.array_length(self.kernel, place.variable),
                u64::from,
            );
            for (offset, &lane) in self.offsets.iter_mut().zip(active) {
                // A negative index has its top bit set, so it is out of bounds too.
                let index = registers.scalar(index, lane);
                let step = match stride {
                    Some(stride) => (index < count).then_some(index * stride),
                    None => whole.part(index as u32).map(|member| member.1),
                };
                *offset = offset.zip(step).map(|(offset, step)| offset + step);
            }
        }
        if place.in_bounds && self.offsets.contains(&None) {
            let message = format!(
                "an index into `{}` was proved to be in bounds, and is not",
                def.name
            );
            return Err(Stop::FalseProof(Diagnostic::new(span, message)));
        }
        Ok(())
    }

    /// The bytes that one access to a place spans.
    pub fn access_size(&self, place: &Place) -> u64 {
        match self.kernel[place.variable].ty {
            Type::Texture(_) => self.memory.shape(place.variable).format.texel_size().into(),
            _ => self.kernel.place_type(place).size(),
        }
    }

    fn load(&mut self, value: Value, variable: Variable, active: &[Lane]) {
        if let Type::Texture(_) = self.kernel[variable].ty {
            let format = self.memory.shape(variable).format;
            for (lane, address) in addresses(variable, active, &self.offsets) {
                let bytes = address.map(|address| self.memory.read(address, format.texel_size()));
                let texel = bytes.map_or([0; 4], |bytes| format.decode(bytes));
                self.registers.set(value, lane, &texel.map(u64::from));
            }
            return;
        }
        let (bytes, stride) = self.memory.bytes(variable);
        let (numbers, width) = self.registers.lanes_mut(value);
        let mut component = 0;
        self.kernel[value].ty.for_each_scalar(0, &mut |scalar, at| {
            for (&lane, offset) in active.iter().zip(&self.offsets) {
                let read = |offset| scalar.read(&bytes[lane * stride + (offset + at) as usize..]);
                numbers[lane * width + component] = offset.map_or(0, read);
            }
            component += 1;
        });
    }

    pub(super) fn store(
        &mut self,
        place: &Place,
        value: Value,
        active: &[Lane],
        span: Span,
    ) -> Result<(), Stop> {
        self.resolve(place, active, span)?;
        self.unchanged.clear();
        self.unchanged.resize(active.len(), true);
        let def = &self.kernel[place.variable];
        if let Type::Texture(_) = def.ty {
            let format = self.memory.shape(place.variable).format;
            let targets = addresses(place.variable, active, &self.offsets).zip(&mut self.unchanged);
            for ((lane, address), unchanged) in targets {
                let Some(address) = address else { continue };
                let (texel, mut new) = (self.registers.get(value, lane), [0; 16]);
                format.encode(
                    std::array::from_fn(|channel| texel[channel] as u32),
                    &mut new,
                );
                let old = self.memory.write(address, format.texel_size());
                *unchanged = *old == new[..old.len()];
                old.copy_from_slice(&new[..old.len()]);
            }
            return Ok(());
        }
        let is_shared = def.space != Space::Local;
        let (bytes, stride) = self.memory.bytes(place.variable);
        // A store goes number by number, as it must leave padding alone.
        let mut component = 0;
        self.kernel[value].ty.for_each_scalar(0, &mut |scalar, at| {
            for ((&lane, offset), unchanged) in
                active.iter().zip(&self.offsets).zip(&mut self.unchanged)
            {
                let Some(offset) = offset else { continue };
                let target = &mut bytes[lane * stride + (offset + at) as usize..];
                let bits = self.registers.get(value, lane)[component];
                *unchanged &= is_shared && scalar.read(target) == bits;
                scalar.write(bits, target);
            }
            component += 1;
        });
        Ok(())
    }

    fn atomic(
        &mut self,
        value: Value,
        op: AtomicOp,
        variable: Variable,
        operands: &[Value],
        active: &[Lane],
    ) {
        let scalar = self.kernel[operands[0]].ty.scalar().expect("a number");
        for (lane, address) in addresses(variable, active, &self.offsets) {
            let Some(address) = address else {
                self.registers.set(value, lane, &[0; 2]);
                continue;
            };
            let old = scalar.read(self.memory.read(address, scalar.size()));
            let first = self.registers.scalar(operands[0], lane);
            let new = match op {
                AtomicOp::Update(op) => eval::scalar(op, scalar, scalar, [old, first, 0, 0]),
                AtomicOp::Exchange => first,
                AtomicOp::CompareExchange if old != first => old,
                AtomicOp::CompareExchange => self.registers.scalar(operands[1], lane),
            };
            scalar.write(new, self.memory.write(address, scalar.size()));
            self.registers
                .set(value, lane, &[old, (old == first).into()]);
        }
    }

    fn size(&self, variable: Variable, query: Query, lane: Lane) -> [u32; 3] {
        match query {
            Query::ArrayLength => [self.memory.array_length(self.kernel, variable) as u32; 3],
            Query::Dimensions(level) => {
                let level = level.map_or(0, |level| self.registers.scalar(level, lane));
                self.memory.shape(variable).mip_size(level as u32)
            }
            Query::Levels => [self.memory.shape(variable).mip_levels; 3],
            Query::Layers => [self.memory.shape(variable).size[2]; 3],
        }
    }
}

/// Each active lane, with the address of its place if that is in bounds.
fn addresses(
    variable: Variable,
    active: &[Lane],
    offsets: &[Option<u64>],
) -> impl Iterator<Item = (Lane, Option<Address>)> {
    active.iter().zip(offsets).map(move |(&lane, offset)| {
        let address = offset.map(|offset| Address {
            variable,
            lane,
            offset,
        });
        (lane, address)
    })
}
