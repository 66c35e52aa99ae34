//! `heddle report`.

use std::collections::BTreeSet;

use heddle_tests::Program;
use serde_json::Value;

use crate::session::Session;

const HOSTILE: &str = "</script><img src=x onerror=alert(1)>&\"'";

/// The demo's statistics, by line, in `a.json`.
fn with_statistics() -> Session {
    let session = Session::with_small_demo();
    session.heddle("launch demo.ron --gpu tiny --profile-lines --stats a.json").succeeds();
    session
}

fn page(session: &Session, files: &str) -> String {
    session.heddle(&format!("report {files} -o page.html")).succeeds();
    session.read("page.html")
}

/// Changes the statistics in `a.json`.
fn edit(session: &Session, change: impl FnOnce(&mut Value)) {
    let mut statistics: Value = serde_json::from_str(&session.read("a.json")).unwrap();
    change(&mut statistics);
    session.write("a.json", statistics.to_string());
}

/// The paths of all keys, without the places in arrays.
fn keys_of(value: &Value) -> BTreeSet<String> {
    let under = |(key, value)| keys_of(value).into_iter().map(move |path| format!("/{key}{path}"));
    match value {
        Value::Object(members) => members.iter().flat_map(under).collect(),
        Value::Array(items) => items.iter().flat_map(keys_of).collect(),
        _ => [String::new()].into(),
    }
}

fn with_hostile_text() -> Session {
    let session = with_statistics();
    session.write("source.cu", HOSTILE);
    edit(&session, |statistics| {
        statistics["command"][0] = HOSTILE.replace('/', "").into();
        statistics["kernels"][0]["name"] = HOSTILE.into();
        let line = &mut statistics["kernels"][0]["lines"][0];
        (line["text"], line["source"]) = (HOSTILE.into(), serde_json::json!(["source.cu", 1]));
    });
    session
}

#[test]
fn the_page_names_the_bottleneck_and_has_every_view() {
    let page = page(&with_statistics(), "a.json");
    for part in [
        "Bound by strided stores",
        "Where warps spend",
        "Instruction roofline",
        "crossbar",
        "By line of PTX",
        "st.global",
    ] {
        assert!(page.contains(part), "{part}");
    }
    assert!(!page.contains("<script") && !page.contains("src=") && !page.contains("href=\"http"));
}

#[test]
fn a_comparison_shows_what_differs_and_what_that_did() {
    let session = with_statistics();
    session.heddle("launch demo.ron --gpu tiny --set channels=4 --stats b.json").succeeds();
    let page = page(&session, "a.json b.json");
    assert!(page.contains("<code>channels</code></td><td>2</td><td>4</td>") && !page.contains("<code>sms</code>"));
    assert!(page.contains("speed-up over a") && page.contains("×</b>"));
}

/// The fixture was made by `heddle launch demo.ron --gpu tiny --profile-lines --stats released.json`, on the small demo.
#[test]
fn statistics_of_the_first_release_open_and_all_their_keys_are_still_written() {
    let (released, today) = (Session::with_fixture("statistics-1"), with_statistics());
    let page = page(&released, "released.json");
    assert!(page.contains("Bound by strided stores") && page.contains("By line of PTX"));
    let keys = |session: &Session, file| keys_of(&serde_json::from_str(&session.read(file)).unwrap());
    let (released, today) = (keys(&released, "released.json"), keys(&today, "a.json"));
    assert!(released.contains("/host/assembly_seconds"));
    assert_eq!(released.difference(&today).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn a_users_text_stays_text() {
    let page = page(&with_hostile_text(), "a.json");
    assert!(page.contains("By line of source") && page.contains("&lt;/script&gt;&lt;img"));
    assert!(!page.contains("<img") && !page.contains("</script"));
}

#[test]
fn a_missing_source_file_leaves_the_ptx() {
    let session = with_statistics();
    edit(&session, |statistics| statistics["kernels"][0]["lines"][0]["source"] = serde_json::json!(["gone.cu", 3]));
    let page = page(&session, "a.json");
    assert!(page.contains("The source, gone.cu, can") && page.contains("By line of PTX"));
}

#[test]
fn ten_thousand_launches_make_a_small_page() {
    let session = Session::with_small_demo();
    session.heddle("launch demo.ron --gpu tiny --stats a.json").succeeds();
    edit(&session, |statistics| {
        let kernels = statistics["kernels"].as_array_mut().unwrap();
        // Only each kernel's longest launch shows its counters, so the copies need none.
        let mut copy = kernels[0].clone();
        copy.as_object_mut().unwrap().retain(|key, _| !["components", "links", "metrics"].contains(&key.as_str()));
        kernels.resize(10_000, copy);
    });
    let page = page(&session, "a.json");
    assert!(page.contains("All 9,999 launches") && page.len() < 2 << 20, "{} bytes", page.len());
}

#[test]
fn bad_files_are_named() {
    let session = with_statistics();
    session.write("other.json", "{\"a\": 1}");
    session.heddle("report other.json -o page.html").fails_saying(&["other.json is not a statistics file"]);
    session.heddle("report a.json -o no/page.html").fails_saying(&["can't write no/page.html"]);
    session.heddle("report a.json -o a.json").fails_saying(&["would be overwritten"]);
    assert!(!session.path("page.html").exists());
}

#[test]
#[cfg_attr(not(chromium), ignore = "needs chromium")]
fn chromium_builds_the_page_that_was_meant() {
    let session = with_hostile_text();
    page(&session, "a.json");
    let mut chromium = heddle_tests::chromium().unwrap();
    chromium.arg("--dump-dom").arg(session.path("page.html"));
    let document = session.start(&mut chromium).wait().succeeds().stdout;
    assert_eq!(document.matches("<section").count(), 4);
    assert!(
        document.matches("<svg").count() >= 5 && document.contains("&lt;/script&gt;") && !document.contains("<img src")
    );
}

#[test]
#[cfg_attr(not(nvcc), ignore = "needs nvcc")]
fn the_lines_of_source_show_where_transpose_loses_its_time() {
    let (session, program) = (Session::new(), Program::new("workloads", "transpose").with_flags(&["-lineinfo"]));
    session.heddle_on("run --cold-caches --profile-lines --stats a.json", program.build(), &["small"]).succeeds();
    let statistics = session.statistics("a.json");
    let costliest = |kernel: usize, figure: &str| {
        let lines = statistics["kernels"][kernel]["lines"].as_array().unwrap();
        let source = &lines.iter().max_by_key(|line| line[figure].as_u64()).unwrap()["source"];
        let text = std::fs::read_to_string(source[0].as_str().unwrap()).unwrap();
        text.lines().nth(source[1].as_u64().unwrap() as usize - 1).unwrap().to_owned()
    };
    assert!(costliest(0, "sectors").contains("out["));
    assert!(costliest(1, "bank_conflicts").contains("tile[threadIdx.x]"));
    let page = page(&session, "a.json");
    let marked_for = |cause: &str| {
        let (_, kernel) = page.split_once(&format!("<p class=\"verdict\">Bound by {cause}")).unwrap();
        let (_, rows) = kernel.split_once("By line of source").unwrap().1.split_once("<mark>").unwrap();
        rows.split_once("</tr>").unwrap().0
    };
    assert!(marked_for("strided stores").contains("out[x * side + y + row]"));
    // Warps wait longer at the line before the barrier, which only shares the busy banks.
    assert!(marked_for("bank conflicts").contains("= tile[threadIdx.x]"));
    assert!(page.contains("has 100% of the bank conflicts."));
}
