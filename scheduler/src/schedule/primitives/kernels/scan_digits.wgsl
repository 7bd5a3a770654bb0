// The second step of a sort's pass. Each workgroup takes one digit, and turns each span's count of it into the count
// before that span. The digit's total goes in the first row.

@group(0) @binding(4) var<storage, read_write> spans: array<u32>;

const EACH = MOST_SPANS / THREADS;

fn work(digit: u32) {
    let count = divide_up(divide_up(item_count(), TILE), arguments.span);
    var counts: array<u32, EACH>;
    var own = 0u;
    for (var i = 0u; i < EACH; i++) {
        let span = thread * EACH + i;
        if span < count {
            counts[i] = spans[(span + 1u) * THREADS + digit];
        }
    }
    for (var i = 0u; i < EACH; i++) {
        own += counts[i];
    }
    let scanned = workgroup_scan(own);
    var before = scanned.before;
    for (var i = 0u; i < EACH; i++) {
        let span = thread * EACH + i;
        if span < count {
            spans[(span + 1u) * THREADS + digit] = before;
        }
        before += counts[i];
    }
    if thread == 0u {
        spans[digit] = scanned.total;
    }
}
