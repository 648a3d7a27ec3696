//! An image that is too large for a model's provider fails not only its request, but every later one in that chat.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use image::{ImageFormat, ImageReader};
use trunkline_mcp::{Json, Object, text_block};

use super::reading::RESULT_URI;
use super::results::{Results, new_handle};

/// The strictest limits among providers and apps.
const LONGEST_SIDE: u32 = 2000;
const MOST_BYTES: usize = 1_000_000;

struct Scaled {
    bytes: Vec<u8>,
    format: ImageFormat,
    original_size: (u32, u32),
}

pub async fn scale_down(result: Object, results: &Results<'_>) -> Object {
    let (mut blocks, mut has_changed) = (Vec::new(), false);
    for block in result.objects("content") {
        let data = block.get("data").filter(|_| block.str("type").as_deref() == Some("image")).cloned();
        let (original, handle) = (Vec::from_iter(data.clone()), new_handle());
        if let Some(data) = data
            && let Ok(Some(Scaled { bytes, format, original_size: (width, height) })) =
                tokio::task::spawn_blocking(move || scale(&data)).await
            && results.put(&handle, &original, Some(&block.str("mimeType").unwrap_or_default())).await.is_ok()
        {
            blocks.push(block.with("data", BASE64_STANDARD.encode(bytes)).with("mimeType", format.to_mime_type()));
            blocks.push(text_block(format!(
                "[Scaled down from {width}×{height}. The original is the resource {RESULT_URI}{handle}.]"
            )));
            has_changed = true;
        } else {
            blocks.push(block);
        }
    }
    if has_changed { result.with("content", blocks.into_iter().collect::<Json>()) } else { result }
}

/// `None` for an image that is small enough, or cannot be read.
fn scale(data: &Json) -> Option<Scaled> {
    let bytes = BASE64_STANDARD.decode(&*data.as_str()?).ok()?;
    let reader = || ImageReader::new(Cursor::new(&bytes)).with_guessed_format().ok();
    let original_size @ (width, height) = reader()?.into_dimensions().ok()?;
    if width.max(height) <= LONGEST_SIDE && bytes.len() <= MOST_BYTES {
        return None;
    }
    let mut decoder = reader()?.into_decoder().ok()?;
    let orientation = image::ImageDecoder::orientation(&mut decoder).ok()?;
    let mut image = reader()?.decode().ok()?;
    image.apply_orientation(orientation);
    let sides = std::iter::successors(Some(width.max(height).min(LONGEST_SIDE)), |side| {
        Some(side * 3 / 4).filter(|side| *side > 100)
    });
    sides.map(|side| image.thumbnail(side, side)).find_map(|smaller| {
        // PNG keeps a screenshot's text sharp, and JPEG makes a photograph fit.
        let (mut png, mut jpeg) = (Cursor::new(Vec::new()), Vec::new());
        if smaller.write_to(&mut png, ImageFormat::Png).is_ok() && png.get_ref().len() <= MOST_BYTES {
            return Some(Scaled { bytes: png.into_inner(), format: ImageFormat::Png, original_size });
        }
        smaller.to_rgb8().write_with_encoder(JpegEncoder::new_with_quality(&mut jpeg, 85)).ok()?;
        (jpeg.len() <= MOST_BYTES).then_some(Scaled { bytes: jpeg, format: ImageFormat::Jpeg, original_size })
    })
}
