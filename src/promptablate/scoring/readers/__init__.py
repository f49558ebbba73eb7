"""Find the answer in a reply, without seeing the key."""
