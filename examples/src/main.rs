//! Runs `photo/photo.toml` on a photograph, and saves the pictures. This is what `cargo run` starts.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use kernelgraph_wgpu::file::Loader;
use kernelgraph_wgpu::{Device, ErrorKind, Result};

/// Takes a photograph through a graph of kernels.
#[derive(Parser)]
struct Arguments {
    /// A PNG or JPEG of any size [default: the example's own]
    photo: Option<PathBuf>,
    /// blur, edges, equalized, histogram, sepia or thumbnail [default: all the pictures]
    #[arg(long = "output", value_name = "NAME")]
    outputs: Vec<String>,
    /// Where to save them
    #[arg(long, value_name = "DIR", default_value = "target/photo")]
    save: PathBuf,
}

fn run(arguments: &Arguments) -> Result<()> {
    let mut loader = Loader::new();
    if let Some(photo) = &arguments.photo {
        loader.input("photo", photo);
    }
    let mut file = loader.load(concat!(env!("CARGO_MANIFEST_DIR"), "/photo/photo.toml"))?;
    if !arguments.outputs.is_empty() {
        file.set_outputs(&arguments.outputs)?;
    }

    let device = Device::best()?;
    let mut program = device.compile(&file.graph, &file.outputs)?;
    program.run()?;

    let pruned = program
        .plan()
        .pruned()
        .map(|node| file.graph.node_name(node))
        .collect::<Result<Vec<_>>>()?;
    println!("device    {}", device.info().name);
    println!("compiled  {}", program.stats().compiled.join(", "));
    println!(
        "pruned    {}",
        if pruned.is_empty() {
            "nothing; try `--output edges`".into()
        } else {
            pruned.join(", ")
        }
    );
    for (name, output) in file.named_outputs() {
        let bytes = program.read(output.contents()).wait()?;
        for path in output.array(bytes)?.save(&arguments.save, name)? {
            println!("saved     {}", path.display());
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    let Err(error) = run(&Arguments::parse()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error}");
    // On this status, `scripts/run` offers to install a driver.
    ExitCode::from(if error.kind() == ErrorKind::NoDevice {
        3
    } else {
        1
    })
}
