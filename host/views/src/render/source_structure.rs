//! Guesses the structure around a line of configuration from its text: the block that it is in, the lines that enclose
//! it, and the names that it assigns to.
//!
//! This module does not parse the file, because a file with a syntax error has to be quoted too.

/// The words that begin a top-level block.
const BLOCK_KEYWORDS: [&str; 8] =
    ["data", "locals", "module", "output", "provider", "resource", "terraform", "variable"];

/// The start of a top-level block, such as `resource "local_file"`.
#[derive(Clone, Copy, Default)]
pub(super) struct BlockHeader<'a> {
    pub(super) keyword: &'a str,
    /// The word after the keyword, without quotes. This word is the block's first label, if it has labels.
    pub(super) label: &'a str,
}

/// The surroundings of one line in a file.
pub(super) struct LineContext<'a> {
    /// The text of the top-level block that the line is in.
    pub(super) block: &'a str,
    /// The header of that block. Its words are empty if the block has no header.
    pub(super) header: BlockHeader<'a>,
    /// The earlier lines that open the blocks, collections and heredoc that the line is in, outermost first.
    pub(super) enclosing_lines: Vec<&'a str>,
    pub(super) is_in_heredoc: bool,
}

impl<'a> LineContext<'a> {
    /// Returns the surroundings of `line`, which begins at the offset `line_start` in `text`.
    ///
    /// Brackets cannot be trusted in a broken file, so the enclosing lines are found by their indentation.
    pub(super) fn new(text: &'a str, line_start: usize, line: &str) -> Self {
        let (block_start, block) = top_level_block_at(text, line_start);
        let mut enclosing_lines = Vec::<&str>::new();
        let mut open_heredoc = None;
        for earlier in text[block_start..line_start].lines() {
            if earlier.trim().is_empty() {
                continue;
            }
            if let Some(marker) = open_heredoc {
                if earlier.trim() == marker {
                    open_heredoc = None;
                }
                continue;
            }
            let still_open = enclosing_lines.partition_point(|outer| indentation(outer) < indentation(earlier));
            enclosing_lines.truncate(still_open);
            enclosing_lines.push(earlier);
            open_heredoc = heredoc_marker(earlier);
        }

        let is_in_heredoc = open_heredoc.is_some();
        // The indentation of a line in a heredoc means nothing.
        if !is_in_heredoc {
            enclosing_lines.retain(|outer| indentation(outer) < indentation(line));
        }
        Self { block, header: block_header(block).unwrap_or_default(), enclosing_lines, is_in_heredoc }
    }
}

/// Returns the offset and the text of the top-level block that contains `offset`. That text runs up to the next block.
pub(super) fn top_level_block_at(text: &str, offset: usize) -> (usize, &str) {
    let bytes_before = &text.as_bytes()[..offset.min(text.len())];
    let line_start = bytes_before.iter().rposition(|byte| *byte == b'\n').map_or(0, |newline| newline + 1);

    let mut block_start = 0;
    let mut next_line_start = 0;
    let mut open_heredoc = None;
    for line in text.split_inclusive('\n') {
        let start = next_line_start;
        next_line_start += line.len();
        // A line in a heredoc is text, however much it looks like the header of a block.
        if let Some(marker) = open_heredoc {
            if line.trim() == marker {
                open_heredoc = None;
            }
            continue;
        }
        open_heredoc = heredoc_marker(line).filter(|marker| !marker.is_empty() && !is_comment(line));
        if block_header(line).is_none() {
            continue;
        }
        if start > line_start {
            return (block_start, &text[block_start..start]);
        }
        block_start = start;
    }
    (block_start, &text[block_start..])
}

/// Returns the header of a top-level block, if `text` begins with one.
pub(super) fn block_header(text: &str) -> Option<BlockHeader<'_>> {
    let mut words = text.lines().next()?.split_whitespace();
    let keyword = words.next()?;
    let label = words.next()?;
    if !BLOCK_KEYWORDS.contains(&keyword) || label.starts_with('=') {
        return None;
    }
    Some(BlockHeader { keyword, label: label.trim_matches('"') })
}

/// Returns the word that will end the heredoc, if `line` opens one.
fn heredoc_marker(line: &str) -> Option<&str> {
    let (_, rest) = line.rsplit_once("<<")?;
    let marker = rest.trim_start_matches('-').trim_end();
    if marker.chars().all(is_name_character) { Some(marker) } else { None }
}

/// Returns the name before each `=` or `:` in `line`, and the name of the nested block that it opens.
pub(super) fn assigned_names(line: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for part in line.split_inclusive(['=', ':']) {
        if let Some(before_sign) = part.strip_suffix(['=', ':']) {
            names.push(last_name(before_sign));
        }
    }
    if let Some(before_brace) = line.trim_end().strip_suffix('{')
        && block_header(line).is_none()
    {
        names.push(last_name(before_brace));
    }
    names
}

/// Returns the name that `text` ends with, which may be in quotes.
fn last_name(text: &str) -> &str {
    let text = text.trim_end().trim_end_matches('"');
    text.rsplit(|c| !is_name_character(c)).next().unwrap_or_default()
}

/// Returns whether `expression` is only a reference, such as `var.password`.
pub(super) fn is_reference(expression: &str) -> bool {
    let roots = ["data.", "each.", "local.", "var."];
    roots.iter().any(|root| expression.starts_with(root))
        && expression.chars().all(|c| is_name_character(c) || c == '.')
}

fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

/// Returns the length in bytes of the white space that `line` begins with.
pub(super) fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    line.starts_with('#') || line.starts_with("//")
}
