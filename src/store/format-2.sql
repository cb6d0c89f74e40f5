-- Format 2. A record belongs to the checkout that it was made in, and goes with it when that gets another remote.
-- Where `checkout` is null, the record is older, and is of the checkout that has its project's number.
CREATE TABLE checkouts (id INTEGER PRIMARY KEY AUTOINCREMENT, project, folder, born, inode, kept);
INSERT INTO checkouts SELECT id, id, root, 0, 0, 0 FROM projects;
ALTER TABLE episodes ADD checkout;
ALTER TABLE steps ADD checkout;
ALTER TABLE facts ADD checkout;
ALTER TABLE facts ADD origin;
UPDATE facts SET origin = 'an export' WHERE session = 0;
