//! The manual's links lead somewhere, in a checkout and in the API documentation.

use std::{
    fs,
    path::{Path, PathBuf},
};

fn pages(folder: &str) -> impl Iterator<Item = PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|ending| ending == "md"))
}

/// What stands between each `open` and the `close` after it.
fn between<'a>(text: &'a str, open: &'a str, close: char) -> impl Iterator<Item = &'a str> {
    text.split(open).skip(1).filter_map(move |rest| Some(rest.split_once(close)?.0))
}

fn target<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(&format!("[{label}]: ")))
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let slug = |heading: &str| {
        let kept = heading.replace(|c: char| !(c.is_alphanumeric() || "_- ".contains(c)), "");
        kept.trim().to_lowercase().replace(' ', "-")
    };
    fs::read_to_string(page)
        .unwrap()
        .lines()
        .any(|line| line.starts_with('#') && slug(line) == anchor)
}

#[test]
fn no_link_is_dead() {
    let for_rustdoc = fs::read_to_string("src/manual/links.md").unwrap();
    let mut checked = 0;
    for page in [".", "docs", "docs/results"].into_iter().flat_map(pages) {
        let text = fs::read_to_string(&page).unwrap();
        let labelled = between(&text, "][", ']').map(|label| {
            assert!(target(&for_rustdoc, label).is_some(), "src/manual/links.md lacks {label}");
            target(&text, label).unwrap_or_else(|| panic!("{page:?} does not define {label}"))
        });
        let inline =
            between(&text, "](", ')').filter(|link| !link.starts_with("http")).inspect(|link| {
                let works = link.starts_with('#') || page.ends_with("README.md");
                assert!(
                    works,
                    "{page:?}: {link} needs a label, or it is dead in the API documentation"
                );
            });
        for link in labelled.chain(inline) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(
                file.exists() && (anchor.is_empty() || has_heading(&file, anchor)),
                "{page:?}: {link}"
            );
            checked += 1;
        }
    }
    assert!(checked > 50);
}
