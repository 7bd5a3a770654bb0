// Each workgroup finds, for each item of a tile, what all the items before it come to.

// Neighbouring threads load and store neighbouring items, and in between each thread has a row of its own. ITEMS is odd,
// so the rows start in different banks.
var<workgroup> items: array<u32, TILE>;

fn work(workgroup: u32) {
    let count = item_count();
    if workgroup > 0u && workgroup * TILE >= count {
        return;
    }
    let tile = take_tile(workgroup);
    let first = tile * TILE;
    for (var i = 0u; i < ITEMS; i++) {
        items[i * THREADS + thread] = term(first + i * THREADS + thread, count);
    }
    workgroupBarrier();
    var own = items[thread * ITEMS];
    for (var i = 1u; i < ITEMS; i++) {
        own = combine(own, items[thread * ITEMS + i]);
    }
    let scanned = workgroup_scan(own);
    let before_tile = total_before(tile, scanned.total, count);
    var before = combine(before_tile, scanned.before);
    for (var i = 0u; i < ITEMS; i++) {
        let item = items[thread * ITEMS + i];
        items[thread * ITEMS + i] = before;
        before = combine(before, item);
    }
    workgroupBarrier();
    for (var i = 0u; i < ITEMS; i++) {
        let at = first + i * THREADS + thread;
        if at < count {
            store(at, items[i * THREADS + thread]);
        }
    }
    if thread == 0u && count - first <= TILE {
        store_total(combine(before_tile, scanned.total));
    }
}
