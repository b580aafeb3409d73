"""From a project to a plan, a run and its receipt."""
