//! A kernel: one compute entry point, with values for its overrides.

use std::{
    borrow::Cow,
    hash::{Hash, Hasher},
    sync::{Arc, OnceLock},
};

use naga::{
    AddressSpace, Module, ScalarKind,
    back::pipeline_constants::{PipelineConstantError, process_overrides},
    valid::ModuleInfo,
};

use super::{
    BindingDef, ScalarType, Shader,
    binding::{stop_filtering, used_bindings},
};
use crate::{Result, Value, ensure, error, error::unknown_name, kernel_info::InfoCache};

/// An entry point, its overrides and the types of its bindings: all that a pipeline is keyed by.
#[derive(Debug)]
pub struct KernelDef {
    /// The name that messages use.
    pub name: String,
    /// The module that it is in.
    pub shader: Arc<Shader>,
    /// The values given to overrides, sorted by name.
    pub overrides: Vec<(String, f64)>,
    /// The bindings that it uses, in slot order.
    pub bindings: Vec<BindingDef>,
    pub(crate) entry_index: usize,
    pub(crate) infos: InfoCache,
    pub(crate) analyses: crate::analysis::Analyses,
    shape: OnceLock<Result<KernelShape>>,
}

/// What is known of a kernel only once its overrides are applied.
#[derive(Clone, Copy, Debug)]
pub struct KernelShape {
    /// Invocations along each axis of a workgroup.
    pub workgroup_size: [u32; 3],
    /// Bytes of `var<workgroup>`, each variable rounded up to 16 as WebGPU counts it.
    pub workgroup_memory: u64,
    /// Bytes of `var<private>`.
    pub private_memory: u64,
}

impl KernelDef {
    /// The entry point at `entry_index` of `shader`, with no overrides given.
    pub fn new(name: &str, shader: Arc<Shader>, entry_index: usize) -> Self {
        Self {
            name: name.to_owned(),
            bindings: used_bindings(&shader.module, shader.info.get_entry_point(entry_index)),
            shader,
            overrides: Vec::new(),
            entry_index,
            infos: InfoCache::default(),
            analyses: Default::default(),
            shape: OnceLock::new(),
        }
    }

    /// The same entry point under another name, with more overrides given.
    pub(crate) fn specialize<'a>(
        &self,
        name: &str,
        given: impl IntoIterator<Item = (&'a str, f64)>,
    ) -> Result<Self> {
        let mut overrides: std::collections::BTreeMap<String, f64> =
            self.overrides.iter().cloned().collect();
        let declared = &self.shader.module.overrides;
        for (key, value) in given {
            let Some((_, found)) = declared
                .iter()
                .find(|(_, item)| item.name.as_deref() == Some(key))
            else {
                return Err(unknown_name(
                    "override",
                    key,
                    declared.iter().filter_map(|(_, item)| item.name.as_deref()),
                ));
            };
            let scalar = self.shader.module.types[found.ty].inner.scalar();
            let scalar = scalar.expect("an override is a scalar");
            ensure!(
                fits(value, scalar),
                Value,
                "the override `{key}` has the type {}, which {key} = {value} does not fit",
                match scalar.kind {
                    ScalarKind::Bool => "bool".to_owned(),
                    _ => ScalarType::from(scalar).to_string(),
                }
            );
            overrides.insert(key.to_owned(), value);
        }
        Ok(Self {
            overrides: overrides.into_iter().collect(),
            ..Self::new(name, self.shader.clone(), self.entry_index)
        })
    }

    /// The same kernel, with samplers that blend nothing for the textures at these indices.
    pub(crate) fn without_filtering(&self, textures: &[usize]) -> Self {
        let mut bindings = self.bindings.clone();
        stop_filtering(&mut bindings, textures);
        Self {
            overrides: self.overrides.clone(),
            bindings,
            ..Self::new(&self.name, self.shader.clone(), self.entry_index)
        }
    }

    /// The name of the `var<immediate>` that it uses, if it does.
    pub(crate) fn immediate(&self) -> Option<&str> {
        let used = self.shader.info.get_entry_point(self.entry_index);
        let mut variables = self.shader.module.global_variables.iter();
        let found = variables.find(|&(handle, variable)| {
            variable.space == AddressSpace::Immediate && !used[handle].is_empty()
        });
        found?.1.name.as_deref()
    }

    /// The entry point's name in the module.
    pub fn entry_point(&self) -> &str {
        &self.shader.module.entry_points[self.entry_index].name
    }

    /// The overrides as WebGPU wants them: by `@id` where they have one.
    pub fn pipeline_constants(&self) -> Vec<(String, f64)> {
        let declared = self.shader.module.overrides.iter();
        let constant = |(_, item): (_, &naga::Override)| {
            let (name, value) = self
                .overrides
                .iter()
                .find(|(name, _)| Some(name) == item.name.as_ref())?;
            Some((
                item.id.map_or_else(|| name.clone(), |id| id.to_string()),
                *value,
            ))
        };
        declared.filter_map(constant).collect()
    }

