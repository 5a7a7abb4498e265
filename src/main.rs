fn main() -> std::process::ExitCode {
    probe::main()
}
