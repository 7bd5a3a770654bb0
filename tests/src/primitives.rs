//! The built-in nodes, against the standard library.

use kernelgraph_wgpu::{
    Buffer, Device, DeviceKind, Element, ErrorKind, Executable, Graph, Lifetime, Op, Optimize,
    Result,
    internal::{Choice, PrimitiveVariant, Recipe},
};
use rand::{Rng, RngCore, SeedableRng, rngs::SmallRng};

use crate::support::{assert_error, graph, next};

/// What a primitive must leave alone holds this.
const UNTOUCHED: u32 = 0xabab_abab;

/// Ways to expand a primitive. One that a device cannot use gives way to the default.
const VARIANTS: [PrimitiveVariant; 4] = [
    PrimitiveVariant {
        items: 1,
        subgroups: true,
        polls: None,
    },
    PrimitiveVariant {
        items: 3,
        subgroups: false,
        polls: None,
    },
    PrimitiveVariant {
        items: 3,
        subgroups: true,
        polls: Some(16),
    },
    // With no polls, every tile works an earlier one out itself.
    PrimitiveVariant {
        items: 1,
        subgroups: false,
        polls: Some(0),
    },
];

fn compile(
    device: &Device,
    graph: &Graph,
    outputs: &[Buffer<u32>],
    variant: Option<PrimitiveVariant>,
) -> Result<Executable> {
    let choose = |recipe: Recipe, it| recipe.everywhere(graph.data(), || Choice::Primitive(it));
    let recipe = variant.into_iter().fold(Recipe::DEFAULT, choose);
    device
        .compiler()
        .recipe(recipe)
        .compile(graph, outputs.to_vec())
}

/// Only such a device has enough threads to race, and is quick enough for many long inputs.
fn is_large(device: &Device) -> bool {
    device.info().kind == DeviceKind::Discrete
}

/// Orders the bits of two numbers.
fn order(element: Element, a: u32, b: u32) -> std::cmp::Ordering {
    match element {
        Element::F32 => f32::from_bits(a).total_cmp(&f32::from_bits(b)),
        Element::I32 => a.cast_signed().cmp(&b.cast_signed()),
        _ => a.cmp(&b),
    }
}

/// The bits of `len` keys: random, few, equal, sorted, reversed, or at the edges of each type.
fn keys(rng: &mut SmallRng, element: Element, len: usize) -> Vec<u32> {
    const EDGES: [u32; 10] = [
        0,
        1,
        1 << 31,
        !0,
        !0 >> 1,
        0x7f80_0000,
        0xff80_0000,
        0x7fc0_0000,
        0xffc0_0001,
        0x7f80_0001,
    ];
    let (kind, one) = (rng.random_range(0..6), rng.next_u32());
    let mut keys = Vec::from_iter((0..len).map(|_| match kind {
        0 => rng.next_u32() & 0x8100_0301,
        1 => one,
        2 => EDGES[rng.random_range(0..EDGES.len())],
        _ => rng.next_u32(),
    }));
    match kind {
        3 => keys.sort_by(|&a, &b| order(element, a, b)),
        4 => keys.sort_by(|&a, &b| order(element, b, a)),
        _ => {}
    }
    keys
}

/// Every primitive on one type, with a count that the test sets.
struct All {
    graph: Graph,
    element: Element,
    len: usize,
    count: kernelgraph_wgpu::Count,
    buffers: [Buffer<u32>; 12],
}

const NAMES: [&str; 12] = [
    "keys",
    "values",
    "terms",
    "flags",
    "sum",
    "min",
    "max",
    "scan",
    "compacted",
    "kept",
    "small",
    "bins",
];
const BINS: usize = 4500;

