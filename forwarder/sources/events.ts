import type { CoreV1Event, V1Pod } from '@kubernetes/client-node';
import { absent, apiPath, call } from '../../shared/adapters/kube/http';
import { originOf } from '../../shared/findings/messages';
import { FIELD_FORMS } from '../../shared/findings/names';
import type { Recognised } from '../../shared/findings/recognise';
import type { Fact, Origin } from '../../shared/findings/schema';
import { secretUsesOf } from '../../shared/graph/secret-uses';
import { checkPullSecrets } from './secret-rows';
import { firstParts, type SourceContext, scanMessage, watch } from './source';

const MAX_COUNTED = 20_000;

const podOf = ({ connection }: SourceContext, { namespace, name }: Origin): Promise<V1Pod | undefined> =>
  call<V1Pod>(connection, { path: apiPath('v1', 'pods', namespace, name) }).catch(absent);

async function checkPullingPod(context: SourceContext, origin: Origin): Promise<void> {
  const pod = await podOf(context, origin);
  const names = pod?.spec?.imagePullSecrets?.flatMap(({ name }) => name ?? []) ?? [];
  await checkPullSecrets(context, firstParts(context, names), origin);
}

/** The kubelet does not say which account a pod has, or which Secret a volume's missing key is wanted from. */
const needsPod = (fact: Fact): boolean =>
  fact.kind === 'pull-refused' || (fact.kind === 'secret-key-missing' && !fact.name);

async function reportWithPod(
  context: SourceContext,
  { fact, phrase }: Recognised,
  origin: Origin,
  times: number,
): Promise<void> {
  const { spec } = (await podOf(context, origin)) ?? {};
  if (!spec) return;
  if (fact.kind !== 'secret-key-missing')
    return context.outbox.add(fact, { ...origin, serviceAccount: spec.serviceAccountName || 'default' }, phrase, times);
  for (const { name, keys, volume, optional } of secretUsesOf(spec))
    if (volume && !optional && keys?.includes(fact.key) && FIELD_FORMS.name.test(name))
      context.outbox.add({ ...fact, name }, origin, phrase, times);
}

export function watchEvents(context: SourceContext): void {
  /** An Event repeats by raising its count, and a new list shows it again, so only the rise is new. */
  const counted = new Map<string, number>();
  void watch<CoreV1Event>(context, 'events', {
    path: '/api/v1/events',
    form: 'object',
    fieldSelector: 'type=Warning',
    onItem({ metadata, involvedObject: about, message = '', count, series }, type) {
      const { uid = '', namespace, resourceVersion } = metadata;
      if (type === 'DELETED') return void counted.delete(uid);
      // The Events of a cluster-scoped object are stored in "default", which has nothing to do with it.
      const isClusterScoped = namespace === 'default' && !about.namespace;
      const itsNamespace = isClusterScoped ? undefined : namespace;
      const origin = originOf('events', itsNamespace, about.kind, about.name, about.apiVersion);
      if (origin.kind === 'Pod' && message.startsWith('Failed to pull image')) {
        context.followUps.add(`pod/${namespace}/${origin.name}`, 0, () => checkPullingPod(context, origin));
      }
      const found = scanMessage(context, message, origin.kind === 'Pod');
      if (found.length === 0) return;
      const total = Math.max(1, count ?? 0, series?.count ?? 0);
      const rise = total - (counted.get(uid) ?? 0);
      // Some recorders repeat an Event by changing only its time.
      const times = rise > 0 ? rise : Number(type === 'MODIFIED');
      counted.set(uid, total);
      if (counted.size > MAX_COUNTED) counted.delete(counted.keys().next().value ?? '');
      for (const [at, each] of times > 0 ? found.entries() : []) {
        if (origin.kind === 'Pod' && needsPod(each.fact))
          context.followUps.add(`event/${uid}/${resourceVersion}/${at}`, 0, () =>
            reportWithPod(context, each, origin, times),
          );
        else context.outbox.add(each.fact, origin, each.phrase, times);
      }
    },
  });
}
