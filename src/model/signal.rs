//! Linux's signals by name, whatever the host is.

/// From 1, as on x86_64 and aarch64 alike.
const NAMES: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT \
                     CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";

/// `None` for 0, which is no signal.
pub fn name(number: usize) -> Option<String> {
    Some(match NAMES.split(' ').nth(number.checked_sub(1)?) {
        Some(name) => format!("SIG{name}"),
        None => format!("SIG{number}"),
    })
}

/// Reads `SIGSEGV`, `segv`, `11`, or the exit codes `-11` and `139`.
pub fn parse(text: &str) -> Result<String, String> {
    let upper = text.trim().to_uppercase();
    let short = upper.trim_start_matches("SIG").trim_start_matches('-');
    let number = match short.parse::<usize>() {
        Ok(number @ (1..=64 | 129..=192)) => Some(number % 128),
        _ => NAMES
            .split(' ')
            .position(|name| name == short)
            .map(|at| at + 1),
    };
    number
        .and_then(name)
        .ok_or_else(|| format!("`{text}` is not a signal: write it as SIGSEGV or SIGABRT"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_has_one_name_however_it_is_written() {
        for text in ["SIGSEGV", "segv", "11", "-11", "139"] {
            assert_eq!(parse(text).as_deref(), Ok("SIGSEGV"), "{text}");
        }
    }

    #[test]
    fn other_words_and_numbers_are_refused() {
        for text in ["", "0", "128", "crash"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
