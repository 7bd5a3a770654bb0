// Each workgroup stores the total of its span of tiles.

fn work(workgroup: u32) {
    let count = item_count();
    let span = span_of(workgroup, count);
    if workgroup > 0u && span.first >= span.end {
        return;
    }
    var total = arguments.identity;
    for (var tile = span.first; tile < span.end; tile++) {
        if COMMUTES {
            for (var i = 0u; i < ITEMS; i++) {
                total = combine(total, term(tile * TILE + i * THREADS + thread, count));
            }
        } else {
            total = combine(total, tile_total(tile, count));
        }
    }
    if COMMUTES {
        total = workgroup_scan(total).total;
    }
    if thread == 0u {
        output[arguments.output_start + workgroup] = select(decode(total), arguments.empty, count == 0u);
    }
}
