//! What the window shows.

use egui::{Color32, Stroke, pos2, vec2};

use crate::ticks::PERIOD;

const SHOWN_FRAMES: usize = 120;
const PLOTTED_MS: f32 = 50.0;

pub struct Panel {
    pub has_qslice: bool,
    pub is_paused: bool,
    pub duty: f64,
}

impl Panel {
    pub fn new(has_qslice: bool) -> Self {
        Self {
            has_qslice,
            is_paused: false,
            duty: 1.0,
        }
    }

    /// `times` are those of the frames so far, in milliseconds.
    pub fn show(&mut self, ui: &mut egui::Ui, times: &[f64], dispatches: u64) {
        let times = &times[times.len().saturating_sub(SHOWN_FRAMES)..];
        egui::Frame::NONE.inner_margin(8).show(ui, |ui| {
            ui.checkbox(&mut self.has_qslice, "Bake on qslice's background queue");
            ui.add_enabled_ui(self.has_qslice, |ui| {
                ui.horizontal(|ui| {
                    ui.checkbox(&mut self.is_paused, "Pause");
                    ui.add(egui::Slider::new(&mut self.duty, 0.01..=1.0).text("Duty"));
                });
            });
            let longest = times.iter().copied().fold(0.0, f64::max);
            ui.label(format!("Dispatches baked: {dispatches}"));
            ui.label(format!("Longest recent frame: {longest:.1} ms"));
            plot(ui, times);
        });
    }
}

/// A bar for each frame, and a line at the period.
fn plot(ui: &mut egui::Ui, times: &[f64]) {
    let (response, painter) = ui.allocate_painter(ui.available_size(), egui::Sense::hover());
    let (area, limit) = (response.rect, PERIOD.as_secs_f32() * 1e3);
    let height = |ms: f32| area.height() * (ms / PLOTTED_MS).min(1.0);
    let width = area.width() / SHOWN_FRAMES as f32;
    for (index, ms) in times.iter().map(|&ms| ms as f32).enumerate() {
        let corner = pos2(
            area.left() + width * index as f32,
            area.bottom() - height(ms),
        );
        let bar = egui::Rect::from_min_size(corner, vec2(0.7 * width, height(ms)));
        let color = if ms <= limit {
            Color32::LIGHT_BLUE
        } else {
            Color32::ORANGE
        };
        painter.rect_filled(bar, 0, color);
    }
    let line = Stroke::new(1.0, Color32::GRAY);
    painter.hline(area.x_range(), area.bottom() - height(limit), line);
}
