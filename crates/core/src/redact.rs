//! Hiding what looks like a secret in a command line. When in doubt, it hides more.

use crate::text::Text;

const HIDDEN: &[u8] = b"[redacted]";
/// A name with one of these in it is taken to introduce a secret.
const SECRET_NAMES: [&str; 12] =
    ["pass", "pwd", "secret", "token", "key", "auth", "credential", "cookie", "bearer", "signature", "private", "dsn"];
/// How well-known kinds of token start.
const TOKEN_STARTS: [&str; 12] =
    ["ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "sk-", "sk_live_", "xox", "AKIA", "ASIA", "AIza", "eyJ"];
const MIN_TOKEN_BYTES: usize = 16;

fn is_secret_name(name: &[u8]) -> bool {
    SECRET_NAMES
        .iter()
        .any(|secret| name.windows(secret.len()).any(|window| window.eq_ignore_ascii_case(secret.as_bytes())))
}

fn is_name_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(byte)
}

/// What follows a name, and so how much of it is hidden.
enum Secret {
    /// From this offset to the end of the argument, since a value may hold anything.
    From(usize),
    /// The next argument.
    Next,
}

/// The first secret in an argument, which may be a whole shell command.
fn find_secret(argument: &[u8]) -> Option<Secret> {
    let mut start = 0;
    for word in argument.split(|byte| !is_name_byte(byte)) {
        let (end, is_option) = (start + word.len(), word.starts_with(b"-"));
        let after = argument.get(end..)?;
        let gives_credentials = matches!(word, b"-u" | b"--user") && (after.is_empty() || after.contains(&b':'));
        if word.len() >= MIN_TOKEN_BYTES && TOKEN_STARTS.iter().any(|token| word.starts_with(token.as_bytes())) {
            return Some(Secret::From(start));
        }
        if is_secret_name(word) || gives_credentials && !after.is_empty() {
            let separator = after.iter().take_while(|byte| b"\"' ".contains(byte)).count();
            match after.get(separator) {
                Some(b'=' | b':') => return Some(Secret::From(end + separator + 1)),
                Some(_) if separator > 0 && (is_option || word.eq_ignore_ascii_case(b"bearer")) => {
                    return Some(Secret::From(end + separator));
                }
                None if is_option => return Some(Secret::Next),
                _ => {}
            }
        }
        start = end + 1;
    }
    None
}

/// Adds `text`, with the password of each URL in it hidden.
fn push_without_url_passwords<const N: usize>(out: &mut Text<N>, mut text: &[u8]) -> Option<()> {
    while let Some(scheme_end) = text.windows(3).position(|window| window == b"://") {
        let (head, rest) = text.split_at_checked(scheme_end + 3)?;
        out.push(head);
        let url = rest.split(u8::is_ascii_whitespace).next()?;
        text = match url.iter().rposition(|&byte| byte == b'@') {
            Some(at) => {
                // A user with no password is often a token.
                out.push(url.get(..url.iter().take(at).position(|&byte| byte == b':').map_or(0, |colon| colon + 1))?);
                out.push(HIDDEN);
                rest.get(at..)?
            }
            None => rest,
        };
    }
    out.push(text);
    Some(())
}

/// Adds the arguments with spaces between them, and their secrets hidden.
pub fn push_arguments<'a, const N: usize>(out: &mut Text<N>, arguments: impl Iterator<Item = &'a [u8]>) {
    let (mut is_secret, mut may_be_login) = (false, false);
    for (index, argument) in arguments.enumerate() {
        out.push(if index == 0 { b"" } else { b" " });
        let is_hidden = is_secret || may_be_login && argument.contains(&b':');
        let secret = find_secret(argument);
        // A secret that is named inside a URL's password must not leave the start of that password in sight.
        let cut = match secret {
            _ if is_hidden => Some(0),
            Some(Secret::From(start)) => Some(match argument.iter().skip(start).any(|&byte| byte == b'@') {
                true => argument
                    .windows(3)
                    .take(start)
                    .position(|window| window == b"://")
                    .map_or(start, |scheme_end| scheme_end + 3),
                false => start,
            }),
            _ => None,
        };
        push_without_url_passwords(out, argument.get(..cut.unwrap_or(argument.len())).unwrap_or_default());
        out.push(cut.map_or(b"", |_| HIDDEN));
        (is_secret, may_be_login) = (matches!(secret, Some(Secret::Next)), matches!(argument, b"-u" | b"--user"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_and_the_rest_is_kept() {
        for (arguments, expected) in [
            ("serve|--port|80|keys.txt|-u|bob", "serve --port 80 keys.txt -u bob"),
            ("serve|--password|a b|--port=80", "serve --password [redacted] --port=80"),
            ("serve|--API-Key=a b|-Ddb.pwd=x", "serve --API-Key=[redacted] -Ddb.pwd=[redacted]"),
            ("psql|postgres://bob:p@/ss@db/shop", "psql postgres://bob:[redacted]@db/shop"),
            ("psql|postgres://bob:ab;key=c@db/shop", "psql postgres://[redacted]"),
            ("git|https://abc123@host/repo", "git https://[redacted]@host/repo"),
            ("curl|-u|bob:x|https://host/?a=1&token=x", "curl -u [redacted] https://host/?a=1&token=[redacted]"),
            ("curl|-H|Authorization: Bearer x", "curl -H Authorization:[redacted]"),
            ("sh|-c|login --token x && run", "sh -c login --token [redacted]"),
            ("post|{\"secret\": \"x\"}|ghp_0123456789abcdef", "post {\"secret\":[redacted] [redacted]"),
        ] {
            let mut out = Text::<200>::new();
            push_arguments(&mut out, arguments.split('|').map(str::as_bytes));
            assert_eq!(str::from_utf8(out.clipped().bytes), Ok(expected));
        }
    }
}
