"""What every command that changes a loop goes through, from the lease to the retirement."""
