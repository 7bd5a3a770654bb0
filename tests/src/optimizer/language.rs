//! WGSL means the same whether a kernel runs as written, rewritten, or through OpenGL's GLSL.

use kernelgraph_wgpu::{Device, Format, Graph, Optimize, Result, Sampler, TextureShape, fields};

use super::trial::Trial;

pub async fn generated_code_does_what_the_original_does(device: &Device) -> Result<()> {
    let mut graph = Graph::new();
    let kernel = graph
        .module(include_str!("language.wgsl"))?
        .kernel("main")?;
    let pixels: Vec<u8> = (0..16).map(|at| at * 15).collect();
    let image = graph.texture_from("image", TextureShape::d2(2, 2, Format::Rgba8Unorm), &pixels);
    let mut outputs = Vec::new();
    for lane in 0..3 {
        let (o, tally) = (
            graph.buffer::<u32>(&format!("o{lane}"), 128),
            graph.buffer::<i32>(&format!("tally{lane}"), 128),
        );
        let inner = fields! { scale: 2.0, steps: [[1, 2, 3, 4], [5, 6, 7, lane]] };
        let settings = fields! { shift: lane, turn: [[1, 0, 2], [0, -1, 0], [4, 0, 1]], inner };
        let op = kernel
            .threads(128)
            .bind("o", o)
            .bind("tally", tally)
            .bind("settings", settings);
        graph.add(
            op.bind("listed", [7, lane, 9])
                .bind("image", image)
                .bind("nearest", Sampler::nearest()),
        )?;
        outputs.push(o);
    }
    let mut results = Vec::new();
    for (optimize, dispatches) in [(Optimize::Off, 3), (Optimize::Exact, 1)] {
        let mut program = device
            .compiler()
            .optimize(optimize)
            .compile(&graph, outputs.clone())?;
        program.run()?;
        for &output in &outputs {
            results.push(program.read(output).await?);
        }
        assert_eq!(
            (program.stats().dispatches, program.warnings()),
            (dispatches, vec![]),
            "{}",
            program.rewrites()
        );
    }
    assert_eq!(results[..3], results[3..]);
    assert_ne!(results[0], results[1]);
    Ok(())
}

pub async fn division_is_defined_for_every_operand(device: &Device) -> Result<()> {
    const EDGES: [i32; 8] = [0, 1, -1, 3, -3, 7, i32::MIN, i32::MAX];
    type Twin = fn(i32, i32) -> i32;
    let cases: [(&str, Twin); 6] = [
        ("i32(a[i] / b[i])", |x, y| {
            (x as u32).checked_div(y as u32).map_or(x, |z| z as i32)
        }),
        ("i32(a[i] % b[i])", |x, y| {
            (x as u32).checked_rem(y as u32).unwrap_or(0) as i32
        }),
        ("x / y", |x, y| x.checked_div(y).unwrap_or(x)),
        ("x % y", |x, y| x.checked_rem(y).unwrap_or(0)),
        ("x % 3", |x, _| x % 3),
        ("(vec2(1, x) / y).y", |x, y| x.checked_div(y).unwrap_or(x)),
    ];
    let mut t = Trial::default();
    let operands = |i: u32| (EDGES[i as usize / 8], EDGES[i as usize % 8]);
    let a = t.data((0..64).map(|i| operands(i).0 as u32));
    let b = t.data((0..64).map(|i| operands(i).1 as u32));
    for (expression, twin) in cases {
        let kernel = t.kernel(&format!(
            "let x = i32(a[i]); let y = i32(b[i]); o[i] = u32({expression});"
        ));
        let o = t.scratch(64);
        t.add(kernel.threads(64).bind("a", a).bind("b", b).bind("o", o));
        t.expect(o, 64, |i| twin(operands(i).0, operands(i).1) as u32);
    }
    t.check(device, 1).await;
    Ok(())
}

pub async fn floats_out_of_range_become_the_nearest_integers(device: &Device) -> Result<()> {
    const FLOATS: [f32; 6] = [-1e20, -3e9, -2.5, 2.5, 3e9, 1e20];
    let mut t = Trial::default();
    let a = t.data(FLOATS.map(f32::to_bits));
    // WGSL allows any integer near the greatest, so the last bits are left out.
    type Twin = fn(f32) -> u32;
    let cases: [(&str, Twin); 2] = [
        ("u32(x)", |x| x as u32),
        ("u32(i32(x))", |x| x as i32 as u32),
    ];
    for (expression, twin) in cases {
        let body =
            format!("let x = bitcast<f32>(a[i]); o[i] = {expression} | select(0u, 255u, x > 1e9);");
        let (kernel, o) = (t.kernel_with("", "1", &body), t.scratch(6));
        t.add(kernel.threads(6).bind("a", a).bind("o", o));
        t.expect(o, 6, |i| {
            twin(FLOATS[i as usize]) | if i > 3 { 255 } else { 0 }
        });
    }
    t.check(device, 1).await;
    Ok(())
}

pub async fn a_layout_is_kept_or_refused(device: &Device) -> Result<()> {
    // Each is a binding's space and type, a number in it, its word there, and whether GLSL agrees.
    let cases = [
        ("storage", "x: u32, @align(16) y: u32", "s.y", 4, false),
        ("storage", "@size(8) x: u32, y: u32", "s.y", 2, false),
        ("storage", "x: array<Wide, 2>", "s.x[1].x", 8, false),
        ("uniform", "x: mat2x2f", "bitcast<u32>(s.x[1].y)", 3, false),
        ("storage", "x: mat2x2f", "bitcast<u32>(s.x[1].y)", 3, true),
        (
            "storage",
            "x: vec3u, y: u32, z: array<vec2u, 2>",
            "s.z[1].y + s.y - 1065353219u",
            7,
            true,
        ),
        (
            "uniform",
            "x: u32, @align(16) y: mat3x3f",
            "bitcast<u32>(s.y[2].x)",
            12,
            true,
        ),
    ];
    for (space, members, number, word, portable) in cases {
        let mut t = Trial::default();
        let declarations = format!(
            "struct Wide {{ @size(32) x: u32 }} struct S {{ {members} }} @group(1) @binding(0) var<{space}> s: S;"
        );
        let kernel = t.kernel_with(&declarations, "1", &format!("o[i] += {number};"));
        let (s, o) = (
            t.data((0..16).map(|word| 1f32.to_bits() + word)),
            t.scratch(1),
        );
        (0..2).for_each(|_| t.add(kernel.threads(1).bind("s", s).bind("o", o)));
        t.expect(o, 1, |_| 2 * (1f32.to_bits() + word));
        match device.compile(&t.graph, o) {
            Err(error) => assert!(
                !portable && error.to_string().contains("under OpenGL"),
                "{error}"
            ),
            Ok(_) => drop(t.check(device, 1).await),
        }
    }
    Ok(())
}
