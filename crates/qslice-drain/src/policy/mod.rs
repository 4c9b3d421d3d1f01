mod syntax;

use std::time::Duration;

use qslice_coalesce::Rule;
use qslice_pace::Pace;

/// Why a [`Policy`] can't be built.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum PolicyError {
    /// The bound or the depth, as named, was zero.
    #[error("{0} is zero: give a positive value")]
    Zero(&'static str),
    /// A limit on batches was wrong.
    #[error(transparent)]
    Rule(#[from] qslice_coalesce::Error),
    /// The pace was wrong.
    #[error(transparent)]
    Pace(#[from] qslice_pace::Error),
    /// A part of a policy string was wrong.
    #[error("{part:?}: {problem}")]
    #[non_exhaustive]
    Syntax {
        /// The part, as it was written.
        part: String,
        /// What is wrong with it, and what would be right.
        problem: String,
    },
}

/// When batches close, how many may be outstanding, and when the queue idles.
///
/// A policy also parses from, and prints as, parts joined by commas in any order:
///
/// | Part | Meaning |
/// |---|---|
/// | `bound=16ms` | Stop within this time |
/// | `batch=8`, `batch=all` | At most this many quanta in a batch. 1 if nothing else closes batches |
/// | `dispatches=32`, `work=200e9`, `upload=64MiB` | Other caps on a batch |
/// | `depth=2`, `depth=unbounded` | Batches submitted and not yet drained |
/// | `idle=1ms` | Drain the queue and idle between batches |
/// | `duty=70%` | In place of `idle`: keep the queue busy for at most this share |
/// | `idle-every=100ms`, `idle-every=4` | Idle only that often, or after that many batches |
///
/// ```
/// # use std::time::Duration;
/// # use qslice_drain::Policy;
/// let policy = Policy::stop_within(Duration::from_millis(16))?.with_depth(1)?;
/// assert_eq!(policy, "depth=1, bound=16ms".parse()?);
/// assert_eq!(policy.to_string(), "bound=16ms,depth=1");
/// # Ok::<(), qslice_drain::PolicyError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Policy {
    /// Its time limit is the bound.
    rule: Rule,
    depth: Option<usize>,
    pace: Option<Pace>,
}

impl Policy {
    /// As fast as possible while a cancel waits at most `bound`.
    ///
    /// The bound is a prediction from learned costs, not a real-time guarantee: nothing can
    /// pre-empt a running dispatch. The [`Report`](crate::Report) counts each miss.
    ///
    /// # Errors
    /// If the bound is zero.
    pub fn stop_within(bound: Duration) -> Result<Self, PolicyError> {
        Self::new(Rule::unlimited()).with_bound(bound)
    }

    /// A fixed number of quanta in each batch, with one batch outstanding.
    ///
    /// # Errors
    /// If the number is zero.
    pub fn batch(quanta: u64) -> Result<Self, PolicyError> {
        Ok(Self::new(Rule::unlimited().max_quanta(quanta)?))
    }

    /// Closes batches by `rule`. Its time limit, if it has one, is the bound.
    pub fn new(rule: Rule) -> Self {
        Self {
            rule,
            depth: None,
            pace: None,
        }
    }

    /// Sets the bound, and keeps the other limits.
    ///
    /// # Errors
    /// If the bound is zero.
    pub(crate) fn with_bound(self, bound: Duration) -> Result<Self, PolicyError> {
        let rule = self.rule.max_time(bound);
        let rule = rule.map_err(|_| PolicyError::Zero("bound"))?;
        Ok(Self { rule, ..self })
    }

    /// Lets this many batches be submitted and not yet drained. `usize::MAX` is no limit.
    /// The default is 1, or under a bound as many as help.
    ///
    /// # Errors
    /// If the depth is zero.
    pub fn with_depth(self, depth: usize) -> Result<Self, PolicyError> {
        if depth == 0 {
            return Err(PolicyError::Zero("depth"));
        }
        let depth = Some(depth);
        Ok(Self { depth, ..self })
    }

    /// Drains the whole queue and idles at this pace, whatever the depth.
    pub fn with_pace(self, pace: Pace) -> Self {
        let pace = Some(pace);
        Self { pace, ..self }
    }

    /// The stop time that it allows.
    pub fn bound(&self) -> Option<Duration> {
        self.rule.time()
    }

    /// The limits on a batch. Their time limit is the bound, of which a batch gets a share.
    pub fn rule(&self) -> Rule {
        self.rule
    }

    /// The depth, if one was given.
    pub fn depth(&self) -> Option<usize> {
        self.depth
    }

    /// The pace, if one was given.
    pub fn pace(&self) -> Option<Pace> {
        self.pace
    }
}
