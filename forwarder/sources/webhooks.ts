import type { V1ValidatingWebhookConfiguration } from '@kubernetes/client-node';
import { originOf } from '../../shared/findings/messages';
import { FIELD_FORMS } from '../../shared/findings/names';
import type { Origin } from '../../shared/findings/schema';
import { MINUTE, SECOND } from '../../shared/util/time';
import { type Metadata, Tracked } from '../tracked';
import { everyTick, firstParts, type SourceContext, watch } from './source';

/** An injector, or the webhook's own pod, fills in the caBundle a little after the configuration is made. */
const INJECTION_TIME = 45 * SECOND;
const REPEAT_AFTER = 10 * MINUTE;

type Configuration = V1ValidatingWebhookConfiguration & { metadata: Metadata };

interface Known {
  origin: Origin;
  generation?: number;
  /** When to report each of its webhooks that has a Service and no caBundle. */
  reportAt: Map<string, number>;
}

function watchKind(context: SourceContext, kind: string): void {
  const resource = `${kind.toLowerCase()}s`;
  const configurations = new Tracked<Known>(() => {});
  let isListed = false;
  void watch<Configuration>(context, `status of ${resource}`, {
    path: `/apis/admissionregistration.k8s.io/v1/${resource}`,
    form: 'object',
    onList(phase) {
      configurations.onList(phase);
      isListed ||= phase === 'ends';
    },
    onItem({ metadata: { uid, name, generation }, webhooks = [] }, type) {
      if (type === 'DELETED') return configurations.end(uid);
      const before = configurations.values.get(uid);
      const reportAt = new Map<string, number>();
      for (const { name: webhook, clientConfig } of firstParts(context, webhooks))
        if (clientConfig.service && !clientConfig.caBundle && FIELD_FORMS.name.test(webhook))
          reportAt.set(webhook, before?.reportAt.get(webhook) ?? context.now() + INJECTION_TIME);
      configurations.keep(uid, { origin: originOf('status', undefined, kind, name), generation, reportAt });
      if (isListed && (!before || before.generation !== generation)) context.onCertificateChanged();
    },
  });
  everyTick(context, () => {
    for (const { origin, reportAt } of configurations.values.values()) {
      for (const [name, at] of reportAt) {
        if (at > context.now()) continue;
        reportAt.set(name, context.now() + REPEAT_AFTER);
        context.outbox.add({ kind: 'webhook-untrusted', name }, origin);
      }
    }
  });
}

/** Reports an admission webhook whose caBundle stays empty, and has the back end check certificates when one changes. */
export function watchWebhooks(context: SourceContext): void {
  for (const kind of ['ValidatingWebhookConfiguration', 'MutatingWebhookConfiguration']) watchKind(context, kind);
}
