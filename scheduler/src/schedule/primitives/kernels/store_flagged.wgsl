// Makes a scan of flags move each flagged item to the place that it finds.

@group(0) @binding(4) var<storage> values: array<u32>;
@group(0) @binding(5) var<storage, read_write> kept: array<u32>;

fn store(at: u32, before: u32) {
    if encode(input[arguments.input_start + at]) != 0u {
        output[arguments.output_start + before] = values[arguments.values_start + at];
    }
}

fn store_total(total: u32) {
    kept[arguments.kept_start] = total;
}
