//! Launches of the scheduler's own kernels, in `builtin.wgsl`.

use std::sync::{Arc, LazyLock};

use kernelgraph_ir::Type;

use crate::{
    graph::{Amount, Argument, Coverage, LaidOut, Patch, Slice, Workgroups},
    schedule::work::{Call, Nodes, ROW_ALIGNMENT, row_of},
    shader::{KernelCode, KernelDef, Shader},
};

/// The words that each thread of `fill` and `copy_words` takes, and the threads in their workgroups.
const WORDS_PER_THREAD: u64 = 4;
const THREADS: u64 = 128;

static KERNELS: LazyLock<Vec<Arc<KernelCode>>> =
    LazyLock::new(|| kernels(include_str!("builtin.wgsl")));

/// The entry points of a module that the scheduler wrote.
pub fn kernels(source: &str) -> Vec<Arc<KernelCode>> {
    let shader =
        Arc::new(Shader::named("kernelgraph", source).expect("built-in kernels are valid"));
    shader
        .entry_points()
        .map(|(index, name)| KernelDef::new(name, shader.clone(), index).code().clone())
        .collect()
}

/// A launch of one of those, which has no loop.
pub fn launch(
    kernel: Arc<KernelCode>,
    workgroups: Workgroups,
    arguments: Box<[Argument]>,
    nodes: Nodes,
) -> Call {
    Call {
        kernel,
        workgroups,
        arguments,
        nodes,
        most_turns: Some(0),
        indirection: None,
        rewriting: None,
    }
}

fn call(
    name: &str,
    workgroups: Workgroups,
    arguments: LaidOut,
    slices: &[Slice],
    nodes: Nodes,
) -> Call {
    let kernel = KERNELS
        .iter()
        .find(|kernel| kernel.name == name)
        .expect("a built-in kernel's name")
        .clone();
    let most_turns = 8 + arguments.bytes.len() as u64 / 512;
    let slices = slices
        .iter()
        .map(|&slice| Argument::Slice(slice, Coverage::Partial));
    let arguments = [Argument::Value(Arc::new(arguments))].into_iter();
    Call {
        // Only the gate's loop can be longer than a word's bytes, and it takes a turn for 64 pairs of arguments.
        most_turns: Some(most_turns),
        ..launch(kernel, workgroups, arguments.chain(slices).collect(), nodes)
    }
}

pub fn words(words: &[u32]) -> LaidOut {
    LaidOut {
        bytes: bytemuck::cast_slice(words).into(),
        patches: Vec::new(),
    }
}

/// `slice`, begun early enough for any device to bind it, and the bytes that this put in front.
pub fn bindable(slice: Slice) -> (Slice, u32) {
    let lead = slice.start % ROW_ALIGNMENT;
    (
        Slice {
            start: slice.start - lead,
            ..slice
        },
        lead as u32,
    )
}

/// At least `workgroups`, in lines short enough for any device, and the workgroups in a line.
///
/// The kernels do not ask `num_workgroups`, which is 0 in an indirect launch on some Direct3D devices.
pub fn grid_of(workgroups: u64) -> (Workgroups, u32) {
    const WIDTH: u64 = 1 << 15;
    let lines = workgroups.div_ceil(WIDTH).max(1);
    let width = workgroups.div_ceil(lines) as u32;
    let grid = Workgroups::Direct([width, lines as u32, 1].map(Amount::Fixed));
    (grid, width)
}

/// A workgroup for each `share` words, and the words in a line.
fn grid_for(bytes: u64, share: u64) -> (Workgroups, u32) {
    let (grid, width) = grid_of(bytes.div_ceil(4 * share));
    (grid, width * share as u32)
}

/// Appends two words to `value`: a count, which follows its parameter if it has one, and what to divide it by.
pub fn push_amount(value: &mut LaidOut, amount: Amount) {
    let pair = match amount {
        Amount::Fixed(count) => [count, 1],
        Amount::Variable { count, divisor } => {
            value.patches.push(Patch {
                parameter: count,
                offset: value.bytes.len(),
                layout: Type::U32,
                fixed: 0,
            });
            [0, divisor]
        }
    };
    value.bytes.extend_from_slice(bytemuck::cast_slice(&pair));
}

/// Fills `table` with whether `flag` and `outer` are both set, then with `axes` if so, else with zeros.
pub(super) fn gate(flag: Slice, outer: Slice, axes: &[Amount], table: Slice, nodes: Nodes) -> Call {
    let ((flag, flag_lead), (outer, outer_lead)) = (bindable(flag), bindable(outer));
    let mut arguments = words(&[flag_lead / 4, outer_lead / 4]);
    for &axis in axes.iter().chain([&Amount::Fixed(0)]) {
        push_amount(&mut arguments, axis);
    }
    call("gate", row_of(1), arguments, &[flag, outer, table], nodes)
}

