// GPT-2, one operation to a kernel. A row is one token's vector, and `id.y` picks it.

override WIDTH: u32;          // of a row that the kernel reads
override OUTPUTS: u32 = 1u;   // of a row that `matmul` writes
const HEAD = 64u;             // the width of an attention head
const CONTEXT = 1024u;
const LOWEST = -3.0e38;

struct Shard { first: u32, len: u32 }
struct Sampling { temperature: f32, seed: u32 }
struct Candidate { logit: f32, token: u32 }

@group(0) @binding(0) var<storage> input: array<f32>;
@group(0) @binding(0) var<storage> input4: array<vec4f>;
@group(0) @binding(0) var<storage> tokens: array<u32>;
@group(0) @binding(0) var<storage> candidates: array<Candidate>;
@group(0) @binding(1) var<storage, read_write> output: array<f32>;
@group(0) @binding(1) var<storage, read_write> output4: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> best: array<Candidate>;
@group(0) @binding(1) var<storage, read_write> sequence: array<u32>;
@group(0) @binding(2) var<storage> weight: array<f32>;
@group(0) @binding(2) var<storage> weight4: array<vec4f>;
@group(0) @binding(2) var<storage> keys: array<vec4f>;
@group(0) @binding(3) var<storage> bias: array<f32>;
@group(0) @binding(3) var<storage> values: array<vec4f>;
@group(0) @binding(4) var<storage> position: u32;   // of the first row in the sequence
@group(0) @binding(4) var<storage, read_write> cursor: u32;
@group(0) @binding(5) var<uniform> shard: Shard;
@group(0) @binding(5) var<uniform> sampling: Sampling;
@group(0) @binding(5) var<uniform> rows: u32;

// Looks up the tokens that are in this part of the embedding table.
@compute @workgroup_size(64)
fn embed(@builtin(global_invocation_id) id: vec3u) {
    let row = tokens[position + id.y] - shard.first;
    if row < shard.len {
        output[id.y * WIDTH + id.x] = weight[row * WIDTH + id.x];
    }
}

@compute @workgroup_size(64)
fn add_position(@builtin(global_invocation_id) id: vec3u) {
    output[id.y * WIDTH + id.x] += weight[(position + id.y) * WIDTH + id.x];
}

@compute @workgroup_size(64)
fn add_bias(@builtin(global_invocation_id) id: vec3u) {
    output[id.y * WIDTH + id.x] += bias[id.x];
}

@compute @workgroup_size(64)
fn add(@builtin(global_invocation_id) id: vec3u) {
    output[id.y * WIDTH + id.x] += input[id.y * WIDTH + id.x];
}

@compute @workgroup_size(64)
fn gelu(@builtin(global_invocation_id) id: vec3u) {
    let x = output[id.y * WIDTH + id.x];
    // Some drivers' tanh overflows long after it has reached ±1.
    let inner = clamp(0.7978845608 * (x + 0.044715 * x * x * x), -15.0, 15.0);
    output[id.y * WIDTH + id.x] = 0.5 * x * (1.0 + tanh(inner));
}

// Puts rows into the key or value cache.
@compute @workgroup_size(64)
fn append(@builtin(global_invocation_id) id: vec3u) {
    output[(position + id.y) * WIDTH + id.x] = input[id.y * WIDTH + id.x];
}

@compute @workgroup_size(1)
fn advance() {
    cursor += rows;
}

var<workgroup> products: array<f32, 64>;

// A workgroup for each output: the product of an input row and a row of weights.
@compute @workgroup_size(64)
fn matmul(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    var sum = 0.0;
    for (var step = 0u; step < WIDTH / 256u; step++) {
        let k = step * 64u + thread;
        sum += dot(weight4[group.x * (WIDTH / 4u) + k], input4[group.y * (WIDTH / 4u) + k]);
    }
    products[thread] = sum;
    workgroupBarrier();
    if thread == 0u {
        for (var k = 1u; k < 64u; k++) {
            sum += products[k];
        }
        output[group.y * OUTPUTS + group.x] = sum;
    }
}

var<workgroup> parts: array<f32, 256>;
var<workgroup> merged: array<f32, 16>;

