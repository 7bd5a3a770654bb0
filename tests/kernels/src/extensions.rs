//! Kernels for what the conformance tables leave out: atomics, subgroups, and wgpu's further types of number.
//!
//! Each has one right result, which is the interpreter's. Each stores its operations' results in rows of `results`.

use crate::{Buffer, Program};

/// The invocations in each kernel's one workgroup. No subgroup is wider.
pub const THREADS: usize = 128;

/// A kernel in which each invocation stores one result for each operation.
pub struct Table {
    /// It writes the buffer `results`, in which each result takes 8 bytes.
    pub program: Program,
    operations: Vec<String>,
}

impl Table {
    /// `declarations` has the type `T` of operands and results, and `start` declares `i`, the invocation's column.
    fn new(declarations: &str, start: &str, operands: &[u64], operations: &[&str]) -> Self {
        let stores = operations.iter().enumerate();
        let stores = stores.map(|(row, it)| format!("results[{row}][i].x = T({it});\n"));
        let source = format!(
            "{declarations}
            struct Cell {{ @size(8) x: T }}
            @group(0) @binding(0) var<storage> operands: array<Cell>;
            @group(0) @binding(1) var<storage, read_write> results: array<array<Cell, {THREADS}>>;
            @compute @workgroup_size({THREADS}) fn main{start}\n{}}}",
            stores.collect::<String>()
        );
        let words = operands.iter().flat_map(|&x| [x as u32, (x >> 32) as u32]);
        let results = vec![0x7fc0_dead; 2 * THREADS * operations.len()];
        let program = Program {
            source,
            workgroups: 1,
            overrides: Vec::new(),
            buffers: vec![
                Buffer::new("operands", words.collect()),
                Buffer::new("results", results),
            ],
        };
        Self {
            program,
            operations: operations.iter().map(|&it| it.into()).collect(),
        }
    }

    /// Describes each operation whose results differ between two runs.
    pub fn failures(&self, expected: &[u32], found: &[u32]) -> Vec<String> {
        let [expected, found]: [Vec<u64>; 2] = [expected, found].map(|words| {
            let pairs = words.chunks(2);
            pairs
                .map(|it| u64::from(it[0]) | u64::from(it[1]) << 32)
                .collect()
        });
        let failures = self.operations.iter().enumerate().filter_map(|(row, it)| {
            let at = (row * THREADS..(row + 1) * THREADS).find(|&at| expected[at] != found[at])?;
            let (i, found, expected) = (at % THREADS, found[at], expected[at]);
            Some(format!("`{it}` is {found:#x} at {i}, not {expected:#x}"))
        });
        failures.collect()
    }
}

/// Each invocation has a pair `a` and `b` of the eleven operands.
const PAIRS: &str = "(@builtin(local_invocation_index) i: u32) {
    let a = operands[i % 11].x;
    let b = operands[i / 11 % 11].x;";

/// What every type of number can do.
const ARITHMETIC: &str = "a + b; a - b; a * b; min(a, b); max(a, b); abs(a); a == b; a != b; (a < b); a >= b; bool(a); \
    i32(a); u32(a); select(a, b, a > b); clamp(a, min(b, T(1)), T(100)); (vec2(a, b) * b).y";

fn edges(bits: u32) -> [u64; 11] {
    let (least, half) = (1 << (bits - 1), 1 << (bits / 2));
    let small = [-7_i64, -1].map(i64::cast_unsigned);
    let mixed = 0x1234_5678_9abc_def1;
    [
        0,
        1,
        3,
        33,
        small[0],
        small[1],
        half,
        half - 1,
        least,
        least - 1,
        mixed,
    ]
}

/// The operations on `i16`, `u16`, `i64` or `u64`.
pub fn integers(ty: &str) -> Table {
    let bits = ty[1..].parse().expect("a width");
    let mut operations = format!(
        "{ARITHMETIC}; a / b; a % b; a & b; a | b; a ^ b; ~a; a << u32(b); a >> u32(b); (vec2(a, b) / b).x; \
        dot(vec2(a, b), vec2(b)); bitcast<u{bits}>(a); bitcast<i{bits}>(a); f32(a >> {}); f32(i32(a) >> 8) * 1024; \
        countOneBits(a); countLeadingZeros(a); countTrailingZeros(a); firstLeadingBit(a); firstTrailingBit(a); \
        reverseBits(a); extractBits(a, i % 70, i / 2); insertBits(a, b, i % 70, i / 7); \
        extractBits(vec2(a, b), i % 9, i % 17).y; insertBits(vec2(a), vec2(b), i % 9, i % 17).y; firstLeadingBit(vec2(a, b)).y",
        bits - 16
    );
    if ty.starts_with('i') {
        operations += "; -a; sign(a)";
    }
    let enable = if bits == 16 { "enable wgpu_int16;" } else { "" };
    let declarations = format!("{enable} alias T = {ty};");
    Table::new(&declarations, PAIRS, &edges(bits), &split(&operations))
}