/// Copies `counts` to `checked`, or zeros if `outer` is set to 0. A count past `limit` goes to `report` instead.
pub(super) fn guard(
    counts: Slice,
    outer: Option<Slice>,
    limit: u32,
    checked: Slice,
    report: Slice,
) -> Call {
    let ((counts, counts_lead), (report, report_lead)) = (bindable(counts), bindable(report));
    // With no block around it, the first count will do as the flag: if that is 0, nothing runs anyway.
    let (outer, outer_lead) = outer.map_or((counts, counts_lead), bindable);
    let arguments = words(&[counts_lead / 4, outer_lead / 4, limit, report_lead / 4]);
    call(
        "guard",
        row_of(1),
        arguments,
        &[counts, outer, checked, report],
        Nodes::new(),
    )
}

/// Sets `report` to whether `flag` and `outer` are both set. If it `gathers`, a word that is set stays so.
pub(super) fn after_while(flag: Slice, outer: Slice, gathers: bool, report: Slice) -> Call {
    let [flag, outer, report] = [flag, outer, report].map(bindable);
    let arguments = words(&[flag.1 / 4, outer.1 / 4, gathers.into(), report.1 / 4]);
    let slices = [flag.0, outer.0, report.0];
    call("after_while", row_of(1), arguments, &slices, Nodes::new())
}

/// Counts a loop's turn in each of the checked mode's `records` that has no finding yet.
pub fn count_turn(records: Slice, record_words: u32) -> Call {
    let count = records.len() / 4 / u64::from(record_words);
    let (grid, line) = grid_for(4 * count, 64);
    let arguments = words(&[line, record_words]);
    call("count_turn", grid, arguments, &[records], Nodes::new())
}

/// The launches that start a loop's index at 0, and that give it to the loop's values on each turn.
///
/// Both bind the buffer of values from its start to the end of `counter`.
pub fn count_index(counter: Arc<LaidOut>, nodes: &Nodes) -> [Call; 2] {
    ["reset_index", "next_index"].map(|name| Call {
        arguments: [Argument::Value(counter.clone())].into(),
        most_turns: Some(1 + counter.bytes.len() as u64 / 256),
        ..call(name, row_of(1), LaidOut::default(), &[], nodes.clone())
    })
}

/// Whether a launch is one of those two. No other kernel writes a value.
pub fn counts_index(call: &Call) -> bool {
    matches!(call.arguments[..], [Argument::Value(_)]) && call.kernel.bindings[0].ty.is_writable()
}

/// Exchanges the words of two whole buffers.
pub fn swap_words(sides: [Slice; 2], nodes: Nodes) -> Call {
    let (grid, line) = grid_for(sides[0].len(), 64);
    call("swap_words", grid, words(&[line]), &sides, nodes)
}

/// Whether a launch only looks for something to report, and does none of the graph's work.
pub fn is_check(call: &Call) -> bool {
    call.nodes.is_empty()
        && matches!(
            call.kernel.name.as_str(),
            "guard" | "after_while" | "count_turn"
        )
}

pub fn fill(target: Slice, word: u32, nodes: Nodes) -> Call {
    let (bound, lead) = bindable(target);
    let (grid, line) = grid_for(target.len(), WORDS_PER_THREAD * THREADS);
    let arguments = words(&[line, lead / 4, target.len().div_ceil(4) as u32, word]);
    call("fill", grid, arguments, &[bound], nodes)
}

/// Copies whole words, as WebGPU's own copy does.
pub fn copy_words(from: Slice, to: Slice, nodes: Nodes) -> Call {
    let ((source, source_lead), (output, output_lead)) = (bindable(from), bindable(to));
    let (grid, line) = grid_for(to.len(), WORDS_PER_THREAD * THREADS);
    let count = to.len().div_ceil(4) as u32;
    let arguments = words(&[line, source_lead / 4, output_lead / 4, count]);
    call("copy_words", grid, arguments, &[source, output], nodes)
}

/// Rows of bytes that fill a slice, and the distance from one to the next.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub slice: Slice,
    pub pitch: u64,
}

/// Copies rows as long as the lesser pitch. The rest of the target's last word becomes zeros.
pub(super) fn copy_rows([from, to]: [Rows; 2], nodes: Nodes) -> Call {
    let ((source, source_lead), (output, output_lead)) = (bindable(from.slice), bindable(to.slice));
    let (grid, line) = grid_for(to.slice.len() + 3, 64);
    let arguments = words(&[
        line,
        source_lead,
        from.pitch as u32,
        output_lead,
        to.pitch as u32,
        to.slice.len().div_ceil(to.pitch) as u32,
    ]);
    call("copy_rows", grid, arguments, &[source, output], nodes)
}
