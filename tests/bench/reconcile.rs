//! Runs the "restarting controller" incident for a long time, and draws how the controller fared.
//!
//! `bench-reconcile BULKHEAD PLOT [MINUTES]`, by default for 30. It needs `need_aws` and `need_test_guests`.

#![allow(clippy::print_stdout, reason = "the figures are its output")]

use std::error::Error;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use bulkhead_tests::Churn;
use plotters::prelude::*;

const INTERVAL: &str = "-interval=10s";
const MAX_MIB: f64 = 100.0;

/// Values by the minute at which they were seen.
type Series = Vec<(f64, f64)>;

fn main() -> Result<(), Box<dyn Error>> {
    let usage = "usage: bench-reconcile BULKHEAD PLOT [MINUTES]";
    let (bulkhead, plot) = env::args().nth(1).zip(env::args().nth(2)).ok_or(usage)?;
    let minutes: f64 = env::args().nth(3).map_or(Ok(30.0), |minutes| minutes.parse())?;

    let mut churn = Churn::start(&fs::canonicalize(bulkhead)?, INTERVAL);
    churn.wait_for_queues();
    let (started, [mut memory, mut descriptors, mut repairing]) = (Instant::now(), <[Series; 3]>::default());
    while let minute = started.elapsed().as_secs_f64() / 60.0
        && minute < minutes
    {
        churn.disturb();
        let level = churn.reconciler.level();
        memory.push((minute, mib(level.resident_kib)));
        descriptors.push((minute, level.descriptors as f64));
        repairing.extend(churn.take_repaired().iter().map(|time| (minute, time.as_secs_f64())));
        thread::sleep(Duration::from_secs(1));
    }

    let (peak, count) = (mib(churn.reconciler.level().peak_kib), |name, label| churn.reconciler.metric(name, label));
    println!("{} queues for {minutes} minutes at {INTERVAL}, with a tag changed each second", Churn::QUEUES);
    println!(
        "  {} passes, {} operations, {} traps",
        count("bulkhead_passes_total", "ended"),
        count("bulkhead_operation_duration_seconds_count", ""),
        count("bulkhead_traps_total", "")
    );
    for (name, series) in [("MiB resident", &memory), ("descriptors", &descriptors)] {
        let (first, last) = (&series[..series.len() / 6], &series[series.len() * 5 / 6..]);
        let [first, last, most] = [quantile(first, 0.5), quantile(last, 0.5), quantile(series, 1.0)];
        println!("  {name}: median {first:.1} in the first sixth and {last:.1} in the last, at most {most:.1}");
    }
    println!("  peak memory: {peak:.1} MiB");
    let [median, slow, slowest] = [0.5, 0.99, 1.0].map(|share| quantile(&repairing, share));
    println!(
        "  {} repaired: median {median:.1} s, 99th percentile {slow:.1} s, slowest {slowest:.1} s",
        repairing.len()
    );

    let panels =
        [("Resident memory, MiB", memory), ("Open descriptors", descriptors), ("Time to repair, s", repairing)];
    draw(&plot, minutes, &panels)?;
    churn.finish();
    assert!(peak < MAX_MIB, "the controller took more memory than it may");
    Ok(())
}

fn mib(kib: usize) -> f64 {
    kib as f64 / 1024.0
}

fn quantile(series: &[(f64, f64)], share: f64) -> f64 {
    let mut values: Vec<_> = series.iter().map(|(_, value)| *value).collect();
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

/// One panel for each series, with its median and its highest value in every half minute.
fn draw(file: &str, minutes: f64, panels: &[(&str, Series)]) -> Result<(), Box<dyn Error>> {
    let page = SVGBackend::new(file, (760, 560)).into_drawing_area();
    page.fill(&WHITE)?;
    for (area, (title, series)) in page.split_evenly((panels.len(), 1)).iter().zip(panels) {
        let mut chart = ChartBuilder::on(area);
        chart.caption(title, ("sans-serif", 17)).margin(8).x_label_area_size(34).y_label_area_size(40);
        let mut chart = chart.build_cartesian_2d(0.0..minutes, 0.0..quantile(series, 1.0) * 1.5)?;
        let whole = |value: &f64| format!("{value:.0}");
        let mut mesh = chart.configure_mesh();
        mesh.max_light_lines(0)
            .y_labels(5)
            .x_desc("minutes")
            .x_label_formatter(&whole)
            .y_label_formatter(&whole)
            .draw()?;
        for (name, share, color) in [("highest", 1.0, RGBColor(230, 140, 40)), ("median", 0.5, RGBColor(30, 90, 180))] {
            let periods = series.chunk_by(|a, b| (a.0 * 2.0).floor() == (b.0 * 2.0).floor());
            let line = LineSeries::new(periods.map(|it| (it[0].0, quantile(it, share))), color.stroke_width(2));
            let key = move |(x, y)| PathElement::new([(x, y), (x + 16, y)], color.stroke_width(2));
            chart.draw_series(line)?.label(name).legend(key);
        }
        chart.configure_series_labels().position(SeriesLabelPosition::UpperRight).margin(2).draw()?;
    }
    Ok(page.present()?)
}
