-- name: add
INSERT OR IGNORE INTO notices (session, code, key, text, audience, wakes, created_at, hops)
VALUES (:session, :code, :key, :text, :audience, :wakes, :at, :hops) RETURNING seq;

-- name: find
SELECT seq FROM notices WHERE session = :session AND code = :code AND key = :key;

-- name: untold
SELECT seq, code, text, wakes, hops FROM notices
WHERE session = :session AND audience = :audience AND told_at IS NULL
    AND NOT EXISTS (SELECT 1 FROM offers WHERE notice = seq AND status != 'lost')
ORDER BY wakes DESC, seq LIMIT :limit;

-- name: wakes
SELECT wakes FROM notices WHERE seq = :seq;

-- name: set_told
UPDATE notices SET told_at = :at WHERE seq = :seq;
UPDATE tasks SET news = NULL, notice = NULL WHERE notice = :seq;
DELETE FROM offers WHERE notice = :seq;

-- name: withdraw
DELETE FROM notices
WHERE session = :session AND code = :code AND key = :key AND told_at IS NULL;

-- name: drop_briefs
DELETE FROM notices WHERE session = :session AND code = 'brief';

-- name: withdraw_guest_notices
DELETE FROM notices WHERE session = :session AND code = 'guest-mail' AND told_at IS NULL;

-- name: withdraw_copy_notices
DELETE FROM notices WHERE code = 'profile-copied';
