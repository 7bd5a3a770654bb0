//! Generates text with GPT-2: `cargo run --release --example gpt2 -- --prompt TEXT --tokens N`.

mod download;
mod generate;
mod model;
mod weights;

use std::{
    io::{self, Write},
    ops::ControlFlow,
    path::PathBuf,
    process::ExitCode,
    time::Instant,
};

use clap::Parser;
use generate::Generator;
use kernelgraph_wgpu::{Device, Optimize, file};
use model::Model;
use serde_json::json;
use tokenizers::Tokenizer;
use weights::Weights;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Generates text with GPT-2.
#[derive(Parser)]
struct Arguments {
    /// The text to continue. Give it again for more texts.
    #[arg(long, default_value = "The best way to learn a language is")]
    prompt: Vec<String>,
    /// How many tokens to generate.
    #[arg(long, default_value_t = 32)]
    tokens: usize,
    /// A name on Hugging Face, or a folder with model.safetensors and tokenizer.json.
    #[arg(long, default_value = "distilbert/distilgpt2")]
    model: String,
    /// Above 0, tokens are sampled and not picked greedily.
    #[arg(long, default_value_t = 0.0)]
    temperature: f32,
    /// The seed for sampling.
    #[arg(long, default_value_t = 0)]
    seed: u32,
    /// An adapter's index or name.
    #[arg(long)]
    device: Option<String>,
    /// Runs the nodes as written.
    #[arg(long)]
    no_optimize: bool,
    /// Opens the decode phase in the viewer.
    #[arg(long)]
    view: bool,
    /// With --bench, saves a profile of one token for `kernelgraph view`.
    #[arg(long, value_name = "PATH", requires = "bench")]
    capture: Option<PathBuf>,
    /// Prints each prompt's token ids and first logits as a line of JSON.
    #[arg(long)]
    json: bool,
    /// Times decoding on generated weights with this many layers, and prints JSON.
    #[arg(long, value_name = "LAYERS", value_parser = clap::value_parser!(u8).range(1..=48))]
    bench: Option<u8>,
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Err(error)
            if error.downcast_ref().map(io::Error::kind) != Some(io::ErrorKind::BrokenPipe) =>
        {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    let device = arguments
        .device
        .as_deref()
        .map_or_else(Device::best, Device::select)?;
    if let Some(layers) = arguments.bench {
        return bench(&device, &Weights::generate(layers.into())?, arguments);
    }
    let path = download::locate(&arguments.model, "tokenizer.json")?;
    let tokenizer =
        Tokenizer::from_file(&path).map_err(|cause| format!("{}: {cause}", path.display()))?;
    let weights = Weights::load(&download::locate(&arguments.model, "model.safetensors")?)?;
    let model = Model::new(&weights, (arguments.temperature, arguments.seed))?;
    drop(weights);
    let mut generator = Generator::new(
        &model,
        &device,
        if arguments.no_optimize {
            Optimize::Off
        } else {
            Optimize::On
        },
    )?;
    if arguments.view {
        return Ok(kernelgraph_viewer::show(&generator.decode)?);
    }
    for text in &arguments.prompt {
        let prompt = tokenizer.encode(text.as_str(), false)?;
        if arguments.json {
            let (prompt, logits) = (prompt.get_ids(), generator.logits(prompt.get_ids())?);
            let tokens = collect(&mut generator, prompt, arguments.tokens)?;
            writeln!(
                io::stdout(),
                "{}",
                json!({ "prompt": prompt, "tokens": tokens, "logits": logits })
            )?;
        } else {
            stream(
                &mut generator,
                &tokenizer,
                prompt.get_ids(),
                arguments.tokens,
            )?;
        }
    }
    Ok(())
}

fn stream(
    generator: &mut Generator<'_>,
    tokenizer: &Tokenizer,
    prompt: &[u32],
    count: usize,
) -> Result<()> {
    let (mut text, end, mut out) = (
        tokenizer.decode_stream(false),
        tokenizer.token_to_id("<|endoftext|>"),
        io::stdout(),
    );
    let mut opening = Some(tokenizer.decode(prompt, false)?);
    generator.generate(prompt, count, |token| {
        write!(out, "{}", opening.take().unwrap_or_default())?;
        if Some(token) == end {
            return Ok(ControlFlow::Break(()));
        }
        // A character can span tokens, so some give no text yet.
        write!(out, "{}", text.step(token)?.unwrap_or_default())?;
        Ok(ControlFlow::Continue(out.flush()?))
    })?;
    Ok(writeln!(out, "{}", opening.unwrap_or_default())?)
}

fn collect(generator: &mut Generator<'_>, prompt: &[u32], count: usize) -> Result<Vec<u32>> {
    let mut tokens = Vec::new();
    generator.generate(prompt, count, |token| {
        tokens.push(token);
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(tokens)
}

/// The median of five generations from a one-token prompt, each token read back, with the optimiser and without.
fn bench(device: &Device, weights: &Weights, arguments: &Arguments) -> Result<()> {
    let count = arguments.tokens;
    let model = Model::new(weights, (0.0, 0))?;
    let mut expected = None;
    for optimize in [Optimize::On, Optimize::Off] {
        let mut generator = Generator::new(&model, device, optimize)?;
        let tokens = collect(&mut generator, &[1], count)?;
        if *expected.get_or_insert_with(|| tokens.clone()) != tokens {
            return Err("the optimised and unoptimised tokens differ".into());
        }
        let time = |_| {
            let start = Instant::now();
            collect(&mut generator, &[1], count).map(|_| start.elapsed())
        };
        let mut times = (0..5).map(time).collect::<Result<Vec<_>>>()?;
        times.sort();
        let rate = count as f64 / times[2].as_secs_f64();
        let report = json!({
            "optimize": optimize == Optimize::On,
            "tokens_per_second": rate,
            "dispatches": generator.decode.stats().dispatches,
            "bytes_per_second": rate * weights.bytes_per_token() as f64,
        });
        writeln!(io::stdout(), "{report}")?;
        if let Some(path) = arguments
            .capture
            .as_ref()
            .filter(|_| optimize == Optimize::On)
        {
            let profile = generator.decode.profile().wait()?;
            file::save(
                path,
                &generator.decode.capture(Some(&profile)).wait()?.to_json(),
            )?;
        }
    }
    Ok(())
}
