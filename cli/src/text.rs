//! Text for people: messages, names, numbers and tables.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};

pub(crate) use heddle_cuda::demangled;

/// Says something on stderr. Unlike `eprintln!`, it survives a closed pipe.
pub(crate) fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "heddle: {message}");
}

/// Writes a command's result on stdout. A reader that has seen enough, such as `head`, is no error.
pub(crate) fn print(text: impl Display) -> io::Result<()> {
    match write!(io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// `text`, cut to `width` characters with an ellipsis.
pub(crate) fn shortened(text: &str, width: usize) -> String {
    if text.chars().count() <= width { text.to_owned() } else { text.chars().take(width - 1).chain(['…']).collect() }
}

/// A count with its thousands separated.
pub(crate) fn grouped(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// A span of time in the unit that suits it.
pub(crate) fn duration(nanoseconds: f64) -> String {
    let (scale, unit) =
        [(1e9, "s"), (1e6, "ms"), (1e3, "µs")].into_iter().find(|unit| nanoseconds >= unit.0).unwrap_or((1.0, "ns"));
    format!("{:.2} {unit}", nanoseconds / scale)
}

/// Rows in aligned columns: the first to the left, the others to the right.
pub(crate) fn table(rows: &[Vec<String>]) -> String {
    aligned(rows, false)
}

/// Rows of words in aligned columns.
pub(crate) fn left_aligned_table(rows: &[Vec<String>]) -> String {
    aligned(rows, true)
}

fn aligned(rows: &[Vec<String>], to_the_left: bool) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).enumerate();
        let aligned = cells.map(|(column, (cell, &width))| match column {
            0 => format!("{cell:<width$}"),
            _ if to_the_left => format!("  {cell:<width$}"),
            _ => format!("  {cell:>width$}"),
        });
        format!("{}\n", aligned.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// A CSV cell that no spreadsheet takes for a formula.
pub(crate) fn spreadsheet_text(cell: &str) -> String {
    let is_formula = cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && !cell.parse().is_ok_and(f64::is_finite);
    if is_formula { format!("'{cell}") } else { cell.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lose_their_mangling_and_parameters() {
        assert_eq!(demangled("_Z5saxpyifPKfPf"), "saxpy");
        assert_eq!(demangled("_Z4scanILi256EEvPi"), "scan<256>");
        assert_eq!(demangled("f"), "f");
    }

    #[test]
    fn formulas_stay_text_and_numbers_stay_numbers() {
        assert_eq!(["=1+1", "-x", "-1.5", "a=b"].map(spreadsheet_text), ["'=1+1", "'-x", "-1.5", "a=b"]);
    }

    #[test]
    fn columns_line_up() {
        let rows = [vec!["kernel".to_owned(), "time".to_owned()], vec!["é".to_owned(), duration(2240.0)]];
        assert_eq!(table(&rows), "kernel     time\né       2.24 µs\n");
    }
}
