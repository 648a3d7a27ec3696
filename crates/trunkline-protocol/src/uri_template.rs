use percent_encoding::percent_decode_str;
use regex_lite::Regex;

/// An RFC 6570 template, read backwards: it tells whether a URI is one of its expansions, and with which values.
#[derive(Clone, Debug)]
pub struct UriTemplate {
    pattern: Regex,
    /// The variable of each group in `pattern`.
    positional: Vec<String>,
    /// Variables of `{?…}` and `{&…}`, which may come in any order or not at all.
    query: Vec<String>,
}

impl UriTemplate {
    /// Parses a template. The error names the expression at fault.
    pub fn parse(template: &str) -> Result<UriTemplate, String> {
        let (mut pattern, mut positional, mut query) = (String::from("(?s)^"), Vec::new(), Vec::new());
        let mut rest = template;
        while let Some((literal, after)) = rest.split_once('{') {
            let (expression, after) =
                after.split_once('}').ok_or_else(|| format!("{template} has an unclosed `{{`"))?;
            let operator = expression.chars().next().filter(|first| "+#./;?&".contains(*first));
            pattern += &regex_lite::escape(literal);
            for (index, variable) in expression[operator.map_or(0, char::len_utf8)..].split(',').enumerate() {
                let name = variable.split([':', '*']).next().unwrap_or_default().to_owned();
                if name.is_empty() {
                    return Err(format!("{template} has a variable without a name"));
                }
                let spans_segments = variable.ends_with('*') || operator == Some('+');
                let value = if spans_segments { "(.+?)" } else { "([^/?#]+?)" };
                pattern += &match operator {
                    Some('?' | '&') => {
                        query.push(name);
                        continue;
                    }
                    Some('#') if index == 0 => "(?:#(.*))?".to_owned(),
                    Some(';') => format!("(?:;{}=?{value})?", regex_lite::escape(&name)),
                    Some(lead @ ('.' | '/')) => format!("(?:[{lead}]{value})?"),
                    _ if index == 0 => value.to_owned(),
                    _ => format!("(?:,{value})?"),
                };
                positional.push(name);
            }
            rest = after;
        }
        pattern += &regex_lite::escape(rest);
        pattern += if query.is_empty() { "$" } else { "(?:[?&](.*))?$" };
        Ok(UriTemplate { pattern: Regex::new(&pattern).map_err(|error| error.to_string())?, positional, query })
    }

    /// The names of all variables.
    pub fn variables(&self) -> impl Iterator<Item = &str> {
        self.positional.iter().chain(&self.query).map(String::as_str)
    }

    /// The variables that `uri` gives values to, percent-decoded, or `None` if it is no expansion of this template.
    pub fn matches(&self, uri: &str) -> Option<Vec<(&str, String)>> {
        let found = self.pattern.captures(uri)?;
        let positional = self.positional.iter().zip(found.iter().skip(1));
        let positional = positional.filter_map(|(name, value)| Some((name, value?.as_str())));
        let pairs = found.get(self.positional.len() + 1).map_or("", |query| query.as_str()).split('&');
        let query = pairs.filter_map(|pair| {
            let (given, value) = pair.split_once('=')?;
            Some((self.query.iter().find(|name| *name == given)?, value))
        });
        let decode = |value| percent_decode_str(value).decode_utf8_lossy().into_owned();
        Some(positional.chain(query).map(|(name, value)| (name.as_str(), decode(value))).collect())
    }
}