impl All {
    fn new(element: Element, len: usize) -> Result<Self> {
        let mut graph = Graph::new();
        let count = graph.count("count", 0, u32::MAX)?;
        let mut buffer = |name: &str| {
            let len = match name {
                "sum" | "min" | "max" | "kept" => 2,
                "bins" => BINS,
                _ => len,
            };
            let bits =
                graph.buffer_with::<u32>(&format!("{name} as bits"), len, Lifetime::Persistent);
            let typed: kernelgraph_wgpu::Region = match (element, name) {
                (Element::U32, _) | (_, "values" | "kept" | "small" | "bins") => bits.into(),
                (Element::I32, _) => graph.buffer::<i32>(name, len).into(),
                _ => graph.buffer::<f32>(name, len).into(),
            };
            (bits, typed)
        };
        let pairs = NAMES.map(&mut buffer);
        let [
            keys,
            values,
            terms,
            flags,
            sum,
            min,
            max,
            scan,
            compacted,
            kept,
            small,
            bins,
        ] = pairs.map(|it| it.1);
        let is_typed = |at: &usize| element != Element::U32 && ![1, 9, 10, 11].contains(at);
        for at in (0..pairs.len()).filter(is_typed) {
            graph.add(Op::copy(pairs[at].0, pairs[at].1))?;
        }
        for op in [
            Op::sum(terms, sum),
            Op::min(keys, min),
            Op::max(keys, max),
            Op::scan(terms, scan),
            Op::compact(keys, flags, compacted, kept),
            Op::histogram(small, bins),
            Op::sort_pairs(keys, values),
        ] {
            graph.add(op.count(count))?;
        }
        for at in (0..pairs.len()).filter(is_typed) {
            graph.add(Op::copy(pairs[at].1, pairs[at].0))?;
        }
        Ok(Self {
            graph,
            element,
            len,
            count,
            buffers: pairs.map(|it| it.0),
        })
    }

    /// What each buffer holds before a run on `count` items, and after it.
    fn case(&self, rng: &mut SmallRng, count: usize) -> [[Vec<u32>; 12]; 2] {
        let (element, len, is_float) = (self.element, self.len, self.element == Element::F32);
        let used = count.min(len);
        let keys = keys(rng, element, len);
        // Sums of small whole floats are exact however they are bracketed.
        let term = |_| {
            if is_float {
                (rng.random_range(-3..=3) as f32).to_bits()
            } else {
                rng.next_u32()
            }
        };
        let terms = Vec::from_iter((0..len).map(term));
        let share = [0.0, 0.03, 0.5, 1.0][rng.random_range(0..4)];
        let flag = |_| match rng.random_bool(share) {
            true => 1 << rng.random_range(0..31),
            false => u32::from(is_float && rng.random()) << 31,
        };
        let flags = Vec::from_iter((0..len).map(flag));
        let small = Vec::from_iter(keys.iter().map(|key| key % 5000));
        let blank = |len| vec![UNTOUCHED; len];
        let values = Vec::from_iter(0..len as u32);
        let before = [
            keys,
            values,
            terms,
            flags,
            blank(2),
            blank(2),
            blank(2),
            blank(len),
            blank(len),
            blank(2),
            small,
            blank(BINS),
        ];

        let mut after = before.clone();
        let [
            keys,
            values,
            terms,
            flags,
            sum,
            min,
            max,
            scan,
            compacted,
            kept,
            small,
            bins,
        ] = &mut after;
        sum[0] = 0;
        for at in 0..used {
            scan[at] = sum[0];
            sum[0] = match is_float {
                true => (f32::from_bits(sum[0]) + f32::from_bits(terms[at])).to_bits(),
                false => sum[0].wrapping_add(terms[at]),
            };
        }
        let flagged = (0..used).filter(|&at| flags[at] << 1 != 0);
        kept[0] = flagged
            .zip(compacted)
            .map(|(at, to)| *to = keys[at])
            .count() as u32;
        bins.fill(0);
        for &bin in small[..used].iter().filter(|&&it| (it as usize) < BINS) {
            bins[bin as usize] += 1;
        }
        values[..used].sort_by(|&a, &b| order(element, keys[a as usize], keys[b as usize]));
        keys[..used].sort_by(|&a, &b| order(element, a, b));
        [min[0], max[0]] = match element {
            _ if used > 0 => [keys[0], keys[used - 1]],
            Element::F32 => [f32::INFINITY, f32::NEG_INFINITY].map(f32::to_bits),
            Element::I32 => [i32::MAX, i32::MIN].map(i32::cast_unsigned),
            _ => [u32::MAX, 0],
        };
        [before, after]
    }

