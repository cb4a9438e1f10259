//! The portal and the API of a real daemon, over HTTP.

mod api;
pub mod browser;
mod guards;
mod pages;
mod walk;
