//! What the optimiser makes of whole graphs, on a device with no more than WebGPU guarantees.

use kernelgraph_ir::tiling::TileSize;

use crate::{
    Buffer, Feature, Format, Graph, Kernel, Lifetime, Op, TextureShape,
    device_facts::DeviceFacts,
    graph::Amount,
    schedule::{
        Schedule, ScheduleOptions, Step,
        tuning::{Choice, Recipe, Tuned},
    },
};

const THREADS: u32 = 4096;

fn kernel(graph: &mut Graph, body: &str) -> Kernel {
    let source = format!(
        "@group(0) @binding(0) var<storage> a: array<u32>;
         @group(0) @binding(1) var<storage> b: array<u32>;
         @group(0) @binding(2) var<storage, read_write> o: array<u32>;
         @group(0) @binding(3) var<uniform> k: u32;
         @compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) {{ let i = id.x; {body} }}"
    );
    graph.module(&source).unwrap().kernel("main").unwrap()
}

/// Lanes of two persistent buffers that swap roles. Each also reads the lane `across` from it.
fn lanes(body: &str, [lanes, steps, across]: [usize; 3], options: &ScheduleOptions) -> Schedule {
    let mut graph = Graph::new();
    let step = kernel(&mut graph, body);
    let buffers: Vec<Buffer<u32>> = (0..2 * lanes)
        .map(|at| graph.buffer_from(&format!("x{at}"), &[0; THREADS as usize]))
        .collect();
    let buffer = |lane: usize, turn: usize| buffers[2 * (lane % lanes) + turn % 2];
    for (turn, lane) in (0..steps).flat_map(|turn| (0..lanes).map(move |lane| (turn, lane))) {
        let op = step
            .threads(THREADS)
            .bind("a", buffer(lane, turn))
            .bind("b", buffer(lane + across, turn));
        graph
            .add(op.bind("o", buffer(lane, turn + 1)).bind("k", 2000))
            .unwrap();
    }
    let outputs: Vec<_> = (0..lanes).map(|lane| buffer(lane, steps)).collect();
    Schedule::new(
        &graph.plan(outputs).unwrap(),
        &DeviceFacts::default(),
        options,
    )
    .unwrap()
}

fn dispatches(schedule: &Schedule) -> usize {
    schedule
        .initial_form()
        .steps
        .iter()
        .map(|step| {
            if let Step::Pass {
                dispatches: pass, ..
            } = step
            {
                pass.len()
            } else {
                0
            }
        })
        .sum()
}

const LIGHT: &str = "o[i] = a[i] + b[i];";
const HEAVY: &str =
    "var v = a[i] + b[i]; for (var n = 0u; n < k; n++) { v = v * 3u + n; } o[i] = v;";

#[test]
fn lanes_take_few_dispatches_and_one_small_kernel() {
    let cases = [
        (LIGHT, [1, 1024, 0], 1),
        (LIGHT, [32, 32, 0], 1),
        // Fusing these writes out two steps of every lane, which only many steps repay.
        (LIGHT, [32, 32, 1], 32),
        (LIGHT, [32, 100, 1], 1),
        (LIGHT, [500, 8, 1], 8),
        (HEAVY, [32, 32, 0], 1),
        (HEAVY, [32, 64, 0], 2),
        // Fusing these would run the lanes in turn.
        (HEAVY, [32, 32, 1], 32),
    ];
    for (body, shape, expected) in cases {
        let schedule = lanes(body, shape, &ScheduleOptions::default());
        assert_eq!(
            (dispatches(&schedule), schedule.pipelines.len()),
            (expected, 1),
            "{shape:?}"
        );
        assert!(
            schedule.pipelines[0].code.source.len() < 64 << 10 && schedule.pipelines[0].loops_end,
            "{shape:?}"
        );
    }
}

/// The dispatches, with tiles of so many threads wherever they can be.
fn tiled_dispatches(graph: &Graph, output: Buffer<u32>, threads: u32) -> usize {
    let size = TileSize {
        threads,
        rounds: 1,
        halo: 2,
        code: 3000,
    };
    let tuned = Tuned {
        recipe: Recipe::DEFAULT.everywhere(graph.data(), || Choice::Tiles(Some(size))),
        measurements: Vec::new(),
    };
    let options = ScheduleOptions {
        tuned: Some(tuned.into()),
        ..Default::default()
    };
    let plan = graph.plan(output).unwrap();
    dispatches(&Schedule::new(&plan, &DeviceFacts::default(), &options).unwrap())
}