    async fn verify(
        &self,
        device: &Device,
        variant: Option<PrimitiveVariant>,
        counts: &[usize],
    ) -> Result<()> {
        let mut program = compile(device, &self.graph, &self.buffers, variant)?;
        let mut rng = SmallRng::seed_from_u64(self.len as u64);
        for count in counts.repeat(if is_large(device) { 12 } else { 1 }) {
            let [before, after] = self.case(&mut rng, count);
            for (&buffer, words) in self.buffers.iter().zip(&before) {
                program.write(buffer, words)?;
            }
            program.set(self.count, count)?;
            program.run()?;
            for ((&buffer, name), expected) in self.buffers.iter().zip(NAMES).zip(after) {
                let found = program.read(buffer).await?;
                let wrong = found
                    .iter()
                    .zip(&expected)
                    .enumerate()
                    .find(|(_, it)| it.0 != it.1);
                assert_eq!(
                    wrong, None,
                    "`{name}` for {count} {:?} of {}, as {variant:?}",
                    self.element, self.len
                );
            }
        }
        Ok(())
    }
}

pub(crate) async fn every_count_near_an_edge_agrees_with_std(device: &Device) -> Result<()> {
    let elements = [Element::I32, Element::U32, Element::F32]
        .into_iter()
        .cycle();
    for (variant, element) in [None].into_iter().chain(VARIANTS.map(Some)).zip(elements) {
        let tiles = variant.map_or(vec![11 * 256, 15 * 256], |it| vec![it.items as usize * 256]);
        let len = 3 * tiles[tiles.len() - 1] + 5;
        let edges = [1, 16, 32, 256, len]
            .into_iter()
            .chain(tiles.iter().flat_map(|&it| [it, 2 * it]));
        let counts = Vec::from_iter(edges.flat_map(|it| [it - 1, it, it + 1]));
        All::new(element, len)?
            .verify(device, variant, &counts)
            .await?;
    }
    Ok(())
}

pub(crate) async fn short_and_empty_buffers_agree_with_std(device: &Device) -> Result<()> {
    for (element, len) in [
        (Element::F32, 0),
        (Element::I32, 0),
        (Element::U32, 1),
        (Element::U32, 700),
    ] {
        All::new(element, len)?
            .verify(device, None, &[0, 1, len])
            .await?;
    }
    Ok(())
}

/// Small tiles give a short input several levels of totals, many windows to poll, and spans of several tiles.
pub(crate) async fn many_tiles_agree_with_std(device: &Device) -> Result<()> {
    let all = All::new(Element::U32, 270_001)?;
    for variant in [VARIANTS[0], VARIANTS[3]] {
        all.verify(device, Some(variant), &[65_537, all.len])
            .await?;
    }
    if is_large(device) {
        let all = All::new(Element::U32, 1_500_000)?;
        all.verify(device, None, &[all.len]).await?;
    }
    Ok(())
}

pub(crate) async fn the_check_agrees_with_std(_: &Device) -> Result<()> {
    let mut rng = SmallRng::seed_from_u64(1);
    for element in [Element::U32, Element::I32, Element::F32] {
        let all = All::new(element, 300)?;
        for count in [0, 1, 2, 3, 77, 300, 301] {
            let [before, after] = all.case(&mut rng, count);
            let checker = all.graph.checker().set(all.count, count);
            let checker = (all.buffers.iter().zip(&before))
                .fold(checker, |it, (&buffer, words)| it.write(buffer, words));
            let report = checker.check(all.buffers)?;
            assert!(report.findings.is_empty(), "{report}");
            for (&buffer, expected) in all.buffers.iter().zip(after) {
                assert_eq!(report.read(buffer)?, expected, "{count} {element:?}");
            }
        }
    }
    Ok(())
}

