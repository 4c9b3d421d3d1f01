//! Whether a lower or a higher figure is better, as far as its name and its unit show that.

use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::Regex;

use super::quantity::is_time_unit;

const TIMES: &str = "latency latencies duration elapsed wall wallclock delay lag took ttft tpot itl ttfb rtt \
    seconds secs msec msecs usec nsec millis micros nanos milliseconds microseconds nanoseconds minutes mins hours";
/// These words end in "time", as `frametime` does, and less of them need not be better.
const NO_TIMES: &str = "realtime uptime lifetime datetime";
/// Besides times, what it is better to have less of.
const COSTS: &str = "perplexity ppl loss error errors failure failures fault faults miss misses drop drops dropped \
    stall stalls memory mem vram ram rss size watts joules energy cycles overhead cost price usd wer mse rmse mae";
/// What it is better to have more of.
const MERITS: &str = "speed speedup throughput bandwidth tps fps qps rps iops mbps gbps kbps flops mflops gflops \
    tflops gops tops framerate score accuracy precision recall psnr ssim efficiency";
/// These words can turn a name around, as in "time saved".
const REVERSALS: &str = "saved saving savings reduction free available left remaining gain improvement change delta diff";
/// What is counted in a rate that is spelt like `tok_s`.
const COUNTED: &str = "tok toks tokens it iters img imgs images req reqs requests queries ops samples frames items \
    rows bytes kb mb gb kib mib gib";
const STATISTICS: &str = "mean median avg average min max best total";

fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|it| it == word)
}

/// The words of a name, in small letters. `ExecutionTime_Sec` has three, and a slash is "per".
fn words(name: &str) -> Vec<String> {
    static HUMP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"([a-z]{2}|[0-9]|[A-Z]{2})([A-Z][a-z])").expect("the pattern is valid")
    });
    // A word of two letters, such as `Ms`, ends where the next begins.
    let name = HUMP.replace_all(name, "$1 $2");
    let name = HUMP
        .replace_all(&name, "$1 $2")
        .to_lowercase()
        .replace('/', " per ");
    let words = name.split(|it: char| !it.is_alphanumeric());
    let name = words.filter(|it| !it.is_empty()).join(" ");
    let name = name
        .replace("real time", "realtime")
        .replace("batch size", "batch");
    name.split(' ').map(Into::into).collect()
}

fn is_time_word(word: &str) -> bool {
    is_among(word, TIMES) || (word.ends_with("time") && !is_among(word, NO_TIMES))
}

fn is_period(word: &str) -> bool {
    is_time_unit(word) || is_among(word, "second minute hour hr day seconds secs")
}

/// Whether the name is that of an amount for each unit of time, such as `tokens per second` or `tok_s`.
fn is_rate(words: &[String]) -> bool {
    let has_per = words.windows(3).any(|it| {
        // Physicists write `time / s` for a time in seconds.
        it[1] == "per" && is_period(&it[2]) && !is_time_word(&it[0]) && !is_time_unit(&it[0])
    });
    let is_counted = |it: &[String]| is_among(&it[0], COUNTED) && is_among(&it[1], "s sec");
    has_per || words.windows(2).any(is_counted)
}

/// Whether a title or a unit names a time, such as `Mean [ms]` or `s/it`, and not a rate.
pub(super) fn is_time(name: &str) -> bool {
    let words = words(name);
    let is_its_unit = |index: usize| {
        let (word, before) = (&*words[index], index.checked_sub(1).map(|it| &*words[it]));
        let is_last = index + 1 == words.len();
        match word {
            _ if !is_time_unit(word) || before == Some("per") => false,
            _ if words.get(index + 1).is_some_and(|next| next == "per") => true,
            // `min` may be a least value, `h` a height, and `pkt_s` a rate.
            "min" | "h" => is_last && before.is_some() && name.ends_with([')', ']']),
            "s" | "sec" => {
                let is_apart = name.ends_with([')', ']']) || name.ends_with(&format!(" {word}"));
                is_last && (is_apart || before.is_none_or(|it| is_among(it, STATISTICS)))
            }
            _ => before != Some("ops"),
        }
    };
    !is_rate(&words) && (0..words.len()).any(|it| is_time_word(&words[it]) || is_its_unit(it))
}

fn stated_direction(title: &str) -> Option<bool> {
    let title = title.to_lowercase().replace('_', " ");
    let has = |signs: &[&str]| signs.iter().any(|sign| title.contains(sign));
    if has(&["↓", "⬇", "lower is", "less is", "smaller is"]) {
        return Some(true);
    }
    has(&["↑", "⬆", "higher is", "more is", "larger is"]).then_some(false)
}

/// `unit` is the one in the cells, or empty. `None` if they don't show it, or contradict each other.
pub(super) fn is_lower_better(title: &str, unit: &str) -> Option<bool> {
    if let Some(said) = stated_direction(title) {
        return Some(said);
    }
    let words = words(title);
    let has = |list| words.iter().any(|word| is_among(word, list));
    if has(REVERSALS) {
        return None;
    }
    if is_time_unit(unit) || is_time(unit) {
        return Some(true);
    }
    if is_rate(&words) || is_rate(&self::words(unit)) {
        // `errors/s` is a cost, and `memory GB/s` is none.
        let amount = words.windows(2).find(|it| it[1] == "per");
        return Some(amount.is_some_and(|it| is_among(&it[0], COSTS)));
    }
    let is_merit = has(MERITS) || is_among(&unit.to_lowercase(), MERITS);
    // What follows "per" is what there is more of, so `tokens per cost` is no cost.
    let head = words.split(|it| it == "per").next().unwrap_or_default();
    let is_cost = head.iter().any(|word| is_among(word, COSTS));
    match (is_time(title) || is_cost, is_merit) {
        (true, false) => Some(true),
        (false, true) => Some(false),
        (true, true) if has("bandwidth") && has("memory mem") => Some(false),
        (true, true) => None,
        (false, false) => {
            (words == ["rate"] || (has("rate") && has("frame token hit"))).then_some(false)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_gives_its_direction_or_none() {
        let lower = "time_seconds|ExecutionTime_Sec|frametime|wall|runtimeMs|GPUTime|Mean [ms]|p99_ms|ms/token|\
            msPerFrame|s/it|Time / s|T_PP s|mean_s|Training (hours)|peak memory|error rate|errors/s|I/O time|\
            w/o cache (ms)|Score (lower is better)|ns/op|seconds_per_step|real_time_ms|µs";
        let higher = "tokens_per_second|TokensPerSec|S t/s|tok_s|ops/ms|FPS|Speed (x real time)|speedup|\
            memory bandwidth|Memory (GB/s)|frame rate|time ↑|eval time (t/s)|GFLOPS|req/min";
        let neither = "median|p99|mean|value|y|result|min|time saved|free memory|throughput loss|pkt_s|\
            max batch size|realtime factor|bit rate|tokens per cost";
        for (titles, expected) in [(lower, Some(true)), (higher, Some(false)), (neither, None)] {
            for title in titles.split('|') {
                assert_eq!(is_lower_better(title, ""), expected, "{title}");
            }
        }
    }

    #[test]
    fn the_unit_in_the_cells_outweighs_the_title() {
        assert_eq!(is_lower_better("speed", "ms"), Some(true));
        assert_eq!(is_lower_better("median", "min"), Some(true));
        assert_eq!(is_lower_better("eval time", "t/s"), Some(false));
        assert_eq!(is_lower_better("median", "fps"), Some(false));
    }
}
