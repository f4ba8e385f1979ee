//! A YAML file as a tree of its lines, so that parts of it can be replaced while its comments and layout stay.

#[derive(Clone, Default)]
pub struct Node {
    /// The comments and blank lines above it, as they stand.
    lead: Vec<String>,
    indent: usize,
    /// Without its indentation. An item of a list is `-` alone, and has its first key as its first child.
    pub line: String,
    pub children: Vec<Node>,
}

impl Node {
    pub fn parse(text: &str) -> Self {
        let (mut nodes, mut lead) = (Vec::<Self>::new(), Vec::new());
        // The indentation of the key whose text, after `|` or `>`, is being read.
        let mut in_text = None;
        for line in text.trim_start_matches('\u{feff}').lines() {
            let (bare, indent) = (line.trim_start(), line.len() - line.trim_start().len());
            in_text = in_text.filter(|key| bare.is_empty() || indent > *key);
            if bare.is_empty() || (bare.starts_with('#') && in_text.is_none()) {
                lead.push(line.to_owned());
                continue;
            }
            let lead = std::mem::take(&mut lead);
            match bare.strip_prefix("- ").filter(|_| in_text.is_none()) {
                Some(rest) => nodes.extend([
                    Self { lead, indent, line: "-".into(), children: Vec::new() },
                    Self {
                        indent: line.len() - rest.trim_start().len(),
                        line: rest.trim_start().into(),
                        ..Self::default()
                    },
                ]),
                None => nodes.push(Self { lead, indent, line: bare.into(), children: Vec::new() }),
            }
            in_text = in_text
                .or(nodes.last().filter(|last| last.value().starts_with(['|', '>'])).map(|last| last.indent));
        }
        let mut open = vec![Self::default()];
        for node in nodes {
            close_down_to(&mut open, Some(node.depth()));
            open.push(node);
        }
        close_down_to(&mut open, None);
        Self { lead, ..open.pop().unwrap_or_default() }
    }

    /// How far the node is indented. A list may stand at the indentation of its key.
    fn depth(&self) -> usize {
        2 * self.indent + usize::from(self.line == "-")
    }

    pub fn key(&self) -> &str {
        self.line.split_once(':').map_or(&*self.line, |(key, _)| key).trim_matches(['"', '\''])
    }

    /// The value on the node's own line, without a comment.
    pub fn value(&self) -> &str {
        let rest = self.line.split_once(':').map_or("", |(_, rest)| rest);
        rest.split(" #").next().unwrap_or_default().trim()
    }

    pub fn child(&self, key: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.key() == key)
    }

    /// The children of that child, if there is one.
    pub fn under(&self, key: &str) -> &[Self] {
        self.child(key).map_or(&[], |child| &child.children)
    }

    /// The value at the end of these keys, or an empty text.
    pub fn at(&self, keys: &[&str]) -> &str {
        keys.iter().try_fold(self, |node, key| node.child(key)).map_or("", Self::value)
    }

    pub fn insert(&mut self, at: usize, mut child: Self) {
        child.move_to(self.children.first().map_or(self.indent + 2, |first| first.indent));
        // A block of several lines is set apart from the next, as it is from the one before.
        if let Some(next) =
            self.children.get_mut(at).filter(|_| !child.lead.is_empty() && !child.children.is_empty())
            && next.lead.first().is_none_or(|line| !line.is_empty())
        {
            next.lead.insert(0, String::new());
        }
        self.children.insert(at, child);
    }

    /// Takes the other's content, and keeps its own place and the comments above it.
    pub fn become_like(&mut self, other: &Self) {
        let mut other = other.clone();
        other.move_to(self.indent);
        (self.line, self.children) = (other.line, other.children);
    }

    fn move_to(&mut self, indent: usize) {
        let old = std::mem::replace(&mut self.indent, indent);
        for comment in self.lead.iter_mut().filter(|line| !line.trim().is_empty()) {
            *comment = format!("{:indent$}{}", "", comment.trim_start());
        }
        self.children.iter_mut().for_each(|child| child.move_to((child.indent + indent).saturating_sub(old)));
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        self.children.iter().for_each(|child| child.write(&mut text, true));
        // Those of the whole file are the ones at its end.
        text + &String::from_iter(self.lead.iter().map(|line| format!("{line}\n")))
    }

    fn write(&self, text: &mut String, starts_a_line: bool) {
        if starts_a_line {
            self.lead.iter().for_each(|line| *text += &format!("{line}\n"));
            *text += &" ".repeat(self.indent);
        }
        *text += &self.line;
        let joined = self.children.first().filter(|first| self.line == "-" && first.lead.is_empty());
        *text += &joined
            .map_or("\n".into(), |first| " ".repeat(first.indent.saturating_sub(self.indent + 1).max(1)));
        self.children
            .iter()
            .enumerate()
            .for_each(|(at, child)| child.write(text, at > 0 || joined.is_none()));
    }
}

/// Hands each open node at this depth or below to its parent.
fn close_down_to(open: &mut Vec<Node>, depth: Option<usize>) {
    while open.len() > 1
        && let Some(last) = open.pop_if(|last| Some(last.depth()) >= depth)
    {
        open.last_mut().into_iter().for_each(|parent| parent.children.push(last.clone()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_comes_back_as_it_was_written() {
        let text = "# top\na:\n- b: 1 # why\n  c: |\n    - no item\n\n    # no comment\n-   d\n\ne:\n    # deep\n    f: [g]\n# end\n";
        let file = Node::parse(text);
        assert_eq!(file.text(), text);
        assert_eq!(
            (file.at(&["a", "-", "b"]), file.at(&["e", "f"]), file.children[0].children.len()),
            ("1", "[g]", 2)
        );
    }
}
