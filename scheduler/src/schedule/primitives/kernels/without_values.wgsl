// Makes a sort move keys alone.

const HAS_VALUES = false;

fn load_value(at: u32) -> u32 {
    return 0u;
}

fn store_value(at: u32, value: u32) {}
