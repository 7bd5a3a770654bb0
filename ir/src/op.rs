//! The operations that compute a value from values, with their names and signatures.

use crate::{Scalar, Type};

/// The scalar types that an operation takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Domain {
    All,
    Numbers,
    /// Floats and signed integers.
    Signed,
    Floats,
    Integers,
    /// Integers and `bool`.
    Bits,
    Only(Scalar),
}

impl Domain {
    pub fn contains(self, scalar: Scalar) -> bool {
        match self {
            Self::All => true,
            Self::Numbers => scalar != Scalar::Bool,
            Self::Signed => scalar.is_float() || scalar.is_signed(),
            Self::Floats => scalar.is_float(),
            Self::Integers => scalar.is_integer(),
            Self::Bits => !scalar.is_float(),
            Self::Only(only) => scalar == only,
        }
    }
}

/// An operand or a result, in terms of the first operand: a scalar or vector `T` of some scalar type `S`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pattern {
    /// `T` itself.
    T,
    /// `T`, which must be a vector.
    Vector,
    /// `T`, which must have three components.
    Triple,
    /// A square matrix of `S`.
    Square,
    /// `S`.
    S,
    /// As many components as `T`, of this scalar type.
    Like(Scalar),
    /// So many components of this scalar type.
    Fixed(Scalar, u8),
}

impl Pattern {
    /// The scalar type that it demands, unless that is `S`.
    pub fn own_scalar(self) -> Option<Scalar> {
        match self {
            Self::Like(scalar) | Self::Fixed(scalar, _) => Some(scalar),
            _ => None,
        }
    }

    fn instantiate(self, first: &Type) -> Option<Type> {
        match (self, first) {
            (Self::T, Type::Scalar(_) | Type::Vector(..))
            | (Self::Vector, Type::Vector(..))
            | (Self::Triple, Type::Vector(_, 3)) => Some(first.clone()),
            (Self::Square, Type::Matrix { columns, rows, .. }) if columns == rows => {
                Some(first.clone())
            }
            (Self::S, _) => first.scalar().map(Type::Scalar),
            (Self::Like(scalar), _) => Some(Type::vector(scalar, first.lanes()?.1)),
            (Self::Fixed(scalar, width), _) => Some(Type::vector(scalar, width)),
            _ => None,
        }
    }
}

/// The types that an operation takes and gives.
#[derive(Clone, Copy)]
pub(crate) struct Signature {
    pub domain: Domain,
    pub operands: &'static [Pattern],
    pub result: Pattern,
}

impl Signature {
    /// The type of the result, if the operands fit.
    pub fn result_type(self, operands: &[&Type]) -> Option<Type> {
        let first = *operands.first()?;
        let mut pairs = self.operands.iter().zip(operands);
        let fits = operands.len() == self.operands.len()
            && self.domain.contains(first.scalar()?)
            && pairs.all(|(pattern, &ty)| pattern.instantiate(first).as_ref() == Some(ty));
        fits.then(|| self.result.instantiate(first))?
    }
}

