//! Brings a kernel into the subset of WGSL that a device's compiler gets right. It runs in every mode.
//!
//! Each step leaves a kernel that gives it nothing to do as it is, after one look at its statements.

mod aggregates;
mod arithmetic;
mod bit_functions;
mod bitcasts;
mod exits;
mod indices;
mod initialized;
mod large_loads;
mod layouts;
mod linear_workgroup;
mod loop_cap;
mod loop_results;
mod merge;
mod mesa_depth;
mod nesting;
#[cfg(test)]
mod tests;
mod words;
mod workgroup;

pub use loop_cap::LOOP_CAP;

use super::remove_dead_code;
use crate::{Expression, Kernel, Result, Statement, Type, walk};

/// What a kernel is printed for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Target {
    /// wgpu's OpenGL back end, which checks no index and leaves some arithmetic undefined.
    pub opengl: bool,
    /// A browser's WebGPU, where naga plays no part.
    pub browser: bool,
    /// One of Mesa's software devices, which cut loops short after [`LOOP_CAP`] turns, and follow only so many
    /// nested branches.
    pub caps_loops: bool,
}

/// A kernel with the same meaning, which `print` can write for `target`.
///
/// It has the same bindings in the same order, though a buffer's type may be spelt in another way. With
/// [`Target::caps_loops`] it may have one more: a writable `u32`, in which it stores 1 if a loop was cut short.
/// It is launched on the same grid of workgroups, though each may have another shape.
///
/// It fails if the kernel's blocks nest more deeply than the target allows. For OpenGL, the kernel must have been
/// through `pair_samplers`.
#[tracing::instrument(level = "debug", skip_all)]
pub fn legalize(kernel: &Kernel, target: Target) -> Result<Kernel> {
    let mut kernel = remove_dead_code(kernel);
    if !target.browser {
        kernel = workgroup::zero(kernel);
        kernel = merge::workgroup_variables(kernel);
        kernel = linear_workgroup::for_subgroups(kernel);
    }
    kernel = large_loads::narrow(kernel);
    kernel = aggregates::split(kernel);
    kernel = layouts::spell_out(kernel);
    if target.opengl {
        kernel = indices::check(kernel);
    }
    if !target.browser {
        kernel = bitcasts::expand(kernel);
        kernel = bit_functions::expand(kernel);
    }
    kernel = arithmetic::define(kernel, target);
    // A browser would refuse the barriers that the steps for Mesa put within branches.
    let is_for_mesa = target.caps_loops && !target.browser;
    if target.caps_loops && !loop_cap::is_plainly_short(&kernel) {
        if is_for_mesa {
            kernel = linear_workgroup::for_mesa(kernel);
        }
        kernel = loop_cap::report(&kernel);
    }
    kernel = nesting::flatten_chains(kernel);
    if is_for_mesa {
        kernel = mesa_depth::flatten(kernel);
    }
    kernel = remove_dead_code(&exits::structure(kernel));
    if is_for_mesa {
        kernel = loop_results::keep(kernel);
    }
    nesting::check(&kernel, target)?;
    if is_for_mesa {
        mesa_depth::check(&kernel)?;
    }
    Ok(kernel)
}

/// Whether Mesa's software devices can run `legal`, which was made of `original` without [`Target::caps_loops`].
///
/// The caller must have proved that the loops of `original` stay under [`LOOP_CAP`].
pub fn suits_mesa(original: &Kernel, legal: &Kernel) -> bool {
    let [before, after] = [original, legal].map(|kernel| {
        let mut loops = 0;
        walk(&kernel.body, &mut |statement| {
            loops += usize::from(matches!(statement, Statement::Loop(..)));
        });
        loops
    });
    after <= before
        && (after == 0 || !linear_workgroup::has_idle_lanes(legal))
        && !loop_results::may_be_lost(legal)
        && mesa_depth::check(legal).is_ok()
}

impl Kernel {
    fn any_statement(&self, mut test: impl FnMut(&Statement) -> bool) -> bool {
        self.body.iter().any(|statement| statement.any(&mut test))
    }

    fn any_expression(&self, mut test: impl FnMut(&Expression, &Type) -> bool) -> bool {
        self.any_statement(|statement| match *statement {
            Statement::Let(value) => test(&self[value].expression, &self[value].ty),
            _ => false,
        })
    }
}
