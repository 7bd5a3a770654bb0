// Ranks keys in teams that lie within a subgroup. A vote on each bit tells which of them have the same digit.

const LOW_COUNT = 0xffffu;

fn team_word(digit: u32) -> u32 {
    return thread / TEAM / 2u * THREADS + digit;
}

fn team_shift() -> u32 {
    return thread / TEAM % 2u * 16u;
}

fn rank(digit: u32) -> u32 {
    var alike = ~0u;
    for (var bit = 0u; bit < 8u; bit++) {
        let is_set = (digit & (1u << bit)) != 0u;
        let votes = subgroupBallot(is_set)[select(lane / 32u, 0u, MOST_LANES <= 32u)];
        alike &= select(~votes, votes, is_set);
    }
    let first_lane = select(lane - lane % TEAM, 0u, MOST_LANES == TEAM);
    alike = (alike >> (first_lane % 32u)) & (~0u >> (32u - TEAM));
    let earlier = countOneBits(alike & ((1u << (lane % TEAM)) - 1u));
    var counts = 0u;
    if earlier == 0u {
        counts = atomicAdd(&memory[team_word(digit)], countOneBits(alike) << team_shift());
    }
    // The subgroup must be together again, and another thread may add to the same word for the next key.
    workgroupBarrier();
    counts = subgroupShuffle(counts, first_lane + countTrailingZeros(alike));
    return ((counts >> team_shift()) & 0xffffu) + earlier;
}
