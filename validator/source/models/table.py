"""Every modelled function, by its resolved name."""

from validator.source.models import (
    builtins,
    compilers,
    encodings,
    execution,
    holders,
    languages,
    operators,
    runtime,
    stdlib,
)

MODELS = (
    builtins.FUNCTIONS
    | stdlib.FUNCTIONS
    | encodings.FUNCTIONS
    | execution.FUNCTIONS
    | compilers.FUNCTIONS
    | operators.FUNCTIONS
    | languages.FUNCTIONS
    | holders.FUNCTIONS
    | runtime.FUNCTIONS
)
