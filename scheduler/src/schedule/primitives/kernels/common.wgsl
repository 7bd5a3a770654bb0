// What every kernel of a primitive has. Items of any type are moved as `u32`s. A workgroup takes a tile of them at a time.

const THREADS = 256u;
const TILE = THREADS * ITEMS;

struct Arguments {
    // The workgroups in a row of the grid.
    row: u32,
    // The most items in use, and how many of those each item of this launch stands for.
    most: u32,
    divisor: u32,
    // The tiles that a workgroup takes in a row.
    span: u32,
    // What changes no total, and what no items come to.
    identity: u32,
    empty: u32,
    // Which bits of a key are its digit.
    shift: u32,
    mask: u32,
    // The bins of a histogram.
    bins: u32,
    // A binding must start at a multiple of 256 bytes, so these are the words before each one's own.
    counter_start: u32,
    input_start: u32,
    output_start: u32,
    values_start: u32,
    new_values_start: u32,
    kept_start: u32,
}

@group(0) @binding(0) var<uniform> arguments: Arguments;
@group(0) @binding(1) var<storage> counter: array<u32>;
@group(0) @binding(2) var<storage> input: array<u32>;

// The thread's index in its workgroup.
var<private> thread: u32;

// What the threads before this one come to, and what all do.
struct Scanned { before: u32, total: u32 }

// The tiles from `first` up to `end`.
struct Span { first: u32, end: u32 }

fn divide_up(a: u32, b: u32) -> u32 {
    return a / b + u32(a % b != 0u);
}

fn item_count() -> u32 {
    return divide_up(min(counter[arguments.counter_start], arguments.most), arguments.divisor);
}

fn span_of(workgroup: u32, count: u32) -> Span {
    let first = workgroup * arguments.span;
    return Span(first, min(first + arguments.span, divide_up(count, TILE)));
}

// Past the end it loads the last item. With no branch, all of a thread's loads can be under way at once.
fn load(at: u32, count: u32) -> u32 {
    return input[arguments.input_start + min(at, max(count, 1u) - 1u)];
}
