//! What each operator and function computes, over numbers and over ranges of them.

use super::Outcome;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operator {
    Negate,
    Not,
    Abs,
    Ceil,
    Floor,
    Round,
    Sqrt,
    Log2,
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    Less,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Greater,
    And,
    Or,
    Pow,
    Min,
    Max,
    Select,
}

/// The least and greatest value of a formula.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    least: f64,
    pub(crate) greatest: f64,
}

impl Bounds {
    pub(super) fn between(values: impl IntoIterator<Item = f64>) -> Self {
        let none = Self {
            least: f64::INFINITY,
            greatest: f64::NEG_INFINITY,
        };
        values.into_iter().fold(none, |so_far, value| Self {
            least: so_far.least.min(value),
            greatest: so_far.greatest.max(value),
        })
    }

    /// Its ends, and the whole numbers within it around which an operator may turn.
    fn turning_points(self) -> impl Iterator<Item = f64> + Clone {
        let points = [self.least, self.greatest, -1.0, 0.0, 1.0].into_iter();
        points.filter(move |point| (self.least..=self.greatest).contains(point))
    }
}

/// `value` as a whole number that is not negative.
pub(crate) fn whole(value: f64) -> Outcome<u64> {
    if !(0.0..=(1u64 << 53) as f64).contains(&value) {
        Err(format!(
            "expected a whole number from 0 to 2^53, found {value:?}"
        ))
    } else if value.fract() != 0.0 {
        Err(format!(
            "expected a whole number, found {value}; round it with ceil() or floor()"
        ))
    } else {
        Ok(value as u64)
    }
}

impl Operator {
    /// Whether it gives a float for floats. The others round, or give 1 or 0.
    pub(super) fn keeps_floats(self) -> bool {
        use Operator::*;
        matches!(
            self,
            Negate
                | Abs
                | Sqrt
                | Log2
                | Add
                | Subtract
                | Multiply
                | Divide
                | Remainder
                | Pow
                | Min
                | Max
                | Select
        )
    }

    pub const FUNCTIONS: [(&str, Self); 10] = [
        ("abs", Self::Abs),
        ("ceil", Self::Ceil),
        ("floor", Self::Floor),
        ("log2", Self::Log2),
        ("max", Self::Max),
        ("min", Self::Min),
        ("pow", Self::Pow),
        ("round", Self::Round),
        ("select", Self::Select),
        ("sqrt", Self::Sqrt),
    ];

    /// The operator that stands between two operands, and how tightly it binds.
    pub fn infix(symbol: &str) -> Option<(Self, u8)> {
        Some(match symbol {
            "||" => (Self::Or, 1),
            "&&" => (Self::And, 2),
            "==" => (Self::Equal, 3),
            "!=" => (Self::Unequal, 3),
            "<" => (Self::Less, 4),
            "<=" => (Self::AtMost, 4),
            ">=" => (Self::AtLeast, 4),
            ">" => (Self::Greater, 4),
            "<<" => (Self::ShiftLeft, 5),
            ">>" => (Self::ShiftRight, 5),
            "+" => (Self::Add, 6),
            "-" => (Self::Subtract, 6),
            "*" => (Self::Multiply, 7),
            "/" => (Self::Divide, 7),
            "//" => (Self::FloorDivide, 7),
            "%" => (Self::Remainder, 7),
            _ => return None,
        })
    }

    pub fn arity(self) -> usize {
        use Operator as O;
        match self {
            O::Negate | O::Not | O::Abs | O::Ceil | O::Floor | O::Round | O::Sqrt | O::Log2 => 1,
            O::Select => 3,
            _ => 2,
        }
    }

    /// The error of an operand counts only if that operand is needed.
    pub fn apply(self, operands: &[Outcome]) -> Outcome {
        let operand = |at: usize| operands[at].clone();
        let holds = |at: usize| operand(at).map(|value| value != 0.0);
        match self {
            Self::Select => operand(holds(2)?.into()),
            Self::And => Ok((holds(0)? && holds(1)?).into()),
            Self::Or => Ok((holds(0)? || holds(1)?).into()),
            _ => self.compute(operand(0)?, operand(operands.len() - 1)?),
        }
    }

    fn compute(self, a: f64, b: f64) -> Outcome {
        let defined = |name: &str, value: f64| match value.is_nan() {
            true => Err(format!(
                "`{name}` is not defined for {:?}",
                &[a, b][..self.arity()]
            )),
            false => Ok(value),
        };
        let power_of_two = || whole(b).map(|exponent| (exponent as f64).exp2());
        Ok(match self {
            Self::Negate => -a,
            Self::Not => (a == 0.0).into(),
            Self::Abs => a.abs(),
            Self::Ceil => a.ceil(),
            Self::Floor => a.floor(),
            Self::Round => a.round(),
            Self::Sqrt => defined("sqrt", a.sqrt())?,
            Self::Log2 => defined("log2", a.log2())?,
            Self::Pow => defined("pow", a.powf(b))?,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide | Self::FloorDivide | Self::Remainder if b == 0.0 => {
                return Err("division by zero".into());
            }
            Self::Divide => a / b,
            Self::FloorDivide => (a / b).floor(),
            Self::Remainder => a - b * (a / b).floor(),
            Self::ShiftLeft => a * power_of_two()?,
            Self::ShiftRight => (a / power_of_two()?).floor(),
            Self::Less => (a < b).into(),
            Self::AtMost => (a <= b).into(),
            Self::Equal => (a == b).into(),
            Self::Unequal => (a != b).into(),
            Self::AtLeast => (a >= b).into(),
            Self::Greater => (a > b).into(),
            Self::And | Self::Or | Self::Select => unreachable!("`apply` does these"),
        })
    }

    /// Results are checked against these bounds later, so bounds that are too narrow give an error and no wrong value.
    pub(super) fn bounds(self, operands: &[Bounds]) -> Bounds {
        let (a, b) = (operands[0], operands[operands.len().min(2) - 1]);
        match self {
            Self::Select => Bounds::between(a.turning_points().chain(b.turning_points())),
            Self::Remainder => Bounds::between(b.turning_points().chain([0.0])),
            Self::Equal | Self::Unequal | Self::Not | Self::And | Self::Or => {
                Bounds::between([0.0, 1.0])
            }
            _ => {
                let row = |a| (b.turning_points()).filter_map(move |b| self.compute(a, b).ok());
                Bounds::between(a.turning_points().flat_map(row))
            }
        }
    }
}
