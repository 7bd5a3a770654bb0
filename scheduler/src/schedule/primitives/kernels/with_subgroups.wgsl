// The entry point and the workgroup's scan, for subgroups of any size from LEAST_LANES to MOST_LANES.

const SCRATCH = THREADS / LEAST_LANES;

var<private> lane: u32;
var<private> lanes: u32;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_size) size: u32,
    @builtin(subgroup_invocation_id) position: u32,
) {
    lane = position;
    lanes = size;
    if LEAST_LANES == MOST_LANES {
        lanes = LEAST_LANES;
    }
    // Nothing says that subgroups follow `local_invocation_index`.
    thread = subgroup * lanes + lane;
    work(id.y * arguments.row + id.x);
}

fn workgroup_scan(value: u32) -> Scanned {
    // This brings each subgroup together after any branch, and frees the scratch from its last use.
    workgroupBarrier();
    var so_far = value;
    for (var step = 0u; step < countTrailingZeros(MOST_LANES); step++) {
        let earlier = subgroupShuffleUp(so_far, 1u << step);
        so_far = select(so_far, combine(earlier, so_far), lane >= 1u << step);
    }
    let previous = subgroupShuffleUp(so_far, 1u);
    if lane == lanes - 1u {
        store_scratch(thread / lanes, so_far);
    }
    workgroupBarrier();
    var before = arguments.identity;
    var total = arguments.identity;
    for (var subgroup = 0u; subgroup < THREADS / lanes; subgroup++) {
        before = select(before, total, subgroup == thread / lanes);
        total = combine(total, load_scratch(subgroup));
    }
    return Scanned(select(combine(before, previous), before, lane == 0u), total);
}
