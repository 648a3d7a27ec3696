//! Talking to a person. Whatever a server wrote is shown as text, never as commands to the terminal.

pub mod form;
mod log;
pub mod progress;

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use trunkline_gateway::text::harmless;

pub use self::log::start_log;

/// Whether there is a person to ask.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Prints a line of data. Into a pipe or file it goes exactly as it is.
pub fn print(text: impl Display) -> io::Result<()> {
    let (text, mut out) = (text.to_string(), io::stdout().lock());
    let shown = if out.is_terminal() { harmless(&text) } else { text.as_str().into() };
    out.write_all(shown.as_bytes())?;
    if text.ends_with('\n') { Ok(()) } else { out.write_all(b"\n") }
}

/// Prints a line whose outside text has been through [`harmless`] or [`one_line`] already, so that it can be styled.
pub fn print_styled(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{text}")
}

/// Says something beside the data, on stderr.
pub fn note(text: impl Display) {
    let _ = progress::BARS.suspend(|| writeln!(io::stderr(), "{}", harmless(&text.to_string())));
}

/// The start of a text on one line, at most `width` columns wide.
pub fn one_line(text: &str, width: usize) -> String {
    let words = harmless(text).split_whitespace().take(width).collect::<Vec<_>>().join(" ");
    console::truncate_str(&words, width, "…").into_owned()
}

pub fn width() -> usize {
    console::Term::stdout().size_checked().map_or(120, |(_, columns)| columns.into())
}

/// Prints rows in columns. The last is cut to fit.
pub fn print_table(indent: usize, rows: &[Vec<String>]) -> io::Result<()> {
    let rows: Vec<Vec<String>> = rows.iter().map(|row| row.iter().map(|cell| one_line(cell, 400)).collect()).collect();
    let column_width =
        |index: usize| rows.iter().filter_map(|row| row.get(index)).map(|cell| console::measure_text_width(cell)).max();
    let widths: Vec<usize> = (0..).map_while(column_width).collect();
    for (last, leading) in rows.iter().filter_map(|row| row.split_last()) {
        let cells = leading
            .iter()
            .zip(&widths)
            .map(|(cell, width)| console::pad_str(cell, width + 2, console::Alignment::Left, None));
        let start = " ".repeat(indent) + &cells.collect::<String>();
        let room = width().saturating_sub(console::measure_text_width(&start)).max(30);
        print_styled(format!("{start}{}", console::style(one_line(last, room)).dim()).trim_end())?;
    }
    Ok(())
}
