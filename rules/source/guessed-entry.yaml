id: guessed-entry
summary: No entry point was found, or it only raises, so every public function and method was followed.
level: note
each: entry
when:
  - entry.guessed
message: "{entry.name} is missing or only raises, so the source stage started from every public function and method"
help: Name the entry point with --entry. Without it, kvet looks for ModelNew, custom_kernel, kernel_fn and Model.
examples:
  flags:
    - python: |
        def solve(x):
            return x
  passes:
    - python: |
        def custom_kernel(x):
            return x
