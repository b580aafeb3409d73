"""Signs and checks receipts."""
