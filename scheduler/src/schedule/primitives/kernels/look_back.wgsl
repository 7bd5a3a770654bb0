// Gives a scan the total before each tile, from what other workgroups of the same launch publish.
//
// No workgroup relies on another to make progress: it polls a few times, and then works the missing total out itself.
// That is the idea of "Decoupled Fallback", by Smith, Levien and Owens.

// The tiles that are polled at once.
const WINDOW = 32u;

// What is known of a tile: nothing, its own total, or the total up to its end.
const MISSING = 0u;
const OWN = 1u;
const INCLUSIVE = 2u;

// The first word hands out tiles. From the third on, each tile has two.
@group(0) @binding(6) var<storage, read_write> totals: array<atomic<u32>>;

var<workgroup> greatest_so_far: atomic<u32>;
var<workgroup> broadcast: u32;

struct Polled { total: u32, state: u32 }

// Atomics order no other memory, so each word has half of a total under the state. The greater state stays.
fn publish(tile: u32, total: u32, state: u32) {
    if thread < 2u {
        atomicMax(&totals[2u * tile + 2u + thread], (state << 16u) | ((total >> (16u * thread)) & 0xffffu));
    }
}

fn poll(tile: u32) -> Polled {
    let low = atomicLoad(&totals[2u * tile + 2u]);
    let high = atomicLoad(&totals[2u * tile + 3u]);
    return Polled((high << 16u) | (low & 0xffffu), select(MISSING, low >> 16u, low >> 16u == high >> 16u));
}

// Tiles are taken in order, so that only those of workgroups that have started can be missing.
fn take_tile(workgroup: u32) -> u32 {
    if thread == 0u {
        broadcast = atomicAdd(&totals[0], 1u);
    }
    return workgroupUniformLoad(&broadcast);
}

fn workgroup_max(value: u32) -> u32 {
    if value != 0u {
        atomicMax(&greatest_so_far, value);
    }
    workgroupBarrier();
    if thread == 0u {
        broadcast = atomicExchange(&greatest_so_far, 0u);
    }
    return workgroupUniformLoad(&broadcast);
}

fn total_before(tile: u32, own: u32, count: u32) -> u32 {
    publish(tile, own, OWN);
    // The total from tile `end` up to this one.
    var before = arguments.identity;
    var end = tile;
    while end > 0u {
        var polled = Polled(arguments.identity, select(OWN, MISSING, thread < WINDOW && end + thread >= WINDOW));
        for (var i = 0u; i < max(POLLS, u32(end < tile)) && polled.state == MISSING; i++) {
            polled = poll(end + thread - WINDOW);
        }
        // The window is of use back to its last tile that is missing, or that ends the search.
        let last = workgroup_max(select(2u * thread + 2u + polled.state / INCLUSIVE, 0u, polled.state == OWN));
        let found = select(arguments.identity, polled.total, 2u * thread + 3u >= last && polled.state != MISSING);
        before = combine(workgroup_scan(found).total, before);
        if last % 2u == 1u {
            break;
        }
        end -= min(end, WINDOW - last / 2u);
        if last != 0u {
            end -= 1u;
            let total = tile_total(end, count);
            publish(end, total, OWN);
            before = combine(total, before);
        }
    }
    publish(tile, combine(before, own), INCLUSIVE);
    return before;
}
