//! A kernel: one compute entry point, with values for its overrides.

use std::{
    collections::BTreeMap,
    hash::{Hash, Hasher},
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use foldhash::HashMap;
use kernelgraph_ir::{
    self as ir, Diagnostic, Interface, Scalar, Shape,
    analysis::{Facts, KernelProperties, Summary, analyze, divergent_barriers, size_inputs},
    passes::{KnownWords, simplify},
    sanitize::{RecordKind, instrument},
};

use super::{BindingDef, KernelCode, Shader};
use crate::{
    Error, ErrorKind, Result, ensure,
    error::unknown_name,
    shader::info::{KernelInfo, PerDevice},
};

/// How many results each of a kernel's caches holds before it starts again.
const MOST_SUMMARIES: usize = 4096;
const MOST_BAKED: usize = 16;

/// An entry point and its overrides.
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
    infos: PerDevice<Box<KernelInfo>>,
    shape: OnceLock<Result<Shape>>,
    lowered: OnceLock<Result<Box<Lowered>>>,
}

/// A kernel's source, entry point and overrides. It keeps none of the kernel's caches alive.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KernelId {
    /// The module that the kernel is in.
    pub shader: Arc<Shader>,
    entry_index: usize,
    override_bits: Vec<(String, u64)>,
}

/// A kernel in the IR, and what has been worked out from that.
#[derive(Debug)]
struct Lowered {
    code: Arc<KernelCode>,
    properties: OnceLock<KernelProperties>,
    warnings: OnceLock<Vec<String>>,
    for_debugging: OnceLock<Result<ir::Kernel>>,
    instrumented: OnceLock<Arc<Instrumented>>,
    size_inputs: OnceLock<Vec<(usize, u64)>>,
    summaries: Cache<Facts, Option<Arc<Summary>>>,
    baked: Cache<Vec<KnownWords>, Option<Arc<KernelCode>>>,
}

/// A kernel as the checked mode runs it.
#[derive(Debug)]
pub struct Instrumented {
    /// It has one more binding, for its records.
    pub(crate) code: Arc<KernelCode>,
    pub(crate) records: Vec<RecordKind>,
}

#[derive(Debug)]
struct Cache<K, V> {
    results: Mutex<HashMap<K, V>>,
    capacity: usize,
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    fn new(capacity: usize) -> Self {
        Self {
            results: Mutex::default(),
            capacity,
        }
    }

    fn get(&self, key: K, make: impl FnOnce(&K) -> V) -> V {
        let mut results = self.results.lock().unwrap_or_else(PoisonError::into_inner);
        if results.len() >= self.capacity {
            results.clear();
        }
        results.entry(key).or_insert_with_key(make).clone()
    }
}

impl KernelDef {
    /// The optional features that its module needs.
    pub fn features(&self) -> &[kernelgraph_ir::Feature] {
        self.shader.module.features()
    }

    /// The compute entry point at `entry_index` of `shader`, with no overrides given.
    pub fn new(name: &str, shader: Arc<Shader>, entry_index: usize) -> Self {
        Self {
            name: name.to_owned(),
            bindings: shader.module.interface(entry_index).bindings.clone(),
            shader,
            overrides: Vec::new(),
            entry_index,
            infos: PerDevice::default(),
            shape: OnceLock::new(),
            lowered: OnceLock::new(),
        }
    }

    /// The same entry point under another name, with more overrides given.
    pub(crate) fn specialize<'a>(
        &self,
        name: &str,
        given: impl IntoIterator<Item = (&'a str, f64)>,
    ) -> Result<Self> {
        let mut overrides: BTreeMap<String, f64> = self.overrides.iter().cloned().collect();
        let module = &self.shader.module;
        for (key, value) in given {
            let Some(ty) = module.find_override(key) else {
                let declared = module.overrides().iter().map(|item| item.name.as_str());
                return Err(unknown_name("override", key, declared));
            };
            ensure!(
                fits(value, ty),
                Value,
                "the override `{key}` has the type {ty}, which {key} = {value} does not fit"
            );
            overrides.insert(key.to_owned(), value);
        }
        Ok(Self {
            overrides: overrides.into_iter().collect(),
            ..Self::new(name, self.shader.clone(), self.entry_index)
        })
    }

    /// The entry point's name in the module.
    pub fn entry_point(&self) -> &str {
        &self.interface().name
    }

    pub(crate) fn interface(&self) -> &Interface {
        self.shader.module.interface(self.entry_index)
    }

    /// This kernel's info for the device with the given number, made by `make` the first time.
    #[inline]
    pub fn info(&self, device: usize, make: impl FnOnce() -> KernelInfo) -> &KernelInfo {
        self.infos.get_or_init(device, || Box::new(make()))
    }

    /// What it has in common with the same kernel in other graphs.
    pub fn id(&self) -> KernelId {
        let overrides = self.override_bits();
        KernelId {
            shader: self.shader.clone(),
            entry_index: self.entry_index,
            override_bits: overrides.map(|(name, bits)| (name.into(), bits)).collect(),
        }
    }

    /// The sizes that overrides decide, or why the overrides do not work.
    #[inline]
    pub fn shape(&self) -> Result<&Shape> {
        let find = || {
            let shape = self.shader.module.shape(self.entry_index, &self.overrides);
            shape.map_err(|cause| self.lowering_error(&cause))
        };
        self.shape.get_or_init(find).as_ref().map_err(Error::clone)
    }

