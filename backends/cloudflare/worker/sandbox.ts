import { DurableObject } from 'cloudflare:workers';
import { Failure, failureResponse, messageOf, noSuchRoute } from './failure.js';
import { type CreateRequest, type Entry, type ExecResult, shown } from './protocol.js';
import { type IndexBinding, indexOf } from './sandbox-index.js';
import { ENTRYPOINT, guarded, MARK, REPLACED } from './scripts.js';

/** Work in a container is no activity to Cloudflare, so an alarm comes this often to keep it. */
const ALARM_EVERY_MS = 60_000;
/** If the alarms stop, Cloudflare stops the container after this long. */
const INACTIVITY_MS = 10 * 60_000;

/** What is stored for a name. It is never deleted, and its state only moves forward, so a name starts once. */
interface Stored {
  readonly entry: Entry;
  readonly key: string;
  readonly state: 'planned' | 'starting' | 'ready' | 'ended';
  /** Why it ended. */
  readonly reason?: string;
  readonly neverReady?: boolean;
}

const textOf = (bytes: ArrayBuffer): string => new TextDecoder().decode(bytes).trim();

/** One name's container, and its record. Only a create ever starts the container. */
export class Sandbox extends DurableObject<IndexBinding> {
  /** Settles once the container has stopped, with the reason. */
  #stopped: Promise<string> | undefined;

  constructor(ctx: DurableObjectState, env: IndexBinding) {
    super(ctx, env);
    // A deploy restarts this object, whose container runs on but has lost its timeout.
    if (ctx.container?.running) void ctx.blockConcurrencyWhile(() => this.#watch());
  }

  get #container(): Container {
    if (this.ctx.container) return this.ctx.container;
    throw new Error('The Worker was deployed without the "containers" of its config.');
  }