/// The operations on `f64` whose results are exact for these operands.
pub fn doubles() -> Table {
    let operands = [
        1.0,
        -1.5,
        2.5,
        3.5,
        -2.25,
        7.0,
        -100.75,
        16_777_217.0,
        3e9,
        -5e9,
        1.125,
    ];
    let operations = format!(
        "{ARITHMETIC}; -a; sign(a); floor(a); ceil(a); trunc(a); round(a); fract(a); step(a, b); saturate(a); \
        fma(a, 0.5, b); ldexp(a, i32(i)); frexp(a).exp; frexp(a).fract; modf(a).whole; f32(sign(a)); \
        dot(vec2(a, b), vec2(2, 4)); (mat2x2(a, b, b, a) * vec2(2, 4)).y; bitcast<vec2u>(a).y"
    );
    let operands = operands.map(f64::to_bits);
    Table::new("alias T = f64;", PAIRS, &operands, &split(&operations))
}

/// The atomic operations on `i32`, `u32`, `i64` or `u64`. Each invocation has an atomic of its own.
pub fn atomics(ty: &str) -> Table {
    let mut declarations = format!(
        "alias T = {ty};
        @group(0) @binding(2) var<storage, read_write> cells: array<atomic<T>>;
        fn Compare(i: u32, a: T, b: T) -> T {{
            atomicStore(&cells[i], a);
            loop {{
                let result = atomicCompareExchangeWeak(&cells[i], b, T(5));
                if result.exchanged || result.old_value != b {{
                    return T(3) * result.old_value + atomicLoad(&cells[i]) + T(result.exchanged);
                }}
            }}
        }}"
    );
    let mut operations = vec!["Compare(i, a, b)".to_owned()];
    for name in ["Add", "Sub", "Min", "Max", "And", "Or", "Xor", "Exchange"] {
        declarations += &format!(
            "fn {name}(i: u32, a: T, b: T) -> T {{
                atomicStore(&cells[i], a);
                return T(3) * atomic{name}(&cells[i], b) + atomicLoad(&cells[i]);
            }}"
        );
        operations.push(format!("{name}(i, a, b)"));
    }
    let operations: Vec<&str> = operations.iter().map(String::as_str).collect();
    let operands = edges(ty[1..].parse().expect("a width"));
    let mut table = Table::new(&declarations, PAIRS, &operands, &operations);
    let cells = Buffer::new("cells", vec![0; 2 * THREADS]);
    table.program.buffers.push(cells);
    table
}

/// The subgroup operations on `i32`, `u32` or `f32`. The first result is the size of a subgroup.
pub fn subgroups(ty: &str) -> Table {
    // Which invocations share a subgroup is the device's choice, so the column comes from the subgroup's ids.
    let start = "(@builtin(subgroup_size) size: u32, @builtin(subgroup_invocation_id) own: u32,
            @builtin(subgroup_id) id: u32, @builtin(num_subgroups) count: u32) {
        let i = id * size + own;
        let a = operands[i * i % 11].x;
        let factor = select(T(1), T(2), i % 7 == 1);";
    let mut operations = "size; count; subgroupElect(); subgroupAll(i != 9); subgroupAny(i == 9); \
        dot(subgroupBallot(i % 3 == 0) % 251, vec4(1, 2, 3, 4)); subgroupAdd(a); subgroupAdd(vec2(a, factor)).y; \
        subgroupInclusiveAdd(a); subgroupExclusiveAdd(a); subgroupMul(factor); subgroupInclusiveMul(factor); \
        subgroupExclusiveMul(factor); subgroupMin(a); subgroupMax(a); subgroupBroadcast(a, 2); \
        subgroupBroadcastFirst(a); subgroupShuffle(a, own * 3 % size); subgroupShuffle(a, 1); \
        subgroupShuffleXor(a, 3u); select(a, subgroupShuffleUp(a, 2u), own >= 2); \
        select(a, subgroupShuffleDown(a, 2u), own + 2 < size); quadBroadcast(a, 1); quadSwapX(a); quadSwapY(a); \
        quadSwapDiagonal(a)"
        .to_owned();
    let mut operands = edges(32);
    match ty {
        "f32" => operands = operands.map(|x| f32::from(x as i8 | 1).to_bits().into()),
        _ => operations += "; subgroupAnd(a); subgroupOr(a); subgroupXor(a)",
    }
    let declarations = format!("alias T = {ty};");
    Table::new(&declarations, start, &operands, &split(&operations))
}

fn split(operations: &str) -> Vec<&str> {
    operations.split("; ").collect()
}
