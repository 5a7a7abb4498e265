//! The one reader of tracebacks, as CPython, IPython, pytest and rich lay them out.

mod exception;
mod frame;
mod marks;
mod stream;

pub use exception::{ExceptionLine, bare_exception_in, exception_in};
pub use frame::{Frame, Layout, frames_in, source_may_follow};
pub use marks::{HEADING, has_heading, has_link};
pub use stream::{Origin, parse};
