//! Puts a primitive's kernel together from the files in `kernels/`.

use std::{fmt::Write, sync::Arc};

use foldhash::HashMap;
use kernelgraph_ir::Scalar;

use super::variant::{PrimitiveVariant, lanes};
use crate::{
    Result,
    device_facts::DeviceFacts,
    graph::UserFunction,
    shader::{
        KernelCode, KernelDef, Shader,
        info::{obstacles, refuse},
    },
};

/// The most spans of tiles in a sort. That many workgroups fill a large device, and one can scan their counts.
pub(super) const MOST_SPANS: u32 = 1024;

macro_rules! files {
    ($($name:literal),*) => {
        concat!($(include_str!(concat!("kernels/", $name, ".wgsl"))),*)
    };
}

/// One kind of kernel.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Stage {
    Reduce,
    Scan { compacts: bool, looks_back: bool },
    Histogram { own_bins: u32 },
    CountDigits,
    ScanDigits,
    Scatter { has_values: bool },
    Copy,
}

/// How a kernel reads its items and combines them.
#[derive(Clone, Copy)]
pub(super) enum Operation<'a> {
    Sum(Scalar),
    Min(Scalar),
    Max(Scalar),
    User(&'a UserFunction),
    /// Counts the items that are not 0.
    CountFlags(Scalar),
    /// Adds counts of keys, which it orders as this type.
    CountKeys(Scalar),
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Reduce => "reduce",
            Self::Scan {
                compacts: false, ..
            } => "scan",
            Self::Scan { .. } => "compact",
            Self::Histogram { .. } => "histogram",
            Self::CountDigits => "count digits",
            Self::ScanDigits => "scan digits",
            Self::Scatter { .. } => "scatter",
            Self::Copy => "copy",
        }
    }

    fn files(self, by_votes: bool) -> [&'static str; 3] {
        let pick = |condition, yes, no| if condition { yes } else { no };
        match self {
            Self::Reduce => [files!("totals", "reduce"), "", ""],
            Self::Scan {
                compacts,
                looks_back,
            } => [
                files!("totals", "scan"),
                pick(compacts, files!("store_flagged"), files!("store_prefixes")),
                pick(looks_back, files!("look_back"), files!("look_up")),
            ],
            Self::Histogram { .. } => [files!("counters", "histogram"), "", ""],
            Self::CountDigits => [files!("counters", "count_digits"), "", ""],
            Self::ScanDigits => [files!("counters", "scan_digits"), "", ""],
            Self::Scatter { has_values } => [
                files!("counters", "scatter"),
                pick(has_values, files!("with_values"), files!("without_values")),
                pick(by_votes, files!("rank_by_votes"), files!("rank_by_atomics")),
            ],
            Self::Copy => [files!("totals", "copy"), "", ""],
        }
    }
}

impl Operation<'_> {
    /// The encoded item that changes no total.
    pub fn identity(self) -> u32 {
        match self {
            Self::Min(_) => u32::MAX,
            Self::User(function) => function.identity,
            _ => 0,
        }
    }

    /// What combines the totals that this operation gives.
    pub fn of_totals(self) -> Self {
        match self {
            Self::CountFlags(_) => Self::Sum(Scalar::U32),
            other => other,
        }
    }

    /// Defines `encode` and `decode`, which go between an item and what is combined, and `combine`.
    fn source(self) -> String {
        // These turn each type into unsigned integers of the same order, and back.
        let ordered = |scalar| match scalar {
            Scalar::F32 => [
                "a ^ select(0x80000000u, ~0u, a >= 0x80000000u)",
                "a ^ select(~0u, 0x80000000u, a >= 0x80000000u)",
            ],
            Scalar::I32 => ["a ^ 0x80000000u"; 2],
            _ => ["a"; 2],
        };
        let ([encode, decode], combine) = match self {
            Self::Sum(Scalar::F32) => (["a"; 2], "bitcast<u32>(bitcast<f32>(a) + bitcast<f32>(b))"),
            Self::Sum(_) => (["a"; 2], "a + b"),
            Self::Min(scalar) => (ordered(scalar), "min(a, b)"),
            Self::Max(scalar) => (ordered(scalar), "max(a, b)"),
            Self::User(function) => (["a"; 2], function.call.as_str()),
            Self::CountFlags(Scalar::F32) => (["u32(a << 1u != 0u)", "a"], "a + b"),
            Self::CountFlags(_) => (["u32(a != 0u)", "a"], "a + b"),
            Self::CountKeys(scalar) => (ordered(scalar), "a + b"),
        };
        let (user, commutes) = match self {
            Self::User(function) => (function.source.as_str(), false),
            _ => ("", true),
        };
        format!(
            "{user}\nconst COMMUTES = {commutes};\n\
             fn encode(a: u32) -> u32 {{ return {encode}; }}\n\
             fn decode(a: u32) -> u32 {{ return {decode}; }}\n\
             fn combine(a: u32, b: u32) -> u32 {{ return {combine}; }}\n"
        )
    }
}

/// The kernels that a schedule's primitives have needed so far, by stage, variant and operation's source.
#[derive(Default)]
pub(super) struct Kernels(HashMap<(Stage, PrimitiveVariant, String), Arc<KernelCode>>);

impl Kernels {
    pub fn get(
        &mut self,
        stage: Stage,
        operation: Operation<'_>,
        variant: PrimitiveVariant,
        device: &DeviceFacts,
    ) -> Result<Arc<KernelCode>> {
        let key = (stage, variant, operation.source());
        if let Some(known) = self.0.get(&key) {
            return Ok(known.clone());
        }
        let source = source(stage, operation, variant, device);
        let shader = Arc::new(Shader::named("kernelgraph", &source)?);
        let main = shader.entry_points().find(|it| it.1 == "main");
        let main = main.expect("a primitive has an entry point").0;
        let kernel = KernelDef::new(stage.name(), shader, main);
        kernel.check()?;
        refuse(&kernel.name, &obstacles(&kernel, device), device)?;
        let code = Arc::new(kernel.code().unrolled());
        self.0.insert(key, code.clone());
        Ok(code)
    }
}

fn source(
    stage: Stage,
    operation: Operation<'_>,
    variant: PrimitiveVariant,
    device: &DeviceFacts,
) -> String {
    let lanes = lanes(device).filter(|_| variant.subgroups);
    let (voters, rows) = (variant.voters(device), variant.rows(device));
    let [least, most] = lanes.unwrap_or_default();
    let words = match stage {
        Stage::Histogram { own_bins } => own_bins.to_string(),
        Stage::Scatter { .. } => "max(ROWS * THREADS, TILE + THREADS)".to_owned(),
        _ => "max(THREADS, SCRATCH)".to_owned(),
    };
    let mut source = operation.source();
    for (name, value) in [
        ("ITEMS", variant.items),
        ("POLLS", variant.polls.unwrap_or(0)),
        ("LEAST_LANES", least),
        ("MOST_LANES", most),
        ("TEAM", voters.unwrap_or(16)),
        ("ROWS", rows),
        ("MOST_SPANS", MOST_SPANS),
    ] {
        _ = writeln!(source, "const {name} = {value}u;");
    }
    _ = writeln!(source, "const WORDS: u32 = {words};");
    source += match lanes {
        Some(_) => files!("common", "with_subgroups"),
        None => files!("common", "without_subgroups"),
    };
    source.extend(stage.files(voters.is_some()));
    source
}
