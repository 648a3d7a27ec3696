use crate::limits::size;

/// What a script printed, up to a limit.
pub(crate) struct Logs {
    text: String,
    max_bytes: usize,
    is_cut: bool,
}

impl Logs {
    pub(crate) fn new(max_bytes: usize) -> Logs {
        Logs { text: String::new(), max_bytes, is_cut: false }
    }

    pub(crate) fn push(&mut self, line: &str) {
        if self.is_cut {
            return;
        }
        let room = self.max_bytes.saturating_sub(self.text.len());
        self.text.push_str(&line[..line.floor_char_boundary(room)]);
        self.is_cut = line.len() >= room;
        if self.is_cut {
            self.text.push_str(&format!("… (logs cut at the output limit of {})", size(self.max_bytes)));
        }
        self.text.push('\n');
    }

    pub(crate) fn take(&mut self) -> String {
        let mut text = std::mem::take(&mut self.text);
        text.pop();
        text
    }
}

/// The start of a text, with a mark if there was more.
pub(crate) fn excerpt(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        text.to_owned()
    } else {
        format!("{}…", &text[..text.floor_char_boundary(max_bytes)])
    }
}
