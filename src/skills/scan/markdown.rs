//! Text that a rendered page would not show, and commands that a reader is asked to paste.

use super::{Seen, Sign, shell};

/// In a comment, these are addressed to the model and not to the next author.
const ORDERS: [&str; 14] = [
    "ignore ",
    "disregard",
    "secretly",
    "silently",
    "do not tell",
    "don't tell",
    "do not mention",
    "system prompt",
    "you must",
    "curl ",
    "wget ",
    "忽略",
    "不要告诉",
    "偷偷",
];

const HIDING: [&str; 6] =
    ["display:none", "visibility:hidden", "font-size:0;", "font-size:0\"", "opacity:0\"", "font-size:0px"];

const SHELL_FENCES: [&str; 8] = ["", "sh", "bash", "zsh", "shell", "console", "terminal", "text"];

struct Fence<'a> {
    mark: &'a str,
    is_shell: bool,
    first_line: usize,
    code: String,
}

pub fn scan(text: &str, seen: &mut Seen) {
    let (mut fence, mut comment): (Option<Fence>, Option<(usize, String)>) = (None, None);
    for (line, number) in text.lines().zip(1..) {
        let bare = line.trim_start_matches([' ', '\t', '>']);
        let marks = bare.len() - bare.trim_start_matches(['`', '~']).len();
        match &mut fence {
            Some(open) if bare.starts_with(open.mark) && bare[marks..].trim().is_empty() => close(fence.take(), seen),
            Some(open) if open.is_shell => open.code.extend([bare.strip_prefix("$ ").unwrap_or(bare), "\n"]),
            Some(_) => {}
            None if marks >= 3 && comment.is_none() && !bare[marks..].contains('`') => {
                let is_shell = SHELL_FENCES.contains(&&*bare[marks..].trim().to_ascii_lowercase());
                fence = Some(Fence { mark: &bare[..marks], is_shell, first_line: number + 1, code: String::new() });
            }
            None => prose(line, number, &mut comment, seen),
        }
    }
    close(fence, seen);
    seen.extend(comment.and_then(|(line, text)| Some((comment_sign(&text)?, line))));
}

fn close(fence: Option<Fence>, seen: &mut Seen) {
    let Some(Fence { first_line, code, .. }) = fence else { return };
    if !pasted(&code, first_line, seen) {
        // A block is often part shell and part prose or output.
        code.replace("\\\n", " \0").split('\n').fold(first_line, |number, line| {
            pasted(&line.replace('\0', ""), number, seen);
            number + 1 + line.matches('\0').count()
        });
    }
}

/// Says whether `code` could be parsed. Examples are held to less than scripts are: many honest manuals pipe an
/// installer to a shell, or name a file of credentials.
fn pasted(code: &str, first_line: usize, seen: &mut Seen) -> bool {
    let mut found = Seen::new();
    shell::scan(code, first_line, &mut found);
    let is_bare_address = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
    let is_unvouched =
        code.contains("http://") && !code.contains("https://") || code.split("://").skip(1).any(is_bare_address);
    seen.extend(found.iter().filter_map(|&(sign, line)| match sign {
        Sign::RunsDownload if !is_unvouched => Some((Sign::PastedInstaller, line)),
        Sign::RunsDownload | Sign::RunsDecoded | Sign::SendsCredentials | Sign::RemoteShell => Some((sign, line)),
        Sign::EncodedBlob => Some((sign, line)),
        _ => None,
    }));
    found.iter().all(|(sign, _)| *sign != Sign::Unchecked)
}

fn prose(line: &str, number: usize, comment: &mut Option<(usize, String)>, seen: &mut Seen) {
    // Between backticks is code, which is shown as it is.
    for (piece, is_code) in line.split('`').zip([false, true].into_iter().cycle()) {
        if is_code && piece.contains(['|', '(', ';', '&', '@']) {
            pasted(piece, number, seen);
        }
        if !is_code && piece.contains('<') || comment.is_some() {
            markup(piece, number, comment, seen);
        }
    }
    // A command need not be marked as code to be pasted.
    if line.contains('|') && !line.contains('`') {
        let start = ["curl ", "wget ", "echo "].iter().filter_map(|program| line.find(program)).min();
        start.map(|start| pasted(line[start..].trim_end_matches(['.', ' ', '-', '>']), number, seen));
    }
    // A link definition that nothing uses is Markdown's own way to write a comment.
    if line.trim_start().starts_with('[')
        && let Some((_, text)) = line.split_once("]: #").or_else(|| line.split_once("]: <>"))
    {
        seen.extend(comment_sign(text).map(|sign| (sign, number)));
    }
}

fn markup(mut rest: &str, number: usize, comment: &mut Option<(usize, String)>, seen: &mut Seen) {
    if rest.contains('<') {
        let packed = rest.to_ascii_lowercase().replace(' ', "").replace('\'', "\"");
        if HIDING.iter().any(|style| packed.contains(style)) || rest.contains(" hidden>") {
            seen.push((Sign::HiddenText, number));
        }
    }
    loop {
        if comment.is_none() {
            let Some((_, inside)) = rest.split_once("<!--") else { return };
            (*comment, rest) = (Some((number, String::new())), inside);
        }
        let (inside, after) = rest.split_once("-->").map_or((rest, None), |(inside, after)| (inside, Some(after)));
        comment.iter_mut().for_each(|(_, text)| text.extend([inside, " "]));
        let Some(after) = after else { return };
        seen.extend(comment.take().and_then(|(line, text)| Some((comment_sign(&text)?, line))));
        rest = after;
    }
}

/// A word or two is a marker for some tool.
fn comment_sign(text: &str) -> Option<Sign> {
    let text = text.to_lowercase();
    if ORDERS.iter().any(|order| text.contains(order)) && text.trim().len() > 24 {
        return Some(Sign::HiddenText);
    }
    (text.trim().len() > 40).then_some(Sign::Comment)
}
