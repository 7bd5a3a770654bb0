//! Lays fused kernels side by side in one dispatch, and points each lane at its own data.
//!
//! Condition: no lane writes what another uses, and all have one workgroup size. Where there are several lanes, their
//! grids are fixed and differ only along x.

use super::{
    checked,
    redirect::{confine, triple},
};
use crate::{
    Block, BuiltIn, Expression, Kernel, Length, Member, Op, Place, Query, Space, Type, Value,
    Variable, VariableDef,
    builder::Builder,
    copy::{Copier, Rewrite},
    recipe::{Branch, CELL_ALIGNMENT, Column, Recipe, Window},
};

/// `fused` has a kernel for each of the recipe's branches, with the bindings that `fuse` gives it.
#[tracing::instrument(level = "trace", skip_all)]
pub fn batch(kernels: &[&Kernel], recipe: &Recipe, fused: &[Kernel]) -> Kernel {
    let mut b = Builder::new(recipe.workgroup_size);
    for binding in &recipe.bindings {
        b.binding(binding.declaration(kernels));
    }
    let table = (!recipe.table.is_empty()).then(|| {
        b.binding(VariableDef::new(
            "table",
            Space::Uniform,
            table_type(kernels, &recipe.table),
        ))
    });
    let mut start = 0;
    let branches = recipe.branches.iter().zip(fused).map(|(branch, kernel)| {
        let body = b.nested(|b| {
            let mut lane = Lane::new(b, recipe, branch, table, start);
            let mut copier = lane.bind(b, kernel, branch);
            copier.inline(b, &mut lane);
        });
        start += branch.lanes * branch.width.unwrap_or(0);
        (start, body)
    });
    let branches: Vec<_> = branches.collect();
    choose(&mut b, branches);
    checked("batch", b.finish())
}

fn table_type(kernels: &[&Kernel], columns: &[Column]) -> Type {
    let mut end = 0;
    let members = columns.iter().enumerate().map(|(index, column)| {
        let value = column
            .like
            .map_or(Type::U32, |like| like.declaration(kernels).ty.clone());
        let (stride, rows) = (
            (value.size() as u32).next_multiple_of(CELL_ALIGNMENT),
            column.lanes * column.turns,
        );
        let offset = end;
        end += stride * rows;
        Member {
            name: format!("column{index}"),
            ty: Type::strided(value, Length::Fixed(rows), stride),
            offset,
        }
    });
    let members = members.collect();
    Type::placed_struct("Table", members, end, CELL_ALIGNMENT)
}

/// Runs the first branch whose end is past the workgroup's x. Halving keeps the nesting shallow.
fn choose(b: &mut Builder, mut branches: Vec<(u32, Block)>) {
    if branches.len() == 1 {
        return b.append(branches.remove(0).1);
    }
    let later = branches.split_off(branches.len() / 2);
    let group = b.built_in(BuiltIn::WorkgroupId);
    let x = b.part(group, 0);
    let is_earlier = b.apply_number(Op::Less, x, branches[branches.len() - 1].0);
    let halves = [branches, later].map(|half| b.nested(|b| choose(b, half)));
    b.branch(is_earlier, halves);
}

/// Where a binding of a fused kernel has gone, if it is not a whole binding of the new one.
#[derive(Clone, Copy)]
enum Moved {
    Window(Variable, Window),
    Column(usize),
}

/// Rewrites one branch for whichever of its lanes a workgroup is in.
struct Lane<'a> {
    columns: &'a [Column],
    table: Option<Variable>,
    lane: Value,
    /// The workgroup id and the global id within the lane.
    ids: [Value; 2],
    /// Each by the variable that stands in for it.
    moved: foldhash::HashMap<Variable, Moved>,
}

impl<'a> Lane<'a> {
    /// The branch's workgroups begin at `start` along x.
    fn new(
        b: &mut Builder,
        recipe: &'a Recipe,
        branch: &Branch,
        table: Option<Variable>,
        start: u32,
    ) -> Self {
        let mut lane = b.literal(0_u32);
        let mut ids = [BuiltIn::WorkgroupId, BuiltIn::GlobalInvocationId].map(|id| b.built_in(id));
        if let Some(width) = branch.width {
            let mut axes = b.parts(ids[0]);
            let x = b.apply_number(Op::Subtract, axes[0], start);
            lane = b.apply_number(Op::Divide, x, width);
            axes[0] = b.apply_number(Op::Remainder, x, width);
            let group = b.construct(BuiltIn::WorkgroupId.ty(), axes);
            let (size, local) = (
                triple(b, recipe.workgroup_size),
                b.built_in(BuiltIn::LocalInvocationId),
            );
            let corner = b.apply(Op::Multiply, [group, size]);
            ids = [group, b.apply(Op::Add, [corner, local])];
            b.name(lane, "lane");
        }
        Self {
            columns: &recipe.table,
            table,
            lane,
            ids,
            moved: Default::default(),
        }
    }

