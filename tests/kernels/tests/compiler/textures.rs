//! Textures and samplers. The values are derived by hand.

use kernelgraph_ir::{AddressMode, Argument, Format, Sampler, TextureShape};

use crate::launch::Launch;

/// Stores each expression of a texture `t` of floats and a sampler `s`. Each texel holds its own index.
fn reading(shape: TextureShape, sampler: Sampler, expressions: &[&str]) -> Launch {
    let stores = expressions.iter().enumerate();
    let stores = stores.map(|(at, text)| format!("out[{at}] = f32({text});\n"));
    let source = format!(
        "@group(0) @binding(0) var t: texture_{}<f32>;
        @group(0) @binding(1) var s: sampler;
        @group(0) @binding(2) var<storage, read_write> out: array<f32>;
        @compute @workgroup_size(1) fn main(@builtin(local_invocation_index) zero: u32) {{\n{}}}",
        shape.dimension.name(),
        stores.collect::<String>()
    );
    let count = shape.bytes(0..shape.mip_levels.into()) / 4;
    let texels: Vec<f32> = (0..count).map(|at| at as f32).collect();
    let launch = Launch::new(&source).texture("t", shape, &texels);
    (launch.sampler("s", sampler)).buffer("out", &vec![-1_f32; expressions.len()])
}

#[track_caller]
fn check(shape: TextureShape, sampler: Sampler, cases: &[(&str, f32)]) {
    let (expressions, expected): (Vec<_>, Vec<_>) = cases.iter().copied().unzip();
    reading(shape, sampler, &expressions).expect("out", &expected);
}

/// Its levels hold 0 to 15, 16 to 19, and 20.
fn pyramid() -> TextureShape {
    TextureShape::d2(4, 4, Format::R32Float).mips(3)
}

#[test]
fn a_load_finds_its_level_layer_and_depth() {
    let cases = [
        ("textureLoad(t, vec2(1, 2), 0).r", 9.0),
        ("textureLoad(t, vec2u(0, 1), zero + 1).r", 18.0),
        ("dot(textureLoad(t, vec2(0), 2), vec4(1, 2, 3, 0.5))", 20.5),
        ("textureLoad(t, vec2(4, 0), 0).r", 0.0),
        ("textureLoad(t, vec2(-1, 1), 0).r", 0.0),
        ("textureLoad(t, vec2(0, 2), 1).r", 0.0),
        ("textureLoad(t, vec2(0), zero + 3).r", 0.0),
        ("textureDimensions(t, 1).y", 2.0),
        ("textureNumLevels(t)", 3.0),
    ];
    check(pyramid(), Sampler::nearest(), &cases);
    // A smaller level has as many layers, but less depth.
    let cases = [
        ("textureLoad(t, vec2(1, 0), 2, 0).r", 9.0),
        ("textureLoad(t, vec2(0), 2u, 1).r", 14.0),
        ("textureLoad(t, vec2(0), 3, 0).r", 0.0),
        ("textureNumLayers(t)", 3.0),
    ];
    let layers = TextureShape::d2_array(2, 2, 3, Format::R32Float).mips(2);
    check(layers, Sampler::nearest(), &cases);
    let cases = [
        ("textureLoad(t, vec3(1, 0, 3), 0).r", 13.0),
        ("textureLoad(t, vec3(0, 0, 1), 1).r", 17.0),
        ("textureLoad(t, vec3(0, 0, 2), 1).r", 0.0),
        ("textureDimensions(t, 1).z", 2.0),
    ];
    let volume = TextureShape::d3(2, 2, 4, Format::R32Float).mips(2);
    check(volume, Sampler::nearest(), &cases);
}

#[test]
fn levels_count_from_the_first_that_is_bound() {
    let expressions = [
        "textureLoad(t, vec2(1, 0), 0).r",
        "textureDimensions(t).x",
        "textureNumLevels(t)",
        "textureSampleLevel(t, s, vec2(0.0), 9).r",
    ];
    let launch = reading(pyramid(), Sampler::nearest(), &expressions);
    let mut stage = launch.lowered();
    stage.arguments[0] = Argument::Texture {
        memory: 0,
        shape: pyramid(),
        levels: 1..2,
    };
    assert_eq!(launch.result::<f32>(&stage, "out"), [17.0, 2.0, 1.0, 16.0]);
}

