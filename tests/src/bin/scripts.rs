//! Prints the scripts as JSON. Given a file of `{ name: reads }`, it judges those instead.
//!
//! In place of its reads, a script has the message of its error, or `null` if the device lacks its features.

use std::{collections::HashMap, error::Error, fs, process::ExitCode};

use kernelgraph_tests::scripts::scripts;
use serde_json::Value as Json;

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let Some(path) = std::env::args_os().nth(1) else {
        println!(
            "{}",
            Json::from_iter(scripts().into_iter().map(|it| it.json))
        );
        return Ok(ExitCode::SUCCESS);
    };
    let mut results: HashMap<String, Json> = serde_json::from_slice(&fs::read(path)?)?;
    let (mut passed, mut status) = (0, ExitCode::SUCCESS);
    for script in scripts() {
        let name = script.json["name"].as_str().unwrap_or_default();
        let failures = match results.remove(name) {
            Some(Json::Null) if script.json["features"][0].is_string() => continue,
            Some(Json::String(error)) => vec![error],
            Some(reads @ Json::Array(_)) => (script.judge)(&serde_json::from_value(reads)?),
            _ => vec!["it did not run".to_owned()],
        };
        passed += usize::from(failures.is_empty());
        for failure in failures.iter().take(5) {
            println!("{name}: {failure}");
            status = ExitCode::FAILURE;
        }
    }
    println!("{passed} scripts passed");
    Ok(status)
}
