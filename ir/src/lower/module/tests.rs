use super::*;
use crate::{Access, BindingType, BufferSpace, Type, describe_bindings};

fn parse(source: &str) -> Module {
    Module::parse(source).unwrap_or_else(|error| panic!("{}", error.render("test.wgsl", source)))
}

fn with_main(declarations: &str, statements: &str) -> String {
    format!("{declarations} @compute @workgroup_size(1) fn main() {{ {statements} }}")
}

#[test]
fn access_follows_calls_and_pointers() {
    let declarations = "struct S { n: atomic<u32>, a: array<u32> }
        @group(0) @binding(0) var<storage, read_write> s: S;
        alias P = ptr<storage, array<u32>, read_write>;
        fn write_to(p: P) { p[0] = 1; }
        fn pass_on(p: P) { write_to(p); }
        fn measure(p: P) -> u32 { return arrayLength(p); }
        fn first() -> u32 { return s.a[0]; }";
    let (read, write, both) = (Access::Read, Access::Write, Access::ReadWrite);
    for (statements, expected) in [
        ("", None),
        ("let s = 1; _ = s;", None),
        ("_ = &s;", Some((read, false))),
        ("_ = s;", Some((read, false))),
        ("_ = first();", Some((read, false))),
        ("_ = measure(&s.a);", Some((read, true))),
        ("s.a[measure(&s.a)] = 1;", Some((write, true))),
        ("pass_on(&s.a);", Some((write, false))),
        (
            "if false { let p = &s.a[0]; *p = 1; }",
            Some((write, false)),
        ),
        ("s.a[0]++;", Some((both, false))),
        ("s.a[1] = first();", Some((both, false))),
        ("atomicStore(&s.n, 1);", Some((write, false))),
        ("_ = atomicLoad(&s.n);", Some((read, false))),
        ("atomicMax(&s.n, 1);", Some((both, false))),
    ] {
        let module = parse(&with_main(declarations, statements));
        let found = module.interface(0).bindings.first();
        let found = found.map(|binding| (binding.access, binding.measured));
        assert_eq!(found, expected, "{statements}");
    }
}

#[test]
fn each_entry_point_has_its_own_bindings_in_slot_order() {
    let source = "@compute @workgroup_size(1) fn late() { _ = a; _ = b; _ = c; early_helper(); }
        @vertex fn draw() -> @builtin(position) vec4f { return vec4f(); }
        @compute @workgroup_size(1) fn other() { _ = twin; }
        fn early_helper() {}
        @group(1) @binding(0) var<uniform> a: u32;
        @group(0) @binding(3 + 4) var<uniform> b: u32;
        @group(0) @binding(2) var<uniform> c: u32;
        @group(0) @binding(2) var<uniform> twin: u32;";
    let module = parse(source);
    let slots = |entry: usize| -> Vec<_> {
        let all = module.interface(entry).bindings.iter();
        all.map(|it| (&*it.name, it.group, it.binding)).collect()
    };
    assert_eq!(slots(0), [("c", 0, 2), ("b", 0, 7), ("a", 1, 0)]);
    assert_eq!(slots(1), [("twin", 0, 2)]);
    let names = module.entry_points().map(|entry| &*entry.name);
    assert_eq!(Vec::from_iter(names), ["late", "other"]);
    assert!(module.declares_binding("twin") && !module.declares_binding("late"));
    assert_eq!(module.declared_bindings().count(), 4);

    let clash = source.replace("_ = twin;", "_ = twin; _ = c;");
    let error = Module::parse(&clash).unwrap_err();
    assert!(error.message.starts_with("`other` uses `c` and `twin`"));
    assert!(error.render("test", &clash).contains("test:8:44"));
}

#[test]
fn samplers_are_paired_through_parameters() {
    let declarations = "@group(0) @binding(0) var colours: texture_2d<f32>;
        @group(0) @binding(1) var numbers: texture_2d<u32>;
        @group(0) @binding(2) var loaded: texture_2d<f32>;
        @group(0) @binding(3) var blend: sampler;
        @group(0) @binding(4) var pick: sampler;
        fn inner(t: texture_2d<f32>, s: sampler) { _ = textureSampleLevel(t, s, vec2(0), 0); }
        fn outer(s: sampler) { inner(colours, s); }";
    let statements = "outer(blend); outer(pick); _ = textureGather(0, numbers, pick, vec2(0));
        _ = textureLoad(loaded, vec2(0), 0);";
    let module = parse(&with_main(declarations, statements));
    let lowered = describe_bindings(&module.lower(0, &[]).unwrap());
    for bindings in [&module.interface(0).bindings, &lowered] {
        let blends = |ty| match ty {
            BindingType::Texture { filtered, .. } => filtered,
            _ => ty == BindingType::Sampler { filtering: true },
        };
        let found = bindings.iter().map(|it| (&it.samplers[..], blends(it.ty)));
        let expected: [(&[usize], _); 5] = [
            (&[3, 4], true),
            (&[4], false),
            (&[], false),
            (&[], true),
            (&[], false),
        ];
        assert_eq!(found.collect::<Vec<_>>(), expected);
    }
}

