//! Programs of the host that work for `probe`, such as uv and git, and must not outlive it.

use tokio::process::Command;

/// The program ends when its handle is dropped and, on Linux, when `probe` is killed.
///
/// Linux watches the thread that starts it, so start it in a task and not in [`super::tasks::blocking`].
pub fn ending_with_us(command: &mut Command) -> &mut Command {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};

        let probe = getpid();
        let ask_for_the_signal = move || {
            set_parent_process_death_signal(Some(Signal::TERM))?;
            // No signal comes for a death before that call.
            if getppid() != Some(probe) {
                return Err(rustix::io::Errno::SRCH.into());
            }
            Ok(())
        };
        // SAFETY: it makes two system calls, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(ask_for_the_signal) };
    }
    command.kill_on_drop(true)
}
