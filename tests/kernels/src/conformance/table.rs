//! Turns the rule for an operation into rows of cases.

use rand::{
    SeedableRng,
    rngs::SmallRng,
    seq::{IndexedRandom, SliceRandom},
};

use super::{
    interval::Interval,
    types::{Scalar, Type},
};

/// The most cases in a row.
const MOST_CASES: usize = 512;

/// One overload of an operation.
#[derive(Clone)]
pub struct Row {
    /// Its WGSL, in which `$0` stands for the first operand and `$T` for the result's type.
    pub template: String,
    pub operands: Vec<Type>,
    pub result: Type,
    /// They are in a random order, so that the first few are a fair sample.
    pub cases: Vec<Case>,
}

#[derive(Clone)]
pub struct Case {
    /// The numbers in each operand.
    pub operands: Vec<Vec<f64>>,
    pub expected: Vec<Interval>,
    /// Whether WGSL allows these operands in a const-expression.
    pub may_be_constant: bool,
}

/// An operand of an operation that works on one component at a time.
#[derive(Clone)]
pub struct Operand {
    scalar: Scalar,
    values: Vec<f64>,
    /// Whether it stays a scalar when the other operands are vectors.
    is_shared: bool,
}

impl Scalar {
    /// An operand that takes each of this type's edge values.
    pub(super) fn any(self) -> Operand {
        self.among(self.edges())
    }

    pub(super) fn among<T: Into<f64>>(self, values: impl IntoIterator<Item = T>) -> Operand {
        Operand {
            scalar: self,
            values: values.into_iter().map(|x| self.nearest(x.into())).collect(),
            is_shared: false,
        }
    }
}

impl Operand {
    pub fn shared(mut self) -> Self {
        self.is_shared = true;
        self
    }
}

pub struct Table {
    pub rows: Vec<Row>,
    rng: SmallRng,
}

impl Table {
    pub fn new() -> Self {
        Self {
            rows: Vec::new(),
            rng: SmallRng::seed_from_u64(0),
        }
    }

    /// Adds an operation that works on one component at a time, for scalars and for vectors.
    pub fn each<const N: usize>(
        &mut self,
        template: &str,
        operands: [Operand; N],
        rule: impl Fn([Interval; N]) -> Interval,
    ) {
        self.each_checked(template, operands, rule, |_| true);
    }

    /// The same, where a const-expression's operands must pass a test.
    pub fn each_checked<const N: usize>(
        &mut self,
        template: &str,
        operands: [Operand; N],
        rule: impl Fn([Interval; N]) -> Interval,
        may_be_constant: impl Fn([f64; N]) -> bool,
    ) {
        let count = operands.iter().map(|it| it.values.len()).product();
        let picks = rand::seq::index::sample(&mut self.rng, count, count.min(MOST_CASES));
        let cases = picks.iter().filter_map(|mut pick| {
            let numbers = operands.each_ref().map(|it| {
                let at = pick % it.values.len();
                pick /= it.values.len();
                it.scalar.exactly(it.values[at])
            });
            let expected = Some(rule(numbers)).filter(|it| it.is_bounded())?;
            Some(Case {
                operands: numbers.iter().map(|it| vec![it.low]).collect(),
                expected: vec![expected],
                may_be_constant: may_be_constant(numbers.map(|it| it.low)),
            })
        });
        let scalars: Vec<Case> = cases.collect();
        let width = *[2, 3, 4].choose(&mut self.rng).expect("a width");
        let vectors = vectors(&scalars, &operands, width);
        for (width, cases) in [(1, scalars), (width, vectors)] {
            let ty = |it: &Operand| it.scalar.vector(if it.is_shared { 1 } else { width });
            self.add(template, &operands.each_ref().map(ty), [1, width], cases);
        }
    }

    /// Adds an operation on whole vectors or matrices. The result has these columns and rows.
    pub fn whole<const N: usize>(
        &mut self,
        template: &str,
        operands: [Type; N],
        shape: [usize; 2],
        rule: impl Fn([&[Interval]; N]) -> Vec<Interval>,
    ) {
        let values = operands.map(|ty| (ty, ty.scalar.moderate()));
        self.whole_among(template, values, shape, rule);
    }

    /// The same, with the values that each operand's numbers are drawn from.
    pub fn whole_among<const N: usize>(
        &mut self,
        template: &str,
        operands: [(Type, Vec<f64>); N],
        shape: [usize; 2],
        rule: impl Fn([&[Interval]; N]) -> Vec<Interval>,
    ) {
        let count = (128 / (shape[0] * shape[1])).min(64);
        let cases = (0..count).filter_map(|_| {
            let numbers = operands.each_ref().map(|(ty, values)| {
                let mut draw = || *values.choose(&mut self.rng).expect("a value");
                let numbers = (0..ty.components()).map(|_| ty.scalar.exactly(draw()));
                numbers.collect::<Vec<_>>()
            });
            let expected = rule(numbers.each_ref().map(Vec::as_slice));
            expected.iter().all(|it| it.is_bounded()).then(|| Case {
                operands: (numbers.iter())
                    .map(|operand| operand.iter().map(|it| it.low).collect())
                    .collect(),
                expected,
                may_be_constant: true,
            })
        });
        let cases = cases.collect();
        self.add(template, &operands.map(|it| it.0), shape, cases);
    }

    fn add(&mut self, template: &str, operands: &[Type], shape: [usize; 2], mut cases: Vec<Case>) {
        assert!(!cases.is_empty(), "`{template}` has no cases");
        cases.shuffle(&mut self.rng);
        self.rows.push(Row {
            template: template.to_owned(),
            operands: operands.to_vec(),
            result: cases[0].expected[0].ty.matrix(shape[0], shape[1]),
            cases,
        });
    }
}

/// Joins scalar cases into vectors. Those in one vector agree in the shared operands.
fn vectors(scalars: &[Case], operands: &[Operand], width: usize) -> Vec<Case> {
    let key = |case: &Case| {
        let pairs = operands.iter().zip(&case.operands);
        let shared = pairs
            .filter(|it| it.0.is_shared)
            .map(|it| it.1[0].to_bits());
        (case.may_be_constant, shared.collect::<Vec<_>>())
    };
    let mut keyed: Vec<_> = scalars.iter().map(|case| (key(case), case)).collect();
    keyed.sort_by(|a, b| a.0.cmp(&b.0));
    let groups = keyed.chunk_by(|a, b| a.0 == b.0);
    let join = |chunk: &[(_, &Case)]| {
        let parts = || chunk.iter().map(|it| it.1).cycle();
        let operand = |(at, operand): (usize, &Operand)| {
            let width = if operand.is_shared { 1 } else { width };
            parts().take(width).map(|it| it.operands[at][0]).collect()
        };
        Case {
            operands: operands.iter().enumerate().map(operand).collect(),
            expected: parts().take(width).map(|it| it.expected[0]).collect(),
            may_be_constant: chunk[0].1.may_be_constant,
        }
    };
    groups.flat_map(|it| it.chunks(width)).map(join).collect()
}
