"""What a job computes: immutable operators, expressions and shapes. Nothing here runs anything."""
