import type { V1CustomResourceDefinition } from '@kubernetes/client-node';
import type { KubeError } from '../../shared/adapters/kube/errors';
import { apiPath, call } from '../../shared/adapters/kube/http';
import { backOff } from '../../shared/adapters/kube/watch';
import { messagesIn, originOf } from '../../shared/findings/messages';
import { factOfProducer } from '../../shared/graph/producer-facts';
import type { Producer } from '../../shared/graph/producers';
import type { Metadata } from '../tracked';
import { checkListeners, GATEWAYS, type Gateway } from './gateways';
import { type SourceContext, scanMessage, watch, watchEach } from './source';

const DEFINITIONS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';

async function watchKind(definition: string, context: SourceContext): Promise<void> {
  const { connection, sourceHealth, outbox, signal } = context;
  const name = `status of ${definition}`;
  sourceHealth.expect(name);
  signal.addEventListener('abort', () => sourceHealth.forget(name));
  for (let failures = 1; !signal.aborted; failures++) {
    try {
      const { spec } = await call<V1CustomResourceDefinition>(connection, {
        path: `${DEFINITIONS}/${definition}`,
        signal,
      });
      const served = spec.versions.filter((each) => each.served);
      const version = served.find((each) => each.storage) ?? served[0];
      if (!version) return sourceHealth.set(name, 'blind', 'Its CRD serves no version.', true);
      return await watch<Producer & { metadata: Metadata }>(context, name, {
        path: apiPath(`${spec.group}/${version.name}`, spec.names.plural),
        form: 'object',
        onItem(object, type) {
          if (type === 'DELETED') return;
          const { metadata, status } = object;
          const origin = originOf('status', metadata.namespace, spec.names.kind, metadata.name, spec.group);
          const failure = factOfProducer(`${spec.group}/${version.name}`, spec.names.kind, object);
          if (failure) outbox.add(failure, origin);
          const found = [...new Set(messagesIn(status))].flatMap((message) => scanMessage(context, message));
          for (const { fact, phrase } of found) outbox.add(fact, origin, phrase);
          const stated = found.map(({ fact }) => fact);
          if (definition === GATEWAYS) checkListeners(context, object as Gateway, origin, stated);
        },
      });
    } catch (error) {
      const { status, message } = error as KubeError;
      if (status === 403 || status === 413) sourceHealth.set(name, 'blind', message, true);
      await backOff(failures, signal);
    }
  }
}

/** Reads the status of each listed kind, from when its CRD appears, in a version that the CRD serves. */
export function watchStatus(context: SourceContext): void {
  void watchEach(context, 'status', { path: DEFINITIONS }, (definition, within) => {
    if (context.config.statusKinds.includes(definition)) void watchKind(definition, within);
  });
}
