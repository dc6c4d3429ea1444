//! The `oloproof` command.

fn main() -> std::process::ExitCode {
    oloproof::main()
}
