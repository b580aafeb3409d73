"""One rule for each kind of requirement. Each turns observations into a finding."""
