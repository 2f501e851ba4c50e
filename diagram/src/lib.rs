//! Draws a machine's table, and a run on it.
//!
//! A [`Diagram`] says what there is to see, in words that are safe to show. DOT and Mermaid leave its layout to
//! their own tools, and SVG has one here.

mod diagram;
mod dot;
mod layout;
mod mermaid;
mod part;
mod svg;
mod text;
mod theme;
mod trail;

pub use diagram::Diagram;
pub use layout::TooLarge;
pub use part::Part;
pub use svg::stylesheet;
pub use trail::{Trail, TrailByName};
