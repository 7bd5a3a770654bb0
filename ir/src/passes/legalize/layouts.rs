//! Gives each buffer a type that every back end lays out as WGSL does. Aggregates have been split.
//!
//! GLSL has no `@size` or `@align`, so gaps become members. A matrix becomes an array of its columns. A uniform that
//! still breaks the rules of std140 is read as [words](super::words).

use super::words;
use crate::{
    Expression, Kernel, Operands, Place, Scalar, Space, Struct, Type, Value, Variable,
    builder::Builder,
    copy::{Copier, Rewrite},
    passes::checked,
};

/// What std140 aligns each array element and each struct to.
const ROW: u32 = 16;

/// The most bytes of one gap in a uniform that become members, of which a struct can have only so many.
const WIDEST_GAP: u32 = 256;

/// How a buffer is declared.
enum Layout {
    /// With the same parts, and padding between them.
    Padded(Type),
    Words,
}

#[tracing::instrument(level = "trace", skip_all)]
pub(super) fn spell_out(kernel: Kernel) -> Kernel {
    let changes = kernel.bindings.iter().map(|&binding| {
        let def = &kernel[binding];
        let is_uniform = def.space == Space::Uniform;
        match padded(&def.ty, def.ty.size() as u32, is_uniform) {
            Some(ty) => (ty != def.ty).then_some(Layout::Padded(ty)),
            None => Some(Layout::Words),
        }
    });
    let changes: Vec<_> = changes.collect();
    if changes.iter().all(Option::is_none) {
        return kernel;
    }
    let (mut b, mut copier) = (Builder::new(kernel.workgroup_size), Copier::new(&kernel));
    let mut pass = Redirect(Vec::new());
    for (&old, layout) in kernel.bindings.iter().zip(changes) {
        let mut def = kernel[old].clone();
        match &layout {
            Some(Layout::Padded(ty)) => def.ty = ty.clone(),
            Some(Layout::Words) => def.ty = words::holding(def.ty.size()),
            None => {}
        }
        copier.map(old, b.binding(def));
        let change = layout.map(|layout| (kernel[old].ty.clone(), layout));
        pass.0.push(change);
    }
    copier.statements(&mut b, &mut pass, &kernel.body);
    checked("spelling out layouts", b.finish())
}

/// A type that needs no attributes to put every number where `ty` has it. A struct is padded to `size` bytes.
///
/// It is `None` only for a uniform.
fn padded(ty: &Type, size: u32, is_uniform: bool) -> Option<Type> {
    match ty {
        Type::Struct(of) => padded_struct(of, size, is_uniform),
        Type::Array(_) | Type::Matrix { .. } => {
            let array = ty.sequence()?;
            (!is_uniform || array.stride.is_multiple_of(ROW)).then_some(())?;
            let element = padded(&array.element, array.stride, is_uniform)?;
            let natural = Type::array(element.clone(), array.length);
            if natural.sequence()?.stride == array.stride {
                return Some(natural);
            }
            let members = vec![("value", element, 0)];
            let element = with_gaps("Padded", members, array.stride, is_uniform)?;
            Some(Type::array(element, array.length))
        }
        _ => Some(ty.clone()),
    }
}

fn padded_struct(of: &Struct, size: u32, is_uniform: bool) -> Option<Type> {
    let ends = of.members.iter().skip(1).map(|next| next.offset);
    let members = of.members.iter().zip(ends.chain([size]));
    let members = members.map(|(member, end)| {
        let mut size = member.ty.size() as u32;
        if is_uniform && member.ty.lanes().is_none() {
            // std140 rounds up its size, so nothing else may start in its last row.
            let rows = size.next_multiple_of(ROW);
            let is_last = member.offset == of.members.last()?.offset;
            size = rows.min(end - member.offset);
            (member.offset.is_multiple_of(ROW) && (size == rows || is_last)).then_some(())?;
        }
        let ty = padded(&member.ty, size, is_uniform)?;
        Some((member.name.as_str(), ty, member.offset))
    });
    with_gaps(&of.name, members.collect::<Option<_>>()?, size, is_uniform)
}

