import { as } from './references';
import type { Check, Suspicion } from './world';

/** An empty bundle is legal, and in a manifest any bundle may be one that a tool replaces. */
export const webhooks: Check = ({ checked, cluster, manifests }) =>
  [...checked.ofKind('ValidatingWebhookConfiguration'), ...checked.ofKind('MutatingWebhookConfiguration')].flatMap(
    (seenIn) => {
      const { webhooks = [], metadata } = seenIn.whole
        ? as('ValidatingWebhookConfiguration', seenIn.whole)
        : { metadata: undefined };
      const isInjected = Object.keys(metadata?.annotations ?? {}).some((key) => key.includes('/inject-ca'));
      return webhooks.flatMap(({ name, clientConfig: { service, caBundle } }, at): Suspicion[] => {
        const isInScope = manifests ? caBundle && !isInjected : cluster?.knows('Secret', service?.namespace);
        if (!service || !isInScope) return [];
        return [
          {
            ...{ code: 'webhook-ca-mismatch', target: seenIn.ref, detail: name, seenIn, isQuestion: true },
            path: ['webhooks', at, 'clientConfig', 'caBundle'],
            fact: { kind: 'webhook-untrusted', name },
            ...(caBundle
              ? { severity: 'error' }
              : { severity: 'warning', because: 'It may be about to be filled in.' }),
          },
        ];
      });
    },
  );
