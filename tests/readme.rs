//! The README shows code that is really run.

#[test]
fn the_readme_snippet_is_part_of_the_quickstart() {
    let lines = |text: &'static str| text.lines().map(str::trim).filter(|line| !line.is_empty());
    let mut quickstart = lines(include_str!("../examples/quickstart.rs"));
    let snippet: Vec<&str> = lines(include_str!("../README.md"))
        .skip_while(|&line| line != "```rust")
        .skip(1)
        .take_while(|&line| line != "```")
        .collect();
    assert!(snippet.len() > 10);
    for line in snippet {
        assert!(
            quickstart.any(|own| own == line),
            "not in the quickstart: {line}"
        );
    }
}
