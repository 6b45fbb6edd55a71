import type { V1ServiceAccount } from '@kubernetes/client-node';
import { originOf } from '../../shared/findings/messages';
import { FIELD_FORMS, INVALIDATED_LABEL, TOKEN_TYPE, WANTS_TOKEN_ANNOTATION } from '../../shared/findings/names';
import { type Metadata, Tracked } from '../tracked';
import { checkPullSecrets, secretRow } from './secret-rows';
import { firstParts, type SourceContext, watch } from './source';

/** The control plane takes out a link when its Secret is deleted, and that watch event may arrive first. */
const LINK_MEMORY_MS = 30_000;

/** Kept only for accounts that name a Secret or want a token. */
interface AccountExpectation {
  namespace?: string;
  pulls: string[];
  links: string[];
  unlinked?: { links: string[]; until: number };
  isAnnotated: boolean;
}

/** What ServiceAccounts expect of Secrets, for the source that watches those. */
export interface Expectations {
  synced: Promise<void>;
  isPullSecret(namespace: string | undefined, name: string): boolean;
  isAnnotated(namespace: string | undefined, account: string): boolean;
  wantsToken(namespace: string | undefined, account: string, secret: string): boolean;
}

/** The API server takes any text as a name here, of any length. Only what a Secret can be called is kept. */
function secretNamesIn(context: SourceContext, refs: { name?: string }[] = []): string[] {
  const names = refs.flatMap(({ name = '' }) => (FIELD_FORMS.name.test(name) ? name : []));
  return firstParts(context, names);
}

async function hasToken(context: SourceContext, { namespace, links: [first] }: AccountExpectation): Promise<boolean> {
  const row = first ? await secretRow(context, namespace, first) : undefined;
  return row?.cells[1] === TOKEN_TYPE && row.cells[2] > 0 && !row.object.metadata.labels?.[INVALIDATED_LABEL];
}

export function watchServiceAccounts(context: SourceContext): Expectations {
  const pullUsers = new Map<string, number>();
  function countPulls({ namespace, pulls }: AccountExpectation, change: number): void {
    for (const key of pulls.map((name) => `${namespace}/${name}`)) {
      const users = (pullUsers.get(key) ?? 0) + change;
      if (users > 0) pullUsers.set(key, users);
      else pullUsers.delete(key);
    }
  }
  const accounts = new Tracked<AccountExpectation>((wants) => countPulls(wants, -1));
  let isSynced = false;

  function onItem(
    { metadata, secrets, imagePullSecrets }: V1ServiceAccount & { metadata: Metadata },
    type: string,
  ): void {
    const { namespace, name, annotations } = metadata;
    const key = `${namespace}/${name}`;
    const before = accounts.values.get(key);
    accounts.end(key);
    if (type === 'DELETED') return;
    const [pulls, links] = [secretNamesIn(context, imagePullSecrets), secretNamesIn(context, secrets)];
    const gone = before?.links.filter((link) => !links.includes(link)) ?? [];
    const unlinked = gone.length > 0 ? { links: gone, until: Date.now() + LINK_MEMORY_MS } : before?.unlinked;
    const wants = { namespace, pulls, links, unlinked, isAnnotated: annotations?.[WANTS_TOKEN_ANNOTATION] === 'true' };
    if (pulls.length + links.length === 0 && !unlinked && !wants.isAnnotated) return;
    accounts.keep(key, wants);
    countPulls(wants, 1);

    const origin = originOf('serviceaccounts', namespace, 'ServiceAccount', name);
    // At the start, the list of Secrets that follows covers these.
    const added = isSynced ? pulls.filter((pull) => !before?.pulls.includes(pull)) : [];
    if (added.length > 0)
      context.followUps.add(`pulls/${key}/${added}`, 0, () => checkPullSecrets(context, added, origin));
    if (!wants.isAnnotated) return;
    // After a lost link, the Secrets source is given time to say first which Secret it was.
    context.followUps.add(`token/${key}`, gone.length > 0 ? 2000 : 0, async () => {
      const latest = accounts.values.get(key);
      if (!latest?.isAnnotated || (await hasToken(context, latest))) return;
      context.outbox.add({ kind: 'token-missing', name, namespace, cause: 'annotated' }, origin);
    });
  }

  return {
    synced: watch(context, 'serviceaccounts', {
      path: '/api/v1/serviceaccounts',
      form: 'object',
      onList: accounts.onList,
      onItem,
    }).then(() => {
      isSynced = true;
    }),
    isPullSecret: (namespace, name) => pullUsers.has(`${namespace}/${name}`),
    isAnnotated: (namespace, account) => accounts.values.get(`${namespace}/${account}`)?.isAnnotated ?? false,
    wantsToken(namespace, account, secret) {
      const { links = [], unlinked, isAnnotated = false } = accounts.values.get(`${namespace}/${account}`) ?? {};
      const wasLinked = unlinked !== undefined && unlinked.until > Date.now() && unlinked.links.includes(secret);
      return isAnnotated || links.includes(secret) || wasLinked;
    },
  };
}
