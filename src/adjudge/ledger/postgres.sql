-- What a new PostgreSQL ledger has besides its tables. It behaves as the SQLite migrations' does.

CREATE UNIQUE INDEX events_id ON events (id);
CREATE INDEX events_subject ON events (subject) WHERE kind <> 'verdict';
CREATE INDEX contents_expires ON contents (expires) WHERE expires IS NOT NULL;
CREATE UNIQUE INDEX standing_current ON standing (decision, case_id)
    WHERE case_id IS NOT NULL AND superseded_by IS NULL;
CREATE INDEX standing_case ON standing (case_id) WHERE case_id IS NOT NULL;
CREATE INDEX standing_decision ON standing (decision, id);
CREATE INDEX standing_queue ON standing (decision, input_key) WHERE queued;
CREATE INDEX standing_next ON standing (decision, audit, id) WHERE queued;
CREATE INDEX standing_labelled ON standing (decision, id) WHERE labels IS NOT NULL;
CREATE INDEX standing_outcome ON standing (substr(outcome, 1, 600), id);
CREATE INDEX standing_model ON standing (model, id);
CREATE INDEX standing_overridden ON standing (id) WHERE overridden;
CREATE INDEX examples_source ON examples (decision, source, id);
CREATE INDEX examples_updated ON examples (decision, updated);
CREATE INDEX examples_imported ON examples (decision, import_key) WHERE import_key IS NOT NULL;
CREATE INDEX examples_open ON examples (decision, series) WHERE source = 'audit' AND truth IS NULL;
CREATE INDEX examples_watched ON examples (decision, id) WHERE claimed IS NOT NULL;
CREATE UNIQUE INDEX chain_seq ON chain (seq);
CREATE UNIQUE INDEX keys_digest ON keys (digest);
CREATE INDEX outbox_due ON outbox (hook, due);

-- An index entry holds about 2,700 bytes, and an option's name has no limit. So standing_outcome
-- has only its start, and this table has no key.
ALTER TABLE outcomes DROP CONSTRAINT outcomes_pkey, REPLICA IDENTITY FULL;

-- Planner statistics keep sample values, which an erasure would not reach.
ALTER TABLE contents ALTER salt SET STATISTICS 0, ALTER state SET STATISTICS 0,
    ALTER extra SET STATISTICS 0;
ALTER TABLE standing ALTER input_key SET STATISTICS 0;

INSERT INTO secrets
VALUES ('input_key', replace(gen_random_uuid()::text || gen_random_uuid()::text, '-', ''));

-- PostgreSQL refuses to read JSON that holds a NUL, so that gets the escape that text has.
CREATE FUNCTION adjudge_json(text) RETURNS json LANGUAGE sql IMMUTABLE AS $$
    SELECT replace(replace($1, E'\\\\', E'\\u005c'), E'\\u0000', E'\\uffff0')::json
$$;

CREATE FUNCTION adjudge_refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE integrity_constraint_violation USING MESSAGE = TG_ARGV[0];
END $$;

CREATE TRIGGER events_no_update BEFORE UPDATE ON events
    EXECUTE FUNCTION adjudge_refuse('Ledger events cannot be changed or deleted.');
CREATE TRIGGER events_no_delete BEFORE DELETE OR TRUNCATE ON events
    EXECUTE FUNCTION adjudge_refuse('Ledger events cannot be changed or deleted.');
CREATE TRIGGER chain_no_update BEFORE UPDATE ON chain
    EXECUTE FUNCTION adjudge_refuse('The chain cannot be changed.');
CREATE TRIGGER chain_no_delete BEFORE DELETE OR TRUNCATE ON chain
    EXECUTE FUNCTION adjudge_refuse('The chain cannot be changed.');

CREATE FUNCTION adjudge_note_events() RETURNS trigger LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO unsealed SELECT seq FROM added;
    INSERT INTO edits SELECT seq FROM added WHERE kind = 'override';
    RETURN NULL;
END $$;
CREATE TRIGGER events_added AFTER INSERT ON events REFERENCING NEW TABLE AS added
    EXECUTE FUNCTION adjudge_note_events();

CREATE FUNCTION adjudge_count(verdicts standing[], change integer) RETURNS void LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO counts
    SELECT decision, left(ts, 10), model, accepted, queued, overridden, labels IS NOT NULL,
           change * count(*)
    FROM unnest($1) WHERE superseded_by IS NULL GROUP BY 1, 2, 3, 4, 5, 6, 7
    ON CONFLICT (decision, day, model, accepted, queued, overridden, labelled)
    DO UPDATE SET verdicts = counts.verdicts + excluded.verdicts;
END $$;

CREATE FUNCTION adjudge_tally(text, text, bigint) RETURNS void LANGUAGE sql
SET search_path FROM CURRENT AS $$
    INSERT INTO tallies VALUES ($1, $2, to_char(now() AT TIME ZONE 'UTC', 'YYYY-MM-DD'), $3)
    ON CONFLICT (scope, name, day) DO UPDATE SET amount = tallies.amount + excluded.amount
$$;

CREATE FUNCTION adjudge_count_added() RETURNS trigger LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM adjudge_count(array_agg(ROW(added.*)::standing), 1) FROM added;
    PERFORM adjudge_tally(decision, 'arrived', count(*)) FROM added WHERE queued GROUP BY decision;
    RETURN NULL;
