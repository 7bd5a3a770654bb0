//! Matches what a launch was given to the bindings that its kernel uses.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{
    Argument, Coverage, GraphData, Kernel, KernelRef, LaidOut, Launch, NodeKind, Workgroups,
    op::{BindingSource, Description},
};
use crate::{
    Result, ensure, error,
    error::unknown_name,
    shader::{BindingDef, BindingType, KernelDef},
};

/// What each of a kernel's bindings was given.
type Given<'a> = SmallVec<[Option<&'a BindingSource>; 8]>;

impl GraphData {
    pub(super) fn launch(
        &self,
        kernel: Kernel,
        workgroups: Workgroups,
        op: &Description,
    ) -> Result<NodeKind> {
        let def = kernel.find(self)?;
        def.check()?;
        let given = self.given(def, op)?;
        for name in &op.overwrites {
            let mut bindings = def.bindings.iter();
            ensure!(
                bindings.any(|binding| binding.name == *name && binding.access.writes()),
                Binding,
                "it promises to overwrite `{name}`, which the kernel does not write"
            );
        }
        let mut arguments = Vec::with_capacity(given.len());
        for (binding, source) in def.bindings.iter().zip(given) {
            let promised = op.overwrites.iter().any(|name| *name == binding.name);
            let coverage = if promised {
                Coverage::Promised
            } else {
                Coverage::Partial
            };
            let argument = self.argument(binding, source, coverage);
            arguments.push(
                argument
                    .map_err(|error| error.context(format_args!("binding `{}`", binding.name)))?,
            );
        }
        Ok(NodeKind::Launch(Launch {
            kernel: kernel.key,
            workgroups,
            arguments: arguments.into(),
        }))
    }

    #[inline]
    fn given<'a>(&self, def: &KernelDef, op: &'a Description) -> Result<Given<'a>> {
        let mut given = Given::from_elem(None, def.bindings.len());
        for (name, source) in &op.bindings {
            let mut bindings = def.bindings.iter();
            if let Some(index) = bindings.position(|binding| binding.name == *name) {
                ensure!(
                    given[index].replace(&source.0).is_none(),
                    Binding,
                    "`{name}` is bound twice"
                );
            } else if !def.shader.module.declares_binding(name) {
                let declared = def.shader.module.declared_bindings();
                return Err(unknown_name("binding", name, declared));
            } else if let BindingSource::Region(region) = source.0 {
                self.slice(region)?;
            }
        }
        Ok(given)
    }

    #[inline]
    fn argument(
        &self,
        binding: &BindingDef,
        source: Option<&BindingSource>,
        coverage: Coverage,
    ) -> Result<Argument> {
        let source = source
            .ok_or_else(|| error!(Binding, "the kernel uses it, and nothing is bound to it"))?;
        match (source, binding.ty, &binding.layout) {
            (BindingSource::Sampler(sampler), BindingType::Sampler { filtering }, _) => {
                ensure!(
                    filtering || !sampler.linear,
                    Binding,
                    "it samples a texture of integers, so WebGPU needs a nearest sampler"
                );
                Ok(Argument::Sampler(*sampler))
            }
            (_, BindingType::Sampler { .. }, _) => Err(error!(Binding, "it needs a sampler")),
            (BindingSource::Region(region), ..) => {
                Ok(Argument::Slice(self.slice(*region)?, coverage))
            }
            (_, _, None) => Err(error!(Binding, "it needs a texture")),
            (_, ty, _) if ty.is_writable() => Err(error!(
                Binding,
                "it is declared `read_write`, so it needs a buffer; values need `uniform` or `read`"
            )),
            (BindingSource::Value(value), _, Some(layout)) => {
                let value = LaidOut::new(self, layout, value, binding.measured)?;
                Ok(Argument::Value(Arc::new(value)))
            }
            (BindingSource::Sampler(_), ..) => Err(error!(
                Binding,
                "it needs a buffer or a value, not a sampler"
            )),
        }
    }
}
