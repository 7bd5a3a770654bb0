//! Compares a candidate's results with those of the graph as written.

use kernelgraph::{
    Element, Optimize, Result,
    internal::{Base, Channel, POISON, Recipe, ResourceDef, Shape},
};

use super::trial::Bench;

/// How far a float may move, as a share of its resource's greatest magnitude.
const TOLERANCE: f64 = 1e-3;

/// What the graph as written leaves in each of a bench's results.
pub(super) struct Reference(Vec<Expected>);

struct Expected {
    bytes: Vec<u8>,
    numbers: Vec<f64>,
    /// Whether each number is one that nothing wrote, in uninitialised scratch.
    is_undefined: Vec<bool>,
    /// How far an integer may be off, and how far a float.
    allowed: [f64; 2],
}

/// How a resource's bytes are read.
#[derive(Clone, Copy)]
enum Numbers {
    Integers(Element),
    Floats(Element),
    /// A struct's words. Those that look like floats are taken for floats.
    Words,
    Texels(kernelgraph::Format),
}

impl Numbers {
    fn of(def: &ResourceDef) -> Self {
        match def.shape {
            Shape::Texture(shape) => Self::Texels(shape.format),
            Shape::Buffer {
                number: Some(element @ (Element::F32 | Element::F16)),
                ..
            } => Self::Floats(element),
            Shape::Buffer {
                number: Some(element @ (Element::U32 | Element::I32)),
                ..
            } => Self::Integers(element),
            Shape::Buffer { .. } => Self::Words,
        }
    }

    /// The bytes that each group of numbers takes, and how many numbers that is.
    fn group(self) -> (usize, usize) {
        match self {
            Self::Integers(element) | Self::Floats(element) => (element.size(), 1),
            Self::Words => (4, 1),
            Self::Texels(format) => (format.texel_size() as usize, 4),
        }
    }

    fn read(self, bytes: &[u8]) -> Vec<f64> {
        let number = |channel: Channel, bits: u32| channel.scalar().decode(bits.into());
        let mut numbers = Vec::new();
        for group in bytes.chunks(self.group().0) {
            let bits = group
                .iter()
                .take(4)
                .rfold(0, |all, &byte| all << 8 | u32::from(byte));
            match self {
                Self::Texels(format) => {
                    numbers.extend(format.decode(group).map(|it| number(format.channel(), it)))
                }
                Self::Floats(Element::F16) => {
                    numbers.push(number(Channel::Float, Channel::Float.decode(16, bits)))
                }
                Self::Floats(_) | Self::Words => numbers.push(number(Channel::Float, bits)),
                Self::Integers(Element::I32) => numbers.push(number(Channel::Sint, bits)),
                Self::Integers(_) => numbers.push(bits.into()),
            }
        }
        numbers
    }

    /// Whether a number is a float. A small integer in a struct reads as a subnormal, or if it is negative as a NaN.
    fn is_float(self, number: f64) -> bool {
        match self {
            Self::Integers(_) => false,
            Self::Floats(_) => true,
            Self::Words => number == 0.0 || (number as f32).is_normal(),
            Self::Texels(format) => format.channel().scalar().is_float(),
        }
    }

    /// One step of the format, at this magnitude.
    fn step(self, magnitude: f64) -> f64 {
        match self {
            Self::Floats(Element::F16) => magnitude / 1024.0,
            Self::Texels(format) => match (format.channel(), format.widths()[0]) {
                (Channel::Unorm, width) => 1.01 / f64::from((1 << width) - 1),
                (Channel::Snorm, width) => 2.02 / f64::from((1 << width) - 2),
                (Channel::Float, width @ ..32) => magnitude / f64::from(1 << (width - 6)),
                _ => 0.0,
            },
            _ => 0.0,
        }
    }
}

/// How far apart two numbers are. Two NaNs are the same.
fn distance(a: f64, b: f64) -> f64 {
    match a - b {
        _ if a == b || (a.is_nan() && b.is_nan()) => 0.0,
        difference if difference.is_nan() => f64::INFINITY,
        difference => difference.abs(),
    }
}

impl Expected {
    /// `second` is from another run, with uninitialised scratch poisoned.
    fn new(def: &ResourceDef, bytes: Vec<u8>, second: &[u8], tolerance: f64) -> Self {
        let kind = Numbers::of(def);
        let (numbers, (size, count)) = (kind.read(&bytes), kind.group());
        let is_poison = |at: usize| {
            let word = second
                .get(at * size / 4 * 4..)
                .and_then(|rest| rest.first_chunk());
            def.lifetime == kernelgraph::Lifetime::Uninitialized
                && word == Some(&POISON.to_le_bytes())
        };
        let is_undefined = Vec::from_iter((0..numbers.len()).map(|at| is_poison(at / count)));
        let (mut noise, mut magnitude) = ([0.0_f64; 2], 0.0_f64);
        for ((&a, b), _) in numbers
            .iter()
            .zip(kind.read(second))
            .zip(&is_undefined)
            .filter(|it| !it.1)
        {
            let is_float = kind.is_float(a);
            noise[usize::from(is_float)] = noise[usize::from(is_float)].max(distance(a, b));
            magnitude = magnitude.max(if is_float && a.is_finite() {
                a.abs()
            } else {
                0.0
            });
        }
        let rounding = if tolerance == 0.0 {
            0.0
        } else {
            (magnitude * tolerance).max(kind.step(magnitude))
        };
        Self {
            bytes,
            numbers,
            is_undefined,
            allowed: [noise[0], noise[1] + rounding],
        }
    }