#[test]
fn layouts() {
    for (members, offsets, size) in [
        ("a: u32, b: vec3f, c: u32", [0, 16, 28], 32),
        ("a: f16, b: vec3h, c: mat3x2h", [0, 8, 16], 32),
        ("a: mat3x3f, b: array<vec3u, 2>, c: vec2f", [0, 48, 80], 96),
        (
            "@size(5) a: u32, b: u32, @align(64) c: u32",
            [0, 8, 64],
            128,
        ),
        ("a: u32, b: f64, c: array<vec3f>", [0, 8, 16], 32),
    ] {
        let declarations = format!(
            "enable f16; struct S {{ {members} }} @group(0) @binding(0) var<storage> s: S;"
        );
        let module = parse(&with_main(&declarations, "_ = &s;"));
        let binding = &module.interface(0).bindings[0];
        let Some(Type::Struct(of)) = &binding.layout else {
            panic!("a buffer has a layout");
        };
        let found: Vec<_> = of.members.iter().map(|member| member.offset).collect();
        assert_eq!(found, offsets, "{members}");
        let expected = BindingType::Buffer {
            space: BufferSpace::ReadOnly,
            least_size: size,
        };
        assert_eq!(binding.ty, expected, "{members}");
    }
}

#[test]
fn an_entry_point_needs_only_the_features_that_it_reaches() {
    use Feature::*;
    let rows: [(_, _, &[_]); 6] = [
        ("enable f16; alias H = f16;", "var h: H;", &[F16]),
        ("const big = 1lu;", "_ = big;", &[Int64]),
        (
            "fn f() { _ = pack2x16float(vec2f()); }",
            "f();",
            &[PackedF16],
        ),
        (
            "fn f() { subgroupBarrier(); }",
            "f();",
            &[Subgroups, SubgroupBarrier],
        ),
        (
            "var<workgroup> a: atomic<u64>;",
            "_ = &a;",
            &[Int64, Int64Atomics],
        ),
        ("enable subgroups;", "", &[]),
    ];
    for (declarations, statements, features) in rows {
        let used = parse(&with_main(declarations, statements));
        assert_eq!(used.interface(0).features, features, "{declarations}");
        let unused = parse(&with_main(declarations, ""));
        assert_eq!(unused.interface(0).features, [], "{declarations}");
        assert_eq!(unused.features(), features, "{declarations}");
    }
}

#[test]
fn overrides_decide_the_shape() {
    let module = parse(
        "override height = width * 2; override width: u32; override scale = 1.5;
        var<workgroup> tile: array<f32, width + 1>;
        var<workgroup> flag: u32;
        var<workgroup> unused: array<u32, 99>;
        var<private> state: vec3f;
        @compute @workgroup_size(width, height) fn main() { tile[flag] = state.x; }",
    );
    let listed = module.overrides().iter();
    let listed: Vec<_> = listed
        .map(|it| (&*it.name, it.ty, it.has_default))
        .collect();
    let expected = [
        ("height", Scalar::U32, true),
        ("width", Scalar::U32, false),
        ("scale", Scalar::F32, true),
    ];
    assert_eq!(listed, expected);
    let found = ["scale", "flag"].map(|name| module.find_override(name));
    assert_eq!(found, [Some(Scalar::F32), None]);
    let shape = module.shape(0, &[("width".into(), 4.0)]).unwrap();
    assert_eq!(shape.workgroup_size, [4, 8, 1]);
    assert_eq!((shape.workgroup_memory, shape.private_memory), (48, 12));
}

#[test]
fn what_cannot_be_bound_loads_but_is_not_lowered() {
    let bound = |ty| format!("@group(0) @binding(0) var t: {ty};");
    for (declaration, words) in [
        (bound("texture_1d<f32>"), "a 1D texture"),
        (bound("texture_cube<f32>"), "a cube texture"),
        (bound("texture_depth_2d"), "a depth texture"),
        (
            bound("texture_multisampled_2d<f32>"),
            "a multisampled texture",
        ),
        (
            bound("texture_storage_2d<r32uint, atomic>"),
            "an atomic texture",
        ),
        (bound("sampler_comparison"), "a comparison sampler"),
        ("var<immediate> t: u32;".into(), "make it a uniform"),
    ] {
        let module = parse(&with_main(&declaration, "_ = t;"));
        let error = module.lower(0, &[]).unwrap_err();
        assert!(error.message.contains(words), "{error}");
        assert_eq!(&declaration[error.span.range()], "t");
        assert_eq!(module.shape(0, &[]).unwrap().workgroup_size, [1; 3]);
        assert!(parse(&with_main(&declaration, "")).lower(0, &[]).is_ok());
    }
}

#[test]
fn a_binding_array_loads_and_is_an_obstacle() {
    let module = Module::parse(
        "enable wgpu_binding_array;
         @group(0) @binding(0) var pages: binding_array<texture_2d<f32>, 4>;
         @group(0) @binding(1) var<storage, read_write> sums: binding_array<vec4f>;
         @compute @workgroup_size(3) fn main() { sums[1] = textureLoad(pages[2], vec2(0), 0); }",
    )
    .unwrap();
    let bindings = module.interface(0).bindings.iter();
    let array = BindingType::Unsupported("a binding array");
    assert_eq!(
        Vec::from_iter(bindings.map(|it| (it.ty, it.access))),
        [(array, Access::Read), (array, Access::Write)]
    );
    assert_eq!(module.shape(0, &[]).unwrap().workgroup_size, [3, 1, 1]);
    let refusal = module.lower(0, &[]).unwrap_err().to_string();
    assert!(refusal.contains("`pages` is a binding array"), "{refusal}");
}
