//! Modules and kernels: loading them, and finding them by handle or name.

use std::sync::Arc;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::{Graph, GraphData, Kernel, KernelKey, NodeKind, Value};
use crate::{
    Error, Result, error,
    error::{quoted, unknown_name},
    graph::sealed::Sealed,
    shader::{KernelDef, Shader},
};

/// A WGSL module that was loaded into a graph.
#[derive(Clone, Debug)]
pub struct Module {
    shader: Arc<Shader>,
    kernels: Arc<indexmap::IndexMap<String, Kernel>>,
}

impl Module {
    /// The compute entry point with this name.
    pub fn kernel(&self, entry_point: &str) -> Result<Kernel> {
        self.kernels.get(entry_point).copied().ok_or_else(|| {
            unknown_name(
                "compute entry point",
                entry_point,
                self.kernels.keys().map(String::as_str),
            )
            .context(&self.shader.name)
        })
    }

    /// Every compute entry point, with its name.
    pub fn kernels(&self) -> impl ExactSizeIterator<Item = (&str, Kernel)> {
        self.kernels
            .iter()
            .map(|(name, &kernel)| (name.as_str(), kernel))
    }

    pub(crate) fn shader(&self) -> &Arc<Shader> {
        &self.shader
    }

    /// What native devices accept in this module and browsers refuse, each with its position.
    pub fn warnings(&self) -> &[String] {
        self.shader.warnings()
    }
}

/// Finds modules by source, and kernels by name or identity.
#[derive(Clone, Debug, Default)]
pub(super) struct KernelIndex {
    modules: HashMap<String, Module>,
    names: HashMap<String, SmallVec<[KernelKey; 2]>>,
    /// By the address of the definition, which `GraphData::kernels` keeps alive.
    keys: HashMap<usize, KernelKey>,
    /// The kernels that launches have made with their own overrides. They cannot be found by name.
    variants: HashMap<(KernelKey, Vec<(String, u64)>), KernelKey>,
}

/// A way to name a kernel: its handle, its name, or `module::name` where the name alone is ambiguous.
pub trait KernelRef: Copy + Sealed {
    #[doc(hidden)]
    fn find(self, graph: &GraphData) -> Result<&Arc<KernelDef>>;
}

impl KernelRef for Kernel {
    #[inline]
    fn find(self, graph: &GraphData) -> Result<&Arc<KernelDef>> {
        let found = graph
            .kernels
            .get(self.key)
            .filter(|_| self.graph == graph.id);
        found.ok_or_else(|| error!(Handle, "the kernel belongs to another graph"))
    }
}

impl KernelRef for &str {
    #[inline]
    fn find(self, graph: &GraphData) -> Result<&Arc<KernelDef>> {
        Ok(&graph.kernels[graph.kernel_named(self)?])
    }
}

impl Graph {
    /// Loads a WGSL module. Its compute entry points become kernels; nothing is compiled.
    pub fn module(&mut self, source: &str) -> Result<Module> {
        self.named_module(
            &format!("module{}", self.data.catalogue.modules.len()),
            source,
        )
    }

    /// Loads a WGSL module under a name, such as its path, for messages to use.
    pub fn named_module(&mut self, name: &str, source: &str) -> Result<Module> {
        if let Some(module) = self.data.catalogue.modules.get(source) {
            return Ok(module.clone());
        }
        let module = self.add_module(Shader::named(name, source)?);
        let modules = &mut self.edit().catalogue.modules;
        modules.insert(source.to_owned(), module.clone());
        Ok(module)
    }

    /// Adds a module even if another has its text, as each points to its own place in the user's files.
    pub(crate) fn add_module(&mut self, shader: Shader) -> Module {
        let shader = Arc::new(shader);
        let data = self.edit();
        let kernels = shader.entry_points().map(|(index, entry)| {
            let key = data.insert_kernel(&Arc::new(KernelDef::new(entry, shader.clone(), index)));
            (
                entry.to_owned(),
                Kernel {
                    graph: data.id,
                    key,
                },
            )
        });
        Module {
            kernels: Arc::new(kernels.collect()),
            shader,
        }
    }

