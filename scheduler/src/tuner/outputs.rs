//! Compares a candidate's results with those of the graph as written.

use kernelgraph_ir::{Channel, Length, Scalar, Type};

use super::{Bench, Subject};
use crate::{
    Element, Format, Lifetime, Optimize, Result,
    graph::{Argument, GraphData, NodeKind, ResourceKey, Shape},
    schedule::{Checks, POISON, Recipe, RewriteLevel},
};

/// How far a float may move, as a share of its resource's greatest magnitude.
const TOLERANCE: f64 = 1e-3;

/// What the graph as written leaves in each of the subject's results.
pub(super) struct Reference(Vec<Expected>);

struct Expected {
    contents: Contents,
    bytes: Vec<u8>,
    /// For uninitialised scratch, whether each word is one that nothing wrote.
    is_undefined: Vec<bool>,
    /// How far an integer may be off, and how far a float.
    allowed: [f64; 2],
}

/// How a resource's bytes are read.
enum Contents {
    /// As this type from this byte on, and as integers elsewhere.
    Typed(Type, u64),
    Texels(Format),
}

/// A number at one place in two versions of a resource.
struct Pair {
    byte: usize,
    is_float: bool,
    numbers: [f64; 2],
}

impl Pair {
    /// How far apart the two are. Two NaNs are the same.
    fn distance(&self) -> f64 {
        let [a, b] = self.numbers;
        match a - b {
            _ if a == b || (a.is_nan() && b.is_nan()) => 0.0,
            difference if difference.is_nan() => f64::INFINITY,
            difference => difference.abs(),
        }
    }
}

/// The number that starts at a byte of a type, if one does.
fn scalar_at(ty: &Type, byte: u64) -> Option<Scalar> {
    match (ty, ty.sequence()) {
        (&(Type::Scalar(scalar) | Type::Atomic(scalar)), _) => (byte == 0).then_some(scalar),
        (Type::Struct(of), _) => {
            let member = of.members.iter().rfind(|it| u64::from(it.offset) <= byte)?;
            scalar_at(&member.ty, byte - u64::from(member.offset))
        }
        (_, parts) => {
            let (parts, count) = (parts?, ty.part_count().map_or(u64::MAX, u64::from));
            let stride = u64::from(parts.stride);
            scalar_at(&parts.element, byte % stride).filter(|_| byte / stride < count)
        }
    }
}

impl Contents {
    /// A buffer is read as the last kernel that writes it sees it, or else as it is declared.
    fn of(graph: &GraphData, resource: ResourceKey) -> Self {
        let scalar = match graph.resources[resource].shape {
            Shape::Texture(shape) => return Self::Texels(shape.format),
            Shape::Buffer {
                number: Some(Element::F32),
                ..
            } => Scalar::F32,
            Shape::Buffer {
                number: Some(Element::F16),
                ..
            } => Scalar::F16,
            Shape::Buffer { .. } => Scalar::U32,
        };
        let views = graph.nodes.values().filter_map(|node| {
            let NodeKind::Launch(launch) = &node.kind else {
                return None;
            };
            let mut all = launch
                .arguments
                .iter()
                .zip(&graph.kernels[launch.kernel].code().bindings);
            all.find_map(|(argument, binding)| match *argument {
                Argument::Slice(slice, _)
                    if slice.resource == resource && binding.access.writes() =>
                {
                    Some(Self::Typed(binding.layout.clone()?, slice.start))
                }
                _ => None,
            })
        });
        let declared = || Self::Typed(Type::array(Type::Scalar(scalar), Length::Runtime), 0);
        views.last().unwrap_or_else(declared)
    }

