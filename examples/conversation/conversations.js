// A conversation works in the sessions NAME.1, NAME.2 and so on. Each starts from the checkpoint of the one before.
// Nothing here is held in memory, so any replica can take any request, or the same request again.
import { CloseoutError } from 'closeout';

const minute = 60_000;
const timeoutMs = 5 * minute;
const maxSteps = 20;

export function conversations(controller, { read, once }, model) {
  /** The request for the conversation's session that is open, or is to be opened next, and its record if it has one. */
  async function latest(name) {
    let input = null;
    for (let number = 1; ; number++) {
      const id = `${name}.${number}`;
      const record = await controller.record(id).catch((error) => {
        if (error.code !== 'not-found') throw error;
      });
      // A user who goes quiet is paused as one who asks for it.
      const request = { id, input, deadlineMs: 120 * minute, idleMs: 10 * minute, checkpoint: 'always' };
      if (!['complete', 'failed'].includes(record?.phase)) return { request, record };
      // A session that could not start, or lost its host, has no checkpoint. The one before it then stands.
      if (record.artifacts.checkpoint?.status === 'collected') input = { fromRun: id };
    }
  }

  async function answer(name, turn, text) {
    const before = turn === 1 ? [] : await read(`${name}.${turn - 1}`);
    if (before === undefined) throw new CloseoutError('not-allowed', `Turn ${turn - 1} has no answer yet.`);
    // A command's id holds within one session, so a turn stays in the session in which it began.
    const began = await once(`${name}.${turn}.began`, async () => {
      const { runId } = await controller.open((await latest(name)).request);
      return { runId, text };
    });
    const sandbox = await controller.attach(began.runId);
    const messages = [...before, { role: 'user', text: began.text }];
    for (let step = 1; step <= maxSteps; step++) {
      const id = `${name}.${turn}.${step}`;
      // The model's reply is kept before it is acted on, so a retry sends the same command under the same id.
      const reply = await once(id, () => model(messages));
      messages.push(reply);
      if (reply.command === undefined) return messages;
      try {
        const { stdout, stderr, ...ending } = await sandbox.exec(['sh', '-c', reply.command], { id, timeoutMs });
        messages.push({ role: 'tool', text: stdout + stderr, ...ending });
      } catch (error) {
        if ((await controller.record(began.runId)).task.outcome === null) throw error;
        // The next session would not know the id, and would run the command again.
        return [...messages, { role: 'service', text: 'The session ended. The last command may have run.' }];
      }
    }
    return [...messages, { role: 'service', text: `Stopped after ${maxSteps} commands.` }];
  }

  return {
    /** Gives the conversation up to the end of this turn. The first text that is sent for a turn stands. */
    say: (name, turn, text) => once(`${name}.${turn}`, () => answer(name, turn, text)),
    /** Saves the workspace and removes the sandbox. Gives the session's record, or null if none is open. */
    async pause(name) {
      const { record } = await latest(name);
      return record ? (await controller.attach(record.runId)).finish() : null;
    },
  };
}
