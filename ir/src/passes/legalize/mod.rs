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
mod merge;
mod nesting;
#[cfg(test)]
mod tests;
mod words;
mod workgroup;

pub use loop_cap::LOOP_CAP;

use super::remove_dead_code;
use crate::{Expression, Kernel, Place, Result, Statement, Type};

/// What a kernel is printed for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Target {
    /// wgpu's OpenGL back end, which checks no index and leaves some arithmetic undefined.
    pub opengl: bool,
    /// A browser's WebGPU, where naga plays no part.
    pub browser: bool,
    /// One of Mesa's software devices, which cut loops short after [`LOOP_CAP`] turns.
    pub caps_loops: bool,
}

/// A kernel with the same meaning, which [`print`](crate::print) can write for `target`.
///
/// It has the same bindings in the same order, though a buffer's type may be spelt in another way. With
/// [`Target::caps_loops`] it may have one more: a writable `u32`, in which it stores 1 if a loop was cut short.
/// It is launched on the same grid of workgroups, though each may have another shape.
///
/// It fails if the kernel's blocks nest more deeply than the target allows.
pub fn legalize(kernel: &Kernel, target: Target) -> Result<Kernel> {
    let mut kernel = remove_dead_code(kernel);
    if !target.browser {
        kernel = workgroup::zero(kernel);
        kernel = merge::workgroup_variables(kernel);
        kernel = linear_workgroup::flatten(kernel);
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
    if target.caps_loops {
        kernel = loop_cap::report(kernel);
    }
    kernel = exits::structure(nesting::flatten_chains(kernel));
    kernel = remove_dead_code(&kernel);
    nesting::check(&kernel, target)?;
    Ok(kernel)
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

    /// The place that a statement itself reads or changes.
    fn accessed<'a>(&'a self, statement: &'a Statement) -> Option<&'a Place> {
        match *statement {
            Statement::Store(ref place, ..) => Some(place),
            Statement::Let(value) => self[value].expression.place(),
            _ => None,
        }
    }
}
