-- name: link
-- No row unless this profile knows a hub: the one question that one machine alone is asked.
SELECT link.* FROM (SELECT 1 FROM hubs LIMIT 1) LEFT JOIN link;

-- name: note_link_start
INSERT OR REPLACE INTO link (id, started_at) VALUES (1, :at);

-- name: set_link
INSERT OR REPLACE INTO link VALUES (1, :process, :at, :mail_port, :survey_port, :foreground, 0, 0);

-- name: set_link_caught_up
UPDATE link SET is_caught_up = 1;

-- name: ask_link_to_end
UPDATE link SET must_end = 1 WHERE NOT is_foreground;

-- name: drop_link
DELETE FROM link WHERE process = :process;

-- name: link_has_work
SELECT EXISTS (SELECT 1 FROM outbox WHERE phase IN ('unposted', 'posted'))
    OR EXISTS (SELECT 1 FROM arrivals WHERE NOT is_reported AND hub IN (SELECT id FROM hubs));

-- name: hubs
SELECT * FROM hubs ORDER BY id;

-- name: hub
SELECT * FROM hubs WHERE id = :id;

-- name: hub_troubles
SELECT trouble FROM hubs;

-- name: add_hub
INSERT INTO hubs (addresses, pin) VALUES (:addresses, :pin) RETURNING id;

-- name: replace_hub
UPDATE hubs
SET addresses = :addresses, pin = :pin, token = NULL, trouble = NULL, generation = generation + 1
WHERE id = :id;

-- name: set_hub_login
UPDATE hubs SET addresses = :addresses, token = :token WHERE id = :id AND generation = :generation;

-- name: hub_memory
SELECT (SELECT group_concat(contact, ' ') FROM spaces WHERE hub = :id), mark, route
FROM hubs WHERE id = :id;

-- name: set_hub_memory
UPDATE hubs
SET mark = iif(mark IS :was_mark, :mark, mark), route = iif(route IS :was_route, :route, route)
WHERE id = :id;

-- name: set_hub_trouble
UPDATE hubs SET trouble = :trouble WHERE id = :id AND generation = :generation;

-- name: drop_unused_hubs
DELETE FROM hubs WHERE id NOT IN (SELECT hub FROM spaces);

-- name: spaces
SELECT * FROM spaces ORDER BY is_home DESC, name;

-- name: set_space
INSERT OR REPLACE INTO spaces (name, hub, is_home, registered_name)
VALUES (:name, :hub, :is_home, :registered_name);

-- name: set_contact
UPDATE spaces SET contact = :contact WHERE name = :space;

-- name: drop_space
DELETE FROM spaces WHERE name = :name;

-- name: set_registration
UPDATE spaces SET registered_name = :name, revision = :revision, trouble = NULL
WHERE name = :space AND is_home;

-- name: set_registration_trouble
UPDATE spaces SET trouble = :trouble WHERE name = :space AND is_home;

-- name: shares
SELECT name FROM shares WHERE kind = :kind ORDER BY name;

-- name: add_share
INSERT OR IGNORE INTO shares VALUES ('folder', :folder);

-- name: drop_shares
DELETE FROM shares WHERE :name IS NULL OR name = :name;

-- name: has_sharing_news
SELECT 1 FROM spaces WHERE must_explain_sharing;

-- name: shown_sharing_news
SELECT 1 FROM notices WHERE code = 'sharing' AND told_at IS NOT NULL;

-- name: end_sharing_news
UPDATE spaces SET must_explain_sharing = 0;
DELETE FROM notices WHERE code = 'sharing' AND told_at IS NULL;

-- name: withdraw_copy_notices
DELETE FROM notices WHERE code = 'profile-copied';

-- name: own_running_sessions
SELECT id, client FROM sessions WHERE state = 'running' AND client != 'remote';

-- name: published
SELECT session, card FROM published;

-- name: published_card
SELECT card FROM published WHERE session = :session;

-- name: set_published
INSERT OR REPLACE INTO published VALUES (:session, :card);

-- name: drop_published
DELETE FROM published WHERE :session IS NULL OR session = :session;