macro_rules! operations {
    (
        $(#[$doc:meta])* $op:ident;
        $($(#[$special_doc:meta])* $special:ident $special_name:literal;)*
        =>
        $($variant:ident $name:literal $domain:expr, [$($operand:expr),*] -> $result:expr;)*
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $op {
            $($(#[$special_doc])* $special,)*
            $(#[doc = concat!("WGSL's `", $name, "`.")] $variant,)*
        }

        impl $op {
            /// Its spelling in WGSL.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$special => $special_name,)*
                    $(Self::$variant => $name,)*
                }
            }

            /// The built-in function with this name.
            #[allow(unreachable_patterns, reason = "two operators are spelt `-`")]
            pub(crate) fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// Its signature, unless the result's type must be given.
            pub(crate) fn signature(self) -> Option<Signature> {
                use {Domain::*, Pattern::*, Scalar::*};
                let (domain, operands, result): (_, &[_], _) = match self {
                    $(Self::$special => return None,)*
                    $(Self::$variant => ($domain, &[$($operand),*], $result),)*
                };
                Some(Signature { domain, operands, result })
            }
        }
    };
}

operations! {
    /// An operation with no effect, whose result depends on its operands alone.
    ///
    /// Each has WGSL's meaning at run time: `x / 0` is `x`, and a shift takes its amount modulo the width.
    /// Vectors and scalars are never mixed, and only [`Op::MatrixProduct`] computes with matrices.
    Op;
    /// A vector from scalars, or a matrix, array or struct from its parts.
    Construct "construct";
    /// The part of the first operand at the index in the second. It is zero if that is out of bounds.
    Extract "extract";
    /// The operand itself. Only a kernel that was lowered for debugging has one, as any pass folds it away.
    Copy "copy";
    /// The same numbers in another scalar type.
    Convert "convert";
    /// The same bits as another type.
    Bitcast "bitcast";
    /// The product of two matrices, or of a matrix and a vector in either order.
    MatrixProduct "*";
    =>
    Negate "-" Signed, [T] -> T;
    Not "!" Only(Bool), [T] -> T;
    Complement "~" Integers, [T] -> T;
    Add "+" Numbers, [T, T] -> T;
    Subtract "-" Numbers, [T, T] -> T;
    Multiply "*" Numbers, [T, T] -> T;
    Divide "/" Numbers, [T, T] -> T;
    Remainder "%" Numbers, [T, T] -> T;
    And "&" Bits, [T, T] -> T;
    Or "|" Bits, [T, T] -> T;
    Xor "^" Integers, [T, T] -> T;
    ShiftLeft "<<" Integers, [T, Like(U32)] -> T;
    ShiftRight ">>" Integers, [T, Like(U32)] -> T;
    Equal "==" All, [T, T] -> Like(Bool);
    NotEqual "!=" All, [T, T] -> Like(Bool);
    Less "<" Numbers, [T, T] -> Like(Bool);
    LessEqual "<=" Numbers, [T, T] -> Like(Bool);
    Greater ">" Numbers, [T, T] -> Like(Bool);
    GreaterEqual ">=" Numbers, [T, T] -> Like(Bool);
    Select "select" All, [T, T, Like(Bool)] -> T;
    AllOf "all" Only(Bool), [T] -> S;
    AnyOf "any" Only(Bool), [T] -> S;
    Abs "abs" Numbers, [T] -> T;
    Min "min" Numbers, [T, T] -> T;
    Max "max" Numbers, [T, T] -> T;
    Clamp "clamp" Numbers, [T, T, T] -> T;
    Sign "sign" Signed, [T] -> T;
    Saturate "saturate" Floats, [T] -> T;
    Sin "sin" Floats, [T] -> T;
    Cos "cos" Floats, [T] -> T;
    Tan "tan" Floats, [T] -> T;
    Sinh "sinh" Floats, [T] -> T;
    Cosh "cosh" Floats, [T] -> T;
    Tanh "tanh" Floats, [T] -> T;
    Asin "asin" Floats, [T] -> T;
    Acos "acos" Floats, [T] -> T;
    Atan "atan" Floats, [T] -> T;
    Atan2 "atan2" Floats, [T, T] -> T;
    Asinh "asinh" Floats, [T] -> T;
    Acosh "acosh" Floats, [T] -> T;
    Atanh "atanh" Floats, [T] -> T;
    Radians "radians" Floats, [T] -> T;
    Degrees "degrees" Floats, [T] -> T;
    Ceil "ceil" Floats, [T] -> T;
    Floor "floor" Floats, [T] -> T;
    Round "round" Floats, [T] -> T;
    Trunc "trunc" Floats, [T] -> T;
    Fract "fract" Floats, [T] -> T;
    Significand "frexp(…).fract" Floats, [T] -> T;
    Exponent "frexp(…).exp" Floats, [T] -> Like(I32);
    Ldexp "ldexp" Floats, [T, Like(I32)] -> T;
    Exp "exp" Floats, [T] -> T;
    Exp2 "exp2" Floats, [T] -> T;
    Log "log" Floats, [T] -> T;
    Log2 "log2" Floats, [T] -> T;
    Pow "pow" Floats, [T, T] -> T;
    Sqrt "sqrt" Floats, [T] -> T;
    InverseSqrt "inverseSqrt" Floats, [T] -> T;
    Fma "fma" Floats, [T, T, T] -> T;
    Mix "mix" Floats, [T, T, T] -> T;
    Step "step" Floats, [T, T] -> T;
    Smoothstep "smoothstep" Floats, [T, T, T] -> T;
    QuantizeToF16 "quantizeToF16" Only(F32), [T] -> T;
    Dot "dot" Numbers, [Vector, Vector] -> S;
    Cross "cross" Floats, [Triple, Triple] -> Triple;
    Length "length" Floats, [T] -> S;
    Distance "distance" Floats, [T, T] -> S;
    Normalize "normalize" Floats, [Vector] -> Vector;
    FaceForward "faceForward" Floats, [Vector, Vector, Vector] -> Vector;
    Reflect "reflect" Floats, [Vector, Vector] -> Vector;
    Refract "refract" Floats, [Vector, Vector, S] -> Vector;
    Determinant "determinant" Floats, [Square] -> S;
    CountLeadingZeros "countLeadingZeros" Integers, [T] -> T;
    CountTrailingZeros "countTrailingZeros" Integers, [T] -> T;
    CountOneBits "countOneBits" Integers, [T] -> T;
    ReverseBits "reverseBits" Integers, [T] -> T;
    FirstLeadingBit "firstLeadingBit" Integers, [T] -> T;
    FirstTrailingBit "firstTrailingBit" Integers, [T] -> T;
    ExtractBits "extractBits" Integers, [T, Fixed(U32, 1), Fixed(U32, 1)] -> T;
    InsertBits "insertBits" Integers, [T, T, Fixed(U32, 1), Fixed(U32, 1)] -> T;
    Dot4I8Packed "dot4I8Packed" Only(U32), [S, S] -> Fixed(I32, 1);
    Dot4U8Packed "dot4U8Packed" Only(U32), [S, S] -> Fixed(U32, 1);
    Pack4x8Snorm "pack4x8snorm" Only(F32), [Fixed(F32, 4)] -> Fixed(U32, 1);
    Pack4x8Unorm "pack4x8unorm" Only(F32), [Fixed(F32, 4)] -> Fixed(U32, 1);
    Pack2x16Snorm "pack2x16snorm" Only(F32), [Fixed(F32, 2)] -> Fixed(U32, 1);
    Pack2x16Unorm "pack2x16unorm" Only(F32), [Fixed(F32, 2)] -> Fixed(U32, 1);
    Pack2x16Float "pack2x16float" Only(F32), [Fixed(F32, 2)] -> Fixed(U32, 1);
    Pack4xI8 "pack4xI8" Only(I32), [Fixed(I32, 4)] -> Fixed(U32, 1);
    Pack4xU8 "pack4xU8" Only(U32), [Fixed(U32, 4)] -> Fixed(U32, 1);
    Pack4xI8Clamp "pack4xI8Clamp" Only(I32), [Fixed(I32, 4)] -> Fixed(U32, 1);
    Pack4xU8Clamp "pack4xU8Clamp" Only(U32), [Fixed(U32, 4)] -> Fixed(U32, 1);
    Unpack4x8Snorm "unpack4x8snorm" Only(U32), [S] -> Fixed(F32, 4);
    Unpack4x8Unorm "unpack4x8unorm" Only(U32), [S] -> Fixed(F32, 4);
    Unpack2x16Snorm "unpack2x16snorm" Only(U32), [S] -> Fixed(F32, 2);
    Unpack2x16Unorm "unpack2x16unorm" Only(U32), [S] -> Fixed(F32, 2);
    Unpack2x16Float "unpack2x16float" Only(U32), [S] -> Fixed(F32, 2);
    Unpack4xI8 "unpack4xI8" Only(U32), [S] -> Fixed(I32, 4);
    Unpack4xU8 "unpack4xU8" Only(U32), [S] -> Fixed(U32, 4);
}

operations! {
    /// An operation among the active invocations of a subgroup. An id, a mask or a distance is a `u32`.
    SubgroupOp;
    =>
    AllOf "subgroupAll" Only(Bool), [S] -> S;
    AnyOf "subgroupAny" Only(Bool), [S] -> S;
    Ballot "subgroupBallot" Only(Bool), [S] -> Fixed(U32, 4);
    Add "subgroupAdd" Numbers, [T] -> T;
    Multiply "subgroupMul" Numbers, [T] -> T;
    Min "subgroupMin" Numbers, [T] -> T;
    Max "subgroupMax" Numbers, [T] -> T;
    And "subgroupAnd" Integers, [T] -> T;
    Or "subgroupOr" Integers, [T] -> T;
    Xor "subgroupXor" Integers, [T] -> T;
    ExclusiveAdd "subgroupExclusiveAdd" Numbers, [T] -> T;
    ExclusiveMultiply "subgroupExclusiveMul" Numbers, [T] -> T;
    InclusiveAdd "subgroupInclusiveAdd" Numbers, [T] -> T;
    InclusiveMultiply "subgroupInclusiveMul" Numbers, [T] -> T;
    BroadcastFirst "subgroupBroadcastFirst" All, [T] -> T;
    Broadcast "subgroupBroadcast" All, [T, Fixed(U32, 1)] -> T;
    Shuffle "subgroupShuffle" All, [T, Fixed(U32, 1)] -> T;
    ShuffleXor "subgroupShuffleXor" All, [T, Fixed(U32, 1)] -> T;
    ShuffleUp "subgroupShuffleUp" All, [T, Fixed(U32, 1)] -> T;
    ShuffleDown "subgroupShuffleDown" All, [T, Fixed(U32, 1)] -> T;
    QuadBroadcast "quadBroadcast" All, [T, Fixed(U32, 1)] -> T;
    QuadSwapX "quadSwapX" All, [T] -> T;
    QuadSwapY "quadSwapY" All, [T] -> T;
    QuadSwapDiagonal "quadSwapDiagonal" All, [T] -> T;
}

impl Op {
    /// Whether WGSL writes it between its two operands.
    pub fn is_infix(self) -> bool {
        use Op::*;
        matches!(
            self,
            MatrixProduct
                | Add
                | Subtract
                | Multiply
                | Divide
                | Remainder
                | And
                | Or
                | Xor
                | ShiftLeft
                | ShiftRight
        ) || self.is_comparison()
    }

    /// Whether it is one of the six comparisons.
    pub fn is_comparison(self) -> bool {
        use Op::*;
        matches!(
            self,
            Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual
        )
    }

    /// The type of its result, if the operands fit and decide it.
    pub fn result_type(self, operands: &[&Type]) -> Option<Type> {
        if self != Self::MatrixProduct {
            return self.signature()?.result_type(operands);
        }
        let [left, right] = operands else {
            return None;
        };
        let scalar = left.scalar().filter(|_| left.scalar() == right.scalar())?;
        match (*left, *right) {
            (&Type::Matrix { columns, rows, .. }, &Type::Vector(_, width)) if width == columns => {
                Some(Type::Vector(scalar, rows))
            }
            (&Type::Vector(_, width), &Type::Matrix { columns, rows, .. }) if width == rows => {
                Some(Type::Vector(scalar, columns))
            }
            (
                &Type::Matrix {
                    columns: inner,
                    rows,
                    ..
                },
                &Type::Matrix {
                    columns,
                    rows: other,
                    ..
                },
            ) => (inner == other).then_some(Type::Matrix {
                scalar,
                columns,
                rows,
            }),
            _ => None,
        }
    }
}

/// An operation on an atomic. Each gives the old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    /// Combines the old value with the operand: by adding, subtracting, `min`, `max` or a bit operation.
    Update(Op),
    /// Stores the operand.
    Exchange,
    /// Stores the second operand if the old value equals the first. It gives a struct that also says whether it did.
    CompareExchange,
}

impl AtomicOp {
    const NAMES: [(&str, Self); 9] = [
        ("atomicAdd", Self::Update(Op::Add)),
        ("atomicSub", Self::Update(Op::Subtract)),
        ("atomicMin", Self::Update(Op::Min)),
        ("atomicMax", Self::Update(Op::Max)),
        ("atomicAnd", Self::Update(Op::And)),
        ("atomicOr", Self::Update(Op::Or)),
        ("atomicXor", Self::Update(Op::Xor)),
        ("atomicExchange", Self::Exchange),
        ("atomicCompareExchangeWeak", Self::CompareExchange),
    ];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::NAMES
            .iter()
            .find(|pair| pair.0 == name)
            .map(|pair| pair.1)
    }

    /// Its name in WGSL, if WGSL has it.
    pub fn name(self) -> Option<&'static str> {
        Self::NAMES
            .iter()
            .find(|pair| pair.1 == self)
            .map(|pair| pair.0)
    }

    /// The type of its result on an atomic of `scalar`.
    pub fn result_type(self, scalar: Scalar) -> Type {
        let old = Type::Scalar(scalar);
        match self {
            Self::CompareExchange => Type::natural_struct(
                "__atomic_compare_exchange_result",
                [("old_value", old), ("exchanged", Type::BOOL)],
            ),
            _ => old,
        }
    }
}
