id: short-exam
summary: The calls were so slow that fewer were made than a usual harness makes.
level: note
each: run
when:
  - run.shortened
  - len(shrinkages) == 0
message: "its calls are slow, so they were repeated less often than a harness does: {run.calls} calls with all probes"
help: A larger --timeout allows more.
examples:
  flags:
    - facts:
        - {fact: run, device: cuda, calls: 30, shortened: true}
  passes:
    - facts:
        - {fact: run, device: cuda, calls: 150}
