//! Runs the end-to-end cases that the native tests run, and those that only a browser can.

use kernelgraph_tests::{CASES, Case};
use kernelgraph_wgpu::Device;
use wasm_bindgen::prelude::*;

use crate::compiler_errors;

#[wasm_bindgen]
extern "C" {
    /// Reaches the page as an `error` event.
    #[wasm_bindgen(js_name = reportError)]
    fn report_error(error: JsValue);
}

/// A panic stops the module and leaves its promise unsettled, so the page must be told another way.
#[wasm_bindgen(start)]
fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        report_error(JsError::new(&panic.to_string()).into())
    }));
}

fn all() -> impl Iterator<Item = &'static Case> {
    CASES.iter().chain(compiler_errors::CASES)
}

/// The name of every case.
#[wasm_bindgen(js_name = caseNames)]
pub fn case_names() -> Vec<String> {
    all().map(|case| case.name.to_owned()).collect()
}

/// Runs one case on a device of its own.
#[wasm_bindgen(js_name = runCase)]
pub async fn run_case(name: String) -> Result<(), JsError> {
    let case = all().find(|case| case.name == name);
    let case = case.ok_or_else(|| JsError::new(&format!("no case is named {name}")))?;
    Ok((case.run)(&Device::request().await?).await?)
}
