-- What the home Space can list and write to, beside mailboxes.
--   folder   the sessions in it and in its repositories' worktrees; '*' is every folder
--   session  one that had exchanged remote mail when every session was still published
CREATE TABLE shares (
    kind TEXT NOT NULL CHECK (kind IN ('folder', 'session')),
    name TEXT NOT NULL,
    PRIMARY KEY (kind, name)
) STRICT, WITHOUT ROWID;

INSERT INTO shares
SELECT 'session', id FROM sessions
WHERE client NOT IN ('mailbox', 'remote') AND EXISTS (SELECT 1 FROM spaces WHERE is_home)
    AND id IN (
        SELECT session FROM arrivals WHERE reason IS NULL
        UNION SELECT adopted_by FROM arrivals
        UNION SELECT sender FROM mail JOIN outbox ON outbox.delivery = mail.id
    );

-- The person has yet to hear that the home no longer sees every session.
ALTER TABLE spaces ADD COLUMN must_explain_sharing INTEGER NOT NULL DEFAULT 0;
UPDATE spaces SET must_explain_sharing = is_home;

-- The secret of the Space's contact link.
ALTER TABLE spaces ADD COLUMN contact TEXT;

-- The hub's latest change to roles that this profile has heard of, under the hub's own seal.
ALTER TABLE hubs ADD COLUMN mark TEXT;

-- JSON: the proxies and certificate authorities by which the hub has been reached.
ALTER TABLE hubs ADD COLUMN route TEXT;
