"""A parser for each file format. `nnexp.data.reading` picks one and cleans what it yields."""
