//! bollard's errors, in our terms.

use bollard::errors::Error;

use crate::sandbox::fault::engine_failed;

pub fn cause(error: Error) -> String {
    match error {
        Error::DockerResponseServerError { message, .. }
        | Error::DockerStreamError { error: message } => message,
        other => anyhow::Error::from(other).root_cause().to_string(),
    }
}

pub fn while_(doing: &str) -> impl Fn(Error) -> anyhow::Error {
    move |error| engine_failed(doing, cause(error))
}

pub fn is_not_found(error: &Error) -> bool {
    matches!(
        error,
        Error::DockerResponseServerError {
            status_code: 404,
            ..
        }
    )
}
