name: A check on my GPU
description: Share what the check found on your machine, whether it passed or not.
title: "Check: "
body:
  - type: textarea
    id: table
    attributes:
      label: The check's table
      description: Paste what `cargo run --release --example check` or the check page gave, with the line above its table.
    validations:
      required: true
  - type: textarea
    id: circumstances
    attributes:
      label: What else was going on
      description: Such as a laptop on its battery, or another program that was using the GPU.
