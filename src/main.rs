fn main() -> std::process::ExitCode {
    tlaps_bench::cli::main()
}