-- name: sessions_to_watch
SELECT id FROM sessions WHERE state != 'stopped' AND client != 'remote'
UNION SELECT session FROM nicknames;

-- name: sessions_to_publish
SELECT id FROM named_sessions WHERE client != 'remote'
ORDER BY state = 'stopped', nickname IS NULL, active_at DESC;

-- name: former_nicknames
SELECT session, name, ends_at FROM nicknames WHERE ends_at > :now ORDER BY ends_at DESC;

-- name: peer
SELECT * FROM peers WHERE did = :did;

-- name: peer_called
SELECT * FROM peers WHERE space = :space AND name = :name AND is_vouched_for;

-- name: peer_dids
SELECT did FROM peers;

-- name: add_peer
INSERT OR IGNORE INTO peers (did) VALUES (:did);

-- name: name_peer
UPDATE peers SET space = :space, name = :name, is_vouched_for = :is_vouched_for WHERE did = :did;

-- name: set_peer_hub
UPDATE peers SET hub = :hub WHERE did = :did;

-- name: set_reply_pass
UPDATE peers SET reply_pass = :reply_pass WHERE did = :did;

-- name: drop_reply_passes
UPDATE peers SET reply_pass = NULL;

-- name: set_holdup
UPDATE peers SET holdup = :holdup WHERE did = :did;

-- name: known_key
SELECT did FROM known_keys WHERE space = :space AND name = :name;

-- name: set_known_key
INSERT OR REPLACE INTO known_keys VALUES (:space, :name, :did);

-- name: remote_session
SELECT * FROM remote_sessions WHERE session = :session;

-- name: remote_sessions_of
SELECT * FROM remote_sessions WHERE peer = :peer;

-- name: remote_sessions_called
SELECT * FROM remote_sessions WHERE peer = :peer AND :name IN (nickname, handle);

-- name: set_remote_session
INSERT OR REPLACE INTO remote_sessions
VALUES (:session, :peer, :nickname, :handle, :heard_at, :details, :called);

-- name: set_remote_state
UPDATE sessions
SET state = :state, state_since = :since, active_at = :active_at, archived = :archived
WHERE id = :id;

-- name: set_remote_address
UPDATE sessions SET display_name = :address WHERE id = :id;

-- name: rule_for_remote_sender
-- Accepting everyone is not accepting another profile.
SELECT rule FROM policies
WHERE session IN (:session, '*')
    AND (sender IN (:sender, :profile) OR (sender = '*' AND rule != 'accept'))
ORDER BY sender = '*', sender = :profile, session = '*' LIMIT 1;

-- name: guest_mail
SELECT * FROM mail
WHERE recipient = :session AND is_open AND state = 'queued'
    AND sender_mode = 'guest'
ORDER BY message;

-- name: withdraw_guest_notices
DELETE FROM notices WHERE session = :session AND code = 'guest-mail' AND told_at IS NULL;

-- name: enqueue
UPDATE peers SET seq = max(seq + 1, :least_seq) WHERE did = :peer;
INSERT INTO outbox (delivery, peer, session, hub, kind, seq, phase)
SELECT :delivery, did, :session, :hub, :kind, seq, 'unposted' FROM peers WHERE did = :peer;

-- name: outgoing
SELECT * FROM outbox WHERE delivery = :delivery;

-- name: outgoing_by_id
SELECT outbox.* FROM mail CROSS JOIN outbox ON outbox.delivery = mail.id
WHERE mail.message_id = :id AND peer = :peer AND (:session IS NULL OR session = :session);

-- name: peers_to_post_to
SELECT peer FROM arrivals INDEXED BY arrivals_unreported WHERE hub = :hub AND NOT is_reported
UNION SELECT peer FROM outbox INDEXED BY outbox_unposted WHERE hub = :hub AND phase = 'unposted';

-- name: unposted
SELECT * FROM outbox INDEXED BY outbox_unposted
WHERE hub = :hub AND peer = :peer AND phase = 'unposted' ORDER BY seq LIMIT :limit;

-- name: untaken_before
SELECT * FROM outbox INDEXED BY outbox_untaken
WHERE peer = :peer AND seq < :seq AND phase IN ('unposted', 'posted') ORDER BY seq DESC LIMIT 1;

