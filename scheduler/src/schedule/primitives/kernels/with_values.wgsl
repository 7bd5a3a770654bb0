// Makes a sort move a value with each key.

const HAS_VALUES = true;

@group(0) @binding(4) var<storage> values: array<u32>;
@group(0) @binding(5) var<storage, read_write> new_values: array<u32>;

fn load_value(at: u32) -> u32 {
    return values[arguments.values_start + at];
}

fn store_value(at: u32, value: u32) {
    new_values[arguments.new_values_start + at] = value;
}
