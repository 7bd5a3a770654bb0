//! Finds the accesses that are certain to be out of bounds.

use super::executor::SymbolicExecutor;
use super::path::Path;
use super::symbolic::Symbolic;
use super::whole::SureStore;
use crate::{Place, Statement, Stray, Type, Value, stray::Axis};

/// One bug in a function shows at each of its calls, so only so many are kept.
const MOST_STRAYS: usize = 64;

impl SymbolicExecutor<'_> {
    /// Notes a statement's access if some invocation surely makes it with an index that is out of bounds.
    pub fn find_stray(&mut self, statement: &Statement, path: &Path) {
        let kernel = self.kernel;
        let is_wanted = path.certain && self.findings.strays.len() < MOST_STRAYS;
        let Some(place) = kernel.accessed(statement).filter(|_| is_wanted) else {
            return;
        };
        let stray = self
            .indices(place)
            .into_iter()
            .find_map(|(axis, index, lane, length)| {
                let Symbolic::Integer(form) = self.value(index).lane(lane).clone() else {
                    return None;
                };
                let range = self.unknowns.range(&form, path);
                (range.low < 0 || range.high >= length.into()).then_some(())?;
                let (scalar, name) = (
                    kernel[index].ty.scalar()?,
                    format!("`{}`", kernel[place.variable].name),
                );
                let writes = kernel.written(statement).is_some();
                let extremes = SureStore::new(&form, 1, &self.unknowns, path)?.extremes();
                (extremes.into_iter()).find_map(|it| {
                    Stray::new(&name, writes, axis, scalar.integer(scalar.wrap(it)), length)
                })
            });
        self.findings
            .strays
            .extend(stray.map(|stray| (kernel.span(statement), stray)));
    }

    /// The indices of a place whose limits are known: each one's axis, value, component and limit.
    fn indices(&self, place: &Place) -> Vec<(Axis, Value, usize, u64)> {
        let (kernel, ty) = (self.kernel, &self.kernel[place.variable].ty);
        let binding = || kernel.position(place.variable);
        let &Type::Texture(texture) = ty else {
            let runtime = || ty.runtime_length(self.facts.binding(binding()?)?.size);
            let steps = kernel.steps(place).filter_map(|(whole, index)| {
                let length = whole.part_count().map(u64::from).or_else(runtime)?;
                Some((Axis::Index, index, 0, length))
            });
            return steps.collect();
        };
        // Only the first level's size is known.
        let size = binding().and_then(|binding| self.texture_size(binding));
        let axes = Axis::of_texel(texture, place).map_while(|(axis, index, lane)| match axis {
            Axis::Level => (kernel.integer(index) == Some(0)).then_some(None),
            Axis::Layer => Some(Some((axis, index, lane, size?[2].into()))),
            _ => Some(Some((axis, index, lane, size?[lane].into()))),
        });
        axes.flatten().collect()
    }
}