#[test]
fn tiles_make_no_dispatch_that_a_watchdog_would_stop() {
    let with_turns = |turns: u32| {
        let mut graph = Graph::new();
        let body =
            "var v = a[i] + a[i ^ 1u]; for (var n = 0u; n < k; n++) { v = v * v + n; } o[i] = v;";
        let (step, len) = (kernel(&mut graph, body), 1_u32 << 22);
        let sides = ["even", "odd"].map(|name| graph.buffer::<u32>(name, len as usize));
        for turn in 0..4 {
            let op = step
                .threads(len)
                .bind("a", sides[turn % 2])
                .bind("k", turns);
            graph.add(op.bind("o", sides[1 - turn % 2])).unwrap();
        }
        tiled_dispatches(&graph, sides[0], 256)
    };
    assert_eq!([100, 8000].map(with_turns), [1, 4]);
}

#[test]
fn tiles_stay_within_the_limit_on_workgroups() {
    let mut graph = Graph::new();
    let source = "@group(0) @binding(0) var<storage> a: array<u32>;
        @group(0) @binding(1) var<storage, read_write> o: array<u32>;
        @compute @workgroup_size(32, 8) fn main(@builtin(global_invocation_id) id: vec3u) {
            o[id.y * 32u + id.x] = a[id.y * 32u + id.x] + a[id.y * 32u + 31u - id.x];
        }";
    let step = graph.module(source).unwrap().kernel("main").unwrap();
    let sides = ["even", "odd"].map(|name| graph.buffer::<u32>(name, 32 * 66_000));
    for turn in 0..2 {
        let op = step.threads([32, 66_000]).bind("a", sides[turn]);
        graph.add(op.bind("o", sides[1 - turn])).unwrap();
    }
    let with_threads = |threads| tiled_dispatches(&graph, sides[0], threads);
    assert_eq!([32, 64].map(with_threads), [2, 1]);
}

#[test]
fn a_few_long_kernels_are_not_written_out_again_and_again() {
    let mut graph = Graph::new();
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> o: array<u32>;
         var<workgroup> seen: atomic<u32>;
         @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {{ {} }}",
        "for (var n = 0u; n < 8u; n++) { o[i] += atomicAdd(&seen, n); workgroupBarrier(); }"
            .repeat(3)
    );
    let step = graph.module(&source).unwrap().kernel("main").unwrap();
    let x = graph.buffer::<u32>("x", 64);
    // Workgroup memory keeps them out of a loop, so each would be a copy to compile.
    (0..6).for_each(|_| _ = graph.add(step.workgroups(1).bind("o", x)).unwrap());
    let plan = graph.plan(x).unwrap();
    let schedule = Schedule::new(&plan, &DeviceFacts::default(), &Default::default()).unwrap();
    assert_eq!(dispatches(&schedule), 6);
}

#[test]
fn a_software_device_batches_only_short_launches() {
    let mut graph = Graph::new();
    let fill = kernel(&mut graph, "o[i] = i;");
    let outputs: Vec<_> = (0..8)
        .map(|at| graph.buffer::<u32>(&format!("x{at}"), THREADS as usize))
        .collect();
    for (&o, threads) in outputs.iter().zip([THREADS, 256].into_iter().cycle()) {
        graph.add(fill.threads(threads).bind("o", o)).unwrap();
    }
    let plan = graph.plan(outputs).unwrap();
    for (software, expected) in [(false, 1), (true, 5)] {
        let device = DeviceFacts {
            software,
            ..Default::default()
        };
        let schedule = Schedule::new(&plan, &device, &Default::default()).unwrap();
        assert_eq!(dispatches(&schedule), expected);
    }
}

#[test]
fn a_shared_state_is_never_packed() {
    let schedule = lanes(
        LIGHT,
        [32, 32, 0],
        &ScheduleOptions {
            shared_state: true,
            ..Default::default()
        },
    );
    assert!(
        schedule
            .memory
            .allocations
            .iter()
            .all(|allocation| allocation.residents.len() == 1)
    );
    assert_eq!(dispatches(&schedule), 64 / 8);
}

#[test]
fn a_loop_that_may_not_end_keeps_its_guard() {
    let schedule = lanes(
        "var v = a[i]; while v != b[i] { v += 2u; } o[i] = v;",
        [4, 1, 0],
        &ScheduleOptions::default(),
    );
    assert!(matches!(&schedule.pipelines[..], [only] if !only.loops_end));
}

