//! Routes. None can be made without its rule.

use hyper::Method;
use percent_encoding::percent_decode_str;
use protocol::{Me, Scope};

use crate::reply::Outcome;
use crate::visit::Visit;

/// Who gets as far as a route. The centre then checks each operation that the route calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Public,
    /// Anyone who has signed in.
    Anyone,
    /// Support, an administrator or a reviewer.
    Overseer,
    Staff,
    Administrator,
    /// Whoever shows a token with this scope.
    Token(Scope),
}

pub(crate) type Handler = Box<dyn Fn(&Visit) -> Outcome + Send + Sync>;
pub(crate) type Page = fn(&Visit) -> Outcome;

pub struct Route {
    pub method: Method,
    /// With `{name}` for a part that varies.
    pub path: String,
    pub rule: Rule,
    pub(crate) handler: Handler,
    /// The page that has the form, which is shown again if the form is refused.
    pub(crate) form_page: Option<Page>,
    /// Whether it takes a script or a spreadsheet.
    pub(crate) large: bool,
}

/// Everything that the portal answers.
pub fn routes() -> Vec<Route> {
    let mut routes = crate::pages::routes();
    routes.extend(crate::api::routes());
    routes.push(Route::get("/metrics", Rule::Public, crate::metrics::serve));
    routes.push(Route::get(
        "/metrics/nodes",
        Rule::Staff,
        crate::metrics::serve_nodes,
    ));
    routes
}

impl Rule {
    pub(crate) fn admits(self, me: &Me) -> bool {
        match self {
            Rule::Public | Rule::Anyone | Rule::Token(_) => true,
            Rule::Overseer => me.staff || me.reviewer,
            Rule::Staff => me.staff,
            Rule::Administrator => me.administrator,
        }
    }
}

impl Route {
    pub(crate) fn get(path: &str, rule: Rule, page: Page) -> Route {
        Route {
            method: Method::GET,
            path: path.to_owned(),
            rule,
            handler: Box::new(page),
            form_page: None,
            large: false,
        }
    }

    pub(crate) fn post(path: &str, rule: Rule, act: Page, form_page: Page) -> Route {
        Route {
            method: Method::POST,
            form_page: Some(form_page),
            ..Route::get(path, rule, act)
        }
    }

    pub(crate) fn large(self) -> Route {
        Route {
            large: true,
            ..self
        }
    }

    /// The parts that vary, by name, if `path` is this route's.
    pub(crate) fn matches(&self, path: &str) -> Option<Vec<(&str, String)>> {
        let (mut parts, mut found) = (path.split('/'), Vec::new());
        for pattern in self.path.split('/') {
            match (pattern.strip_prefix('{'), parts.next()?) {
                (None, part) if part == pattern => {}
                (Some(name), part) if !part.is_empty() => {
                    found.push((
                        name.trim_end_matches('}'),
                        percent_decode_str(part).decode_utf8_lossy().into_owned(),
                    ));
                }
                _ => return None,
            }
        }
        parts.next().is_none().then_some(found)
    }
}
