import { DBOS } from '@dbos-inc/dbos-sdk';

/** The provider calls of one run as a DBOS workflow, a step for each. Those that can go together do. */
export async function dbosLifecycle(url, { providers }) {
  const step = (name, call) => DBOS.runStep(call, { name });
  const forEach = (name, call) =>
    Promise.all(Object.entries(providers).map(([resource, provider]) => step(name, () => call(provider, resource))));

  const workflow = DBOS.registerWorkflow(
    async () => {
      const labels = { owner: 'bench', run: DBOS.workflowID, expiry: '0' };
      const ids = {};
      for (const [resource, provider] of Object.entries(providers)) {
        ids[resource] = (await step('create', () => provider.create({ name: `${labels.run}-${resource}`, labels }))).id;
      }
      for (const call of ['handshake', 'stage', 'execute']) await step(call, () => providers.host[call](ids.host));
      await forEach('inspect', (provider, resource) => provider.inspect(ids[resource]));
      await forEach('delete', (provider, resource) => provider.delete(ids[resource], '1'));
      const left = await forEach('confirm', (provider, resource) => provider.inspect(ids[resource]));
      if (left.some((resource) => resource !== null)) throw new Error('A resource is left.');
    },
    { name: 'lifecycle' },
  );

  DBOS.setConfig({
    name: 'bench',
    systemDatabaseUrl: url,
    systemDatabasePoolSize: 20,
    runAdminServer: false,
    enableOTLP: false,
    tracingEnabled: false,
    logLevel: 'error',
  });
  await DBOS.launch();
  return workflow;
}