  get #stored(): Stored | undefined {
    return this.ctx.storage.kv.get<Stored>('sandbox');
  }

  #update(change: Partial<Stored>): void {
    this.ctx.storage.kv.put('sandbox', { ...this.#stored, ...change });
  }

  override fetch(request: Request): Promise<Response> {
    return this.#serve(request).catch(failureResponse);
  }

  async #serve(request: Request): Promise<Response> {
    const { pathname, searchParams } = new URL(request.url);
    const [, name = '', part = ''] = pathname.split('/');
    const path = searchParams.get('path') ?? '';
    switch (`${request.method} /${part}`) {
      case 'PUT /':
        await this.#create(name, await request.json());
        return Response.json({ name });
      case 'GET /':
        return Response.json(shown((await this.#present()).entry));
      case 'DELETE /': {
        const wasRunning = this.#container.running;
        await this.#end('It was deleted.');
        if (!wasRunning) throw this.#absent();
        return Response.json({ name });
      }
      case 'POST /exec': {
        const { exitCode, stdout, stderr } = await this.#exec((await request.json<{ argv: string[] }>()).argv);
        const base64 = (bytes: ArrayBuffer): string => new Uint8Array(bytes).toBase64();
        return Response.json({ exitCode, stdout: base64(stdout), stderr: base64(stderr) } satisfies ExecResult);
      }
      case 'PUT /file': {
        const written = await this.#exec(['sh', '-c', 'umask 077; cat >"$0"', path], request.body ?? undefined);
        if (written.exitCode !== 0) throw new Error(`The file was not written: ${textOf(written.stderr)}`);
        return Response.json({ name });
      }
      case 'GET /file':
        return this.#download(path);
      default:
        throw noSuchRoute();
    }
  }

  #absent(): Failure {
    return new Failure('no-such-sandbox', `No such sandbox is running. ${this.#stored?.reason ?? ''}`.trim());
  }

  /** A stopped container has lost its disk and never starts again, so it is absent. */
  async #present(): Promise<Stored> {
    const stored = this.#stored;
    if (stored && this.#container.running) return stored;
    // No delete follows such an answer. If the index cannot be told now, the alarm tells it.
    if (stored?.state === 'ready') await this.#end('It stopped.').catch(() => {});
    throw this.#absent();
  }

  async #create(name: string, request: CreateRequest): Promise<void> {
    const { key, labels, expiresAt } = request;
    if (![key, labels?.owner, request.image].every((value) => typeof value === 'string') || !(expiresAt > 0)) {
      throw new Failure('bad-request', 'A create needs a key, labels, an image and an expiry.');
    }
    if ((this.#stored?.key ?? key) !== key) {
      throw new Failure('name-taken', `${name} has been used, and a name starts only once. Give the run another id.`);
    }
    if ((this.#stored?.state ?? 'planned') === 'planned') await this.#start({ name, labels, expiresAt }, request);
    await this.#becomeReady();
    const { neverReady, reason } = this.#stored ?? {};
    if (neverReady && !this.#container.running) {
      throw new Failure('not-started', `The container did not start. ${reason}`);
    }
  }

  async #start(entry: Entry, { key, startBy, image, size, internet }: CreateRequest): Promise<void> {
    const { images } = this.#container;
    if (!Object.hasOwn(images, image) && !image.startsWith('cloudflare/')) {
      const known = ['cloudflare/debian-trixie', ...Object.keys(images)].join(', ');
      throw new Failure('bad-request', `The Worker has no image "${image}", only ${known}. Add it to wrangler.json.`);
    }
    if (entry.expiresAt <= Date.now()) {
      throw new Failure('bad-request', "The expiry has passed, by Cloudflare's clock. Check this machine's clock.");
    }
    this.#update({ entry, key, state: 'planned' });
    await this.#setAlarm(entry);
    await indexOf(this.env).add(entry);
    // No read may come between the record of the start and the start itself, since it would see an absent sandbox.
    const refusal = await this.ctx.blockConcurrencyWhile(async () => {
      if (this.#stored?.state !== 'planned') return undefined;
      if (!(Date.now() <= startBy)) return new Failure('too-late', 'The create came too late, and started nothing.');
      this.#update({ state: 'starting' });
      await this.ctx.storage.sync();
      try {
        const settings = { image: images[image] ?? image, instance: size, enableInternet: internet };
        this.#container.start({ ...settings, entrypoint: ENTRYPOINT, labels: entry.labels });
      } catch (error) {
        this.#update({ state: 'ended', reason: messageOf(error), neverReady: true });
      }
      return undefined;
    });
    // A container that cannot start fails this call too, and the first command then gives the reason.
    if (this.#container.running) return this.#watch().catch(() => {});
    // A delete that came meanwhile may have reached the index first.
    if (this.#stored?.state === 'ended') await indexOf(this.env).remove(entry);
    if (refusal) throw refusal;
  }

  #watch(): Promise<void> {
    this.#stopped ??= this.#container.monitor().then(() => 'Its main process ended.', messageOf);
    return this.#container.setInactivityTimeout(INACTIVITY_MS);
  }

  /** Marks a new container. `exec` waits for one that is still starting. */
  async #becomeReady(): Promise<void> {
    if (this.#stored?.state !== 'starting') return;
    let problem: string | undefined;
    try {
      const { exitCode, stdout, stderr } = await (await this.#container.exec(MARK)).output();
      if (exitCode !== 0) problem = `The image needs sh, and a /tmp to write in: ${textOf(stderr) || textOf(stdout)}`;
    } catch (error) {
      if (this.#container.running) throw error;
      const said = (await this.#stopped) ?? messageOf(error);
      problem = `Check that its image has sh, and the account's limits. Cloudflare said: ${said}`;
    }
    if (this.#stored.state !== 'starting') return;
    if (problem === undefined) return this.#update({ state: 'ready' });
    await this.#end(problem);
  }

  /** Runs a command, but only in the container that the create started. Any other is destroyed. */
  async #exec(argv: readonly string[], stdin?: ReadableStream): Promise<ExecOutput> {
    await this.#becomeReady();
    await this.#present();
    const output = await (await this.#container.exec(guarded(argv), { stdin })).output();
    if (output.exitCode !== REPLACED.exitCode || textOf(output.stderr) !== REPLACED.stderr) return output;
    await this.#end('Another container had taken its place.');
    throw this.#absent();
  }

  async #download(path: string): Promise<Response> {
    const found = await this.#exec(['sh', '-c', '[ -f "$0" ] && exec stat -Lc %s "$0"', path]);
    if (found.exitCode !== 0) throw new Failure('no-such-file', 'The sandbox has no such file.');
    const size = textOf(found.stdout);
    const { stdout } = await this.#container.exec(guarded(['head', '-c', size, path]), { stderr: 'ignore' });
    // With a stated length, a file that is cut short is a broken answer and not a shorter file.
    return new Response(stdout?.pipeThrough(new FixedLengthStream(Number(size))));
  }

  #setAlarm({ expiresAt }: Entry): Promise<void> {
    const next = Date.now() + ALARM_EVERY_MS;
    return this.ctx.storage.setAlarm(expiresAt > Date.now() ? Math.min(next, expiresAt) : next);
  }

  override async alarm(): Promise<void> {
    const stored = this.#stored;
    if (!stored) return;
    // Cloudflare retries a failed alarm only a few times, so the next is set before anything can fail.
    await this.#setAlarm(stored.entry);
    if (Date.now() >= stored.entry.expiresAt) return this.#end('It expired.');
    if (stored.state === 'ended' || !this.#container.running) return this.#end('It stopped.');
    await this.#watch();
  }

  /** Safe to repeat. The alarm goes last, so that it repeats whatever step has failed. */
  async #end(reason: string): Promise<void> {
    const stored = this.#stored;
    if (!stored) return;
    if (stored.state !== 'ended') this.#update({ state: 'ended', reason, neverReady: stored.state !== 'ready' });
    if (this.#container.running) {
      await this.#container.destroy();
      await this.#stopped;
    }
    await indexOf(this.env).remove(stored.entry);
    await this.ctx.storage.deleteAlarm();
  }
}
