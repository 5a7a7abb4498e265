//! A saved mail, with its headers and its encoding.

use mailparse::{MailHeaderMap, parse_mail};

use crate::model::intake::sources::html;

/// `None` for any other text.
pub fn subject_and_body(text: &str) -> Option<String> {
    let (name, _) = text.lines().next()?.split_once(": ")?;
    let mail = parse_mail(text.as_bytes())
        .ok()
        .filter(|_| !name.contains(' '))?;
    // Without it the text is not encoded, and would be taken for ASCII.
    mail.headers.get_first_header("Content-Type")?;
    let subject = mail.headers.get_first_value("Subject")?;
    let body_of = |kind: &str| {
        let part = mail.parts().find(|part| part.ctype.mimetype == kind)?;
        part.get_body().ok()
    };
    let body = body_of("text/plain").or_else(|| Some(html::as_markdown(&body_of("text/html")?)))?;
    Some(format!("# {subject}\n\n{body}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_decoded() {
        let mail = "Subject: It fails\nContent-Type: text/plain; charset=utf-8\n\
                    Content-Transfer-Encoding: quoted-printable\n\na =3D f(=\n1)";
        assert_eq!(
            subject_and_body(mail).unwrap().trim_end(),
            "# It fails\n\na = f(1)"
        );
    }
}
