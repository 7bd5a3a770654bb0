//! The user's own WGSL function, for a reduction or a scan.

use std::sync::Arc;

use kernelgraph_ir::{self as ir, Scalar, Statement};

use crate::{Result, Value, ensure, error, error::unknown_name, graph::Module, shader::Shader};

/// What goes before each name that the user declares, so that none can clash with a kernel's or hide a built-in function.
const PREFIX: &str = "kernelgraph_user_";

/// A WGSL function that combines two numbers into one, for [`Op::reduce`](crate::Op::reduce) and
/// [`Op::scan_with`](crate::Op::scan_with). [`Module::operator`] makes one.
#[derive(Clone, Debug)]
pub struct Operator {
    shader: Arc<Shader>,
    name: String,
    identity: Value,
}

/// An operator on one type of number.
#[derive(Debug)]
pub struct UserFunction {
    /// Its name, as it was written.
    pub name: String,
    /// Its module, under names that no kernel has.
    pub source: String,
    /// An expression that calls it with the bits `a` and `b`, and gives bits.
    pub call: String,
    /// The bits of its identity.
    pub identity: u32,
    /// Whether it has a loop, and so may not end.
    pub has_loop: bool,
    /// A kernel that combines each word of its second binding into the same word of its first.
    pub(crate) kernel: ir::Kernel,
}

impl Module {
    /// The function with this name as an operator. It takes two `u32`s, `i32`s or `f32`s, and returns one.
    ///
    /// It must be associative, and need not be commutative. Combining any number with `identity`, on either side, must give
    /// that number.
    pub fn operator(&self, function: &str, identity: impl Into<Value>) -> Result<Operator> {
        let shader = self.shader();
        if !shader.module.functions().any(|it| it == function) {
            return Err(
                unknown_name("function", function, shader.module.functions()).context(&shader.name),
            );
        }
        Ok(Operator {
            shader: shader.clone(),
            name: function.to_owned(),
            identity: identity.into(),
        })
    }
}

impl Operator {
    pub(super) fn on(&self, scalar: Scalar) -> Result<UserFunction> {
        let Self {
            shader,
            name,
            identity,
        } = self;
        let identity = identity.bits(scalar).ok_or_else(|| {
            error!(
                Value,
                "the identity of `{name}` is {}, which does not fit the type {scalar}",
                identity.describe()
            )
        })?;
        let source = shader.module.with_prefix(shader.source.text(), PREFIX);
        let call = format!(
            "bitcast<u32>(same({PREFIX}{name}(bitcast<{scalar}>(a), bitcast<{scalar}>(b))))"
        );
        // It fails to compile unless the function returns the type that it takes.
        let source = format!("{source}\nfn same(value: {scalar}) -> {scalar} {{ return value; }}");
        let pairwise = format!(
            "{source}
            @group(0) @binding(0) var<storage, read_write> left: array<u32>;
            @group(0) @binding(1) var<storage> right: array<u32>;
            @compute @workgroup_size({PAIRS}) fn main(@builtin(global_invocation_id) id: vec3u) {{
                if id.x < arrayLength(&left) {{ let a = left[id.x]; let b = right[id.x]; left[id.x] = {call}; }}
            }}",
            PAIRS = UserFunction::PAIRS,
        );
        let lowered = ir::Module::parse(&pairwise).and_then(|module| {
            let main = module.entry_points().position(|it| it.name == "main");
            module.lower(main.expect("it was just written"), &[])
        });
        let kernel = lowered.map_err(|cause| {
            let cause = cause.to_string().replace(PREFIX, "");
            error!(
                Shader,
                "`{name}` in {} must make one {scalar} of two, with no bindings: {cause}",
                shader.name
            )
        })?;
        let (mut has_loop, mut has_barrier) = (false, false);
        ir::walk(&kernel.body, &mut |statement| {
            has_loop |= matches!(statement, Statement::Loop(..));
            has_barrier |= matches!(statement, Statement::Barrier(..));
        });
        ensure!(
            kernel.bindings.len() == 2 && !has_barrier,
            Shader,
            "`{name}` in {} uses a binding or a barrier, which an operator cannot",
            shader.name
        );
        Ok(UserFunction {
            name: name.clone(),
            source,
            call,
            identity: identity as u32,
            has_loop,
            kernel,
        })
    }
}

impl UserFunction {
    /// The pairs that each workgroup of its kernel combines.
    pub(crate) const PAIRS: u32 = 64;
}