/// A struct of `size` bytes with these members at these offsets.
fn with_gaps(
    name: &str,
    members: Vec<(&str, Type, u32)>,
    size: u32,
    is_uniform: bool,
) -> Option<Type> {
    let alignment = members.iter().map(|member| member.1.alignment()).max()?;
    // Padding must not raise the struct's alignment, and only a 16-bit number can leave half a word.
    let half = [Scalar::F16, Scalar::U16, Scalar::I16]
        .into_iter()
        .find(|&half| members.iter().any(|member| member.1.contents().has(half)));
    let fill = |parts: &mut Vec<_>, mut from: u32, to: u32, next_alignment: u32| {
        (!is_uniform || to - from <= WIDEST_GAP).then_some(())?;
        while from.next_multiple_of(next_alignment) < to {
            let unit = match alignment >= 4 && from.is_multiple_of(4) && to - from >= 4 {
                true => Scalar::U32,
                false => half?,
            };
            let count = (to - from) / unit.size();
            let ty = match !is_uniform && count > 1 && unit.size() == alignment.min(4) {
                true => Type::array(Type::Scalar(unit), crate::Length::Fixed(count)),
                false => Type::Scalar(unit),
            };
            from += ty.size() as u32;
            parts.push(("padding", ty));
        }
        Some(())
    };
    let (mut parts, mut end) = (Vec::new(), 0);
    for (name, ty, offset) in &members {
        fill(&mut parts, end, *offset, ty.alignment())?;
        end = offset + ty.size() as u32;
        parts.push((*name, ty.clone()));
    }
    if members.last()?.1.runtime_array().is_none() {
        fill(&mut parts, end, size, alignment)?;
    }
    Some(Type::natural_struct(name, parts))
}

/// For each binding whose type has changed, its old type and its new layout. Bindings are the first variables.
struct Redirect(Vec<Option<(Type, Layout)>>);

impl Redirect {
    fn change(&self, variable: Variable) -> Option<&(Type, Layout)> {
        self.0.get(variable.index())?.as_ref()
    }

    /// Changes a place's indices from those of the old type to those of the padded one.
    fn renumber(&self, b: &mut Builder, place: &mut Place) {
        let Some((old, Layout::Padded(new))) = self.change(place.variable) else {
            return;
        };
        let (mut old, mut new, mut indices) = (old.clone(), new.clone(), Operands::new());
        for &(mut index) in &place.indices {
            let part = b.part_type(&old, index).expect("a composite");
            if let (Type::Struct(old), Type::Struct(new), Some(at)) = (&old, &new, b.integer(index))
            {
                let offset = old.members[at as usize].offset;
                let moved = new.members.partition_point(|one| one.offset < offset);
                index = b.literal(moved as u32);
            }
            indices.push(index);
            (old, new) = (part, b.part_type(&new, index).expect("a composite"));
            if let (false, Type::Struct(wrapper)) = (matches!(old, Type::Struct(_)), &new) {
                indices.push(b.literal(0_u32));
                new = wrapper.members[0].ty.clone();
            }
        }
        place.indices = indices;
    }
}

impl Rewrite for Redirect {
    fn expression(&mut self, b: &mut Builder, mut expression: Expression, ty: Type) -> Value {
        if let Expression::Load(place) | Expression::Atomic(_, place, _) = &mut expression {
            if let Some((old, Layout::Words)) = self.change(place.variable) {
                return words::load(b, old, place);
            }
            self.renumber(b, place);
        }
        b.emit(expression, ty)
    }

    fn store(&mut self, b: &mut Builder, mut place: Place, value: Value) {
        self.renumber(b, &mut place);
        b.store(place, value);
    }
}
