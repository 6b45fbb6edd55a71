import { eventBridgeBus } from '../../shared/adapters/aws/eventbridge';
import { newTable, startMoto } from '../lab/aws';
import { offlineWorkshop } from '../lab/records';
import { report } from './figures';

/** The real AWS adapters against moto. A call counts as after every call that had ended when it began. */
export async function ingest() {
  const moto = await startMoto();
  // Moto copies the whole table for each transaction, which would run into the deadline.
  moto.inspect = ({ action }) => (action === 'dynamodb:TransactWriteItems' ? { status: 200, body: '{}' } : undefined);
  let longestChain = 0;
  const chained = (client) => {
    client.middlewareStack.add((next) => (call) => {
      const place = longestChain + 1;
      return next(call).finally(() => {
        longestChain = Math.max(longestChain, place);
      });
    });
    return client;
  };
  await moto.call('events', 'AWSEvents.CreateEventBus', { Name: 'bench' });
  const bus = eventBridgeBus('bench', chained(moto.client('events')));
  for (const [what, originOf] of [
    ['one namespace', () => ({ source: 'events', namespace: 'web' })],
    ['the logs of 100 pods in as many namespaces', (at) => ({ source: 'logs', namespace: `web-${at}`, name: 'pod' })],
  ]) {
    const shop = await offlineWorkshop({ store: await newTable(moto, Date.now, chained), bus });
    const findings = Array.from({ length: 100 }, (_, at) => {
      const origin = originOf(at);
      return {
        series: `series-${at}`,
        total: 1,
        fact: { kind: 'secret-missing', name: `name-${at}`, namespace: origin.namespace },
        origin,
      };
    });
    longestChain = 0;
    const { accepted } = await shop.call('POST', '/v1/findings', { version: 1, findings }, shop.tokens.get('lab'));
    report(`Round trips in a row for 100 new findings from ${what}`, {
      value: longestChain,
      baseline: 60,
      unit: 'calls',
      atMost: 1,
    });
    report('Those accepted', { value: accepted, baseline: 100, unit: 'findings', atLeast: 1 });
  }
}
