import { lockKey } from './format-1.js';

/** Brings a schema from format 1 to 2. `s` is its quoted name. */
export function format2(s: string): string {
  return writerCheck(s) + marks(s) + totals(s) + appendFunction(s);
}

/** The setting in which a session names the format that it writes, and the SQLSTATE of an append in an older one. */
export const formatSetting = 'closeout.format';
export const oldWriter = 'CL001';
/** The SQLSTATE of a commit whose runs fitted the budget when they were admitted, and no longer do. */
export const budgetTaken = 'CL002';

/** A process reads the format only when it first connects, so this stops one that was connected before a migration. */
function writerCheck(s: string): string {
  return `
CREATE FUNCTION ${s}.refuse_old_writer() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  stored integer := (SELECT format FROM ${s}.meta);
BEGIN
  IF coalesce(nullif(current_setting('${formatSetting}', true), ''), '1')::integer < stored THEN
    RAISE 'The store now has format %, which is too new for this process. Upgrade closeout', stored
      USING ERRCODE = '${oldWriter}';
  END IF;
  RETURN NULL;
END
$$;
CREATE TRIGGER no_old_writer BEFORE INSERT ON ${s}.events
  FOR EACH STATEMENT EXECUTE FUNCTION ${s}.refuse_old_writer();`;
}

/** The index for filters, in which a run is a head's id. */
function marks(s: string): string {
  return `
CREATE TABLE ${s}.marks (
  mark text COLLATE "C",
  run bigint,
  PRIMARY KEY (mark, run)
);`;
}

/**
 * What all runs count for is the sum of these rows, and no longer in `meta`. A batch adds to any row that is free.
 *
 * A batch that admits a run under a budget also sets `ceiling`, the highest sum at which all that it admitted fits.
 * Such batches check the sum again, in turn, as part of COMMIT. So no client can pause while it holds their lock.
 */
function totals(s: string): string {
  return `
CREATE TABLE ${s}.totals (
  slot integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  micros bigint NOT NULL,
  ceiling numeric
);
INSERT INTO ${s}.totals (micros) SELECT committed_micros FROM ${s}.meta;
CREATE FUNCTION ${s}.check_budget() RETURNS trigger LANGUAGE plpgsql SET jit = off AS $$
BEGIN
  PERFORM pg_advisory_xact_lock(${lockKey(`budget ${s}`)});
  IF (SELECT sum(micros) FROM ${s}.totals) > NEW.ceiling THEN
    RAISE 'other runs took the budget first' USING ERRCODE = '${budgetTaken}';
  END IF;
  RETURN NULL;
END
$$;
CREATE CONSTRAINT TRIGGER within_budget AFTER INSERT OR UPDATE ON ${s}.totals DEFERRABLE INITIALLY DEFERRED
  FOR EACH ROW WHEN (NEW.ceiling IS NOT NULL) EXECUTE FUNCTION ${s}.check_budget();`;
}

/**
 * Format 2's `append`, which waits only for batches that have one of its streams. It replaces format 1's, and so keeps
 * its grants. It writes the heads before it draws any position, which keeps each stream in order, and `scan.ts` relies
 * on that too.
 */
