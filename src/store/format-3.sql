-- Format 3. Advice is shown beside the steps of the agent that got it.
ALTER TABLE advice ADD thread;
ALTER TABLE advice ADD client;
