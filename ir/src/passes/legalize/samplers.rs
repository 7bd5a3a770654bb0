//! Refuses a texture that is read through two samplers, for OpenGL, which binds a texture and its sampler as one.

use foldhash::HashMap;

use crate::{Expression, Kernel, Result, Statement, diagnostic::ensure, walk};

pub(super) fn check(kernel: &Kernel) -> Result<()> {
    let mut samples = Vec::new();
    walk(&kernel.body, &mut |statement| {
        if let Statement::Let(value) = *statement
            && let Expression::Sample(sample) = &kernel[value].expression
        {
            samples.push((sample, kernel[value].span));
        }
    });
    let mut samplers = HashMap::default();
    for (sample, span) in samples {
        ensure!(
            *samplers.entry(sample.texture).or_insert(sample.sampler) == sample.sampler,
            span,
            "under OpenGL, `{}` can be read through only one sampler; bind the texture to a second variable for `{}`",
            kernel[sample.texture].name,
            kernel[sample.sampler].name
        );
    }
    Ok(())
}
