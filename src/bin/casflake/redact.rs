//! Keeps passwords out of the command's messages.

use crate::password::may_hold_a_password;

/// Takes out any argument that may hold a password, such as a URL in the wrong place.
pub fn without_secrets(message: String) -> String {
    let arguments: Vec<_> =
        std::env::args_os().map(|text| text.to_string_lossy().into_owned()).collect();
    let values = arguments.iter().map(|text| match text.split_once('=') {
        Some((option, value)) if option.starts_with("--") => value,
        _ if text.starts_with('-') && !text.starts_with("--") => text.get(2..).unwrap_or(text),
        _ => text,
    });
    let secrets = values.filter(|text| may_hold_a_password(text) || has_bare_login(text));
    secrets.fold(message, |message, secret| message.replace(secret, "(a URL, not shown)"))
}

/// As in `user:password@host`, with no scheme before it.
fn has_bare_login(text: &str) -> bool {
    text.rsplit_once('@').is_some_and(|(login, _)| login.contains(':') && !is_layout(login))
}

/// Whether what stands before an `@` is the fields of a layout, as in `time:41,worker:10`.
fn is_layout(fields: &str) -> bool {
    fields.contains(',') && fields.split(',').any(|field| field.trim().starts_with("time:"))
}
