"""The HTML report shows a table, with the plots and examples that explain its scores."""
