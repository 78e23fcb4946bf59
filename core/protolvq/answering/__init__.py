"""From a request about new objects to its reply, with explanations."""
