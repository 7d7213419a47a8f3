"""Small helpers that know nothing of texts, models or runs."""
