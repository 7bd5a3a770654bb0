//! The passes that lay a grid on threads, and those that join grids.

use expect_test::expect_file;

use super::{assert_valid, before_and_after, kernel, random_buffers, run};
use crate::{
    ArrayView, Bound, GridKernel, Kernel, Mapping,
    analysis::AccessMap,
    passes::{Producer, rebind, specialize},
    tiling::{ArrayFacts, Demands, Reaches, Step, TileBinding, TileSize, tile},
};

const ARRAYS: &str = "@ var<storage> x: array<u32>; @ var<storage, read_write> y: array<u32>;";
/// The words in each buffer.
const LEN: usize = 256;
const BOUND: Bound = Bound::Buffer(4 * LEN as u64, Vec::new());

/// A kernel as it is written, and its invocations in so many workgroups.
fn grid(declarations: &str, size: &str, workgroups: [u32; 3], body: &str) -> (Kernel, GridKernel) {
    let before = kernel(declarations, size, body);
    let specialized = specialize(&before, workgroups, &[BOUND; 2]).unwrap();
    let grid = GridKernel::new(&specialized, workgroups).unwrap();
    (before, grid.trimmed([1; 3]))
}

fn views(grid: &GridKernel) -> [Option<ArrayView>; 2] {
    [0, 1].map(|at| ArrayView::new(grid.binding(at), &BOUND))
}

/// Checks a mapping of one workgroup against the interpreter, and returns its snapshot.
#[track_caller]
fn mapped(declarations: &str, size: &str, body: &str, mapping: Mapping) -> String {
    let (before, grid) = grid(declarations, size, [1; 3], body);
    let view = mapping.view(&grid).unwrap();
    let after = mapping.build(&view).unwrap();
    assert_valid(&after);
    for seed in 0..4 {
        let buffers = random_buffers(seed, &[LEN; 2]);
        let found = run(&after, mapping.workgroups(view.extent), buffers.clone());
        assert_eq!(found, run(&before, [1; 3], buffers), "{after}");
    }
    before_and_after(&[&before], &after)
}

#[test]
fn a_short_loop_is_written_out_and_a_guard_that_the_grid_decides_goes() {
    let body = "if i >= 60u || i >= arrayLength(&y) { return; }
                var sum = 0u; for (var k = 0u; k < 3u; k++) { sum += x[i + k]; } y[i] = sum;";
    let text = mapped(ARRAYS, "64", body, Mapping::plain([20, 1, 1]));
    expect_file!["snapshots/specialize.txt"].assert_eq(&text);
}

#[test]
fn a_flat_index_is_cut_into_rows_and_its_axes_are_exchanged() {
    let mapping = Mapping {
        cuts: 1,
        first_axis: 1,
        ..Mapping::plain([4, 2, 1])
    };
    let text = mapped(
        ARRAYS,
        "128",
        "y[i % 16u * 8u + i / 16u] = x[i / 16u];",
        mapping,
    );
    expect_file!["snapshots/rows.txt"].assert_eq(&text);
}

#[test]
fn a_threads_invocations_share_their_loads() {
    let mapping = Mapping {
        parts: [1, 2, 1],
        ..Mapping::plain([32, 1, 1])
    };
    let body = "let at = id.y * 32u + i; y[at] = x[at] + x[at + 32u];";
    expect_file!["snapshots/coarsen.txt"].assert_eq(&mapped(ARRAYS, "32, 4", body, mapping));
}

const DOT: &str =
    "var sum = 1u; for (var k = 0u; k < 90u; k++) { sum += x[k] * (k + i); } y[i] = sum;";

#[test]
fn lanes_share_a_long_loop() {
    let mapping = Mapping {
        lanes: 4,
        ..Mapping::plain([2, 1, 1])
    };
    expect_file!["snapshots/split.txt"].assert_eq(&mapped(ARRAYS, "5", DOT, mapping));
}

#[test]
fn a_sum_is_split_however_it_is_written() {
    let mapping = Mapping {
        lanes: 4,
        ..Mapping::plain([2, 1, 1])
    };
    let body = |sum: &str| format!("var s = 0u; let row = i * 80u; {sum} y[i] += s;");
    for sum in [
        "for (var j = row; j < (i + 1u) * 80u; j++) { s += x[j]; }",
        "for (var j = 0u; j != 80u; j = 1u + j) { s += x[row + j]; }",
        "for (var j = 80u; j > 0u; j -= 2u) { s += x[row + j]; }",
        "var j = 0u; for (; j < 40u; j++) { s += x[row + j]; } for (j = 41u; j < 80u; j++) { s ^= x[j]; }",
    ] {
        mapped(ARRAYS, "3", &body(sum), mapping);
    }
    for sum in [
        // The two elements are one in some invocations.
        "for (var j = 0u; j < 80u; j++) { y[i] += x[j]; y[i + 8u * (i % 2u)] *= 3u; }",
        // The counter wraps on its way to the end, or steps over it.
        "for (var j = 4294967256u; j != 40u; j++) { s += x[j + 40u]; }",
        "for (var j = 0u; j != 81u; j += 2u) { s += x[j]; }",
        "for (var j = 81u; j > 0u; j -= 2u) { s += x[j]; }",
    ] {
        let (_, grid) = grid(ARRAYS, "3", [1; 3], &body(sum));
        assert!(mapping.build(&grid).is_none(), "{sum}");
    }
}

