-- Format 4. The hashed terms of what is not indexed yet, so that the index is written less often.
ALTER TABLE stale ADD terms DEFAULT 'unknown';
