//! What WebGPU forbids on every device, found when a node is added.

use kernelgraph_ir::Type;

use super::{
    Argument, Control, Coverage, GraphData, HostValue, Launch, NodeDef, NodeKind, Role, Shape,
    Slice, TextureShape, Workgroups,
};
use crate::{
    Result, ensure,
    shader::{BindingDef, BindingType, ViewDimension},
};

impl GraphData {
    /// Checks a node, and settles how much of each slice it overwrites.
    pub(super) fn check(&self, node: &mut NodeKind) -> Result<()> {
        match node {
            NodeKind::Launch(launch) => {
                self.check_launch(launch)?;
                self.settle_coverage(launch);
                Ok(())
            }
            NodeKind::Host(task) => task.check(self),
            NodeKind::Clear(target) => self.check_words(*target),
            NodeKind::Copy { from, to } => self.check_copy(*from, *to),
            NodeKind::Swap(sides) => self.check_swap(*sides),
            NodeKind::Primitive(primitive) => self.check_primitive(primitive),
            NodeKind::Block(control) => control.flag.map_or(Ok(()), |flag| self.check_counts(flag)),
            NodeKind::Marker => Ok(()),
        }
    }

    fn check_counts(&self, counts: Slice) -> Result<()> {
        self.check_words(counts)?;
        self.resources[counts.resource].check_counts()
    }

    /// A launch that may have no workgroups overwrites nothing for certain, whatever was promised.
    fn settle_coverage(&self, launch: &mut Launch) {
        let certain = launch.workgroups.fixed().is_some() && !launch.workgroups.is_empty();
        for argument in &mut launch.arguments {
            if let Argument::Slice(_, coverage) = argument
                && !certain
            {
                *coverage = Coverage::Partial;
            }
        }
        if certain {
            self.prove_whole_writes(launch);
        }
    }

    fn check_launch(&self, launch: &Launch) -> Result<()> {
        if let Workgroups::Indirect(counts) = launch.workgroups {
            self.check_counts(counts)?;
        }
        let bindings = &self.kernels[launch.kernel].bindings;
        let slices = || {
            bindings.iter().zip(&launch.arguments).filter_map(
                |(binding, argument)| match argument {
                    Argument::Slice(slice, _) => Some((binding, *slice)),
                    _ => None,
                },
            )
        };
        for (index, (binding, slice)) in slices().enumerate() {
            let checked = self.check_binding(binding, slice, launch.workgroups.is_empty());
            checked.map_err(|error| error.context(format_args!("binding `{}`", binding.name)))?;
            if let Workgroups::Indirect(counts) = launch.workgroups {
                ensure!(
                    counts.resource != slice.resource || !binding.ty.is_writable(),
                    Binding,
                    "`{}` holds its indirect counts and is bound to the writable `{}`, which WebGPU forbids",
                    self.resources[slice.resource].name,
                    binding.name
                );
            }
            for earlier in slices()
                .take(index)
                .filter(|earlier| earlier.1.resource == slice.resource)
            {
                self.check_sharing(earlier, (binding, slice))?;
            }
        }
        Ok(())
    }

    /// Two bindings of one resource in one launch.
    fn check_sharing(
        &self,
        (first, a): (&BindingDef, Slice),
        (second, b): (&BindingDef, Slice),
    ) -> Result<()> {
        let resource = &self.resources[a.resource];
        let (name, one, other) = (&resource.name, &first.name, &second.name);
        let (writable, other_writable) = (first.ty.is_writable(), second.ty.is_writable());
        ensure!(
            writable == other_writable || (resource.texture().is_some() && !a.overlaps(b)),
            Binding,
            "`{name}` is bound to both `{one}` and `{other}`, one read-only and one writable; WebGPU forbids that \
             in one dispatch{}",
            if resource.texture().is_some() {
                ", so bind different mip levels"
            } else {
                ", even for disjoint ranges of a buffer"
            }
        );
        ensure!(
            !(writable && a.overlaps(b)),
            Binding,
            "the writable bindings `{one}` and `{other}` overlap in `{name}`, which WebGPU forbids"
        );
        Ok(())
    }

    #[inline]
    fn check_binding(&self, binding: &BindingDef, slice: Slice, skipped: bool) -> Result<()> {
        let resource = &self.resources[slice.resource];
        let name = &resource.name;
        match (&resource.shape, &binding.layout) {
            (Shape::Buffer { element_size, .. }, Some(layout)) => {
                self.check_words(slice)?;
                resource.check_bound_as(layout)?;
                let size = slice.len().next_multiple_of(4);
                check_stride(name, layout, size, (*element_size).into())?;
                let least = layout.size();
                ensure!(
                    skipped || size >= least,
                    Binding,
                    "it needs at least {least} bytes, and `{name}` gives {}",
                    slice.len()
                );
                Ok(())
            }
            (Shape::Texture(shape), None) => check_texture(name, binding.ty, shape, slice),
            (Shape::Buffer { .. }, None) => Err(crate::error!(
                Binding,
                "it needs a texture, and `{name}` is a buffer"
            )),
            (Shape::Texture(_), Some(_)) => Err(crate::error!(
                Binding,
                "it needs a buffer, and `{name}` is a texture"
            )),
        }
    }