    /// Says why it cannot be launched on any device, if that is so.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        match self.lowered.get_or_init(|| self.lower()) {
            Ok(_) => Ok(()),
            Err(error) => Err(error.clone()),
        }
    }

    fn lower(&self) -> Result<Box<Lowered>> {
        let kernel = self.shader.module.lower(self.entry_index, &self.overrides);
        let kernel = kernel.map_err(|cause| self.lowering_error(&cause))?;
        let code = KernelCode::written(&self.name, kernel, self.bindings.clone(), self.id());
        Ok(Box::new(Lowered {
            code: Arc::new(code),
            properties: OnceLock::new(),
            warnings: OnceLock::new(),
            for_debugging: OnceLock::new(),
            instrumented: OnceLock::new(),
            size_inputs: OnceLock::new(),
            summaries: Cache::new(MOST_SUMMARIES),
            baked: Cache::new(MOST_BAKED),
        }))
    }

    /// The module was checked when it was loaded, so the overrides are to blame if it has any.
    #[cold]
    fn lowering_error(&self, cause: &Diagnostic) -> Error {
        let kind = match self.shader.module.overrides() {
            _ if self.interface().obstacle.as_ref() == Some(cause) => ErrorKind::Unsupported,
            [] => ErrorKind::Shader,
            _ => ErrorKind::Value,
        };
        let given = self
            .overrides
            .iter()
            .map(|(name, value)| format!("{name} = {value}"));
        let context = match given.collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => format!("kernel `{}`", self.name),
            given => format!("kernel `{}` with the overrides {given}", self.name),
        };
        self.shader.error(kind, cause).context(context)
    }

    fn lowered(&self) -> &Lowered {
        let lowered = self.lowered.get_or_init(|| self.lower()).as_ref();
        lowered.expect("a launched kernel has been checked")
    }

    /// The kernel in the IR. This and the methods below are only for a kernel that can be launched.
    pub fn code(&self) -> &Arc<KernelCode> {
        &self.lowered().code
    }

    /// The kernel in the IR, with nothing folded away that a check should see.
    pub(crate) fn for_debugging(&self) -> Result<&ir::Kernel> {
        let lower = || {
            let kernel =
                (self.shader.module).lower_for_debugging(self.entry_index, &self.overrides);
            kernel.map_err(|cause| self.lowering_error(&cause))
        };
        let kernel = self.lowered().for_debugging.get_or_init(lower);
        kernel.as_ref().map_err(Error::clone)
    }

    /// The kernel for the checked mode.
    pub(crate) fn instrumented(&self) -> Result<&Arc<Instrumented>> {
        let original = self.for_debugging()?;
        Ok(self.lowered().instrumented.get_or_init(|| {
            let (kernel, records) = instrument(original);
            let report = ir::describe_bindings(&kernel).pop();
            let bindings = self.bindings.iter().cloned().chain(report).collect();
            let code = Arc::new(KernelCode::written(&self.name, kernel, bindings, self.id()));
            Arc::new(Instrumented { code, records })
        }))
    }

    /// What is true of it whatever it is launched on.
    pub(crate) fn properties(&self) -> &KernelProperties {
        let lowered = self.lowered();
        lowered
            .properties
            .get_or_init(|| KernelProperties::of(&lowered.code.ir))
    }

    /// The bindings, each with a byte in it, that it seems to use as sizes.
    pub(crate) fn size_inputs(&self) -> &[(usize, u64)] {
        let lowered = self.lowered();
        (lowered.size_inputs).get_or_init(|| size_inputs(&simplify(&lowered.code.ir)))
    }

    /// What native wgpu accepts in it and browsers refuse.
    pub(crate) fn warnings(&self) -> &[String] {
        let lowered = self.lowered();
        lowered.warnings.get_or_init(|| {
            self.shader
                .barrier_warnings(divergent_barriers(&lowered.code.ir))
        })
    }

    /// What a launch with these facts does. It is `None` if the kernel is too large to follow.
    pub(crate) fn summary(&self, facts: Facts) -> Option<Arc<Summary>> {
        let lowered = self.lowered();
        lowered.summaries.get(facts, |facts| {
            analyze(&lowered.code.ir, facts).map(Arc::new)
        })
    }

    /// Its code with the `known` words of each binding as constants, if it loads any of them.
    pub(crate) fn baked(&self, known: Vec<KnownWords>) -> Option<Arc<KernelCode>> {
        let lowered = self.lowered();
        lowered
            .baked
            .get(known, |known| lowered.code.bake(known).map(Arc::new))
    }

    fn override_bits(&self) -> impl Iterator<Item = (&str, u64)> {
        self.overrides
            .iter()
            .map(|(name, value)| (name.as_str(), value.to_bits()))
    }
}

/// WebGPU checks every override that is given, used or not.
fn fits(value: f64, scalar: Scalar) -> bool {
    match scalar {
        Scalar::Bool => value == 0.0 || value == 1.0,
        _ if scalar.is_float() => scalar.float(scalar.round(value)).is_finite(),
        _ => {
            let (least, most) = scalar.integer_range();
            value.fract() == 0.0 && (least..=most).contains(&(value as i128))
        }
    }
}

/// Kernels are the same when source, entry point and overrides are, whatever they are called.
impl PartialEq for KernelDef {
    fn eq(&self, other: &Self) -> bool {
        self.entry_index == other.entry_index
            && self.shader == other.shader
            && self.override_bits().eq(other.override_bits())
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
