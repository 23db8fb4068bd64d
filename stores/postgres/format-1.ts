/** Makes a schema of format 1, which is released and never changes. `s` is its quoted name. */
export function format1(s: string): string {
  return tables(s) + appendFunction(s);
}

export function lockKey(name: string): string {
  return `hashtextextended('closeout ${name}', 0)`;
}

/**
 * Waits for the calls of `append` under way, and keeps others out until the transaction ends. A plain append, which only
 * moves a head of format 2, does not ask for this lock. So a migration from that format must lock `events` too.
 */
export function lockWriters(s: string): string {
  return `pg_advisory_xact_lock(${lockKey(s)})`;
}

/** No index covers a column that every append changes, so most updates of a head stay in its page. */
function tables(s: string): string {
  return `
CREATE TABLE ${s}.meta (
  format integer NOT NULL,
  owner text NOT NULL,
  committed_micros bigint NOT NULL
);
INSERT INTO ${s}.meta VALUES (0, gen_random_uuid(), 0);

CREATE TABLE ${s}.events (
  position bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  stream text COLLATE "C" NOT NULL,
  seq integer NOT NULL,
  body text NOT NULL,
  hash text NOT NULL,
  UNIQUE (stream, seq)
);
CREATE FUNCTION ${s}.refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN RAISE 'events are append-only'; END
$$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ${s}.events
  FOR EACH STATEMENT EXECUTE FUNCTION ${s}.refuse_change();
ALTER TABLE ${s}.events ENABLE ALWAYS TRIGGER append_only;

CREATE TABLE ${s}.heads (
  id bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
  stream text COLLATE "C" PRIMARY KEY,
  seq integer NOT NULL,
  hash text NOT NULL,
  summary text,
  open boolean NOT NULL,
  unconfirmed text[],
  committed_micros bigint NOT NULL,
  -- By the last append. RETURNING cannot see a row's old value, and a read first would cost a statement.
  changed_micros bigint NOT NULL DEFAULT 0,
  holder text,
  lease_until timestamptz,
  cancel_requested boolean NOT NULL DEFAULT false
) WITH (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX heads_open ON ${s}.heads (id) WHERE open;
CREATE INDEX heads_unconfirmed ON ${s}.heads (id) WHERE unconfirmed IS NOT NULL;
CREATE INDEX heads_cancel_requested ON ${s}.heads (id) WHERE cancel_requested;

-- A lease lasts until the later of its own end and its holder's, so renewing any number of leases writes one row.
CREATE TABLE ${s}.renewals (
  holder text PRIMARY KEY,
  until timestamptz NOT NULL
);`;
}

/**
 * Stores a batch, and returns a row for each append that it refuses. Its plans are cached, perhaps while the tables
 * are tiny, so they are kept to the indexes.
 */
function appendFunction(s: string): string {
  return `
CREATE FUNCTION ${s}.append(batch json, append_of integer[], seqs integer[], bodies text[], hashes text[])
RETURNS TABLE (refused integer, result json) LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  a record;
  changed bigint; -- Null if no head was written.
  added bigint := 0;
  total bigint;
  scope text;
  run_ids text[];
  kept text[] := array_fill(NULL::text, ARRAY[json_array_length(batch)]);
BEGIN
  PERFORM ${lockWriters(s)};
  FOR a IN SELECT * FROM json_to_recordset(batch) AS (
    n integer, stream text, expected integer, seq integer, hash text, summary text, open boolean, unconfirmed text[],
    micros bigint, holder text, ttl_ms float8, scopes text[], max_unconfirmed numeric, budget_micros numeric
  ) LOOP
    result := NULL;
    IF a.expected <> 0 THEN
      UPDATE ${s}.heads SET seq = a.seq, hash = a.hash, summary = a.summary, open = a.open, unconfirmed = a.unconfirmed,
        committed_micros = a.micros, changed_micros = a.micros - committed_micros, holder = a.holder,
        lease_until = clock_timestamp() + a.ttl_ms * interval '1 ms', cancel_requested = cancel_requested AND a.open
      WHERE stream = a.stream AND seq = a.expected RETURNING changed_micros INTO changed;
    ELSIF EXISTS (SELECT FROM ${s}.heads WHERE stream = a.stream) THEN
      changed := NULL;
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
        SELECT committed_micros + added INTO total FROM ${s}.meta;
        IF total + a.micros > a.budget_micros THEN
          result := json_build_object('status', 'over-budget', 'committedMicros', total);
        END IF;
      END IF;
      INSERT INTO ${s}.heads
        (stream, seq, hash, summary, open, unconfirmed, committed_micros, changed_micros, holder, lease_until)
      SELECT a.stream, a.seq, a.hash, a.summary, a.open, a.unconfirmed, a.micros, a.micros, a.holder,
        clock_timestamp() + a.ttl_ms * interval '1 ms'
      WHERE result IS NULL RETURNING changed_micros INTO changed;
    END IF;

    IF changed IS NULL THEN
      refused := a.n;
      result := coalesce(result, json_build_object('status', 'conflict'));
      RETURN NEXT;
    ELSE
      added := added + changed;
      kept[a.n] := a.stream;
    END IF;
  END LOOP;

  INSERT INTO ${s}.events (stream, seq, body, hash)
  SELECT kept[e.n], e.seq, e.body, e.hash
  FROM unnest(append_of, seqs, bodies, hashes) WITH ORDINALITY AS e (n, seq, body, hash, place)
  WHERE kept[e.n] IS NOT NULL ORDER BY e.place;
  IF added <> 0 THEN
    UPDATE ${s}.meta SET committed_micros = committed_micros + added;
  END IF;
END
$$;`;
}
