//! What options carry for a later layer, which alone knows its type.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

pub(crate) type Factory = Arc<dyn Fn() -> Box<dyn Any> + Send + Sync>;

/// Makes the observers of each engine that is given the options.
#[derive(Clone, Default)]
pub(crate) struct Attachments(pub(crate) Vec<Factory>);

impl fmt::Debug for Attachments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} observers", self.0.len())
    }
}

impl PartialEq for Attachments {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len() && self.0.iter().zip(&other.0).all(|(a, b)| Arc::ptr_eq(a, b))
    }
}
