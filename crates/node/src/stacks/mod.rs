//! Where every rank of a job is, as one tree.
//!
//! Each node [collects](collect) its ranks' stacks as *records*: short lines that each begin with
//! the node's name, so that those of many nodes can share a pipe. [`Tree`] merges them.
//!
//! ```text
//! NODE  frame   STACK  NAME                      from the outermost inwards
//! NODE  thread  STACK  LAUNCH  RANK  RANKS  PID  main|other  WAIT  NOTE
//! NODE  note    TEXT
//! ```

pub mod collect;
mod draw;
mod tree;
pub mod watch;

pub use self::tree::{Branch, Class, Merger, Remark, Style, Tree};

/// How a thread's note begins if it is the one that crashed.
const CRASHED: &str = "crashed with ";
