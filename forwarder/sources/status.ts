import type { V1CustomResourceDefinition } from '@kubernetes/client-node';
import type { KubeError } from '../../shared/adapters/kube/errors';
import { apiPath, call } from '../../shared/adapters/kube/http';
import { backOff } from '../../shared/adapters/kube/watch';
import { scan } from '../../shared/findings/scanner';
import { type Metadata, originOf, type Surroundings, watch, watchEach } from './source';

const DEFINITIONS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
const MESSAGE_FIELD = /^(?:\w*message|\w*error|currentState)$/i;
const MAX_MESSAGE = 64 * 1024;
const MAX_DEPTH = 4;

function* messagesIn(value: unknown, depth = 0): Generator<string> {
  if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return;
  for (const [field, part] of Object.entries(value)) {
    if (typeof part === 'string' && MESSAGE_FIELD.test(field)) yield part.slice(0, MAX_MESSAGE);
    else if (field !== 'history') yield* messagesIn(part, depth + 1);
  }
}

async function watchKind(definition: string, around: Surroundings): Promise<void> {
  const { connection, sight, outbox, signal } = around;
  const name = `status of ${definition}`;
  sight.expect(name);
  signal.addEventListener('abort', () => sight.forget(name));
  for (let failures = 1; !signal.aborted; failures++) {
    try {
      const { spec } = await call<V1CustomResourceDefinition>(connection, {
        path: `${DEFINITIONS}/${definition}`,
        signal,
      });
      const served = spec.versions.filter((each) => each.served);
      const version = served.find((each) => each.storage) ?? served[0];
      if (!version) return sight.set(name, 'blind', 'Its CRD serves no version.', true);
      return await watch<{ metadata: Metadata; status?: unknown }>(around, name, {
        path: apiPath(`${spec.group}/${version.name}`, spec.names.plural),
        form: 'object',
        onItem({ metadata, status }, type) {
          const origin = originOf('status', metadata.namespace, spec.names.kind, metadata.name);
          for (const message of new Set(type === 'DELETED' ? [] : messagesIn(status))) {
            for (const { fact, phrase } of scan(message)) outbox.add(fact, origin, phrase);
          }
        },
      });
    } catch (error) {
      if ((error as KubeError).status === 403) sight.set(name, 'blind', (error as KubeError).message, true);
      await backOff(failures, signal);
    }
  }
}

/** Reads the status of each listed kind, from when its CRD appears, in a version that the CRD serves. */
export function watchStatus(around: Surroundings): void {
  void watchEach(around, 'status', { path: DEFINITIONS }, (definition, within) => {
    if (around.config.statusKinds.includes(definition)) void watchKind(definition, within);
  });
}
