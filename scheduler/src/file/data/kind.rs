//! Tells the kinds of data file apart.

use std::path::Path;

use image::ImageFormat;

use super::{invalid, npy};
use crate::Result;
use crate::file::has_extension;

pub(super) enum Kind {
    Npy,
    Raw,
    Image(ImageFormat),
}

const READ: &str =
    "the data files that can be read are .npy, PNG, JPEG, and .bin for raw little-endian elements";

impl Kind {
    /// Only a raw file goes by its name. The others go by their first bytes.
    pub(super) fn of(path: &Path, file: &[u8]) -> Result<Self> {
        let is_named_image = ImageFormat::from_path(path).is_ok();
        let extension = path.extension().map(|it| it.to_string_lossy());
        let fault = match (image::guess_format(file), extension) {
            _ if file.starts_with(npy::MAGIC) => return Ok(Self::Npy),
            _ if has_extension(path, "bin") => return Ok(Self::Raw),
            (Ok(format @ (ImageFormat::Png | ImageFormat::Jpeg)), _) => {
                return Ok(Self::Image(format));
            }
            _ if file.is_empty() => "the file is empty".to_owned(),
            _ if has_extension(path, "npz") => {
                "a .npz file is an archive; save one array with numpy.save".to_owned()
            }
            // Some signatures are two letters, which text can start with too, so the name must agree.
            (Ok(other), _) if is_named_image => {
                format!("{other:?} images cannot be read; convert it to PNG or JPEG")
            }
            (_, Some(extension))
                if ["npy", "png", "jpg", "jpeg"].contains(&&*extension.to_lowercase()) =>
            {
                format!("it is named .{extension}, but its contents are not .npy, PNG or JPEG")
            }
            (_, Some(extension)) => format!("this is a .{extension} file, and {READ}"),
            (_, None) => format!("the file has no extension and unknown contents; {READ}"),
        };
        Err(invalid(fault))
    }
}
