// How checkService reaches the service in conversations.js.
import { createController } from 'closeout';
import { conversations } from './conversations.js';
import { model } from './model.js';

export function conversationsUnderTest({ options, data }) {
  const controller = createController(options);
  const read = async (key) => data.get(key);
  async function once(key, make) {
    const value = data.get(key) ?? (await make());
    if (!data.has(key)) data.set(key, value);
    return data.get(key);
  }
  const { say, pause } = conversations(controller, { read, once }, model);
  options.clock.every(60_000, () => controller.cleanup().catch(() => {}));

  return {
    async exec(session, call, argv) {
      const messages = await say(session, call, argv.join(' '));
      if (messages.at(-1).role === 'service') return null;
      const { exitCode, text } = messages.findLast(({ role }) => role === 'tool');
      return { exitCode, stdout: text };
    },
    async finish(session) {
      const record = await pause(session);
      return record && { outcome: record.task.outcome, cleanedUp: record.cleanup.status === 'verified' };
    },
  };
}