// The sum of `value` over a workgroup of 256, or its maximum.
fn reduce(value: f32, thread: u32, maximum: bool) -> f32 {
    parts[thread] = value;
    workgroupBarrier();
    if thread < 16u {
        var some = value;
        for (var k = 1u; k < 16u; k++) {
            some = select(some + parts[k * 16u + thread], max(some, parts[k * 16u + thread]), maximum);
        }
        merged[thread] = some;
    }
    workgroupBarrier();
    var total = merged[0];
    for (var k = 1u; k < 16u; k++) {
        total = select(total + merged[k], max(total, merged[k]), maximum);
    }
    return total;
}

// A workgroup for each row.
@compute @workgroup_size(256)
fn layer_norm(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let row = group.y * WIDTH;
    var sum = 0.0;
    for (var step = 0u; step < WIDTH / 256u; step++) {
        sum += input[row + step * 256u + thread];
    }
    let mean = reduce(sum, thread, false) / f32(WIDTH);
    var squares = 0.0;
    for (var step = 0u; step < WIDTH / 256u; step++) {
        let centred = input[row + step * 256u + thread] - mean;
        squares += centred * centred;
    }
    let scale = inverseSqrt(reduce(squares, thread, false) / f32(WIDTH) + 1e-5);
    for (var step = 0u; step < WIDTH / 256u; step++) {
        let k = step * 256u + thread;
        output[row + k] = (input[row + k] - mean) * scale * weight[k] + bias[k];
    }
}

var<workgroup> scores: array<f32, CONTEXT>;
var<workgroup> mixed: array<vec4f, 256>;

// A workgroup for each head of each row: softmax(query · keys) · values, over the tokens so far.
@compute @workgroup_size(256)
fn attend(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let seen = min(position + group.y + 1u, CONTEXT);
    let stride = WIDTH / 4u;
    let head = group.x * (HEAD / 4u);
    var top = LOWEST;
    for (var token = thread; token < seen; token += 256u) {
        var score = 0.0;
        for (var k = 0u; k < HEAD / 4u; k++) {
            score += dot(input4[group.y * stride + head + k], keys[token * stride + head + k]);
        }
        scores[token] = score / sqrt(f32(HEAD));
        top = max(top, scores[token]);
    }
    top = reduce(top, thread, true);
    var total = 0.0;
    for (var token = thread; token < seen; token += 256u) {
        scores[token] = exp(scores[token] - top);
        total += scores[token];
    }
    total = reduce(total, thread, false);
    // Sixteen teams of sixteen threads share the tokens.
    var sum = vec4f();
    for (var token = thread / 16u; token < seen; token += 16u) {
        sum += scores[token] * values[token * stride + head + thread % 16u];
    }
    mixed[thread] = sum;
    workgroupBarrier();
    if thread < 16u {
        for (var team = 1u; team < 16u; team++) {
            sum += mixed[team * 16u + thread];
        }
        output4[group.y * stride + head + thread] = sum / total;
    }
}

fn hash(seed: u32) -> u32 {
    let x = (seed ^ (seed >> 16u)) * 0x7feb352du;
    let y = (x ^ (x >> 15u)) * 0x846ca68bu;
    return y ^ (y >> 16u);
}

// With Gumbel noise on the logits, the greatest is a sample from their softmax.
@compute @workgroup_size(64)
fn add_noise(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&output) {
        let chance = (f32(hash(hash(hash(sampling.seed) + position) + id.x) >> 12u) + 0.5) / 1048576.0;
        output[id.x] = input[id.x] - sampling.temperature * log(max(-log(chance), 1e-7));
    }
}

// The workgroup's greatest logit. Of equal ones, the first token wins.
fn winner(mine: Candidate, thread: u32) -> Candidate {
    let top = reduce(mine.logit, thread, true);
    return Candidate(top, u32(-reduce(select(LOWEST, -f32(mine.token), mine.logit == top), thread, true)));
}

// The best of every 256 logits.
@compute @workgroup_size(256)
fn shortlist(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let token = min(group.x * 256u + thread, arrayLength(&input) - 1u);
    let found = winner(Candidate(input[token], token), thread);
    if thread == 0u {
        best[group.x] = found;
    }
}

// Makes the best candidate the next token.
@compute @workgroup_size(256)
fn pick(@builtin(local_invocation_index) thread: u32) {
    let found = winner(candidates[min(thread, arrayLength(&candidates) - 1u)], thread);
    if thread == 0u {
        sequence[position + 1u] = found.token;
    }
}
