import { isPullType, LAST_USED_LABEL, TLS_TYPE, TOKEN_TYPE } from '../../findings/names';
import { distinct } from '../../util/text';
import { DAY, dateOf } from '../../util/time';
import { type ApiReader, indexApiReaders } from '../graph/api-readers';
import type { Ref } from '../kube';
import { keyOf } from '../scan/inventory';
import type { Outline } from '../scan/outline';
import type { Snapshot } from '../scan/world';
import type { Credential, User } from './credential';
import type { Doubt } from './doubts';
import type { Noted, Notes } from './notes';

// Decides whether a Secret is in use. People delete what is called unused, so any sign of a reader makes it "unsure".

/** A token that the API server has seen within this time is in use. */
const RECENTLY = 90 * DAY;
/** People and deployment pipelines have these roles in most namespaces. */
const GENERAL_ROLES = ['admin', 'edit', 'cluster-admin'];
const MAX_READERS = 3;

export type Usage = Pick<Credential, 'usage' | 'doubt' | 'users' | 'mayBeReadBy' | 'lastUsedOn'>;

interface Evidence {
  cluster: Snapshot;
  notes: Notes;
  /** Whether the API server labels a token's Secret with the day of its last use. */
  tracksTokens: boolean;
}

const accountOf = ({ account }: ApiReader): Ref<string> => ({ kind: 'ServiceAccount', ...account });

/** A group of accounts in every namespace has no namespace to show. */
const shown = (account: Ref<string>): Ref<string> =>
  account.namespace === '*' ? { ...account, namespace: undefined } : account;

/** The kinds without which nothing can be said about a Secret of some type. */
function likelyUsersOf(type: string | undefined): string[] {
  if (type === TLS_TYPE) return ['Pod', 'Ingress'];
  return isPullType(type) ? ['Pod', 'ServiceAccount'] : ['Pod'];
}

interface Judge {
  usageOf(secret: Noted): Usage;
  /** The running accounts that may read every Secret in the cluster. */
  controllers: Ref<string>[];
}

export function judgeOf({ cluster, notes, tracksTokens }: Evidence): Judge {
  const { inventory, knows } = cluster;
  const readersOf = indexApiReaders(notes.rbac);
  const running = new Map<string, boolean>();
  function mayRun(account: Ref<string>): boolean {
    if (account.name === '*' || !knows('Pod', account.namespace)) return true;
    if (!running.has(keyOf(account))) running.set(keyOf(account), notes.usersOf(account).length > 0);
    return running.get(keyOf(account)) === true;
  }
  const everywhere = readersOf({ name: '' }).filter((each) => each.reach === 'cluster' && !each.isBuiltIn);
  const controllers = distinct(everywhere.map(accountOf).filter(mayRun));

  /** Whether its right to read all of a namespace's Secrets suggests that it does read some. */
  const isLikelyReader = (reader: ApiReader): boolean =>
    reader.reach === 'namespace' &&
    !reader.isBuiltIn &&
    (reader.role.kind === 'Role' || !GENERAL_ROLES.includes(reader.role.name) || mayRun(accountOf(reader)));

  /** A ReferenceGrant lets other namespaces name a Secret, and those may not have been read. */
  const isUnread = ({ ref: { namespace }, secret }: Outline): boolean =>
    likelyUsersOf(secret?.type).some((kind) => !knows(kind, namespace)) ||
    (secret?.type === TLS_TYPE && inventory.ofKind('ReferenceGrant', namespace).length > 0 && !knows('Gateway'));

  function doubtOn({ outline, isMarked }: Noted, readers: ApiReader[]): [Doubt, Ref<string>[]?] | undefined {
    const { ref, metadata, secret } = outline;
    const likely = readers.filter(isLikelyReader).map(accountOf);
    const mention = notes.mentionOf(ref);
    const beside = controllers.filter(({ namespace }) => namespace === ref.namespace);
    // A producer such as an ExternalSecret owns what it makes, and does not need it.
    const isOwned = metadata.ownerReferences?.some(
      ({ kind, name }) => !inventory.find({ kind, namespace: ref.namespace, name })?.products,
    );
    if (mention) return ['mentioned', [mention]];
    if (likely.length > 0) return ['api-readers', likely];
    if (isMarked) return ['marked'];
    if (isOwned) return ['owned'];
    // A token is for its own account's clients, and the API server's record shows whether there are any.
    if (secret?.type !== TOKEN_TYPE && beside.length > 0) return ['beside-controller', beside];
    if (secret?.type === TOKEN_TYPE && !tracksTokens) return ['untracked'];
    return isUnread(outline) ? ['unread'] : undefined;
  }

  function usersOf(outline: Outline, readers: ApiReader[]): User[] {
    const { ref, secret } = outline;
    // An account lists its own token whether or not anything reads that.
    const naming = notes.usersOf(ref).filter(({ via }) => secret?.type !== TOKEN_TYPE || via !== 'listed');
    const allowed = readers.filter(({ reach }) => reach === 'name').map((each) => shown(accountOf(each)));
    // An issuer makes the key of its ACME account, and goes on reading it.
    const issuers = [ref, { ...ref, namespace: undefined }]
      .flatMap((each) => inventory.productsNamed(each, outline))
      .flatMap(({ by }) => (by.ref.kind.endsWith('Issuer') ? by.ref : []));
    return distinct([...naming, ...[...allowed, ...issuers].map((user) => ({ ...user, via: 'api' }))]);
  }

  function usageOf(noted: Noted): Usage {
    const { outline } = noted;
    const readers = readersOf(outline.ref);
    const users = usersOf(outline, readers);
    const lastUsed = Date.parse(outline.metadata.labels?.[LAST_USED_LABEL] ?? '');
    const lastUsedOn = lastUsed > 0 && lastUsed < notes.now + 2 * DAY ? dateOf(lastUsed) : undefined;
    if (users.length > 0 || lastUsed > notes.now - RECENTLY) return { usage: 'used', users, lastUsedOn };
    const [doubt, behind] = doubtOn(noted, readers) ?? [];
    const mayBeReadBy = behind && distinct(behind.map(shown)).slice(0, MAX_READERS);
    return { usage: doubt ? 'unsure' : 'unused', doubt, users, mayBeReadBy, lastUsedOn };
  }

  return { usageOf, controllers };
}
