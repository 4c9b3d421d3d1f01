//! A receipt as JSON: the samples, what they came to, and a digest of both.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use sha2::{Digest, Sha256};

use crate::{Arm, Error, Outcome, Protocol, Receipt, Sample, receipt::Build};

const FORMAT: &str = "qslice-receipt";
const VERSION: u64 = 1;

/// The text of each field of a document, in the order of their names.
type Fields<'a> = BTreeMap<String, &'a RawValue>;

/// The receipt of a qslice trial. A null means that something was not measured.
#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(title = "qslice receipt"))]
struct Document<'a> {
    /// Always "qslice-receipt".
    format: &'static str,
    /// The version of this format.
    version: u64,
    /// The SHA-256 of all other fields as compact JSON, with keys sorted and numbers as floats.
    digest: String,
    #[serde(flatten, with = "Stored")]
    receipt: &'a Receipt,
    outcome: Outcome,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(remote = "Receipt")]
struct Stored {
    /// What the arms ran on, if the program said.
    adapter: Option<String>,
    build: Build,
    /// Whatever else the program wanted on record.
    notes: BTreeMap<String, String>,
    protocol: Protocol,
    /// False if the trial was interrupted, or is still running.
    finished: bool,
    /// The first is the baseline.
    arms: Vec<Arm>,
    /// Every run, in the order that they were made.
    samples: Vec<Sample>,
    /// The time of the control work in each round. Empty if there was none.
    control_ms: Vec<f64>,
}

/// Tools that rewrite JSON change its spaces, its order of keys and `1.0` into `1`.
fn normalise(value: &mut Value) {
    match value {
        Value::Number(number) => *value = number.as_f64().into(),
        Value::Array(items) => items.iter_mut().for_each(normalise),
        Value::Object(fields) => {
            fields.sort_keys();
            fields.values_mut().for_each(normalise);
        }
        _ => {}
    }
}

fn digest(fields: &Fields<'_>) -> serde_json::Result<String> {
    let canonical = |text: &RawValue| {
        let mut value = serde_json::from_str(text.get())?;
        normalise(&mut value);
        Ok(value.to_string())
    };
    let comma = |index| if index == 0 { "" } else { "," };
    let mut digest = Sha256::new_with_prefix("{");
    let others = fields.iter().filter(|(name, _)| *name != "digest");
    for (index, (name, text)) in others.enumerate() {
        digest.update(format!("{}{}:", comma(index), Value::from(&**name)));
        // A million samples would take gigabytes as one `Value`, so a list is read item by item.
        let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text.get()) else {
            digest.update(canonical(text)?);
            continue;
        };
        digest.update("[");
        for (index, item) in items.into_iter().enumerate() {
            digest.update(comma(index));
            digest.update(canonical(item)?);
        }
        digest.update("]");
    }
    let bytes = digest.chain_update("}").finalize();
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect())
}

impl Receipt {
    /// The receipt and its outcome, in version 1 of the format.
    pub fn to_json(&self) -> String {
        let document = Document {
            format: FORMAT,
            version: VERSION,
            digest: String::new(),
            receipt: self,
            outcome: self.outcome(),
        };
        let json = serde_json::to_string_pretty(&document).and_then(|mut json| {
            let digest = digest(&serde_json::from_str(&json)?)?;
            let before = r#""digest": ""#;
            let place = json.find(before).unwrap_or_default() + before.len();
            json.insert_str(place, &digest);
            Ok(json)
        });
        json.expect("every key of a receipt is a string")
    }

    /// Reads a receipt, and checks its digest. That catches accidents and casual edits, and is no
    /// signature.
    ///
    /// # Errors
    /// If it is no receipt, is of a later version, or was changed.
    pub fn from_json(json: &str) -> Result<Self, Error> {
        let unreadable = |error: &dyn std::error::Error| Error::Format(error.to_string());
        let fields: Fields<'_> = match serde_json::from_str(json) {
            Err(error) if !error.is_data() => return Err(unreadable(&error)),
            fields => fields.unwrap_or_default(),
        };
        let field = |name| -> Value {
            let value = fields.get(name).and_then(|text| text.get().parse().ok());
            value.unwrap_or_default()
        };
        if field("format") != FORMAT {
            return Err(Error::Format(format!("it lacks \"format\": {FORMAT:?}")));
        }
        if field("version") != VERSION {
            return Err(Error::Format(format!(
                "it is in version {} of the format, and this qslice reads version {VERSION}",
                field("version")
            )));
        }
        if field("digest") != digest(&fields).map_err(|error| unreadable(&error))? {
            return Err(Error::Digest);
        }
        let receipt = Stored::deserialize(&mut serde_json::Deserializer::from_str(json));
        let receipt = receipt.map_err(|error| unreadable(&error))?;
        receipt.check().map_err(|error| unreadable(&error))?;
        Ok(receipt)
    }

    /// Writes it to a file, which at every moment is either the old one or the whole new one.
    ///
    /// # Errors
    /// If the file can't be written.
    #[cfg(not(target_family = "wasm"))]
    pub fn save(&self, path: impl AsRef<std::path::Path>) -> Result<(), Error> {
        use std::{
            fs::File,
            io::{self, Write},
            path::Path,
        };

        let path = path.as_ref();
        let write = || {
            if path.exists() && !path.is_file() {
                return Err(io::Error::other("it is not a plain file"));
            }
            let folder = path.parent().unwrap_or(Path::new(""));
            let mut file =
                tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
            writeln!(file, "{}", self.to_json())?;
            file.as_file().sync_all()?;
            file.persist(path).map(drop).map_err(io::Error::from)
        };
        write().map_err(|cause| Error::Save {
            path: path.into(),
            cause,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Set `UPDATE_SCHEMA` to write it anew.
    #[test]
    fn the_schema_describes_what_is_written() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/receipt.schema.json");
        let schema = schemars::schema_for!(Document<'_>);
        if std::env::var_os("UPDATE_SCHEMA").is_some() {
            std::fs::write(path, serde_json::to_string_pretty(&schema).unwrap() + "\n").unwrap();
        }
        let stored: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        assert_eq!(&stored, schema.as_value());
    }
}
