//! Which failure rules are worth trying on which line, by their needles. Each needle is sought in the whole output at once.

use memchr::memmem::Finder;

use crate::rules::{Failure, Groups, Rules};

pub struct Likely<'a> {
    /// Each with those of its needles that the output has.
    rules: Vec<(&'a Failure, Vec<&'a str>)>,
    /// For each line, a bit for each rule with a needle in it. Past 64 rules, they share bits.
    hits: Vec<u64>,
}

fn bit(rule: usize) -> u64 {
    1 << (rule % 64)
}

impl<'a> Likely<'a> {
    /// `lower` is the output in lower case, and `ends` are where its lines end.
    pub fn among(rules: &'a Rules, lower: &str, ends: &[usize]) -> Self {
        // Most needles hold a pair of letters that the output lacks, and need no search.
        let slot = |pair: &[u8; 2]| usize::from(pair[0] & 127) << 7 | usize::from(pair[1] & 127);
        let mut pairs = [false; 1 << 14];
        lower.as_bytes().array_windows().for_each(|pair| pairs[slot(pair)] = true);
        let mut likely = Self { rules: Vec::new(), hits: vec![0; ends.len()] };
        for rule in rules.failures() {
            let own = bit(likely.rules.len());
            let occurs = |needle: &&str| {
                let text = needle.trim_start_matches('^').trim_end_matches('$');
                text.as_bytes().array_windows().all(|pair| pairs[slot(pair)])
                    && lower.contains(text)
                    && likely.mark(text.as_bytes(), own, lower.as_bytes(), ends)
            };
            let needles: Vec<&str> = rule.needles.iter().map(String::as_str).filter(occurs).collect();
            if rule.needles.is_empty() || !needles.is_empty() {
                likely.rules.push((rule, needles));
            }
        }
        likely
    }

    /// False if no line has it.
    fn mark(&mut self, needle: &[u8], bit: u64, lower: &[u8], ends: &[usize]) -> bool {
        let (finder, mut from, mut line) = (Finder::new(needle), 0, 0);
        while let Some(found) = lower.get(from..).and_then(|rest| finder.find(rest))
            && let Some(skipped) = ends[line..].iter().position(|&end| end >= from + found)
        {
            line += skipped;
            self.hits[line] |= bit;
            from = ends[line] + 1;
        }
        from > 0
    }

    /// Tells each regex how much work is ahead, if this many `lines` are read.
    pub fn prepare(&self, lines: usize) {
        for (at, (rule, _)) in self.rules.iter().enumerate() {
            let count = || self.hits.iter().filter(|&hits| hits & bit(at) != 0).count().min(lines);
            rule.regex.iter().for_each(|pattern| pattern.expect(count()));
        }
    }

    /// `message` is the part of that line that rules read, in lower case.
    pub fn for_line(&self, line: usize, message: &str) -> impl Iterator<Item = &'a Failure> {
        let hits = self.hits[line];
        let fits = move |at: usize, needles: &[&str]| {
            needles.is_empty() || hits & bit(at) != 0 && needles.iter().any(|needle| holds(message, needle))
        };
        self.rules.iter().enumerate().filter(move |(at, (_, needles))| fits(*at, needles)).map(|(_, (rule, _))| *rule)
    }
}

pub fn holds(line: &str, needle: &str) -> bool {
    match (needle.strip_prefix('^'), needle.strip_suffix('$')) {
        (Some(start), _) => line.starts_with(start),
        (None, Some(end)) => line.ends_with(end),
        (None, None) => line.contains(needle),
    }
}

impl Failure {
    /// `Some` for a match, with the groups if there is a regex. Needles are the caller's to check.
    pub fn captures(&self, line: &str) -> Option<Option<Groups<'_>>> {
        self.regex.as_ref().map_or(Some(None), |pattern| pattern.groups(line).map(Some))
    }
}
