import { collect } from '../../engine/kube';
import { FLEET } from '../alerts/alert';
import { type Pause, pauses } from '../fleet/pauses';
import type { Incident } from '../incident/incident';
import type { Status } from '../incident/statuses';
import { incidents } from '../incident/stored';
import type { CorePorts } from '../ports';
import { idIn } from '../timeline/listing';
import type { Group } from './counts';
import { isAmong } from './filter';
import { type Headline, headlineOf, titleOfTarget } from './headline';
import { statusDuring, statusShown } from './next';
import { countsByStatus, type SummedGroup } from './next-groups';
import { waitsOf } from './next-waits';
import { accessTo, type Viewer } from './visibility';

/** How many incidents in paused clusters one page looks up. The most urgent rows come first. */
const MOST_IN_PAUSED = 500;

interface Details {
  headline: Headline;
  /** One that has the group's most urgent status. */
  cluster?: string;
  pausedIn: string[];
}

/** An incident from a part of the group's counter that holds its most urgent status, if the counter names one. */
function speakerOf({ parts, states, next }: SummedGroup): string | undefined {
  const named = parts.filter(({ id }) => id);
  const holdsIt = ({ counts }: Group['parts'][number]): boolean => {
    const own = Object.fromEntries(Object.keys(states).map((state) => [state, counts[state]]));
    return Boolean(countsByStatus(own, counts)[next.code]);
  };
  return (named.find(holdsIt) ?? named[0])?.id;
}

const mayWaitForPause = ({ states }: Group): boolean =>
  Boolean(states.open || states['awaiting-approval'] || states.failed);

/** Gives each group what its counter cannot say. It reads one incident of each, and those in paused clusters, in one call. */
export async function withDetails(
  ports: CorePorts,
  { viewer, cluster: wanted }: { viewer: Viewer; cluster?: string },
  groups: SummedGroup[],
): Promise<(SummedGroup & Details)[]> {
  const allPauses = await collect(pauses.all(ports));
  const paused = allPauses.filter(({ cluster }) => cluster !== FLEET && isAmong(wanted, [cluster]));
  const inPaused = groups
    .filter(mayWaitForPause)
    .slice(0, Math.floor(MOST_IN_PAUSED / Math.max(paused.length, 1)))
    .flatMap(({ fingerprint }) =>
      paused.map((pause) => ({ fingerprint, pause, id: idIn(pause.cluster, fingerprint) })),
    );
  const speakers = groups.map(speakerOf);
  const loaded = await incidents.getMany(ports, [
    ...speakers.flatMap((id) => id ?? []),
    ...inPaused.map(({ id }) => id),
  ]);
  const access = await accessTo(
    ports,
    viewer,
    [...loaded.values()].flatMap(({ record }) => record ?? []),
  );
  function visible(id: string | undefined): Incident | undefined {
    const incident = loaded.get(id ?? '')?.record;
    return incident && access.verdict(incident, 'read') === 'allowed' ? incident : undefined;
  }
  function waitsFor(pause: Pause, incident: Incident | undefined): boolean {
    const waits = incident && waitsOf(incident, statusDuring(pause, incident), { now: ports.now(), pause });
    return waits?.some(({ code }) => code === 'pause') ?? false;
  }
  function statusNow(incident: Incident): Status {
    const pause = allPauses.find(({ cluster }) => cluster === FLEET || cluster === incident.cluster);
    return statusShown(pause, incident);
  }
  return groups.map((group, at) => {
    const speaker = visible(speakers[at]);
    const isOver = group.next.tone === 'good';
    const own = inPaused.filter(({ fingerprint }) => fingerprint === group.fingerprint);
    return {
      ...group,
      headline: speaker
        ? headlineOf(access.shown(speaker), isOver)
        : { title: titleOfTarget(group, isOver), cause: '' },
      cluster: speaker && statusNow(speaker) === group.next.code ? speaker.cluster : undefined,
      pausedIn: own.flatMap(({ id, pause }) => (waitsFor(pause, visible(id)) ? pause.cluster : [])),
    };
  });
}