#[test]
fn a_loop_that_may_be_cut_short_needs_a_buffer_for_its_report() {
    let mut graph = Graph::new();
    let search = kernel(&mut graph, "while a[o[i]] != b[i] { o[i]++; }");
    let [a, b, o] = ["a", "b", "o"].map(|name| graph.buffer::<u32>(name, 64));
    let op = search.threads(64).bind("a", a).bind("b", b).bind("o", o);
    graph.add(op).unwrap();
    let schedule = |buffers| {
        let mut device = DeviceFacts {
            name: "llvmpipe".to_owned(),
            software: true,
            ..Default::default()
        };
        device.limits.max_storage_buffers = buffers;
        Schedule::new(&graph.plan(o).unwrap(), &device, &Default::default())
    };
    assert_eq!(schedule(4).unwrap().watched_loops.len(), 1);
    let refusal = schedule(3).unwrap_err().to_string();
    assert!(refusal.contains("65535 turns"), "{refusal}");
}

#[test]
fn a_proved_write_prunes_the_one_before_and_needs_no_zeroing() {
    for (body, proved) in [
        ("if i < arrayLength(&o) { o[i] = 1u; }", true),
        ("if i % 2u == 0u { o[i] = 1u; }", false),
    ] {
        let mut graph = Graph::new();
        let (fill, x) = (kernel(&mut graph, body), graph.buffer::<u32>("x", 1000));
        (0..2).for_each(|_| _ = graph.add(fill.threads(1000).bind("o", x)).unwrap());
        let plan = graph.plan(x).unwrap();
        let schedule =
            Schedule::new(&plan, &DeviceFacts::default(), &ScheduleOptions::default()).unwrap();
        assert_eq!(plan.pruned().count(), usize::from(proved));
        assert_eq!(
            matches!(schedule.initial_form().steps[0], Step::Clear(..)),
            !proved
        );
    }
}

#[test]
fn a_graph_with_no_pattern_stays_within_the_budget() {
    use rand::{Rng, SeedableRng, rngs::SmallRng};
    let (mut graph, mut rng) = (Graph::new(), SmallRng::seed_from_u64(1));
    let kernels = [LIGHT, "o[i] = a[i] ^ b[4095u - i];", "o[i] += a[i];"]
        .map(|body| kernel(&mut graph, body));
    let mut buffers = vec![graph.buffer_from("x", &[0_u32; THREADS as usize])];
    for node in 0..5000 {
        let [a, b] =
            [(); 2].map(|()| buffers[buffers.len() - rng.random_range(1..=buffers.len().min(6))]);
        buffers.push(graph.buffer(&format!("t{node}"), THREADS as usize));
        graph
            .add(
                kernels[rng.random_range(0..3)]
                    .threads(THREADS)
                    .bind("a", a)
                    .bind("b", b)
                    .bind("o", buffers[node + 1])
                    .keep(),
            )
            .unwrap();
    }
    let schedule = Schedule::new(
        &graph.plan(buffers[5000]).unwrap(),
        &DeviceFacts::default(),
        &ScheduleOptions::default(),
    )
    .unwrap();
    assert!(
        schedule.pipelines.len() <= 240 && dispatches(&schedule) < 4500,
        "{} {}",
        schedule.pipelines.len(),
        dispatches(&schedule)
    );
    assert!(!schedule.rewrites().to_string().contains("did not validate"));
}

#[test]
fn a_texture_that_is_written_whole_needs_no_zeroing() {
    for (threads, guard, proved) in [
        ([30, 20], "", true),
        ([30, 16], "", false),
        ([30, 20], "if id.x == 3u { return; }", false),
        (
            [30, 20],
            "if any(id.xy >= textureDimensions(image)) { return; }",
            true,
        ),
    ] {
        let mut graph = Graph::new();
        let source = format!(
            "@group(0) @binding(0) var image: texture_storage_2d<rgba8unorm, write>;
             @compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {{
                 {guard} textureStore(image, id.xy, vec4f(1));
             }}"
        );
        let paint = graph.module(&source).unwrap().kernel("main").unwrap();
        let image = graph.texture("image", TextureShape::d2(30, 20, Format::Rgba8Unorm));
        graph
            .add(paint.threads(threads).bind("image", image))
            .unwrap();
        let schedule = Schedule::new(
            &graph.plan(image).unwrap(),
            &DeviceFacts::default(),
            &ScheduleOptions::default(),
        )
        .unwrap();
        let is_alone = schedule.initial_form().steps.len() == 1 && dispatches(&schedule) == 1;
        assert_eq!(is_alone, proved, "{threads:?} {guard}");
    }
}

