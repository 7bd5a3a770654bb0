// As much of WGSL as one kernel can use, for the code generator to copy. No line is dead.

struct Inputs {
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_id) local: vec3u,
}

struct Inner { scale: f32, steps: array<vec4i, 2> }
struct Settings { shift: u32, turn: mat3x3f, inner: Inner }

@group(0) @binding(0) var<storage, read_write> o: array<u32>;
@group(0) @binding(1) var<storage, read_write> tally: array<atomic<i32>>;
@group(1) @binding(0) var<uniform> settings: Settings;
@group(1) @binding(1) var<storage> listed: array<u32>;
@group(2) @binding(0) var image: texture_2d<f32>;
@group(2) @binding(1) var nearest: sampler;

const PRIMES = array(2u, 3u, 5u, 7u);
const TINY = vec2(1e-7, -0.1);
alias Pair = vec2<i32>;

var<private> état = Pair(-2147483648, 9);
var<workgroup> leader: u32;

fn mix_in(hash: ptr<function, u32>, value: u32) {
    *hash = (*hash ^ value) * 16777619u + (*hash >> 13u);
}

fn texel(source: texture_2d<f32>, at: u32) -> vec4f {
    let size = textureDimensions(source, 0) * textureNumLevels(source);
    return textureLoad(source, vec2(at, at / 2u) % size, 0) + textureSampleLevel(source, nearest, vec2(0.25), 0.0);
}

fn sign_of(x: i32) -> i32 {
    if x < 0 { return -1; } else if x == 0 { return 0; } else { return 1; }
}

fn floats(i: u32) -> vec4u {
    let v = settings.turn * vec3(f32(i), 2.0, -0.5).zxy * settings.inner.scale;
    let parts = modf(v.y + 0.25);
    var m = mat2x2(v.xy, v.zz);
    m[i % 2u][1] = - -1.0;
    let chosen = select(floor(m[0]), abs(transpose(m)[1]), v.xz > TINY);
    return vec4(bitcast<vec2u>(chosen), u32(frexp(parts.whole + 1000.0).exp), pack4x8unorm(texel(image, i) / 2.0));
}

fn control(i: u32) -> u32 {
    var total = 0u;
    var n = 0;
    loop {
        var fresh = array<u32, 2>(); // with no initialiser, Chromium on SwiftShader keeps the last turn's value
        fresh[n & 1] += PRIMES[(i + u32(n)) % 4u];
        switch sign_of(n - 2) {
            case -1: { total += fresh[0]; }
            case 0, default: {
                if i % 3u == 0u && !(i > 40u || n > 3) { break; }
                { total ^= ~fresh[1]; continue; }
            }
        }
        total *= 3u;
        continuing {
            n++;
            break if n >= 5;
        }
    }
    return total;
}

@compute @workgroup_size(64)
fn main(inputs: Inputs) {
    let i = inputs.id.x;
    if inputs.local.x == 0u { leader = i + listed[1]; }
    var hash = workgroupUniformLoad(&leader) << settings.shift;
    let bits = floats(i);
    for (var k = 0; k < 4; k++) { mix_in(&hash, bits[k]); }
    mix_in(&hash, control(i));
    état.y -= settings.inner.steps[i % 2u].w;
    mix_in(&hash, u32(état.x / 2 + état.y) + countOneBits(extractBits(i, 1u, 3u)) + arrayLength(&listed));
    atomicStore(&tally[i], 5);
    atomicSub(&tally[i], 2);
    mix_in(&hash, u32(atomicMax(&tally[i], 8) + atomicCompareExchangeWeak(&tally[i], 0, 1).old_value + atomicLoad(&tally[i])));
    o[i] = hash + u32(any(bits.xy == vec2(0u)) | all(bits.zw > vec2(1u)));
}
