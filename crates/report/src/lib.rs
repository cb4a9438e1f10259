//! Reports and statements as HTML and CSV.