    fn admits(&self, def: &ResourceDef, bytes: &[u8]) -> bool {
        let kind = Numbers::of(def);
        let is_near = |(at, (&expected, found)): (usize, (&f64, f64))| {
            let (is_float, (size, count)) = (
                kind.is_float(expected) && kind.is_float(found),
                kind.group(),
            );
            let own = at / count * size..((at / count + 1) * size).min(bytes.len());
            // A struct's negative integers all read as NaNs, so only their bits can tell them apart.
            let is_opaque = matches!(kind, Numbers::Words) && expected.is_nan();
            self.is_undefined[at]
                || self.bytes[own.clone()] == bytes[own]
                || (!is_opaque && distance(expected, found) <= self.allowed[usize::from(is_float)])
        };
        self.bytes == bytes
            || self
                .numbers
                .iter()
                .zip(kind.read(bytes))
                .enumerate()
                .all(is_near)
    }
}

impl Reference {
    pub async fn new(bench: &Bench<'_>) -> Result<Self> {
        let as_written = Recipe::of(Base::AsWritten);
        let first = bench
            .trial(&as_written)?
            .results(bench.results.clone())
            .await?;
        let second = bench
            .trial_with(&as_written, true)?
            .results(bench.results.clone())
            .await?;
        // A texel that is rounded the other way on its way through the graph shows in the results.
        let steps = bench
            .graph()
            .resources
            .values()
            .filter(|it| it.texture().is_some());
        let coarsest = steps
            .map(|def| Numbers::of(def).step(1.0))
            .fold(0.0, f64::max);
        let is_exact = bench.options().optimize == Optimize::Exact;
        let tolerance = if is_exact {
            0.0
        } else {
            TOLERANCE.max(2.0 * coarsest)
        };
        let all = bench
            .results
            .iter()
            .zip(first)
            .zip(second)
            .map(|((slice, first), second)| {
                Expected::new(
                    &bench.graph().resources[slice.resource],
                    first,
                    &second,
                    tolerance,
                )
            });
        Ok(Self(all.collect()))
    }

    /// Whether a recipe runs, and gives these results.
    pub async fn agrees(&self, bench: &Bench<'_>, recipe: &Recipe) -> bool {
        let Ok(trial) = bench.trial(recipe) else {
            return false;
        };
        trial
            .results(bench.results.clone())
            .await
            .is_ok_and(|found| {
                let mut all = self.0.iter().zip(&bench.results).zip(found);
                all.all(|((expected, slice), bytes)| {
                    expected.admits(&bench.graph().resources[slice.resource], &bytes)
                })
            })
    }
}

#[cfg(test)]
mod tests {
    use kernelgraph::{
        Element, Lifetime,
        internal::{POISON, ResourceDef, Shape},
    };

    use super::Expected;

    /// Whether `found` passes, given two runs as written.
    fn admits(
        number: Option<Element>,
        lifetime: Lifetime,
        runs: [[u32; 2]; 3],
        is_exact: bool,
    ) -> bool {
        let shape = Shape::Buffer {
            size: 8,
            element_size: 4,
            number,
        };
        let def = ResourceDef::new("x", shape, lifetime);
        let [first, second, found] = runs.map(|run| bytemuck::bytes_of(&run).to_vec());
        Expected::new(
            &def,
            first,
            &second,
            if is_exact { 0.0 } else { super::TOLERANCE },
        )
        .admits(&def, &found)
    }

    #[test]
    fn floats_may_move_a_little_and_integers_only_as_far_as_two_runs_differ() {
        let floats = |found: f32, is_exact| {
            let runs = [[100.0, 1.0], [100.0, 1.0], [100.0, found]]
                .map(|run: [f32; 2]| run.map(f32::to_bits));
            admits(Some(Element::F32), Lifetime::Scratch, runs, is_exact)
        };
        assert!(floats(1.05, false) && floats(1.0, true));
        assert!(!floats(1.2, false) && !floats(f32::NAN, false) && !floats(1.0001, true));
        let integers = |number, second: u32, found: u32| {
            admits(
                number,
                Lifetime::Scratch,
                [[1 << 30, 5], [1 << 30, second], [1 << 30, found]],
                false,
            )
        };
        for number in [Some(Element::U32), None] {
            assert!(integers(number, 5, 5) && integers(number, 7, 6));
            assert!(!integers(number, 5, 6) && !integers(number, 7, 9));
        }
        let negative = [[0, u32::MAX], [0, u32::MAX], [0, u32::MAX - 1]];
        assert!(!admits(None, Lifetime::Scratch, negative, false));
    }

    #[test]
    fn what_nothing_wrote_may_be_anything() {
        let check = |found| {
            admits(
                Some(Element::U32),
                Lifetime::Uninitialized,
                [[1, 0], [1, POISON], found],
                false,
            )
        };
        assert!(check([1, 77]) && !check([2, 0]));
    }
}
