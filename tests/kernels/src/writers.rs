//! Translates WGSL for Metal and Direct3D, as wgpu would on the platforms where no test runs.

use naga::{
    Module,
    back::{hlsl, msl},
    proc::{BoundsCheckPolicies, BoundsCheckPolicy},
    valid::{Capabilities, ModuleInfo, ValidationFlags, Validator},
};

/// Sends a module through naga's validator, and then through each writer that offers the features it uses.
pub fn check(source: &str) -> Result<(), String> {
    let module = naga::front::wgsl::parse_str(source).map_err(|it| it.emit_to_string(source))?;
    let validate = |offered| {
        let info = Validator::new(ValidationFlags::all(), offered).validate(&module);
        info.map_err(|it| it.emit_to_string(source))
    };
    let info = validate(Capabilities::all())?;
    if validate(msl::supported_capabilities()).is_ok() {
        metal(&module, &info).map_err(|error| format!("naga cannot write MSL: {error}"))?;
    }
    if validate(hlsl::supported_capabilities()).is_ok() {
        direct3d(&module, &info).map_err(|error| format!("naga cannot write HLSL: {error}"))?;
    }
    Ok(())
}

fn metal(module: &Module, info: &ModuleInfo) -> Result<(), msl::Error> {
    let options = msl::Options {
        lang_version: (3, 1),
        bounds_check_policies: BoundsCheckPolicies {
            index: BoundsCheckPolicy::Restrict,
            buffer: BoundsCheckPolicy::Restrict,
            image_load: BoundsCheckPolicy::Restrict,
            ..Default::default()
        },
        ..Default::default()
    };
    msl::write_string(module, info, &options, &Default::default()).map(drop)
}

fn direct3d(module: &Module, info: &ModuleInfo) -> Result<(), hlsl::Error> {
    let options = hlsl::Options {
        shader_model: hlsl::ShaderModel::V6_6,
        ..Default::default()
    };
    let pipeline = Default::default();
    let mut writer = hlsl::Writer::new(String::new(), &options, &pipeline);
    writer.write(module, info, None).map(drop)
}
