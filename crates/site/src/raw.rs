//! Text as the kernel has it, which need not be UTF-8.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A path, an argument, a script or an environment. In JSON it is a string if it can be.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Raw(pub Vec<u8>);

impl Raw {
    pub fn as_os_str(&self) -> &OsStr {
        OsStr::from_bytes(&self.0)
    }

    pub fn as_path(&self) -> &Path {
        self.as_os_str().as_ref()
    }

    pub fn lossy(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }
}

impl From<OsString> for Raw {
    fn from(text: OsString) -> Raw {
        Raw(text.into_vec())
    }
}

impl From<PathBuf> for Raw {
    fn from(path: PathBuf) -> Raw {
        path.into_os_string().into()
    }
}

impl From<Vec<u8>> for Raw {
    fn from(bytes: Vec<u8>) -> Raw {
        Raw(bytes)
    }
}

impl From<&[u8]> for Raw {
    fn from(bytes: &[u8]) -> Raw {
        Raw(bytes.to_vec())
    }
}

impl From<String> for Raw {
    fn from(text: String) -> Raw {
        Raw(text.into())
    }
}

impl From<&str> for Raw {
    fn from(text: &str) -> Raw {
        Raw(text.into())
    }
}

impl Serialize for Raw {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match serializer
            .is_human_readable()
            .then(|| str::from_utf8(&self.0))
        {
            Some(Ok(text)) => serializer.serialize_str(text),
            _ => serializer.serialize_bytes(&self.0),
        }
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Raw, D::Error> {
        deserializer.deserialize_bytes(RawVisitor)
    }
}

struct RawVisitor;

impl<'de> de::Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string or a list of bytes")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Raw, E> {
        Ok(Raw(bytes.to_vec()))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, bytes: A) -> Result<Raw, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(bytes)).map(Raw)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn survives_both_encodings() {
        for (raw, json) in [
            (Raw::from("a\"é"), r#""a\"é""#),
            (Raw(vec![b'a', 0xff]), "[97,255]"),
        ] {
            assert_eq!(serde_json::to_string(&raw).unwrap(), json);
            assert_eq!(serde_json::from_str::<Raw>(json).unwrap(), raw);
            assert_eq!(
                postcard::from_bytes::<Raw>(&postcard::to_stdvec(&raw).unwrap()).unwrap(),
                raw
            );
        }
    }
}