#[test]
fn the_turns_of_a_block_fuse() {
    for (body, left) in [("o[i] = a[i] + 1u;", 25), ("o[i] = a[4095u - i];", 50_000)] {
        let mut graph = Graph::new();
        let step = kernel(&mut graph, body).threads(THREADS);
        let [x, y] = ["x", "y"].map(|name| graph.buffer_from(name, &[0_u32; THREADS as usize]));
        let turn = [
            step.clone().bind("a", x).bind("o", y),
            step.bind("a", y).bind("o", x),
        ];
        graph.add(Op::repeat(50_000, turn)).unwrap();
        let schedule = Schedule::new(
            &graph.plan(x).unwrap(),
            &DeviceFacts::default(),
            &ScheduleOptions::default(),
        )
        .unwrap();
        assert!(
            matches!(schedule.initial_form().steps[..], [Step::Loop { times: Amount::Fixed(times), .. }] if times == left)
        );
    }
}

#[test]
fn a_pack_holds_only_what_is_live_and_never_passes_the_limit() {
    const MIB: u64 = 1 << 20;
    for (lanes, steps, most) in [(8, 40, 17 * MIB), (100, 3, 310 * MIB)] {
        let mut graph = Graph::new();
        let step = kernel(&mut graph, "o[i] = a[4095u - i];");
        let mut buffer =
            |name: String| graph.buffer_with::<u32>(&name, 1 << 18, Lifetime::Uninitialized);
        let buffers: Vec<_> = (0..lanes * (steps + 1))
            .map(|at| buffer(format!("t{at}")))
            .collect();
        for (&a, &o) in buffers.iter().zip(&buffers[lanes..]) {
            graph
                .add(step.threads(THREADS).bind("a", a).bind("o", o))
                .unwrap();
        }
        let plan = graph.plan(buffers[lanes * steps..].to_vec()).unwrap();
        let schedule =
            Schedule::new(&plan, &DeviceFacts::default(), &ScheduleOptions::default()).unwrap();
        let sizes = || {
            schedule
                .memory
                .allocations
                .iter()
                .map(|allocation| allocation.kind.bytes())
        };
        // The first buffers are never written, so they keep their places.
        assert!(
            sizes().sum::<u64>() <= most + lanes as u64 * MIB && sizes().max() <= Some(128 * MIB)
        );
        assert_eq!(dispatches(&schedule), steps);
    }
}

/// Schedules two launches of `body`, in a module that starts with `head`, on a device with every feature.
fn twice(head: &str, body: &str, ordered: bool, open_gl: bool) -> crate::Result<Schedule> {
    let mut graph = Graph::new();
    let source = format!(
        "{head}
         @group(0) @binding(0) var<storage, read_write> o: array<u32>;
         @group(0) @binding(1) var image: texture_storage_2d<r32uint, write>;
         var<private> own: u32;
         fn bump(p: ptr<private, u32>) -> u32 {{ *p += 1u; return *p; }}
         @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{ let i = id.x; {body} }}"
    );
    let x = graph.buffer::<u32>("x", THREADS as usize);
    let image = graph.texture("image", TextureShape::d2(64, 64, Format::R32Uint));
    let op = graph.module(&source)?.kernel("main")?.threads(THREADS);
    let op = op.bind("o", x).bind("image", image);
    let first = graph.add(op.clone())?;
    graph.add(if ordered { op.after(first) } else { op })?;
    let device = DeviceFacts {
        features: Feature::ALL.to_vec(),
        open_gl,
        ..Default::default()
    };
    Schedule::new(&graph.plan(x)?, &device, &Default::default())
}

#[test]
fn what_is_not_proved_stays_apart_and_says_why() {
    for (body, ordered, reason) in [
        ("o[i]++;", true, "an explicit edge"),
        (
            "o[i]++; textureStore(image, id.xy, vec4(1u));",
            false,
            "texture `image` is written",
        ),
    ] {
        let schedule = twice("", body, ordered, false).unwrap();
        let rewrites = schedule.rewrites().to_string();
        assert!(
            dispatches(&schedule) == 2 && rewrites.contains(reason),
            "{rewrites}"
        );
    }
}

