//! One self-contained HTML page that says what limits each kernel of a run, and what differs between runs.
//!
//! The page has no script. Whatever text comes from a user passes through [`html::text`].

pub(crate) mod bottleneck;
mod comparison;
mod figures;
mod html;
mod kernel;
mod run;
mod source;

use self::html::{section, text};
pub(crate) use self::run::Run;

const STYLE: &str = include_str!("style.css");

/// The page for `runs`, of which the first is the baseline.
pub(crate) fn page(runs: &[Run]) -> String {
    let command = runs.first().map(Run::command).unwrap_or_default();
    let mut body = String::new();
    if runs.len() > 1 {
        body += &section("Comparison", &comparison::html(runs));
    }
    for (number, run) in runs.iter().enumerate() {
        body += &run.html(number, runs.len() > 1);
    }
    format!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
         <meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\
         <title>heddle: {command}</title>\n<style>{STYLE}</style></head>\n\
         <body><header><p class=\"brand\">heddle report</p><h1>{command}</h1></header>\n<main>{body}</main></body></html>\n",
        command = text(&command)
    )
}