    /// Calls `visit` for each number of two versions.
    fn compare(&self, versions: [&[u8]; 2], mut visit: impl FnMut(Pair)) {
        let (len, mut byte) = (versions[0].len(), 0);
        while byte < len {
            let mut pair = |scalar: Scalar, bits: [u64; 2]| {
                let numbers = bits.map(|it| scalar.decode(it));
                visit(Pair {
                    byte,
                    is_float: scalar.is_float(),
                    numbers,
                });
            };
            byte += match *self {
                Self::Texels(format) => {
                    let size = format.texel_size() as usize;
                    let [a, b] = versions.map(|it| format.decode(&it[byte..][..size]));
                    (0..4).for_each(|at| {
                        pair(format.channel().scalar(), [a[at].into(), b[at].into()])
                    });
                    size
                }
                Self::Typed(ref ty, start) => {
                    let own = (byte as u64)
                        .checked_sub(start)
                        .and_then(|at| scalar_at(ty, at));
                    // An integer of 64 bits does not fit a float, so it is compared byte by byte.
                    let is_whole = |it: &Scalar| {
                        byte + it.size() as usize <= len && (it.is_float() || it.size() <= 4)
                    };
                    match own.filter(is_whole) {
                        Some(scalar) => pair(scalar, versions.map(|it| scalar.read(&it[byte..]))),
                        None => pair(Scalar::U32, versions.map(|it| it[byte].into())),
                    }
                    own.filter(is_whole).map_or(1, |it| it.size() as usize)
                }
            };
        }
    }
}

/// One step of a texture's format, for values up to 1.
fn step(format: Format) -> f64 {
    match (format.channel(), format.widths()[0]) {
        (Channel::Unorm, width) => 1.0 / f64::from((1 << width) - 1),
        (Channel::Snorm, width) => 2.0 / f64::from((1 << width) - 2),
        (Channel::Float, width @ ..32) => 1.0 / f64::from(1 << (width - 6)),
        _ => 0.0,
    }
}

impl Expected {
    /// `second` is from another run, with uninitialised scratch poisoned.
    fn new(
        contents: Contents,
        lifetime: Lifetime,
        [bytes, second]: [Vec<u8>; 2],
        tolerance: f64,
    ) -> Self {
        let words = second
            .as_chunks()
            .0
            .iter()
            .take_while(|_| lifetime == Lifetime::Uninitialized);
        let is_undefined = Vec::from_iter(words.map(|&it| it == POISON.to_le_bytes()));
        let (mut allowed, mut magnitude) = ([0.0_f64; 2], 0.0_f64);
        contents.compare([&bytes, &second], |pair| {
            if is_undefined.get(pair.byte / 4) != Some(&true) {
                let noise = &mut allowed[usize::from(pair.is_float)];
                *noise = noise.max(pair.distance());
                if pair.is_float && pair.numbers[0].is_finite() {
                    magnitude = magnitude.max(pair.numbers[0].abs());
                }
            }
        });
        // The steps of a fraction are as large in a dark picture as in a bright one.
        let is_fraction = matches!(contents, Contents::Texels(format) if matches!(format.channel(), Channel::Unorm | Channel::Snorm));
        allowed[1] += tolerance * if is_fraction { 1.0 } else { magnitude };
        Self {
            contents,
            bytes,
            is_undefined,
            allowed,
        }
    }

    fn admits(&self, found: &[u8]) -> bool {
        let mut is_near = true;
        if self.bytes != found {
            self.contents.compare([&self.bytes, found], |pair| {
                is_near &= self.is_undefined.get(pair.byte / 4) == Some(&true)
                    || pair.distance() <= self.allowed[usize::from(pair.is_float)];
            });
        }
        is_near
    }
}

