// Gives a scan the total before each tile, from what other workgroups of the same launch publish.
//
// No workgroup relies on another to make progress: it polls a few times, and then works the missing total out itself.
// That is the idea of "Decoupled Fallback", by Smith, Levien and Owens. Here totals form a tree of tiles and of groups
// of tiles, and not a chain, so a workgroup polls for all that it needs at once.

// The first word hands out tiles. Then come two words for each tile, and two for each group of THREADS tiles.
@group(0) @binding(6) var<storage, read_write> totals: array<atomic<u32>>;

var<workgroup> greatest_so_far: atomic<u32>;
var<workgroup> broadcast: u32;

struct Polled { total: u32, is_known: bool }

// Atomics order no other memory, so each word says by itself that it is set.
fn publish(slot: u32, total: u32) {
    atomicStore(&totals[2u * slot + 2u], total | 1u);
    atomicStore(&totals[2u * slot + 3u], (total & 1u) | 2u);
}

fn poll(slot: u32) -> Polled {
    let high = atomicLoad(&totals[2u * slot + 2u]);
    let low = atomicLoad(&totals[2u * slot + 3u]);
    return Polled((high & ~1u) | (low & 1u), min(high, low) != 0u);
}

// Tiles are taken in order, so that only those of workgroups that have started can be missing.
fn take_tile(workgroup: u32) -> u32 {
    if thread == 0u {
        broadcast = atomicAdd(&totals[0], 1u);
    }
    return workgroupUniformLoad(&broadcast);
}

// The first thread whose total is not known, or THREADS if there is none.
fn first_missing(polled: Polled) -> u32 {
    if !polled.is_known {
        atomicMax(&greatest_so_far, THREADS - thread);
    }
    workgroupBarrier();
    if thread == 0u {
        broadcast = THREADS - atomicExchange(&greatest_so_far, 0u);
    }
    return workgroupUniformLoad(&broadcast);
}

// Takes a total that the workgroup has worked out for one thread's slot. The others may have arrived in that time.
fn catch_up(polled: Polled, slot: u32, is_found: bool, total: u32) -> Polled {
    if is_found {
        publish(slot, total);
        return Polled(total, true);
    }
    if polled.is_known {
        return polled;
    }
    return poll(slot);
}

// The total of a group's first `tiles` tiles.
fn group_total(group: u32, tiles: u32, count: u32) -> u32 {
    let slot = group * THREADS + thread;
    var polled = Polled(arguments.identity, thread >= tiles);
    for (var i = 0u; i < POLLS && !polled.is_known; i++) {
        polled = poll(slot);
    }
    loop {
        let missing = first_missing(polled);
        if missing == THREADS {
            break;
        }
        polled = catch_up(polled, slot, thread == missing, tile_total(group * THREADS + missing, count));
    }
    return workgroup_scan(polled.total).total;
}

fn total_before(tile: u32, own: u32, count: u32) -> u32 {
    if thread == 0u {
        publish(tile, own);
    }
    let groups = tile / THREADS;
    let in_group = group_total(groups, tile % THREADS, count);
    var before = arguments.identity;
    for (var first = 0u; first < groups; first += THREADS) {
        let slot = divide_up(count, TILE) + first + thread;
        var polled = Polled(arguments.identity, true);
        if first + thread < groups {
            polled = poll(slot);
        }
        // A group's total is published by whoever first needs it.
        loop {
            let missing = first_missing(polled);
            if missing == THREADS {
                break;
            }
            polled = catch_up(polled, slot, thread == missing, group_total(first + missing, THREADS, count));
        }
        before = combine(before, workgroup_scan(polled.total).total);
    }
    return combine(before, in_group);
}
