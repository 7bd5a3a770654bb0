//! Checks the types of expressions and places.

use smallvec::SmallVec;

use super::{Verifier, is_concrete};
use crate::{
    AtomicOp, Expression, Op, Place, Query, Result, Sample, SampleKind, Scalar, Space,
    StorageAccess, SubgroupOp, TextureClass, TextureType, Type, Value, ValueDef, Variable,
    ViewDimension,
    diagnostic::{bail, ensure},
};

impl Verifier<'_> {
    /// Checks a value's operands, and that it has the type that they give it.
    pub(super) fn expression(&self, def: &ValueDef) -> Result<()> {
        let ty = match def.expression {
            Expression::Constant(ref constant) => constant.ty().clone(),
            Expression::BuiltIn(built_in) => built_in.ty(),
            Expression::Apply(op, ref operands) => self.apply(op, operands, &def.ty)?,
            Expression::Load(ref place) => self.load(place)?,
            Expression::UniformLoad(ref place) => {
                let ty = self.load(place)?;
                let space = self.kernel[place.variable].space;
                let is_shared = space == Space::Workgroup;
                ensure!(is_shared, self.span, "a uniform load reads {space:?}");
                ty
            }
            Expression::Atomic(op, ref place, ref operands) => self.atomic(op, place, operands)?,
            Expression::Size(variable, query) => self.size(variable, query)?,
            Expression::Sample(ref sample) => self.sample(sample)?,
            Expression::Subgroup(op, ref operands) => self.subgroup(op, operands)?,
        };
        let said = &def.ty;
        ensure!(ty == *said, self.span, "a {ty} is said to be a {said}");
        let fits = ty.is_constructible() && is_concrete(&ty);
        ensure!(fits, self.span, "no value can have the type {ty}");
        Ok(())
    }

    fn types(&self, operands: &[Value]) -> Result<SmallVec<[&Type; 4]>> {
        operands.iter().map(|&value| self.value(value)).collect()
    }

    fn misfit<T>(&self, name: &str, types: &[&Type]) -> Result<T> {
        let types: Vec<String> = types.iter().map(ToString::to_string).collect();
        bail!(self.span, "`{name}` is given ({})", types.join(", "))
    }

    fn apply(&self, op: Op, operands: &[Value], said: &Type) -> Result<Type> {
        let types = self.types(operands)?;
        let fits = match (op, &types[..]) {
            (Op::Extract, [whole, _]) => return self.part(whole, operands[1]),
            (Op::Construct, parts) => {
                said.part_count() == Some(parts.len() as u32)
                    && said.parts().zip(parts).all(|(part, &ty)| part.0 == *ty)
            }
            (Op::Copy, [from]) => *from == said,
            (Op::Convert, [from]) => {
                let to = said.scalar().filter(|_| from.scalar().is_some());
                to.is_some_and(|to| from.with_scalar(to) == *said)
            }
            (Op::Bitcast, [from]) => {
                let is_numeric = |ty: &Type| ty.lanes().is_some_and(|it| it.0 != Scalar::Bool);
                is_numeric(from) && is_numeric(said) && from.size() == said.size()
            }
            _ => match op.result_type(&types) {
                Some(ty) => return Ok(ty),
                None => false,
            },
        };
        match fits {
            true => Ok(said.clone()),
            false => self.misfit(&format!("{}` for `{said}", op.name()), &types),
        }
    }

    fn subgroup(&self, op: SubgroupOp, operands: &[Value]) -> Result<Type> {
        let types = self.types(operands)?;
        let Some(ty) = op.signature().and_then(|it| it.result_type(&types)) else {
            return self.misfit(op.name(), &types);
        };
        let is_broadcast = matches!(op, SubgroupOp::Broadcast | SubgroupOp::QuadBroadcast);
        let varies = is_broadcast && self.kernel.constant(operands[1]).is_none();
        ensure!(!varies, self.span, "`{}` needs a constant", op.name());
        Ok(ty)
    }

    fn index(&self, index: Value) -> Result<()> {
        let ty = self.value(index)?;
        let fits = matches!(ty, Type::Scalar(Scalar::I32 | Scalar::U32));
        ensure!(fits, self.span, "an index is {ty}");
        Ok(())
    }

    /// The type of the part of `whole` at `index`.
    fn part(&self, whole: &Type, index: Value) -> Result<Type> {
        self.index(index)?;
        // WGSL refuses a constant index that is out of bounds, so folding leaves none.
        let bounds = 0..whole.part_count().unwrap_or(u32::MAX).into();
        let known = self.kernel.integer(index);
        match self.kernel.part_type(whole, index) {
            Some(part) if known.is_none_or(|index| bounds.contains(&index)) => Ok(part),
            _ => bail!(self.span, "{whole} has no part at the index {known:?}"),
        }
    }

    /// The type of what a place holds.
    fn place(&self, place: &Place) -> Result<Type> {
        let whole = self.variable(place.variable)?;
        let Type::Texture(texture) = *whole else {
            let mut indices = place.indices.iter();
            return indices.try_fold(whole.clone(), |ty, &index| self.part(&ty, index));
        };
        let has_level = !matches!(texture.class, TextureClass::Storage(..));
        let count = 1 + usize::from(texture.dimension.has_layers()) + usize::from(has_level);
        let fits = place.indices.len() == count;
        ensure!(fits, self.span, "a texel of {whole} needs {count} indices");
        let coordinates = Type::vector(Scalar::I32, texture.dimension.coordinates());
        self.expect(place.indices[0], &coordinates, "a texel's position")?;
        for &index in &place.indices[1..] {
            self.index(index)?;
        }
        Ok(Type::Vector(texture.scalar(), 4))
    }

    pub(super) fn written_place(&self, place: &Place) -> Result<Type> {
        let ty = self.place(place)?;
        let def = &self.kernel[place.variable];
        ensure!(def.is_writable(), self.span, "`{}` is read-only", def.name);
        Ok(ty)
    }

    fn load(&self, place: &Place) -> Result<Type> {
        let ty = self.place(place)?;
        let def = &self.kernel[place.variable];
        if let Type::Texture(texture) = def.ty
            && let TextureClass::Storage(_, StorageAccess::Write) = texture.class
        {
            bail!(self.span, "`{}` is write-only", def.name);
        }
        Ok(match ty {
            Type::Atomic(scalar) => Type::Scalar(scalar),
            ty => ty,
        })
    }

    fn atomic(&self, op: AtomicOp, place: &Place, operands: &[Value]) -> Result<Type> {
        let (ty, types) = (self.written_place(place)?, self.types(operands)?);
        let (Type::Atomic(scalar), Some(name)) = (&ty, op.name()) else {
            bail!(self.span, "{op:?} on {ty} is no atomic operation");
        };
        let count = 1 + usize::from(op == AtomicOp::CompareExchange);
        if types.len() != count || types.iter().any(|&ty| *ty != Type::Scalar(*scalar)) {
            return self.misfit(name, &types);
        }
        Ok(op.result_type(*scalar))
    }

    fn size(&self, variable: Variable, query: Query) -> Result<Type> {
        let ty = self.variable(variable)?;
        let has_levels = |it: &TextureType| !matches!(it.class, TextureClass::Storage(..));
        let width = match (query, ty) {
            (Query::ArrayLength, _) if ty.runtime_array().is_some() => 1,
            (Query::Dimensions(level), Type::Texture(it)) if level.is_none() || has_levels(it) => {
                level.map_or(Ok(()), |level| self.index(level))?;
                match it.dimension {
                    ViewDimension::Cube | ViewDimension::CubeArray => 2,
                    dimension => dimension.coordinates(),
                }
            }
            (Query::Levels, Type::Texture(it)) if has_levels(it) => 1,
            (Query::Layers, Type::Texture(it)) if it.dimension.has_layers() => 1,
            _ => bail!(self.span, "{ty} has no {query:?}"),
        };
        Ok(Type::vector(Scalar::U32, width))
    }

    fn sample(&self, sample: &Sample) -> Result<Type> {
        let (ty, kind) = (self.variable(sample.texture)?, sample.kind);
        let sampler = self.variable(sample.sampler)?;
        let (Type::Texture(texture), Type::Sampler { comparison: false }) = (ty, sampler) else {
            bail!(self.span, "{ty} is sampled through {sampler}");
        };
        let axes = texture.dimension.coordinates();
        let position = Type::vector(Scalar::F32, axes);
        let tail: &[&Type] = match (kind, texture.class) {
            (SampleKind::Level, TextureClass::Sampled(Scalar::F32)) => &[&Type::F32],
            (SampleKind::Gradient, TextureClass::Sampled(Scalar::F32)) => &[&position, &position],
            (SampleKind::Gather(0..4), TextureClass::Sampled(_)) if axes == 2 => &[],
            _ => bail!(self.span, "{ty} cannot be sampled by {kind:?}"),
        };
        let types = self.types(&sample.operands)?;
        let head = 1 + usize::from(texture.dimension.has_layers());
        if types.get(head..) != Some(tail) || *types[0] != position {
            return self.misfit(&format!("{kind:?}` of `{ty}"), &types);
        }
        for &layer in &sample.operands[1..head] {
            self.index(layer)?;
        }
        if let Some(offset) = sample.offset.as_ref().map(|offset| offset.ty()) {
            let fits = *offset == position.with_scalar(Scalar::I32);
            ensure!(fits, self.span, "an offset into {ty} is {offset}");
        }
        Ok(Type::Vector(texture.scalar(), 4))
    }
}
