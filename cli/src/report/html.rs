//! The pieces that the page is made of. An argument called `html` is markup; any other is plain text.

pub(super) use crate::plot::svg::escaped as text;

pub(super) fn section(heading: &str, html: &str) -> String {
    format!("<section><h2>{}</h2>\n{html}</section>\n", text(heading))
}

/// A panel of a grid. It is left out if it has nothing to show.
pub(super) fn panel(heading: &str, html: &str) -> String {
    if html.is_empty() {
        String::new()
    } else {
        format!("<div class=\"panel\"><h4>{}</h4>{html}</div>\n", text(heading))
    }
}

pub(super) fn grid(panels: &[String]) -> String {
    format!("<div class=\"grid\">\n{}</div>\n", panels.concat())
}

pub(super) fn folded(summary: &str, html: &str) -> String {
    format!("<details><summary>{}</summary>{html}</details>\n", text(summary))
}

pub(super) fn note(words: &str) -> String {
    format!("<p class=\"note\">{}</p>\n", text(words))
}

/// Headline figures: each a value and what it is.
pub(super) fn figures(figures: &[(String, &str)]) -> String {
    let figure =
        |(value, name): &(String, &str)| format!("<div><b>{}</b><span>{}</span></div>", text(value), text(name));
    format!("<div class=\"figures\">{}</div>\n", figures.iter().map(figure).collect::<String>())
}

/// A table whose cells are markup. A heading that ends in a space is that of a column of words, set to the left.
pub(super) fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let class =
        |column: usize| if headings.get(column).is_some_and(|it| it.ends_with(' ')) { " class=\"words\"" } else { "" };
    let row = |tag: &str, cells: Vec<String>| {
        let cells = cells.iter().enumerate().map(|(column, html)| format!("<{tag}{}>{html}</{tag}>", class(column)));
        format!("<tr>{}</tr>\n", cells.collect::<String>())
    };
    let head = row("th", headings.iter().map(|heading| text(heading.trim_end())).collect());
    let body: String = rows.into_iter().map(|cells| row("td", cells)).collect();
    format!("<div class=\"scroll\"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>\n")
}

/// A bar that is `share` full.
pub(super) fn bar(share: f64, class: &str) -> String {
    format!("<span class=\"bar {class}\"><i style=\"width:{:.1}%\"></i></span>", 100.0 * share.clamp(0.0, 1.0))
}

/// Named shares as bars, of which the first stands out.
pub(super) fn bars(shares: impl IntoIterator<Item = (String, f64)>) -> String {
    let row = |(position, (name, share)): (usize, (String, f64))| {
        format!(
            "<span>{}</span>{}<span>{}</span>",
            text(&name),
            bar(share, if position == 0 { "top" } else { "" }),
            percent(share)
        )
    };
    let rows: String = shares.into_iter().enumerate().map(row).collect();
    if rows.is_empty() { rows } else { format!("<div class=\"bars\">{rows}</div>") }
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}
