//! Which texts may hold a password. The command compiles this file too, so that the two agree.

/// Whether the text has a setting that gives a password, in any client's spelling.
pub(crate) fn sets_a_password(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    ["password=", "pass=", "pwd="].iter().any(|word| text.contains(word))
}

/// Whether the text has such a setting, or is a URL with a login.
pub(crate) fn may_hold_a_password(text: &str) -> bool {
    text.split_once("//").is_some_and(|(_, rest)| rest.contains('@')) || sets_a_password(text)
}
