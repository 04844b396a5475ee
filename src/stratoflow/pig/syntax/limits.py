"""The sizes past which a script is refused, so that reading any text ends soon."""

NESTING = 100  # brackets, operators and types inside one another
NUMBER_LENGTH = 1_000
DECIMAL_EXPONENT = 10_000
PARAMETER_LENGTH = 1_000_000
SUBSTITUTED_LENGTH = 10_000_000  # characters that parameters add to one text, and that they hold
INCLUSION_DEPTH = 30  # of macro calls and imports together, and of run and exec
MACRO_CALLS = 5_000  # in one script
EXPANDED_LENGTH = 1_000_000  # characters that those calls give
