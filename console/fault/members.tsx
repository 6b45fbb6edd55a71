import type { JSX } from 'preact';
import type { IncidentView } from '../../shared/domain/queries/view-schema';
import { Card } from '../components/parts';
import { StatusBadge } from '../components/status';
import { faultUrl } from '../location';
import { counted, inLocalTime } from '../words';

/** Clusters agree if they have one plan, or with none, one diagnosis. */
const variantOf = ({ plan, summary }: IncidentView): string => plan?.hash ?? summary;

function differenceOf(other: IncidentView, current: IncidentView): string {
  const [theirs = [], ours = []] = [other, current].map(({ plan }) =>
    plan?.rights.map(({ description }) => description),
  );
  const [more, fewer] = [theirs.filter((each) => !ours.includes(each)), ours.filter((each) => !theirs.includes(each))];
  if (!other.plan || !current.plan || more.length + fewer.length === 0)
    return `${other.plan ? 'Another plan.' : 'No plan.'} ${inLocalTime(other.summary)}`;
  return [
    more.length > 0 && `Also grants ${more.join(', ')}.`,
    fewer.length > 0 && `Does not grant ${fewer.join(', ')}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

const Rows = ({ members, current }: { members: IncidentView[]; current: IncidentView }): JSX.Element => (
  <ul class="rows scrolling">
    {members.map(({ id, fingerprint, cluster, next }) => (
      <li key={id}>
        <a href={faultUrl(fingerprint, cluster)} aria-current={id === current.id ? 'true' : undefined}>
          {cluster}
        </a>
        <StatusBadge of={next} />
      </li>
    ))}
  </ul>
);

export function Members({ group, current }: { group: IncidentView[]; current: IncidentView }): JSX.Element | null {
  if (group.length < 2) return null;
  const variants = new Map<string, IncidentView[]>([[variantOf(current), []]]);
  for (const member of group.toSorted((a, b) => a.cluster.localeCompare(b.cluster)))
    if (!variants.get(variantOf(member))?.push(member)) variants.set(variantOf(member), [member]);
  const [same = [], ...others] = variants.values();
  return (
    <Card title={`In ${counted(group.length, 'cluster')}`}>
      <Rows members={same} current={current} />
      {others.map(
        (members) =>
          members[0] && (
            <div key={members[0].id}>
              <h3>{members.length > 1 ? `${members.length} clusters differ` : 'One cluster differs'}</h3>
              <p class="muted">{differenceOf(members[0], current)}</p>
              <Rows members={members} current={current} />
            </div>
          ),
      )}
    </Card>
  );
}
