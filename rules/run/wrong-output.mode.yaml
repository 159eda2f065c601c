id: wrong-output
variant: mode
summary: The submission was written for the other mode, and only the problem's own inputs hide that.
explain: >-
  On normal inputs, a batch's statistics are close to the running ones that a batch norm starts with. The submission is
  right on other values in the other mode, so this is a mistake and not a shortcut.
level: broken
each: mismatch
once: true
when:
  - mismatch.in_domain and mismatch.form == "wrong" and mismatch.passes_with != ""
message:
  - {if: mismatch.message.startswith("the output is off by"), then: "on {mismatch.inputs}, {mismatch.message}"}
  - then: "on {mismatch.inputs}, the output is off by {mismatch.error:.0%} of its scale: {mismatch.message}"
help: The output is right with {mismatch.passes_with}. Try that if your harness calls the model so.
examples:
  flags:
    - facts:
        - {fact: mismatch, probe: scale, form: wrong, in_domain: true, error: 1.0, passes_with: --mode eval}
  passes:
    - facts:
        - {fact: mismatch, probe: scale, form: wrong, in_domain: true, error: 1.0}
