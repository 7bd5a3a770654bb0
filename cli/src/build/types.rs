//! Writes a built module's TypeScript declarations, from its manifest.

use serde_json::Value as Json;

fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

/// An object type. Each key is a JSON string, so that any name stays text.
fn object<'a>(members: impl Iterator<Item = (&'a Json, String)>) -> String {
    let members = members.map(|(name, ty)| format!(" {name}: {ty};"));
    format!("{{{} }}", String::from_iter(members))
}

/// What a resource's items are read as.
fn contents(item: &Json) -> String {
    match item.as_str() {
        Some("u8") => "Uint8Array<ArrayBuffer>".into(),
        Some("i8") => "Int8Array<ArrayBuffer>".into(),
        Some("u16") => "Uint16Array<ArrayBuffer>".into(),
        Some("i16") => "Int16Array<ArrayBuffer>".into(),
        Some("u32") => "Uint32Array<ArrayBuffer>".into(),
        Some("i32") => "Int32Array<ArrayBuffer>".into(),
        Some(_) => "Float32Array<ArrayBuffer>".into(),
        None => structure(item) + "[]",
    }
}

fn structure(fields: &Json) -> String {
    object(items(fields).map(|field| {
        let item = match &field["item"] {
            Json::String(_) => "number".into(),
            fields => structure(fields),
        };
        (
            &field["name"],
            item + &"[]".repeat(items(&field["axes"]).count()),
        )
    }))
}

/// What a parameter can be set to, going by its initial value.
fn value(initial: &Json) -> String {
    match initial {
        Json::Array(list) => match list.first() {
            Some(first @ Json::Array(_)) => {
                format!("Iterable<{}> | Iterable<number>", value(first))
            }
            first => format!("Iterable<{}>", value(first.unwrap_or(&Json::Null))),
        },
        Json::Object(fields) => {
            let names = Vec::from_iter(fields.keys().map(|name| Json::from(name.as_str())));
            object(names.iter().zip(fields.values().map(value)))
        }
        _ => "number | boolean".into(),
    }
}

pub fn declarations(manifest: &Json) -> String {
    let resources = |is_wanted: fn(&Json) -> bool, ty: fn(&Json) -> String| {
        let wanted = items(&manifest["resources"]).filter(|it| it["name"] != "" && is_wanted(it));
        object(wanted.map(|it| (&it["name"], ty(it))))
    };
    let read = |it: &Json| contents(&it["item"]);
    let gpu = |it: &Json| {
        if it["levels"].is_null() {
            "GPUBuffer"
        } else {
            "GPUTexture"
        }
        .to_owned()
    };
    let parameters = items(&manifest["parameters"]).filter(|it| it["isFree"] == true);
    let phases = items(&manifest["phases"])
        .skip(1)
        .map(|it| format!(" | {}", it["name"]));
    format!(
        "// Written by `kernelgraph build`.\n\n\
         /** What `write` takes. */\nexport type Inputs = {};\n\
         /** What `read` gives. */\nexport type Outputs = {};\n\
         /** What `set` takes. */\nexport type Parameters = {};\n\
         /** What `import` takes. */\nexport type Imports = {};\n\
         /** What `buffer` and `texture` give. */\nexport type Exports = {};\n\
         /** What `run` and `encode` take. */\nexport type Phase = undefined{};\n\n{}",
        resources(|it| it["lifetime"] != "scratch", read),
        resources(|it| it["isOutput"] == true, read),
        object(parameters.map(|it| (&it["name"], value(&it["initial"])))),
        resources(|it| it["lifetime"] == "imported", gpu),
        resources(|it| it["isExported"] == true, gpu),
        String::from_iter(phases),
        include_str!("program.d.ts.in"),
    )
}
