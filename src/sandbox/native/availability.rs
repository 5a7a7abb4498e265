//! Whether the native engine would work here, as far as that can be told without starting it.

use std::fs;

fn setting(name: &str) -> Option<String> {
    Some(
        fs::read_to_string(format!("/proc/sys/{name}"))
            .ok()?
            .trim()
            .to_owned(),
    )
}

pub fn would_work() -> bool {
    let release = setting("kernel/osrelease").unwrap_or_default();
    let version = Vec::from_iter(
        release
            .split(['.', '-'])
            .map_while(|part| part.parse::<u32>().ok()),
    );
    // A filter on `probe` itself is a container's, and those forbid user namespaces.
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    cfg!(target_arch = "x86_64")
        && version >= vec![5, 11]
        && status.contains("Seccomp:\t0")
        && setting("user/max_user_namespaces").is_some_and(|most| most != "0")
        && setting("kernel/unprivileged_userns_clone").is_none_or(|allowed| allowed != "0")
        && setting("kernel/apparmor_restrict_unprivileged_userns")
            .is_none_or(|restricted| restricted == "0")
}
