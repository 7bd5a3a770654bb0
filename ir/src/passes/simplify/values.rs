//! Writes values, and reuses those that are already in scope.

use foldhash::HashMap;

use super::contents::{Contents, constant_index};
use crate::{Expression, Op, Type, Value, builder::Builder};

/// A local with more numbers than this is not put together again from its parts.
const LARGEST_REBUILT: u64 = 16;

/// The values of the new kernel that the next statement may use.
#[derive(Default)]
pub(super) struct Values {
    /// Those that a `Let` computes, in rising order.
    in_scope: Vec<Value>,
    /// The latest value of each expression whose result never changes. It may have gone out of scope.
    computed: HashMap<(Expression, Type), Value>,
}

impl Values {
    /// Marks the start of a block, for [`Self::leave`].
    pub fn enter(&self) -> usize {
        self.in_scope.len()
    }

    pub fn leave(&mut self, start: usize) {
        self.in_scope.truncate(start);
    }

    fn is_in_scope(&self, b: &Builder, value: Value) -> bool {
        b[value].expression.is_ambient() || self.in_scope.binary_search(&value).is_ok()
    }

    /// Computes a value here, unless it folds or an equal one is in scope.
    pub fn emit(&mut self, b: &mut Builder, expression: Expression, ty: Type) -> Value {
        let is_stable = match &expression {
            Expression::Apply(..) | Expression::Size(..) | Expression::Sample(_) => true,
            Expression::Load(place) => !b[place.variable].is_writable(),
            _ => false,
        };
        let key = is_stable.then(|| (expression.clone(), ty.clone()));
        let earlier = key.as_ref().and_then(|key| self.computed.get(key));
        if let Some(&earlier) = earlier.filter(|&&earlier| self.is_in_scope(b, earlier)) {
            return earlier;
        }
        let older = b.values.len();
        let value = b.emit(expression, ty);
        if value.index() >= older {
            self.in_scope.push(value);
        }
        self.computed.extend(key.map(|key| (key, value)));
        value
    }

    /// What a load from a local of type `ty` would give, if that is known.
    pub fn read(
        &mut self,
        b: &mut Builder,
        contents: &Contents,
        ty: &Type,
        indices: &[Value],
    ) -> Option<Value> {
        if let Some((&first, rest)) = indices.split_first() {
            let (index, ty) = (constant_index(b, first)?, b.part_type(ty, first)?);
            if let Some(part) = contents.parts.get(index) {
                return self.read(b, part, &ty, rest);
            }
            let whole = contents.whole.filter(|&whole| self.is_in_scope(b, whole))?;
            let extract = Expression::Apply(Op::Extract, smallvec::smallvec![whole, first]);
            let part = self.emit(b, extract, ty.clone());
            return self.read(b, &part.into(), &ty, rest);
        }
        if contents.parts.is_empty() {
            return contents.whole.filter(|&whole| self.is_in_scope(b, whole));
        }
        let count = ty
            .part_count()
            .filter(|_| ty.components() <= LARGEST_REBUILT)?;
        let parts = (0..count).map(|index| {
            let index = b.literal(index);
            self.read(b, contents, ty, &[index])
        });
        let parts = parts.collect::<Option<_>>()?;
        Some(self.emit(b, Expression::Apply(Op::Construct, parts), ty.clone()))
    }
}
