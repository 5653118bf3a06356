# What does each stage of the reviewer add? Each variant takes one away from `full`, with the configured model.
variants:
  full:
    plan: true
  no-plan:
    plan: false
  no-grouping:
    plan: true
    group: false
  no-reflection:
    plan: true
    reflect: false
  one-round:
    plan: true
    effort: low
  diff-only:
    plan: true
    context: diff
  single-call:
    strategy: single
  floor:
    type: baseline
