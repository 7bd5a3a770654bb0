//! WGSL kernels for tests, with their inputs. They run on the interpreter and on devices.
//!
//! This crate uses nothing of the compiler, so that its layouts and expected results are a second opinion.

pub mod conformance;
pub mod extensions;
pub mod random;
#[cfg(not(target_arch = "wasm32"))]
pub mod writers;

/// How many programs a random test tries.
pub fn seeds(default: u64) -> u64 {
    let given = std::env::var("KERNELGRAPH_TEST_SEEDS");
    given.map_or(default, |seeds| seeds.parse().expect("a number of seeds"))
}

/// A launch of a module's entry point `main`.
#[derive(Clone, Debug)]
pub struct Program {
    /// The module.
    pub source: String,
    /// The workgroups, all along the first axis.
    pub workgroups: u32,
    /// The values of some of its overrides.
    pub overrides: Vec<(&'static str, f64)>,
    /// What is bound to each of its variables. The entry point may not use them all.
    pub buffers: Vec<Buffer>,
}

/// A buffer, as it is before the launch.
#[derive(Clone, Debug)]
pub struct Buffer {
    /// The variable that it is bound to.
    pub name: &'static str,
    /// Its contents.
    pub words: Vec<u32>,
    /// The same contents, if they can be bound in place.
    pub value: Option<Value>,
    /// Which words hold an `f32`, if that is known.
    floats: Vec<bool>,
}

/// A value of a WGSL type, with no layout.
#[derive(Clone, Debug)]
pub enum Value {
    /// An `i32` or a `u32`.
    Integer(i64),
    /// An `f32`.
    Float(f32),
    /// A vector, a matrix or an array.
    List(Vec<Value>),
    /// A struct's members, with their names.
    Fields(Vec<(String, Value)>),
}

impl Buffer {
    fn new(name: &'static str, words: Vec<u32>) -> Self {
        let floats = vec![false; words.len()];
        Self {
            name,
            words,
            value: None,
            floats,
        }
    }

    /// Describes the first difference between two runs' results in this buffer. The sign of a zero does not count.
    pub fn difference(&self, expected: &[u32], found: &[u32]) -> Option<String> {
        assert_eq!([expected.len(), found.len()], [self.words.len(); 2]);
        let are_zeros = |at: usize| self.floats[at] && (expected[at] | found[at]) << 1 == 0;
        let at = (0..found.len()).find(|&at| expected[at] != found[at] && !are_zeros(at))?;
        Some(format!(
            "word {at} of `{}` is {:#x}, not {:#x}",
            self.name, found[at], expected[at]
        ))
    }
}
