"""One task a file. `episode` has the rules that all of them share."""
