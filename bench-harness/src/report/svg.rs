//! A scatter or line plot as SVG, for light and dark pages.

use super::format::escape_html;

const WIDTH: f64 = 820.0;
const HEIGHT: f64 = 400.0;
const LEFT: f64 = 72.0;
const RIGHT: f64 = 610.0;
const TOP: f64 = 44.0;
const BOTTOM: f64 = 346.0;
const COLOURS: [&str; 7] = ["#0072b2", "#009e73", "#d55e00", "#cc79a7", "#e69f00", "#56b4e9", "#888888"];
/// Circle, square, triangle and diamond, so that colour is not the only cue.
const MARKS: [&str; 4] =
    ["m-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0", "m-4.5-4.5h9v9h-9z", "m0-6l6 10.5h-12z", "m0-6l6 6-6 6-6-6z"];
const STYLE: &str = ".paper{fill:#fff}.ink{fill:#24292f;font:13px system-ui,sans-serif}.grid{stroke:#8884}\
                     @media(prefers-color-scheme:dark){.paper{fill:#0d1117}.ink{fill:#d1d7e0}}";

pub struct Plot {
    pub title: &'static str,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

pub struct Axis {
    pub title: &'static str,
    pub logarithmic: bool,
}

pub struct Series {
    pub name: String,
    pub points: Vec<Point>,
}

pub struct Point {
    pub x: f64,
    pub y: f64,
    pub label: String,
}

/// A point, after its place in the drawing.
type Placed<'a> = (f64, f64, &'a Point);

/// Evenly spaced ticks that span some values.
struct Scale {
    logarithmic: bool,
    ticks: Vec<f64>,
}

impl Scale {
    fn spanning(axis: &Axis, values: impl Iterator<Item = f64>) -> Option<Self> {
        let (least, most) = values.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        let ticks = if axis.logarithmic {
            let first = least.log10().floor() as i32;
            (first..=(most.log10().ceil() as i32).max(first + 1)).map(|power| 10f64.powi(power)).collect()
        } else {
            let (least, most) = (least.min(0.0), most.max(1.0));
            let rough = (most - least) / 6.0;
            let decade = 10f64.powf(rough.log10().floor());
            let step = [1.0, 2.0, 5.0, 10.0].map(|factor| factor * decade).into_iter().find(|step| *step >= rough)?;
            let first = (least / step + 1e-6).floor() as i32;
            (first..=(most / step).ceil() as i32).map(|tick| f64::from(tick) * step).collect()
        };
        Some(Self { logarithmic: axis.logarithmic, ticks })
    }

    fn place(&self, value: f64, from: f64, to: f64) -> f64 {
        let warp = |value: f64| if self.logarithmic { value.log10() } else { value };
        let (first, last) = (warp(self.ticks[0]), warp(self.ticks[self.ticks.len() - 1]));
        from + (to - from) * (warp(value) - first) / (last - first)
    }
}

impl Plot {
    /// `None` if there is no point to draw.
    pub fn draw(&self) -> Option<String> {
        self.draw_with(|index, series, placed| {
            let each = |&(x, y, point): &Placed| mark(index, x, y, &format!("{}, {}", point.label, series.name));
            placed.iter().map(each).collect()
        })
    }

    /// Draws each series as a line through its points.
    pub fn draw_lines(&self) -> Option<String> {
        self.draw_with(|index, _, placed| {
            let points = Vec::from_iter(placed.iter().map(|(x, y, _)| format!("{x:.0},{y:.0}"))).join(" ");
            let colour = COLOURS[index % COLOURS.len()];
            format!("<polyline points=\"{points}\" fill=\"none\" stroke=\"{colour}\" stroke-width=\"2\"/>\n")
        })
    }

    fn draw_with(&self, draw_series: impl Fn(usize, &Series, &[Placed]) -> String) -> Option<String> {
        let is_drawable =
            |point: &&Point| (!self.x.logarithmic || point.x > 0.0) && (!self.y.logarithmic || point.y > 0.0);
        let points = || self.series.iter().flat_map(|series| &series.points).filter(is_drawable);
        let across = Scale::spanning(&self.x, points().map(|point| point.x))?;
        let up = Scale::spanning(&self.y, points().map(|point| point.y))?;

        let mut body = self.frame(&across, &up);
        let mut legend_y = TOP + 6.0;
        for (index, series) in self.series.iter().enumerate().filter(|(_, series)| !series.points.is_empty()) {
            body += &mark(index, RIGHT + 24.0, legend_y, &series.name);
            body += &text(RIGHT + 36.0, legend_y + 4.0, "start", &series.name);
            legend_y += 22.0;
            let drawable = series.points.iter().filter(is_drawable);
            let placed =
                drawable.map(|point| (across.place(point.x, LEFT, RIGHT), up.place(point.y, BOTTOM, TOP), point));
            body += &draw_series(index, series, &Vec::from_iter(placed));
        }
        Some(format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" viewBox=\"0 0 {WIDTH} {HEIGHT}\" role=\"img\" \
             aria-label=\"{}\">\n<style>{STYLE}</style>\n<rect class=\"paper\" width=\"100%\" height=\"100%\"/>\n\
             {body}</svg>\n",
            self.title
        ))
    }

    fn frame(&self, across: &Scale, up: &Scale) -> String {
        let tick_text = |tick: f64| ((tick * 1e9).round() / 1e9).to_string();
        let mut frame = format!("<g font-weight=\"600\">{}</g>", text(LEFT, 24.0, "start", self.title));
        for &tick in &across.ticks {
            let x = across.place(tick, LEFT, RIGHT);
            frame += &format!("<path class=\"grid\" d=\"M{x:.1} {TOP}V{BOTTOM}\"/>");
            frame += &text(x, BOTTOM + 20.0, "middle", &tick_text(tick));
        }
        for &tick in &up.ticks {
            let y = up.place(tick, BOTTOM, TOP);
            frame += &format!("<path class=\"grid\" d=\"M{LEFT} {y:.1}H{RIGHT}\"/>");
            frame += &text(LEFT - 8.0, y + 4.0, "end", &tick_text(tick));
        }
        frame += &text((LEFT + RIGHT) / 2.0, BOTTOM + 42.0, "middle", self.x.title);
        let y_title = text(-(TOP + BOTTOM) / 2.0, 16.0, "middle", self.y.title);
        frame + &format!("<g transform=\"rotate(-90)\">{y_title}</g>\n")
    }
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!("<text class=\"ink\" x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\">{}</text>\n", escape_html(words))
}

fn mark(series: usize, x: f64, y: f64, tooltip: &str) -> String {
    let (shape, colour) = (MARKS[series % MARKS.len()], COLOURS[series % COLOURS.len()]);
    let tooltip = escape_html(tooltip);
    format!("<path d=\"M{x:.1} {y:.1}{shape}\" fill=\"{colour}\" opacity=\".85\"><title>{tooltip}</title></path>\n")
}
