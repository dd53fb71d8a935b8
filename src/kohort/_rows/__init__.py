"""Where the rows live. Each kind runs passes on its shards and combines what they return."""