pub(crate) async fn the_check_finds_unwritten_items_and_overflow(_: &Device) -> Result<()> {
    let mut graph = Graph::new();
    let items = graph.buffer_with::<u32>("items", 4, Lifetime::Uninitialized);
    graph.add(Op::clear(items.range(..2)))?;
    let flags = graph.buffer_from("flags", &[1_u32, 1, 0, 0]);
    let [kept, sums] = [("kept", 1), ("sums", 4)].map(|(name, len)| graph.buffer::<u32>(name, len));
    graph.add(Op::compact(items, flags, flags, kept))?;
    graph.add(Op::scan(items, sums))?;
    let (large, total) = (
        graph.buffer_from("large", &[3e38_f32; 2]),
        graph.buffer::<f32>("total", 1),
    );
    graph.add(Op::sum(large, total))?;
    for (report, words) in [
        (graph.check(kept)?, "no findings"),
        (
            graph.check(sums)?,
            "reads items of `items`, which nothing has written",
        ),
        (graph.check(total)?, "an infinity in `total`"),
    ] {
        assert!(report.to_string().contains(words), "{report}");
    }
    Ok(())
}

pub(crate) async fn float_sums_are_close_and_the_same_in_every_run(device: &Device) -> Result<()> {
    let mut rng = SmallRng::seed_from_u64(2);
    let len = if is_large(device) { 20_000_000 } else { 70_000 };
    let terms = Vec::from_iter((0..len).map(|_| rng.random::<f32>()));
    let mut graph = Graph::new();
    let input = graph.buffer_from("terms", &terms);
    let [scan, sum] = [("scan", len), ("sum", 1)].map(|(name, len)| graph.buffer::<f32>(name, len));
    graph.add(Op::scan(input, scan))?;
    graph.add(Op::sum(input, sum))?;
    let (mut program, mut results) = (device.compile(&graph, (scan, sum))?, Vec::new());
    for _ in 0..3 {
        results.push([next(&mut program, scan).await?, program.read(sum).await?].concat());
    }
    assert!(results.iter().all(|it| *it == results[0]));
    let mut exact = 0.0;
    for (&found, term) in results[0].iter().zip(terms.into_iter().chain([0.0])) {
        assert!(
            (f64::from(found) - exact).abs() <= 4e-6 * exact,
            "{found} for {exact}"
        );
        exact += f64::from(term);
    }
    Ok(())
}

pub(crate) async fn a_sort_looks_only_at_its_bits(device: &Device) -> Result<()> {
    let mut rng = SmallRng::seed_from_u64(3);
    let keys = Vec::from_iter((0..5000).map(|_| rng.next_u32()));
    for bits in [0..0, 0..3, 4..20, 9..32] {
        let mut graph = Graph::new();
        let [alone, paired] = ["alone", "paired"].map(|name| graph.buffer_from(name, &keys));
        let values = graph.buffer_from("values", &keys);
        graph.add(Op::sort(alone).bits(bits.clone()).count(4000))?;
        graph.add(
            Op::sort_pairs(paired, values)
                .bits(bits.clone())
                .count(4000),
        )?;
        let mut expected = keys.clone();
        expected[..4000].sort_by_key(|&key| (u64::from(key) % (1 << bits.end)) >> bits.start);
        assert_eq!(graph.check(alone)?.read(alone)?, expected, "{bits:?}");
        let mut program = device.compile(&graph, (alone, paired, values))?;
        program.run()?;
        for buffer in [alone, paired, values] {
            assert_eq!(program.read(buffer).await?, expected, "{bits:?}");
        }
    }
    Ok(())
}

/// Its names are those of built-in functions, and of our kernels' own.
const OPERATORS: &str = "
    const THREADS = 16u;
    struct Scanned { work: u32, THREADS: u32 }
    fn work(packed: u32) -> Scanned { return Scanned(packed >> THREADS, packed & 0xffff); }
    // Composes two maps of the form x * a + b.
    fn min(first: u32, second: u32) -> u32 {
        let f = work(first);
        let g = work(second);
        return (f.work * g.work) << THREADS | ((f.THREADS * g.work + g.THREADS) & 0xffff);
    }
    fn main(first: i32, second: i32) -> i32 {
        var a = first;
        var b = second;
        while b != 0 { let rest = a % b; a = b; b = rest; }
        return a;
    }
    @group(0) @binding(0) var<uniform> input: u32;
    fn bound(a: u32, b: u32) -> u32 { return a + b + input; }
    fn narrowing(a: u32, b: u32) -> f32 { return f32(a + b); }";

