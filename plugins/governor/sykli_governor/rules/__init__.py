"""Pure functions of a definition, a record and the time. Nothing here runs or writes anything."""