impl Reference {
    pub async fn new(bench: &impl Bench, subject: &Subject<'_>) -> Result<Self> {
        let as_written = Recipe::of(RewriteLevel::AsWritten);
        let first = results(bench, subject, &as_written, Checks::Off).await?;
        let second = results(bench, subject, &as_written, Checks::Poison).await?;
        // A texel that is rounded the other way on its way through the graph shows in the results.
        let graph = subject.plan.graph().data();
        let steps = graph
            .resources
            .values()
            .filter_map(|it| Some(step(it.texture()?.format)));
        let coarsest = steps.fold(0.0, f64::max);
        let is_exact = subject.options.optimize == Optimize::Exact;
        let tolerance = if is_exact {
            0.0
        } else {
            TOLERANCE.max(2.0 * coarsest)
        };
        let all = subject.results.iter().zip(first).zip(second);
        let all = all.map(|((slice, first), second)| {
            let lifetime = graph.resources[slice.resource].lifetime;
            Expected::new(
                Contents::of(graph, slice.resource),
                lifetime,
                [first, second],
                tolerance,
            )
        });
        Ok(Self(all.collect()))
    }

    /// Whether a recipe gives these results.
    pub async fn agrees(
        &self,
        bench: &impl Bench,
        subject: &Subject<'_>,
        recipe: &Recipe,
    ) -> Result<bool> {
        let found = results(bench, subject, recipe, Checks::Off).await?;
        Ok(self.0.iter().zip(found).all(|it| it.0.admits(&it.1)))
    }
}

/// What one run of a recipe leaves.
async fn results(
    bench: &impl Bench,
    subject: &Subject<'_>,
    recipe: &Recipe,
    checks: Checks,
) -> Result<Vec<Vec<u8>>> {
    let mut trial = bench
        .trial(subject.options_for(recipe, checks), None)
        .await?;
    bench.run(&mut trial, 1).await?;
    bench.read(&mut trial, &subject.results).await
}

#[cfg(test)]
mod tests {
    use kernelgraph_ir::Member;

    use super::*;

    /// Whether the third run passes, given two as written. Each is a struct of two numbers.
    fn admits(
        scalars: [Scalar; 2],
        lifetime: Lifetime,
        runs: [[u32; 2]; 3],
        tolerance: f64,
    ) -> bool {
        let members = scalars
            .into_iter()
            .zip([0, 4])
            .map(|(scalar, offset)| Member {
                name: format!("at{offset}"),
                ty: Type::Scalar(scalar),
                offset,
            });
        let contents = Contents::Typed(Type::placed_struct("S", members.collect(), 8, 4), 0);
        let [first, second, found] = runs.map(|run| bytemuck::bytes_of(&run).to_vec());
        Expected::new(contents, lifetime, [first, second], tolerance).admits(&found)
    }

    #[test]
    fn floats_may_move_a_little() {
        let check = |found: f32, tolerance| {
            let runs = [[100.0, 1.0], [100.0, 1.0], [100.0, found]];
            let runs = runs.map(|run: [f32; 2]| run.map(f32::to_bits));
            admits([Scalar::F32; 2], Lifetime::Scratch, runs, tolerance)
        };
        assert!(check(1.05, TOLERANCE) && check(1.0, 0.0));
        assert!(!check(1.2, TOLERANCE) && !check(f32::NAN, TOLERANCE) && !check(1.0001, 0.0));
    }

    #[test]
    fn integers_beside_floats_may_move_only_as_far_as_two_runs_differ() {
        for scalar in [Scalar::U32, Scalar::I32] {
            let check = |second: u32, found: u32| {
                let runs = [0, second, found].map(|it| [1e30_f32.to_bits(), 0xff00_0000 + it]);
                admits([Scalar::F32, scalar], Lifetime::Scratch, runs, TOLERANCE)
            };
            assert!(check(0, 0) && check(2, 1) && !check(0, 1) && !check(2, 4));
        }
    }

    #[test]
    fn what_nothing_wrote_may_be_anything() {
        let check = |found| {
            admits(
                [Scalar::U32; 2],
                Lifetime::Uninitialized,
                [[1, 0], [1, POISON], found],
                TOLERANCE,
            )
        };
        assert!(check([1, 77]) && !check([2, 0]));
    }
}
