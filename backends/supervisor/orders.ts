import { prepareCommandFolders } from './command-folder.js';
import type { Answer, Assignment, Order } from './messages.js';
import { listen } from './socket.js';
import type { Supervisor } from './supervisor.js';

/** Lets any process give orders to an interactive task, for as long as its supervisor lives. */
export function takeOrders({ controlDir, user, assets }: Assignment, supervisor: Supervisor): void {
  const { commands, timeline } = supervisor;
  prepareCommandFolders(controlDir);
  listen(controlDir, async (order: Order): Promise<Answer> => {
    const isLate = timeline.isOver();
    // A command can be read until the supervisor exits.
    if (isLate && order.type !== 'command') return { isLate };
    switch (order.type) {
      case 'command':
        if (order.command && !isLate) commands.start(order.name, order.command);
        await commands.news(order.name, order.offsets, order.waitMs);
        return {};
      case 'input':
        return { isInputEnded: !(await commands.input(order.name, order.bytes)) };
      case 'kill':
        await commands.kill(order.name);
        return {};
      case 'owner':
        return { owner: user };
      case 'finish':
        supervisor.finish({ exitCode: order.exitCode, signal: null });
        return { assets: Object.keys(assets) };
    }
  });
}
