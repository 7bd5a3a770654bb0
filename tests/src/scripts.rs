//! The random programs and kernel cases as JSON, for the JavaScript and Python packages to run.
//!
//! A script has a graph file's structure and a list of calls. A package makes the calls, and hands back the words that each
//! `read` gave. The expected results stay here, with the models that the other tests use.

use serde_json::{Value as Json, json};

use crate::{kernels, optimizer::random_programs, random};

/// The words that each of a script's reads gave.
pub type Reads = Vec<Vec<u32>>;

/// Says what is wrong with a script's reads.
pub(crate) type Judge = Box<dyn Fn(&Reads) -> Vec<String>>;

/// A graph, the calls to make on it, and how to judge what they read.
pub struct Script {
    /// It has `name`, `graph`, `calls`, and perhaps `options` for compiling and the `features` that it needs.
    ///
    /// A call is a method's name with its arguments. A part of a buffer is `{ "start": 1, "end": 2 }`.
    pub json: Json,
    /// Says what is wrong with the reads.
    pub judge: Judge,
}

/// A judge that takes these words alone.
pub(crate) fn exactly(expected: Reads) -> Judge {
    Box::new(move |found| {
        let wrong = expected.iter().enumerate().find_map(|(read, expected)| {
            let Some(found) = found.get(read).filter(|it| it.len() == expected.len()) else {
                return Some(format!("read {read} is missing, or has the wrong length"));
            };
            let at = found.iter().zip(expected).position(|(a, b)| a != b)?;
            Some(format!(
                "word {at} of read {read} is {}, not {}",
                found[at], expected[at]
            ))
        });
        Vec::from_iter(wrong)
    })
}

/// The options for the optimiser on, or off.
pub(crate) fn optimizing(is_on: bool) -> Json {
    json!({ "optimize": if is_on { "on" } else { "off" } })
}

/// Every script.
pub fn scripts() -> Vec<Script> {
    let random = random::scripts().chain(random_programs::scripts());
    random.chain(kernels::scripts()).collect()
}
