"""How wrong an answer may be: estimated or certified, for the mean, a functional or a new response."""
