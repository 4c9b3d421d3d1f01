//! Text tables, laid out alike in all of qslice's reports.

use comfy_table::{CellAlignment, Table, presets};

/// The columns in `left` are aligned left, and the others right. A name may hold anything, so control
/// characters, which could steer a terminal, become spaces.
pub fn table<R: IntoIterator<Item = String>>(
    left: &[usize],
    rows: impl IntoIterator<Item = R>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    for row in rows {
        table.add_row(
            row.into_iter()
                .map(|cell| cell.replace(char::is_control, " ")),
        );
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_cell_alignment(if left.contains(&index) {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
        column.set_padding((if index == 0 { 0 } else { 2 }, 0));
    }
    table.trim_fmt()
}
