//! Tables and bar charts.

use std::{fmt::Write, fs, path::PathBuf};

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Runs the measurements in turn, this many times over, and returns the median of each.
pub fn interleaved<const N: usize>(
    rounds: usize,
    mut measurements: [&mut dyn FnMut() -> f64; N],
) -> [f64; N] {
    let samples: Vec<_> =
        (0..rounds).map(|_| measurements.each_mut().map(|measure| measure())).collect();
    std::array::from_fn(|index| median(samples.iter().map(|round| round[index]).collect()))
}

/// Three significant digits.
pub fn figure(value: f64) -> String {
    format!("{value:.*}", [100.0, 10.0].iter().filter(|&&limit| value < limit).count())
}

pub fn duration(ns: f64) -> String {
    let (size, unit) = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")]
        .into_iter()
        .find(|unit| ns >= unit.0)
        .unwrap_or((1.0, "ns"));
    format!("{} {unit}", figure(ns / size))
}

pub fn cores() -> usize {
    std::thread::available_parallelism().unwrap().get()
}

fn path(name: &str) -> PathBuf {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../docs/results");
    fs::create_dir_all(&folder).unwrap();
    folder.join(name)
}

pub struct Page(String, &'static str);

impl Page {
    pub fn new(name: &'static str, title: &str) -> Page {
        let cpu = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let model = cpu
            .lines()
            .find_map(|line| line.strip_prefix("model name")?.split(": ").nth(1))
            .unwrap_or(std::env::consts::ARCH);
        let origin = format!("Written by `scripts/bench {name}` on {} cores of {model}", cores());
        Page(
            format!("# {title}\n\n{origin}. [The method, and what the figures mean][speed.md].\n"),
            name,
        )
    }

    pub fn table(
        &mut self,
        heading: &str,
        columns: &[&str],
        rows: impl IntoIterator<Item = Vec<String>>,
    ) {
        writeln!(
            self.0,
            "\n## {heading}\n\n| {} |\n|{}",
            columns.join(" | "),
            "---|".repeat(columns.len())
        )
        .unwrap();
        rows.into_iter().for_each(|row| writeln!(self.0, "| {} |", row.join(" | ")).unwrap());
    }

    pub fn save(self) {
        println!("{}", self.0);
        fs::write(path(&format!("{}.md", self.1)), self.0 + "\n[speed.md]: ../speed.md\n").unwrap();
    }
}

impl std::fmt::Display for Page {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// A titled group of labelled bars.
pub type Panel = (String, Vec<(String, f64)>);

/// Writes the panels one under another, each to its own linear scale.
pub fn chart(name: &str, panels: &[Panel]) {
    let (mut shapes, mut y) = (String::new(), 0);
    for (title, bars) in panels {
        y += 30;
        writeln!(shapes, r#"<text x="10" y="{y}" font-weight="bold">{title}</text>"#).unwrap();
        let longest = bars.iter().map(|bar| bar.1).fold(f64::MIN_POSITIVE, f64::max);
        for (label, value) in bars {
            y += 20;
            let (width, colour) = (
                value / longest * 380.0,
                if label.starts_with("casflake") { "#1769aa" } else { "#9aa5ae" },
            );
            writeln!(
                shapes,
                r#"<text x="270" y="{y}" text-anchor="end">{label}</text><rect x="278" y="{}" width="{width:.1}" height="14" fill="{colour}"/><text x="{:.0}" y="{y}">{}</text>"#,
                y - 12,
                284.0 + width,
                figure(*value)
            )
            .unwrap();
        }
    }
    let frame = format!(
        r#"xmlns="http://www.w3.org/2000/svg" width="720" height="{}" font-family="sans-serif" font-size="13""#,
        y + 14
    );
    fs::write(
        path(name),
        format!(
            "<svg {frame}>\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{shapes}</svg>\n"
        ),
    )
    .unwrap();
}