#[test]
fn what_every_thread_loads_is_staged() {
    let mapping = Mapping {
        staged_turns: 16,
        ..Mapping::plain([16, 1, 1])
    };
    expect_file!["snapshots/stage.txt"].assert_eq(&mapped(ARRAYS, "30", DOT, mapping));
}

#[test]
fn a_long_loop_takes_several_turns_at_once() {
    let mapping = Mapping {
        unroll: 4,
        ..Mapping::plain([8, 1, 1])
    };
    expect_file!["snapshots/unroll.txt"].assert_eq(&mapped(ARRAYS, "8", DOT, mapping));
}

#[test]
fn an_element_that_a_loop_updates_is_held_in_a_variable() {
    let body = "for (var k = 0u; k < 90u; k++) { y[2u * i] += x[k]; }";
    let text = mapped(ARRAYS, "8", body, Mapping::plain([8, 1, 1]));
    expect_file!["snapshots/promote.txt"].assert_eq(&text);
}

#[test]
fn atomics_are_gathered_unless_a_result_is_used() {
    let bins = "@ var<storage> x: array<u32>; @ var<storage, read_write> y: array<atomic<u32>, 8>;";
    let mapping = Mapping {
        private_atomics: true,
        ..Mapping::plain([16, 1, 1])
    };
    let text = mapped(bins, "40", "atomicAdd(&y[x[i] % 8u], i);", mapping);
    expect_file!["snapshots/privatize.txt"].assert_eq(&text);
    let (_, grid) = grid(
        bins,
        "40",
        [1; 3],
        "atomicAdd(&y[0], atomicAdd(&y[1], x[i]));",
    );
    assert!(mapping.build(&grid).is_none());
}

const STENCIL: &str = "y[i] = x[max(i, 1u) - 1u] + 3u * x[min(i + 1u, 255u)];";

/// What two launches leave, where the second reads what the first wrote.
fn in_turn(first: &Kernel, second: &Kernel, buffers: &[Vec<u8>]) -> Vec<u8> {
    let between = run(first, [4, 1, 1], buffers.to_vec()).remove(1);
    run(second, [4, 1, 1], vec![between, buffers[1].clone()]).remove(1)
}

#[test]
fn a_producer_is_computed_where_it_is_read() {
    let (first, producer) = grid(ARRAYS, "64", [4, 1, 1], "y[i] = x[i] * x[i];");
    let second = kernel(ARRAYS, "64", STENCIL);
    let view = views(&producer)[1].clone().unwrap();
    let producer = Producer::new(&producer, 1, &view).unwrap();
    let inlined = producer.inline_into(&second, [4, 1, 1], 0, &view).unwrap();
    let (after, positions) = rebind(&inlined, &["between", "y", "x", "between"]);
    assert_eq!(positions, [1, 2]);
    assert_valid(&after);
    let buffers = random_buffers(0, &[LEN; 2]);
    let found = run(
        &after,
        [4, 1, 1],
        vec![buffers[1].clone(), buffers[0].clone()],
    );
    assert_eq!(found[0], in_turn(&first, &second, &buffers));
    expect_file!["snapshots/inline.txt"].assert_eq(&before_and_after(&[&first, &second], &after));
}

#[test]
fn two_stencil_steps_share_a_tile_with_a_halo() {
    let (before, grid) = grid(ARRAYS, "64", [4, 1, 1], STENCIL);
    let (views, reaches) = (views(&grid), Reaches::default());
    let accesses = AccessMap::of(&grid.kernel, grid.extent, &views).unwrap();
    let arrays = [[Some(0), Some(1)], [Some(1), Some(2)]];
    let steps = arrays.each_ref().map(|arrays| Step {
        grid: &grid,
        padded: grid.extent,
        accesses: &accesses,
        reaches: &reaches,
        views: &views,
        arrays,
    });
    let facts = [true, false, true].map(|is_live| ArrayFacts {
        starts_as_zeros: false,
        is_live,
    });
    let size = TileSize {
        threads: 32,
        rounds: 1,
        halo: 2,
        code: 1000,
    };
    let tiling = Demands::of(&steps, &facts)
        .unwrap()
        .tiling(size, 1 << 14)
        .unwrap();
    assert!(
        tiling.tiles[0] > 8,
        "a halo leaves a tile fewer points of its own"
    );
    let (tiled, bindings) = tile(&steps, &[(0..2, 1)], &tiling);
    let array = |binding: &TileBinding| match *binding {
        TileBinding::Step(step, at) => arrays[step][at].unwrap(),
        TileBinding::Load(array) | TileBinding::Store(array) => array,
    };
    let keys = Vec::from_iter(bindings.iter().map(array));
    let (after, positions) = rebind(&tiled, &keys);
    assert_eq!(Vec::from_iter(positions.iter().map(|&at| keys[at])), [0, 2]);
    assert_valid(&after);
    let buffers = random_buffers(0, &[LEN; 2]);
    let found = run(&after, tiling.tiles, buffers.clone());
    assert_eq!(found[1], in_turn(&before, &before, &buffers));
    expect_file!["snapshots/tile.txt"].assert_eq(&before_and_after(&[&before], &after));
}
