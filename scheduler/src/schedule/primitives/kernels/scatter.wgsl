// The last step of a sort's pass. Each workgroup sorts a tile by digit, and stores each digit's keys where they belong.
//
// A team of TEAM threads takes consecutive keys, and ranks each among its own keys of that digit. `memory` starts as a
// table of the teams' counts: ROWS rows, with a word for each digit that has two counts of 16 bits. Later it holds the
// sorted tile, and behind that how far each digit's keys are to move.

@group(0) @binding(3) var<storage, read_write> output: array<u32>;
@group(0) @binding(6) var<storage> in_span: array<u32>;
@group(0) @binding(7) var<storage> spans: array<u32>;

// Where the tile's first key with this thread's digit belongs, given where that is within the tile.
fn destination(tile: u32, in_tile: u32) -> u32 {
    if arguments.most <= TILE {
        return in_tile;
    }
    let before = spans[(tile / arguments.span + 1u) * THREADS + thread] + in_span[tile * THREADS + thread];
    return workgroup_scan(spans[thread]).before + before;
}

fn work(tile: u32) {
    let count = item_count();
    if tile * TILE >= count {
        return;
    }
    let first = tile * TILE + thread / TEAM * TEAM * ITEMS + thread % TEAM;
    var keys: array<u32, ITEMS>;
    for (var i = 0u; i < ITEMS; i++) {
        // What fills up the last tile sorts last.
        keys[i] = select(decode(~0u), load(first + i * TEAM, count), first + i * TEAM < count);
    }
    var places: array<u32, ITEMS>;
    for (var i = 0u; i < ITEMS; i++) {
        places[i] = rank(digit(keys[i]));
    }

    // Each thread turns a digit's counts into the place of each team's first key with it.
    var column: array<u32, ROWS>;
    var with_digit = 0u;
    for (var row = 0u; row < ROWS; row++) {
        let counts = load_scratch(row * THREADS + thread);
        let low = counts & LOW_COUNT;
        column[row] = with_digit | ((with_digit + low) << 16u);
        with_digit += low + (counts >> 16u);
    }
    let in_tile = workgroup_scan(with_digit).before;
    let distance = destination(tile, in_tile) - in_tile;
    workgroupBarrier();
    for (var row = 0u; row < ROWS; row++) {
        store_scratch(row * THREADS + thread, column[row] + in_tile * 0x10001u);
    }
    workgroupBarrier();
    for (var i = 0u; i < ITEMS; i++) {
        places[i] += (load_scratch(team_word(digit(keys[i]))) >> team_shift()) & 0xffffu;
    }
    workgroupBarrier();

    store_scratch(TILE + thread, distance);
    for (var i = 0u; i < ITEMS; i++) {
        store_scratch(places[i], keys[i]);
    }
    var moved: array<u32, ITEMS>;
    for (var i = 0u; i < ITEMS; i++) {
        moved[i] = load_value(min(first + i * TEAM, count - 1u));
    }
    workgroupBarrier();
    let in_use = count - tile * TILE;
    var targets: array<u32, ITEMS>;
    for (var i = 0u; i < ITEMS; i++) {
        let at = i * THREADS + thread;
        let key = load_scratch(at);
        targets[i] = load_scratch(TILE + digit(key)) + at;
        if at < in_use {
            output[arguments.output_start + targets[i]] = key;
        }
    }
    if HAS_VALUES {
        workgroupBarrier();
        for (var i = 0u; i < ITEMS; i++) {
            store_scratch(places[i], moved[i]);
        }
        workgroupBarrier();
        for (var i = 0u; i < ITEMS; i++) {
            if i * THREADS + thread < in_use {
                store_value(targets[i], load_scratch(i * THREADS + thread));
            }
        }
    }
}
