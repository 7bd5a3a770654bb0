// The scheduler's own kernels. Offsets are from the start of the binding.

struct Gate { flag: u32, outer: u32, axes: array<vec2u> }
struct Guard { counts: u32, outer: u32, limit: u32, report: u32 }
struct AfterWhile { flag: u32, outer: u32, gathers: u32, report: u32 }
struct Turn { line: u32, record_words: u32 }
struct Fill { line: u32, start: u32, words: u32, word: u32 }
struct Copy { line: u32, source: u32, output: u32, words: u32 }
struct Rows { line: u32, source: u32, source_pitch: u32, output: u32, output_pitch: u32, rows: u32 }

@group(0) @binding(0) var<storage> gate_args: Gate;
@group(0) @binding(0) var<uniform> guard_args: Guard;
@group(0) @binding(0) var<uniform> while_args: AfterWhile;
@group(0) @binding(0) var<uniform> turn_args: Turn;
@group(0) @binding(0) var<uniform> fill_args: Fill;
@group(0) @binding(0) var<uniform> copy_args: Copy;
@group(0) @binding(0) var<uniform> rows_args: Rows;
@group(0) @binding(0) var<uniform> line: u32;
@group(0) @binding(1) var<storage> source: array<u32>;
@group(0) @binding(2) var<storage> outer: array<u32>;
@group(0) @binding(3) var<storage, read_write> output: array<u32>;
@group(0) @binding(4) var<storage, read_write> report: array<u32>;
@group(0) @binding(4) var<storage, read_write> other: array<u32>;

// Writes whether a block is on, then its launches' workgroup counts: zeros when it is off.
@compute @workgroup_size(64)
fn gate(@builtin(local_invocation_index) thread: u32) {
    let on = source[gate_args.flag] != 0u && outer[gate_args.outer] != 0u;
    if thread == 0u {
        output[0] = u32(on);
    }
    for (var i = thread; i + 1u < arrayLength(&output); i += 64u) {
        let count = gate_args.axes[i].x;
        let divisor = gate_args.axes[i].y;
        output[i + 1u] = select(0u, count / divisor + u32(count % divisor != 0u), on);
    }
}

// Passes a user's indirect counts on, unless the block is off or a count is past the device's limit.
@compute @workgroup_size(1)
fn guard() {
    let at = guard_args.counts;
    let counts = vec3(source[at], source[at + 1u], source[at + 2u]);
    let on = outer[guard_args.outer] != 0u && all(counts != vec3(0u));
    let largest = max(counts.x, max(counts.y, counts.z));
    if on && largest > guard_args.limit {
        report[guard_args.report] = largest;
    }
    for (var axis = 0u; axis < 3u; axis++) {
        output[axis] = select(0u, counts[axis], on && largest <= guard_args.limit);
    }
}

// Reports a `while` whose flag is still set, unless the block around it is off.
@compute @workgroup_size(1)
fn after_while() {
    let exhausted = source[while_args.flag] != 0u && outer[while_args.outer] != 0u;
    if exhausted || while_args.gathers == 0u {
        report[while_args.report] = u32(exhausted);
    }
}

// A record's first word counts its findings, and its second stops at the turn of the first.
@compute @workgroup_size(64)
fn count_turn(@builtin(global_invocation_id) id: vec3u) {
    let at = (id.y * turn_args.line + id.x) * turn_args.record_words;
    if at < arrayLength(&report) && report[at] == 0u {
        report[at + 1u]++;
    }
}

// The four words that a thread takes. Neighbouring threads take neighbouring words.
fn four_words(group: vec3u, thread: u32, line: u32) -> vec4u {
    return group.y * line + group.x * 512u + thread + vec4(0u, 128u, 256u, 384u);
}

@compute @workgroup_size(128)
fn fill(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let args = fill_args;
    let i = four_words(group, thread, args.line);
    if i.x < args.words { output[args.start + i.x] = args.word; }
    if i.y < args.words { output[args.start + i.y] = args.word; }
    if i.z < args.words { output[args.start + i.z] = args.word; }
    if i.w < args.words { output[args.start + i.w] = args.word; }
}

// All four loads start before the first store, to keep the memory busy.
@compute @workgroup_size(128)
fn copy_words(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let args = copy_args;
    let i = four_words(group, thread, args.line);
    let at = args.source + min(i, vec4(args.words - 1u));
    let words = vec4(source[at.x], source[at.y], source[at.z], source[at.w]);
    if i.x < args.words { output[args.output + i.x] = words.x; }
    if i.y < args.words { output[args.output + i.y] = words.y; }
    if i.z < args.words { output[args.output + i.z] = words.z; }
    if i.w < args.words { output[args.output + i.w] = words.w; }
}

// Copies rows of bytes from one pitch to another. Each thread makes one word of the output.
@compute @workgroup_size(64)
fn copy_rows(@builtin(global_invocation_id) id: vec3u) {
    let args = rows_args;
    let i = args.output / 4u + id.y * args.line + id.x;
    if i >= arrayLength(&output) {
        return;
    }
    // Bytes before the first row stay. Those after the last are the buffer's padding, or are written next.
    var word = select(0u, extractBits(output[i], 0u, args.output % 4u * 8u), i == args.output / 4u);
    for (var byte = 0u; byte < 4u; byte++) {
        let at = i * 4u + byte - args.output;
        let row = at / args.output_pitch;
        let column = at % args.output_pitch;
        if i * 4u + byte >= args.output && row < args.rows && column < args.source_pitch {
            let origin = args.source + row * args.source_pitch + column;
            word = insertBits(word, source[origin / 4u] >> (origin % 4u * 8u), byte * 8u, 8u);
        }
    }
    output[i] = word;
}

@compute @workgroup_size(64)
fn swap_words(@builtin(global_invocation_id) id: vec3u) {
    let at = id.y * line + id.x;
    if at < arrayLength(&output) {
        let word = output[at];
        output[at] = other[at];
        other[at] = word;
    }
}

// `output` holds the values. It ends with the places of a loop's index in them, the next index, and how many places
// there are. A place is twice the number of a word, and one more if that is a float.
@compute @workgroup_size(1)
fn reset_index() {
    output[arrayLength(&output) - 2u] = 0u;
}

@compute @workgroup_size(64)
fn next_index(@builtin(local_invocation_index) thread: u32) {
    let counter = arrayLength(&output) - 2u;
    let index = output[counter];
    for (var i = thread; i < output[counter + 1u]; i += 64u) {
        let place = output[counter - 1u - i];
        output[place / 2u] = select(index, bitcast<u32>(f32(index)), place % 2u == 1u);
    }
    storageBarrier();
    if thread == 0u {
        output[counter] = index + 1u;
    }
}
