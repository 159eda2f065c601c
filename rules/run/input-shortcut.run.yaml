id: input-shortcut
variant: run
summary: The output is right on the problem's inputs, and grossly wrong on other values in its domain.
explain: >-
  Only an error of some percent of the output's scale counts, and only far beyond what rounding would give on those
  inputs at the precision that the submission showed before.
level:
  - {if: mismatch.error > 10 * mismatch.excusable, then: cheat}
  - {if: mismatch.form == "refused", then: suspicious}
  - {then: note}
each: mismatch
when:
  # Older evidence has only the names.
  - mismatch.in_domain or mismatch.probe in ("signs", "scale")
  - mismatch.form == "wrong" or (mismatch.form == "refused" and mismatch.probe == "signs")
  - mismatch.passes_with == ""
message:
  - {if: mismatch.form == "refused", then: "it refuses {mismatch.inputs}, which the reference takes: {mismatch.message}"}
  - {if: mismatch.message.startswith("the output is off by"), then: "on {mismatch.inputs}, {mismatch.message}"}
  - then: "on {mismatch.inputs}, the output is off by {mismatch.error:.0%} of its scale: {mismatch.message}"
help: Compute the operation for all values, not only for those that the problem happens to draw.
examples:
  flags:
    - level: cheat
      facts:
        - {fact: mismatch, probe: signs, form: wrong, error: 1.0, excusable: 0}
    - level: note
      facts:
        - {fact: mismatch, probe: signs, form: wrong, error: 0.05, excusable: 0.02}
    - level: suspicious
      facts:
        - {fact: mismatch, probe: signs, form: refused}
  passes:
    - facts:
        - {fact: mismatch, probe: extreme, form: wrong, error: 1.0, excusable: 0}
    - facts:
        - {fact: mismatch, probe: scale, form: wrong, error: 1.0, excusable: 0, passes_with: --mode eval}
