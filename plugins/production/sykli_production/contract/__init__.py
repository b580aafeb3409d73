"""The production contract: its model, and the rules that it must follow."""