#[test]
fn a_linear_sampler_blends_texels_and_levels() {
    let cases = [
        ("textureSampleLevel(t, s, vec2(0.375, 0.625), 0).r", 9.0),
        ("textureSampleLevel(t, s, vec2(0.4375, 0.5), 0).r", 7.25),
        ("textureSampleLevel(t, s, vec2(0.5), 0.25).r", 10.0),
        ("textureSampleLevel(t, s, vec2(0.5), -1).r", 7.5),
        ("textureSampleLevel(t, s, vec2(0.5), 7).r", 20.0),
        ("textureSampleLevel(t, s, vec2(0.5), 0, vec2(1, -1)).r", 4.5),
        (
            "textureSampleGrad(t, s, vec2(0.5), vec2(0.1, 0), vec2(0, 0.5)).r",
            17.5,
        ),
        ("textureSampleBaseClampToEdge(t, s, vec2(2, 0.5)).r", 9.0),
        (
            "dot(textureGather(0, t, s, vec2(0.5)), vec4(1e6, 1e4, 100, 1))",
            9_100_605.0,
        ),
    ];
    check(pyramid(), Sampler::linear(), &cases);
    // Layers are not blended, and a layer's index is clamped.
    let cases = [
        ("textureSampleLevel(t, s, vec2(0.5), 1, 0).r", 5.5),
        ("textureSampleLevel(t, s, vec2(0.5), -1, 0).r", 1.5),
        ("textureSampleLevel(t, s, vec2(0.5), 9u, 0).r", 9.5),
    ];
    let layers = TextureShape::d2_array(2, 2, 3, Format::R32Float);
    check(layers, Sampler::linear(), &cases);
    let cases = [("textureSampleLevel(t, s, vec3(0.5, 0.25, 0.375), 0).r", 1.5)];
    let volume = TextureShape::d3(2, 2, 2, Format::R32Float);
    check(volume, Sampler::linear(), &cases);
}

#[test]
fn each_address_mode_finds_its_own_texel_past_the_edge() {
    // These lie in the texels -2, 4 and 9, and between -1 and 0.
    let expressions = [-0.375, 1.125, 2.375, 0.0]
        .map(|x| format!("textureSampleLevel(t, s, vec2({x:?}, 0.125), 0).r"));
    let expressions = expressions.each_ref().map(String::as_str);
    for (address, [a, b, c], blend) in [
        (AddressMode::Clamp, [0.0, 3.0, 3.0], 0.0),
        (AddressMode::Repeat, [2.0, 0.0, 1.0], 1.5),
        (AddressMode::Mirror, [1.0, 3.0, 1.0], 0.0_f32),
    ] {
        for (sampler, last) in [(Sampler::nearest(), 0.0), (Sampler::linear(), blend)] {
            let launch = reading(pyramid(), sampler.address(address), &expressions);
            launch.expect("out", &[a, b, c, last]);
        }
    }
}

#[test]
fn a_store_converts_to_the_format_and_stays_within_the_texture() {
    let floats = "vec4(0.2, 2, -0.6, 1)";
    for (format, texel, bytes) in [
        (Format::Rgba8Unorm, floats, [51, 255, 0, 255]),
        (Format::Bgra8Unorm, floats, [0, 255, 51, 255]),
        (Format::Rgba8Snorm, floats, [25, 127, 180, 127]),
        (Format::Rg16Float, floats, [0x66, 0x32, 0, 0x40]),
        (Format::Rgba8Sint, "vec4(1, -2, 3, -128)", [1, 254, 3, 128]),
        (Format::R32Uint, "vec4u(258)", [2, 1, 0, 0_u8]),
    ] {
        let launch = Launch::new(&format!(
            "@group(0) @binding(0) var t: texture_storage_2d<{format}, write>;
            @compute @workgroup_size(3) fn main(@builtin(local_invocation_index) i: u32) {{
                textureStore(t, vec2(i32(i) * 2 - 1, 0), {texel});
            }}"
        ));
        let launch = launch.texture("t", TextureShape::d2(2, 2, format), &[9_u8; 16]);
        launch.expect("t", &[[9; 4], bytes, [9; 4], [9; 4]]);
    }
}

#[test]
fn a_storage_texture_is_read_after_a_barrier() {
    let launch = Launch::new(
        "@group(0) @binding(0) var t: texture_storage_2d_array<r32sint, read_write>;
        @compute @workgroup_size(2) fn main(@builtin(local_invocation_index) i: u32) {
            textureStore(t, vec2(i, 0), 1, -textureLoad(t, vec2(i, 0), 0));
            textureBarrier();
            textureStore(t, vec2(i, 0), 0, 10 * textureLoad(t, vec2(1 - i, 0), 1));
        }",
    );
    let shape = TextureShape::d2_array(2, 1, 2, Format::R32Sint);
    let launch = launch.texture("t", shape, &[1, 2, 3, 4]);
    launch.expect("t", &[-20, -10, -1, -2]);
}
