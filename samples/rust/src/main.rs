//! Reads a digit that is drawn in text.
mod digits;

const PICTURE: [&str; 8] = [
    "  ###   ", //
    " ## ##  ", //
    "    ##  ", //
    "    ##  ", //
    "   ##   ", //
    "  ##    ", //
    "  ##    ", //
    "  ##### ", //
];

fn main() -> Result<(), String> {
    let mut image = [0.0; 64];
    for (pixel, mark) in image.iter_mut().zip(PICTURE.concat().chars()) {
        *pixel = if mark == '#' { 1.0 } else { 0.0 };
    }
    let probabilities = digits::Session::new()?.run(&image)?;
    let best = (0..10)
        .max_by(|&a, &b| probabilities[a].total_cmp(&probabilities[b]))
        .unwrap();
    println!(
        "This is a {best} ({:.0}% sure).",
        100.0 * probabilities[best]
    );
    Ok(())
}
