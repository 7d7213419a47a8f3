"""These modules turn a file of any format into records, which `nnexp.data.reading` cleans."""
