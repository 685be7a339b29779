-- name: get
SELECT * FROM peers WHERE did = :did;

-- name: called
SELECT * FROM peers WHERE space = :space AND name = :name AND is_vouched_for;

-- name: dids
SELECT did FROM peers;

-- name: add
INSERT OR IGNORE INTO peers (did) VALUES (:did);

-- name: set_name
UPDATE peers SET space = :space, name = :name, is_vouched_for = :is_vouched_for WHERE did = :did;

-- name: set_hub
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

-- name: session
SELECT * FROM remote_sessions WHERE session = :session;

-- name: sessions_of
SELECT * FROM remote_sessions WHERE peer = :peer;

-- name: sessions_called
SELECT * FROM remote_sessions WHERE peer = :peer AND :name IN (nickname, handle);

-- name: set_session
INSERT OR REPLACE INTO remote_sessions
VALUES (:session, :peer, :nickname, :handle, :heard_at, :details, :called);

-- name: set_remote_state
UPDATE sessions
SET state = :state, state_since = :since, active_at = :active_at, archived = :archived
WHERE id = :id;

-- name: set_remote_address
UPDATE sessions SET display_name = :address WHERE id = :id;

-- name: enqueue
UPDATE peers SET seq = max(seq + 1, :least_seq) WHERE did = :peer;
INSERT INTO outbox (delivery, peer, session, hub, kind, seq, phase)
SELECT :delivery, did, :session, :hub, :kind, seq, 'unposted' FROM peers WHERE did = :peer;

-- name: outgoing
SELECT * FROM outbox WHERE delivery = :delivery;

-- name: outgoing_by_id
SELECT outbox.* FROM mail CROSS JOIN outbox ON outbox.delivery = mail.id
WHERE mail.message_id = :id AND peer = :peer AND (:session IS NULL OR session = :session);

-- name: to_post_to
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
    AND (:remark IS NULL OR remark IS NOT :remark);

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

-- name: with_open_tasks
SELECT DISTINCT peer, session FROM tasks INDEXED BY tasks_open CROSS JOIN outbox USING (delivery)
WHERE tasks.state = 'open' AND hub = :hub;