    /// A loop's index is counted by just one of the blocks around the node that binds it.
    pub(super) fn check_indices(&self, node: &NodeDef) -> Result<()> {
        let is_counted = |index| {
            let blocks = (node.parent.into_iter()).flat_map(|it| self.ancestors(it).chain([it]));
            let mut kinds = blocks.map(|block| &self.nodes[block].kind);
            kinds.any(|kind| matches!(kind, NodeKind::Block(it) if it.index == Some(index)))
        };
        let arguments = match node.kind {
            NodeKind::Launch(ref launch) => &launch.arguments[..],
            NodeKind::Host(ref task) => {
                let is_index = |it: &HostValue| matches!(*it, HostValue::Parameter(key) if self.parameters[key].role == Role::Index);
                ensure!(
                    !task.values.iter().any(is_index),
                    Usage,
                    "a host task cannot read a loop's index"
                );
                &[]
            }
            NodeKind::Block(Control {
                index: Some(index), ..
            }) => {
                let name = &self.parameters[index].name;
                ensure!(
                    !is_counted(index),
                    Usage,
                    "a loop around it has the index `{name}` already"
                );
                &[]
            }
            _ => &[],
        };
        let patches = arguments.iter().flat_map(|argument| match argument {
            Argument::Value(value) => &value.patches[..],
            _ => &[],
        });
        for patch in patches.filter(|it| self.parameters[it.parameter].role == Role::Index) {
            let name = &self.parameters[patch.parameter].name;
            ensure!(
                is_counted(patch.parameter),
                Usage,
                "it binds the index `{name}` outside its loop"
            );
            ensure!(
                [Type::U32, Type::I32, Type::F32].contains(&patch.layout),
                Value,
                "it binds the index `{name}` as {}, and an index is a u32, an i32 or an f32",
                patch.layout
            );
        }
        Ok(())
    }

    fn check_swap(&self, sides: [Slice; 2]) -> Result<()> {
        let [a, b] = sides.map(|side| &self.resources[side.resource]);
        ensure!(
            sides[0].resource != sides[1].resource,
            Binding,
            "it swaps `{}` with itself",
            a.name
        );
        for (side, def) in sides.into_iter().zip([a, b]) {
            ensure!(
                side == self.whole(side.resource),
                Binding,
                "it swaps a part of `{}`, and only whole resources can be swapped",
                def.name
            );
        }
        let [first, second] = [a, b].map(|def| def.signature());
        ensure!(
            first.kind == second.kind && a.extent() == b.extent() && a.texture() == b.texture(),
            Binding,
            "a swap needs one size and type, but `{}` is {first} and `{}` is {second}",
            a.name,
            b.name
        );
        Ok(())
    }

    fn check_copy(&self, from: Slice, to: Slice) -> Result<()> {
        self.check_words(from)?;
        self.check_words(to)?;
        let (source, target) = (&self.resources[from.resource], &self.resources[to.resource]);
        let (from_name, to_name) = (&source.name, &target.name);
        ensure!(
            from.resource != to.resource,
            Binding,
            "it copies `{from_name}` to itself, which WebGPU forbids"
        );
        source.check_copied_to(target)?;
        let (read, written) = (source.bytes(from.range()), target.bytes(to.range()));
        ensure!(
            read == written,
            Binding,
            "it copies {read} bytes of `{from_name}` to {written} bytes of `{to_name}`"
        );
        if let (Some(a), Some(b)) = (source.texture(), target.texture()) {
            let level = |shape: &TextureShape, slice: Slice| {
                (
                    shape.format.without_srgb(),
                    shape.mip_size(slice.start as u32),
                    shape.dimension == ViewDimension::D3,
                )
            };
            ensure!(
                level(a, from) == level(b, to),
                Binding,
                "`{from_name}` and `{to_name}` differ in format or size"
            );
        }
        Ok(())
    }
}

/// Data packed tightly for a type with padding, such as three floats for each `vec3f`, would be read askew.
#[inline]
fn check_stride(name: &str, layout: &Type, size: u64, element_size: u64) -> Result<()> {
    let Some((offset, array)) = layout.runtime_array() else {
        return Ok(());
    };
    let (stride, packed) = (u64::from(array.stride), array.element.packed_size());
    let askew = || {
        !size.saturating_sub(offset).is_multiple_of(stride)
            || (element_size == packed && element_size > 4)
    };
    ensure!(
        packed == stride || !askew(),
        Binding,
        "its items have a stride of {stride} bytes, of which {packed} hold data; `{name}` gives {size} bytes in \
         elements of {element_size}, so pad each item to {stride} bytes"
    );
    Ok(())
}

fn check_texture(name: &str, ty: BindingType, shape: &TextureShape, levels: Slice) -> Result<()> {
    let has = shape.format;
    let dimension = match ty {
        BindingType::Texture {
            dimension, sample, ..
        } => {
            ensure!(
                sample == has.sample_type(),
                Binding,
                "it reads texels as {sample:?}, and `{name}` is {has}"
            );
            ensure!(
                !levels.is_empty(),
                Binding,
                "it is given no mip level of `{name}`"
            );
            dimension
        }
        BindingType::StorageTexture {
            dimension, format, ..
        } => {
            ensure!(
                format == has,
                Binding,
                "it needs the format {format}, and `{name}` is {has}"
            );
            ensure!(
                levels.len() == 1,
                Binding,
                "a storage texture takes one mip level, and {} of `{name}` are given",
                levels.len()
            );
            dimension
        }
        _ => {
            return Err(crate::error!(
                Binding,
                "it cannot take the texture `{name}`"
            ));
        }
    };
    ensure!(
        dimension == shape.dimension,
        Binding,
        "it needs a {dimension:?} texture, and `{name}` is {:?}",
        shape.dimension
    );
    Ok(())
}
