//! The chart of how tailcone compares with its peers. Its bars are kept between runs, so that one part can be run again alone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::measure::Figures;

const ROW_PIXELS: u32 = 28;
const LEFT_EDGE: f64 = 0.2;

/// By label, the lower quartile, the median and the upper quartile.
type Bars = BTreeMap<String, [f64; 3]>;

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(name)
}

fn bars() -> Bars {
    std::fs::read(path("chart.json")).map_or_else(|_| Bars::new(), |text| serde_json::from_slice(&text).unwrap())
}

/// `times` is the peer's cost over tailcone's.
pub fn bar(label: &str, times: &Figures) {
    let mut bars = bars();
    bars.extend((!times.0.is_empty()).then(|| (label.into(), [0.25, 0.5, 0.75].map(|share| times.quantile(share)))));
    std::fs::write(path("chart.json"), serde_json::to_vec(&bars).unwrap()).unwrap();
}

pub fn draw() {
    let (mut bars, file) = (Vec::from_iter(bars()), path("performance.svg"));
    bars.sort_by(|(_, one), (_, other)| one[1].total_cmp(&other[1]));
    let page = SVGBackend::new(&file, (860, ROW_PIXELS * bars.len() as u32 + 100)).into_drawing_area();
    page.fill(&WHITE).unwrap();
    let mut chart = ChartBuilder::on(&page)
        .caption("The peer's cost as a multiple of tailcone's, with quartiles", ("sans-serif", 20))
        .margin(12)
        .x_label_area_size(30)
        .y_label_area_size(360)
        .build_cartesian_2d((LEFT_EDGE..300.0).log_scale(), -0.5..bars.len() as f64 - 0.5)
        .unwrap();
    let mut mesh = chart.configure_mesh();
    mesh.disable_y_mesh().disable_y_axis().max_light_lines(0).label_style(("sans-serif", 16));
    mesh.x_label_formatter(&|times| format!("{times}×")).draw().unwrap();
    let text = |side| TextStyle::from(("sans-serif", 16)).pos(Pos::new(side, VPos::Center));
    for (row, (label, [low, median, high])) in (0..).map(f64::from).zip(bars) {
        let colour = if median >= 1.0 { RGBColor(0x2b, 0x7b, 0xb9) } else { RGBColor(0xd9, 0x77, 0x2b) };
        let (area, figure) = (chart.plotting_area(), format!("{median:.0$}×", if median < 10.0 { 1 } else { 0 }));
        area.draw(&Rectangle::new([(1.0, row - 0.32), (median, row + 0.32)], colour.filled())).unwrap();
        area.draw(&PathElement::new([(low, row), (high, row)], BLACK)).unwrap();
        area.draw(&Text::new(figure, (1.1 * high.max(1.0), row), text(HPos::Left))).unwrap();
        let (left, middle) = chart.backend_coord(&(LEFT_EDGE, row));
        page.draw(&Text::new(label, (left - 8, middle), text(HPos::Right))).unwrap();
    }
    page.present().unwrap();
    println!("\nThe chart is {}", file.display());
}
