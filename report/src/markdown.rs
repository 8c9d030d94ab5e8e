//! Users' text in Markdown.

use crate::text::printable;

/// At most `most` characters of the text, as code: nothing in it becomes markup, a link, a mention or a cell's end.
pub fn code(text: &str, most: usize) -> String {
    let text = printable(text);
    let cut = if text.chars().count() > most { "…" } else { "" };
    let text: String = text.chars().take(most).chain(cut.chars()).collect();
    if !text.is_empty() && !text.contains(['`', '|', '\\', '<', '>', '&', '[', ']', '$']) {
        return format!("`{text}`");
    }
    // Renderers disagree on a code span that holds those, so each mark is written as a character reference.
    let mut html = String::from("<code>");
    for character in text.chars() {
        match character {
            // An address becomes a link even when it is made of references, unless something splits it.
            '@' => html.push_str("&#64;\u{200b}"),
            mark if mark.is_ascii_punctuation() => html += &format!("&#{};", u32::from(mark)),
            other => html.push(other),
        }
    }
    html + "</code>"
}
