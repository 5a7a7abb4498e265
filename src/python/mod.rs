//! What is particular to Python: the index, the resolver, wheels, sdists and bases.

pub mod guest;
pub mod index;
pub mod local_base;
pub mod resolver;
pub mod sdist;
pub mod wheel;
