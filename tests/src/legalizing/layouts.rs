//! Random types in buffers, against WGSL's rules for their layout.

use kernelgraph_wgpu::{Device, Result};
use rand::{Rng, SeedableRng, rngs::SmallRng};

use super::Launch;
use crate::random::seeds;

/// A type of `f32`s. Sizes and offsets are in words.
struct Layout {
    name: String,
    size: u32,
    alignment: u32,
    /// What follows a variable's name to reach each number, and its offset. A `#` starts each index.
    numbers: Vec<(String, u32)>,
}

impl Layout {
    fn vector(width: u32) -> Self {
        let lanes = (0..width).map(|lane| (format!("[#{lane}]"), lane));
        let (name, numbers) = match width {
            1 => ("f32".into(), vec![(String::new(), 0)]),
            _ => (format!("vec{width}f"), lanes.collect()),
        };
        Self {
            name,
            size: width,
            alignment: width.next_power_of_two(),
            numbers,
        }
    }

    fn within(&self, step: &str, start: u32) -> Vec<(String, u32)> {
        let numbers = self.numbers.iter();
        numbers
            .map(|(path, at)| (format!("{step}{path}"), start + at))
            .collect()
    }

    fn repeated(&self, name: String, count: u32) -> Self {
        let stride = self.size.next_multiple_of(self.alignment);
        let numbers = (0..count).flat_map(|at| self.within(&format!("[#{at}]"), at * stride));
        Self {
            name,
            size: stride * count,
            alignment: self.alignment,
            numbers: numbers.collect(),
        }
    }

    fn random(rng: &mut SmallRng, depth: u32, structs: &mut Vec<String>) -> Self {
        match rng.random_range(0..if depth == 0 { 2 } else { 4 }) {
            0 => Self::vector(rng.random_range(1..=4)),
            1 => {
                let [columns, rows] = [(); 2].map(|()| rng.random_range(2..=4));
                Self::vector(rows).repeated(format!("mat{columns}x{rows}f"), columns)
            }
            2 => {
                let (element, count) = (
                    Self::random(rng, depth - 1, structs),
                    rng.random_range(1..=3),
                );
                element.repeated(format!("array<{}, {count}>", element.name), count)
            }
            _ => Self::random_struct(rng, depth - 1, structs),
        }
    }

    fn random_struct(rng: &mut SmallRng, depth: u32, structs: &mut Vec<String>) -> Self {
        let (mut members, mut numbers, mut end, mut alignment) =
            (String::new(), Vec::new(), 0_u32, 1);
        for index in 0..rng.random_range(1..=3) {
            let mut member = Self::random(rng, depth, structs);
            if rng.random_bool(0.4) {
                member.alignment = member.alignment.max(4 << rng.random_range(0..2));
                members += &format!("@align({}) ", 4 * member.alignment);
            }
            if rng.random_bool(0.2) {
                member.size += rng.random_range(1..6);
                members += &format!("@size({}) ", 4 * member.size);
            }
            members += &format!("m{index}: {}, ", member.name);
            let start = end.next_multiple_of(member.alignment);
            numbers.extend(member.within(&format!(".m{index}"), start));
            (end, alignment) = (start + member.size, alignment.max(member.alignment));
        }
        let name = format!("S{}", structs.len());
        structs.push(format!("struct {name} {{ {members} }}"));
        Self {
            name,
            size: end.next_multiple_of(alignment),
            alignment,
            numbers,
        }
    }
}

/// A kernel copies a value whole, and then reads a few of its numbers. Padding keeps what it held.
pub(crate) async fn every_number_is_where_wgsl_puts_it(device: &Device) -> Result<()> {
    const PADDING: u32 = 77;
    for seed in 0..seeds(16) {
        let (rng, mut structs) = (&mut SmallRng::seed_from_u64(seed), Vec::new());
        let layout = Layout::random_struct(rng, 2, &mut structs);
        let (name, size) = (&layout.name, layout.size);
        let space = ["uniform", "uniform", "storage"][seed as usize % 3];
        let declarations = format!(
            "{} @group(1) @binding(0) var<{space}> s: {name};
            @group(1) @binding(1) var<storage, read_write> copies: array<{name}>;",
            structs.join(" ")
        );
        let word = |at: u32| 1_f32.to_bits() + at;
        let (mut body, mut expected) = ("copies[a[1]] = s;".to_owned(), Vec::new());
        for at in 0..9 {
            let (path, offset) = &layout.numbers[rng.random_range(0..layout.numbers.len())];
            let variable = ["s", "s", "copies[1]"][at % 3];
            let path = path.replace('#', ["", "a[0] + "][at % 2]);
            body += &format!("o[{at}] = bitcast<u32>({variable}{path});");
            expected.push(word(*offset));
        }
        let mut copied = vec![PADDING; 2 * size as usize];
        for &(_, at) in &layout.numbers {
            copied[(size + at) as usize] = word(at);
        }

        let mut launch = Launch::new(&declarations, "1", &body)?;
        let s = launch
            .graph
            .buffer_from("s", &Vec::from_iter((0..size).map(word)));
        let copies = launch
            .graph
            .buffer_from("copies", &vec![PADDING; copied.len()]);
        let launch = launch.with(|_, op| op.bind("s", s).bind("copies", copies));
        let (graph, o) = launch.finish(expected.len())?;
        let mut program = device.compile(&graph, [o, copies])?;
        program.run()?;
        assert_eq!(program.read(o).await?, expected, "{declarations} {body}");
        assert_eq!(program.read(copies).await?, copied, "{declarations}");
    }
    Ok(())
}