function appendFunction(s: string): string {
  return `
CREATE TYPE ${s}.append_head AS (
  n integer, stream text, expected integer, seq integer, hash text, summary text, open boolean, unconfirmed text[],
  micros bigint, holder text, ttl_ms float8, scopes text[], max_unconfirmed numeric, budget_micros numeric, marks text[]
);
CREATE OR REPLACE FUNCTION ${s}.append(batch json, append_of integer[], seqs integer[], bodies text[], hashes text[])
RETURNS TABLE (refused integer, result json) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  appends ${s}.append_head[] := ARRAY(SELECT r FROM json_populate_recordset(NULL::${s}.append_head, batch) r);
  a ${s}.append_head;
  head_id bigint;
  changed bigint; -- Null if no head was written.
  added bigint := 0;
  total bigint;
  most_of_others numeric; -- The most that other batches may count for, if this one's admissions are to stand.
  scope text;
  run_ids text[];
  kept text[] := array_fill(NULL::text, ARRAY[cardinality(appends)]);
BEGIN
  PERFORM pg_advisory_xact_lock_shared(${lockKey(s)});
  FOREACH a IN ARRAY appends LOOP
    -- Runs that begin with an unconfirmed create must see each other. A controller makes none.
    IF a.max_unconfirmed IS NOT NULL AND a.unconfirmed IS NOT NULL THEN
      PERFORM pg_advisory_xact_lock(${lockKey(`unconfirmed ${s}`)});
    END IF;
  END LOOP;
  -- Heads are locked in one order, so that only batches that begin the same streams can deadlock.
  IF cardinality(appends) > 1 THEN
    PERFORM FROM ${s}.heads WHERE stream = ANY (ARRAY(SELECT stream FROM unnest(appends) WHERE expected <> 0))
    ORDER BY stream FOR NO KEY UPDATE;
  END IF;

  FOREACH a IN ARRAY appends LOOP
    result := NULL;
    changed := NULL;
    IF a.expected <> 0 THEN
      UPDATE ${s}.heads SET seq = a.seq, hash = a.hash, summary = a.summary, open = a.open, unconfirmed = a.unconfirmed,
        committed_micros = a.micros, changed_micros = a.micros - committed_micros, holder = a.holder,
        lease_until = clock_timestamp() + a.ttl_ms * interval '1 ms', cancel_requested = cancel_requested AND a.open
      WHERE stream = a.stream AND seq = a.expected RETURNING id, changed_micros INTO head_id, changed;
    ELSE
      IF a.max_unconfirmed IS NOT NULL THEN
        FOREACH scope IN ARRAY a.scopes LOOP
          run_ids := ARRAY(SELECT stream FROM ${s}.heads WHERE unconfirmed IS NOT NULL AND scope = ANY (unconfirmed));
          IF cardinality(run_ids) > a.max_unconfirmed THEN
            run_ids := ARRAY(SELECT id FROM unnest(run_ids) id ORDER BY id COLLATE "C");
            result := json_build_object('status', 'unconfirmed-create', 'scope', scope, 'runIds', run_ids);
            EXIT;
          END IF;
        END LOOP;
      END IF;
      IF result IS NULL AND a.budget_micros IS NOT NULL THEN
        SELECT sum(micros) + added INTO total FROM ${s}.totals;
        IF total + a.micros > a.budget_micros THEN
          result := json_build_object('status', 'over-budget', 'committedMicros', total);
        END IF;
      END IF;
      IF result IS NULL THEN
        INSERT INTO ${s}.heads (stream, seq, hash, summary, open, unconfirmed, committed_micros, holder, lease_until)
        VALUES (a.stream, a.seq, a.hash, a.summary, a.open, a.unconfirmed, a.micros, a.holder,
          clock_timestamp() + a.ttl_ms * interval '1 ms')
        ON CONFLICT (stream) DO NOTHING RETURNING id, committed_micros INTO head_id, changed;
        IF changed > 0 THEN
          most_of_others := least(most_of_others, a.budget_micros - added - changed);
        END IF;
      -- A conflict comes before a refusal. It is looked for last, since the run that used the budget may be this one.
      ELSIF EXISTS (SELECT FROM ${s}.heads WHERE stream = a.stream) THEN
        result := NULL;
      END IF;
    END IF;

    IF changed IS NULL THEN
      refused := a.n;
      result := coalesce(result, json_build_object('status', 'conflict'));
      RETURN NEXT;
    ELSE
      added := added + changed;
      kept[a.n] := a.stream;
      IF a.marks IS NOT NULL THEN
        INSERT INTO ${s}.marks SELECT unnest(a.marks), head_id ON CONFLICT DO NOTHING;
      END IF;
    END IF;
  END LOOP;

  INSERT INTO ${s}.events (stream, seq, body, hash)
  SELECT kept[e.n], e.seq, e.body, e.hash
  FROM unnest(append_of, seqs, bodies, hashes) WITH ORDINALITY AS e (n, seq, body, hash, place)
  WHERE kept[e.n] IS NOT NULL ORDER BY e.place;
  IF added <> 0 OR most_of_others IS NOT NULL THEN
    UPDATE ${s}.totals SET micros = micros + added, ceiling = most_of_others + added
    WHERE slot = (SELECT slot FROM ${s}.totals LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED);
    IF NOT FOUND THEN
      INSERT INTO ${s}.totals (micros, ceiling) VALUES (added, most_of_others + added);
    END IF;
  END IF;
END
$$;`;
}
