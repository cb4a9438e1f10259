//! `report`, `statement` and `demo`.