    /// A new kernel called `name`: the same entry point, with values for its overrides.
    pub fn specialize<'a>(
        &mut self,
        kernel: Kernel,
        name: &str,
        overrides: impl IntoIterator<Item = (&'a str, f64)>,
    ) -> Result<Kernel> {
        let specialized = kernel.find(&self.data)?.specialize(name, overrides);
        let specialized =
            specialized.map_err(|error| error.context(format_args!("kernel `{name}`")))?;
        Ok(Kernel {
            graph: self.data.id,
            key: self.edit().insert_kernel(&Arc::new(specialized)),
        })
    }

    /// Finds a kernel by its name, or by `module::name`.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        Ok(Kernel {
            graph: self.data.id,
            key: self.data.kernel_named(name)?,
        })
    }

    /// Every kernel, launched or not.
    pub fn kernels(&self) -> impl Iterator<Item = Kernel> {
        self.data.kernels.keys().map(|key| Kernel {
            graph: self.data.id,
            key,
        })
    }
}

impl GraphData {
    /// Adds a kernel, unless this very definition is here already.
    pub(super) fn insert_kernel(&mut self, kernel: &Arc<KernelDef>) -> KernelKey {
        *self
            .catalogue
            .keys
            .entry(Arc::as_ptr(kernel).addr())
            .or_insert_with(|| {
                let key = self.kernels.insert(kernel.clone());
                for name in [kernel.name.clone(), qualified_name(kernel)] {
                    self.catalogue.names.entry(name).or_default().push(key);
                }
                key
            })
    }

    /// The kernel that a launch runs, given its own overrides.
    #[inline]
    pub(super) fn variant(
        &mut self,
        kernel: Kernel,
        overrides: &[(CompactString, Value)],
    ) -> Result<Kernel> {
        if overrides.is_empty() {
            return Ok(kernel);
        }
        let numbers = overrides.iter().map(|(name, value)| {
            let number = self.with_sizes(value).to_number().map_err(|_| {
                error!(
                    Value,
                    "the override `{name}` is compiled in, so it needs a constant, not {}",
                    value.describe()
                )
            });
            Ok((name.as_str(), number?))
        });
        let base = kernel.find(self)?;
        let def = base.specialize(&base.name, numbers.collect::<Result<Vec<_>>>()?)?;
        if def == **base {
            return Ok(kernel);
        }
        let bits = def
            .overrides
            .iter()
            .map(|(name, value)| (name.clone(), value.to_bits()));
        let known = self.catalogue.variants.entry((kernel.key, bits.collect()));
        let key = *known.or_insert_with(|| self.kernels.insert(Arc::new(def)));
        Ok(Kernel { key, ..kernel })
    }

    pub(super) fn drop_unused_variants(&mut self) {
        let launched = self.nodes.values().filter_map(|node| match &node.kind {
            NodeKind::Launch(launch) => Some(launch.kernel),
            _ => None,
        });
        let launched: HashSet<_> = launched.collect();
        for (_, key) in (self.catalogue.variants).extract_if(|_, key| !launched.contains(key)) {
            self.kernels.remove(key);
        }
    }

    #[inline]
    fn kernel_named(&self, name: &str) -> Result<KernelKey> {
        match self.catalogue.names.get(name).map(SmallVec::as_slice) {
            Some(&[key]) => Ok(key),
            found => Err(self.no_single_kernel(name, found)),
        }
    }

    #[cold]
    fn no_single_kernel(&self, name: &str, found: Option<&[KernelKey]>) -> Error {
        let Some(keys) = found else {
            return unknown_name(
                "kernel",
                name,
                self.kernels.values().map(|kernel| kernel.name.as_str()),
            );
        };
        let candidates = quoted(keys.iter().map(|&key| qualified_name(&self.kernels[key])));
        error!(
            Name,
            "the kernel name `{name}` is ambiguous; the candidates are {candidates}"
        )
    }
}

fn qualified_name(kernel: &KernelDef) -> String {
    format!("{}::{}", kernel.shader.name, kernel.name)
}
