//! Gives a texture one binding for each sampler that it is read through, as OpenGL binds the two as one.
//!
//! Condition: each launch binds the same texture to the bindings that are added.

use foldhash::HashMap;

use super::checked;
use crate::{Expression, Kernel, Type, Variable, builder::Builder};

/// The new kernel, and for each binding that it adds the index of the one that it repeats. It is `None` if none is added.
#[tracing::instrument(level = "trace", skip_all)]
pub fn pair_samplers(kernel: &Kernel) -> Option<(Kernel, Vec<usize>)> {
    let is_sampler = |&&binding: &&Variable| matches!(kernel[binding].ty, Type::Sampler { .. });
    kernel.bindings.iter().filter(is_sampler).nth(1)?;
    let (mut first_samplers, mut twins) = (HashMap::default(), HashMap::default());
    let mut repeated = Vec::new();
    let paired = kernel.rewritten(
        &mut |b: &mut Builder, mut expression: Expression, ty: Type| {
            if let Expression::Sample(sample) = &mut expression
                && let (texture, sampler) = (sample.texture, sample.sampler)
                && *first_samplers.entry(texture).or_insert(sampler) != sampler
            {
                sample.texture = *twins.entry((texture, sampler)).or_insert_with(|| {
                    repeated.extend(b.bindings.iter().position(|&binding| binding == texture));
                    b.binding(b[texture].clone())
                });
            }
            b.emit(expression, ty)
        },
    );
    (!repeated.is_empty()).then(|| (checked("pairing samplers", paired), repeated))
}

#[cfg(test)]
mod tests {
    use expect_test::expect;

    use super::pair_samplers;
    use crate::testing;

    #[test]
    fn each_further_sampler_gets_one_twin() {
        let kernel = testing::kernel(
            "@group(0) @binding(0) var<storage, read_write> o: vec4f;
             @group(0) @binding(1) var t: texture_2d<f32>;
             @group(0) @binding(2) var a: sampler;
             @group(0) @binding(3) var b: sampler;
             @compute @workgroup_size(1) fn main() {
                 o = textureGather(0, t, a, vec2f());
                 o = textureGather(1, t, b, vec2f());
                 o = textureGather(2, t, b, vec2f());
             }",
        );
        let (paired, repeated) = pair_samplers(&kernel).unwrap();
        assert_eq!(repeated, [1]);
        assert!(pair_samplers(&paired).is_none());
        expect![[r#"
            @group(0) @binding(0) var<storage, read_write> o_1: vec4<f32>;
            @group(0) @binding(1) var t_1: texture_2d<f32>;
            @group(0) @binding(2) var a_1: sampler;
            @group(0) @binding(3) var b_1: sampler;
            @group(0) @binding(4) var t_2: texture_2d<f32>;
            @compute @workgroup_size(1, 1, 1)
            fn main() {
                let v1 = textureGather(0, t_1, a_1, vec2<f32>(0.0f));
                o_1 = v1;
                let v2 = textureGather(1, t_2, b_1, vec2<f32>(0.0f));
                o_1 = v2;
                let v3 = textureGather(2, t_2, b_1, vec2<f32>(0.0f));
                o_1 = v3;
            }
        "#]]
        .assert_eq(&paired.to_string());
    }
}
