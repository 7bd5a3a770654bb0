//! Makes the workgroup variables members of one struct, if there are more than Metal allows. wgpu does not check that.

use foldhash::HashMap;

use crate::{
    Expression, Kernel, Place, Space, Type, Value, Variable, VariableDef, builder::Builder,
    copy::Rewrite, passes::checked,
};

/// The most workgroup variables that Metal gives to a kernel.
const MOST: usize = 31;

#[tracing::instrument(level = "trace", skip_all)]
pub(super) fn workgroup_variables(kernel: Kernel) -> Kernel {
    let mut variables = kernel.used_variables();
    variables.retain(|&variable| kernel[variable].space == Space::Workgroup);
    let defs = variables.iter().map(|&variable| &kernel[variable]);
    let room = |def: &VariableDef| def.ty.size() + u64::from(def.ty.alignment());
    // No struct is that large, and no device has that much room.
    if variables.len() <= MOST || defs.clone().map(room).sum::<u64>() > i32::MAX as u64 {
        return kernel;
    }
    let ty = Type::natural_struct("Shared", defs.map(|def| (&*def.name, def.ty.clone())));
    let (mut b, mut copier) = kernel.start_copy();
    let whole = b.variable(VariableDef::new("shared", Space::Workgroup, ty));
    let copies = variables.iter().map(|&old| copier.variable(&mut b, old));
    let members = copies.zip(0..).collect();
    copier.statements(&mut b, &mut Merge { whole, members }, &kernel.body);
    checked("merging workgroup variables", b.finish())
}

struct Merge {
    whole: Variable,
    /// The member that each variable has become.
    members: HashMap<Variable, u32>,
}

impl Merge {
    fn redirect(&self, b: &mut Builder, place: &mut Place) {
        if let Some(&member) = self.members.get(&place.variable) {
            place.variable = self.whole;
            place.indices.insert(0, b.literal(member));
        }
    }
}

impl Rewrite for Merge {
    fn expression(&mut self, b: &mut Builder, mut expression: Expression, ty: Type) -> Value {
        if let Expression::Load(place)
        | Expression::UniformLoad(place)
        | Expression::Atomic(_, place, _) = &mut expression
        {
            self.redirect(b, place);
        }
        b.emit(expression, ty)
    }

    fn store(&mut self, b: &mut Builder, mut place: Place, value: Value) {
        self.redirect(b, &mut place);
        b.store(place, value);
    }
}
