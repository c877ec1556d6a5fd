"""The machine: git, sandbox, toolbox, HTTP and signing. Time and size limits live here."""
