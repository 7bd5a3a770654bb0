//! Filters every photograph in a folder. One is decoded while another is on the GPU and a third is encoded.

mod pipeline;

use std::{
    collections::{BTreeMap, VecDeque},
    error::Error,
    fmt::Display,
    fs,
    path::{Path, PathBuf},
    process::ExitCode,
};

use clap::Parser;
use image::{ImageDecoder, ImageReader, ImageResult, metadata::Orientation};
use indicatif::ProgressBar;
use kernelgraph_wgpu::{Device, Pending};
use pipeline::Photo;

/// How much memory the photographs in flight may take.
const MEMORY: usize = 2 << 30;

/// Filters every JPEG and PNG in a folder.
#[derive(Parser)]
struct Arguments {
    /// The photographs
    folder: PathBuf,
    /// Where to put a PNG for each
    #[arg(long, default_value = "out")]
    save: PathBuf,
    /// Which of the photo example's filters to apply
    #[arg(long, default_value = "sepia", value_parser = pipeline::FILTERS)]
    filter: String,
    /// An adapter's index or name
    #[arg(long)]
    device: Option<String>,
}

/// Counts the files off, and reports the bad ones.
struct Progress {
    bar: ProgressBar,
    failed: usize,
}

impl Progress {
    fn count(&mut self, photo: &Photo, result: Result<(), impl Display>) {
        if let Err(error) = result {
            self.failed += 1;
            self.bar
                .suspend(|| eprintln!("{}: {error}", photo.from.display()));
        }
        self.bar.inc(1);
    }
}

fn main() -> ExitCode {
    run(&Arguments::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn run(arguments: &Arguments) -> Result<ExitCode, Box<dyn Error>> {
    let photos =
        list(arguments).map_err(|error| format!("{}: {error}", arguments.folder.display()))?;
    let device = arguments
        .device
        .as_deref()
        .map_or_else(Device::best, Device::select)?;
    fs::create_dir_all(&arguments.save)
        .map_err(|error| format!("{}: {error}", arguments.save.display()))?;
    let (total, mut by_size) = (photos.len(), BTreeMap::<_, Vec<_>>::new());
    let mut progress = Progress {
        bar: ProgressBar::new(total as u64),
        failed: 0,
    };
    for photo in photos {
        match upright_size(&photo.from) {
            Ok(size) => by_size.entry(size).or_default().push(photo),
            Err(error) => progress.count(&photo, Err(error)),
        }
    }
    for (size, photos) in by_size {
        if let Err(error) = convert(&device, &photos, size, &arguments.filter, &mut progress) {
            photos
                .iter()
                .for_each(|photo| progress.count(photo, Err(&error)));
        }
    }
    progress.bar.finish_and_clear();
    println!(
        "saved {} of {total} photographs in {}",
        total - progress.failed,
        arguments.save.display()
    );
    Ok(ExitCode::from(u8::from(progress.failed > 0)))
}

/// Queues a run for each photograph of one size. A bad file fails its own run, and no other.
fn convert(
    device: &Device,
    photos: &[Photo],
    size: [u32; 2],
    filter: &str,
    progress: &mut Progress,
) -> kernelgraph_wgpu::Result<()> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let in_flight = (2 * cores)
        .min(MEMORY / 4 / pipeline::bytes(size))
        .clamp(1, 32);
    let graph = pipeline::graph(photos.to_vec(), size, filter)?;
    let mut program = device.compiler().in_flight(in_flight).compile(&graph, ())?;
    let mut queued: VecDeque<(&Photo, Pending<()>)> = VecDeque::new();
    for photo in photos {
        queued.push_back((photo, program.run()?));
        for (photo, run) in queued.drain(..queued.len().saturating_sub(2 * in_flight)) {
            progress.count(photo, run.wait());
        }
    }
    queued
        .into_iter()
        .for_each(|(photo, run)| progress.count(photo, run.wait()));
    Ok(())
}

/// `a.jpg` is saved as `a.jpg.sepia.png`, so that no two results share a name.
fn list(arguments: &Arguments) -> std::io::Result<Vec<Photo>> {
    let mut photos = Vec::new();
    for entry in fs::read_dir(&arguments.folder)? {
        let entry = entry?;
        let (from, mut name) = (entry.path(), entry.file_name());
        let extension = from.extension().unwrap_or_default();
        if ["jpg", "jpeg", "png"]
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
        {
            name.push(format!(".{}.png", arguments.filter));
            let to = arguments.save.join(name);
            photos.push(Photo { from, to });
        }
    }
    photos.sort_by(|a, b| a.from.cmp(&b.from));
    Ok(photos)
}

/// The size of a photograph once it is turned as its camera says, from its header alone.
fn upright_size(path: &Path) -> ImageResult<[u32; 2]> {
    use Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
    let mut decoder = ImageReader::open(path)?
        .with_guessed_format()?
        .into_decoder()?;
    let (width, height) = decoder.dimensions();
    image::Limits::default().reserve(u64::from(width) * u64::from(height) * 4)?;
    Ok(match decoder.orientation()? {
        Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH => [height, width],
        _ => [width, height],
    })
}
