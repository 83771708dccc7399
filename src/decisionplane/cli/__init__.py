"""The command line: option parsing, terminal output and exit codes."""