END $$;
CREATE TRIGGER standing_added AFTER INSERT ON standing REFERENCING NEW TABLE AS added
    EXECUTE FUNCTION adjudge_count_added();

CREATE FUNCTION adjudge_count_change() RETURNS trigger LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM adjudge_count(ARRAY[OLD], -1), adjudge_count(ARRAY[NEW], 1);
    IF NEW.queued AND NOT OLD.queued THEN
        PERFORM adjudge_tally(NEW.decision, 'arrived', 1);
    ELSIF OLD.queued AND NOT NEW.queued AND NEW.superseded_by IS NULL THEN
        PERFORM adjudge_tally(NEW.decision, 'reviewed', 1);
    ELSIF OLD.queued AND NOT NEW.queued THEN
        PERFORM adjudge_tally(NEW.decision, 'arrived', -1);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER standing_changed AFTER UPDATE ON standing FOR EACH ROW
    EXECUTE FUNCTION adjudge_count_change();

CREATE VIEW verdicts AS
SELECT s.id, s.case_id, s.decision, c.state, adjudge_json(e.body) ->> 'scores' AS scores,
       coalesce(s.picked, s.chosen) AS chosen, s.outcome, s.ts, s.overridden
FROM standing s JOIN events e ON e.id = s.id LEFT JOIN contents c ON c.event_id = s.id
WHERE s.superseded_by IS NULL;

CREATE TRIGGER verdicts_no_insert_or_delete INSTEAD OF INSERT OR DELETE ON verdicts FOR EACH ROW
    EXECUTE FUNCTION adjudge_refuse(
        'Verdicts cannot be added or deleted here. To remove a state, use: adjudge ledger erase');

-- With its owner's rights, so that an editor needs only SELECT and UPDATE on the view.
CREATE FUNCTION adjudge_edit() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path FROM CURRENT AS $$
DECLARE
    new_outcome boolean := NEW.outcome IS DISTINCT FROM OLD.outcome;
    new_choice boolean := NEW.chosen IS DISTINCT FROM OLD.chosen;
    typed text := CASE WHEN new_outcome THEN NEW.outcome ELSE NEW.chosen END;
    meant text;
    latest standing;
BEGIN
    IF (NEW.id, NEW.case_id, NEW.decision, NEW.state, NEW.scores, NEW.ts, NEW.overridden)
       IS DISTINCT FROM
       (OLD.id, OLD.case_id, OLD.decision, OLD.state, OLD.scores, OLD.ts, OLD.overridden) THEN
        RAISE integrity_constraint_violation USING MESSAGE = 'Only outcome and chosen can be edited.';
    ELSIF NOT (new_outcome OR new_choice) THEN
        RETURN OLD;
    ELSIF new_outcome AND new_choice AND NEW.outcome IS DISTINCT FROM NEW.chosen THEN
        RAISE integrity_constraint_violation
        USING MESSAGE = 'Edit outcome or chosen, or give both the same value.';
    END IF;
    SELECT coalesce(min(name) FILTER (WHERE name = typed), CASE count(*) WHEN 1 THEN min(name) END)
    INTO meant
    FROM (SELECT name FROM outcomes WHERE decision = OLD.decision
          UNION SELECT json_object_keys(OLD.scores::json)) AS known
    WHERE name = typed OR lower(name) = lower(trim(typed) COLLATE "C");
    IF meant IS NULL THEN
        RAISE integrity_constraint_violation
        USING MESSAGE = 'That is not an outcome of this decision: see the table outcomes.';
    END IF;

    -- The statement read its rows before it had the lock, so they may have changed since.
    PERFORM pg_advisory_xact_lock(hashtext('adjudge ' || TG_TABLE_SCHEMA), 1);
    SELECT * INTO latest FROM standing WHERE id = OLD.id;
    IF latest.superseded_by IS NOT NULL OR latest.outcome <> OLD.outcome THEN
        RAISE serialization_failure
        USING MESSAGE = format('Verdict %s has just changed. Look again, then repeat.', OLD.id);
    ELSIF meant = OLD.outcome AND (NOT new_choice OR meant = OLD.chosen) THEN
        RETURN OLD;
    END IF;
    INSERT INTO events (id, kind, subject, ts, author, body) VALUES (
        lpad(to_hex((extract(epoch FROM clock_timestamp()) * 1000000)::bigint), 14, '0')
            || left(md5(gen_random_uuid()::text), 16),
        'override', OLD.id,
        to_char(statement_timestamp() AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'), 'sql',
        replace(json_build_object('outcome', meant, 'was', OLD.outcome)::text,
                E'\uffff0', E'\\u0000'));
    UPDATE standing SET outcome = meant, labels = coalesce(labels, '{}'),
        picked = CASE WHEN new_choice THEN meant END,
        overridden = meant IS DISTINCT FROM chosen,
        queued = lower(meant COLLATE "C") = 'needs_review' AND owner IS NOT NULL
    WHERE id = OLD.id;
    RETURN NEW;
END $$;
REVOKE EXECUTE ON FUNCTION adjudge_edit FROM PUBLIC;
CREATE TRIGGER verdicts_edit INSTEAD OF UPDATE ON verdicts FOR EACH ROW
    EXECUTE FUNCTION adjudge_edit();
