"""The HTML report: the table, and the plots and examples that show why it reads as it does."""
