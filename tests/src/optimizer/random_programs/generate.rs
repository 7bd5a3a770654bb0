//! Seeded random programs of the kinds that the optimiser restructures. All are race-free, and compute with integers.

use rand::{Rng, SeedableRng, rngs::SmallRng, seq::IndexedRandom};

/// The buffers that hold a cell for each point of the grid, and then the textures that do.
pub const BUFFERS: usize = 4;
pub const ARRAYS: usize = 6;
/// The array that atomics update. It comes after the others.
pub const BINS: usize = ARRAYS;

pub enum Node {
    Launch(Launch),
    Copy(usize, usize),
    Clear(usize),
    Repeat(u32, Vec<Node>),
}

pub struct Launch {
    pub source: String,
    /// The arrays for `a`, `b` and `o`.
    pub arrays: [usize; 3],
    pub threads: [u32; 2],
}

pub struct Program {
    pub size: [u32; 2],
    pub nodes: Vec<Node>,
}

struct Generator {
    rng: SmallRng,
    size: [u32; 2],
    /// The array that was written last, which the next launch mostly reads.
    latest: usize,
    /// Whether launches mostly use textures, and mostly have flat grids.
    has_textures: bool,
    is_flat: bool,
    serial: u32,
}

pub fn program(seed: u64) -> Program {
    let mut rng = SmallRng::seed_from_u64(seed);
    let size = *[[64, 12], [40, 36], [37, 19], [32, 40]]
        .choose(&mut rng)
        .expect("a size");
    let mut generator = Generator {
        has_textures: rng.random_ratio(1, 4),
        is_flat: rng.random_ratio(1, 3),
        latest: 0,
        serial: 0,
        rng,
        size,
    };
    let count = generator.rng.random_range(2..6);
    let nodes = (0..count).flat_map(|_| generator.nodes(seed)).collect();
    Program { size, nodes }
}

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).expect("a choice")
    }

    fn other(&mut self, not: usize, is_texture: bool) -> usize {
        let all = if is_texture {
            BUFFERS..ARRAYS
        } else {
            0..BUFFERS
        };
        self.pick(&Vec::from_iter(all.filter(|&it| it != not)))
    }

    /// Half of the seeds lean to work across launches, and half to work within one.
    fn nodes(&mut self, seed: u64) -> Vec<Node> {
        let from = self.latest;
        let is_texture = self.has_textures && self.rng.random_ratio(3, 4);
        let to = self.other(from, is_texture);
        let kinds = if seed.is_multiple_of(2) {
            &[0, 0, 1, 1, 2, 2, 3, 4, 5, 9][..]
        } else {
            &[0, 1, 5, 6, 6, 7, 7, 8, 9, 9]
        };
        self.latest = to;
        match self.pick(kinds) {
            0 => vec![self.launch(Self::map, from, to)],
            1 => vec![self.launch(Self::stencil, from, to)],
            2 if (from < BUFFERS) == (to < BUFFERS) => {
                let (body, turns) = (self.stencil(), self.rng.random_range(2..6));
                let back = match self.rng.random() {
                    true => Node::Copy(to, from),
                    false => self.launch(|_| body.clone(), to, from),
                };
                self.latest = from;
                vec![Node::Repeat(
                    turns,
                    vec![self.launch(|_| body.clone(), from, to), back],
                )]
            }
            3 if to < BUFFERS => (0..3)
                .map(|_| self.launch(Self::exchange, from, to))
                .collect(),
            4 if (from < BUFFERS) == (to < BUFFERS) => vec![Node::Copy(from, to)],
            5 => vec![Node::Clear(to), self.launch(Self::map, from, to)],
            6 => vec![self.launch(Self::reduction, from, to)],
            7 => vec![self.launch(Self::product, from, to)],
            8 => {
                self.latest = from;
                vec![self.launch(Self::histogram, from, BINS)]
            }
            _ => vec![self.launch(Self::branches, from, to)],
        }
    }

    /// A body can use `x`, `y`, `w` and `h`, load with `A` and `B`, and store its cell with `put`.
    fn launch(&mut self, body: impl FnOnce(&mut Self) -> String, a: usize, o: usize) -> Node {
        let (body, b, [width, height]) = (body(self), self.other(o, false), self.size);
        let is_flat = self.is_flat != self.rng.random_ratio(1, 8);
        let (workgroup, threads, position) = match is_flat {
            true => (
                "64",
                [width * height, 1],
                "let x = id.x % w; let y = id.x / w;",
            ),
            false if self.rng.random_ratio(1, 8) => {
                ("4, 8", [height, width], "let x = id.y; let y = id.x;")
            }
            false => (
                self.pick(&["8, 8", "16, 4"]),
                [width, height],
                "let x = id.x; let y = id.y;",
            ),
        };
        let index = self.pick(&["y * w + x", "x + w * y", "u32(f32(x) + f32(y) * f32(w))"]);
        let (input, load) = match a < BUFFERS {
            true => ("<storage> a: array<u32>", format!("a[{index}]")),
            false => (
                " a: texture_2d<u32>",
                "textureLoad(a, vec2u(x, y), 0).r".to_owned(),
            ),
        };
        let (output, store) = match o {
            BINS => ("<storage, read_write> o: array<atomic<u32>>", String::new()),
            BUFFERS.. => (
                " o: texture_storage_2d<r32uint, write>",
                "textureStore(o, vec2u(x, y), vec4u(v));".to_owned(),
            ),
            _ => (
                "<storage, read_write> o: array<u32>",
                format!("o[{index}] = v;"),
            ),
        };
        let guarded = match self.rng.random() {
            true => format!("if x >= w || y >= h {{ return; }}\n{body}"),
            false => format!("if x < w && y < h {{\n{body}\n}}"),
        };
        let source = format!(
            "@group(0) @binding(0) var{input};
             @group(0) @binding(1) var<storage> b: array<u32>;
             @group(0) @binding(2) var{output};
             @group(0) @binding(3) var<uniform> w: u32;
             const h = {height}u;
             fn A(x: u32, y: u32) -> u32 {{ return {load}; }}
             fn B(x: u32, y: u32) -> u32 {{ return b[y * w + x]; }}
             fn put(x: u32, y: u32, v: u32) {{ {store} }}
             fn clamped(at: i32, n: u32) -> u32 {{ return u32(clamp(at, 0, i32(n) - 1)); }}
             fn wrapped(at: i32, n: u32) -> u32 {{ return u32(at + i32(n)) % n; }}
             fn mirrored(at: i32, n: u32) -> u32 {{ if at < 0 {{ return u32(-at); }} return min(u32(at), 2u * n - 2u - u32(at)); }}
             @compute @workgroup_size({workgroup})
             fn main(@builtin(global_invocation_id) id: vec3u) {{\n{position}\n{guarded}\n}}"
        );
        Node::Launch(Launch {
            source,
            arrays: [a, b, o],
            threads,
        })
    }

    fn map(&mut self) -> String {
        let value = self.pick(&[
            "A(x, y) * 3u + x",
            "A(x, y) ^ B(x, y)",
            "A(w - 1u - x, y) + y",
            "A(x, B(x, y) % h)",
        ]);
        let guard = self.pick(&[
            "true",
            "true",
            "true",
            "x > 0u && y + 1u < h",
            "(x + y) % 2u == 0u",
            "A(x, y) % 3u != 0u",
        ]);
        format!("if {guard} {{ put(x, y, {value}); }}")
    }

    fn stencil(&mut self) -> String {
        let edge = self.pick(&["clamped", "clamped", "wrapped", "mirrored", "inside"]);
        let taps = (1..4).map(|weight| {
            let [dx, dy] = [(); 2].map(|()| self.rng.random_range(-1..=1));
            match edge {
                "inside" => format!("{weight}u * A(u32(i32(x) + {dx}), u32(i32(y) + {dy}))"),
                _ => format!("{weight}u * A({edge}(i32(x) + {dx}, w), {edge}(i32(y) + {dy}, h))"),
            }
        });
        let sum = Vec::from_iter(taps).join(" + ") + self.pick(&["", " + B(x, y)"]);
        let border = self.pick(&["", "put(x, y, A(x, y));"]);
        match edge {
            "inside" => format!(
                "if x == 0u || y == 0u || x == w - 1u || y == h - 1u {{ {border} return; }} put(x, y, {sum});"
            ),
            _ => format!("put(x, y, {sum});"),
        }
    }

    fn exchange(&mut self) -> String {
        let (gap, along_x) = (
            1 << self.rng.random_range(0..5),
            self.rng.random_ratio(3, 4),
        );
        let (own, end, step) = if along_x {
            ("x", "w", "1u")
        } else {
            ("y", "h", "w")
        };
        format!(
            "if ({own} & {gap}u) == 0u && ({own} ^ {gap}u) < {end} {{
                let i = y * w + x; let j = i + {gap}u * {step};
                if o[i] > o[j] {{ let low = o[j]; o[j] = o[i]; o[i] = low + 1u; }}
            }}"
        )
    }

    fn reduction(&mut self) -> String {
        let one = |this: &mut Self, total: &str| {
            let (header, value) = this.pick(&[
                ("var k = 0u; k < w; k++", "A(k, y)"),
                ("var k = 1u; k <= 2u * h; k++", "A(x, k % h) + k"),
                ("var k = i32(w) - 1; k >= 0; k -= 1", "B(u32(k), 0u) * x"),
                ("var k = x; k < w + 9u; k++", "B(k % w, y)"),
                ("var k = 2u; k < 110u; k += 3u", "B(k % w, k % h) ^ first"),
            ]);
            let update = this.pick(&[
                "T += v;",
                "T -= v; if v % 3u == 0u { T += 5u; }",
                "if v % 4u == 1u { continue; } T ^= v;",
                "if v > T { T = v; }",
                "T = select(T, v, v < T);",
                "T *= v | 1u;",
                "T = T * 3u + v;",
                "if T % 7u == 0u { break; } T += v;",
            ]);
            format!(
                "for ({header}) {{ let v = {value}; {} }}",
                update.replace('T', total)
            )
        };
        let guard = self.pick(&["", "if A(x, y) % 5u == 0u { return; }"]);
        let (first, second) = (one(self, "pair.x"), one(self, "second"));
        let second = self.pick(&["", &second]);
        format!(
            "var first = 7u; {guard} var pair = vec2u(A(x, y), 1u); {first}
             first = pair.x + pair.y; var second = first; {second} put(x, y, second);"
        )
    }

    fn product(&mut self) -> String {
        let term = self.pick(&[
            "A(k % w, y) * B(x, k % h)",
            "B(k % w, 1u) + x",
            "A(x, k % h) ^ B(k % w, 0u)",
        ]);
        let guard = self.pick(&["true", "(x + k) % 3u != 0u"]);
        format!(
            "var sum = y; for (var k = 0u; k < 50u; k++) {{ if {guard} {{ sum = sum * 5u + ({term}); }} }} put(x, y, sum);"
        )
    }

    fn histogram(&mut self) -> String {
        let update = self.pick(&[
            "atomicAdd",
            "atomicMax",
            "atomicMin",
            "atomicXor",
            "atomicAnd",
        ]);
        let cell = self.pick(&["A(x, y) % 16u", "3", "x % 16u"]);
        format!("if A(x, y) % 7u == 0u {{ return; }} {update}(&o[{cell}], A(x, y) + y);")
    }

    fn branches(&mut self) -> String {
        format!(
            // With a constant start, some of these loops would crash NVIDIA's compiler.
            "var u = A(x, y); var v = x + 1u; {} put(x, y, u + v);",
            self.block(3, false)
        )
    }

    fn block(&mut self, depth: u32, in_loop: bool) -> String {
        let count = self.rng.random_range(1..4);
        (0..count).map(|_| self.statement(depth, in_loop)).collect()
    }

    fn statement(&mut self, depth: u32, in_loop: bool) -> String {
        let mut value = || {
            self.pick(&[
                "x",
                "y",
                "u",
                "v",
                "B(x, 0u)",
                "B(0u, y)",
                "B(1u, 1u)",
                "(x + y)",
            ])
        };
        let [a, b] = [value(), value()];
        let test = format!("{a} % 3u == {}u", self.rng.random_range(0..3));
        self.serial += 1;
        let name = format!("n{}", self.serial);
        match self.rng.random_range(0..if depth == 0 { 5 } else { 11 }) {
            0 | 1 => format!("u = u * 3u + {a};\n"),
            2 => format!("v += {a} % 5u;\n"),
            3 if in_loop => format!("if {test} {{ {}; }}\n", self.pick(&["break", "continue"])),
            3 | 4 => format!("if {test} && {b} % 2u == 0u {{ put(x, y, v); return; }}\n"),
            5 | 6 => format!(
                "if {test} {{ {} }} else {{ {} }}\n",
                self.block(depth - 1, in_loop),
                self.block(depth - 1, in_loop)
            ),
            7 => {
                let arms = [(); 2].map(|()| self.block(depth - 1, in_loop));
                format!(
                    "switch {a} % 4u {{ case 0u, 2u {{ {} }} case 1u {{}} default {{ {} }} }}\n",
                    arms[0], arms[1]
                )
            }
            8 => format!(
                "{{ var {name} = 2u; if {test} {{ {name} += {b}; }} {} u += {name}; }}\n",
                self.block(depth - 1, in_loop)
            ),
            _ => {
                let end = self.pick(&["3u", "2u + B(1u, 1u) % 2u", "y % 4u", "x % 4u"]);
                format!(
                    "for (var {name} = 0u; {name} < {end}; {name}++) {{ v += {name}; {} }}\n",
                    self.block(depth - 1, true)
                )
            }
        }
    }
}
