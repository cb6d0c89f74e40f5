//! Two of the `regex` crate's engines on one automaton, for ASCII text. The crate itself would also build a reverse
//! automaton and a search for literals, which doubles the time to compile, and which needles make needless.

use std::ops::Range;

use regex_automata::hybrid::dfa::{self, DFA};
use regex_automata::nfa::thompson::backtrack::{self, BoundedBacktracker};
use regex_automata::nfa::thompson::{self, NFA};
use regex_automata::util::pool::Pool;
use regex_automata::util::syntax;
use regex_automata::{Input, MatchError, PatternID};

type Caches = Option<(dfa::Cache, backtrack::Cache)>;

#[derive(Debug)]
pub struct Heavy {
    /// Quick to say whether a line matches.
    matcher: DFA,
    splitter: BoundedBacktracker,
    caches: Pool<Caches>,
}

impl Heavy {
    pub fn new(source: &str) -> Option<Self> {
        let nfa = NFA::compiler()
            .syntax(syntax::Config::new().unicode(false).utf8(false))
            .configure(thompson::Config::new().utf8(false))
            .build(&source.replace(|c: char| !c.is_ascii(), r"\xFF"))
            .ok()?;
        Some(Self {
            matcher: DFA::builder().build_from_nfa(nfa.clone()).ok()?,
            splitter: BoundedBacktracker::new_from_nfa(nfa).ok()?,
            caches: Pool::new(|| None),
        })
    }

    pub fn group(&self, name: &str) -> Option<usize> {
        self.splitter.get_nfa().group_info().to_index(PatternID::ZERO, name)
    }

    /// Where each group of the match is. Fails if the text is too long for so large a pattern.
    pub fn groups(&self, text: &str) -> Result<Option<Vec<Option<Range<usize>>>>, MatchError> {
        let mut caches = self.caches.get();
        let (matching, splitting) =
            caches.get_or_insert_with(|| (self.matcher.create_cache(), self.splitter.create_cache()));
        if self.matcher.try_search_fwd(matching, &Input::new(text).earliest(true))?.is_none() {
            return Ok(None);
        }
        let mut groups = self.splitter.create_captures();
        if groups.group_info().all_group_len() > 1 {
            self.splitter.try_captures(splitting, text, &mut groups)?;
        }
        Ok(Some(groups.iter().map(|group| Some(group?.range())).collect()))
    }
}
