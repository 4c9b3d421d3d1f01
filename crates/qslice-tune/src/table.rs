//! Text in which names may hold anything. Control characters, which could steer a terminal, become spaces.

use std::fmt::{self, Display};

use comfy_table::{CellAlignment, Table, presets};

pub(crate) fn line(f: &mut fmt::Formatter<'_>, text: impl Display) -> fmt::Result {
    let plain = text.to_string().replace(char::is_control, " ");
    writeln!(f, "{}", plain.trim_end())
}

/// The columns in `left` are aligned left, and the others right.
pub(crate) fn table(left: &[usize], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    for row in rows {
        table.add_row(row.iter().map(|cell| cell.replace(char::is_control, " ")));
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((if index == 0 { 0 } else { 2 }, 0));
        if !left.contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}
