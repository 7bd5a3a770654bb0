//! The `kernelgraph` command: arguments and printing. The work is the library's.

mod arguments;
mod build;
mod check;
mod devices;
mod info;
mod new;
mod plan;
mod print;
mod run;
mod signals;
mod values;

use std::io::{self, BufWriter, ErrorKind, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::arguments::Command;

/// What a command fails with. It is only ever printed.
type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    let command = Command::parse();
    signals::survive_the_file_size_limit();
    let mut out = BufWriter::new(io::stdout().lock());
    let executed =
        execute(command, &mut out).and_then(|status| Ok(out.flush().map(|()| status)?));
    let error = match executed {
        Ok(status) => return status,
        Err(error) => error,
    };
    // An error about any other file is the library's, or a message that names it.
    match error.downcast_ref::<io::Error>() {
        // Whoever was reading has all that they wanted.
        Some(cause) if cause.kind() == ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
        Some(cause) => print::message(
            "error",
            &format_args!("cannot write to standard output: {cause}"),
        ),
        None => print::message("error", &error),
    }
    ExitCode::FAILURE
}

fn execute(command: Command, out: &mut dyn Write) -> Result<ExitCode> {
    let done = match command {
        Command::Check(arguments) => return check::check(&arguments, out),
        Command::Run(arguments) => run::run(&arguments, out),
        Command::Plan(arguments) => plan::plan(&arguments, out),
        Command::Info(arguments) => info::info(&arguments, out),
        Command::Build(arguments) => build::build(&arguments, out),
        Command::Devices { json } => devices::list(json, out),
        #[cfg(feature = "view")]
        Command::View { file, shaders } => {
            let subject = file.map(kernelgraph_viewer::Subject::from);
            Ok(kernelgraph_viewer::show(
                subject
                    .unwrap_or_default()
                    .with_shader_options(shaders.options()),
            )?)
        }
        Command::New { folder } => new::new(&folder, out),
        Command::Schema => Ok(out.write_all(kernelgraph_wgpu::file::SCHEMA.as_bytes())?),
        Command::Completions { shell } => {
            // The generator panics on a failed write, so it gets a buffer.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "kernelgraph", &mut script);
            Ok(out.write_all(&script)?)
        }
    };
    done.map(|()| ExitCode::SUCCESS)
}
