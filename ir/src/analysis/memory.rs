//! Loads and stores: what local variables hold, and which bytes of a binding are touched.

use smallvec::SmallVec;

use super::executor::SymbolicExecutor;
use super::footprint::Footprint;
use super::linear::{Interval, Linear};
use super::path::{Origin, Path};
use super::symbolic::Symbolic;
use super::whole::SureStore;
use crate::{
    AtomicOp, Length, Place, Space, Span, StorageAccess, TextureClass, TextureType, Type, Value,
};

/// One load, store or atomic operation in a binding.
pub(super) struct Access {
    pub kind: AccessKind,
    pub size: u64,
    pub footprint: Footprint,
    /// Where it can start, if every index on the way is proved to fit its fixed size.
    pub starts: Option<Interval>,
    /// Present for a store that surely happens and leaves no gap.
    pub sure: Option<SureStore>,
    /// How often one invocation may make it.
    pub weight: u64,
    pub span: Span,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum AccessKind {
    Load,
    Store,
    Atomic(AtomicOp),
}

impl AccessKind {
    pub fn reads(self) -> bool {
        self != Self::Store
    }

    pub fn writes(self) -> bool {
        self != Self::Load
    }

    pub fn atomic(self) -> Option<AtomicOp> {
        match self {
            Self::Atomic(op) => Some(op),
            _ => None,
        }
    }
}

/// Where a place in a buffer is.
pub(super) struct Address {
    binding: usize,
    /// Bytes from the start of the binding.
    offset: Linear,
    /// Whether each index into an array of fixed size, a vector or a matrix is proved in bounds.
    inside: bool,
}

impl SymbolicExecutor<'_> {
    /// The size of the first level of the texture that is bound at this position.
    pub fn texture_size(&self, binding: usize) -> Option<[u32; 3]> {
        let words = self.facts.binding(binding)?.words.as_array::<3>()?;
        Some(words.map(|axis| axis.most))
    }

    pub fn load(&mut self, place: &Place, ty: &Type, span: Span, path: &Path) -> Option<Symbolic> {
        if let Some(whole) = path.locals.get(place.variable.index()) {
            let mut indices = place.indices.iter();
            let part = indices.try_fold(whole, |whole, &index| {
                Some(whole.part(self.fixed_index(index, path)?))
            });
            return part.cloned();
        }
        let address = self.access_buffer(place, AccessKind::Load, span, path)?;
        let words = &self.facts.binding(address.binding)?.words;
        let start = address.offset.as_constant().filter(|_| address.inside)?;
        let mut word = |of_type: Interval, offset: u64| {
            let word = usize::try_from(offset / 4)
                .ok()
                .and_then(|at| words.get(at));
            // A single word stands for itself modulo 2³², even in an `i32` that it does not fit.
            let range = word
                .map(|word| word.interval())
                .filter(|range| range.single().is_some() || of_type.contains(*range));
            self.unknowns.opaque(range.unwrap_or(of_type))
        };
        Some(Symbolic::build(ty, start.try_into().ok()?, &mut word))
    }

    pub fn store(&mut self, place: &Place, value: Value, span: Span, path: &mut Path) {
        let def = &self.kernel[place.variable];
        match (def.space, &def.ty) {
            (Space::Local, _) => {
                let indices = place.indices.iter();
                let indices: SmallVec<[_; 4]> =
                    indices.map(|&at| self.fixed_index(at, path)).collect();
                let local = place.variable.index();
                let old = path.locals.get(local).unwrap_or(&Symbolic::Unknown);
                path.locals
                    .insert(local, old.with(&indices, self.value(value)));
            }
            _ if self.probing => {}
            (_, &Type::Texture(texture)) => _ = self.store_texel(place, texture, span, path),
            _ => _ = self.access_buffer(place, AccessKind::Store, span, path),
        }
    }

    /// Records an access and returns its address, if the place is in a buffer.
    pub fn access_buffer(
        &mut self,
        place: &Place,
        kind: AccessKind,
        span: Span,
        path: &Path,
    ) -> Option<Address> {
        let address = self.address(place, path)?;
        if !self.probing {
            let ty = self.kernel.place_type(place);
            let (offset, size) = (&address.offset, ty.size());
            let sure = kind == AccessKind::Store && path.certain && address.inside;
            self.findings.accesses[address.binding].push(Access {
                kind,
                size,
                footprint: Footprint::new(offset, size, &self.unknowns, path),
                starts: address.inside.then(|| self.unknowns.range(offset, path)),
                sure: (sure && ty.packed_size() == size)
                    .then(|| SureStore::new(offset, size, &self.unknowns, path))
                    .flatten(),
                weight: self.weight,
                span,
            });
        }
        Some(address)
    }

    fn address(&mut self, place: &Place, path: &Path) -> Option<Address> {
        let kernel = self.kernel;
        if !kernel[place.variable].space.is_buffer() {
            return None;
        }
        let mut address = Address {
            binding: self.kernel.position(place.variable)?,
            offset: Linear::default(),
            inside: true,
        };
        for (whole, index) in kernel.steps(place) {
            let mut index = self.integer(index, path);
            let Some(array) = whole.sequence() else {
                address.offset.constant += i128::from(whole.part(index.constant as u32)?.1);
                continue;
            };
            let range = self.unknowns.range(&index, path);
            let count = whole.part_count().unwrap_or(u32::MAX);
            let fits = Interval::new(0, i128::from(count) - 1).contains(range);
            // In `items[i].parts[i % 2]` it matters only that the second index is small.
            let mut origins = index.terms.iter().map(|term| self.unknowns.origin(term.0));
            let divided = origins.any(|origin| matches!(origin, Origin::Quotient { .. }));
            if divided && fits && array.length != Length::Runtime {
                index = self.unknowns.opaque(range);
            }
            address.offset = address.offset.plus(&index, array.stride.into());
            address.inside &= fits;
        }
        Some(address)
    }

    /// Records a store to a write-only texture of known size, as if its texels were bytes in rows.
    fn store_texel(
        &mut self,
        place: &Place,
        texture: TextureType,
        span: Span,
        path: &Path,
    ) -> Option<()> {
        let TextureClass::Storage(_, StorageAccess::Write) = texture.class else {
            return None;
        };
        let binding = self.kernel.position(place.variable)?;
        let size = self.texture_size(binding)?;
        let coordinates = (0..texture.dimension.coordinates()).map(|at| (place.indices[0], at));
        let axes = coordinates.chain(place.indices.get(1).map(|&layer| (layer, 0)));
        // Invocations past the edge store nothing, so `within` leaves them out.
        let (mut within, mut offset, mut pitch) = (path.clone(), Linear::default(), 1);
        let mut inside = true;
        for ((value, lane), extent) in axes.zip(size.map(i128::from)) {
            let (axis, allowed) = (
                self.lane(value, lane.into(), path),
                Interval::new(0, extent - 1),
            );
            inside &= allowed.contains(self.unknowns.range(&axis, path));
            if !self.unknowns.restrict(&axis, allowed, &mut within) {
                within = Path {
                    certain: false,
                    ..path.clone()
                };
            }
            offset = offset.plus(&axis, pitch);
            pitch *= extent;
        }
        self.findings.accesses[binding].push(Access {
            kind: AccessKind::Store,
            size: 1,
            footprint: Footprint::new(&offset, 1, &self.unknowns, &within),
            starts: inside.then(|| self.unknowns.range(&offset, path)),
            sure: within
                .certain
                .then(|| SureStore::new(&offset, 1, &self.unknowns, &within))
                .flatten(),
            weight: self.weight,
            span,
        });
        Some(())
    }
}
