//! What invalid WGSL is told. In each source, `«` and `»` mark where the error must point.

use super::{lower, module};

/// Each row is a module's text, and some words of its error.
#[track_caller]
fn refused(rows: &[(&str, &str)]) {
    let wrong = rows.iter().filter_map(|&(text, words)| {
        let marked = module(text);
        let mut source = marked.replace(['«', '»'], "");
        let Err(error) = lower(&source, &[]) else {
            return Some(format!("{text}\n    is accepted"));
        };
        let place = source[error.span.range()].to_owned();
        source.replace_range(error.span.range(), &format!("«{place}»"));
        let is_right = source == marked && error.message.contains(words);
        (!is_right).then(|| format!("{text}\n    at «{place}»: {error}"))
    });
    let wrong: Vec<String> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn tokens() {
    refused(&[
        ("«/*» /* */", "never closed"),
        ("let a = true «?» 1 : 2;", "'?' is not part of WGSL"),
        ("let a = «012»;", "cannot start with 0"),
        ("let a = «2147483648i»;", "too large for i32"),
        ("let a = «1e39f»;", "too large for f32"),
        ("let a = «1.5u»;", "not a number"),
        ("let a = «0x»;", "not a number"),
        ("let «__a» = 1;", "cannot start with `__`"),
        ("let «loop» = 1;", "expected a name, found `loop`"),
    ]);
}

#[test]
fn grammar() {
    refused(&[
        ("let a = 1 «let» b = 2;", "expected `;`"),
        ("let a = «+»1;", "expected an expression"),
        ("«1» = 2;", "expected a statement"),
        ("var a: array<u32 «2»>;", "expected `>`"),
        ("«let» a = 1; ##", "expected a declaration"),
        ("const a = 1; «enable» f16; ##", "directives come before"),
        ("enable «f8»; ##", "lacks the extension `f8`"),
        ("requires «buffer_view»; ##", "lacks the extension"),
        (
            "@«fast» fn f() {} ##",
            "an attribute that kernelgraph knows",
        ),
        ("@must_use «@must_use» fn f() {} ##", "given twice"),
        ("«@size(4)» fn f() {} ##", "does not belong here"),
        (
            "«@id(1, 2)» override a = 1; ##",
            "wrong number of arguments",
        ),
        ("var<«private»> a = 1;", "is `var<function>`"),
        ("for (;; «let» a = 1) {}", "an assignment or a call"),
        ("switch 1 { «1»: {} }", "`case` or `default`"),
    ]);
}

#[test]
fn control_flow() {
    refused(&[
        ("«break»;", "must be in a loop or a `switch`"),
        ("switch 1 { default { «continue»; } }", "body of a loop"),
        ("loop { continuing { «break»; } }", "only a last `break if`"),
        ("loop { continuing { «return»; } }", "cannot return"),
        (
            "loop { continue; let a = 1; continuing { _ = «a»; } }",
            "skips the declaration of `a`",
        ),
        (
            "fn «f»() -> u32 { while true { return 1; } } ##",
            "can reach its end",
        ),
        ("fn f() -> u32 { «return»; } ##", "must return u32"),
        ("«return 1»;", "returns no value"),
        ("«switch» 1 { case 1 {} }", "one `default`"),
        ("switch «1.5» { default {} }", "expected an integer"),
        (
            "switch one { case 1, «1u», default {} }",
            "another case has",
        ),
        (
            "switch one { case «1i», default {} }",
            "expected u32, found i32",
        ),
        ("switch one { case «one», default {} }", "constants decide"),
        ("if «one» {}", "expected bool, found u32"),
        ("_ = «vec2(true)» && true;", "`&` and `|` take vectors"),
        ("fn f() { «discard»; } ## f();", "only for fragment shaders"),
    ]);
}

#[test]
fn names_and_calls() {
    refused(&[
        ("_ = «a»;", "no variable, function or type is called `a`"),
        ("{ let a = 1; } _ = «a»;", "is called `a`"),
        ("let a = «min»;", "can only be called"),
        ("var a: «ray_query»;", "an extension of WGSL"),
        ("fn f(a: u32) { let «a» = 1; } ##", "already declared here"),
        ("const a = 1; fn «a»() {} ##", "already declared"),
        ("fn f() { g(); } fn g() { «f»(); } ##", "no recursion"),
        ("fn f(a: u32) {} ## «f()»;", "takes 1 arguments, not 0"),
        ("fn f(a: u32) {} ## f(«1.5»);", "expected u32"),
        ("fn f() {} ## _ = «f()»;", "returns no value"),
        ("_ = «workgroupBarrier()»;", "returns no value"),
        ("«workgroupBarrier(1)»;", "takes no arguments"),
        (
            "@must_use fn f() -> u32 { return 1; } ## «f()»;",
            "must be used",
        ),
        ("«abs(1)»;", "not used"),
        ("@fragment fn f() {} ## «f()»;", "is an entry point"),
        ("_ = «one()»;", "expected a function or a type"),
        ("_ = «sign(one)»;", "`sign` cannot take (u32)"),
        ("_ = «one * 2f» + 1;", "as in `f32(x)`"),
        ("_ = «-one»;", "`-` cannot take (u32)"),
        ("_ = «bitcast<vec2u>(one)»;", "cannot take (u32)"),
        ("_ = «vec3(1, 2)»;", "has 3 parts, and is given 2"),
        ("_ = vec2f(1, «one»);", "expected f32, found u32"),
        ("_ = «array()»;", "needs elements"),
        ("_ = «array<u32>()»;", "no value has the type"),
    ]);
}

#[test]
fn constants_and_overrides() {
    refused(&[
        ("y[0] = «-1»;", "-1 does not fit u32"),
        ("let a = «1e39»;", "1e39 does not fit f32"),
        ("_ = «one / 0»;", "divides by zero"),
        ("_ = «one << 32»;", "shifted by 32 or more"),
        ("_ = «1i << 31»;", "no value that i32 can hold"),
        ("_ = «9223372036854775807 + 1»;", "no value that"),
        ("_ = «sqrt(-1f)»;", "no value that f32 can hold"),
        ("_ = «array(1, 2)[2]»;", "index 2 is out of bounds"),
        ("«y[-1]» = 1;", "index -1 is out of bounds"),
        ("const «a» = one;", "constants alone must decide a `const`"),
        ("const_assert «1 > 2»;", "assertion is false"),
        ("const_assert «one > 0»;", "must decide an assertion"),
        (
            "var<private> a = «one»; ##",
            "constants and overrides alone",
        ),
        ("override «a» = vec2(1); ##", "one number or a bool"),
        ("override «a»: u32; ## _ = a;", "has no default"),
        ("override a = 0u; ## _ = «one / a»;", "divides by zero"),
        (
            "@id(1) override a = 1; @id(1) override «b» = 1; ##",
            "the same `@id`",
        ),
        ("«@id(-1)» override a = 1; ##", "fits u32"),
        (
            "override n = 0; var<workgroup> a: array<u32, «n»>; ## _ = &a;",
            "must be 1 or more",
        ),
    ]);
}

#[test]
fn an_override_must_fit_its_type() {
    for (ty, value) in [("u32", -1.0), ("i32", 0.5), ("bool", 2.0), ("f32", 1e39)] {
        let source = module(&format!("override a: {ty}; ## _ = a;"));
        let error = lower(&source, &[("a", value)]).unwrap_err();
        assert!(error.message.ends_with("does not fit"), "{error}");
        assert_eq!(&source[error.span.range()], "a");
    }
}

#[test]
fn memory() {
    refused(&[
        ("let a = 1; «a» = 2;", "cannot be assigned to"),
        (
            "var v = vec2(1); «v.xy» = v;",
            "one component of it at a time",
        ),
        ("«one» = 2;", "`one` is read-only"),
        (
            "@group(1) @binding(0) var<storage> a: u32; ## «a»++;",
            "`var<storage, read_write>`",
        ),
        ("var a = 1.0; «a++»;", "take an integer, not f32"),
        (
            "let p = &y[0]; «p» = 1;",
            "expected a variable, found ptr<storage, u32, read_write>",
        ),
        ("_ = &«1»;", "expected a variable"),
        ("_ = *«one»;", "expected a pointer"),
        ("let a = «y»;", "cannot be read whole"),
        ("_ = «one[0]»;", "cannot be indexed"),
        ("_ = «y[1.0]»;", "an integer as the index"),
        ("_ = «vec2(1).z»;", "has no member `z`"),
        ("_ = «vec2(1).xg»;", "has no member `xg`"),
        ("_ = «arrayLength(one)»;", "takes a pointer first"),
        ("_ = «atomicLoad(&y[0])»;", "cannot take ptr<storage"),
        (
            "var<workgroup> a: atomic<u32>; ## y[0] = «a»;",
            "read with `atomicLoad",
        ),
        (
            "var<workgroup> a: atomic<u32>; ## «atomicAdd(&a)»;",
            "takes 2 arguments, not 1",
        ),
        (
            "fn f(p: ptr<private, u32>) {} ## var a = 1u; f(«&a»);",
            "expected ptr<private, u32>",
        ),
    ]);
}

#[test]
fn types() {
    refused(&[
        ("var a: «vec3»;", "needs its type in `<>`"),
        (
            "var a: «vec3<u32, u32>»;",
            "wrong number of arguments in `<>`",
        ),
        ("var a: «one<u32>»;", "takes nothing in `<>`"),
        ("var a: mat2x2<«i32»>;", "cannot be made of i32"),
        ("var a: «f16»;", "needs `enable f16;`"),
        (
            "let n = 2; var a: array<u32, «n»>;",
            "constants and overrides decide",
        ),
        ("alias A = «array<array<u32>>»; ##", "an array cannot hold"),
        ("alias P = «ptr<shared, u32>»; ##", "not an address space"),
        (
            "const read = 1; alias P = ptr<storage, u32, «read»>; ##",
            "may hide it",
        ),
        ("struct «S» {} ##", "needs a member"),
        ("struct S { a: u32, «a»: u32 } ##", "already a member"),
        (
            "struct S { «a»: array<u32>, b: u32 } ##",
            "only the last member",
        ),
        ("struct S { «a»: sampler } ##", "a struct cannot hold"),
        (
            "struct S { a: «ptr<function, u32>» } ##",
            "can be a pointer",
        ),
        ("struct S { @align(12) «a»: u32 } ##", "power of two"),
        ("struct S { @size(2) «a»: u32 } ##", "must be 4 or more"),
        ("fn f(a: «array<u32>») {} ##", "only be passed by a pointer"),
        (
            "fn f() -> «sampler» { loop {} } ##",
            "cannot return sampler",
        ),
    ]);
}

#[test]
fn variables_and_entry_points() {
    refused(&[
        (
            "var «a»: u32; ##",
            "other variables at module scope need one",
        ),
        ("var<function> «a»: u32; ##", "must be in a function"),
        ("var<«storage», write> a: u32; ##", "not `write`"),
        ("var<«private», read> a: u32; ##", "only `storage` has"),
        ("var<workgroup> «a» = 1; ##", "only a `var<private>`"),
        ("var<uniform> «a»: u32; ##", "needs a `@group`"),
        ("@group(1) var<private> «a»: u32; ##", "is not a resource"),
        ("var<uniform> «a»: array<u32>; ##", "only be in `storage`"),
        ("var<uniform> «a»: bool; ##", "cannot hold a bool"),
        ("var a: «atomic<u32>»;", "an atomic can only be in"),
        (
            "override n = 1; ## var a: «array<u32, n>»;",
            "only be in `workgroup`",
        ),
        ("@compute fn «f»() {} ##", "needs a `@workgroup_size`"),
        ("@compute «@workgroup_size(1, 0)» fn f() {} ##", "has a 0"),
        (
            "@compute «@workgroup_size(1.0)» fn f() {} ##",
            "must be integers",
        ),
        (
            "@compute fn «f»() -> u32 { return 1; } ##",
            "returns no value",
        ),
        (
            "@compute @workgroup_size(1) fn f(«a»: u32) {} ##",
            "only `@builtin` values",
        ),
        (
            "@compute @workgroup_size(1) fn f(@builtin(«position») a: vec4f) {} ##",
            "of compute shaders",
        ),
        (
            "@compute @workgroup_size(1) fn f(@builtin(workgroup_id) «a»: u32) {} ##",
            "vec3<u32>, not u32",
        ),
    ]);
}

#[test]
fn textures() {
    let declarations = "@group(1) @binding(0) var t: texture_2d<f32>;
        @group(1) @binding(1) var s: sampler;
        @group(1) @binding(2) var w: texture_storage_2d<r32uint, write>;";
    for (statement, words) in [
        (
            "_ = «textureSample(t, s, vec2(0))»;",
            "uses `textureSampleLevel`",
        ),
        ("_ = «textureLoad(s)»;", "takes a texture first"),
        ("_ = «textureLoad(t, vec2(0))»;", "also needs a mip level"),
        (
            "_ = «textureLoad(w, vec2(0))»;",
            "cannot take texture_storage",
        ),
        ("_ = textureDimensions(w, «0»);", "takes fewer arguments"),
        ("textureStore(w, vec2(0), «one»);", "expected vec4<u32>"),
        (
            "_ = «textureSampleLevel(t, vec2(0), 0)»;",
            "takes a sampler",
        ),
        ("_ = textureGather(«4», t, s, vec2(0));", "0, 1, 2 or 3"),
        (
            "_ = textureGather(0, t, s, vec2(0), «vec2(8)»);",
            "from -8 to 7",
        ),
    ] {
        refused(&[(&format!("{declarations} ## {statement}"), words)]);
    }
    refused(&[
        (
            "alias T = texture_storage_2d<«rgb8», write>; ##",
            "not a texel format",
        ),
        (
            "alias T = texture_storage_2d<r32uint, «both»>; ##",
            "`read_write`",
        ),
    ]);
}