-- name: awaiting_receipts
SELECT peer, message_id, session, serial, state, changed_at, delivery
FROM outbox INDEXED BY outbox_open CROSS JOIN mail ON mail.id = delivery
WHERE hub = :hub AND phase IN ('posted', 'taken') ORDER BY peer, seq;

-- name: stranded_mail
SELECT delivery FROM outbox WHERE phase != 'done' AND hub NOT IN (SELECT id FROM hubs);

-- name: set_phase
UPDATE outbox SET phase = :phase, version = version + 1
WHERE delivery = :delivery AND (:version IS NULL OR version = :version);

-- name: set_receipt_serial
UPDATE outbox SET serial = :serial WHERE delivery = :delivery;

-- name: leave_marker
-- It goes to the end of the hub's line, so those behind it follow again.
UPDATE outbox SET phase = 'unposted', version = version + 1
WHERE phase = 'posted' AND peer = :peer AND EXISTS (
    SELECT 1 FROM outbox AS ended
    WHERE ended.delivery = :delivery AND ended.phase = 'posted' AND ended.seq < outbox.seq
);
UPDATE outbox SET phase = 'unposted', version = version + 1
WHERE delivery = :delivery AND phase != 'done';

-- name: start_over
UPDATE peers SET round = round + 1 WHERE did = :peer;
UPDATE outbox INDEXED BY outbox_untaken SET phase = 'unposted', version = version + 1, serial = 0
WHERE peer = :peer AND phase IN ('unposted', 'posted');

-- name: arrival
SELECT * FROM arrivals WHERE peer = :peer AND message = :message AND session = :session;

-- name: hub_that_brought
SELECT hub FROM arrivals WHERE peer = :peer AND message = :message;

-- name: last_message_from
SELECT id FROM messages WHERE sender = :sender ORDER BY seq DESC LIMIT 1;

-- name: has_taken
SELECT 1 FROM arrivals INDEXED BY arrivals_by_seq WHERE peer = :peer AND seq = :seq LIMIT 1;

-- name: add_arrival
INSERT INTO arrivals (peer, message, session, seq, hub, delivery, state, reason)
VALUES (:peer, :message, :session, :seq, :hub, :delivery, :state, :reason);

-- name: drop_undelivered_message
DELETE FROM messages
WHERE seq = :seq AND NOT EXISTS (SELECT 1 FROM deliveries WHERE message = :seq);

-- name: note_arrival_change
UPDATE arrivals
SET state = deliveries.state, evidence = deliveries.evidence, remark = coalesce(:remark, remark),
    adopted_by = nullif(recipient, session), serial = serial + 1, is_reported = 0
FROM deliveries WHERE deliveries.id = :delivery AND delivery = :delivery
    AND (:remark IS NULL OR remark IS NOT :remark)
RETURNING 1;

-- name: arrival_remark
SELECT remark FROM arrivals WHERE delivery = :delivery;

-- name: report_again
UPDATE arrivals SET is_reported = 0, hub = :hub, serial = max(serial, :above + 1)
WHERE peer = :peer AND message = :message AND session = :session;

-- name: unreported
SELECT * FROM arrivals INDEXED BY arrivals_unreported
WHERE hub = :hub AND peer = :peer AND NOT is_reported ORDER BY seq LIMIT :limit;

-- name: set_reported
UPDATE arrivals SET is_reported = 1
WHERE peer = :peer AND message = :message AND session = :session AND serial = :serial;

-- name: recipients_of_remote_mail
SELECT id FROM sessions
WHERE client NOT IN ('mailbox', 'remote') AND id IN (
    SELECT recipient FROM deliveries INDEXED BY deliveries_open
    CROSS JOIN arrivals ON arrivals.delivery = deliveries.id
    WHERE deliveries.is_open
        AND (deliveries.state = 'offered' OR recipient IN (
            SELECT id FROM sessions WHERE state != 'stopped'
        ))
    UNION SELECT open_asks.session FROM open_asks JOIN arrivals USING (delivery)
);

-- name: home_space
SELECT name FROM spaces WHERE is_home;
