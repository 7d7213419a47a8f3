"""From labelled text to a baseline table that a reviewer can trust."""
