// A backend with no host: a PostgreSQL role, and a database that it owns. POSTGRES_URL names a superuser of the server.
import { randomBytes } from 'node:crypto';
import { ProviderError } from 'closeout';
import pg from 'pg';

const { escapeIdentifier, escapeLiteral } = pg;
if (!process.env.POSTGRES_URL) throw new Error('Set POSTGRES_URL, as in postgres://USER:PASSWORD@HOST:PORT/postgres');
export const server = new URL(process.env.POSTGRES_URL);

async function sql(text, values) {
  const limits = { connectionTimeoutMillis: 5000, statement_timeout: 20_000 };
  const client = new pg.Client({ connectionString: server.href, ...limits }).on('error', () => {});
  await client.connect().catch((error) => Promise.reject(new ProviderError('try-later', error.message)));
  try {
    return (await client.query(text, values)).rows;
  } catch (error) {
    // Class 42 is a statement that the server would not run. After any other error, it may have taken effect.
    throw error.code?.startsWith('42') ? new ProviderError('refused', error.message) : error;
  } finally {
    await client.end();
  }
}

/** `query` gives each object's name and its labels, which are a comment. */
function provider(query, drop) {
  const all = `SELECT * FROM (${query}) AS found (name, labels) WHERE name LIKE 'closeout-%'`;
  const resourceOf = ({ name, labels }) => {
    return { id: name, name, labels: Object.fromEntries(new URLSearchParams(labels ?? '')), revision: null };
  };
  return {
    scope: `postgres://${server.host}`,
    // By the two limits above, a create whose process was killed cannot land later than this.
    createWindowMs: 30_000,
    inspect: async (id) => (await sql(`${all} AND name = $1`, [id])).map(resourceOf)[0] ?? null,
    list: async () => ({ resources: (await sql(all)).map(resourceOf), next: null, complete: true }),
    delete: (id) => sql(drop(escapeIdentifier(id))).then(() => 'accepted'),
  };
}

const role = {
  ...provider(
    "SELECT rolname, shobj_description(oid, 'pg_authid') FROM pg_roles",
    (name) => `DROP ROLE IF EXISTS ${name}`,
  ),
  oneTimeSecret: true,
  async create({ name, labels }) {
    const password = randomBytes(16).toString('hex');
    // The two statements are one transaction, so the role never exists without its labels.
    await sql(`CREATE ROLE ${escapeIdentifier(name)} LOGIN PASSWORD '${password}';
      COMMENT ON ROLE ${escapeIdentifier(name)} IS ${escapeLiteral(String(new URLSearchParams(labels)))}`);
    return { id: name, secrets: { env: { PGPASSWORD: password } } };
  },
};

// CREATE DATABASE cannot share a transaction with a comment, so a database has the labels of its owner.
const database = {
  ...provider(
    "SELECT datname, shobj_description(datdba, 'pg_authid') FROM pg_database",
    (name) => `DROP DATABASE IF EXISTS ${name} WITH (FORCE)`,
  ),
  async create({ name, dependencies }) {
    await sql(`CREATE DATABASE ${escapeIdentifier(name)} OWNER ${escapeIdentifier(dependencies.role)}`);
    return { id: name };
  },
};

export default {
  name: 'test-database',
  providers: { role, database },
  dependsOn: { database: ['role'] },
  deleteAfter: { role: ['database'] },
};
