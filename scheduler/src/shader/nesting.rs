//! naga recurses on expressions and blocks, so very deep source is refused before it gets there.

use super::{directives::tokens, location};
use crate::{Result, error};

/// The most operators and brackets in one statement, plus the blocks and `else`s around it.
/// A browser cannot lend a larger stack, and its 1 MiB overflows between 1,000 and 2,000.
const MAX_DEPTH: usize = if cfg!(target_arch = "wasm32") {
    512
} else {
    2048
};
/// Up to this depth, any thread's stack will do.
const SHALLOW: usize = 24;

/// Runs `parse` with enough stack for `source`, or refuses the source.
pub(super) fn guarded<T: Send>(
    name: &str,
    source: &str,
    parse: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    const STACK_PER_LEVEL: usize = if cfg!(debug_assertions) {
        64 << 10
    } else {
        8 << 10
    };
    let (mut blocks, mut operators, mut deepest) = (Vec::new(), 0_usize, 0);
    let mut around = 0;
    let mut previous = "";
    for (span, token) in tokens(source) {
        if previous == "}" && token != "else" {
            around = blocks.last().copied().unwrap_or(0);
        }
        match token {
            "{" => {
                blocks.push(around + 1);
                (around, operators) = (around + 1, 0);
            }
            "}" => around = blocks.pop().unwrap_or(0),
            ";" => operators = 0,
            "(" | "[" | "+" | "*" | "/" | "%" | "&" | "|" | "^" | "<" | "!" | "~" => operators += 1,
            // Tables of negative constants are long but flat.
            "-" if previous != "," => operators += 1,
            "," if previous == ")" => operators = operators.saturating_sub(1),
            _ => {}
        }
        previous = token;
        deepest = deepest.max(around + operators);
        if deepest > MAX_DEPTH {
            let at = location(name, naga::Span::from(span).location(source));
            return Err(error!(
                Shader,
                "{at}: nested more than {MAX_DEPTH} deep; split it with `let`"
            )
            .at(at));
        }
    }
    if deepest <= SHALLOW || cfg!(target_arch = "wasm32") {
        return parse();
    }
    with_stack((1 << 20) + deepest * STACK_PER_LEVEL, parse)
}

fn with_stack<T: Send>(bytes: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new()
            .stack_size(bytes)
            .spawn_scoped(scope, work);
        let thread = thread
            .map_err(|cause| error!(Shader, "cannot start a thread to read the shader: {cause}"))?;
        thread
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
