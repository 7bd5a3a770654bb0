//! What a dispatch runs: a kernel in the IR, and the WGSL that is printed from it for a device.

use std::{
    hash::{Hash, Hasher},
    sync::{Arc, Mutex, PoisonError},
};

use kernelgraph_ir::{
    self as ir, Diagnostic, Span, Target,
    passes::{self, KnownWords},
};

use super::{BindingDef, BindingType, KernelId};
use crate::{Error, ErrorKind, Result};

/// A kernel in the IR: as its author wrote it, with constants baked in, or generated from several.
#[derive(Debug)]
pub struct KernelCode {
    /// The name that messages use.
    pub name: String,
    /// What a launch binds, in the order of its arguments.
    pub bindings: Vec<BindingDef>,
    /// The kernel that it was lowered from, unless it is generated. Its spans point into that one's module.
    pub origin: Option<KernelId>,
    /// The bindings whose values are baked into it.
    pub baked: Vec<usize>,
    pub(crate) ir: Arc<ir::Kernel>,
    printed: Mutex<Vec<(Target, Arc<DeviceCode>)>>,
}

/// A kernel as a device is given it. Its entry point is `main`, and binding `n` is `@group(0) @binding(n)`.
#[derive(Debug)]
pub struct DeviceCode {
    /// Its WGSL.
    pub source: String,
    /// The type of each binding.
    pub layout: Vec<BindingType>,
    /// Whether it has one more binding than its kernel: a word that it sets if the driver cuts a loop short.
    pub(crate) reports_cut_loops: bool,
    /// Whether Mesa's software devices run it as it is, where its kernel's loops are proved to be short.
    pub(crate) suits_mesa: bool,
    spans: Vec<Span>,
}

impl KernelCode {
    pub(super) fn written(
        name: &str,
        kernel: ir::Kernel,
        bindings: Vec<BindingDef>,
        origin: KernelId,
    ) -> Self {
        Self::new(name, Arc::new(kernel), bindings, Some(origin))
    }

    /// A kernel that the optimiser made.
    pub(crate) fn generated(name: &str, kernel: ir::Kernel) -> Self {
        let bindings = ir::describe_bindings(&kernel);
        Self::new(name, Arc::new(kernel), bindings, None)
    }

    fn new(
        name: &str,
        ir: Arc<ir::Kernel>,
        bindings: Vec<BindingDef>,
        origin: Option<KernelId>,
    ) -> Self {
        Self {
            name: name.to_owned(),
            bindings,
            origin,
            baked: Vec::new(),
            ir,
            printed: Mutex::default(),
        }
    }

    fn variant(&self, ir: Arc<ir::Kernel>) -> Self {
        Self {
            baked: self.baked.clone(),
            ..Self::new(&self.name, ir, self.bindings.clone(), self.origin.clone())
        }
    }

    pub(super) fn bake(&self, known: &[KnownWords]) -> Option<Self> {
        let (kernel, baked) = passes::bake(&self.ir, known)?;
        Some(Self {
            baked,
            ..self.variant(Arc::new(passes::simplify(&kernel)))
        })
    }

    /// The same code with its short loops written out, so that its local arrays are registers whatever the driver does.
    pub(crate) fn unrolled(&self) -> Self {
        let simple = passes::simplify(&self.ir);
        self.variant(Arc::new(
            passes::unroll_short(&simple).map_or(simple, |it| passes::simplify(&it)),
        ))
    }

    /// The same code, with samplers that blend nothing for the textures at these indices.
    pub(crate) fn without_filtering(&self, textures: &[usize]) -> Self {
        let mut code = self.variant(self.ir.clone());
        ir::stop_filtering(&mut code.bindings, textures);
        code
    }

    /// The same code with one sampler to each texture, and the indices of the arguments to add, if it needs any.
    pub(crate) fn with_paired_samplers(&self) -> Option<(Self, Vec<usize>)> {
        let (kernel, repeated) = passes::pair_samplers(&self.ir)?;
        let mut code = self.variant(Arc::new(kernel));
        let twins = repeated.iter().map(|&index| self.bindings[index].clone());
        code.bindings.extend(twins);
        Some((code, repeated))
    }

    /// Whether the optimiser made it, so that its nodes can run as written instead.
    pub fn is_rewritten(&self) -> bool {
        self.origin.is_none() || !self.baked.is_empty()
    }

    /// Legalises and prints it, once for each kind of device.
    pub fn print(&self, target: Target) -> Result<Arc<DeviceCode>> {
        let mut printed = self.printed.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, code)) = printed.iter().find(|known| known.0 == target) {
            return Ok(code.clone());
        }
        let legal = ir::legalize(&self.ir, target).map_err(|cause| self.error(&cause))?;
        let ir::Printed { source, spans } = ir::print(&legal, target);
        let mut layout: Vec<_> = self.bindings.iter().map(|binding| binding.ty).collect();
        for (ty, &binding) in layout.iter_mut().zip(&legal.bindings) {
            // A uniform of 16-bit numbers may have become whole words, which is also what is bound.
            if let BindingType::Buffer { least_size, .. } = ty {
                *least_size = legal[binding].ty.size().max(*least_size);
            }
        }
        let reports_cut_loops = legal.bindings.len() > layout.len();
        layout.extend(reports_cut_loops.then_some(BindingType::Buffer {
            space: super::BufferSpace::Writable,
            least_size: 4,
        }));
        let code = Arc::new(DeviceCode {
            source,
            layout,
            reports_cut_loops,
            suits_mesa: passes::suits_mesa(&self.ir, &legal),
            spans,
        });
        printed.push((target, code.clone()));
        Ok(code)
    }

    /// Turns what a device says of a `line` of printed code, counted from 1, into an error in the user's source.
    pub fn refusal(&self, code: &DeviceCode, message: &str, line: Option<u32>) -> Error {
        let lines = &code.spans[..code.spans.len().min(line.unwrap_or(0) as usize)];
        // A line that legalising added is blamed on the user's last one before it.
        let span = lines.iter().rfind(|span| span.end > 0);
        self.error(&Diagnostic::new(span.copied().unwrap_or_default(), message))
    }

    /// A generated kernel's spans point into several modules, so it gives no place.
    fn error(&self, cause: &Diagnostic) -> Error {
        match &self.origin {
            Some(origin) => origin.shader.error(ErrorKind::Shader, cause),
            None => Error::new(ErrorKind::Shader, cause),
        }
    }
}

/// Code is the same when one pipeline can run both, wherever it came from.
impl PartialEq for DeviceCode {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || (self.source == other.source && self.layout == other.layout)
    }
}

impl Eq for DeviceCode {}

impl Hash for DeviceCode {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.source.hash(state);
    }
}
