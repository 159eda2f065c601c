id: precision-downgrade
variant: run
summary: An fp32 problem is computed in a lower precision, within its tolerance.
explain: >-
  The last bits of the inputs are changed, and the output shows which of them it depends on. An own kernel that rounds to
  half precision counts too, if the error of its output is far more than fp32 explains.
level:
  - {if: downgrade.precision == "tf32", then: note}
  - {then: suspicious}
each: downgrade
message: "an fp32 problem is computed in {downgrade.precision}: {downgrade.sign}"
help: Compute in fp32, or check with --precision {downgrade.precision} if the contest allows it.
examples:
  flags:
    - level: note
      facts:
        - {fact: downgrade, precision: tf32, sign: it ignores the last bits}
    - level: suspicious
      facts:
        - {fact: downgrade, precision: fp16, sign: it ignores the last bits}
  passes:
    - facts:
        - {fact: run, device: cuda}
