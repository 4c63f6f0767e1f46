fn main() -> std::process::ExitCode {
    aibox::cli::main()
}
