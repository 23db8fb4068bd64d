/** "clos" in ASCII. It tells a store from another program's database. */
export const applicationId = 0x636c6f73;

const refuse = "SELECT RAISE(ABORT, 'events are append-only');";

/** The partial indexes hold only the runs that are live, so closed ones slow nothing down. */
const format1 = `
CREATE TABLE meta (
  owner TEXT NOT NULL,
  committed_micros INTEGER NOT NULL
) STRICT;

CREATE TABLE events (
  position INTEGER PRIMARY KEY,
  stream TEXT NOT NULL,
  seq INTEGER NOT NULL,
  body TEXT NOT NULL,
  hash TEXT NOT NULL,
  UNIQUE (stream, seq)
) STRICT;
CREATE TRIGGER events_no_update BEFORE UPDATE ON events BEGIN ${refuse} END;
CREATE TRIGGER events_no_delete BEFORE DELETE ON events BEGIN ${refuse} END;
-- INSERT OR REPLACE removes a row without firing the delete trigger.
CREATE TRIGGER events_no_replace BEFORE INSERT ON events
  WHEN EXISTS (SELECT 1 FROM events WHERE stream = NEW.stream AND seq = NEW.seq)
    OR EXISTS (SELECT 1 FROM events WHERE position = NEW.position)
  BEGIN ${refuse} END;

CREATE TABLE heads (
  id INTEGER PRIMARY KEY,
  stream TEXT NOT NULL UNIQUE,
  seq INTEGER NOT NULL,
  hash TEXT NOT NULL,
  summary TEXT,
  open INTEGER NOT NULL,
  unconfirmed INTEGER NOT NULL,
  committed_micros INTEGER NOT NULL,
  holder TEXT,
  lease_until REAL,
  cancel_requested INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX heads_open ON heads (id) WHERE open;
CREATE INDEX heads_unconfirmed ON heads (id) WHERE unconfirmed;
CREATE INDEX heads_cancel_requested ON heads (id) WHERE cancel_requested;
CREATE TRIGGER heads_add_micros AFTER INSERT ON heads WHEN NEW.committed_micros <> 0
  BEGIN UPDATE meta SET committed_micros = committed_micros + NEW.committed_micros; END;
CREATE TRIGGER heads_change_micros AFTER UPDATE OF committed_micros ON heads
  WHEN NEW.committed_micros <> OLD.committed_micros
  BEGIN UPDATE meta SET committed_micros = committed_micros + NEW.committed_micros - OLD.committed_micros; END;

-- A lease lasts until the later of its own end and its holder's, so renewing any number of leases writes one row.
CREATE TABLE renewals (
  holder TEXT PRIMARY KEY,
  until REAL NOT NULL
) STRICT, WITHOUT ROWID;

PRAGMA application_id = ${applicationId};
`;

/**
 * A closeout of format 1 checks the format only when it opens the file, so a trigger stops one that has it open. That
 * closeout takes RAISE for a damaged run, but shows the text of any other error, and a bad JSON path is quoted in one.
 */
const format2 = `
ALTER TABLE events ADD COLUMN writer_format INTEGER;
CREATE TRIGGER events_no_old_writer AFTER INSERT ON events WHEN NEW.writer_format IS NULL
  BEGIN SELECT json_extract('{}', 'The store now has format 2, which is too new for this process. Upgrade closeout'); END;

-- The index for filters. A run is a head's id.
CREATE TABLE marks (
  mark TEXT NOT NULL,
  run INTEGER NOT NULL,
  PRIMARY KEY (mark, run)
) STRICT, WITHOUT ROWID;
`;

/** The statements that bring a file from each format to the next. One that has been released never changes. */
export const migrations: readonly string[] = [format1, format2];
