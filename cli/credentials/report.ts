import type { Credential } from '../../shared/engine/credentials/credential';
import { DOUBTS } from '../../shared/engine/credentials/doubts';
import { pathOf, type Ref } from '../../shared/engine/kube';
import { counted } from '../../shared/util/text';
import { DAY, HOUR } from '../../shared/util/time';
import { type Lines, paragraphs, section, table } from '../output';
import type { CredentialsOptions, CredentialsResult } from './find';

const USERS_SHOWN = 2;

function describeExpiry(expiresAt: string, now: number): string {
  const left = Date.parse(expiresAt) - now;
  const span =
    Math.abs(left) < 2 * DAY ? `${Math.round(Math.abs(left) / HOUR)}h` : `${Math.round(Math.abs(left) / DAY)}d`;
  return `${expiresAt.slice(0, 10)} (${left > 0 ? `in ${span}` : `expired ${span} ago`})`;
}

/** An object's namespace is left out if it is the credential's own. */
function describeAll(refs: Ref<string>[], { namespace }: Credential, more = 0): string {
  const named = refs
    .slice(0, USERS_SHOWN)
    .map((ref) => `${ref.kind} ${ref.namespace === namespace ? ref.name : pathOf(ref)}`);
  const others = refs.length - named.length + more;
  return named.length > 0 ? named.join(', ') + (others > 0 ? ` and ${others} more` : '') : counted(others, 'user');
}

function describeUse(credential: Credential): string {
  const { kind, usage, doubt, users, moreUsers, mayBeReadBy = [], lastUsedOn, holds } = credential;
  if (kind !== 'Secret') return 'the API server';
  if (users.length > 0 || moreUsers) return describeAll(users, credential, moreUsers);
  if (doubt) return `unsure (${doubt}${mayBeReadBy.length > 0 ? `: ${describeAll(mayBeReadBy, credential)}` : ''})`;
  const last = lastUsedOn ? `last used on ${lastUsedOn}` : holds === 'account-token' && 'no use on record';
  return [usage === 'used' ? 'a client' : 'unused', last].filter(Boolean).join(', ');
}

const describeStale = ({ staleIn }: Credential): string | undefined =>
  staleIn
    ?.map(({ kind, name, pods, isSure }) => `${isSure ? '' : 'maybe '}${kind} ${name} (${counted(pods, 'pod')})`)
    .join(', ');

export function describeCredentials(result: CredentialsResult, options: CredentialsOptions, now: number): Lines {
  const { items, next, unread, notes = [] } = result;
  const columns: Record<string, (item: CredentialsResult['items'][number]) => string | undefined> = {
    ...(options.fleet && { CLUSTER: ({ cluster }) => cluster, TEAM: ({ team }) => team }),
    ...(!options.namespace && { NAMESPACE: ({ namespace }) => namespace }),
    NAME: ({ kind, name }) => (kind === 'Secret' ? name : `${kind}/${name}`),
    KEY: ({ key }) => key,
    HOLDS: ({ holds }) => holds,
    EXPIRES: ({ expiresAt }) => expiresAt && describeExpiry(expiresAt, now),
    'USED BY': describeUse,
    'STALE IN': describeStale,
    PRODUCER: ({ producer }) => producer,
  };
  const filled = Object.entries(columns).filter(([, cellOf]) => items.some(cellOf));
  const isFiltered = options.unused || options.stale || options.expiresWithin !== undefined;
  const none = `${isFiltered ? 'No credential matches' : 'There are no credentials'}${unread.length > 0 ? ' in what could be read' : ''}.`;
  const doubts = Object.entries(DOUBTS).filter(([code]) => items.some(({ doubt }) => doubt === code));
  return paragraphs([
    items.length === 0
      ? none
      : table(
          filled.map(([heading]) => heading),
          items.map((item) => filled.map(([, cellOf]) => cellOf(item))),
        ),
    next && `There may be more. Add --after ${next}`,
    section(
      'Nothing names those that are "unsure", but they may be needed:',
      doubts.map(([code, sentence]) => `${code}: ${sentence}`),
    ),
    notes,
    section('This list may be incomplete:', unread),
  ]);
}
