//! Settings in, and statuses out.

use crate::{Config, SequenceStatus, Status};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{Error, MapAccess, Visitor},
    ser::SerializeStruct,
};
use std::fmt;

/// A setting as text, whether the file wrote it as a string, a number or a truth value.
struct Setting(String);

impl<'de> Deserialize<'de> for Setting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Setting, D::Error> {
        deserializer.deserialize_any(Setting(String::new()))
    }
}

macro_rules! as_text {
    ($($visit:ident: $type:ty),+) => {$(
        fn $visit<E: Error>(self, value: $type) -> Result<Setting, E> {
            Ok(Setting(value.to_string()))
        }
    )+};
}

impl Visitor<'_> for Setting {
    type Value = Setting;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string, a whole number, true or false")
    }

    as_text!(visit_str: &str, visit_u64: u64, visit_i64: i64, visit_bool: bool);

    fn visit_unit<E: Error>(self) -> Result<Setting, E> {
        Ok(self)
    }
}

struct Settings;

impl<'de> Visitor<'de> for Settings {
    type Value = Config;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of casflake's settings")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Config, A::Error> {
        let mut config = Config::default();
        while let Some((name, Setting(text))) = entries.next_entry::<String, _>()? {
            config = config.set(&name, &text).map_err(Error::custom)?;
        }
        Ok(config)
    }
}

/// Reads a map from the names of settings to strings, whole numbers or booleans.
///
/// # Errors
///
/// The deserializer's error for any other value, or with the message of [`Config::set`] where that
/// fails.
impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Config, D::Error> {
        deserializer.deserialize_map(Settings)
    }
}

/// Lengths of time are in milliseconds, and `trouble` is the error's message.
impl Serialize for Status {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut fields, ms) = (serializer.serialize_struct("Status", 10)?, crate::clock::millis);
        fields.serialize_field("healthy", &self.is_healthy())?;
        fields.serialize_field("worker", &self.worker)?;
        fields.serialize_field("worker_count", &self.worker_count)?;
        fields.serialize_field("skew_ms", &self.skew_ms)?;
        fields.serialize_field("server_skew_ms", &self.server_skew_ms)?;
        fields.serialize_field("lead_ms", &ms(self.lead))?;
        fields.serialize_field("grant_left_ms", &self.grant_left.map(ms))?;
        fields.serialize_field("layout_left_ms", &ms(self.layout_left))?;
        fields.serialize_field("waits", &self.waits)?;
        fields.serialize_field("trouble", &self.trouble.as_ref().map(ToString::to_string))?;
        fields.end()
    }
}

impl Serialize for SequenceStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("SequenceStatus", 4)?;
        fields.serialize_field("healthy", &self.is_healthy())?;
        fields.serialize_field("stopped", &self.is_stopped())?;
        fields.serialize_field("numbers_left", &self.numbers_left)?;
        fields.serialize_field("trouble", &self.trouble.as_ref().map(ToString::to_string))?;
        fields.end()
    }
}
