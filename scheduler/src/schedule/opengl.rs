//! Keeps arithmetic right on OpenGL.
//!
//! naga's GLSL leaves integer division and the conversion of floats to the driver. So a kernel that
//! may need WGSL's results there gets a twin that spells them out.

use std::{collections::hash_map::Entry, sync::Arc};

use foldhash::HashMap;

use super::work::{Call, Waves, Work};
use crate::{
    Result,
    codegen::Program,
    device_facts::DeviceFacts,
    shader::{KernelDef, Shader},
};

/// The twin of each kernel that has needed one. The graph keeps the kernels alive.
type Twins = HashMap<*const KernelDef, Arc<KernelDef>>;

/// Gives launches their kernels' twins. Generated kernels are written with that care already.
pub(super) fn define_arithmetic(waves: &mut Waves, device: &DeviceFacts) -> Result<()> {
    match device.open_gl {
        true => replace_all(waves, &mut Twins::default()),
        false => Ok(()),
    }
}

fn replace_all(waves: &mut Waves, twins: &mut Twins) -> Result<()> {
    waves.iter_mut().flatten().try_for_each(|work| match work {
        Work::Block { body, .. } => replace_all(body, twins),
        Work::Launch(call) if call.indirection.is_none() => replace(call, twins),
        _ => Ok(()),
    })
}

fn replace(call: &mut Call, twins: &mut Twins) -> Result<()> {
    let (kernel, prepared) = (&call.kernel, call.kernel.prepared());
    if !prepared.traits.needs_defined_arithmetic {
        return Ok(());
    }
    if let Entry::Vacant(place) = twins.entry(Arc::as_ptr(kernel)) {
        let source = Program::copy_of(kernel.entry(), &prepared.globals).to_wgsl(true);
        let name = format!("{}, as rewritten for OpenGL", kernel.shader.name);
        let twin = KernelDef::new(&kernel.name, Arc::new(Shader::new(&name, &source)?), 0);
        place.insert(Arc::new(twin));
    }
    call.kernel = twins[&Arc::as_ptr(kernel)].clone();
    // The twin has lost any binding that the kernel only mentions.
    let bindings = call.kernel.bindings.iter();
    call.arguments = bindings
        .map(|binding| call.arguments[binding.binding as usize].clone())
        .collect();
    Ok(())
}

/// Why a kernel needs a twin and cannot have one.
pub(crate) fn obstacle(kernel: &KernelDef) -> Option<String> {
    let traits = &kernel.shape().ok().map(|_| kernel.prepared())?.traits;
    let (what, _) = traits
        .obstacle
        .filter(|_| traits.needs_defined_arithmetic)?;
    Some(format!(
        "under OpenGL, a kernel that uses {what} can neither divide integers nor make them of floats"
    ))
}