pub(crate) async fn an_operator_keeps_the_order_of_its_items(device: &Device) -> Result<()> {
    let mut rng = SmallRng::seed_from_u64(4);
    let maps = Vec::from_iter((0..70_001).map(|_| rng.next_u32() | 0x10000));
    let compose = |f: u32, g: u32| {
        ((f >> 16) * (g >> 16)) << 16 | ((f & 0xffff) * (g >> 16) + (g & 0xffff)) & 0xffff
    };
    let mut expected = vec![0x10000];
    maps.iter()
        .for_each(|&map| expected.push(compose(expected[expected.len() - 1], map)));
    let mut graph = Graph::new();
    let module = graph.module(OPERATORS)?;
    let (composition, gcd) = (
        module.operator("min", 0x10000)?,
        module.operator("main", 0)?,
    );
    let (input, output) = (
        graph.buffer_from("maps", &maps),
        graph.buffer::<u32>("output", maps.len() + 1),
    );
    graph.add(Op::scan_with(input, output, &composition))?;
    graph.add(Op::reduce(input, output.range(maps.len()..), &composition))?;
    assert!(graph.check(output)?.read(output)? == expected);
    for variant in [None, Some(VARIANTS[3])] {
        let mut program = compile(device, &graph, &[output], variant)?;
        assert!(next(&mut program, output).await? == expected, "{variant:?}");
    }
    let numbers = graph.buffer_from("numbers", &Vec::from_iter((2..5000).map(|it| it * 21)));
    let divisor = graph.buffer::<i32>("divisor", 1);
    graph.add(Op::reduce(numbers, divisor, &gcd))?;
    assert_eq!(
        next(&mut device.compile(&graph, divisor)?, divisor).await?,
        [21]
    );

    assert_error(
        module.operator("mim", 0),
        ErrorKind::Name,
        &["did you mean `min`"],
    );
    for (name, identity, kind, words) in [
        ("main", 0, ErrorKind::Shader, "must make one u32 of two"),
        (
            "narrowing",
            0,
            ErrorKind::Shader,
            "must make one u32 of two",
        ),
        ("bound", 0, ErrorKind::Shader, "binding"),
        ("min", -1, ErrorKind::Value, "does not fit the type u32"),
    ] {
        let op = Op::reduce(input, output, &module.operator(name, identity)?);
        assert_error(graph.add(op.name("fold")), kind, &["`fold`", name, words]);
    }
    Ok(())
}

pub(crate) async fn operands_can_be_any_ranges_of_one_buffer(device: &Device) -> Result<()> {
    let mut graph = Graph::new();
    let all = graph.buffer_from("all", &[9_u32, 3, 5, 0, 2, 7, 10, 11, 12, 13, 0]);
    let (count, keys, values) = (all.range(1..2), all.range(2..6), all.range(6..10));
    graph.add(Op::sort_pairs(keys, values).count(count))?;
    graph.add(Op::compact(values, keys, values, count).count(count))?;
    graph.add(Op::scan(keys, keys))?;
    graph.add(Op::sum(values, all.range(10..)).count(count))?;
    let expected = [9, 2, 0, 0, 2, 7, 12, 10, 10, 13, 22];
    assert_eq!(graph.check(all)?.read(all)?, expected);
    for optimize in [Optimize::On, Optimize::Off] {
        let mut program = device.compiler().optimize(optimize).compile(&graph, all)?;
        assert_eq!(next(&mut program, all).await?, expected);
    }
    Ok(())
}

