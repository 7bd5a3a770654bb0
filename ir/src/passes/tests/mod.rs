//! Each pass has a snapshot, and must leave what the interpreter computes as it was.

mod bake;
mod batch;
mod depth;
mod fuse;
mod recipes;
mod restructure;
mod simplify;

use std::fmt::Write;

use rand::{Rng, SeedableRng, rngs::SmallRng};

use crate::{Argument, InterpretOptions, Kernel, Target, interpret, legalize, print, testing};

/// A kernel that can use `id`, `i`, `group`, `thread` and `groups`. Each `@` starts the next binding.
#[track_caller]
fn kernel(declarations: &str, size: &str, body: &str) -> Kernel {
    let mut parts = declarations.split("@ ");
    let mut source = String::from(parts.next().unwrap());
    for (index, part) in parts.enumerate() {
        write!(source, "@group(0) @binding({index}) {part}").unwrap();
    }
    testing::kernel(&format!(
        "{source}
         @compute @workgroup_size({size})
         fn main(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u,
                 @builtin(local_invocation_index) thread: u32, @builtin(num_workgroups) groups: vec3u) {{
             let i = id.x; {body}
         }}"
    ))
}

/// Buffers of so many random words. Half of the words are small, so that branches go both ways.
fn random_buffers(seed: u64, lengths: &[usize]) -> Vec<Vec<u8>> {
    let mut random = SmallRng::seed_from_u64(seed);
    let mut word = |_| {
        let most = if random.random() { 7 } else { u32::MAX };
        random.random_range(0..=most).to_le_bytes()
    };
    let buffers = lengths
        .iter()
        .map(|&len| (0..len).flat_map(&mut word).collect());
    buffers.collect()
}

/// All of one buffer.
fn whole(buffers: &[Vec<u8>], memory: usize) -> Argument {
    let range = 0..buffers[memory].len() as u64;
    Argument::Buffer { memory, range }
}

/// What a launch leaves in the buffers, when they are bound in order.
#[track_caller]
fn run(kernel: &Kernel, workgroups: [u32; 3], mut buffers: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    let arguments: Vec<_> = (0..kernel.bindings.len())
        .map(|at| whole(&buffers, at))
        .collect();
    let options = InterpretOptions::default();
    interpret(kernel, workgroups, &arguments, &mut buffers, options).unwrap();
    buffers
}

/// Checks that what is printed for a native device is WGSL that naga accepts.
#[track_caller]
fn assert_valid(kernel: &Kernel) {
    use naga::valid::{Capabilities, ValidationFlags, Validator};
    let target = Target::default();
    let source = print(&legalize(kernel, target).unwrap(), target).source;
    let module = naga::front::wgsl::parse_str(&source);
    let module = module.unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
    let verdict = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module);
    verdict.unwrap_or_else(|error| panic!("{}", error.emit_to_string(&source)));
}

fn before_and_after(before: &[&Kernel], after: &Kernel) -> String {
    let before: Vec<_> = before.iter().map(ToString::to_string).collect();
    format!("{}\n// becomes\n\n{after}", before.join("\n// and\n\n"))
}