#[test]
fn a_directive_is_carried_over() {
    let schedule = twice("enable f16;", "o[i] += u32(f16(i) * 0.5h);", false, false).unwrap();
    assert_eq!(dispatches(&schedule), 1);
    assert!(schedule.pipelines[0].code.source.starts_with("enable f16;"));
}

#[test]
fn subgroups_pointers_and_64_bit_numbers_are_no_obstacle() {
    for (body, open_gl) in [
        ("o[i] += subgroupAdd(i);", false),
        ("o[i] += u32(u64(i) * 3);", false),
        ("o[i] /= bump(&own);", false),
        ("o[i] /= bump(&own);", true),
    ] {
        let schedule = twice("", body, false, open_gl).unwrap();
        assert_eq!(dispatches(&schedule), 1);
    }
}

/// The dispatches of one run, with each loop at its count.
fn dispatches_run(steps: &[Step]) -> usize {
    let count = |step: &Step| match step {
        Step::Pass { dispatches, .. } => dispatches.len(),
        Step::Loop { times, body, .. } => times.resolve(|_| 1) as usize * dispatches_run(body),
        _ => 0,
    };
    steps.iter().map(count).sum()
}

fn scheduled(graph: &Graph, output: Buffer<u32>) -> Schedule {
    let (plan, options) = (graph.plan(output).unwrap(), ScheduleOptions::default());
    Schedule::new(&plan, &DeviceFacts::default(), &options).unwrap()
}

#[test]
fn no_rewrite_gives_a_dispatch_work_for_seconds() {
    const STEPS: u32 = 600;
    let body = "var v = o[i]; for (var n = 0u; n < k; n++) { v = v * v + n; } o[i] = v;";
    // An invocation does 500 to 2,000 operations, so 2³⁶ are 4 to 16 launches of 2²³ threads.
    for (threads, looped, expected) in [
        (256, true, 1..2),
        (1 << 23, true, 35..151),
        (1 << 23, false, 35..151),
    ] {
        let mut graph = Graph::new();
        let (step, x) = (kernel(&mut graph, body), graph.buffer("x", threads));
        let step = || {
            let step = step.threads(threads as u32).bind("k", 80);
            step.bind("o", x)
        };
        match looped {
            true => _ = graph.add(Op::repeat(STEPS, [step()])).unwrap(),
            false => (0..STEPS).for_each(|_| _ = graph.add(step()).unwrap()),
        }
        let found = dispatches_run(&scheduled(&graph, x).initial_form().steps);
        assert!(expected.contains(&found), "{threads}, {looped}: {found}");
    }
}

#[test]
fn many_long_repeats_are_a_dispatch_each_from_a_few_turns() {
    const REPEATS: usize = 200;
    let mut graph = Graph::new();
    let (step, x) = (kernel(&mut graph, "o[i] += 1u;"), graph.buffer("x", 256));
    for _ in 0..REPEATS {
        let turn = [step.threads(256).bind("o", x)];
        graph.add(Op::repeat(4096, turn)).unwrap();
    }
    let schedule = scheduled(&graph, x);
    assert_eq!(dispatches_run(&schedule.initial_form().steps), REPEATS);
    let rewrites = schedule.rewrites().dispatches;
    let written_out: usize = rewrites.iter().map(|it| it.lanes[0].len()).sum();
    assert!(written_out <= 8 * 4096, "{written_out}");
}

#[test]
fn packing_does_not_cost_a_kernel_for_each_launch() {
    let mut graph = Graph::new();
    let step = kernel(&mut graph, "o[i] += a[(i + 1u) % arrayLength(&a)];");
    let x = graph.buffer("x", 256);
    for size in 256..456 {
        let own = graph.buffer::<u32>("own", size);
        for (from, to) in [(x, own), (own, x)] {
            let op = step.threads(256).bind("a", from).bind("o", to);
            graph.add(op).unwrap();
        }
    }
    let schedule = scheduled(&graph, x);
    let code = schedule
        .pipelines
        .iter()
        .map(|pipeline| &pipeline.code.source);
    let stages: usize = code.map(|code| code.matches("Barrier").count() + 1).sum();
    assert!(stages <= 32 && dispatches(&schedule) <= 40, "{stages}");
}
