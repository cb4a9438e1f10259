//! Responses, and what goes wrong.

use hyper::StatusCode;
use hyper::header::{self, HeaderName, HeaderValue};
use protocol::{Refusal, RefusalKind};
use serde::Serialize;

pub type Response = hyper::Response<Vec<u8>>;
pub type Outcome<T = Response> = Result<T, Problem>;

pub const HTML: &str = "text/html; charset=utf-8";
pub const CSV: &str = "text/csv; charset=utf-8";
pub const JSON: &str = "application/json";

#[derive(Clone, Debug)]
pub struct Problem {
    pub status: StatusCode,
    pub refusal: Refusal,
}

impl Problem {
    pub fn new(status: StatusCode, cause: impl ToString, remedy: impl Into<String>) -> Problem {
        let kind = match status.as_u16() {
            401 | 403 | 421 => RefusalKind::Denied,
            404 => RefusalKind::Missing,
            413 | 429 => RefusalKind::Limit,
            500.. => RefusalKind::Unavailable,
            _ => RefusalKind::Invalid,
        };
        Problem {
            status,
            refusal: Refusal::new(kind, cause, remedy),
        }
    }

    pub fn invalid(cause: impl ToString, remedy: impl Into<String>) -> Problem {
        Problem::new(StatusCode::UNPROCESSABLE_ENTITY, cause, remedy)
    }

    pub fn missing(cause: impl ToString, remedy: impl Into<String>) -> Problem {
        Problem::new(StatusCode::NOT_FOUND, cause, remedy)
    }

    /// A fault of hpcsite's own.
    pub fn internal(error: impl std::fmt::Display) -> Problem {
        Problem::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            format!("cannot write the answer: {error}"),
            "tell an administrator",
        )
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Problem {
        let status = match refusal.kind {
            RefusalKind::Denied => StatusCode::FORBIDDEN,
            RefusalKind::Missing | RefusalKind::UnknownJob => StatusCode::NOT_FOUND,
            RefusalKind::Conflict | RefusalKind::JobOver | RefusalKind::JobState => {
                StatusCode::CONFLICT
            }
            RefusalKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Problem { status, refusal }
    }
}

impl From<site::ParseError> for Problem {
    fn from(error: site::ParseError) -> Problem {
        Problem::invalid(error.cause, error.remedy)
    }
}

pub trait Headers {
    /// A value that no header may hold, such as one with a line end, is left out.
    fn with(self, name: HeaderName, value: &str) -> Self;
    fn with_status(self, status: StatusCode) -> Self;
}

impl Headers for Response {
    fn with(mut self, name: HeaderName, value: &str) -> Response {
        if let Ok(value) = HeaderValue::from_str(value) {
            self.headers_mut().append(name, value);
        }
        self
    }

    fn with_status(mut self, status: StatusCode) -> Response {
        *self.status_mut() = status;
        self
    }
}

pub fn content(kind: &str, body: impl Into<Vec<u8>>) -> Response {
    Response::new(body.into()).with(header::CONTENT_TYPE, kind)
}

pub fn bare(status: StatusCode, text: &str) -> Response {
    content("text/plain; charset=utf-8", format!("{text}\n")).with_status(status)
}

pub fn json(value: &impl Serialize) -> Outcome {
    Ok(content(
        JSON,
        serde_json::to_vec(value).map_err(Problem::internal)?,
    ))
}

/// A file to save rather than to show. `name` is hpcsite's own.
pub fn download(name: &str, kind: &str, body: impl Into<Vec<u8>>) -> Response {
    content(kind, body).with(
        header::CONTENT_DISPOSITION,
        &format!("attachment; filename=\"{name}\""),
    )
}

pub fn see_other(location: &str) -> Response {
    Response::default()
        .with_status(StatusCode::SEE_OTHER)
        .with(header::LOCATION, location)
}
