// Makes a scan store what it finds.

fn store(at: u32, before: u32) {
    output[arguments.output_start + at] = before;
}

fn store_total(total: u32) {}
