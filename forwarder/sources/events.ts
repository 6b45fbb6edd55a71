import type { CoreV1Event, V1Pod } from '@kubernetes/client-node';
import { absent, apiPath, call } from '../../shared/adapters/kube/http';
import { scan } from '../../shared/findings/scanner';
import type { Origin } from '../../shared/findings/schema';
import { checkPullSecrets } from './secret-rows';
import { originOf, type SourceContext, watch } from './source';

const MAX_COUNTED = 20_000;
const MAX_MESSAGE = 64 * 1024;

async function checkPullingPod(context: SourceContext, origin: Origin): Promise<void> {
  const pod = await call<V1Pod>(context.connection, {
    path: apiPath('v1', 'pods', origin.namespace, origin.name),
  }).catch(absent);
  await checkPullSecrets(context, pod?.spec?.imagePullSecrets?.flatMap(({ name }) => name ?? []) ?? [], origin);
}

export function watchEvents(context: SourceContext): void {
  /** An Event repeats by raising its count, and a new list shows it again, so only the rise is new. */
  const counted = new Map<string, number>();
  void watch<CoreV1Event>(context, 'events', {
    path: '/api/v1/events',
    form: 'object',
    fieldSelector: 'type=Warning',
    onItem({ metadata: { uid = '', namespace }, involvedObject: about, message = '', count, series }, type) {
      if (type === 'DELETED') return void counted.delete(uid);
      // The Events of a cluster-scoped object are stored in "default", which has nothing to do with it.
      const isClusterScoped = namespace === 'default' && !about.namespace;
      const origin = originOf('events', isClusterScoped ? undefined : namespace, about.kind, about.name);
      if (origin.kind === 'Pod' && message.startsWith('Failed to pull image')) {
        context.followUps.add(`pod/${namespace}/${origin.name}`, 0, () => checkPullingPod(context, origin));
      }
      const found = scan(message.slice(0, MAX_MESSAGE));
      if (found.length === 0) return;
      const total = Math.max(1, count ?? 0, series?.count ?? 0);
      const rise = total - (counted.get(uid) ?? 0);
      // Some recorders repeat an Event by changing only its time.
      const times = rise > 0 ? rise : Number(type === 'MODIFIED');
      counted.set(uid, total);
      if (counted.size > MAX_COUNTED) counted.delete(counted.keys().next().value ?? '');
      if (times > 0) for (const { fact, phrase } of found) context.outbox.add(fact, origin, phrase, times);
    },
  });
}