pub(crate) async fn they_are_pruned_gated_and_resized_like_other_nodes(
    device: &Device,
) -> Result<()> {
    let mut inner = Graph::new();
    let [terms, total] =
        [("terms", 64), ("total", 1)].map(|(name, len)| inner.port::<u32>(name, len));
    let used = inner.count("used", 64, 100_000)?;
    inner.add(Op::sum(terms, total).count(used))?;

    let (mut graph, ops) = graph();
    let x = graph.buffer_from("x", &[1_u32; 64]);
    let [doubled, sums] = ["doubled", "sums"].map(|name| graph.buffer::<u32>(name, 64));
    graph.follow(doubled, &["x.len"])?;
    graph.follow(sums, &["x.len"])?;
    let (turns, total) = (
        graph.buffer_from("turns", &[2_u32]),
        graph.buffer::<u32>("total", 1),
    );
    let used = graph.count("used", 4, 100_000)?;
    let dead = graph.add(ops.fill(sums, 7))?;
    graph.add(ops.scale(x, 2, doubled))?;
    graph.add(Op::scan(doubled, sums))?;
    graph.add(Op::repeat_while(
        turns,
        9,
        [
            Op::scan(sums, doubled),
            Op::swap(sums, doubled),
            ops.count_down(turns),
        ],
    ))?;
    graph.add(
        inner
            .instance()
            .bind("terms", sums)
            .bind("total", total)
            .bind("used", used),
    )?;
    let unwanted = graph.add(Op::sort(doubled))?;
    let mut program = device.compile(&graph, total)?;
    for node in [dead, unwanted] {
        assert!(program.plan().pruned().any(|it| it == node));
    }
    // Three scans of twos give 0, 0, 0, 2, 8, 20, and one gives 0, 2, 4, 6, 8, 10.
    assert_eq!(next(&mut program, total).await?, [2]);
    program.set(used, 6)?;
    assert_eq!(next(&mut program, total).await?, [30]);
    program.resize(x, &[5000]).await?;
    program.set(used, 5000)?;
    assert_eq!(
        next(&mut program, total).await?,
        [63 * 64 + 128 * (5000 - 64)]
    );
    Ok(())
}

pub(crate) async fn a_wrong_type_or_a_short_output_names_the_node(_: &Device) -> Result<()> {
    use ErrorKind::{Binding, Name, Usage, Value};
    let mut graph = Graph::new();
    let [words, other] = ["words", "other"].map(|name| graph.buffer::<u32>(name, 8));
    let (floats, pairs) = (
        graph.buffer::<f32>("floats", 8),
        graph.buffer::<[f32; 2]>("pairs", 8),
    );
    let (bytes, short) = (
        graph.buffer::<u8>("bytes", 32),
        graph.buffer::<u32>("short", 7),
    );
    for (op, kind, words) in [
        (
            Op::sum(words, floats),
            Binding,
            "`output`: it needs a buffer of u32, and `floats` is f32",
        ),
        (
            Op::sort(bytes),
            Binding,
            "u32 or i32 or f32, and `bytes` is u8",
        ),
        (Op::min(pairs, floats), Binding, "`pairs` is f32 [8, 2]"),
        (
            Op::histogram(floats, words),
            Binding,
            "u32 or i32, and `floats`",
        ),
        (
            Op::compact(words, words, other, floats),
            Binding,
            "`kept`: it needs a buffer of u32",
        ),
        (
            Op::scan(words, short),
            Binding,
            "a length of 8, and `short` gives 7",
        ),
        (
            Op::compact(words, short, other, other),
            Binding,
            "`flags`: it is too short",
        ),
        (
            Op::sort_pairs(words, short),
            Binding,
            "`values`: it is too short",
        ),
        (Op::max(words, other.range(3..3)), Binding, "a length of 1"),
        (Op::sort_pairs(words, words), Binding, "overlap in `words`"),
        (
            Op::sort(words).count(bytes),
            Binding,
            "its count: it needs a u32",
        ),
        (
            Op::sort(words).bind("value", other),
            Name,
            "did you mean `values`",
        ),
        (Op::sort(words).bind("values", 3), Binding, "needs a buffer"),
        (Op::sort(words).bits(8..33), Value, "within 0..32"),
        (Op::sum(words, other).bits(0..8), Usage, "only a sort"),
        (Op::clear(words).count(3), Usage, "only a primitive"),
    ] {
        assert_error(graph.add(op.name("step")), kind, &["node `step`", words]);
    }
    graph.add(Op::scan(words, short).count(7)).map(drop)
}
