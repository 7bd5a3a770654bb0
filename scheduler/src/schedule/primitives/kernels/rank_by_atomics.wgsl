// Ranks keys in teams of 16, with no subgroups. The low half of a count's word tells which of them have that digit now.

const LOW_COUNT = 0u;

fn team_word(digit: u32) -> u32 {
    return thread / TEAM * THREADS + digit;
}

fn team_shift() -> u32 {
    return 16u;
}

fn rank(digit: u32) -> u32 {
    let own = 1u << (thread % TEAM);
    atomicAdd(&memory[team_word(digit)], 0x10000u + own);
    workgroupBarrier();
    let word = load_scratch(team_word(digit));
    workgroupBarrier();
    atomicSub(&memory[team_word(digit)], own);
    return (word >> 16u) - countOneBits((word & 0xffffu) >> (thread % TEAM));
}
