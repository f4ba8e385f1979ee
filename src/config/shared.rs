//! A part of the config that environments inherit. They share it until one changes it, so that a config costs
//! the sum of its parts, and not their product.

use std::ops::{Deref, DerefMut};
use std::rc::Rc;

use schemars::JsonSchema;
use serde::Deserialize;

// Where `T` is `Eq`, `Rc` compares a shared part by its address alone.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(from = "T")]
#[schemars(with = "T")]
pub struct Shared<T>(Rc<T>);

impl<T> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        Self(Rc::new(value))
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Clone> DerefMut for Shared<T> {
    fn deref_mut(&mut self) -> &mut T {
        Rc::make_mut(&mut self.0)
    }
}
