//! Numbers of 16 and 64 bits, and their layouts. The values are derived by hand.

use std::fmt::Debug;

use bytemuck::Pod;

use crate::launch::Launch;

/// Checks each expression of the numbers `x[0]`, `x[1]` and so on. All have the type `ty`.
#[track_caller]
fn check<T: Pod + PartialEq + Debug>(enable: &str, ty: &str, x: &[T], cases: &[(&str, T)]) {
    let stores = cases.iter().enumerate();
    let stores = stores.map(|(at, case)| format!("out[{at}] = {ty}({});\n", case.0));
    let source = format!(
        "{enable}
        @group(0) @binding(0) var<storage> x: array<{ty}>;
        @group(0) @binding(1) var<storage, read_write> out: array<{ty}>;
        @compute @workgroup_size(1) fn main() {{\n{}}}",
        stores.collect::<String>()
    );
    let expected: Vec<T> = cases.iter().map(|case| case.1).collect();
    let launch = Launch::new(&source).buffer("x", x);
    let launch = launch.buffer("out", &vec![x[0]; cases.len()]);
    launch.expect("out", &expected);
}

#[test]
fn one_component_may_divide_by_zero_or_shift_past_the_width() {
    let cases = [
        ("dot(vec2(x[0]) / vec2(x[1], 0), vec2(1, 100))", 1403),
        ("dot(vec2(x[0]) % vec2(x[1], 0), vec2(1, 100))", 2),
        ("dot(vec2(x[0]) << vec2(x[1], 33), vec2(1, 100))", 3024),
    ];
    check("", "u32", &[14, 4], &cases);
}

#[test]
fn an_f16_rounds_after_each_operation() {
    // 2048, 1, 3 and 0.5.
    let x = [0x6800_u16, 0x3c00, 0x4200, 0x3800];
    let cases = [
        ("x[0] + x[1] + x[1]", 0x6800),
        ("x[0] + (x[1] + x[1])", 0x6801),
        ("x[0] + x[2]", 0x6802),
        ("x[1] / x[2]", 0x3555),
        ("x[3] / x[0] / x[0]", 0x0002),
        ("x[0] * x[0]", 0x7c00),
        ("-x[3]", 0xb800),
        ("u32(x[0]) + 3", 0x6802),
        ("f32(x[1]) + 0.00048828125", 0x3c00),
        ("f32(x[1]) + 0.0004884", 0x3c01),
    ];
    check("enable f16;", "f16", &x, &cases);
}

#[test]
fn integers_of_64_bits_wrap_at_their_own_width() {
    let cases = [
        ("x[0] + 1", i64::MIN),
        ("x[1] * x[1]", (2 << 32) + 1),
        ("x[1] / x[2]", -1_431_655_765),
        ("x[1] % x[2]", 2),
        ("x[1] / x[3]", 0x1_0000_0001),
        ("(x[0] + 1) / (x[3] - 1)", i64::MIN),
        ("x[2] >> 40", -1),
        ("x[1] << u32(x[2])", 1 << 61),
        ("i32(x[1])", 1),
        ("u32(x[2])", 0xffff_fffd),
        ("f32(x[1])", 1 << 32),
        ("f32(x[0])", i64::MAX - ((1 << 39) - 1)),
        ("min(x[1], x[2])", -3),
        ("bitcast<vec2u>(x[2]).y", 0xffff_ffff),
    ];
    check("", "i64", &[i64::MAX, 0x1_0000_0001, -3, 0], &cases);
    let cases = [
        ("x[0] + x[1]", 1),
        ("x[0] / x[1]", u64::MAX >> 1),
        ("x[0] >> 60", 15),
        ("x[0] > x[1]", 1),
        ("-i32(x[1])", u64::MAX - 1),
    ];
    check("", "u64", &[u64::MAX, 2], &cases);
}

#[test]
fn integers_of_16_bits_wrap_at_their_own_width() {
    let cases = [
        ("x[0] + x[0]", -2),
        ("x[1] * x[1] * x[0]", 32_759),
        ("x[1] >> 1", -2),
        ("u16(x[1]) / u16(2)", 32_766),
        ("i32(x[0]) + 65538", -32_767),
        ("abs(x[1])", 3),
    ];
    check("enable wgpu_int16;", "i16", &[i16::MAX, -3], &cases);
}

#[test]
fn an_f64_keeps_what_an_f32_loses() {
    let cases = [
        ("x[0] + x[1]", 0.300_000_000_000_000_04),
        ("f32(x[0])", 0.100_000_001_490_116_12),
        ("x[2] + 1 - x[2]", 1.0),
        ("i32(x[2])", 2_147_483_647.0),
        ("sqrt(x[2])", 1e6),
        ("x[0] * 1e300lf * 1e-300lf > 0", 1.0),
    ];
    check("", "f64", &[0.1, 0.2, 1e12], &cases);
}

#[test]
fn members_lie_where_their_alignments_put_them() {
    let launch = Launch::new(
        "enable f16;
        struct Mixed { a: f16, b: vec3h, c: f16, d: u64, e: mat2x3h, @align(16) f: f16, tail: array<vec2h> }
        @group(0) @binding(0) var<storage, read_write> out: Mixed;
        @compute @workgroup_size(1) fn main() {
            out.a = 1;
            out.b = vec3h(2);
            out.c = -2;
            out.d = 0x0004000300020001lu;
            out.e = mat2x3h(1, 1, 1, 2, 2, 2);
            out.f = f16(arrayLength(&out.tail));
            out.tail[1].y = 1;
        }",
    );
    let (one, two) = (0x3c00_u16, 0x4000);
    let expected = [
        [one, 9, 9, 9, two, two, two, 0xc000],
        [1, 2, 3, 4, one, one, one, 9],
        [two, two, two, 9, 9, 9, 9, 9],
        [0x4200, 9, 9, 9, 9, one, 9, 9],
    ];
    launch.buffer("out", &[9_u16; 32]).expect("out", &expected);
}

#[test]
fn atomics_take_wide_integers_and_floats() {
    let launch = Launch::new(
        "struct Cells { sum: atomic<u64>, least: atomic<i64>, total: atomic<f32>, last: atomic<f32> }
        @group(0) @binding(0) var<storage, read_write> cells: Cells;
        @compute @workgroup_size(4) fn main(@builtin(local_invocation_index) i: u32) {
            atomicAdd(&cells.sum, 0x80000001lu);
            atomicMin(&cells.least, -(i64(i) << 32));
            atomicAdd(&cells.total, f32(i) / 4);
            atomicSub(&cells.last, 0.5);
        }",
    );
    let expected = [4, 2, 0, -3_i32 as u32, 1.5_f32.to_bits(), 0xc000_0000];
    launch.buffer("cells", &[0; 6]).expect("cells", &expected);
}