    /// The module with overrides applied, and this kernel's index among its entry points.
    pub(crate) fn resolved(&self) -> Result<(Cow<'_, Module>, Cow<'_, ModuleInfo>, usize)> {
        let Shader { module, info, .. } = &*self.shader;
        if module.overrides.is_empty() {
            return Ok((Cow::Borrowed(module), Cow::Borrowed(info), self.entry_index));
        }
        let entry = Some((naga::ShaderStage::Compute, self.entry_point()));
        let constants = self.pipeline_constants().into_iter().collect();
        let apply = || process_overrides(module, info, entry, &constants).map_err(Box::new);
        match self.shader.nesting.with_stack(apply) {
            Ok((module, info)) => Ok((module, info, 0)),
            Err(cause) => Err(self
                .override_error(&cause)
                .context(format_args!("kernel `{}`", self.name))),
        }
    }

    #[cold]
    fn override_error(&self, cause: &PipelineConstantError) -> crate::Error {
        if let PipelineConstantError::MissingValue(key) = cause {
            let mut declared = self.shader.module.overrides.iter();
            let by_id = declared.find(|(_, item)| item.id.is_some_and(|id| id.to_string() == *key));
            let name = by_id
                .and_then(|(_, item)| item.name.as_ref())
                .unwrap_or(key);
            return error!(
                Value,
                "override `{name}` has no default, and was given no value"
            );
        }
        let given: Vec<String> = self
            .overrides
            .iter()
            .map(|(name, value)| format!("{name} = {value}"))
            .collect();
        let causes = std::iter::successors(Some(cause as &dyn std::error::Error), |cause| {
            cause.source()
        });
        let causes: Vec<String> = causes.map(ToString::to_string).collect();
        error!(
            Value,
            "the overrides ({}) cannot be applied: {}",
            given.join(", "),
            causes.join(": ")
        )
    }

    /// The sizes that overrides decide, or why the overrides do not work.
    #[inline]
    pub fn shape(&self) -> Result<&KernelShape> {
        self.shape
            .get_or_init(|| self.find_shape())
            .as_ref()
            .map_err(Clone::clone)
    }

    fn find_shape(&self) -> Result<KernelShape> {
        let (module, info, index) = self.resolved()?;
        let workgroup_size = module.entry_points[index].workgroup_size;
        ensure!(
            !workgroup_size.contains(&0),
            Value,
            "kernel `{}`: workgroup size {workgroup_size:?} has a 0",
            self.name
        );
        let sizes = |space: AddressSpace| {
            let (module, used) = (&module, info.get_entry_point(index));
            let variables = module.global_variables.iter();
            variables
                .filter(move |&(handle, variable)| {
                    variable.space == space && !used[handle].is_empty()
                })
                .map(|(_, variable)| {
                    u64::from(module.types[variable.ty].inner.size(module.to_ctx()))
                })
        };
        Ok(KernelShape {
            workgroup_size,
            workgroup_memory: sizes(AddressSpace::WorkGroup)
                .map(|size| size.next_multiple_of(16))
                .sum(),
            private_memory: sizes(AddressSpace::Private).sum(),
        })
    }

    /// The names of all the module's bindings, used here or not.
    pub(crate) fn declared_bindings(&self) -> impl Iterator<Item = &str> {
        let variables = self.shader.module.global_variables.iter();
        variables
            .filter(|(_, variable)| variable.binding.is_some())
            .filter_map(|(_, variable)| variable.name.as_deref())
    }

    fn override_bits(&self) -> impl Iterator<Item = (&str, u64)> {
        self.overrides
            .iter()
            .map(|(name, value)| (name.as_str(), value.to_bits()))
    }
}

/// Browsers check every override that is given, used or not, where native wgpu rounds or ignores it.
fn fits(value: f64, scalar: naga::Scalar) -> bool {
    match scalar.kind {
        ScalarKind::Bool => value == 0.0 || value == 1.0,
        _ => value.is_finite() && Value::Float(value).bits(scalar.into()).is_some(),
    }
}

/// Kernels are the same when source, entry point, overrides and binding types are, whatever they are called.
impl PartialEq for KernelDef {
    fn eq(&self, other: &Self) -> bool {
        self.entry_index == other.entry_index
            && self.shader == other.shader
            && self.override_bits().eq(other.override_bits())
            && (self.bindings.iter().zip(&other.bindings)).all(|(a, b)| a.ty == b.ty)
    }
}

impl Eq for KernelDef {}

impl Hash for KernelDef {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.shader, self.entry_index).hash(state);
        self.override_bits()
            .for_each(|(_, bits)| state.write_u64(bits));
    }
}
