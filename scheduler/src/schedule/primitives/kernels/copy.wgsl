// Copies the items that are in use.

fn work(tile: u32) {
    let count = item_count();
    for (var i = 0u; i < ITEMS; i++) {
        let at = tile * TILE + i * THREADS + thread;
        if at < count {
            output[arguments.output_start + at] = input[arguments.input_start + at];
        }
    }
}
