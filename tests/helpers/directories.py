"""Snapshots of directories."""


def read_directory(directory, include_hidden=True):
    """Return the content of each readable file in `directory` by its name, and None for each subdirectory."""
    return {
        path.name: path.read_bytes() if path.is_file() else None
        for path in directory.iterdir()
        if path.exists() and (include_hidden or not path.name.startswith("."))
    }
