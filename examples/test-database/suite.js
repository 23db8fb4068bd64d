// A test suite with a database of its own. Run it with POSTGRES_URL set, and kill it whenever you like.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import pg from 'pg';
import { temporaryDatabase } from './database.js';

const database = await temporaryDatabase();
const client = new pg.Client(database.url);
after(async () => {
  await client.end();
  await database.remove();
});

test('two users cannot have one name', async () => {
  await client.connect();
  await client.query("CREATE TABLE users (name text PRIMARY KEY); INSERT INTO users VALUES ('ada')");
  await assert.rejects(client.query("INSERT INTO users VALUES ('ada')"), /duplicate key/);
});
