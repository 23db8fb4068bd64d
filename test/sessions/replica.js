// One replica of a service. It attaches anew for each command, and keeps nothing.
import { localBackend } from '../../dist/backends/local/index.js';
import { createController } from '../../dist/index.js';

const [root, address] = process.argv.slice(2);
const store = address.startsWith('postgres')
  ? await import('../../dist/stores/postgres/index.js').then(({ postgresStore, folderBlobs }) =>
      postgresStore(address, { blobs: folderBlobs(`${root}-blobs`) }),
    )
  : (await import('../../dist/stores/sqlite/index.js')).sqliteStore(address);
const controller = createController({ backend: localBackend({ root }), store });

process.on('message', async (id) => {
  const session = await controller.attach('chat');
  const { stdout } = await session.exec(['sh', '-c', 'echo "$0" >>ran; echo "$0 $$"', id], { id });
  process.send({ id, stdout });
});
process.once('disconnect', () => process.exit(1));
await controller.attach('chat');
process.send({ id: 'ready' });
