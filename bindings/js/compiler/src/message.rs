//! What passes between JavaScript and this module.

use kernelgraph::{Result, Value, error};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

#[derive(Default)]
pub struct Message {
    pub json: Json,
    pub arrays: Vec<Vec<u8>>,
}

impl From<Json> for Message {
    fn from(json: Json) -> Self {
        Self {
            json,
            arrays: Vec::new(),
        }
    }
}

impl Message {
    pub fn from_parts(mut arrays: Vec<Vec<u8>>) -> Self {
        let json = serde_json::from_slice(&arrays.remove(0)).unwrap_or_default();
        Self { json, arrays }
    }

    pub fn into_parts(mut self) -> Vec<Vec<u8>> {
        self.arrays.insert(0, self.json.to_string().into());
        self.arrays
    }

    /// The value of a key. One that is missing is `null`.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<T> {
        T::deserialize(&self.json[key])
            .map_err(|cause| error!(Usage, "the option `{key}`: {cause}"))
    }

    /// The same, or else the type's default.
    pub fn get_or_default<T: DeserializeOwned + Default>(&self, key: &str) -> Result<T> {
        self.get::<Option<T>>(key).map(Option::unwrap_or_default)
    }

    /// The entries of an object of parameters' values.
    pub fn values(&self, key: &str) -> impl Iterator<Item = (&str, Value)> {
        let entries = self.json[key].as_object().into_iter().flatten();
        entries.map(|(name, json)| (name.as_str(), value(json)))
    }
}

/// A string is a number that JSON does not have.
fn value(json: &Json) -> Value {
    match json {
        Json::Array(items) => Value::List(items.iter().map(value).collect()),
        Json::Object(fields) => Value::fields(fields.iter().map(|it| (it.0.as_str(), value(it.1)))),
        Json::String(text) => text.parse().unwrap_or(f64::NAN).into(),
        _ => json
            .as_i64()
            .map_or(json.as_f64().unwrap_or(f64::NAN).into(), Value::from),
    }
}
