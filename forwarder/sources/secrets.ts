import { originOf } from '../../shared/findings/messages';
import {
  ACCOUNT_ANNOTATION,
  FIELD_FORMS,
  INVALIDATED_LABEL,
  isUsedThoughInvalidated,
  TLS_TYPE,
  TOKEN_TYPE,
} from '../../shared/findings/names';
import type { FactOf } from '../../shared/findings/schema';
import type { SecretRow } from '../secret-writes';
import { reportIfIgnored, secretRow } from './secret-rows';
import type { Expectations } from './service-accounts';
import { type SourceContext, watch } from './source';

/** A new token Secret is empty for a moment. */
const FILL_MS = 5000;
/** Lets the control plane finish with a deleted Secret: it unlinks it, or is deleting its account too. */
const SETTLE_MS = 1000;

/** Reads type and metadata only. Of the annotations, which can hold values, it reports just the account's name. */
export async function watchSecrets(context: SourceContext, expected: Expectations): Promise<void> {
  function onToken({ cells: [secret, , keys], object: { metadata } }: SecretRow, isDeleted: boolean): void {
    const { namespace, labels, annotations } = metadata;
    const name = annotations?.[ACCOUNT_ANNOTATION] ?? '';
    if (!FIELD_FORMS.name.test(name)) return;
    const report = (cause: FactOf<'token-missing'>['cause']): void =>
      context.outbox.add(
        { kind: 'token-missing', name, namespace, secret, cause },
        originOf('secrets', namespace, 'Secret', secret),
      );
    const key = `${namespace}/${secret}`;
    if (labels?.[INVALIDATED_LABEL]) {
      // Every old cluster has invalidated tokens, and nearly all are unused.
      if (!isDeleted && (isUsedThoughInvalidated(labels) || expected.isAnnotated(namespace, name)))
        report('invalidated');
    } else if (isDeleted) {
      context.followUps.add(`deleted/${key}`, SETTLE_MS, async () => {
        if (expected.wantsToken(namespace, name, secret)) report('deleted');
      });
    } else if (keys === 0) {
      context.followUps.add(`unfilled/${key}`, FILL_MS, async () => {
        if ((await secretRow(context, namespace, secret))?.cells[2] === 0) report('unfilled');
      });
    }
  }

  context.sourceHealth.expect('secrets');
  await expected.synced;
  await watch<SecretRow>(context, 'secrets', {
    path: '/api/v1/secrets',
    form: 'table',
    onList: context.secretWrites.onList,
    onItem(row, type) {
      context.secretWrites.note(row, type === 'DELETED');
      const [name, secretType] = row.cells;
      const { namespace } = row.object.metadata;
      if (secretType === TLS_TYPE && type !== 'DELETED') context.onCertificateChanged();
      if (secretType === TOKEN_TYPE) onToken(row, type === 'DELETED');
      if (type !== 'DELETED' && expected.isPullSecret(namespace, name))
        reportIfIgnored(context, row, originOf('secrets', namespace, 'Secret', name));
    },
  });
}
