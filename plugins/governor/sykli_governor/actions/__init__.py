"""What a caller does with its turn: the governor, an outside agent, a child or the owner."""