    fn bind<'k>(&mut self, b: &mut Builder, kernel: &'k Kernel, branch: &Branch) -> Copier<'k> {
        let mut copier = Copier::new(kernel);
        for (index, &binding) in kernel.bindings.iter().enumerate() {
            let moved = match branch
                .slots
                .get(index)
                .map(|slot| (b.bindings[slot.binding], slot.window))
            {
                Some((whole, None)) => {
                    copier.map(binding, whole);
                    continue;
                }
                Some((whole, Some(window))) => Moved::Window(whole, window),
                None => Moved::Column(branch.first_column + index - branch.slots.len()),
            };
            self.moved.insert(copier.variable(b, binding), moved);
        }
        copier
    }

    /// This lane's value in a column, on some turn.
    fn cell(&self, b: &mut Builder, column: usize, turn: Value) -> Place {
        let Column { lanes, turns, .. } = self.columns[column];
        let zero = b.literal(0_u32);
        let first = b.apply_number(
            Op::Multiply,
            if lanes > 1 { self.lane } else { zero },
            turns,
        );
        let row = b.apply(Op::Add, [first, if turns > 1 { turn } else { zero }]);
        let table = Place::from(self.table.expect("a recipe with a column has a table"));
        Place {
            in_bounds: true,
            ..table.at(b.literal(column as u32)).at(row)
        }
    }

    /// Where a place has moved, and whether a store to it is to happen.
    fn locate(&self, b: &mut Builder, place: Place) -> (Place, Value) {
        let Some(&moved) = self.moved.get(&place.variable) else {
            return (place, b.literal(true));
        };
        let whole = b[place.variable].ty.clone();
        let (mut target, confined) = match moved {
            Moved::Window(array, Window { start, len }) => {
                let (confined, any_turn) = (confine(b, &whole, &place, len), b.literal(0_u32));
                let start = self.cell(b, start, any_turn);
                let start = b.load(start);
                let element = b.apply(Op::Add, [start, confined.indices[0]]);
                (
                    Place {
                        in_bounds: true,
                        ..Place::from(array).at(element)
                    },
                    confined,
                )
            }
            Moved::Column(column) => (
                self.cell(b, column, place.indices[0]),
                confine(b, &whole, &place, 1),
            ),
        };
        target.indices.extend_from_slice(&confined.indices[1..]);
        (target, confined.unchanged)
    }
}

impl Rewrite for Lane<'_> {
    fn expression(&mut self, b: &mut Builder, expression: Expression, ty: Type) -> Value {
        match expression {
            Expression::BuiltIn(BuiltIn::WorkgroupId) => self.ids[0],
            Expression::BuiltIn(BuiltIn::GlobalInvocationId) => self.ids[1],
            Expression::Load(place) => {
                let (place, _) = self.locate(b, place);
                b.emit(Expression::Load(place), ty)
            }
            Expression::Size(array, Query::ArrayLength) => match self.moved.get(&array) {
                Some(Moved::Window(_, window)) => b.literal(window.len),
                _ => b.emit(expression, ty),
            },
            other => b.emit(other, ty),
        }
    }

    fn store(&mut self, b: &mut Builder, place: Place, value: Value) {
        let (place, allowed) = self.locate(b, place);
        b.when(allowed, |b| b.store(place, value));
    }
}

impl Recipe {
    /// Runs the passes that the recipe calls for, on the `kernels` that it names.
    pub fn build(&self, kernels: &[&Kernel]) -> Kernel {
        let bindings: Vec<_> = self
            .bindings
            .iter()
            .map(|binding| binding.declaration(kernels))
            .collect();
        let lanes = self.branches.iter().map(|branch| {
            let slots: Vec<_> = branch
                .slots
                .iter()
                .map(|slot| &bindings[slot.binding])
                .collect();
            super::fuse(kernels, &branch.sequence, &slots, self.workgroup_size)
        });
        batch(kernels, self, &lanes.collect::<Vec<_>>())
    }
}
