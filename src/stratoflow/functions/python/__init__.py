"""Python's operators and builtins. Unless a function says otherwise, none of its arguments is None."""
